"""A kernel file as the core sees it: its key, and its recipe."""

import base64
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from hatch_kernels.core import records
from hatch_kernels.core.adapter import Recipe
from hatch_kernels.core.errors import FormatError
from hatch_kernels.core.targets import Kind, Target
from hatch_kernels.core.variants import Spec

SUFFIXES = (".ll", ".bc")
SCHEME = "files-1"
#: The version of this adapter as a framework. It changes when a file's binary would no longer load or mean the same.
VERSION = "1"
MAX_SOURCE_SIZE = 64_000_000

_STRING_OR_COMMENT = re.compile(rb'("[^"]*")|;[^\n]*')
_SOURCE_FILENAME = re.compile(rb"^source_filename\s*=.*$", re.MULTILINE)


class KernelFile:
    framework = "files"

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path

    @property
    def names(self) -> list[str]:
        return [self.name]

    @property
    def language(self) -> str:
        return self.path.suffix.lower().removeprefix(".")

    @functools.cached_property
    def code(self) -> bytes:
        """The file without what cannot change its meaning. Lines keep their numbers, for the compiler's log."""
        try:
            data = records.read_limited(self.path, MAX_SOURCE_SIZE)
        except FormatError as error:
            raise FormatError(f"{self.path} cannot be used: {error}") from None
        if self.language == "bc":
            return data
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # As PowerShell saves a compiler's output.
            data = data.decode("utf-16", "replace").encode()
        text = b"\n".join(data.removeprefix(b"\xef\xbb\xbf").splitlines())
        text = _SOURCE_FILENAME.sub(b"", _STRING_OR_COMMENT.sub(lambda match: match[1] or b"", text))
        return b"\n".join(line.rstrip() for line in text.split(b"\n"))

    def block_dims(self, kind: Kind, asked: Sequence[int | None]) -> Sequence[int | None]:
        return asked

    def spec(self, kind: Kind, block_dim: int | None) -> Spec:
        code = records.digest(self.code if self.language == "bc" else re.sub(rb"\n+", b"\n", self.code).strip())
        identifier = self.name if block_dim is None else f"{self.name}_{block_dim}"
        return Spec(self.framework, VERSION, SCHEME, kind, block_dim, code, {}, self.name, identifier, self.name)

    def recipe(self, spec: Spec, target: Target) -> Recipe:
        return Recipe(spec, {"language": self.language, "code": base64.b64encode(self.code).decode()})

    def source_files(self) -> dict[str, Path]:
        return {self.name: self.path}
