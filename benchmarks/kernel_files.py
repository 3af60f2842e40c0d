"""The CPU backend against NumPy, with Numba's CUDA simulator beside them: python -m benchmarks.kernel_files

The kernels are those of fixtures/kernel-files, loaded from a wheel. Install numba for the simulator's rows.
"""

import importlib
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/kernel-files"
SIZE, SIMULATED_SIZE, BLOCK = 1_000_000, 2048, 256
#: The most that each kernel should take on SIZE floats, as a multiple of NumPy's time.
GOALS = {"saxpy": 0.5, "reduction": 200}
ROUNDS = 30

cuda: Any


class Kernels(NamedTuple):
    saxpy: Callable[[float, Any, Any], object]
    reduction: Callable[[Any], Any]


def numpy_saxpy(a: float, x: Any, y: Any) -> None:
    y += a * x


def shipped(folder: Path) -> Kernels:
    build = [sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", str(folder), str(FIXTURE)]
    done = subprocess.run(build, env=os.environ | {"KCACHE_TARGETS": "cpu,x86-64-v3"}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    sys.path.insert(0, str(folder))
    classics = importlib.import_module("classics")
    return Kernels(lambda a, x, y: classics.saxpy(a, x, y, "cpu"), lambda x: classics.total(x, "cpu"))


def simulated() -> Kernels:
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

    return Kernels(lambda a, x, y: cuda.jit(saxpy)[-(-x.size // BLOCK), BLOCK](a, x, y), total)


def compare(runner: str, kernels: Kernels, size: int, rounds: int, calls: int) -> None:
    """Print a row for each kernel. It takes turns with NumPy, so that both see the same machine."""
    x, y = np.random.default_rng(0).random((2, size), np.float32)
    expected = y + 2 * x
    kernels.saxpy(2.0, x, y)
    np.testing.assert_allclose(y, expected, rtol=1e-6)
    np.testing.assert_allclose(kernels.reduction(x), x.sum(), rtol=1e-5)
    pairs: dict[str, list[Callable[[], object]]] = {
        "saxpy": [lambda: kernels.saxpy(2.0, x, y), lambda: numpy_saxpy(2.0, x, y)],
        "reduction": [lambda: kernels.reduction(x), lambda: np.sum(x)],
    }
    for name, pair in pairs.items():
        samples: list[list[float]] = [[], []]
        for _ in range(rounds):
            for run, seconds in zip(pair, samples, strict=True):
                seconds += timeit.repeat(run, number=1, repeat=calls)
        own, reference = map(statistics.median, samples)
        best, goal = min(samples[0]) / min(samples[1]), f"{GOALS[name]}x" if size == SIZE else ""
        times = f"{own * 1e3:>10.3f}{reference * 1e3:>10.3f}{own / reference:>13,.2f}x{best:>13,.2f}x"
        print(f"{name:<11}{runner:<19}{size:>10,}{times}{goal:>7}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = shipped(Path(folder))
        print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, NumPy {np.__version__}")
        print(
            f"{'kernel':<11}{'run by':<19}{'floats':>10}{'ms':>10}{'NumPy ms':>10}{'medians':>14}{'bests':>14}   goal"
        )
        for size in (SIZE, SIMULATED_SIZE):
            compare("hatch-kernels", ours, size, ROUNDS, calls=20)
    if importlib.util.find_spec("numba"):
        compare("Numba's simulator", simulated(), SIMULATED_SIZE, rounds=1, calls=5)
    else:
        print("Numba's simulator is left out, as numba is not installed.")


if __name__ == "__main__":
    main()
