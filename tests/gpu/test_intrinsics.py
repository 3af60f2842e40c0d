"""The CPU backend's intrinsics and maths, against the same kernels on a real GPU."""

import numpy as np
import pytest

import hatch_kernels as hk
from tests.files import maths, threads


@pytest.fixture(scope="module", autouse=True)
def _intrinsics(install):
    install("intrinsics")


def on_both(name, args, grid, block):
    """What a launch leaves in its arrays, on the CPU and on the GPU."""
    results = []
    for target in ("cpu", "cuda"):
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in args]
        hk.run_kernel(f"intrinsics.{name}", copies, grid, block, target)
        results.append(np.concatenate([each.ravel() for each in copies if isinstance(each, np.ndarray)]))
    return results


def same(name, args, grid, block):
    np.testing.assert_array_equal(*on_both(f"threads:{name}", args, grid, block))


def integers(size, most):
    return np.random.default_rng(size).integers(0, most, size, np.int32)


def test_places_and_lanes():
    same("places", [np.zeros(60 * 42, np.int32)], (3, 4, 5), (7, 3, 2))


@pytest.mark.parametrize("name", threads.ATOMICS)
def test_integer_atomics(name):
    same(f"atomic_{name}", [integers(25_600, 999) - 500 | 0x41, np.array(77, np.int32)], 100, 256)


@pytest.mark.parametrize(("name", "dtype"), [("add_floats", "f"), ("wrap", "i"), ("swap", "i")])
def test_other_atomics(name, dtype):
    same(name, [np.zeros((), dtype)], 11, 256)


@pytest.mark.parametrize("name", threads.SHUFFLES)
@pytest.mark.parametrize("width", [32, 8, 2])
def test_shuffles(name, width):
    for operand in (0, 1, 5, 9, 31, 33, -1):
        same(name, [integers(128, 9999), operand, (32 - width) << 8 | (0 if name == "up" else 31)], 2, 64)


@pytest.mark.parametrize("name", [*threads.VOTES, "match", "barrier_popc", "barrier_and", "barrier_or", "leave_early"])
@pytest.mark.parametrize("block", [96, 101])
def test_votes(name, block):
    same(name, [np.concatenate([integers(block, 3), np.ones(block, "i"), np.zeros(block, "i")])], 3, block)


@pytest.mark.parametrize(("name", "kind", "count"), [each[:3] for each in maths.TYPED])
def test_floating_point(name, kind, count):
    dtype = maths.KINDS[kind]
    special = [[value] * count for value in (0, 1, -1, -2.5, 30, np.inf, -np.inf, np.nan)]
    for args in np.concatenate([np.random.default_rng(0).uniform(0.01, 0.99, (8, count)), special]).astype(dtype):
        cpu, gpu = on_both(f"maths:{name}", [np.zeros((), dtype), *args.tolist()], 1, 1)
        precision = np.finfo(dtype)
        np.testing.assert_allclose(cpu, gpu, rtol=16 * precision.eps, atol=precision.eps, err_msg=str(args))


@pytest.mark.parametrize(("name", "returned", "args"), [(each[0], each[1], each[3]) for each in maths.EXACT])
def test_bits_and_conversions(name, returned, args):
    np.testing.assert_array_equal(*on_both(f"maths:{name}", [np.zeros((), maths.KINDS[returned]), *args], 1, 1))
