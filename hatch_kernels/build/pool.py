"""Compiling wanted variants on every core, the longest first, while more are still being found."""

import itertools
import os
import queue
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hatch_kernels.build.plan import Spool, Wanted
from hatch_kernels.core import records
from hatch_kernels.core.adapter import Recipe
from hatch_kernels.runtime import entries
from hatch_kernels.runtime.cache import default_cache
from hatch_kernels.runtime.files import write_atomically
from hatch_kernels.runtime.worker import Worker


@dataclass(frozen=True)
class Outcome:
    wanted: Wanted
    error: str | None = None


class Pool:
    def __init__(self, size: int, spool: Spool, first_on_path: Sequence[str]) -> None:
        self.outstanding = 0
        self._size, self._spool, self._first_on_path = size, spool, first_on_path
        self._jobs: queue.PriorityQueue[tuple[float, int, Wanted | None]] = queue.PriorityQueue()
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._order = itertools.count()
        self._threads: list[threading.Thread] = []
        self._workers: set[Worker] = set()
        self._closing = False
        self._lock = threading.Lock()

    def submit(self, wanted: Wanted) -> None:
        assert wanted.recipe
        # Source length stands for the time. What is bound to one architecture links libraries, and takes longest.
        cost = os.path.getsize(wanted.recipe) + (0 if ".any." in Path(wanted.recipe).name else 10**6)
        self.outstanding += 1
        self._jobs.put((-cost, next(self._order), wanted))
        if len(self._threads) < min(self._size, self.outstanding):
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()

    def outcomes(self, wait: float = 0) -> Iterator[Outcome]:
        while self.outstanding:
            try:
                outcome = self._outcomes.get(timeout=wait)
            except queue.Empty:
                return
            self.outstanding -= 1
            yield outcome

    def close(self) -> None:
        with self._lock:
            self._closing = True
            for worker in self._workers if self.outstanding else ():
                worker.kill()
        for _ in self._threads:
            self._jobs.put((float("-inf"), next(self._order), None))
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        worker = None
        while wanted := self._jobs.get()[2]:
            spent = True
            try:
                with self._lock:
                    if self._closing:
                        break
                    worker = worker or Worker(self._first_on_path)
                    self._workers.add(worker)
                spent = self._compile(worker, wanted)
                self._outcomes.put(Outcome(wanted))
            except Exception as error:  # The coordinator waits for every job's outcome.
                self._outcomes.put(Outcome(wanted, str(error) or repr(error)))
            if worker and spent:
                self._retire(worker)
                worker = None
        if worker:
            self._retire(worker)

    def _compile(self, worker: Worker, wanted: Wanted) -> bool:
        """Gives whether the worker is spent: linking libraries changes what its compiler makes of later modules."""
        recipe = records.decode(Recipe, records.parse(Path(wanted.recipe or "").read_bytes()))
        [(binary, seconds)] = worker.compile(recipe, [wanted.target])
        if cache := default_cache():
            cache.store(binary, seconds)
        write_atomically(self._spool.binary(wanted.spec.key, wanted.target), entries.encode(binary, seconds))
        return recipe.arch is not None

    def _retire(self, worker: Worker) -> None:
        worker.close()
        with self._lock:
            self._workers.discard(worker)
