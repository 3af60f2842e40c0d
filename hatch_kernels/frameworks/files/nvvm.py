"""NVVM IR to PTX through libNVVM, and PTX to a cubin through nvJitLink."""

import base64
import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatch_kernels.core.adapter import Recipe, Toolchain
from hatch_kernels.core.errors import CompileError
from hatch_kernels.core.records import digest
from hatch_kernels.core.targets import Target
from hatch_kernels.core.variants import MAIN_PART, Binary, Fit, oldest_driver
from hatch_kernels.frameworks.files import specialise
from hatch_kernels.frameworks.files.source import VERSION

REQUIREMENTS = ("cuda-bindings>=13,<14", "cuda-pathfinder>=1.5", "cuda-toolkit[nvvm,nvjitlink]>=13,<14")

_DATA_LAYOUT = (
    b'target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128'
    b'-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"'
)
_EMPTY_MODULE = (
    _DATA_LAYOUT + b'\ntarget triple = "nvptx64-nvidia-cuda"\n!nvvmir.version = !{!0}\n!0 = !{i32 %d, i32 0}'
)
_ARCHS_TO_PROBE = range(50, 200)


@functools.cache
def _libraries() -> tuple[Any, Any, bytes]:
    try:
        from cuda import pathfinder
        from cuda.bindings import nvjitlink, nvvm

        nvvm.version()
        nvjitlink.version()
        return nvvm, nvjitlink, Path(pathfinder.find_bitcode_lib("device")).read_bytes()
    except (ImportError, RuntimeError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise CompileError(f"NVVM cannot be loaded ({reason}). Install hatch-kernels with its [cuda] extra.") from None


@functools.cache
def toolchain() -> Toolchain:
    nvvm, nvjitlink, libdevice = _libraries()
    empty = _EMPTY_MODULE % nvvm.ir_version()[0]
    archs, build = [], b""
    for arch in _ARCHS_TO_PROBE:  # libNVVM has no call that lists them.
        with contextlib.suppress(CompileError):
            build = _to_ptx(empty, "probe", Target(f"sm_{arch}"), link_libdevice=False)
            archs.append(arch)
    release = re.search(rb"V(\d+\.\d+\.\d+)", build)
    name = "NVVM {}, nvJitLink {}.{}".format(release[1].decode() if release else "?", *nvjitlink.version())
    lacking = "kernel files are compiled for CUDA only"
    return Toolchain(f"{name}, libdevice {digest(libdevice)[:8]}", VERSION, archs=tuple(archs), lacking=lacking)


def compile_recipe(recipe: Recipe, target: Target) -> Binary:
    if target.kind != "cuda":
        raise CompileError("Kernel files are compiled for CUDA only.")
    spec, language, code = recipe.spec, recipe.inputs["language"], base64.b64decode(recipe.inputs["code"])
    if language == "ll":
        _check_version(code)
        code = specialise.in_ir(code, spec.block_dim) if spec.block_dim else code
    ptx = _to_ptx(code, f"{spec.module}.{language}", target)
    if b".entry" not in ptx:
        raise CompileError(
            'It has no kernel. Mark one in !nvvm.annotations, as in !{void (i32)* @f, !"kernel", i32 1}.'
        )
    ptx = specialise.in_ptx(ptx, spec.block_dim) if spec.block_dim else ptx
    cubin = _link(ptx, spec.module, target)  # For PTX too, as only the link finds an undefined symbol.
    data = ptx if target.is_ptx else cubin
    driver = oldest_driver(target, data, _libraries()[1].version())
    return Binary(spec, Fit(target, toolchain().name, driver=driver), {MAIN_PART: data})


def _check_version(text: bytes) -> None:
    major, minor = _libraries()[0].ir_version()[:2]
    node = re.search(rb"^!nvvmir\.version\s*=\s*!\{\s*(!\d+)", text, re.MULTILINE)
    found = node and re.search(rb"^%s\s*=\s*!\{\s*i32 (\d+),\s*i32 (\d+)" % node[1], text, re.MULTILINE)
    if not found:
        example = f"!nvvmir.version = !{{!99}} and !99 = !{{i32 {major}, i32 {minor}}}"
        raise CompileError(f"It names no NVVM IR version. Add the lines {example}.")
    if int(found[1]) != major or int(found[2]) > minor:
        raise CompileError(f"It is NVVM IR {int(found[1])}.{int(found[2])}, and this libNVVM reads {major}.{minor}.")


def _to_ptx(code: bytes, name: str, target: Target, *, link_libdevice: bool = True) -> bytes:
    nvvm, _, libdevice = _libraries()
    options = [f"-arch=compute_{target.arch}{target.suffix}"]
    with _program(nvvm) as program:
        nvvm.add_module_to_program(program, code, len(code), name)
        if link_libdevice:
            nvvm.verify_program(program, len(options), options)
            nvvm.lazy_add_module_to_program(program, libdevice, len(libdevice), "libdevice")
        nvvm.compile_program(program, len(options), options)
        return _fetch(nvvm.get_compiled_result_size, nvvm.get_compiled_result, program).rstrip(b"\0")


@contextlib.contextmanager
def _program(nvvm: Any) -> Iterator[int]:
    program = nvvm.create_program()
    try:
        yield program
    except nvvm.nvvmError as error:
        raise _failure(error, _fetch(nvvm.get_program_log_size, nvvm.get_program_log, program)) from None
    finally:
        nvvm.destroy_program(program)


def _link(ptx: bytes, name: str, target: Target) -> bytes:
    nvjitlink = _libraries()[1]
    options = [f"-arch=sm_{target.arch}{target.suffix}", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx + b"\0", len(ptx) + 1, name)
        nvjitlink.complete(linker)
        return _fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, linker)
    except nvjitlink.nvJitLinkError as error:
        raise _failure(error, _fetch(nvjitlink.get_error_log_size, nvjitlink.get_error_log, linker)) from None
    finally:
        nvjitlink.destroy(linker)


def _fetch(get_size: Any, get: Any, handle: int) -> bytes:
    buffer = bytearray(get_size(handle))
    if buffer:
        get(handle, buffer)
    return bytes(buffer)


def _failure(error: Exception, log: bytes) -> CompileError:
    return CompileError("{}\n{}".format(error, log.rstrip(b"\0").decode(errors="replace").strip()))
