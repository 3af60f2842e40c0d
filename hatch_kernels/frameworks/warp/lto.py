"""Checking the files that Warp keeps of MathDx's compiles, which it links as it finds them."""

import contextlib
import functools
import os
import shutil
from pathlib import Path
from typing import Any

import warp
from warp._src import build, context

from hatch_kernels.adapter import guard, new_folder
from hatch_kernels.common.decoding import encode
from hatch_kernels.common.documents import digest
from hatch_kernels.common.files import write_atomically
from hatch_kernels.common.patching import Wrapper
from hatch_kernels.common.trust import distrust
from hatch_kernels.frameworks.warp.patching import wrapped


def install() -> None:
    """Have Warp link only those files that are in a trusted folder and match their digests."""
    guard(build, "get_lto_cache_dir", _folder)
    guard(build, "_build_lto_base", _build)


def _folder(original: Wrapper) -> str:
    """Return Warp's folder for them, unless we cannot write to it or someone else can."""
    root = Path(warp.config.kernel_cache_dir)
    if os.access(root, os.W_OK) and not distrust(root):
        return str(original())
    return _private_folder()


@functools.cache
def _private_folder() -> str:
    return str(new_folder() / "lto")


def _build(original: Wrapper, symbol: str, compile_lto: Any, *args: Any, **kwargs: Any) -> Any:
    """Take what Warp has for a symbol if it matches the digest from its compile, or compile it.

    The result starts with whether that succeeded, and the outputs follow.
    """
    folder = Path(build.get_lto_cache_dir())
    stem = build.hash_symbol(symbol)[: build.LTO_CACHE_KEY_LENGTH]
    seal = folder / f"{stem}.sha256"
    if seal.is_file():
        result = original(symbol, compile_lto, *args, **kwargs)
        with contextlib.suppress(OSError):
            if not result[0] or seal.read_bytes() == _digest(symbol, result):
                return result

    stale = set(folder.glob(f"{stem}*"))
    fresh = new_folder() / "lto"
    with wrapped(build, "get_lto_cache_dir", lambda original: str(fresh)):
        result = original(symbol, compile_lto, *args, **kwargs)
    if result[0]:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for path in fresh.iterdir():
                kept = folder / path.name
                # One that another process wrote meanwhile stays, and is held to our digest.
                if kept in stale or not kept.exists():
                    write_atomically(kept, path.read_bytes())
            write_atomically(seal, _digest(symbol, result))
    shutil.rmtree(fresh.parent, ignore_errors=True)
    return result


def _digest(symbol: str, result: tuple[Any, ...]) -> bytes:
    """Digest a compile's outputs and its toolkit, as Warp for CUDA 12 and 13 share the folder."""
    outputs = []
    for output in result:
        if isinstance(output, bytes):
            outputs.append(digest(output))
        else:
            outputs.append(output)
    toolkit = context.runtime and context.runtime.toolkit_version
    return encode(digest(repr([symbol, toolkit, outputs])))
