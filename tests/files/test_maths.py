"""libdevice's functions on the CPU, against Python's and NumPy's."""

import numpy as np
import pytest

import hatch_kernels as hk
from tests.files import ir
from tests.files.maths import EXACT, KERNELS, KINDS, TYPED


@pytest.fixture(scope="module")
def evaluate(kernel_file):
    module = kernel_file("ll", ir.module(KERNELS))

    def run(name, returned, args):
        out = np.zeros((), KINDS[returned])
        hk.run_kernel(f"{module}:{name}", (out, *args), 1, 1, "cpu")
        return out.item()

    return run


@pytest.mark.parametrize(("name", "kind", "count", "function"), TYPED, ids=[each[0] for each in TYPED])
def test_floating_point(evaluate, name, kind, count, function):
    for args in np.random.default_rng(0).uniform(0.01, 0.99, (20, count)).astype(KINDS[kind]).tolist():
        assert evaluate(name, kind, args) == pytest.approx(function(*args), rel=1e-6 if kind == "float" else 1e-13)


@pytest.mark.parametrize(("name", "returned", "kind", "args", "expected"), EXACT, ids=[each[0] for each in EXACT])
def test_bits_and_conversions(evaluate, name, returned, kind, args, expected):
    assert evaluate(name, returned, args) == expected
