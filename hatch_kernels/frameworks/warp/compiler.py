"""Compiling a recipe with Warp's own compilers, for a machine other than this one."""

import contextlib
import functools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import warp
from warp._src import build, context

from hatch_kernels.adapter import (
    MAIN_PART,
    Binary,
    CompileError,
    Fit,
    Recipe,
    Target,
    Toolchain,
    new_folder,
    portable_targets,
    this_platform,
)
from hatch_kernels.common.decoding import encode
from hatch_kernels.common.patching import missing_seam
from hatch_kernels.common.text import file_name
from hatch_kernels.cpp.gathering import FOLDER_FLAGS
from hatch_kernels.frameworks.warp import assembling, clang, mathdx, ptxas, release, seams, sharing

#: Warp turns these on for every x86-64 object.
_X86_FEATURES = ("avx", "f16c")


def toolchain() -> Toolchain:
    """Start Warp, and return what it can compile for.

    Raises:
        CompileError: Its runtime is not as this adapter knows it.
    """
    # A worker leaves nothing in Warp's cache, and takes nothing unchecked from it.
    if context.runtime is None:
        warp.config.kernel_cache_dir = str(new_folder())
        warp.config.log_level = warp.LOG_WARNING
    warp.init()
    version = warp.config.version
    seam = missing_seam("warp", seams.ONCE_STARTED)
    if seam:
        raise CompileError(f"This build of Warp {version} has no {seam}.")
    toolkit = context.runtime.toolkit_version
    name = f"Warp {version}, LLVM {context.runtime.get_llvm_version()}"
    if toolkit:
        name += ", CUDA {}.{}".format(*toolkit)
    else:
        name += ", no CUDA"
    together: tuple[int, ...] = ()
    assembler = _assembler()
    if assembler:
        name += f", ptxas {assembler.version}"
        together = sharing.ALIKE_ARCHS
    cpu: tuple[Target, ...] = ()
    if context.runtime.llvm:
        cpu = portable_targets()
    return Toolchain(
        name,
        version,
        cpu=cpu,
        archs=tuple(sorted(context.runtime.nvrtc_supported_archs)),
        lacking="this build of Warp has no compiler for it",
        together=together,
        inputs_suffice=True,
    )


def compile_recipe(recipe: Recipe, targets: Sequence[Target]) -> Iterator[Binary]:
    """Yield a binary for each target, in their order.

    Raises:
        CompileError: The recipe is for another Warp, or reads a file that its key does not hold.
            The compilers' errors are Warp's own.
    """
    name = toolchain().name
    version = recipe.spec.framework_version
    if version != warp.config.version:
        raise CompileError(f"Its source is for Warp {version}, not {warp.config.version}.")
    folder = _process_folder() / recipe.spec.key[:16]
    try:
        compilation = _Compilation(recipe, targets, folder)
        for target in targets:
            if target.kind == "cpu":
                parts = {MAIN_PART: compilation.for_processor(target)}
                fit = Fit(target, name, this_platform(), _baseline_features())
            else:
                parts = compilation.for_gpu(target)
                driver = assembling.driver_for(target, parts[MAIN_PART])
                fit = Fit(target, name, driver=driver, exact=recipe.arch is not None)
            yield Binary(recipe.spec, fit, {**parts, "meta": encode(recipe.inputs["meta"])})
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class _Compilation:
    """The compiles of one recipe, in a folder that holds its headers."""

    def __init__(self, recipe: Recipe, targets: Sequence[Target], folder: Path) -> None:
        self._recipe = recipe
        self._options = recipe.inputs["options"]
        self._folder = folder
        self._stem = folder / file_name(recipe.inputs["name"])
        headers = recipe.inputs["headers"]
        self._files = {
            Path(name): encode(text, "latin-1") for name, text in headers["files"].items()
        }
        self._includes = _write_headers(folder / "include", _paths_in(headers), self._files)
        self._alike = [
            target for target in targets if target.arch in sharing.ALIKE_ARCHS and not target.is_ptx
        ]
        self._from_nvrtc: dict[Target, dict[str, bytes]] = {}

    def for_processor(self, target: Target) -> bytes:
        """Return an object file."""
        source = Path(f"{self._stem}.cpp")
        output = Path(f"{self._stem}.o")
        flags = self._clang_flags(target)
        lists_reads = self._recipe.inputs.get("watch_reads", False)
        if lists_reads:
            flags += clang.listing_reads_in(self._folder)
        source.write_bytes(encode(self._recipe.inputs["source"]))
        build.build_cpu(
            str(output),
            str(source),
            extra_flags=flags,
            pch_dir=context.runtime.get_clang_pch_dir(),
            use_precompiled_headers=self._options["use_precompiled_headers"] and not lists_reads,
            **self._arguments(
                default_level=2,
                mode=self._options["mode"],
                block_dim=self._recipe.spec.block_dim,
                enable_tiles_in_stack_memory=self._options["enable_tiles_in_stack_memory"],
            ),
        )
        if lists_reads:
            path = clang.unexpected_read(self._folder, self._files)
            if path:
                advice = "Name that file in a plain #include."
                raise CompileError(f"It reads {path}, which its key does not hold. {advice}")
        return output.read_bytes()

    def for_gpu(self, target: Target) -> dict[str, bytes]:
        """Return the parts of a cubin or of PTX.

        Cubins that are alike are assembled from the PTX of the oldest, as a driver would do it.
        """
        assembler = _assembler()
        has_company = target in self._alike and len(self._alike) > 1
        if not (assembler and has_company and sharing.ignores_architecture(self._recipe)):
            return self._run_nvrtc_once(target)
        oldest = min(each.arch for each in self._alike)
        parts = self._run_nvrtc_once(Target(f"compute_{oldest}"))
        fuse_fp = self._options["fuse_fp"]
        cubin = assembler.assemble(parts[MAIN_PART], target, self._stem, fuse_fp=fuse_fp)
        return {**parts, MAIN_PART: cubin}

    def _clang_flags(self, target: Target) -> clang.Flags:
        flags = clang.Flags(clang.instantiating_once())
        for flag in self._options["cpu_compiler_flags"].split():
            if flag != "-march=native":
                flags.append(flag)
            elif target != "cpu":
                flags += ["-target-cpu", target]
        for folder in (build.warp_home, _process_folder()):
            flags.append(f"-fmacro-prefix-map={folder}=warp")
        for flag, path in self._includes:
            if flag != "-I" or not release.takes_include_folders():
                flags += [flag, path]
        return flags

    def _run_nvrtc_once(self, target: Target) -> dict[str, bytes]:
        if target not in self._from_nvrtc:
            self._from_nvrtc[target] = self._run_nvrtc(target)
        return self._from_nvrtc[target]

    def _run_nvrtc(self, target: Target) -> dict[str, bytes]:
        inputs = self._recipe.inputs
        source = Path(f"{self._stem}.cu")
        output = Path(f"{self._stem}.{target.extension}")
        linked = mathdx.build_links(inputs["source"], inputs["ltoirs"], inputs["fatbins"])
        source.write_bytes(encode(linked.source))
        # A precompiled header that is made for a single architecture is never used again.
        precompiles = self._options["use_precompiled_headers"] and self._recipe.arch is None
        with contextlib.chdir(self._working_folder()):
            build.build_cuda(
                str(source),
                target.arch,
                str(output),
                arch_suffix=target.suffix,
                pch_dir=context.runtime.get_nvrtc_pch_dir(),
                use_precompiled_headers=precompiles,
                ltoirs=linked.ltoirs,
                fatbins=linked.fatbins,
                **self._arguments(
                    default_level=3,
                    config=self._options["mode"],
                    lineinfo=self._options["lineinfo"],
                    llvm_cuda=self._options["llvm_cuda"],
                ),
            )
        parts = {MAIN_PART: output.read_bytes()}
        # A graph that is saved with `source_fallback` needs the source, if that can rebuild it.
        if not (linked.ltoirs or linked.fatbins):
            parts["source"] = encode(linked.source)
        return parts

    def _working_folder(self) -> Path:
        """Return where to run NVRTC, which looks for headers in the working folder too.

        In a release that takes no folders, that is the only way to them.
        """
        if self._includes and not release.takes_include_folders():
            return Path(self._includes[0][1])
        return self._folder

    def _arguments(self, default_level: int, **own: Any) -> dict[str, Any]:
        """Return a compiler's own arguments with those that both take, or else what Warp gave."""
        folders = {}
        if release.takes_include_folders():
            folders["extra_include_dirs"] = [path for flag, path in self._includes if flag == "-I"]
        if "arguments" in self._recipe.inputs:
            return {**self._recipe.inputs["arguments"], **folders}
        level = self._options["optimization_level"]
        if level is None:
            level = default_level
        shared = {name: self._options[name] for name in ("verify_fp", "fast_math", "fuse_fp")}
        return {**own, **shared, "optimization_level": level, **folders}


def _assembler() -> ptxas.Ptxas | None:
    """Return the ptxas that lets architectures share a front end, if this release may."""
    if not release.is_known():
        return None
    return ptxas.of_release(context.runtime.toolkit_version)


@functools.cache
def _process_folder() -> Path:
    """Return one folder for the process, as its path goes into a precompiled header's name."""
    return new_folder()


def _baseline_features() -> tuple[str, ...]:
    if this_platform().endswith("x86_64"):
        return _X86_FEATURES
    return ()


def _paths_in(headers: dict[str, Any]) -> list[list[str]]:
    """Return the flags that lead to a recipe's headers. Those of release 0.1.0 name folders."""
    return headers.get("paths") or [["-I", name] for name in headers.get("folders", ())]


def _write_headers(
    root: Path, paths: list[list[str]], files: dict[Path, bytes]
) -> list[tuple[str, str]]:
    """Write headers below a root, and return the flags that lead to them there."""
    places = [root / name for _, name in paths] + [root / name for name in files]
    if not all(place.resolve().is_relative_to(root.resolve()) for place in places):
        raise CompileError("It names a header outside its include folders.")
    root.mkdir(parents=True, exist_ok=True)
    for flag, name in paths:
        if flag in FOLDER_FLAGS:
            (root / name).mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(data)
    return [(flag, str(root / name)) for flag, name in paths]
