"""Learning which files Warp's clang really read."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hatch_kernels.frameworks.warp import headers, includes

_LIST = "reads.d"
# These choose instructions and optimisations. `-mllvm` takes the next word, and Warp refuses a file there.
_FLAGS_WITHOUT_FILES = re.compile(r"(?:(?:-mllvm|-target-cpu|-target-feature) \S+ |-[mO]\S* |-fno-\S+ )*")
_WARPS_INCLUDES = re.compile(r'#include "(?:builtin|deterministic)\.h"')


class Flags(list[str]):
    """Flags for ``build_cpu``. Warp splits its flags at spaces, which a path may hold."""

    def split(self) -> list[str]:
        return list(self)


def may_read_files(code: str, flags: Sequence[str]) -> bool:
    """Whether a compile may read more than Warp's own headers. Watching one rules out a precompiled header."""
    is_plain = _FLAGS_WITHOUT_FILES.fullmatch("".join(f"{flag} " for flag in flags))
    return not is_plain or bool(includes.operands(_WARPS_INCLUDES.sub("", code)))


def listing_reads_in(folder: Path) -> list[str]:
    """The flags that make clang list each file that it reads."""
    return ["-dependency-file", str(folder / _LIST), "-MT", "object", "-sys-header-deps"]


def unexpected_read(folder: Path, source_name: str, expected: Mapping[str, str]) -> str | None:
    """The first file that clang listed which is neither one of Warp's, nor expected with the contents that it has."""
    text = os.fsdecode((folder / _LIST).read_bytes()).replace("\\\n", " ").removeprefix("object:")
    for word in re.findall(r"(?:\\[ #]|\S)+", text):
        path = Path(os.path.abspath(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")))
        if path.name == source_name or (path.suffix == ".h" and path.is_relative_to(headers.WARPS_FOLDER)):
            continue
        names = [name for name in expected if path.as_posix().endswith(f"/{name}")]
        if not (path.is_file() and headers.read_header(path) in [expected[name] for name in names]):
            return str(path)
    return None
