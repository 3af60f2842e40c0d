"""The record of each load: a line in ``KCACHE_TRACE``, and the totals that ``kcache stats`` shows."""

import atexit
import contextlib
import os
import platform
from collections import Counter
from dataclasses import dataclass

from hatch_kernels.core import records
from hatch_kernels.core.errors import FormatError
from hatch_kernels.core.misses import Miss
from hatch_kernels.core.variants import Binary, Source
from hatch_kernels.runtime import environment
from hatch_kernels.runtime.cache import Cache, default_cache
from hatch_kernels.runtime.files import append_line, write_atomically
from hatch_kernels.runtime.notices import warn_once

_FOLD_PAST_BYTES = 100_000

_totals: dict[int, Counter[str]] = {}  # By pid, so that a child of fork does not count its parent's loads again.


@dataclass(frozen=True)
class Load:
    module: str
    identifier: str
    key: str
    block_dim: int | None
    target: str
    source: Source
    #: Why no wheel served it.
    reason: str | None
    advice: str | None
    seconds: float
    host: str
    pid: int


def note(binary: Binary, miss: Miss | None, seconds: float, saved: float) -> None:
    pid = os.getpid()
    if pid not in _totals:
        _totals[pid] = Counter()
        atexit.register(_flush)
    _totals[pid].update({binary.source: 1, "saved_ms" if saved else "jit_ms": round(1000 * (saved or seconds))})

    if path := environment.trace_file():
        spec = binary.spec
        reason, advice = (miss.reason, miss.advice) if miss else (None, None)
        what = (spec.module, spec.identifier, spec.key, spec.block_dim, binary.target, binary.source)
        try:
            append_line(path, records.dump(Load(*what, reason, advice, round(seconds, 6), platform.node(), pid)))
        except OSError as error:
            warn_once("trace", f"KCACHE_TRACE cannot be written: {error}")


def read_totals(cache: Cache) -> Counter[str]:
    totals: Counter[str] = Counter()
    with contextlib.suppress(FormatError):
        for line in records.read_limited(cache.statistics, 100 * _FOLD_PAST_BYTES).splitlines():
            with contextlib.suppress(FormatError):
                totals.update(records.decode(dict[str, int], records.parse(line)))
    return totals


def _flush() -> None:
    totals, cache = _totals.pop(os.getpid(), None), default_cache()
    if totals and cache and not cache.distrust():
        with contextlib.suppress(OSError):
            cache.make(cache.home)
            append_line(cache.statistics, records.dump(totals))
            if cache.statistics.stat().st_size > _FOLD_PAST_BYTES:
                write_atomically(cache.statistics, records.dump(read_totals(cache)) + b"\n")
