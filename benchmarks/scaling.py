"""A build of 300 modules beside one of 30."""

from collections.abc import Iterator

from benchmarks.measuring import Cost, Figure, python
from tests.support import FIXTURES, Sandbox


def run(box: Sandbox) -> Iterator[Figure]:
    few, many = (_build(Sandbox(box.root / str(count)), count) for count in (30, 300))
    yield Figure("ten times the modules, wall", many.seconds, few.seconds, "s", 11)
    yield Figure("ten times the modules, the coordinator's peak memory", many.own_memory, few.own_memory, "MB", 3)


def _build(box: Sandbox, count: int) -> Cost:
    source = (FIXTURES / "hatch-project/src/springs/kernels.py").read_text()
    files = {f"pkg/k{n}.py": source.replace("STIFFNESS = 4.0", f"STIFFNESS = {n}.5") for n in range(count)}
    wheel = box.wheel({"pkg/__init__.py": "", **files})
    cost = python(box, "-m", "cache_tool", "embed", wheel, "--targets", "cpu,sm_80,sm_86")
    assert f"Workers compiled {3 * count}." in cost.output
    return cost
