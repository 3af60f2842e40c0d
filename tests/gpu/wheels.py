"""Builds the wheels that tests/gpu loads. This needs the compilers, and no GPU.

    python -m tests.gpu.wheels

puts them in tests/gpu/dist. Copy the repository with that folder to the machine that has the GPU.
"""

import shutil
import tempfile
from pathlib import Path

from tests.files import ir, maths, threads
from tests.support import REPO, Sandbox

DIST = Path(__file__).with_name("dist")
#: libNVVM has no such intrinsic or instruction.
CPU_ONLY = ("reverse(", "odd_lanes(", "handshake(")


def build_fixture(box, name, targets):
    box.python("-m", "build", "-nxw", "-o", "dist", box.copy_fixture(name), KCACHE_TARGETS=targets)


def build_files(box, name, files, targets):
    contents = {f"{name}/{path}": data for path, data in {"__init__.py": "", **files}.items()}
    box.embed(box.wheel(contents, name), "--targets", targets)


def build_kernel_files(box, targets):
    """``classics`` is the fixture, and ``from_clang`` holds the IR that clang made."""
    build_fixture(box, "kernel-files", targets)
    files = {path.name: path.read_bytes() for path in REPO.glob("tests/files/clang/*.[lb][lc]")}
    build_files(box, "from_clang", files, targets)


def build_all(box):
    build_kernel_files(box, "cpu,cuda,compute_75")
    build_fixture(box, "hatch-project", "cuda,compute_80")
    build_fixture(box, "tilelang-project", "cuda")
    portable = {header: body for header, body in threads.KERNELS.items() if not header.startswith(CPU_ONLY)}
    files = {"threads.ll": ir.module(portable, threads.PREAMBLE), "maths.ll": ir.module(maths.KERNELS)}
    build_files(box, "intrinsics", files, "cpu,cuda")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build_all(sandbox := Sandbox(scratch))
        shutil.copytree(sandbox.root / "dist", DIST, dirs_exist_ok=True)
