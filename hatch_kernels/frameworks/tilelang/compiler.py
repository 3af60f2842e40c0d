"""Compiling a recipe with TileLang, for a machine other than this one."""

import tilelang
from tilelang.backend.module import create_backend_context

from hatch_kernels.core.adapter import Recipe
from hatch_kernels.core.errors import CompileError
from hatch_kernels.core.targets import Target
from hatch_kernels.core.variants import Binary
from hatch_kernels.frameworks.tilelang import binaries, ir, spellings, surroundings, tools
from hatch_kernels.frameworks.tilelang.kernels import BACKENDS, Kernel, remove_litter


def compile_recipe(recipe: Recipe, target: Target) -> Binary:
    spec, inputs = recipe.spec, recipe.inputs
    if spec.framework_version != tilelang.__version__:
        raise CompileError(f"Its IR is for TileLang {spec.framework_version}, not {tilelang.__version__}.")
    config = dict(inputs["target"])
    if target.kind == "cuda":
        usual = inputs["arch_suffix"] is None or target.arch < 100
        config["arch"] = spellings.detected_arch(target.arch) if usual else f"sm_{target.arch}{inputs['arch_suffix']}"
    host = config.pop("host")
    context = create_backend_context(config, host, BACKENDS[config["kind"]])
    flags = [*_flags_for(target), *inputs["compile_flags"]]
    kernel = Kernel(ir.load(inputs["graph"]), context, inputs["out_idx"] or None, inputs["pass_configs"], flags)
    _check_surroundings(recipe, kernel)
    compiled = kernel.compile()
    try:
        return binaries.export(compiled, spec, target, tools.toolchain().name)
    finally:
        remove_litter(compiled)


def _flags_for(target: Target) -> list[str]:
    """The target's level. Line tables and file symbols go, as they name temporary files and the build's folders."""
    if target.kind == "cuda":
        return ["-Xptxas=--suppress-debug-info"]
    # Fused multiply-adds would round otherwise than the JIT's code does.
    return ["-s", *([] if target == "cpu" else [f"-march={target}", "-ffp-contract=off"])]


def _check_surroundings(recipe: Recipe, kernel: Kernel) -> None:
    """A warm-up or a recording may have run with other variables than this process has."""
    here, there = surroundings.options(recipe.spec.kind), recipe.spec.options
    for name in surroundings.OPTIONS:
        if here.get(name) != there.get(name):
            raise CompileError(f"It was found with {name} = {there.get(name)}, and the build has {here.get(name)}.")
    if reason := kernel.objection():
        raise CompileError(f"It cannot be shipped, as {reason}.")
