"""Once a module is loaded: the cost of a launch, and the speed of shipped x86-64-v3 code."""

import statistics
from collections.abc import Iterator

from benchmarks.measuring import WORKLOADS, Figure, python
from tests.support import Sandbox, result

# One process changes between the two, as the difference is far smaller than that between processes.
LAUNCHES = """
import statistics, time
import warp as wp
from warp._src.context import Module

plain = Module.load
import hatch_kernels
hatch_kernels.activate()
times = {Module.load: [], plain: []}

@wp.kernel
def count(out: wp.array(dtype=int)):
    out[0] += 1

out = wp.zeros(1, dtype=int, device="cpu")
for _ in range(400):
    for Module.load in times:
        start = time.perf_counter()
        for _ in range(200):
            wp.launch(count, dim=1, inputs=[out], device="cpu")
        times[Module.load].append((time.perf_counter() - start) / 200 * 1e6)
print("RESULT", *map(statistics.median, times.values()))
"""
# Many worlds, so that the time is the kernels' and not Python's.
STEPS = """
import runpy, sys, time
globals().update(runpy.run_path(sys.argv.pop(1)))
with wp.ScopedDevice("cpu"):
    d, times = mjw.put_data(model, data, nworld=512), []
    for _ in range(12):
        start = time.perf_counter()
        mjw.step(m, d)
        times.append(time.perf_counter() - start)
print("RESULT", 1000 * sorted(times)[len(times) // 2])
"""


def run(box: Sandbox) -> Iterator[Figure]:
    ours, plain = map(float, result(box.python(box.write("launches.py", LAUNCHES))).split())
    yield Figure("a launch", ours, plain, "µs", 1.02)

    steps = [box.write("steps.py", STEPS), WORKLOADS / "mjwarp_step.py", "cpu"]
    python(box, "-m", "cache_tool", "pack", "--name", "app", "--targets", "x86-64-v3", "--", *steps)
    box.unpack(*box.root.glob("dist/*.whl"))
    shipped = ["-m", "cache_tool", "run", "--", *steps]
    empty = {"KCACHE_DIR": box.root / "empty", "KCACHE_JIT": "error"}
    rounds = [(result(box.python(*shipped, **empty)), result(box.python(*steps))) for _ in range(7)]
    ours, plain = (statistics.median(map(float, times)) for times in zip(*rounds, strict=True))
    yield Figure("a step of 512 humanoids, x86-64-v3 against the JIT's native code", ours, plain, "ms", 1.1)
