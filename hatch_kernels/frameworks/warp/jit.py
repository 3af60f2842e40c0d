"""Compiling a module on the user's machine, exactly as Warp would."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import warp
from warp._src import context

from hatch_kernels.adapter import MAIN_PART, Binary, Fit, Spec, Target, new_folder, this_platform
from hatch_kernels.frameworks.warp import assembling, clang, release
from hatch_kernels.frameworks.warp.keyed import KeyedModule
from hatch_kernels.frameworks.warp.specs import has_line_information

#: Warp writes this into the source of a module that links MathDx, which is for one architecture.
_LINKS_LIBRARIES = b'extern "C" {\nvoid '


class UnkeyedError(Exception):
    """A module was compiled from something that its key lacks, so its binary must not be kept."""

    def __init__(self, binary: Binary, reason: str) -> None:
        super().__init__(reason)
        self.binary = binary


def compile_here(keyed: KeyedModule, spec: Spec, device: Any) -> Binary:
    """Compile a module for a device of this machine.

    Raises:
        UnkeyedError: The result is for this load alone.
    """
    assert spec.block_dim is not None
    options = keyed.options(spec.block_dim)
    headers = keyed.headers(spec.kind, spec.block_dim)
    lists_reads = device.is_cpu and keyed.may_read_files(spec.block_dim)
    unexpected = None
    folder = new_folder()
    try:
        flags = options["cpu_compiler_flags"].split()
        if lists_reads:
            options["cpu_compiler_flags"] = clang.Flags([*flags, *clang.listing_reads_in(folder)])
        elif device.is_cpu:
            options["cpu_compiler_flags"] = " ".join([*clang.instantiating_once(), *flags])
        if lists_reads or not _has_temporary_folder():
            options["use_precompiled_headers"] = False
        binary = _compile_in(folder / spec.identifier, keyed, spec, device, options)
        if lists_reads:
            unexpected = clang.unexpected_read(folder, headers.found.files)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if headers.doubt:
        raise UnkeyedError(binary, headers.doubt)
    if unexpected:
        raise UnkeyedError(binary, f"it reads {unexpected}, which its key does not hold")
    if keyed.has_changed(spec.kind, spec.block_dim):
        raise UnkeyedError(binary, "what it reads changed while it was being compiled")
    return binary


def target_for(module: Any, device: Any) -> str:
    """Return the target that Warp compiles a module to for a GPU.

    That is not always the GPU's own: PTX is for the machine's oldest GPU, or ``ptx_target_arch``.
    """
    prefix = "compute" if module._use_ptx(device) else "sm"
    return f"{prefix}_{module._get_compile_arch(device)}{warp.config.cuda_arch_suffix or ''}"


def host_features() -> frozenset[str]:
    """Return the processor's features in LLVM's names.

    Its model counts as one, since ``-march=native`` compiles for it.
    """
    features = [name.removeprefix("+") for name in context._get_cpu_feature_set()]
    return frozenset([*features, _host_model()])


def _host_model() -> str:
    return f"model {context._get_host_cpu_name()}"


def _compile_in(
    folder: Path, keyed: KeyedModule, spec: Spec, device: Any, options: dict[str, Any]
) -> Binary:
    assert spec.block_dim is not None
    module = keyed.module
    name = module._get_compile_output_name(device, block_dim=spec.block_dim)
    module._compile(device, str(folder), name, module._get_compile_arch(device), options=options)
    parts = {
        MAIN_PART: (folder / name).read_bytes(),
        "meta": (folder / f"{spec.identifier}.meta").read_bytes(),
    }
    if has_line_information(options) or options["compile_time_trace"]:
        _leave_for_inspection(folder)
    if not device.is_cuda:
        return Binary(spec, _cpu_fit(options), parts)
    parts["source"] = (folder / f"{spec.identifier}.cu").read_bytes()
    links_libraries = _LINKS_LIBRARIES in parts["source"].replace(b"\r", b"")
    exact = links_libraries or keyed.uses_clusters(spec.block_dim) or not release.is_known()
    fit = _cuda_fit(Target(target_for(module, device)), parts[MAIN_PART], exact=exact)
    return Binary(spec, fit, parts)


def _cpu_fit(options: dict[str, Any]) -> Fit:
    toolchain = f"Warp's JIT, LLVM {context.runtime.get_llvm_version()}"
    if "-march=native" in options["cpu_compiler_flags"].split():
        features = (*sorted(host_features() - {_host_model()}), _host_model())
        return Fit(Target("native"), toolchain, this_platform(), features)
    return Fit(Target("cpu"), toolchain, this_platform())


def _cuda_fit(target: Target, data: bytes, *, exact: bool) -> Fit:
    toolchain = "Warp's JIT, CUDA {}.{}".format(*context.runtime.toolkit_version)
    # Warp itself chose this output for this driver.
    driver = min(assembling.driver_for(target, data), context.runtime.driver_version)
    return Fit(target, toolchain, driver=driver, exact=exact)


def _has_temporary_folder() -> bool:
    try:
        return os.access(tempfile.gettempdir(), os.W_OK)
    except OSError:
        return False


def _leave_for_inspection(folder: Path) -> None:
    """Put the source and the trace where Warp's manual tells people to look for them."""
    binaries = shutil.ignore_patterns("*.o", "*.ptx", "*.cubin", "*.meta")
    destination = Path(warp.config.kernel_cache_dir, folder.name)
    with contextlib.suppress(OSError):
        shutil.copytree(folder, destination, ignore=binaries, dirs_exist_ok=True)
