"""Standing in for ``KernelCache``, from which ``tilelang.jit``, ``compile`` and ``par_compile`` get their code."""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

import tilelang
from tilelang.cache.kernel_cache import KernelCache

from hatch_kernels.core import hardware
from hatch_kernels.core.adapter import Request, Server
from hatch_kernels.core.errors import KernelMissError, RefusedError
from hatch_kernels.core.selection import Machine
from hatch_kernels.core.variants import Binary, Spec
from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.frameworks.tilelang import binaries, surroundings, targets
from hatch_kernels.frameworks.tilelang.kernels import Kernel
from hatch_kernels.runtime import environment
from hatch_kernels.runtime.notices import warn_once


class _NotKeptError(Exception):
    """A kernel was compiled, but could not be turned into a binary."""


class _NotStoredError(Exception):
    """There is no binary, and the caller has its own way to compile one."""


def install(server: Server) -> None:
    def cached(original: Wrapper, cache: Any, func: Any = None, out_idx: Any = None, *args: Any, **given: Any) -> Any:
        if context := given.get("backend_context"):
            kernel = Kernel.asked_for(func, context, out_idx, given)
            if not (reason := kernel.objection()):
                return _serve(server, kernel, cache, lambda: kernel.compile(verbose=given.get("verbose", False)))
            if not tilelang.is_cache_enabled():  # It will not be looked up.
                _apply_policy(reason)
        return original(cache, func, out_idx, *args, **given)

    def lookup(original: Wrapper, cache: Any, **given: Any) -> tuple[str, Any]:
        """Asked for the kernels that are left to TileLang, and by ``par_compile`` before it starts its processes."""
        kernel = Kernel.asked_for(given["func"], given["backend_context"], given["out_idx"], given)
        if not (reason := kernel.objection()):
            with contextlib.suppress(_NotStoredError):
                return kernel.spec(kernel.kind, None).key, _serve(server, kernel, cache, _decline)
        key, compiled = original(cache, **given)
        if reason and compiled is None:
            _apply_policy(reason)
        return key, compiled

    def clear(original: Wrapper, cache: Any) -> None:
        original(cache)
        server.forget("tilelang", tilelang.__version__)

    binaries.install()
    targets.install()
    wrap(KernelCache, "cached", cached)
    wrap(KernelCache, "lookup", lookup)
    wrap(KernelCache, "clear_cache", clear)


def _apply_policy(reason: str) -> None:
    """``KCACHE_JIT`` holds too for a kernel that TileLang compiles and keeps by itself."""
    if environment.jit_policy() == "error":
        raise KernelMissError(
            f"A kernel would be compiled, and KCACHE_JIT is 'error': it is never shipped, as {reason}."
        )
    if environment.jit_policy() == "warn":
        warn_once(reason, f"A kernel is left to TileLang and its own cache, as {reason}.")


def _decline() -> NoReturn:
    raise _NotStoredError


def _serve(server: Server, kernel: Kernel, cache: Any, jit: Callable[[], Any]) -> Any:
    spec, bypass = kernel.spec(kernel.kind, None), surroundings.demanding_a_compile(kernel.pass_configs)
    loaded, slot = cache._memory_cache, f"{spec.key}.{kernel.target}"
    if not bypass and slot in loaded:
        return loaded[slot]
    compiled = None

    def compile_here() -> Binary:
        nonlocal compiled
        compiled = jit()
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
