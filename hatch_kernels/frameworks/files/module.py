"""Finding a kernel file by its name, and getting its binaries."""

import contextlib
import importlib.util
import sys
from pathlib import Path

from hatch_kernels.core.adapter import Request
from hatch_kernels.core.detection import normalize_target_for_execution
from hatch_kernels.core.errors import CompileError, SettingsError
from hatch_kernels.core.selection import Machine
from hatch_kernels.core.targets import Target
from hatch_kernels.core.text import suggestion
from hatch_kernels.core.variants import Binary, Spec
from hatch_kernels.frameworks.files.source import SUFFIXES, KernelFile
from hatch_kernels.runtime import activation
from hatch_kernels.runtime.loader import shared_loader


class Module:
    """A kernel file, as it was when it was loaded."""

    def __init__(self, file: KernelFile) -> None:
        self._file = file

    def __repr__(self) -> str:
        return f"<kernel module {self._file.name!r} from {str(self._file.path)!r}>"

    def binary(self, target: object = "auto", block_dim: int | None = None) -> Binary:
        """The best binary that ``target`` can run, from a wheel, the cache or the compiler.

        With a ``block_dim``, the binary may be right only for a block of exactly (block_dim, 1, 1).
        """
        if block_dim is not None and (type(block_dim) is not int or not 1 <= block_dim <= 1024):
            raise SettingsError(f"block_dim must be None or a whole number from 1 to 1024, not {block_dim!r}.")
        wanted = normalize_target_for_execution(target, self._file.framework)
        spec = self._file.spec(wanted.kind, block_dim)
        request = Request(
            spec,
            Machine.of(wanted),
            lambda: self._compile(spec, wanted),
            substitutes=[self._file.spec(wanted.kind, None)] if block_dim else [],
            bypass="KCACHE_DISABLE" if activation.disabled() else None,
        )
        return shared_loader().load(request, lambda binary: binary)

    def _compile(self, spec: Spec, target: Target) -> Binary:
        from hatch_kernels.runtime.worker import Worker

        with contextlib.closing(Worker()) as worker:
            try:
                [(binary, _)] = worker.compile(self._file.recipe(spec, target), [target])
            except CompileError as error:
                raise CompileError(f"{spec} does not compile for {target}: {error}") from None
        return binary


def load_module(name: str) -> Module:
    """The kernel file of this import name: ``mypkg.saxpy`` is ``mypkg/saxpy.ll`` or ``mypkg/saxpy.bc``."""
    package, _, stem = name.rpartition(".")
    files = [path for folder in _folders_of(package) for path in sorted(Path(folder).glob("*.*"))]
    candidates = {path.stem: path for path in reversed(files) if path.suffix.lower() in SUFFIXES}
    if stem not in candidates:
        hint = suggestion(stem, candidates)
        raise SettingsError(f"{package or 'sys.path'} has no kernel file {stem!r} ({', '.join(SUFFIXES)}).{hint}")
    activation.add_bundles(package or name)
    return Module(KernelFile(name, candidates[stem]))


def _folders_of(package: str) -> list[str]:
    if not package:
        return sys.path
    try:
        found = importlib.util.find_spec(package)
    except (ModuleNotFoundError, ValueError):
        found = None
    if found is None or found.submodule_search_locations is None:
        raise SettingsError(f"There is no package named {package!r}.")
    return list(found.submodule_search_locations)
