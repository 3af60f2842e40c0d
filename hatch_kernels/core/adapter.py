"""The interface between the core and a kernel framework."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from hatch_kernels.core.selection import Machine
from hatch_kernels.core.targets import Kind, Target
from hatch_kernels.core.variants import Binary, Spec

T = TypeVar("T")

Origin = Literal["warm-up", "simulated GPU", "recording", "import", "file"]


@dataclass(frozen=True)
class Request:
    """A framework's call for one module's binary."""

    spec: Spec
    machine: Machine
    #: The JIT.
    compile: Callable[[], Binary]
    #: Other specs whose binaries will do, if there is none for ``spec``.
    substitutes: Sequence[Spec] = ()
    #: The framework's switch that demands a fresh compile, if one is on.
    bypass: str | None = None
    #: False for a module with no kernels, which is never a miss.
    counts: bool = True
    #: Gives the spec to look for and to compile under, if nothing is stored under ``spec``. With it, ``spec`` may be a
    #: quick one that is exact only for some modules, as long as this gives another for the rest.
    confirm: Callable[[], Spec] | None = None
    #: Gives the module's specs under earlier key schemes, where those are exact. It is called when all else has missed.
    earlier: Callable[[], Sequence[Spec]] | None = None


class Server(Protocol):
    """The loader, as an adapter sees it."""

    def load(self, request: Request, accept: Callable[[Binary], T]) -> T:
        """Offer binaries to ``accept``, the best first, until it takes one without a ``RefusedError``."""

    def stay_out(self, framework: str, reason: str) -> None:
        """Leave all of a framework's loads to it, as its version cannot be served. That is a miss, as for ``leave``."""

    def leave(self, framework: str, module: str, reason: str | Exception) -> None:
        """Count a load that is left to the framework as a miss. Raises ``KernelMissError`` if misses are errors.

        An exception as the reason is a fault of ours, and gets a warning. Other reasons get one if misses do.
        """

    def forget(self, framework: str, version: str) -> None:
        """Remove the framework's entries from the cache."""


@dataclass(frozen=True)
class Toolchain:
    """What an adapter can compile for on this machine."""

    #: Two toolchains of one name give the same binaries.
    name: str
    framework_version: str
    cpu: tuple[Target, ...] = ()
    archs: tuple[int, ...] = ()
    #: Why there are no targets of a kind.
    lacking: str = ""
    #: Whether every CUDA binary fits its own architecture alone, even those of one recipe. PTX is then of no use.
    exact: bool = False
    #: The architectures whose cubins cost less when ``compile`` is given them in one call.
    together: tuple[int, ...] = ()
    #: Whether a binary depends on its recipe's ``inputs`` and its target alone. Equal inputs are then compiled once.
    inputs_suffice: bool = False


@dataclass(frozen=True)
class SourceFile:
    """A file of the package that is being built."""

    #: Its import name, which is the same for ``pkg/a.py`` and ``pkg/a.ll``.
    name: str
    path: str


@dataclass(frozen=True)
class Recipe:
    """All that a compiler needs, as JSON, so that it can be compiled in another process or on another machine."""

    spec: Spec
    inputs: dict[str, Any]
    #: The one architecture that it is right for, if it is not right for all.
    arch: int | None = None


class KernelModule(Protocol):
    """A module in its present state. It is valid only during the call that it is passed to."""

    @property
    def framework(self) -> str: ...

    @property
    def names(self) -> Sequence[str]:
        """Its own name, then those of the Python modules that define its kernels."""

    def block_dims(self, kind: Kind, asked: Sequence[int | None]) -> Sequence[int | None]:
        """What the framework would load on such a device for each block size. None asks for the default."""

    def spec(self, kind: Kind, block_dim: int | None) -> Spec: ...

    def recipe(self, spec: Spec, target: Target) -> Recipe: ...

    def source_files(self) -> Mapping[str, Path]:
        """The files that its code comes from, by the import name of each."""


class Watcher(Protocol):
    """Whoever collects the modules that a process loads: a build, or ``kcache record``."""

    @property
    def simulated_arch(self) -> int | None:
        """The GPU that library code should see, if this machine has none."""

    @property
    def cpu_target(self) -> Target | None:
        """What to compile for where the JIT would compile for this processor, so that the result can be shipped."""

    def loaded(self, module: KernelModule, block_dim: int | None, gpu: str | None = None) -> None:
        """The program asked for this module with that block size, on the named GPU or on the processor."""

    def left_out(self, name: str, reason: str) -> None:
        """The program loaded a module that the adapter cannot ship."""

    def arch_was_read(self) -> None:
        """From here on, the program may take a path that only the simulated architecture takes."""

    def unknown(self, what: str) -> None:
        """The simulation had to guess this."""


class Framework(Protocol):
    """An adapter. Importing it must not import its framework."""

    @property
    def name(self) -> str:
        """Its entry point's name, which is also the module whose import starts ``serve`` and ``watch``."""

    @property
    def distribution(self) -> str | None:
        """The framework's name on PyPI."""

    @property
    def scheme(self) -> str:
        """The scheme of the keys that it makes: a name, a dash and a number, such as ``warp-1``."""

    def serve(self, server: Server) -> None:
        """From now on, send the framework's loads to ``server``."""

    def watch(self, watcher: Watcher) -> None:
        """From now on, tell ``watcher`` of each module that is loaded."""

    def worth_importing(self, source: str) -> bool:
        """Whether a Python file might define kernels."""

    def find(self, files: Sequence[SourceFile]) -> Iterator[tuple[KernelModule, Origin]]:
        """The modules that these files define, after those worth importing were imported."""

    def build_requirements(self, suffixes: set[str], kinds: set[Kind]) -> Sequence[str]:
        """The compilers that a project with files of these suffixes needs in its build environment."""

    def own_cache(self) -> Sequence[Path]:
        """The folders that the framework fills when it runs without us."""

    def toolchain(self) -> Toolchain: ...

    def compile(self, recipe: Recipe, targets: Sequence[Target]) -> Iterator[Binary]:
        """A binary for each target, in their order."""
