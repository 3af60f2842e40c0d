"""The key against the generated source: when the code differs, the key does. Nothing here is compiled."""

import importlib.util
import itertools
import re
import sys
import textwrap

import pytest
import warp as wp
from hypothesis import given, settings
from hypothesis import strategies as st
from warp._src import context

import hatch_kernels
from hatch_kernels.core.targets import Target
from hatch_kernels.frameworks.warp import completeness, hasher
from hatch_kernels.frameworks.warp.modules import WarpModule

PRELUDE = """
import ast, enum, math, types
from typing import Any
import numpy as np
import warp as wp

def adder(amount):
    @wp.func
    def add_it(x: wp.float64):
        return x + wp.float64(amount)
    return add_it

def binary(amount):
    @wp.func
    def combine(a: wp.float64, b: wp.float64):
        return a + b + wp.float64(amount)
    return combine

def in_module(**names):
    module = types.ModuleType("elsewhere")
    vars(module).update(names)
    return module
"""
NUMBERS = ["0.1", "0.100000000001", "1.0", "1065353216", "5", "4294967301", "1", "0.0", "-0.0"]
FLOATS = ["0.1", "0.100000000001", "2.0"]

# Each way for a value to reach generated code: what defines it (X is the value), the kernel's use, and the values.
ROUTES = {
    "global": ("G = X", "y = wp.float64(G)", NUMBERS),
    "typed constant": (
        "G = X",
        "y = wp.float64(G)",
        ["wp.int32(1)", "wp.uint32(1)", "True", "wp.int8(1)", "wp.uint8(1)"],
    ),
    "vector constant": (
        "G = X",
        "y = wp.float64(G[0])",
        ["wp.vec2i(0, 0)", "wp.vec2f(0.0)", "wp.vec2ui(0, 0)", "wp.vec4h()"],
    ),
    "attribute": ("m = in_module(G=X)", "y = wp.float64(m.G)", NUMBERS),
    "class attribute": ("class C:\n    G = X", "y = wp.float64(C.G)", NUMBERS),
    "enum": ("class E(enum.IntEnum):\n    A = X", "y = wp.float64(wp.int64(E.A))", ["5", "4294967301"]),
    "closure in a function": ("f = adder(X)", "y = f(y)", NUMBERS),
    "function's function": ("g = adder(X)\n@wp.func\ndef f(x: wp.float64):\n    return g(x)", "y = f(y)", FLOATS),
    "function bound to a local": ("f = adder(X)", "h = f\ny = h(y)", FLOATS),
    "function in a module": ("m = in_module(f=adder(X))", "y = m.f(y)", FLOATS),
    "tile_map": ("f = adder(X)", "y = wp.tile_map(f, wp.tile_load(out, shape=4))[0]", FLOATS),
    "tile_reduce": ("f = binary(X)", "y = wp.tile_reduce(f, wp.tile_load(out, shape=4))[0]", FLOATS),
    "function argument": (
        "f = adder(X)\n@wp.func\ndef call(op: wp.Function, x: wp.float64):\n    return op(x)",
        "y = call(f, y)",
        FLOATS,
    ),
    "built-in": ("op = X", "y = op(y)", ["wp.sin", "wp.cos", "wp.abs"]),
    "dtype": ("T = X", "y = wp.float64(wp.vector(length=2, dtype=T)[0])", ["wp.float32", "wp.int32", "wp.float16"]),
    "cast": ("T = X", "y = wp.float64(T(y))", ["wp.float32", "wp.int32", "wp.uint8"]),
    "storage": (
        "m = in_module(WHERE=X)",
        "y = wp.tile_sum(wp.tile_load(out, shape=4, storage=m.WHERE))[0]",
        ["'shared'", "'register'"],
    ),
    "default argument": ("D = X\n@wp.func\ndef f(k: float = D):\n    return wp.float64(k)\ndel D", "y = f()", FLOATS),
    "operator": (
        "@wp.struct\nclass S:\n    v: wp.float64\nK = X\n"
        "@wp.func\ndef mul(a: S, b: S):\n    return a.v * wp.float64(K)",
        "y = S() * S()",
        FLOATS,
    ),
    "shadowed global": ("w = X", "z = wp.float64(w)\nw = w + w\ny = z", FLOATS),
    "static": ("G = X", "y = wp.float64(wp.static(G * 1))", NUMBERS),
    "static function": ("fs = [adder(X)]", "y = wp.static(fs[0])(y)", FLOATS),
    "static in a loop": ("gs = [X, 1.0]", "for j in range(2):\n    y += wp.float64(wp.static(gs[j]))", FLOATS),
    "static array": (
        "gs = np.array([X, 1.0])",
        "for j in range(2):\n    y += wp.float64(wp.static(float(gs[j])))",
        FLOATS,
    ),
    "static call": ("def g(j): return X + j", "for j in range(2):\n    y += wp.float64(wp.static(g(j)))", FLOATS),
    "static object": (
        "os = [types.SimpleNamespace(v=X)]",
        "for j in range(1):\n    y += wp.float64(wp.static(os[j].v))",
        FLOATS,
    ),
    "static in another module's generic function": (
        "def g(j): return X\n@wp.func(module='elsewhere')\ndef f(x: Any):\n    for j in range(1):\n"
        "        x += type(x)(wp.static(g(j)))\n    return x",
        "y = f(y)",
        FLOATS,
    ),
    "custom gradient": (
        "K = X\n@wp.func\ndef f(x: wp.float64):\n    return x\n@wp.func_grad(f)\n"
        "def df(x: wp.float64, adj: wp.float64):\n    wp.adjoint[x] += wp.float64(K) * adj",
        "y = f(y)",
        FLOATS,
    ),
    "grad": ("g = adder(X)\n@wp.func\ndef f(x: wp.float64):\n    return x * g(x)", "y = wp.grad(f)(y)", FLOATS),
    "snippet": ("@wp.func_native(f'return {X};')\ndef f() -> wp.float64: ...", "y = f()", FLOATS),
    "struct constant": (
        "@wp.struct\nclass S:\n    v: wp.float64\ns = S()\ns.v = X",
        "t = wp.static(s)\ny = t.v",
        FLOATS,
    ),
    "struct field": ("@wp.struct\nclass S:\n    v: X", "y = wp.float64(S().v)", ["wp.int32", "wp.float32"]),
    "type's attribute": (
        "class V(wp.types.vector(2, float)):\n    K = X\n@wp.func\ndef f(v: V):\n    return wp.float64(type(v).K)",
        "y = f(V())",
        FLOATS,
    ),
    "transformer": (
        "class Swap(ast.NodeTransformer):\n    def visit_Constant(self, node):\n"
        "        return ast.copy_location(ast.Constant(X), node) if node.value == 99.0 else node\n"
        "TRANSFORMERS = [Swap()]",
        "y = wp.float64(99.0)",
        FLOATS,
    ),
    "unrolling": ("wp.set_module_options({'max_unroll': X})", "for j in range(3):\n    y += y", ["1", "16"]),
    "backward": ("wp.set_module_options({'enable_backward': X})", "y += y", ["True", "False"]),
    "kernel option": ("OPTIONS = {'enable_backward': X}", "y += y", ["True", "False"]),
}
_numbers = itertools.count()


@pytest.fixture(scope="module", autouse=True)
def _loader(tmp_path_factory):
    hatch_kernels.activate()
    wp.config.kernel_cache_dir = str(tmp_path_factory.mktemp("warp"))
    wp.init()


def program(route, value, nested=False):
    definition, use, _ = ROUTES[route]
    body = textwrap.indent(f"y = out[1]\n{use}", "    ")
    if nested:
        code = f"@wp.func\ndef inner(out: wp.array(dtype=wp.float64)):\n{body}\n    return y\n"
        body = "    y = inner(out)"
    kernel = f"def entry(out: wp.array(dtype=wp.float64)):\n{body}\n    out[0] = y\n"
    make = "kernel = wp.Kernel(entry, options=dict(OPTIONS), code_transformers=TRANSFORMERS)"
    defaults = "OPTIONS, TRANSFORMERS = {}, []"
    return "\n".join([PRELUDE, defaults, re.sub(r"\bX\b", value, definition), code if nested else "", kernel, make, ""])


def define(text, folder, *, new_process=True):
    if new_process:
        hasher._owners.clear()
        completeness._complete.clear()
        context.user_modules.pop("elsewhere", None)
    context.user_modules.pop("subject", None)
    path = folder / f"subject_{next(_numbers)}.py"
    path.write_text(text)
    spec = importlib.util.spec_from_file_location("subject", path)
    module = sys.modules["subject"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def key_and_code(text, folder, kind="cpu"):
    module = define(text, folder)
    found = WarpModule(module.kernel.module)
    spec = found.spec(kind, 32)
    source = found.recipe(spec, Target("cpu" if kind == "cpu" else "sm_90")).inputs["source"]
    # The counters in functions' names go, and so do Warp's hashes, which would make any two sources differ.
    return spec.key, re.sub(r"(?<!var)(?<!adj)_\d+\b|_[0-9a-f]{8}(?![0-9a-z])", "", source)


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_reaches_both_the_code_and_the_key(route, tmp_path):
    keys, sources = zip(*(key_and_code(program(route, value), tmp_path) for value in ROUTES[route][2][:2]), strict=True)
    assert sources[0] != sources[1] and keys[0] != keys[1]


@settings(max_examples=150)
@given(data=st.data(), route=st.sampled_from(list(ROUTES)), nested=st.booleans(), kind=st.sampled_from(["cpu", "cuda"]))
def test_other_code_has_another_key_and_the_same_program_the_same(data, route, nested, kind, tmp_path_factory):
    folder, values = tmp_path_factory.getbasetemp(), st.sampled_from(ROUTES[route][2])
    first, second = data.draw(values), data.draw(values)
    one, two = (key_and_code(program(route, value, nested), folder, kind) for value in (first, second))
    assert one[1] == two[1] or one[0] != two[0]
    assert first != second or one == two


@pytest.mark.parametrize("route", [name for name in ROUTES if name not in ("unrolling", "backward")])
def test_two_kernels_in_one_process_are_not_merged(route, tmp_path):
    modules = [
        define(program(route, value), tmp_path, new_process=not n) for n, value in enumerate(ROUTES[route][2][:2])
    ]
    options = modules[0].kernel.module.resolve_options(wp.config)
    assert len(context.ModuleHasher([module.kernel for module in modules], options).unique_kernels) == 2


def test_twins_that_do_not_build_share_a_hash_only_where_they_cannot_merge(tmp_path):
    text = """
import warp as wp
def make(module):
    @wp.kernel(module=module)
    def broken(out: wp.array(dtype=float)):
        out[0] = not_yet_defined
    return broken
kernels = [make(module) for module in ("twins.a", "twins.b", "twins.c", "twins.c", "unique", "unique")]
"""
    first, second, third, fourth, fifth, sixth = define(text, tmp_path).kernels
    assert first.module.get_module_hash() == second.module.get_module_hash()
    third.module.get_module_hash()
    assert third.hash != fourth.hash and fifth is not sixth


def test_a_tile_in_a_signature_is_in_the_key_with_its_strides(tmp_path):
    text = """
import warp as wp
kind = wp.tile[float, 4, 4]
kind.strides = STRIDES
@wp.func
def first(tile: kind):
    return tile[0, 1]
@wp.kernel
def kernel(out: wp.array2d(dtype=float)):
    out[0, 0] = first(wp.tile_load(out, (4, 4)))
"""
    keys = set()
    for strides in ("[4, 1]", "[1, 4]"):
        found = WarpModule(define(text.replace("STRIDES", strides), tmp_path).kernel.module)
        keys.add(found.spec("cpu", 1).key)
        assert not found.is_keyed_by_source(1)
    assert len(keys) == 2


def test_a_script_global_that_a_local_hides_is_not_in_the_key(tmp_path):
    keys = {key_and_code(program("global", "1.0") + f"\ny = {value}", tmp_path)[0] for value in (1, 2.0, "None")}
    assert len(keys) == 1


def test_generating_code_changes_no_later_key(tmp_path):
    module = define(
        program("static in another module's generic function", "0.1").replace("x: Any", "x: wp.float64"), tmp_path
    )
    first = WarpModule(module.kernel.module).spec("cpu", 1)
    WarpModule(module.kernel.module).recipe(first, Target("cpu"))
    module.kernel.module.mark_modified()
    assert WarpModule(module.kernel.module).spec("cpu", 1) == first


def test_a_global_that_changes_after_warp_has_hashed(tmp_path):
    module = define(program("global", "1.0"), tmp_path)
    before = WarpModule(module.kernel.module).spec("cpu", 1)
    module.G = 2.0
    assert WarpModule(module.kernel.module).spec("cpu", 1).key != before.key


def test_the_hosts_options_are_not_in_a_cuda_key(tmp_path, monkeypatch):
    text = program("global", "1.0").replace("kernel = wp.Kernel", "kernel = wp.kernel(entry, module='unique')  #")
    before = [key_and_code(text, tmp_path, kind)[0] for kind in ("cuda", "cpu")]
    monkeypatch.setattr(wp.config, "cpu_compiler_flags", "-march=native")  # As on ARM, it has no option of x86's.
    monkeypatch.setattr(wp.config, "enable_tiles_in_stack_memory", False)
    after = [key_and_code(text, tmp_path, kind)[0] for kind in ("cuda", "cpu")]
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_warps_hashes_stay_as_they_are(box):
    path = box.write(
        "a.py", program("closure in a function", "0.1") + 'print("RESULT", kernel.module.get_module_identifier())'
    )
    assert (
        box.python(path).stdout
        == box.python(
            "-c", "import hatch_kernels, runpy; hatch_kernels.activate(); runpy.run_path('a.py', run_name='__main__')"
        ).stdout
    )
