"""A Warp module as the core sees it: its key, and the recipe for its binaries."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import warp
from warp._src import codegen, context

from hatch_kernels.core.adapter import Recipe
from hatch_kernels.core.records import digest, dump
from hatch_kernels.core.targets import Kind, Target
from hatch_kernels.core.variants import Spec
from hatch_kernels.frameworks.warp import hasher, headers, support, values
from hatch_kernels.frameworks.warp.fingerprint import Fingerprints

# Any option that is not named here is in the key, so that a new one is safe until it is understood.
_CPU_OPTIONS = {"cpu_compiler_flags", "enable_tiles_in_stack_memory", "extra_cpu_preamble"}
_CUDA_OPTIONS = {"llvm_cuda", "extra_cuda_preamble", "enable_mathdx_gemm", "enable_mathdx_solver", "enable_mathdx_fft"}
_NOT_IN_KEY = {
    *("block_dim", "cuda_output", "compile_time_trace", "use_precompiled_headers", "verify_autograd_array_access"),
    *("extra_cpu_include_dirs", "extra_cuda_include_dirs", "extra_build_dependencies"),  # Their contents are.
}


class WarpModule:
    framework = "warp"

    def __init__(self, module: Any, cpu_block_dim: int | None = None) -> None:
        self.module = module
        self._cpu_block_dim = cpu_block_dim
        self._states: dict[int, tuple[Fingerprints, dict[bytes, str]]] = {}

    @property
    def names(self) -> list[str]:
        homes = sorted({str(kernel.func.__module__) for kernel in self.module._get_live_kernels()})
        return [_main_by_any_name(name) for name in (self.module.name, *homes)]

    def block_dims(self, kind: Kind, asked: Sequence[int | None]) -> Sequence[int | None]:
        if kind == "cuda":
            return [size or self.module.options["block_dim"] for size in asked]
        if self._cpu_block_dim is not None:
            return [self._cpu_block_dim]
        return [int(context._resolve_launch_block_dim(warp.get_device("cpu"), size)) for size in asked]

    def has_kernels(self) -> bool:
        return any(not kernel.is_generic or kernel.overloads for kernel in self.module._get_live_kernels())

    def kernels(self, block_dim: int) -> dict[bytes, Any]:
        self.module.get_module_hash(block_dim)
        return dict(self.module.hashers[block_dim].unique_kernels)

    def options(self, block_dim: int) -> dict[str, Any]:
        self.module.get_module_hash(block_dim)
        return dict(self.module.resolved_options[block_dim])

    def spec(self, kind: Kind, block_dim: int | None) -> Spec:
        assert block_dim is not None
        with codegen._codegen_lock:
            (state, digests), options = self._state(block_dim), self.options(block_dim)
            code = [f"{found.hex()} {exact}" for found, exact in digests.items()]  # Warp's hashes name the symbols.
            code += [headers.warps_own(), *values.extended_builtins(), digest(dump(self.headers(kind, block_dim)))]
            code += [content for _, content in options.get("extra_build_dependencies", ())]
            name = _main_by_any_name(self.module.name)
            return Spec(
                framework=self.framework,
                framework_version=warp.config.version,
                scheme=support.SCHEME,
                kind=kind,
                block_dim=int(block_dim),
                code=digest("\n".join(code)),
                options=_key_options(options, kind) | _debug_information(options, state),
                module=name,
                identifier=self.module.get_module_identifier(block_dim),
                family=re.sub(r"_[0-9a-f]{8}$", "", name),
            )

    def headers(self, kind: Kind, block_dim: int) -> headers.Headers:
        options = self.options(block_dim)
        texts = [options.get(f"extra_{kind}_preamble", ""), *self._state(block_dim)[0].snippets()]
        return headers.collect(texts, options.get(f"extra_{kind}_include_dirs", ()))

    def has_foreign_code(self, block_dim: int) -> bool:
        """Whether its CUDA source may hold or call C++ that Warp did not write."""
        preamble = self.options(block_dim).get("extra_cuda_preamble")
        return bool(preamble or values.extended_builtins() or any(self._state(block_dim)[0].snippets()))

    def recipe(self, spec: Spec, target: Target) -> Recipe:
        from hatch_kernels.frameworks.warp import recipes

        return recipes.make(self, spec, target)

    def source_files(self) -> dict[str, Path]:
        adjoints = (adjoint for state, _ in self._states.values() for adjoint in state.adjoints())
        names = {adjoint.func.__globals__.get("__name__", "") for adjoint in adjoints}
        files = {_main_by_any_name(name): getattr(sys.modules.get(name), "__file__", None) for name in sorted(names)}
        return {name: Path(file) for name, file in files.items() if file}

    def close(self) -> None:
        """Let go of the kernels. A notebook keeps tracebacks, and Warp builds every kernel that is still alive."""
        self._states.clear()

    def _state(self, block_dim: int) -> tuple[Fingerprints, dict[bytes, str]]:
        if block_dim not in self._states:
            self._states[block_dim] = hasher.fingerprint(self.module, block_dim)
        return self._states[block_dim]


def defined_in(python_modules: set[str]) -> Iterator[WarpModule]:
    """Each module that has a kernel from one of these Python modules."""
    warp.init()
    for _, module in sorted(context.user_modules.items()):
        found = WarpModule(module)
        if found.has_kernels() and python_modules.intersection(found.names[1:]):
            yield found


def has_line_information(options: dict[str, Any]) -> bool:
    return bool(options["lineinfo"] or options["mode"] == "debug")


def _key_options(options: dict[str, Any], kind: Kind) -> dict[str, str]:
    left_out = _NOT_IN_KEY | (_CUDA_OPTIONS if kind == "cpu" else _CPU_OPTIONS)
    return {
        name: digest(headers.without_paths(value))[:32] if name.endswith("_preamble") and value else str(value)
        for name, value in sorted(options.items())
        if name not in left_out
    }


def _debug_information(options: dict[str, Any], state: Fingerprints) -> dict[str, str]:
    """A binary that names Python lines must not outlive a move of those lines."""
    if not (has_line_information(options) and options["line_directives"]):
        return {}
    places = sorted({f"{Path(adjoint.filename).name}:{adjoint.fun_lineno}" for adjoint in state.adjoints()})
    return {"source_lines": digest(repr(places))[:32]}


def _main_by_any_name(name: str) -> str:
    return name.replace("__mp_main__", "__main__")
