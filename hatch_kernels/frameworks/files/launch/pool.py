"""Threads that help whoever launches a kernel.

A launch may take less time than an executor needs to hand over a job, and executors take no jobs at exit.
"""

import contextlib
import os
import queue
import threading
from collections.abc import Callable

_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_helpers: list[threading.Thread] = []


def cores() -> int:
    return len(os.sched_getaffinity(0))


def share(work: Callable[[], None], helpers: int) -> None:
    """Run ``work`` here, and on up to so many other threads if they are free before it is over. It must not raise."""
    with contextlib.suppress(RuntimeError):  # No more threads can start.
        while len(_helpers) < helpers:
            thread = threading.Thread(target=_help, name="hatch-kernels", daemon=True)
            thread.start()
            _helpers.append(thread)
    tickets = [threading.Lock() for _ in _helpers[:helpers]]
    unclaimed = list(tickets)

    def join_in() -> None:
        with unclaimed.pop():
            if not over:
                work()

    over = False
    try:
        for _ in tickets:
            _jobs.put(join_in)
        work()
    finally:
        over = True
        for ticket in tickets:
            ticket.acquire()
            ticket.release()


def _help() -> None:
    while True:
        _jobs.get()()


def _after_fork() -> None:
    """A child has none of its parent's threads."""
    global _jobs
    _jobs = queue.SimpleQueue()
    _helpers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
