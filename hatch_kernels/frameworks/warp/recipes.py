"""Generating a module's source, with all else that compiling it elsewhere needs."""

import json
import re

from hatch_kernels.core.adapter import Recipe
from hatch_kernels.core.targets import Target
from hatch_kernels.core.variants import Spec
from hatch_kernels.frameworks.warp import jit, mathdx, sharing
from hatch_kernels.frameworks.warp.modules import WarpModule

_COMPILER_OPTIONS = (
    *("mode", "optimization_level", "fast_math", "fuse_fp", "verify_fp", "lineinfo", "llvm_cuda"),
    *("cpu_compiler_flags", "enable_tiles_in_stack_memory", "use_precompiled_headers"),
)
# Warp's own comments: a function's path, and each Python line. They go; their line breaks stay, for `__LINE__`.
_COMMENTS = re.compile(r"^// .*\.py:\d+$|^ *// .*<L \d+>$", re.MULTILINE)


def make(found: WarpModule, spec: Spec, target: Target) -> Recipe:
    assert spec.block_dim is not None
    options, links = found.options(spec.block_dim), mathdx.Links()
    with links.deferring():
        generated = found.module._run_codegen(options | {"output_arch": target.arch or None}, spec.kind == "cpu")
    source, _, meta, ltoirs, fatbins = generated
    source, name = _COMMENTS.sub("", source), spec.identifier
    if spec.kind == "cuda" and not found.has_foreign_code(spec.block_dim) and sharing.ignores_block_dim(source):
        # Every block size gets the default's inputs, and so its binary.
        default = found.module.options["block_dim"]
        source, name = sharing.at_block_dim(source, default), found.module.get_module_identifier(default)
    inputs = {
        "name": name,
        "source": source,
        "meta": json.dumps(meta, sort_keys=True),
        "options": {name: options[name] for name in _COMPILER_OPTIONS},
        "headers": vars(found.headers(spec.kind, spec.block_dim)),
        "ltoirs": links.describe(ltoirs),
        "fatbins": links.describe(fatbins),
    }
    exact = spec.kind == "cuda" and (ltoirs or fatbins or jit.uses_clusters(found, spec.block_dim))
    return Recipe(spec, inputs, target.arch if exact else None)
