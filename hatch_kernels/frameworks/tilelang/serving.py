"""Standing in for ``KernelCache.cached``, through which ``tilelang.jit`` and ``tilelang.compile`` get their code."""

from typing import Any

import tilelang
from tilelang.cache.kernel_cache import KernelCache
from tilelang.transform.pass_config import normalize_pass_configs

from hatch_kernels.core import hardware
from hatch_kernels.core.adapter import Request, Server
from hatch_kernels.core.errors import RefusedError
from hatch_kernels.core.selection import Machine
from hatch_kernels.core.variants import Binary, Spec
from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.frameworks.tilelang import binaries, surroundings, targets
from hatch_kernels.frameworks.tilelang.kernels import Kernel
from hatch_kernels.runtime import environment
from hatch_kernels.runtime.notices import warn_once


class _NotKeptError(Exception):
    """A kernel was compiled, but could not be turned into a binary."""


def install(server: Server) -> None:
    def cached(original: Wrapper, cache: Any, func: Any = None, out_idx: Any = None, *args: Any, **given: Any) -> Any:
        if context := given.get("backend_context"):
            configs = normalize_pass_configs(given.get("pass_configs"))
            kernel = Kernel(func, context, out_idx, configs, given.get("compile_flags"))
            if not (reason := kernel.objection()):
                return _serve(server, kernel, cache._memory_cache, given.get("verbose", False))
            if environment.jit_policy() != "allow":
                warn_once(reason, f"A kernel is left to TileLang and its own cache, as {reason}.")
        return original(cache, func, out_idx, *args, **given)

    def clear(original: Wrapper, cache: Any) -> None:
        original(cache)
        server.forget("tilelang", tilelang.__version__)

    binaries.install()
    targets.install()
    wrap(KernelCache, "cached", cached)
    wrap(KernelCache, "clear_cache", clear)


def _serve(server: Server, kernel: Kernel, loaded: dict[str, Any], verbose: bool) -> Any:
    spec, bypass = kernel.spec(kernel.kind, None), surroundings.demanding_a_compile(kernel.pass_configs)
    slot = f"{spec.key}.{kernel.target}"
    if not bypass and slot in loaded:
        return loaded[slot]
    compiled = None

    def compile_here() -> Binary:
        nonlocal compiled
        compiled = tilelang.JITKernel(verbose=verbose, **kernel.arguments)
        try:
            return binaries.export(compiled, spec, kernel.target, "TileLang's JIT")
        except Exception as error:
            raise _NotKeptError(str(error)) from error

    def accept(binary: Binary) -> Any:
        try:
            return compiled or binaries.load(kernel, binary)
        except Exception as error:
            raise RefusedError(str(error)) from error

    try:
        result = server.load(Request(spec, _machine(kernel), compile_here, _substitutes(kernel), bypass), accept)
    except _NotKeptError as error:
        warn_once("tilelang export", f"{spec} was compiled, but cannot be kept: {error}")
        result = compiled
    return result if bypass else loaded.setdefault(slot, result)


def _substitutes(kernel: Kernel) -> list[Spec]:
    usual = kernel.as_detected()
    return [] if usual is kernel else [usual.spec(kernel.kind, None)]


def _machine(kernel: Kernel) -> Machine:
    if kernel.kind == "cpu":
        return Machine.of(kernel.target)
    return Machine(hardware.this_platform(), kernel.target.arch, targets.driver_version())
