"""Builds the wheels that tests/gpu loads. This needs the compilers, and no GPU.

    python -m tests.gpu.wheels

puts them in tests/gpu/dist. Copy the repository with that folder to the machine that has the GPU.
"""

import shutil
import tempfile
from pathlib import Path

from tests.support import REPO, Sandbox

DIST = Path(__file__).with_name("dist")


def build(folder, targets="cpu,cuda,compute_75"):
    """``classics`` is the fixture, and ``from_clang`` holds the IR that clang made."""
    with tempfile.TemporaryDirectory() as scratch:
        box = Sandbox(scratch)
        box.python("-m", "build", "-nxw", "-o", "dist", box.copy_fixture("kernel-files"), KCACHE_TARGETS=targets)
        files = {f"from_clang/{path.name}": path.read_bytes() for path in REPO.glob("tests/files/clang/*.[lb][lc]")}
        box.embed(box.wheel({"from_clang/__init__.py": "", **files}, "from_clang"), "--targets", targets)
        shutil.copytree(box.root / "dist", folder, dirs_exist_ok=True)


if __name__ == "__main__":
    build(DIST)
    with tempfile.TemporaryDirectory() as scratch:
        box = Sandbox(scratch)
        box.python("-m", "build", "-nxw", "-o", DIST, box.copy_fixture("hatch-project"), KCACHE_TARGETS="cuda")
