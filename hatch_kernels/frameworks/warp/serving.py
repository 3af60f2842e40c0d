"""Standing in for ``Module.load``, through which every launch gets its code."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

import warp
from warp._src import context

from hatch_kernels.core import hardware
from hatch_kernels.core.adapter import Request, Server
from hatch_kernels.core.errors import RefusedError
from hatch_kernels.core.selection import Machine
from hatch_kernels.core.variants import Binary, Spec
from hatch_kernels.frameworks.warp import hasher, jit, speed, switches
from hatch_kernels.frameworks.warp.modules import WarpModule
from hatch_kernels.runtime import scratch
from hatch_kernels.runtime.notices import warn_once

#: A build's warm-up replaces this, so that what it compiles to run can be shipped too.
compile_module: Callable[[WarpModule, Spec, Any], Binary] = jit.compile_here


def install(server: Server) -> None:
    original = context.Module.load

    @functools.wraps(original)
    def load(
        self: Any,
        device: Any,
        block_dim: int | None = None,
        binary_path: Any = None,
        output_arch: int | None = None,
        meta_path: Any = None,
    ) -> Any:
        # This runs at every launch, so it does no more than Warp does for a module that is loaded.
        device = context.runtime.get_device(device)
        size = self.options["block_dim"] if block_dim is None else block_dim
        loaded = self.execs.get((device.context, size))
        if loaded is not None and (loaded.module_hash == self.get_module_hash(size) or self.options["strip_hash"]):
            return loaded
        if binary_path or self.failed_builds.get((device.context, size)) is not None:
            return original(self, device, size, binary_path, output_arch, meta_path)
        with contextlib.closing(WarpModule(self)) as found:
            return _serve(server, original, found, device, size)

    hasher.install()
    speed.install()
    switches.install(server)
    context.Module.load = load


def _serve(server: Server, load: Callable[..., Any], found: WarpModule, device: Any, block_dim: int) -> Any:
    module = found.module
    try:
        spec = found.spec("cuda" if device.is_cuda else "cpu", block_dim)
    except Exception as error:
        module.get_module_hash(block_dim)  # If Warp can hash it, the fault is ours, and must not be the program's.
        warn_once(module.name, f"{module.name} is left to Warp, as its key could not be made: {error!r}")
        return load(module, device, block_dim)

    def accept(binary: Binary) -> Any:
        binary_name, meta_name, files = _as_warps_files(binary, os.path.basename(spec.identifier))
        folder = scratch.new_folder(files)
        arch = binary.target.arch or None
        try:
            loaded = load(module, device, block_dim, str(folder / binary_name), arch, str(folder / meta_name))
        except Exception as error:
            if binary.source == "jit":
                raise
            raise RefusedError(str(error)) from error
        loaded.binary_path = str(folder / binary_name)  # Warp 1.18 does not note it.
        return loaded

    request = Request(
        spec,
        _machine(module, device),
        lambda: compile_module(found, spec, device),
        bypass=switches.demanding_a_compile(found.options(block_dim)),
        counts=bool(found.kernels(block_dim)),
    )
    return server.load(request, accept)


def _machine(module: Any, device: Any) -> Machine:
    if not device.is_cuda:
        return Machine(hardware.this_platform(), features=jit.host_features())
    output = module.options["cuda_output"] or warp.config.cuda_output
    return Machine(
        hardware.this_platform(),
        device.arch,
        context.runtime.driver_version,
        only=output if output in ("ptx", "cubin") and device.is_cubin_supported else None,
        suffix=warp.config.cuda_arch_suffix or "",
    )


def _as_warps_files(binary: Binary, identifier: str) -> tuple[str, str, dict[str, bytes]]:
    """Warp tells PTX by its extension, and saves a graph's source only if the files have its own names."""
    target = binary.target
    if "meta" not in binary.parts:
        raise RefusedError("it has no metadata")
    device = f".sm{target.arch}{target.suffix}" if target.arch else ""
    binary_name, meta_name = f"{identifier}{device}.{target.extension}", f"{identifier}.meta"
    files = {binary_name: binary.data, meta_name: binary.parts["meta"]}
    if "source" in binary.parts:
        files[f"{identifier}.cu"] = binary.parts["source"]
    return binary_name, meta_name, files
