"""Flags for Warp's clang, and learning which files it really read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hatch_kernels.cpp.listing import files_read
from hatch_kernels.frameworks.warp import headers, release

_LIST = "reads.d"
#: These choose instructions and optimisations. Warp refuses a file in the word after `-mllvm`.
_FLAGS_WITHOUT_FILES = re.compile(
    r"(?:(?:-mllvm|-target-cpu|-target-feature) \S+ |-[mO]\S* |-fno-\S+ )*"
)


class Flags(list[str]):
    """Flags for ``build_cpu``. Warp splits its flags at spaces, which a path may hold."""

    def split(self) -> list[str]:
        """Return the flags as they are."""
        return list(self)


def flags_may_name_files(flags: Sequence[str]) -> bool:
    """Return whether any of these flags is not known to leave files alone."""
    return not _FLAGS_WITHOUT_FILES.fullmatch("".join(f"{flag} " for flag in flags))


def instantiating_once() -> list[str]:
    """Return the flags that put the templates that Warp's headers use into its precompiled header.

    Clang otherwise instantiates them again for each module. The objects are the same.
    """
    if not release.is_known():
        return []
    return ["-fpch-instantiate-templates"]


def listing_reads_in(folder: Path) -> list[str]:
    """Return the flags that make clang list each file that it reads, in this folder.

    It lists none that a precompiled header holds.
    """
    return ["-dependency-file", str(folder / _LIST), "-MT", "object", "-sys-header-deps"]


def unexpected_read(folder: Path, expected: Mapping[Path, bytes]) -> str | None:
    """Return the first listed file that is not Warp's, nor has an expected name and contents."""
    known = {(path.name, data) for path, data in expected.items()}
    for name in files_read(folder / _LIST):
        path = Path(name)
        if path.is_relative_to(folder):  # The generated source, or a copy of an expected file.
            continue
        if path.suffix == ".h" and path.resolve().is_relative_to(headers.WARPS_FOLDER.resolve()):
            continue
        if not path.is_file() or (path.name, headers.read_header(path)) not in known:
            return name
    return None
