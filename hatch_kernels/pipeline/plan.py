"""What a build wants of each module."""

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from hatch_kernels.core.models import Model
from hatch_kernels.core.protocols import SourceFile
from hatch_kernels.core.recipes import Toolchain
from hatch_kernels.core.targets import Kind, Version
from hatch_kernels.pipeline.settings import Override, Settings


def matches(names: Iterable[str], globs: Sequence[str]) -> bool:
    """Return whether any of the names matches any of the globs."""
    return any(fnmatch.fnmatchcase(name, glob) for name in names for glob in globs)


@dataclass(frozen=True)
class ModuleSettings:
    """The settings of one module, after ``exclude`` and ``overrides``."""

    #: Targets and groups. An excluded module has none.
    targets: tuple[str, ...] = ()
    #: The block sizes to build beside its default and those that a run used.
    block_dims: tuple[int, ...] = ()
    #: Whether the author chose ``targets``, and did not leave them at their default.
    names_targets: bool = False


@dataclass(frozen=True)
class Plan:
    """What a watched process needs to know."""

    #: The path of the ``WorkFolder``.
    folder: str
    #: Whether to keep recipes for ``kcache record``, rather than to plan jobs.
    recording: bool = False
    #: Whether to look for what is loaded in the installed bundles, for ``kcache check``.
    checking: bool = False
    #: By the adapter's name. An adapter that can compile nothing here has none.
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    names_targets: bool = False
    block_dims: tuple[int, ...] = ()
    exclude: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()
    specialize: tuple[str, ...] = ()
    #: The kinds of device whose modules this run leaves to other runs.
    skipped_kinds: tuple[Kind, ...] = ()
    #: The device that this run sees, and its driver's version if that is not to be the usual one.
    simulated: Model | None = None
    driver: Version | None = None
    #: All the devices of that kind that the build is for.
    models: tuple[Model, ...] = ()
    #: Those that the command has yet to run on, unless this is its first run.
    models_left: tuple[Model, ...] = ()
    #: The process ID of the build.
    parent: int | None = None
    #: Whether the program may see this machine's own accelerators.
    shows_own_devices: bool = False
    #: The unpacked wheel, which its top-level names are imported from.
    tree: str | None = None
    top_level: tuple[str, ...] = ()
    #: The folders of a pinned framework, which come before the environment's own.
    pinned_path: tuple[str, ...] = ()
    #: For the run that finds modules without a warm-up.
    imports: tuple[str, ...] = ()
    files: tuple[SourceFile, ...] = ()
    #: The only frameworks whose modules are built, if not all are.
    frameworks: tuple[str, ...] | None = None
    #: Whether the build is to hear of each top-level name that a run imports.
    tells_imports: bool = False
    #: Whether workers compile only what a run waits for, and a few trials.
    is_dry_run: bool = False

    @property
    def first_on_path(self) -> list[str]:
        """The folders to import from before the environment."""
        if self.tree:
            return [self.tree, *self.pinned_path]
        return list(self.pinned_path)

    @property
    def every_spelling(self) -> set[str]:
        """The targets and groups that any module may have."""
        return Settings(targets=self.targets, overrides=self.overrides).every_spelling

    def builds(self, framework: str) -> bool:
        """Return whether a framework's modules are built at all."""
        return self.frameworks is None or framework in self.frameworks

    def settings_for(self, names: Sequence[str]) -> ModuleSettings:
        """Return the settings of the module that has these names."""
        if matches(names, self.exclude):
            return ModuleSettings()
        settings = ModuleSettings(self.targets, self.block_dims, self.names_targets)
        for override in self.overrides:
            if not matches(names, override.modules):
                continue
            if override.targets is not None:
                settings = replace(settings, targets=override.targets, names_targets=True)
            if override.block_dims is not None:
                settings = replace(settings, block_dims=override.block_dims)
        return settings
