"""Sparing the garbage collector the objects that kernel libraries make while they are imported.

They make millions, nearly all of which last, and each full collection visits them all again: a third of a warm start.
Freezing and unfreezing moves them to the oldest generation unvisited, and leaves every setting as it was. What garbage
is among them goes in the next full collection.
"""

import gc
import os
import sys

# Python 3.12 freezes a few hundred objects by itself. A program that does so freezes tens of thousands.
_FROZEN_BY_PYTHON = 2000
_left_alone = False
_first_steps = iter(range(200, 0, -1))


def skip_new_objects() -> None:
    global _left_alone
    if os.environ.get("KCACHE_GC_FREEZE") == "1":
        gc.freeze()
    elif _left_alone or gc.get_freeze_count() > _FROZEN_BY_PYTHON:
        _left_alone = True
    else:
        gc.freeze()
        gc.unfreeze()


def skip_new_objects_if_starting() -> None:
    """Imports and a program's first steps end. A loop that makes kernels may not, and needs its garbage collected."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    caller = frame.f_back
    if (caller and caller.f_code.co_filename == "<frozen importlib._bootstrap>") or next(_first_steps, 0):
        skip_new_objects()


class Paused:
    """No collections for a while. For work that is known to end, such as a framework's own import."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._was_enabled:
            skip_new_objects()
            gc.enable()
