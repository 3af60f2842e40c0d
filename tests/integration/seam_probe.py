"""Makes each function of ours that a Warp program calls raise, in turn, each time in a new fork.

Usage: seam_probe.py PROGRAM     It prints JSON: for each function, the program's result, the warnings and the trace.
"""

import json
import os
import runpy
import shutil
import sys
import warnings
from pathlib import Path

import warp as wp
from warp._src import context

import hatch_kernels.runtime.activation

#: These stand between the program and all the rest, and are what catches.
GUARDS = ("activate", "_without_harm", "guard.<locals>", "install.<locals>.load", "_Finder", "_Loader", "__getattr__")
GUARDS += ("_Attribute.__get__", "_Attribute.__set__")


def run_program():
    return runpy.run_path(sys.argv[1], run_name="program")["RESULT"]


def attempt(seam):
    """Run the program under the loader, with the first call of a seam raising."""
    called = {}

    def watch(frame, event, argument):
        path, name = frame.f_code.co_filename, frame.f_code.co_qualname
        is_function = frame.f_code.co_flags & 1 and not name.endswith(">")
        if "/hatch_kernels/" in path and is_function and not name.startswith(GUARDS):
            place = f"{path.rpartition('/hatch_kernels/')[2]}:{name}"
            called[place] = None
            if place == seam:
                raise ZeroDivisionError(seam)

    trace = Path(os.environ["KCACHE_TRACE"])
    trace.write_text("")
    shutil.rmtree(os.environ["KCACHE_DIR"], ignore_errors=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sys.settrace(watch)
        try:
            hatch_kernels.activate("pkg")
            value = run_program()
        except Exception as error:
            value = repr(error)
        sys.settrace(None)
    said = [str(each.message) for each in caught if each.filename == "hatch-kernels"]
    sources = [json.loads(line)["source"] for line in trace.read_text().splitlines()]
    return {"result": value, "warnings": said, "sources": sources, "called": list(called)}


def in_a_fork(seam):
    answer = Path("answer.json")
    answer.unlink(missing_ok=True)
    if pid := os.fork():
        os.waitpid(pid, 0)
        return json.loads(answer.read_text())
    try:
        answer.write_text(json.dumps(attempt(seam)))
    finally:
        os._exit(0)


wp.config.log_level = wp.LOG_WARNING
plain = run_program()  # Fills Warp's cache, and makes the folder in which the forks share a precompiled header.
for name in ("program", "shipped"):
    context.user_modules.pop(name, None)
for module in Path(hatch_kernels.__file__).parent.glob("frameworks/warp/**/[a-z]*.py"):
    __import__(".".join(module.with_suffix("").parts[module.parts.index("hatch_kernels") :]))
usual = in_a_fork(None)
answers = {seam: in_a_fork(seam) | {"called": None} for seam in usual["called"]}
print("RESULT", json.dumps({"plain": plain, "usual": usual, "seams": answers}))
