"""The C++ headers that a module's native snippets and preamble include."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from warp._src import build

from hatch_kernels.core.records import digest

_INCLUDE = re.compile(r'(?:#\s*include(?:_next)?|__has_include\s*\()\s*(?:["<]([^">\n]+)[">]|\w)')
_HEADER_SUFFIXES = {"", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".c", ".cpp", ".cu"}


@dataclass(frozen=True)
class Headers:
    """Include folders and their files, with paths from a root that they share, so that they can move."""

    folders: list[str]
    #: Latin-1 keeps any bytes as they are.
    files: dict[str, str]


def collect(texts: Iterable[str], folders: Sequence[str]) -> Headers:
    """Every file that an ``#include`` could mean. Conditions are not followed, so there may be more than are used."""
    roots = [Path(os.path.realpath(folder)) for folder in folders]
    found: dict[Path, str] = {}
    pending: list[tuple[str, list[Path]]] = [(text, []) for text in texts]
    for text, beside in pending:
        for path in _included(text, [*beside, *roots]):
            if path not in found and path.is_file():
                found[path] = _read(path).decode("latin-1")
                pending.append((found[path], [path.parent]))
    if not found:
        return Headers([], {})
    used = [root for root in roots if any(path.is_relative_to(root) for path in found)] or roots
    common = os.path.commonpath([*used, *(path.parent for path in found)])
    files = {path.relative_to(common).as_posix(): text for path, text in sorted(found.items())}
    return Headers([root.relative_to(common).as_posix() for root in used], files)


def _included(text: str, folders: list[Path]) -> list[Path]:
    paths: list[Path] = []
    for name in _INCLUDE.findall(text):
        if not name:  # A macro names the file, so it could be any.
            paths += (path for folder in folders for path in folder.rglob("*") if path.suffix in _HEADER_SUFFIXES)
        else:
            paths += (
                Path(os.path.normpath(folder / name)) for folder in ([Path()] if os.path.isabs(name) else folders)
            )
    return paths


def without_paths(text: str) -> str:
    """The text with each absolute include cut to its file's name."""
    return _INCLUDE.sub(lambda m: f"#include {os.path.basename(m[1])}" if os.path.isabs(m[1] or "") else m[0], text)


@functools.cache
def warps_own() -> str:
    """A digest of the headers that every module includes, which a version number does not vouch for in a checkout."""
    return digest(b"\0".join(map(_read, sorted(Path(build.warp_home, "native").glob("*.h"), key=lambda p: p.name))))


def _read(path: Path) -> bytes:
    data = path.read_bytes()
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data
