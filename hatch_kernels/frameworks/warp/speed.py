"""Taking work out of Warp's start that changes nothing that it does."""

from typing import Any

from warp._src import context

from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.runtime import collector


def install() -> None:
    wrap(context.Module, "register_kernel", _register)
    wrap(context.Module, "register_function", _register)


def _register(original: Wrapper, *args: Any, **kwargs: Any) -> None:
    original(*args, **kwargs)
    collector.skip_new_objects_if_starting()
