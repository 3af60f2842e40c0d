"""Starting the loader. Nothing heavy is imported until the program imports a framework."""

from __future__ import annotations

import os

from hatch_kernels.core import adapters, layout
from hatch_kernels.runtime.import_hook import when_imported

#: The bundles of the packages that were activated, in that order.
bundle_paths: list[str] = []
_hooked = False


def disabled() -> bool:
    return os.environ.get("KCACHE_DISABLE", "").strip().lower() in ("1", "true", "yes", "on")


def activate(package: str | None = None) -> None:
    """Serve every kernel framework in this process from the cache, and from the bundles of ``package``."""
    global _hooked
    if disabled():
        return
    if package is not None:
        add_bundles(package)
    if not _hooked:
        _hooked = True
        for name in adapters.names():
            when_imported(name, _serve)


def add_bundles(package: str) -> None:
    bundle_paths.extend([path for path in layout.installed_bundles(package) if path not in bundle_paths])


def _serve(name: str) -> None:
    from hatch_kernels.runtime.notices import warn_once

    try:
        from hatch_kernels.runtime.loader import shared_loader

        add_bundles(name)  # Those from `kcache pack` belong to the framework.
        adapters.get(name).serve(shared_loader())
    except Exception as error:  # This runs inside the program's import, which must succeed.
        warn_once(name, f"The loader could not start, so {name} compiles as it does without it: {error!r}")
