"""`kcache embed` on Newton's wheel from PyPI: the warm-up's solver, and one that only importing finds."""

from collections.abc import Iterator

from benchmarks.first_run import beside_plain_warp, own_wheel, pins
from benchmarks.measuring import WORKLOADS, Figure, python
from tests.support import Sandbox

SOLVERS = ("SolverXPBD(model, iterations=5)", "SolverSemiImplicit(model)")


def run(box: Sandbox) -> Iterator[Figure]:
    script = WORKLOADS / "newton_step.py"
    box.python("-m", "pip", "download", "--no-deps", *pins("newton"))
    options = [
        "--targets",
        "cpu",
        "--warmup",
        f"'{script}'",
        "--exclude",
        "newton.tests*",
        "--exclude",
        "newton.examples*",
    ]
    built = python(box, "-m", "cache_tool", "embed", *box.root.glob("*.whl"), *options)
    print(built.output.splitlines()[-2])
    user = box.fresh_environment(own_wheel(box), *box.root.glob("dist/*.whl"), *pins("warp-lang"))
    yield from beside_plain_warp("newton_step", script, user, 1.1, rounds=3)
    assert SOLVERS[0] in script.read_text()
    other = box.write("other_solver.py", script.read_text().replace(*SOLVERS))
    yield from beside_plain_warp("another solver", other, user, 1.1, rounds=3)
