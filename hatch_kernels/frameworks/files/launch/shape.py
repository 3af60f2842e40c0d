"""A launch's grid and block. The limits are CUDA's on every device, so that what runs on one runs on the other."""

import math
import operator
from dataclasses import dataclass
from typing import Any

from hatch_kernels.core.errors import SettingsError
from hatch_kernels.frameworks.files.launch.abi import MAX_SHARED_MEMORY, MAX_THREADS

Extents = tuple[int, int, int]


@dataclass(frozen=True)
class Shape:
    grid: Extents
    block: Extents
    #: Bytes of dynamic shared memory.
    shared_memory: int

    @classmethod
    def of(cls, grid: object, block: object, shared_memory: Any = 0) -> "Shape":
        threads = _extents("block", block, 1, (MAX_THREADS, MAX_THREADS, 64))
        if math.prod(threads) > MAX_THREADS:
            raise SettingsError(f"A block has at most {MAX_THREADS} threads, and {threads} makes {math.prod(threads)}.")
        if not (hasattr(shared_memory, "__index__") and 0 <= shared_memory <= MAX_SHARED_MEMORY):
            raise SettingsError(f"shared_memory must be from 0 to {MAX_SHARED_MEMORY} bytes, not {shared_memory!r}.")
        return cls(_extents("grid", grid, 0, (2**31 - 1, 65535, 65535)), threads, int(shared_memory))

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def block_dim(self) -> int | None:
        return self.block[0] if self.block[1:] == (1, 1) else None


def _extents(name: str, value: Any, least: int, limits: Extents) -> Extents:
    try:
        given = [operator.index(each) for each in (value if isinstance(value, tuple | list) else [value])]
    except TypeError:
        given = []
    if not 1 <= len(given) <= 3:
        raise SettingsError(f"{name} must be a whole number or a tuple of one to three, not {value!r}.")
    x, y, z = [*given, 1, 1][:3]
    if not all(least <= extent <= limit for extent, limit in zip(given, limits, strict=False)):
        raise SettingsError(f"{name} must be from {(least,) * 3} to {limits}, not {(x, y, z)}.")
    return x, y, z
