"""Telling the user something without ever stopping their program."""

import contextlib
import sys
import warnings

from hatch_kernels.core.text import printable

_said: set[object] = set()


class KernelWarning(UserWarning):
    """The program works, but compiles more than it should."""


def warn_once(topic: object, message: str) -> None:
    if topic in _said:
        return
    _said.add(topic)
    try:
        warnings.warn_explicit(printable(message), KernelWarning, "hatch-kernels", 0, "hatch_kernels")
    except KernelWarning:  # Warnings are errors here, and the program worked without us.
        say(message)


def say(message: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        print(f"hatch-kernels: {printable(message)}", file=sys.stderr, flush=True)
