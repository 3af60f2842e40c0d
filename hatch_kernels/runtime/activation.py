"""Starting the loader. Nothing heavy is imported until the program imports a framework."""

from __future__ import annotations

import sys

from hatch_kernels.core import adapters, layout
from hatch_kernels.runtime.import_hook import when_imported
from hatch_kernels.runtime.switches import is_on

#: The bundles of the packages that were activated, in that order. A process may import this package twice, as under
#: ``mock.patch.dict(sys.modules)``. The first copy goes on serving, so the list is kept where both find it.
bundle_paths: list[str] = vars(sys).setdefault("_hatch_kernels_bundles", [])
#: Set on a framework's module, so that no second copy of this package patches it again.
_SERVED = "__hatch_kernels_served__"
_hooked = False


def disabled() -> bool:
    return is_on("KCACHE_DISABLE")


def activate(package: str | None = None) -> None:
    """Serve every kernel framework in this process from the cache, and from the bundles of ``package``."""
    global _hooked
    if disabled():
        return
    if package is not None:
        add_bundles(package)
    if not _hooked:
        for name in adapters.names():
            when_imported(name, _serve)
        _hooked = True


def add_bundles(package: str) -> None:
    """Bring in the installed bundles that serve a package."""
    try:
        found = layout.installed_bundles(package)
    except Exception as error:  # This runs inside the package's import, which must succeed.
        from hatch_kernels.runtime.notices import warn_of_fault

        warn_of_fault(error)
        return
    bundle_paths.extend([path for path in found if path not in bundle_paths])


def _serve(name: str) -> None:
    """Hand a framework's loads to the loader. Its import fails only if ``KCACHE_JIT`` forbids what would follow."""
    from hatch_kernels.core.errors import KernelMissError
    from hatch_kernels.runtime import leaving

    framework = vars(sys.modules[name])
    if _SERVED in framework:
        return
    try:
        from hatch_kernels.runtime.loader import shared_loader

        add_bundles(name)  # Those from `kcache pack` belong to the framework.
        adapters.get(name).serve(shared_loader())
    except KernelMissError:
        raise
    except Exception as error:
        leaving.leave_after_fault(name, name, error)
    framework[_SERVED] = True
