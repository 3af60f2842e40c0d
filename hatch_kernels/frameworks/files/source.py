"""A kernel file as the core sees it: its key, and its recipe."""

import base64
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from hatch_kernels.core import records
from hatch_kernels.core.adapter import Recipe
from hatch_kernels.core.errors import FormatError
from hatch_kernels.core.targets import Kind, Target
from hatch_kernels.core.variants import Spec
from hatch_kernels.frameworks.files import text

#: The kinds of device that each language is compiled for.
KINDS: dict[str, tuple[Kind, ...]] = {"ll": ("cpu", "cuda"), "bc": ("cpu", "cuda"), "cu": ("cuda",), "mlir": ("cpu",)}
SUFFIXES = tuple(f".{language}" for language in KINDS)
SCHEME = "files-1"
#: The version of this adapter as a framework. It changes when a file's binary would no longer load or mean the same.
VERSION = "1"
MAX_SOURCE_SIZE = 64_000_000

_INCLUDE = re.compile(rb'(#[ \t]*include[ \t]*|__has_include[ \t]*\([ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)')
_USES_BLOCK_DIM = re.compile(rb"\bBLOCK_DIM\b")
_TESTS_BLOCK_DIM = re.compile(rb"\b(?:ifn?def|defined)[\s(]*BLOCK_DIM\b")


class KernelFile:
    framework = "files"

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, Path(os.path.abspath(path))
        self.language = path.suffix.lower().removeprefix(".")
        self.kinds = KINDS[self.language]

    @property
    def names(self) -> list[str]:
        return [self.name]

    @functools.cached_property
    def sources(self) -> list[tuple[str, bytes]]:
        """The clean text of the file, then of each header that it reaches, by their paths from the import root."""
        root = self.path.parents[min(self.name.count("."), len(self.path.parents) - 1)]
        package = root / self.name.partition(".")[0]
        paths = [self.path]

        def name_of(path: Path) -> str:
            return Path(os.path.relpath(path, root)).as_posix()

        def resolve(include: re.Match[bytes], folder: Path) -> bytes:
            """The compiler is given no folder of the package, so it can read no header that is not in the key."""
            spelled = os.fsdecode(include[2] or include[3])
            places = [*([folder] if include[2] else []), self.path.parent, package]
            places += [root] if spelled.startswith(f"{package.name}/") else []
            for path in (Path(os.path.normpath(place / spelled)) for place in places):
                if os.path.isfile(path):
                    paths.extend({path}.difference(paths))
                    return b'%s"%s"' % (include[1], os.fsencode(name_of(path)))
            return include[0]

        found = []
        for path in paths:  # It grows as headers are met.
            code = text.clean(_read(path), self.language)
            if self.language == "cu":
                code = _INCLUDE.sub(functools.partial(resolve, folder=path.parent), code)
            found.append((name_of(path), code))
        return found

    @functools.cached_property
    def uses_block_dim(self) -> bool:
        return self.language == "cu" and any(_USES_BLOCK_DIM.search(code) for _, code in self.sources)

    @functools.cached_property
    def needs_block_dim(self) -> bool:
        """Whether it uses ``BLOCK_DIM`` and never asks if that is defined, so that no variant serves any shape."""
        return self.uses_block_dim and not any(_TESTS_BLOCK_DIM.search(code) for _, code in self.sources)

    def block_dims(self, kind: Kind, asked: Sequence[int | None]) -> Sequence[int | None]:
        if kind not in self.kinds:
            return []
        if self.language == "mlir":
            return [None]
        sizes = [each for each in asked if each]
        return sizes if sizes and self.needs_block_dim else asked

    def spec(self, kind: Kind, block_dim: int | None) -> Spec:
        identifier = self.name if block_dim is None else f"{self.name}_{block_dim}"
        return Spec(self.framework, VERSION, SCHEME, kind, block_dim, self._code, {}, self.name, identifier, self.name)

    def recipe(self, spec: Spec, target: Target) -> Recipe:
        sources = [[name, base64.b64encode(code).decode()] for name, code in self.sources]
        return Recipe(spec, {"language": self.language, "sources": sources})

    def source_files(self) -> dict[str, Path]:
        return {self.name: self.path}

    @functools.cached_property
    def _code(self) -> str:
        # The name counts, so that a bundle lists each of two equal files.
        digests = [records.digest(text.essence(code, self.language)) for _, code in self.sources]
        return records.digest(" ".join([self.name, self.language, *digests]))


def _read(path: Path) -> bytes:
    try:
        return records.read_limited(path, MAX_SOURCE_SIZE)
    except FormatError as error:
        raise FormatError(f"{path} cannot be used: {error}") from None
