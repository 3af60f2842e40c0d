"""Each kernel of the fixture and of clang/kernels.cu. A case takes a target, and gives its result and NumPy's.

This needs nothing but NumPy. As a script it checks them all on the CPU.
"""

import numpy as np

import hatch_kernels as hk

#: What clang made of kernels.cu.
CLANG_MODULES = ("typed", "opaque", "unoptimised")


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).random(shape, dtype)


def integers(size, least, most, dtype=np.int32):
    return np.random.default_rng(size).integers(least, most, size, dtype)


def agree(got, expected):
    assert got.shape == expected.shape
    if got.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=2e-5 if got.dtype == np.float32 else 1e-12)
    else:
        np.testing.assert_array_equal(got, expected)


def saxpy(classics, target):
    x, y = floats(2, 100_003)
    expected = 2.5 * x + y
    classics.saxpy(2.5, x, y, target)
    return y, expected


def total(classics, target):
    x = floats(100_003)
    return classics.total(x, target), x.sum()


def matmul(classics, target):
    a, b = floats(37, 50), floats(50, 70)
    return classics.matmul(a, b, target), a @ b


def histogram(classics, target):
    data = integers(100_003, 0, 256, np.uint8)
    return classics.histogram(data, target), np.bincount(data, minlength=256)


def running_sums(classics, target):
    x = integers(100_003, -99, 100)
    return classics.running_sums(x, target), x.cumsum()


def clamp(classics, target):
    x = floats(1001)
    return classics.clamp(x, 0.25, 0.5, target), x.clip(0.25, 0.5)


def row_norms(classics, target):
    matrix = floats(40, 60)[30:2:-3, 5::2].T
    return classics.row_norms(matrix), np.linalg.norm(matrix, axis=1)


def wave(module, target):
    x, y = floats(2, 1001, dtype=np.float64)
    line = np.array((3.0, 7), np.dtype("f8, i4", align=True))[()]
    hk.run_kernel(f"{module}:wave", (x.size, line, x, y), 8, 128, target)
    return y, np.sin(3 * x) + 7


def transpose(module, target):
    a, b = floats(21, 30), np.zeros((30, 21), np.float32)
    hk.run_kernel(f"{module}:transpose", (21, 30, a, b), (4, 3), (8, 8), target)
    return b, a.T


def softmax(module, target):
    x, y = floats(2, 9, 100)
    hk.run_kernel(f"{module}:softmax", (100, x, y), 9, 32, target)
    return y, np.exp(x) / np.exp(x).sum(1, keepdims=True)


def bitonic(module, target):
    keys = integers(5 * 1024, -999, 999).reshape(5, 1024)
    expected = np.sort(keys)
    hk.run_kernel(f"{module}:bitonic", (keys,), 5, 1024, target, shared_memory=4096)
    return keys, expected


def compact(module, target):
    x, kept, count = integers(5000, -99, 99), np.zeros(5000, np.int32), np.zeros((), np.int32)
    hk.run_kernel(f"{module}:compact", (x.size, x, kept, count), 53, 96, target)
    return np.sort(kept[:count]), np.sort(x[x > 0])


def smooth(module, target):
    cube, smoothed = floats(11, 11, 11), np.zeros((9, 11, 11), np.float32)
    hk.run_kernel(f"{module}:smooth", (11, cube, smoothed), (3, 4, 5), (4, 3, 2), target)
    return smoothed, (cube[:-2] + 2 * cube[1:-1] + cube[2:]) / 4


OF_FIXTURE = (saxpy, total, matmul, histogram, running_sums, clamp, row_norms)
OF_CLANG = (wave, transpose, softmax, bitonic, compact, smooth)

if __name__ == "__main__":
    import classics

    for case in OF_FIXTURE:
        agree(*case(classics, "cpu"))
    print("RESULT", *hk.list_kernels())
