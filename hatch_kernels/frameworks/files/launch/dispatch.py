"""From a call of ``run_kernel`` to the program that serves it."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from hatch_kernels.core.errors import FormatError, SettingsError
from hatch_kernels.core.targets import Target
from hatch_kernels.core.text import suggestion
from hatch_kernels.core.variants import Binary
from hatch_kernels.frameworks.files import module, signature
from hatch_kernels.frameworks.files.launch import arguments, cuda
from hatch_kernels.frameworks.files.launch.cpu import CpuProgram
from hatch_kernels.frameworks.files.launch.functions import FunctionProgram
from hatch_kernels.frameworks.files.launch.shape import Shape
from hatch_kernels.frameworks.files.signature import Signature
from hatch_kernels.runtime.loader import shared_loader

P = TypeVar("P", CpuProgram, FunctionProgram, cuda.CudaProgram)

_NATIVE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


@dataclass
class Call:
    kernel: str
    args: tuple[Any, ...]
    grid: object
    block: object
    target: object
    shared_memory: int
    stream: object
    #: The function that is registered under its name.
    stand_in: Callable[..., Any] | None

    def shape(self) -> Shape:
        if self.grid is None or self.block is None:
            raise SettingsError(f"The kernel {self.kernel} needs a grid and a block, such as grid=64, block=256.")
        return Shape.of(self.grid, self.block, self.shared_memory)

    def run_stand_in(self, known: Signature | None) -> Any:
        assert self.stand_in
        shape = Shape.of(*(1 if each is None else each for each in (self.grid, self.block)))
        if not isinstance(self.stand_in, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            if known:
                arguments.for_kernel(known, self.args, None)
            return self.stand_in(self.args, shape.grid, shape.block)
        guessed = Signature(self.kernel or "kernel", "", tuple(map(arguments.guess, self.args)))
        converted = arguments.for_kernel(known or guessed, self.args, None)
        packed, extents = arguments.on_host(converted), ctypes.c_uint32 * 3
        return ctypes.cast(self.stand_in, _NATIVE)(packed.address, extents(*shape.grid), extents(*shape.block))


class Launcher:
    """A kernel file, and the programs that have been loaded from it."""

    def __init__(self, name: str) -> None:
        self._file = module.find_file(name)
        self._programs: dict[object, Any] = {}
        self.kernels: set[str] = set()

    def run(self, call: Call) -> Any:
        target = module.resolve_target(self._file, call.target)
        if target.kind == "cpu" and call.stand_in:
            return call.run_stand_in(self._shipped_signatures.get(call.kernel))
        module.check_kind(self._file, target)
        if self._file.language == "mlir":
            functions = self._program(FunctionProgram, target, None)
            return functions.call(self._find(functions.signatures, call.kernel), call.args)
        shape = call.shape()
        if target.kind == "cpu":
            program = self._program(CpuProgram, target, shape.block_dim)
            return program.launch(self._find(program.signatures, call.kernel), call.args, shape)
        stream = cuda.stream_handle(call.stream)
        with cuda.context() as context:
            # A detector names the first GPU, which need not be this thread's.
            target = Target(context.gpu if target.driver else target)
            target.driver = context.gpu.driver
            loaded = self._program(cuda.CudaProgram, target, shape.block_dim, context.id)
            return loaded.launch(self._find(loaded.signatures, call.kernel), call.args, shape, stream)

    def _program(self, kind: type[P], target: Target, block_dim: int | None, context: int = 0) -> P:
        def accept(binary: Binary) -> P:
            """Block sizes that one binary serves share one program, and so its global variables."""
            identity = (binary.spec.key, binary.target, context)
            found: P = self._programs.get(identity) or self._programs.setdefault(identity, kind(binary))
            self.kernels = self.kernels.union(found.signatures)
            return found

        if (asked := (target, block_dim, context)) not in self._programs:
            self._programs[asked] = module.load(self._file, target, block_dim, accept, general=True)
        program: P = self._programs[asked]
        return program

    def _find(self, signatures: dict[str, Signature], kernel: str) -> Signature:
        if kernel not in signatures:
            names = [f"{self._file.name}:{each}" for each in signatures]
            raise unknown_kernel(f"{self._file.name}:{kernel}", names, f"The module has {', '.join(signatures)}.")
        return signatures[kernel]

    @functools.cached_property
    def _shipped_signatures(self) -> dict[str, Signature]:
        """What the wheel knows of this very source's kernels, to check a stand-in's arguments by."""
        code = self._file.spec("cuda", None).code
        for each in shared_loader().shipped(None):
            if each.variant.spec.code == code and self._file.language != "mlir":
                with contextlib.suppress(FormatError):
                    return signature.of(each.read())
        return {}


def unknown_kernel(name: object, known: Iterable[str], advice: str) -> SettingsError:
    return SettingsError(f"There is no kernel named {name!r}.{suggestion(str(name), known)} {advice}")
