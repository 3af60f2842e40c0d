"""The files that a module's native snippets, preamble and compiler flags may make the compiler read.

This is a forecast. For the processor, ``clang.py`` holds it against what was read. NVRTC does not tell what it reads,
so for a GPU the forecast must be certain, or there is no key.
"""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warp._src import build, codegen

from hatch_kernels.core.records import digest
from hatch_kernels.core.targets import Kind
from hatch_kernels.frameworks.warp import includes

WARPS_FOLDER = Path(build.warp_home, "native")
HEADER_SUFFIXES = {"", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".c", ".cpp", ".cu"}
#: Stands in flags for the folder that the files' paths start from.
ROOT = "@include@"

_PATH_FLAG = re.compile(r"(?<!\S)(-I|-isystem|-iquote|-idirafter|-include(?![-])|-imacros) ?(\S+)")
_FILE_FLAGS = ("-include", "-imacros")
_MACRO_FLAG = re.compile(r"(?<!\S)-D ?(\w+)=?(\S*)")


@dataclass(frozen=True)
class Headers:
    """Include folders and their files, with paths from a root that they share, so that they can move."""

    folders: list[str] = field(default_factory=list)
    #: Latin-1 keeps any bytes as they are.
    files: dict[str, str] = field(default_factory=dict)
    #: The module's options that name folders, with those given from ``ROOT``.
    options: dict[str, str] = field(default_factory=dict)
    #: Where the files are.
    paths: set[Path] = field(default_factory=set)
    #: Whether the name of every file that is included could be told.
    is_complete: bool = True
    #: Why no key can hold the files, if that is so.
    doubt: str | None = None


def collect(kind: Kind, texts: Sequence[str], options: dict[str, Any]) -> Headers:
    """Find every file that a module could include. Conditions are not followed, so there may be more than are used."""
    flags = " ".join(options["cpu_compiler_flags"].split()) if kind == "cpu" else ""
    extra = [Path(os.path.realpath(folder)) for folder in options.get(f"extra_{kind}_include_dirs", ())]
    if kind == "cuda":
        extra = [*_working_folder(), *extra]
        texts = [codegen.cuda_module_header, *texts]
    named = _PATH_FLAG.findall(flags)
    search = _Search([Path(os.path.abspath(path)) for flag, path in named if flag not in _FILE_FLAGS] + extra)
    search.macros += _MACRO_FLAG.findall(flags)
    for flag, path in named:
        if flag in _FILE_FLAGS:
            search.wanted.append((f'"{path}"', _working_folder()))
    search.run(texts, guess=kind == "cpu")

    doubt = search.doubt
    if kind == "cuda" and search.computed:
        doubt = f"only the compiler can tell which file {search.computed} names"
    if not (search.found or named):
        return Headers(is_complete=not search.computed, doubt=doubt)
    root = os.path.commonpath([*search.used, *(path.parent for path in search.found)] or [Path(os.sep)])

    def portable(match: re.Match[str]) -> str:
        path = Path(os.path.abspath(match[2]))
        if path in search.used or path in search.found:
            return f"{match[1]} {ROOT}/{path.relative_to(root).as_posix()}"
        return match[0] if match[1] in _FILE_FLAGS else ""

    return Headers(
        folders=[folder.relative_to(root).as_posix() for folder in extra if folder in search.used],
        files={path.relative_to(root).as_posix(): text for path, text in sorted(search.found.items())},
        options={"cpu_compiler_flags": " ".join(_PATH_FLAG.sub(portable, flags).split())} if named else {},
        paths=set(search.found),
        is_complete=not search.computed,
        doubt=doubt,
    )


class _Search:
    """Follows includes through some folders, until no more files turn up."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders
        self.macros: list[tuple[str, str]] = []
        #: Each directive's operand, with the folders that are searched for it alone.
        self.wanted: list[tuple[str, list[Path]]] = []
        self.found: dict[Path, str] = {}
        #: The folders that a file was found in.
        self.used: set[Path] = set()
        #: An operand whose file's name could not be told.
        self.computed: str | None = None
        self.doubt: str | None = None

    def run(self, texts: Sequence[str], *, guess: bool) -> None:
        """Find the files of these texts. With ``guess``, a computed name is taken to mean any header in sight."""
        for text in texts:
            self._scan(text, [])
        if self.wanted:
            self.macros += [macro for text in texts for macro in includes.definitions(text)]
        before = -1
        while before < len(self.found):  # A file may define the macro that an earlier directive names.
            before = len(self.found)
            for operand, beside in dict.fromkeys((operand, tuple(beside)) for operand, beside in self.wanted):
                self._follow(operand, [*beside, *self._folders], guess)

    def _scan(self, text: str, beside: list[Path]) -> None:
        self.wanted += [(operand, beside) for operand in includes.operands(text)]
        if ".incbin" in text:
            self.doubt = "the compiler does not tell which file an .incbin reads"

    def _follow(self, operand: str, folders: list[Path], guess: bool) -> None:
        names = includes.file_names(operand, self.macros)
        if names is None:
            self.computed = operand
        for name in names or ():
            if os.path.isabs(name):
                self._take(Path(name))
            else:
                self.used.update(folder for folder in folders if self._take(folder / name))
        if names is None and guess:
            for folder in folders:
                if [path for path in folder.rglob("*") if path.suffix in HEADER_SUFFIXES and self._take(path)]:
                    self.used.add(folder)

    def _take(self, path: Path) -> bool:
        """Take in a file, if there is one."""
        if not os.path.isfile(path):
            return False
        plain = Path(os.path.normpath(path))
        if os.path.realpath(plain) != os.path.realpath(path):
            self.doubt = f"the header {path} is reached by going up from a link"
        elif plain not in self.found:
            text = self.found[plain] = read_header(plain)
            self._scan(text, [plain.parent])
            self.macros += includes.definitions(text)
        return True


@functools.cache
def warps_own() -> str:
    """A digest of the headers that every module includes, which a version number does not vouch for in a checkout."""
    return _digest_files(sorted(WARPS_FOLDER.glob("*.h"), key=lambda path: path.name))


@functools.cache
def warps_nested() -> str:
    """A digest of the headers in Warp's subfolders."""
    return _digest_files(sorted(WARPS_FOLDER.glob("*/**/*.h"), key=Path.as_posix))


def read_header(path: Path) -> str:
    return _read(path).decode("latin-1")


def _digest_files(paths: Iterable[Path]) -> str:
    return digest(b"\0".join(map(_read, paths)))


def _read(path: Path) -> bytes:
    data = path.read_bytes()
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def _working_folder() -> list[Path]:
    try:
        return [Path.cwd()]
    except OSError:  # It has been removed, and so holds nothing.
        return []
