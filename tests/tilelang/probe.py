"""Puts many questions to one process, since importing TileLang takes seconds. ``test_loader`` judges the answers."""

import json
import os
import warnings

import tilelang
import tilelang.language as T
import torch
from tilelang.backend import target as their_targets
from tilelang.cache import _dispatch_map
from tilelang.instrumentation import session
from tilelang.tileop.gemm import registry as gemms

import hatch_kernels as hk

hk.activate()
answers = {}


def scale(factor):
    @T.prim_func
    def scale(x: T.Tensor((4,), "float64"), out: T.Tensor((4,), "float64")):
        with T.Kernel(1):
            for i in T.serial(4):
                out[i] = x[i] * T.float64(factor)

    return scale


def scale_on_other_lines(factor):
    @T.prim_func
    def scale(x: T.Tensor((4,), "float64"), out: T.Tensor((4,), "float64")):
        # A comment changes nothing.
        with T.Kernel(1):
            for i in T.serial(4):
                out[i] = x[i] * T.float64(factor)

    return scale


def product():
    @T.prim_func
    def product(a: T.Tensor((16, 16), "float16"), c: T.Tensor((16, 16), "float32")):
        with T.Kernel(1, threads=32):
            tile, total = T.alloc_shared((16, 16), "float16"), T.alloc_fragment((16, 16), "float32")
            T.copy(a, tile)
            T.gemm(tile, tile, total, clear_accum=True)
            T.copy(total, c)

    return product


def trace():
    with open(os.environ["KCACHE_TRACE"], "a+") as file:
        file.seek(0)
        return [json.loads(line) for line in file]


def ask(name, function, target="c", **options):
    before = len(trace())
    with warnings.catch_warnings(record=True) as caught:
        kernel = tilelang.compile(function, out_idx=-1, target=target, **options)
    value = kernel(torch.ones(4, dtype=torch.float64))[0].item() if kernel.target.kind.name == "c" else None
    said = " ".join(str(each.message) for each in caught)
    answers[name] = {"value": value, "sources": [load["source"] for load in trace()[before:]], "said": said}


def refusal(function, target="c", compile_it=tilelang.compile, **options):
    os.environ["KCACHE_JIT"] = "error"
    try:
        compile_it(function, out_idx=-1, target=target, **options)
    except hk.KernelMissError as error:
        return str(error)
    finally:
        os.environ["KCACHE_JIT"] = "warn"


def forget_loaded():
    for cache in _dispatch_map.values():
        cache._memory_cache.clear()


os.environ["KCACHE_JIT"] = "warn"
ask("first", scale(0.1))
ask("again", scale(0.1))
ask("last bit", scale(0.10000000000000002))
forget_loaded()
ask("moved", scale_on_other_lines(0.1))
ask("option", scale(0.1), pass_configs={tilelang.PassConfigKey.TL_DISABLE_SAFE_MEMORY_ACCESS: True})
ask("flag", scale(0.1), compile_flags=["-O1"])
ask("library", scale(0.1), compile_flags=["-L", os.getcwd()])
answers["in its own cache"] = refusal(scale(0.1), compile_flags=["-L", os.getcwd()])
answers["native"] = refusal(scale(0.1), compile_flags=["-march=native"])
answers["subnormal"] = refusal(scale(5e-324))
answers["by itself"] = refusal(scale(0.1), compile_it=tilelang.JITKernel, execution_backend="cython")
answers["backend"] = refusal(scale(0.1), execution_backend="tvm_ffi")

os.environ["TILELANG_KERNEL_CACHE_USE_LIB_STAMP"] = "1"
answers["development build"] = refusal(scale(0.1))
del os.environ["TILELANG_KERNEL_CACHE_USE_LIB_STAMP"]

os.environ["TILELANG_LAYOUT_COST_MODEL"] = "io-aware"
answers["variable"] = refusal(scale(0.1))
del os.environ["TILELANG_LAYOUT_COST_MODEL"]

gemms.register_gemm_impl("mine", "mine", lambda target: False, type("Mine", (), {}))
answers["own gemm"] = refusal(product(), target="sm_80")

session.register_pass_instrumentation_tool("spy", session.PassInstrumentationTool)
answers["instrument"] = refusal(scale(0.1))
session.unregister_pass_instrumentation_tool("spy")

tilelang.disable_cache()
ask("disabled", scale(0.1))
answers["native, disabled"] = refusal(scale(0.1), compile_flags=["-march=native"])
tilelang.enable_cache()

ask("sm_100a", scale(0.1), target="sm_100")
ask("sm_100", scale(0.1), target={"kind": "cuda", "arch": "sm_100"})
forget_loaded()
ask("sm_100a again", scale(0.1), target={"kind": "cuda", "arch": "sm_100a"})
os.environ["NVCC_APPEND_FLAGS"] = "--use_fast_math"
answers["nvcc's variable"] = refusal(scale(0.1), target="sm_100")
del os.environ["NVCC_APPEND_FLAGS"]

_dispatch_map["cython"].clear_cache()
ask("cleared", scale(0.1))

tilelang.register_c_postproc(lambda code, target: code)
ask("rewritten", scale(0.1))

answers["object"] = hk.determine_target(tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_90a"}))
answers["our spellings"] = [their_targets.determine_target(each) for each in ("cpu", "sm_80", "sm_90", "sm_100f")]
hk.register_target_detector("ours", lambda: "sm_89")
answers["our detector"] = their_targets.determine_target("auto")
hk.register_target_detector("ours", lambda: None, override=True)
their_targets.register_target_detector("broken", lambda: 1 / 0)
their_targets.register_target_detector("amd", lambda: {"kind": "hip"})
their_targets.register_target_detector("cluster", lambda: {"kind": "cuda", "arch": "sm_86"})
answers["their detector"] = [hk.auto_detect_target(), hk.list_target_detectors()]
print("RESULT", json.dumps(answers))
