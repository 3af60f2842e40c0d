"""Standing in for a framework's functions."""

import functools
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Wrapper = Callable[..., Any]


def wrap(owner: Any, name: str, wrapper: Wrapper) -> None:
    """Send calls of ``owner.name`` to ``wrapper``, with the original as the first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, replacement)


def missing_seam(package: str, seams: Mapping[str, Iterable[str]]) -> str | None:
    """The first of these attributes, listed by module, that an imported package lacks."""
    for module, names in seams.items():
        for name in names:
            try:
                operator.attrgetter(name)(sys.modules.get(f"{package}.{module}"))
            except AttributeError:
                return f"{module}.{name}"
    return None
