"""Starting the loader. Nothing heavy is imported until the program imports a framework."""

from __future__ import annotations

import sys

from hatch_kernels.common import extensions
from hatch_kernels.common.import_hook import when_imported
from hatch_kernels.common.switches import is_on
from hatch_kernels.core import adapters
from hatch_kernels.stores.activated import add_bundles, bundle_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

#: Set on a framework's module, so that no second copy of this package patches it again.
_SERVED = "__hatch_kernels_served__"
_hooked = False
#: The frameworks that the program has named. Any second copy of this package shares the set.
_asked: set[str] = vars(sys).setdefault("_hatch_kernels_asked", set())
#: The imported frameworks that are served only if asked for, and have not been so far.
_waiting: set[str] = set()


def disabled() -> bool:
    """Return whether ``KCACHE_DISABLE`` keeps the loader out."""
    return is_on("KCACHE_DISABLE")


def activate(package: str | None = None, *, frameworks: Iterable[str] = ()) -> None:
    """Serve the kernel frameworks in this process from the stores. Calling it again is harmless.

    A framework whose adapter sets ``only_if_asked`` is served once a bundle in use holds it, or
    ``frameworks`` names it.

    Args:
        package: The import name of a package whose bundles are to be used too.
        frameworks: The import names of frameworks to serve even if no bundle holds them. A lone
            name means a list of one.

    Raises:
        KernelError: ``frameworks`` names one that has no adapter.
        KernelMissError: An imported framework cannot be served, and ``KCACHE_JIT`` is ``error``.
    """
    names: list[str] = []
    if frameworks != ():  # The line in a wheel names none, and must never raise.
        names = _adapter_names(frameworks)
    _without_harm("hatch-kernels", lambda: _activate(package, names))


def activate_all() -> None:
    """Serve every framework that has an adapter, as builds and ``kcache`` do."""
    _without_harm("hatch-kernels", lambda: _activate(None, adapters.names()))


def _adapter_names(frameworks: Iterable[str]) -> list[str]:
    """Return the argument ``frameworks`` as a list, or raise ``SettingsError`` if it is wrong."""
    names: list[Any] = [frameworks]
    if hasattr(frameworks, "__iter__") and not isinstance(frameworks, str | bytes):
        names = list(frameworks)
    for name in names:
        if name not in adapters.names():
            from hatch_kernels.common.errors import SettingsError

            known = ", ".join(sorted(adapters.names()))
            problem = f"No adapter for the framework {name!r} is installed"
            raise SettingsError(f"{problem}. `frameworks` takes these names: {known}.")
    return names


def _activate(package: str | None, frameworks: Sequence[str]) -> None:
    global _hooked
    if disabled():
        return
    _asked.update(frameworks)
    if package is not None:
        add_bundles(package)
    for name in sorted(_waiting):
        _on_import(name)
    if not _hooked:
        slow = extensions.package_of("frameworks").SLOW_TO_IMPORT
        for name in adapters.names():
            when_imported(name, _on_import, pause_collector=name in slow)
        _hooked = True


def _on_import(name: str) -> None:
    _without_harm(name, lambda: _serve(name))


def _serve(name: str) -> None:
    """Hand a framework's loads to the loader, or let it wait until it is asked for."""
    _waiting.discard(name)
    framework = getattr(sys.modules.get(name), "__dict__", {})  # One that is announced has none.
    if _SERVED in framework:
        return
    add_bundles(name)  # Those from `kcache pack` belong to the framework.
    adapter = adapters.get(name)
    if adapter.only_if_asked and name not in _asked and not _is_in_a_bundle(name):
        _waiting.add(name)
        return
    from hatch_kernels.runtime.loader import shared_loader

    if adapter.is_imported() and adapter.is_careful() and not adapter.objection():
        from hatch_kernels.runtime import self_tests

        adapter.self_test_failure = "its self-test was cut short"  # A build must see that too.
        adapter.self_test_failure = self_tests.failure(adapter, shared_loader())
    adapter.serve(shared_loader())
    framework[_SERVED] = True


def _is_in_a_bundle(framework: str) -> bool:
    """Return whether a bundle in use holds a framework. With none, the loader is not imported."""
    from hatch_kernels.common import variables

    if not bundle_paths and not variables.PATH.get():
        return False
    from hatch_kernels.runtime.explaining import shipped_versions
    from hatch_kernels.runtime.loader import shared_loader

    return bool(shipped_versions(framework, shared_loader().stores.bundles()))


def _without_harm(subject: str, step: Callable[[], None]) -> None:
    """Run a step inside one of the program's imports. Only a miss that is an error gets out."""
    try:
        step()
    except Exception as error:
        from hatch_kernels.common.errors import KernelMissError
        from hatch_kernels.runtime import leaving

        if isinstance(error, KernelMissError):
            raise
        leaving.leave_after_fault(subject, subject, error)
