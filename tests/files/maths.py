"""A kernel for each of libdevice's functions, and what it should give."""

import math

import numpy as np

KINDS = {"float": np.float32, "double": np.float64, "i32": np.int32, "i64": np.int64, "i16": np.int16}
IN_PYTHON = """acos asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p
log2 sin sinh sqrt tan tanh trunc"""
OF_ONE = {name: getattr(math, name) for name in IN_PYTHON.split()} | {
    "tgamma": math.gamma,
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: x**-0.5,
    "rcbrt": lambda x: x ** (-1 / 3),
    "sinpi": lambda x: math.sin(math.pi * x),
    "cospi": lambda x: math.cos(math.pi * x),
    "normcdf": lambda x: (1 + math.erf(x / 2**0.5)) / 2,
    "rint": round,
}
OF_TWO = {name: getattr(math, name) for name in ("atan2", "copysign", "fmod", "hypot", "pow", "remainder")}
OF_TWO |= {"fmin": min, "fmax": max, "fdim": lambda x, y: max(x - y, 0), "rhypot": lambda x, y: 1 / math.hypot(x, y)}
OF_MORE = {("fma", 3): lambda x, y, z: x * y + z, ("norm3d", 3): math.hypot, ("norm4d", 4): math.hypot}
OF_MORE |= {(f"rnorm{count}d", count): lambda *values: 1 / math.hypot(*values) for count in (3, 4)}
SMOOTH = {(name, 1): f for name, f in OF_ONE.items()} | {(name, 2): f for name, f in OF_TWO.items()} | OF_MORE

#: A function, its result's type, its arguments' type, the arguments and the result.
EXACT = [
    ("abs", "i32", "i32", [-5], 5),
    ("llmin", "i64", "i64", [-(2**40), 3], -(2**40)),
    ("umax", "i32", "i32", [-1, 3], -1),
    ("brev", "i32", "i32", [6], 0x60000000),
    ("popcll", "i32", "i64", [-1], 64),
    ("clz", "i32", "i32", [0], 32),
    ("ffs", "i32", "i32", [8], 4),
    ("ffsll", "i32", "i64", [0], 0),
    ("mulhi", "i32", "i32", [-(2**30), 16], -4),
    ("umul64hi", "i64", "i64", [-1, 4], 3),
    ("mul24", "i32", "i32", [0x1FFFFFF, 3], -3),
    ("hadd", "i32", "i32", [2**31 - 1, 2**31 - 2], 2**31 - 2),
    ("rhadd", "i32", "i32", [-3, -4], -3),
    ("uhadd", "i32", "i32", [-1, 0], 2**31 - 1),
    ("urhadd", "i32", "i32", [1, 2], 2),
    ("sad", "i32", "i32", [-3, 4, 10], 17),
    ("usad", "i32", "i32", [-1, -5, 10], 14),
    ("float2int_rn", "i32", "float", [2.5], 2),
    ("float2int_rd", "i32", "float", [-2.5], -3),
    ("float2int_rz", "i32", "float", [1e20], 2**31 - 1),
    ("double2ull_ru", "i64", "double", [-7.5], 0),
    ("uint2float_rn", "float", "i32", [-1], 2.0**32),
    ("float_as_int", "i32", "float", [1.0], 0x3F800000),
    ("double2hiint", "i32", "double", [1.0], 0x3FF00000),
    ("hiloint2double", "double", "i32", [0x3FF00000, 1], 1 + 2**-52),
    ("float2half_rn", "i16", "float", [1 + 3 * 2**-11], 0x3C02),
    ("half2float", "float", "i16", [1], 2**-24),
    ("isnanf", "i32", "float", [math.nan], 1),
    ("isinfd", "i32", "double", [-math.inf], 1),
    ("finitef", "i32", "float", [math.inf], 0),
    ("signbitd", "i32", "double", [-0.0], 1),
    ("saturatef", "float", "float", [math.nan], 0),
    ("fast_fdividef", "float", "float", [1, 4], 0.25),
    ("fast_powf", "float", "float", [2, 5], 32),
    ("dadd_rn", "double", "double", [1, 4], 5),
    ("roundf", "float", "float", [-2.5], -3),
    ("llrint", "i64", "double", [2.0**40 + 0.5], 2**40),
    ("ilogbf", "i32", "float", [9], 3),
]
TYPED = [
    (f"{name}{'f' * (kind == 'float')}", kind, count, f)
    for (name, count), f in SMOOTH.items()
    for kind in ("float", "double")
]


def kernel(name, returned, kind, count):
    arguments = ", ".join(f"{kind} %x{place}" for place in range(count))
    call = f"%y = call {returned} @__nv_{name}({arguments})\nstore {returned} %y, {returned}* %out"
    return f"{name}({returned}* %out, {arguments})", call


KERNELS = dict(
    [kernel(name, kind, kind, count) for name, kind, count, _ in TYPED]
    + [kernel(name, returned, kind, len(args)) for name, returned, kind, args, _ in EXACT]
)
