"""Running a grid on the processor: the calling thread and a pool's take blocks, outside the GIL."""

import ctypes
import functools
import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from hatch_kernels.core.errors import KernelError
from hatch_kernels.core.variants import Binary
from hatch_kernels.frameworks.files import signature
from hatch_kernels.frameworks.files.launch import arguments
from hatch_kernels.frameworks.files.launch.abi import DEADLOCKED, TRAPPED, Launch
from hatch_kernels.frameworks.files.launch.image import Image
from hatch_kernels.frameworks.files.launch.shape import Shape
from hatch_kernels.frameworks.files.signature import Signature

_LAUNCHER = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_FAILURES = {
    TRAPPED: "a thread trapped, or failed an assertion",
    DEADLOCKED: "lanes of a warp wait for others that never come. Check the masks of its shuffles and votes",
}
#: Less work than this is not worth waking a thread for.
_SECONDS_A_WORKER = 150e-6
_CHUNKS_A_WORKER = 16


class CpuProgram:
    def __init__(self, binary: Binary) -> None:
        self.signatures = signature.of(binary)
        self._image = Image(binary.data)
        self._idle = [self._image.first]
        #: What one thread of each kernel took at its last launch.
        self._seconds: dict[str, float] = {}

    def launch(self, kernel: Signature, values: Sequence[Any], shape: Shape) -> None:
        converted = arguments.for_kernel(kernel, values, None)
        packed, blocks = arguments.on_host(converted), shape.blocks
        if not blocks:
            return
        threads = blocks * math.prod(shape.block)
        worthwhile = self._seconds.get(kernel.name, 1) * threads / _SECONDS_A_WORKER
        workers = max(1, min(_cores(), blocks, int(worthwhile)))
        chunk = -(-blocks // (workers * _CHUNKS_A_WORKER))
        launch = Launch(0, blocks, chunk, shape.grid, shape.block, shape.shared_memory)

        def work(_keep_alive: object = converted) -> tuple[int, float]:
            try:
                instance = self._idle.pop()
            except IndexError:
                instance = self._image.instantiate()
            started = time.perf_counter()
            status = _LAUNCHER(instance.symbols[kernel.symbol])(packed.address, ctypes.addressof(launch))
            self._idle.append(instance)
            return status, time.perf_counter() - started

        helpers: list[Future[tuple[int, float]]] = []
        try:
            helpers.extend(_pool(os.getpid()).submit(work) for _ in range(workers - 1))
        except RuntimeError:  # No thread can start, as at exit. This one does it all.
            pass
        try:
            outcomes = [work()]
        finally:
            finished = [helper.result() for helper in helpers if not helper.cancel()]
        statuses, seconds = zip(*outcomes, *finished, strict=True)
        self._seconds[kernel.name] = sum(seconds) / threads
        if status := min(filter(None, statuses), default=0):
            raise KernelError(f"{kernel.name} stopped: {_FAILURES[status]}.")


def _cores() -> int:
    return len(os.sched_getaffinity(0))


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A child of fork has none of its parent's threads, so it gets a pool of its own."""
    return ThreadPoolExecutor(os.cpu_count(), "hatch-kernels")
