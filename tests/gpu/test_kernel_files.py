"""Shipped cubins and PTX on a real GPU, against the CPU backend and NumPy.

This needs cuda-bindings, filelock, NumPy and pytest, and the wheels that ``python -m tests.gpu.wheels`` builds.
"""

import importlib

import numpy as np
import pytest

import hatch_kernels as hk
from tests.files import cases


@pytest.fixture(scope="module")
def classics(install):
    install("classics", "from_clang")
    return importlib.import_module("classics")


@pytest.fixture(params=["cubin", "PTX"])
def target(request, gpu, classics):
    if request.param == "cubin":
        return "cuda"
    if hk.load_module("classics.saxpy").binary("compute_75").fit.driver > gpu.driver:
        pytest.skip("the driver is older than the shipped PTX")
    return "compute_75"


def compare(case, subject, target):
    got, expected = case(subject, target)
    cases.agree(got, expected)
    cases.agree(got, case(subject, "cpu")[0])


@pytest.mark.parametrize("case", cases.OF_FIXTURE[:-1])
def test_the_fixture(classics, case, target):
    compare(case, classics, target)


@pytest.mark.parametrize("module", cases.CLANG_MODULES)
@pytest.mark.parametrize("case", cases.OF_CLANG)
def test_clangs_ir(case, module, target):
    compare(case, f"from_clang.{module}", target)


def test_cupy_arrays_on_a_stream(classics):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream() as stream:
        x, y = (cupy.asarray(np.ones(1000, "f")) for _ in range(2))
        hk.run_kernel("classics.saxpy:saxpy", (1000, 2.0, x, y), 4, 256, stream=stream)
        assert list(y.get()) == [3] * 1000


def test_torch_tensors_on_a_stream(classics):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x, y = torch.ones(2, 1000, device="cuda")
        hk.run_kernel("classics.saxpy:saxpy", (1000, 2.0, x, y), 4, 256, stream=stream)
        assert y.tolist() == [3] * 1000
