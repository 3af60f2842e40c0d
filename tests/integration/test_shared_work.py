"""Work that a build does once for several variants, or not again, gives what separate compiles give."""

import importlib.util
import platform
import sys

import pytest
import warp as wp

from hatch_kernels.core.targets import Target
from hatch_kernels.frameworks.warp import clang, compiler, jit, sharing
from hatch_kernels.frameworks.warp.keyed import KeyedModule
from hatch_kernels.frameworks.warp.modules import WarpModule
from tests.cubins import cubin_arch, machine_code
from tests.integration.programs import KERNELS, PACKAGE, USE
from tests.support import Sandbox, result

ALIKE = [Target(name) for name in ("sm_75", "sm_80", "sm_86", "sm_89")]
MODULE = """
import warp as wp
wp.set_module_options({{"enable_backward": False, **{options}}})

@wp.func_native({snippet!r})
def native() -> float: ...

@wp.kernel
def entry(out: wp.array(dtype=float), shape: wp.uint64):
    i = wp.tid()
    {body}
"""
SUMS = "wp.atomic_add(out, 0, wp.sin(out[i]) * out[i + 1] + wp.sqrt(out[i]) / float(wp.block_dim()))"


@pytest.fixture
def define(tmp_path, request):
    def define(body=SUMS, snippet="return 0.0f;", **options):
        path = tmp_path / f"module_{len(sys.modules)}.py"
        path.write_text(MODULE.format(body=body, snippet=snippet, options=options))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        compiler.toolchain()
        return module.entry.module

    return define


def recipe(module, block_dim):
    found = WarpModule(module)
    return found.recipe(found.spec("cuda", block_dim), ALIKE[0])


def warps_own(module, block_dim, target, folder):
    module.get_module_hash(block_dim)
    name = f"{block_dim}.{target}.cubin"
    module._compile(None, folder / "own", name, target.arch, False, options=module.resolved_options[block_dim])
    return (folder / "own" / name).read_bytes()


def test_templates_in_the_precompiled_header_give_warps_own_object(define, tmp_path):
    module = define(f"{SUMS}; out[i] = wp.length(wp.quat_rotate(wp.quat_rpy(1.0, 2.0, out[i]), wp.vec3(out[0])))")
    keyed, cpu = KeyedModule(module), wp.get_device("cpu")
    ours = jit.compile_here(keyed, keyed.quick_spec("cpu", 1), cpu)
    module._compile(cpu, tmp_path / "own", "own.o", options=module.resolved_options[1])
    assert clang.instantiating_once() and ours.data == (tmp_path / "own/own.o").read_bytes()


@pytest.mark.parametrize("options", [{}, {"fast_math": True}, {"fuse_fp": False}], ids=str)
def test_one_run_of_the_front_end_gives_warps_machine_code(define, options, tmp_path, monkeypatch):
    module, runs, real = define(**options), [], wp._src.build.build_cuda
    with monkeypatch.context() as patch:
        patch.setattr(wp._src.build, "build_cuda", lambda *args, **kwargs: runs.append(real(*args, **kwargs)))
        shared = list(compiler.compile_recipe(recipe(module, 64), ALIKE))
    assert len(runs) == 1
    for binary, target in zip(shared, ALIKE, strict=True):
        assert cubin_arch(binary.data) == target.arch
        assert machine_code(binary.data) == machine_code(warps_own(module, 64, target, tmp_path)) != {}


@pytest.mark.parametrize(
    ("arguments", "shared"),
    [
        ({"body": "out[i] = native()", "snippet": "#if defined(__CUDA_ARCH__)\nreturn 1.0f;\n#endif"}, True),
        ({"body": "out[i] = native()", "snippet": "return __CUDA_ARCH__;"}, False),
        ({"body": "out[i] = native()", "snippet": "#if __CUDA_ARCH__ >= 860\nreturn 1.0f;\n#endif"}, False),
        ({"body": "out[i] = native()", "snippet": '#include "vec.h"\nreturn 1.0f;'}, False),
        ({"body": "out[i] = float(wp.bfloat16(out[i]))"}, False),
        ({"lineinfo": True}, False),
        ({"mode": "debug"}, False),
        ({"optimization_level": 1}, False),
    ],
)
def test_what_can_tell_architectures_apart_is_compiled_for_each(define, arguments, shared):
    assert sharing.ignores_architecture(recipe(define(**arguments), 256)) == shared


@pytest.mark.parametrize(
    ("arguments", "shared"),
    [
        ({}, True),
        ({"body": "out[0] = wp.tile_sum(wp.tile_load(out, shape=64))[0]"}, False),
        ({"body": "out[i] = float(wp.bvh_query_next(wp.bvh_query_aabb(shape, wp.vec3(), wp.vec3()), i))"}, False),
        ({"body": "out[i] = wp.mesh_query_point(shape, wp.vec3(), 1.0).u"}, False),
        ({"body": "out[i] = native()", "snippet": "return WP_TILE_BLOCK_DIM;"}, False),
        ({"body": "out[i] = native()"}, False),
    ],
)
def test_block_sizes_share_their_inputs_only_where_nothing_reads_them(define, arguments, shared):
    module = define(**arguments)
    assert (recipe(module, 32).inputs == recipe(module, 128).inputs) == shared


def test_equal_inputs_are_compiled_once_and_filed_under_each_key(box):
    wheel, _ = box.embed(box.wheel(PACKAGE), "--targets", "sm_90", "--block-dims", 32, "--block-dims", 64)
    rows = box.kcache_json("list", wheel)
    assert sorted(row["block_dim"] for row in rows) == [32, 64, 256] and len({row["key"] for row in rows}) == 3
    box.kcache("extract", wheel, "--out", "out")
    assert len({path.read_bytes() for path in box.root.glob("out/*.cubin")}) == 1


def test_runs_on_several_gpus_share_one_run_of_the_front_end(box):
    """Each run wants its own target alone, once the program has read a property of its GPU."""
    box.unpack(box.wheel(PACKAGE))
    cubins = []
    for name, start in (("one", ""), ("each", "import warp; warp.init(); warp.get_device('cuda:0').sm_count\n")):
        box.write("app.py", start + USE)
        options = ("--name", name, "--targets", "t4,a100,l4", "--out", name)
        log = box.kcache("pack", *options, "--", "app.py", KCACHE_DIR=box.root / f"{name}-cache").stderr
        assert log.count("on a simulated") == (3 if start else 1)
        box.kcache("extract", *box.root.glob(f"{name}/*.whl"), "--out", name)
        cubins.append({path.name: path.read_bytes() for path in box.root.glob(f"{name}/*.cubin")})
    assert cubins[0] == cubins[1] and len(cubins[0]) == 3


HELPER = "import warp as wp\n@wp.func\ndef value():\n    return 7.0\n"
# The order of these variables in Warp's code goes by the hashes of their names.
LOOP = "".join(f"for {name} in range(2):\n        pass\n    " for name in "abcd")
LOOP += "for i in range(out.shape[0]):\n        a += b; b += c; c += d; d += a\n"
LIBRARY = PACKAGE | {
    "pkg/loop.py": KERNELS.replace("out[0] = VALUE", f"{LOOP}    out[0] = float(a + b + c + d)"),
    "pkg/helper.py": HELPER,
    "pkg/caller.py": KERNELS.replace("VALUE = 7.0", "from pkg.helper import value").replace("= VALUE", "= value()"),
    "pkg/checked.py": KERNELS.replace("out[0] = VALUE", "wp.expect_eq(out[0], 0.0)\n    assert out[0] == 0.0"),
}
OPTIONS = ("--targets", "cpu,sm_80,sm_86,compute_80", "--warmup", "warm.py")


def test_two_clean_builds_give_one_wheel_and_a_rebuild_compiles_what_changed(box, tmp_path):
    def build(box, files, **env):
        box.write("warm.py", USE)
        wheel, log = box.embed(box.wheel(files), *OPTIONS, SOURCE_DATE_EPOCH=1700000000, **env)
        return wheel.read_bytes(), log

    first, _ = build(box, LIBRARY, PYTHONHASHSEED=1)
    assert build(Sandbox(tmp_path / "a longer path"), LIBRARY, KCACHE_JOBS=1, PYTHONHASHSEED=2)[0] == first
    again, log = build(box, LIBRARY)
    assert again == first and "Workers compiled 0." in log

    before = box.kcache_json("list", KCACHE_DIR=box.root / "build-cache")
    build(box, LIBRARY | {"pkg/helper.py": HELPER.replace("7.0", "8.0")})
    after = box.kcache_json("list", KCACHE_DIR=box.root / "build-cache")
    known = {row["key"] for row in before}
    assert [row["module"] for row in after if row["key"] not in known] == ["pkg.caller"] * 4


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are x86-64's")
def test_a_cpu_level_that_gains_nothing_is_stored_once(box):
    wheel, _ = box.embed(box.wheel(PACKAGE), "--targets", "cpu,x86-64-v3")
    box.unpack(wheel)
    from hatch_kernels.core.bundle import Bundle

    plain, level = (each.variant for each in Bundle(box.bundle()).shipped)
    assert (plain.fit.target, level.fit.target) == ("cpu", "x86-64-v3") and plain.parts == level.parts
    assert result(box.python("-c", USE, KCACHE_JIT="error")) == "7.0"


TILES = """
import warp as wp

@wp.func
def first(tile: wp.tile(dtype=float, shape=(4, 4))):
    return wp.tile_transpose(tile)[0, 0]

@wp.kernel(enable_backward=False)
def entry(a: wp.array2d(dtype=float)):
    a[0, 0] = first(wp.tile_load(a, shape=(4, 4), storage="shared"))
"""


def test_generating_code_changes_no_later_key(box):
    """A build generates code for each kind of device, and a user's process for none."""
    program = """
import hatch_kernels; hatch_kernels.activate()
import warp, tiles
from hatch_kernels.core.targets import Target
from hatch_kernels.frameworks.warp.modules import WarpModule
warp.init()
keys = set()
for _ in range(2):
    found = WarpModule(tiles.entry.module)
    keys.add((spec := found.spec("cuda", 32)).key)
    found.recipe(spec, Target("sm_90"))
print("RESULT", len(keys))"""
    box.write("site/tiles.py", TILES)
    assert result(box.python("-c", program)) == "1"
