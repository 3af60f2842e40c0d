"""The wait for models that were not shipped: on the humanoid's wheel, and on one that many models warmed up."""

import functools
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import WORKLOADS, Cost, Figure, in_turns, python
from tests.support import Sandbox

SCRIPT = WORKLOADS / "mjwarp_models.py"
HUMANOID = "humanoid/humanoid.xml"
#: Models that MuJoCo Warp's own tests use.
WARM_UP = [
    HUMANOID,
    *("pendula.xml", "collision.xml", "primitives.xml", "actuation/actuators.xml", "actuation/muscle.xml"),
    *("tendon/fixed.xml", "tendon/wrap.xml"),
]
HELD_OUT = ["arm", "constraints.xml", "actuation/slidercrank.xml", "actuation/adhesion.xml", "tendon/site.xml"]


def run(box: Sandbox) -> Iterator[Figure]:
    narrow, wide = _packed(box, "narrow", [HUMANOID]), _packed(box, "wide", WARM_UP)
    ratios = []
    for model in HELD_OUT:
        wheels = {"many models'": wide}
        if model == "arm":
            wheels = {"the humanoid's": narrow, **wheels}
        runs = [functools.partial(_first_run, box, model, site) for site in (None, *wheels.values())]
        plain, *served = in_turns(runs, rounds=3)
        for (name, site), ours in zip(wheels.items(), served, strict=True):
            assert ours.checksum == plain.checksum
            loads, compiles = plain.output.count("(compiled)"), ours.output.count("(compiled)")
            print(f"{model}: {name} wheel served {loads - compiles} of {loads} loads", flush=True)
            goal = 0.35 if site == narrow else None
            figure = Figure(f"{model}, from {name} wheel", ours.seconds, plain.seconds, "s", goal)
            yield figure
        ratios.append(figure.ratio)
    yield Figure("the median ratio from many models' wheel", statistics.median(ratios), 1, "", 0.25)


def _first_run(box: Sandbox, model: str, site: Path | None) -> Cost:
    user = Sandbox(tempfile.mkdtemp(dir=box.root))
    if site is None:
        return python(user, SCRIPT, "cpu", model)
    return python(user, "-m", "cache_tool", "run", "--", SCRIPT, "cpu", model, KCACHE_PATH=site)


def _packed(box: Sandbox, name: str, models: list[str]) -> Path:
    out = box.root / f"{name}-wheel"
    box.kcache("pack", "--name", name, "--targets", "cpu", "--out", out, "--", SCRIPT, "cpu", *models)
    [wheel] = out.iterdir()
    print(f"The wheel of {len(models)} models takes {wheel.stat().st_size / 1e6:.2f} MB", flush=True)
    box.unpack(wheel, into=box.root / name)
    return box.root / name
