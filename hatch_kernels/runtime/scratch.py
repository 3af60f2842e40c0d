"""This process's private folder.

Frameworks load from files. Giving them a private copy of the bytes that were checked means that nothing done to the
cache afterwards can change or remove what they load.
"""

import atexit
import os
import platform
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from hatch_kernels.core.errors import KernelError
from hatch_kernels.core.text import file_name
from hatch_kernels.runtime.cache import default_cache

_homes: dict[tuple[int, bool], Path] = {}


def prefix() -> str:
    """How the folders of this machine's processes begin. The owner's pid comes next."""
    return f"kcache-{file_name(platform.node())[:24]}-"


def new_folder(files: Mapping[str, bytes] | None = None) -> Path:
    """A folder with these files in it, which lasts until the process exits."""
    errors = []
    for in_cache in (False, True):
        try:
            folder = Path(tempfile.mkdtemp(dir=_home(in_cache)))
            for name, data in (files or {}).items():
                (folder / name).write_bytes(data)
        except OSError as error:
            errors.append(str(error))
        else:
            return folder
    raise KernelError(
        f"Loading a kernel takes a file, and neither the temporary folder nor the cache can be written "
        f"({'; '.join(errors)}). Set KCACHE_DIR to a folder that can."
    )


def _home(in_cache: bool) -> Path:
    pid = os.getpid()
    home = _homes.get((pid, in_cache))
    if home is None or not home.is_dir():
        parent = _folder_in_cache() if in_cache else None
        home = _homes[pid, in_cache] = Path(tempfile.mkdtemp(prefix=f"{prefix()}{pid}-", dir=parent))
        atexit.register(_remove, home, pid)
    return home


def _folder_in_cache() -> Path:
    cache = default_cache()
    if cache is None or cache.distrust():
        raise OSError("there is no cache that can be trusted")
    cache.make(cache.home)
    return cache.home


def _remove(home: Path, owner: int) -> None:
    if os.getpid() == owner:  # A child of fork inherits its parent's exit handlers.
        shutil.rmtree(home, ignore_errors=True)
