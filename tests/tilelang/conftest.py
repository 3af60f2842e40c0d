import os
import shutil

import pytest

from tests.support import Sandbox

NO_COMPILERS = {"PATH": "", "CC": None, "CXX": None, "CUDA_HOME": "/nonexistent"}


def isolated(box):
    """Keep TileLang's own cache and settings apart too, and hide a system nvcc, so that the packaged one is used."""
    box.env = {name: value for name, value in box.env.items() if not name.startswith(("TILELANG_", "CUDA_", "NVCC_"))}
    folders = [
        each for each in os.get_exec_path() if shutil.which("g++", path=each) or not shutil.which("nvcc", path=each)
    ]
    box.env |= {"TILELANG_CACHE_DIR": str(box.root / "tilelang-cache"), "PATH": os.pathsep.join(folders)}
    return box


@pytest.fixture
def box(tmp_path):
    return isolated(Sandbox(tmp_path))
