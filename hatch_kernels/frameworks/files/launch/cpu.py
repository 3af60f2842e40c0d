"""Running a grid on the processor: the calling thread and a pool's take blocks, outside the GIL."""

import array
import contextlib
import ctypes
import math
import time
from collections.abc import Sequence
from typing import Any

from hatch_kernels.core.errors import KernelError, RefusedError
from hatch_kernels.core.variants import Binary
from hatch_kernels.frameworks.files import signature
from hatch_kernels.frameworks.files.launch import arguments, pool
from hatch_kernels.frameworks.files.launch.abi import DEADLOCKED, LAUNCH, TRAPPED
from hatch_kernels.frameworks.files.launch.image import Image, Instance
from hatch_kernels.frameworks.files.launch.shape import Shape
from hatch_kernels.frameworks.files.signature import Signature

_LAUNCHER = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_FAILURES = {
    TRAPPED: "a thread trapped, or failed an assertion",
    DEADLOCKED: "lanes of a warp wait for others that never come. Check the masks of its shuffles and votes",
}
#: Less work than this is not worth waking a thread for.
_SECONDS_A_WORKER = 40e-6
_CHUNKS_A_WORKER = 16


class CpuProgram:
    def __init__(self, binary: Binary) -> None:
        image = Image(binary.data)
        self.kernels = {name: CpuKernel(image, each) for name, each in signature.of(binary).items()}


class CpuKernel:
    def __init__(self, image: Image, kernel: Signature) -> None:
        self._image, self._signature, self._converters = image, kernel, arguments.for_cpu(kernel)
        #: Copies of the code that no thread is running, each with its entry.
        self._idle: list[tuple[Instance, Any]] = []
        #: What one thread took at the last launch.
        self._seconds = 1.0

    def launch(self, values: Sequence[Any], shape: Shape) -> None:
        converted = arguments.convert_each(self._signature, self._converters, values)
        if not (blocks := shape.blocks):
            return
        threads = blocks * math.prod(shape.block)
        workers = min(blocks, int(self._seconds * threads / _SECONDS_A_WORKER))
        workers = min(workers, pool.cores()) if workers > 1 else 1
        chunk = -(-blocks // (workers * _CHUNKS_A_WORKER))
        launch = array.array("B", LAUNCH.pack(0, blocks, chunk, *shape.grid, *shape.block, shape.shared_memory))
        packed = arguments.Packed(converted)
        outcomes: list[tuple[int, float]] = []

        def work(_keep_alive: object = (values, converted)) -> None:
            with contextlib.suppress(RefusedError):  # With no memory for a copy, a worker leaves it to the others.
                outcomes.append(self._run(packed.address, launch.buffer_info()[0]))

        if workers > 1:
            pool.share(work, workers - 1)
        statuses, seconds = zip(*outcomes or [self._run(packed.address, launch.buffer_info()[0])], strict=True)
        self._seconds = sum(seconds) / threads
        if any(statuses):
            raise KernelError(f"{self._signature.name} stopped: {_FAILURES[min(filter(None, statuses))]}.")

    def _run(self, values: int, launch: int) -> tuple[int, float]:
        try:
            instance, entry = self._idle.pop()
        except IndexError:
            instance = self._image.instantiate()
            entry = _LAUNCHER(instance.symbols[self._signature.symbol])
        started = time.perf_counter()
        status = entry(values, launch)
        self._idle.append((instance, entry))
        return status, time.perf_counter() - started
