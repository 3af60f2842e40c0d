"""Where bundles lie in a wheel, and so in ``site-packages``. Activation imports this, so it stays light."""

import os
import sys

#: Each distribution's bundle is a folder in this one, which they share.
BUNDLES = "_hatch_kernels"
MANIFEST = "manifest.json"
#: The import names whose activation brings the bundle in, one a line.
PACKAGES = "packages.txt"


def bundles_under(root: str) -> list[str]:
    try:
        with os.scandir(os.path.join(root, BUNDLES)) as entries:
            # An uninstalled bundle can leave an empty folder behind.
            return sorted(entry.path for entry in entries if entry.is_dir() and os.listdir(entry.path))
    except OSError:
        return []


def packages_of(bundle: str) -> list[str]:
    try:
        with open(os.path.join(bundle, PACKAGES), encoding="utf-8", errors="replace") as file:
            return file.read(1_000_000).split()
    except OSError:
        return []


def installed_bundles(package: str | None = None) -> list[str]:
    """The bundles on ``sys.path`` that serve a package, or all of them."""
    roots = [entry or "." for entry in sys.path if isinstance(entry, str)]
    if package and (file := getattr(sys.modules.get(package), "__file__", None)):
        # The package may have been imported by a route other than sys.path.
        depth = package.count(".") + 1 + os.path.basename(file).startswith("__init__.")
        roots.insert(0, os.path.join(file, *[os.pardir] * depth))
    found = (bundle for root in dict.fromkeys(map(os.path.abspath, roots)) for bundle in bundles_under(root))
    return [bundle for bundle in found if package is None or _serves(packages_of(bundle), package)]


def _serves(served: list[str], package: str) -> bool:
    # A bundle that has lost its list is offered to everyone: keys are exact, and a damaged manifest gets its warning.
    return not served or any(f"{name}.".startswith(f"{package}.") or package.startswith(f"{name}.") for name in served)
