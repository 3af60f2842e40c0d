"""Giving a finished wheel its kernels, whichever backend built it."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from hatch_kernels.common import layout
from hatch_kernels.common.errors import BuildError
from hatch_kernels.core import adapters
from hatch_kernels.core.variants import Variant
from hatch_kernels.pipeline import dry_run, file_settings, placement
from hatch_kernels.pipeline.activation_line import with_activation
from hatch_kernels.pipeline.bundling import write_bundle
from hatch_kernels.pipeline.platform_tags import needed_tag
from hatch_kernels.pipeline.python_versions import PythonVersion
from hatch_kernels.pipeline.report import Report
from hatch_kernels.pipeline.settings import Settings
from hatch_kernels.pipeline.stages import compile_kernels
from hatch_kernels.pipeline.tree import Tree
from hatch_kernels.pipeline.wheels import Wheel, folder_name
from hatch_kernels.stores.store import Held


class Embedding:
    """The kernels of one wheel, compiled as this is made. They are kept until it is closed."""

    def __init__(self, path: Path, settings: Settings, root: Path) -> None:
        #: What ``platform-wheel`` asks for, if it is set.
        self.platform_tag: str | None = None
        self._settings = settings
        self._report = Report()
        self._work = tempfile.TemporaryDirectory(prefix="kcache-build-")
        try:
            self._compile(Wheel(path), root, Path(self._work.name).resolve())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Remove the compiled kernels."""
        self._work.cleanup()

    def write(self, path: Path, out: Path) -> Path:
        """Write a copy of the wheel at ``path`` into ``out``, with the bundle and its activation.

        That may be another build of the wheel whose kernels were compiled.
        """
        wheel = Wheel(path)
        bundle = self._bundle
        changes = placement.replacing_bundle(wheel, bundle)
        changes |= file_settings.changes_to(wheel, self._beside_files)
        if self._settings.activate:
            for package, file in self._entrances:
                member = wheel.installed[file]
                changes[member] = with_activation(wheel.read(member), package)
        _check_requirements(wheel, bundle.variants, self._report)
        written = wheel.rewrite(out, changes, self.platform_tag)
        self._report.finish(bundle.variants, bundle.sizes, bundle.size)
        return written

    def _compile(self, wheel: Wheel, root: Path, work: Path) -> None:
        _check_python_versions(wheel, self._settings)
        tree = _unpacked(wheel, work)
        self._beside_files = file_settings.add_to_tree(self._settings, root, tree)
        held: list[Held] = []
        packages = set(tree.top_level)
        companions = {}
        earlier = placement.own_bundle(wheel, tree.root)
        if earlier:
            held += earlier.shipped
            packages.update(layout.packages_of(str(earlier.path)))
            companions = earlier.manifest.companions
        compiled = compile_kernels(self._settings, root, tree, work, self._report)
        running = PythonVersion.running()
        if any(each.variant.fit.python == running.abi for each in compiled):
            reason = _python_objection(wheel, running)
            if reason:
                raise BuildError(f"The kernels are bound to this build's Python, but {reason}.")
        held += compiled
        if _is_from_pack(wheel, tree):  # It has no code, and serves whoever imports a framework.
            packages.update(each.variant.spec.framework for each in held)

        self._bundle = write_bundle(work / "bundle", held, sorted(packages), companions)
        self._bundle.check_size(self._settings.max_size)
        self._entrances = list(tree.entrances())
        if self._settings.platform_wheel:
            files = itertools.chain(_host_code(held), wheel.contents())
            self.platform_tag = needed_tag(files, {each.variant.fit.platform for each in held})


def embed(path: Path, settings: Settings, root: Path, out: Path) -> Path:
    """Write a copy of a wheel into ``out``, with a bundle, or with more in the one that it has."""
    with contextlib.closing(Embedding(path, settings, root)) as embedding:
        return embedding.write(path, out)


def embed_outlook(path: Path, settings: Settings, root: Path) -> dry_run.Outlook:
    """Return what ``embed`` would do."""
    wheel = Wheel(path)
    _check_python_versions(wheel, settings)
    with tempfile.TemporaryDirectory(prefix="kcache-build-") as temporary:
        work = Path(temporary).resolve()
        tree = _unpacked(wheel, work)
        file_settings.add_to_tree(settings, root, tree)
        earlier = placement.own_bundle(wheel, tree.root)
        held = earlier.shipped if earlier else []
        return dry_run.outlook(settings, root, tree, work, Report(), held)


def embed_in_place(path: Path, settings: Settings, root: Path) -> Path:
    """Replace the wheel that a build backend has just written with one that has its kernels.

    With no target it gets only the settings of its kernel files, which the JIT needs.
    """
    if not (settings.enabled or file_settings.are_set(settings)):
        return path
    with set_aside(path) as plain:
        if settings.enabled:
            return embed(plain, settings, root, path.parent)
        wheel = Wheel(plain)
        wheel.unpack(plain.with_name("tree"))
        added = file_settings.add_to_tree(settings, root, Tree(plain.with_name("tree")))
        return wheel.rewrite(path.parent, file_settings.changes_to(wheel, added))


@contextlib.contextmanager
def set_aside(path: Path) -> Iterator[Path]:
    """Move a wheel to a temporary folder, so that no failure leaves it as if it were finished."""
    with tempfile.TemporaryDirectory(prefix="kcache-build-") as folder:
        try:
            plain = Path(shutil.copy(path, folder))
        finally:
            path.unlink(missing_ok=True)
        yield plain


def _unpacked(wheel: Wheel, work: Path) -> Tree:
    wheel.unpack(work / "tree")
    # The tree is no checkout of whatever project the temporary folder lies in.
    (work / "pyproject.toml").touch()
    return Tree(work / "tree", wheel.requirements())


def _is_from_pack(wheel: Wheel, tree: Tree) -> bool:
    return f"{folder_name(wheel.name)}.pth" in wheel.installed and not tree.top_level


def _check_python_versions(wheel: Wheel, settings: Settings) -> None:
    for version in map(PythonVersion.parse, settings.python_versions):
        reason = _python_objection(wheel, version)
        if reason:
            raise BuildError(f"python-versions names {version}, but {reason}.")


def _python_objection(wheel: Wheel, version: PythonVersion) -> str | None:
    """Return why a version of Python would not install a wheel, or None if it would."""
    problem = f"Python {version} cannot install {wheel.path.name}"
    if not version.takes(wheel.tags):
        return f"{problem}, whose tags are for another"
    if not version.meets(wheel.requires_python()):
        return f"{problem}, which requires Python {wheel.requires_python()}"
    return None


def _host_code(held: Iterable[Held]) -> Iterator[bytes]:
    for each in held:
        if each.variant.fit.platform:
            yield from each.read().parts.values()


def _check_requirements(wheel: Wheel, variants: Iterable[Variant], report: Report) -> None:
    """Give a notice for each way in which an install of the wheel may not use its binaries."""
    required = {canonicalize_name(each.name): each for each in wheel.requirements()}
    if canonicalize_name("hatch-kernels") not in required:
        report.notice(
            f"{wheel.name} does not depend on hatch-kernels, and without it the binaries are not "
            "used. Add it to project.dependencies."
        )
    built = {(variant.spec.framework, variant.spec.framework_version) for variant in variants}
    for adapter in adapters.every():
        versions = sorted(version for name, version in built if name == adapter.name)
        requirement = required.get(canonicalize_name(adapter.distribution or ""))
        if versions and requirement and any(requirement.specifier.filter(_neighbours(versions))):
            report.notice(
                f"{wheel.name} admits {requirement}, and has binaries for {', '.join(versions)} "
                "alone. With another version its kernels are compiled at run time. Pin it, or "
                "list more in framework-versions."
            )


def _neighbours(versions: Sequence[str]) -> set[str]:
    """Return the releases just before and after these, whether or not they exist."""
    near = set()
    for text in versions:
        try:
            version = Version(text)
        except InvalidVersion:
            continue
        minor, micro = version.minor, version.micro
        for step in [(minor, micro + 1), (minor + 1, 0), (minor, micro - 1), (minor - 1, 0)]:
            if min(step) >= 0:
                near.add("{}.{}.{}".format(version.major, *step))
    return near - set(versions)
