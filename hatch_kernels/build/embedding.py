"""Giving a finished wheel its kernels, whichever backend built it."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from hatch_kernels.build import placement
from hatch_kernels.build.activation_line import with_activation
from hatch_kernels.build.bundling import Held, write_bundle
from hatch_kernels.build.pipeline import compile_kernels
from hatch_kernels.build.report import Report
from hatch_kernels.build.settings import Settings
from hatch_kernels.build.tree import Tree
from hatch_kernels.build.wheels import Wheel, folder_name, platform_tag
from hatch_kernels.core import adapters, layout
from hatch_kernels.core.bundle import Bundle
from hatch_kernels.core.variants import Variant


def embed(path: Path, settings: Settings, root: Path, out: Path) -> Path:
    """Write a copy of a wheel into ``out``, with a bundle, or with more in the one that it has."""
    wheel, report = Wheel(path), Report()
    with tempfile.TemporaryDirectory(prefix="kcache-build-") as temporary:
        work = Path(temporary).resolve()
        wheel.unpack(work / "tree")
        tree = Tree(work / "tree")
        earlier = placement.own_bundle(wheel, tree.root)
        held: list[Held] = [*(earlier.shipped if earlier else ()), *compile_kernels(settings, root, tree, work, report)]
        packages = _served_packages(wheel, tree, earlier, held)
        bundle = write_bundle(work / "bundle", held, packages, earlier.manifest.companions if earlier else None)
        bundle.check_size(settings.max_size)

        changes = placement.replacing_bundle(wheel, bundle)
        for package, file in tree.entrances() if settings.activate else ():
            changes[wheel.installed[file]] = with_activation(wheel.read(wheel.installed[file]), package)
        _check_requirements(wheel, bundle.variants, report)
        written = wheel.rewrite(out, changes, platform_tag() if settings.platform_wheel else None)
        report.finish(bundle.variants, bundle.sizes, bundle.size)
    return written


def embed_in_place(path: Path, settings: Settings, root: Path) -> Path:
    """For a build backend: a wheel without its kernels is never left behind as if it were finished."""
    written = None
    try:
        written = embed(path, settings, root, path.parent)
        return written
    finally:
        if written != path:
            path.unlink(missing_ok=True)


def _served_packages(wheel: Wheel, tree: Tree, earlier: Bundle | None, held: Iterable[Held]) -> list[str]:
    """The import names that bring the new bundle in. A companion has no code, and serves other distributions'."""
    names = set(tree.top_level)
    if earlier:
        names.update(layout.packages_of(str(earlier.path)))
    if f"{folder_name(wheel.name)}.pth" in wheel.installed and not tree.top_level:  # It is from `kcache pack`.
        names.update(each.variant.spec.framework for each in held)
    return sorted(names)


def _check_requirements(wheel: Wheel, variants: Iterable[Variant], report: Report) -> None:
    required = {canonicalize_name(each.name): each for each in wheel.requirements()}
    if canonicalize_name("hatch-kernels") not in required:
        report.notice(
            f"{wheel.name} does not depend on hatch-kernels, and without it the binaries are not used. "
            "Add it to project.dependencies."
        )
    built = {(variant.spec.framework, variant.spec.framework_version) for variant in variants}
    for framework in adapters.every():
        versions = sorted(version for name, version in built if name == framework.name)
        requirement = required.get(canonicalize_name(framework.distribution or ""))
        if versions and requirement and any(requirement.specifier.filter(_neighbours(versions))):
            report.notice(
                f"{wheel.name} admits {requirement}, and has binaries for {', '.join(versions)} alone. With another "
                "version its kernels are compiled at run time. Pin it, or list more in framework-versions."
            )


def _neighbours(versions: list[str]) -> set[str]:
    """The releases just before and after these, whether or not they exist."""
    near = set()
    for text in versions:
        try:
            major, minor, micro = (*Version(text).release, 0, 0)[:3]
        except InvalidVersion:
            continue
        steps = [(minor, micro + 1), (minor + 1, 0), (minor, micro - 1), (minor - 1, 0)]
        near |= {f"{major}.{second}.{third}" for second, third in steps if min(second, third) >= 0}
    return near - set(versions)
