"""The CPU backend beside NumPy, and Numba's CUDA simulator beside both. The kernels are fixtures/kernel-files'."""

import importlib
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.measuring import Figure
from tests.support import Sandbox

SIZE, SIMULATED_SIZE, BLOCK = 1_000_000, 2048, 256

Kernels = tuple[Callable[[float, Any, Any], object], Callable[[Any], Any]]

cuda: Any


def run(box: Sandbox) -> Iterator[Figure]:
    ours = _shipped(box)
    yield from _beside_numpy(f"{SIZE:,} floats", ours, SIZE, goals=(0.5, 200))
    yield from _beside_numpy(f"{SIMULATED_SIZE} floats", ours, SIMULATED_SIZE)
    yield from _beside_numpy(f"{SIMULATED_SIZE} floats, Numba's simulator", _simulated(), SIMULATED_SIZE)


def _shipped(box: Sandbox) -> Kernels:
    box.python("-m", "build", "-nxw", "-o", "dist", box.copy_fixture("kernel-files"), KCACHE_TARGETS="cpu,x86-64-v3")
    box.unpack(*box.root.glob("dist/*.whl"))
    sys.path.insert(0, str(box.site))
    classics = importlib.import_module("classics")
    return lambda a, x, y: classics.saxpy(a, x, y, "cpu"), lambda x: classics.total(x, "cpu")


def _simulated() -> Kernels:
    """The same two kernels, for Numba. Its simulator swaps the global ``cuda`` of a kernel for its own."""
    global cuda
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    cuda = importlib.import_module("numba.cuda")

    def saxpy(a: float, x: Any, y: Any) -> None:
        if (i := cuda.grid(1)) < x.size:
            y[i] += a * x[i]

    def reduce(x: Any, sums: Any) -> None:
        partial, thread, i = cuda.shared.array(BLOCK, np.float32), cuda.threadIdx.x, cuda.grid(1)
        partial[thread] = x[i] if i < x.size else 0
        span = BLOCK
        while span := span // 2:
            cuda.syncthreads()
            if thread < span:
                partial[thread] += partial[thread + span]
        if thread == 0:
            sums[cuda.blockIdx.x] = partial[0]

    def total(x: Any) -> Any:
        while x.size > 1:
            sums = np.empty(-(-x.size // BLOCK), np.float32)
            cuda.jit(reduce)[sums.size, BLOCK](x, sums)
            x = sums
        return x[0]

    return lambda a, x, y: cuda.jit(saxpy)[-(-x.size // BLOCK), BLOCK](a, x, y), total


def _beside_numpy(
    label: str, kernels: Kernels, size: int, goals: tuple[float | None, ...] = (None, None)
) -> Iterator[Figure]:
    """Each kernel takes turns with NumPy for five seconds, so that both see the same machine."""
    (saxpy, total), (x, y) = kernels, np.random.default_rng(0).random((2, size), np.float32)
    expected = y + 2 * x
    saxpy(2.0, x, y)
    np.testing.assert_allclose(y, expected, rtol=1e-6)
    np.testing.assert_allclose(total(x), x.sum(), rtol=1e-5)
    pairs = {
        "saxpy": (lambda: saxpy(2.0, x, y), lambda: np.add(y, 2.0 * x, out=y)),
        "reduction": (lambda: total(x), lambda: np.sum(x)),
    }
    for (name, pair), goal in zip(pairs.items(), goals, strict=True):
        turns, end = [], time.monotonic() + 5
        while time.monotonic() < end:
            turns.append([statistics.median(timeit.repeat(call, number=1, repeat=19)) for call in pair])
        ours, numpys = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
        yield Figure(f"{name}, {label}", ours, numpys, "ms", goal)
