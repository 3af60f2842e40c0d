"""File locks that save work. Nothing depends on one for its correctness, so failing to get one is never an error."""

import contextlib
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hatch_kernels.runtime.notices import say

if TYPE_CHECKING:
    from filelock import BaseFileLock

HOLDER_SUFFIX = ".holder"
_SECONDS_IN_SILENCE = 30.0


@contextlib.contextmanager
def holding(path: Path, waiting_for: str, timeout: float, *, quiet: bool = False) -> Iterator[None]:
    holder, pid = path.with_suffix(HOLDER_SUFFIX), os.getpid()
    lock = _acquire(path, timeout, None if quiet else waiting_for)
    if lock is None:
        yield
        return
    try:
        if not quiet:
            with contextlib.suppress(OSError):
                holder.write_text(f"process {pid} on {platform.node()}", encoding="utf-8")
        yield
    finally:
        if os.getpid() == pid:  # A child of fork does not own it.
            with contextlib.suppress(OSError):
                holder.unlink()
            with contextlib.suppress(OSError):
                lock.release()


def is_held(path: Path) -> bool:
    import filelock

    try:
        with filelock.FileLock(path, blocking=False):
            return False
    except OSError as error:
        return isinstance(error, filelock.Timeout)


def _acquire(path: Path, timeout: float, waiting_for: str | None) -> "BaseFileLock | None":
    try:
        import filelock  # It takes longer to import than a whole run takes to load from a wheel.

        lock = filelock.FileLock(path, thread_local=False)
        silence = min(_SECONDS_IN_SILENCE, timeout / 2)
        for seconds, message in (
            (silence, "Waiting for {}, which is compiling {}."),
            (timeout - silence, "Gave up waiting for {} (KCACHE_LOCK_TIMEOUT). Compiling {} without it."),
        ):
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(timeout=seconds)
                return lock
            if waiting_for:
                say(message.format(_holder_of(path), waiting_for))
    except (ImportError, OSError, NotImplementedError, RuntimeError):
        pass  # This file system has no locks, or this process was forked with the lock in hand.
    return None


def _holder_of(path: Path) -> str:
    try:
        return path.with_suffix(HOLDER_SUFFIX).read_text(encoding="utf-8", errors="replace")[:200]
    except OSError:
        return "another process"
