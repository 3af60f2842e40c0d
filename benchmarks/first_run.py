"""What several benchmarks share: a user's fresh environment, and a first run in it beside plain Warp's."""

import functools
import importlib.metadata
import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Cost, Figure, in_turns, python
from tests.support import REPO, Sandbox

_numbers = itertools.count()


def pins(*names: str) -> list[str]:
    return [f"{name}=={importlib.metadata.version(name)}" for name in names]


def own_wheel(box: Sandbox) -> Path:
    box.python("-m", "build", "--wheel", "--outdir", box.root / "wheelhouse", REPO)
    return next(box.root.glob("wheelhouse/*.whl"))


def from_empty_caches(user: Sandbox, script: Path, **env: object) -> Cost:
    box = Sandbox(user.root / str(next(_numbers)), user.executable)
    return python(box, script, "cpu", KCACHE_JIT="error", KCACHE_TRACE=None, **env)


def beside_plain_warp(
    name: str, script: Path, user: Sandbox, goal: float, headline: str = "", rounds: int = 21
) -> Iterator[Figure]:
    """Plain Warp runs in this environment, where nothing starts the loader."""
    plain = functools.partial(python, Sandbox(user.root / f"plain-{name}"), script, "cpu")
    shipped = functools.partial(from_empty_caches, user, script)
    cold = plain()
    warm, ours, frozen = in_turns([plain, shipped, functools.partial(shipped, KCACHE_GC_FREEZE=1)], rounds)
    assert cold.checksum == ours.checksum == frozen.checksum
    compiles = [cost.output.count("(compiled)") for cost in (cold, ours)]
    print(f"{name}: checksum {ours.checksum}. Plain Warp compiled {compiles[0]} modules, and the wheel {compiles[1]}")
    yield Figure(
        f"{name}, against an empty cache", ours.seconds, cold.seconds, "s", None, headline and f"{headline}: first run"
    )
    yield Figure(
        f"{name}, against a warm cache",
        ours.seconds,
        warm.seconds,
        "s",
        goal,
        headline and f"{headline}: against a warm cache",
    )
    yield Figure(f"{name}, the same with KCACHE_GC_FREEZE=1", frozen.seconds, warm.seconds, "s")
    yield Figure(f"{name}, peak memory", ours.memory, warm.memory, "MB", 1.1)
