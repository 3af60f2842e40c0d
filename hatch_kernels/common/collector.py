"""Sparing the garbage collector the objects that kernel libraries make as they start.

They make millions, nearly all of which last, and each full collection visits them all again: a
third of a warm start. Freezing and unfreezing moves them to the oldest generation, and leaves every
setting as it was.

That also moves the program's own objects, and puts off the collection that would free those that
die. So young garbage is collected first, a definition that runs again moves nothing, and all of it
ends once memory has grown by more than the definitions account for.
"""

from __future__ import annotations

import _thread
import gc
import os
import time

from hatch_kernels.common.switches import is_on

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# Python 3.12 freezes a few hundred objects by itself, and a program that freezes has many more.
_FROZEN_BY_PYTHON = 2000
#: Memory may grow by this much for each definition, and beside that by this share.
_BYTES_A_DEFINITION = 150_000
_GROWTH = 0.25
#: A collection that frees this share of memory has found much.
_GARBAGE = 0.1
_SECONDS_BETWEEN_LOOKS = 0.005


class _Start:
    """The time in which a process defines its kernels."""

    def __init__(self) -> None:
        self.has_ended = False
        self.found_garbage = False
        self.places: set[tuple[str, int]] = set()
        self.memory_limit = 0.0
        self.next_look = 0.0

    def has_outgrown_its_limit(self) -> bool:
        if time.monotonic() < self.next_look:
            return False
        self.next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        memory = memory_in_use()
        self.memory_limit = self.memory_limit or memory * (1 + _GROWTH)
        return not 0 < memory <= self.memory_limit + len(self.places) * _BYTES_A_DEFINITION


_start = _Start()


def note_definition(code: CodeType) -> None:
    """Move what a kernel's definition made to the oldest generation, if that is safe."""
    place = (code.co_filename, code.co_firstlineno)
    if _start.has_ended or place in _start.places or not gc.isenabled():
        return
    _start.places.add(place)
    if _start.has_outgrown_its_limit():
        _start.has_ended = True
        before = memory_in_use()
        gc.collect()
        _start.found_garbage = memory_in_use() < before * (1 - _GARBAGE)
    else:
        gc.collect(1)
        _skip_new_objects()


def has_found_garbage() -> bool:
    """Return whether the program has been seen to make much garbage between its definitions.

    New objects are what sets off a collection, so making fewer would keep that garbage for longer.
    """
    return _start.found_garbage


def allow_growth(since: int) -> None:
    """Count memory's growth from ``since`` as no garbage, as after a device has been started."""
    if _start.memory_limit:
        _start.memory_limit += max(0, memory_in_use() - since)


def memory_in_use(process: int | str = "self") -> int:
    """Return a process's bytes of memory, less its mapped libraries, or 0 if that is unknown."""
    try:
        with open(f"/proc/{process}/statm", "rb", buffering=0) as file:
            _, resident, shared, *_ = file.read(100).split()
    except OSError:
        return 0
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


class Paused:
    """Stops collections for a block, unless another thread could make garbage meanwhile."""

    def __enter__(self) -> None:
        self._pauses = gc.isenabled() and not _thread._count()
        if self._pauses:
            gc.collect(1)
            gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._pauses:
            try:
                _skip_new_objects()  # First, or the next new object would have them all visited.
            finally:
                gc.enable()


def _skip_new_objects() -> None:
    if is_on("KCACHE_GC_FREEZE"):
        gc.freeze()
    elif gc.get_freeze_count() > _FROZEN_BY_PYTHON:
        _start.has_ended = True
    else:
        gc.freeze()
        gc.unfreeze()
