"""What runs inside a watched process. As a program, it finds the modules that need no warm-up."""

import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from hatch_kernels.common import documents
from hatch_kernels.common.errors import KernelError
from hatch_kernels.common.import_hook import when_imported
from hatch_kernels.core import adapters
from hatch_kernels.core.protocols import Watcher
from hatch_kernels.pipeline import hiding, notes
from hatch_kernels.pipeline.checker import Checker
from hatch_kernels.pipeline.plan import Plan
from hatch_kernels.pipeline.planner import Planner
from hatch_kernels.pipeline.recorder import Recorder
from hatch_kernels.pipeline.simulated import Teller
from hatch_kernels.pipeline.work_folder import WorkFolder
from hatch_kernels.simulation import detector, libraries
from hatch_kernels.simulation.gpu import SimulatedGpu, plug_in

_MAX_ERROR_LENGTH = 300


def start(plan_file: str) -> None:
    """Have each adapter report to this process's watcher, once its framework is imported."""
    plan = _read_plan(plan_file)
    if not plan.shows_own_devices:
        hiding.keep_hidden(from_the_program=not plan.simulated)
    watcher = _start_watcher(plan)
    if plan.tree:
        sys.meta_path.insert(0, _WheelFirst(plan.tree, plan.top_level))
    if plan.tells_imports:
        sys.meta_path.insert(0, _ImportTeller(WorkFolder(plan.folder)))
    for name in adapters.names():
        when_imported(name, lambda name: adapters.get(name).watch(watcher))


class _WheelFirst:
    """Imports the wheel's top-level names from the unpacked wheel.

    Python puts the working folder first on its path, and a project's sources lack what its build
    has made.
    """

    def __init__(self, tree: str, names: Sequence[str]) -> None:
        self._tree = tree
        self._names = names

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._names:
            return None
        found = PathFinder.find_spec(name, [self._tree])
        if found and found.loader:  # A namespace package has none, and other folders add to it.
            return found
        return None


class _ImportTeller:
    """Tells the build of each top-level name as it is sought, since a process may end abruptly."""

    def __init__(self, folder: WorkFolder) -> None:
        self._folder = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if path is None and name not in sys.stdlib_module_names:
            self._folder.tell(notes.Sought(name))


def _read_plan(path: str) -> Plan:
    return documents.load(Plan, Path(path).read_bytes())


def _start_watcher(plan: Plan) -> Watcher:
    """Return the watcher that the plan asks for, with any simulated GPU plugged in."""
    if plan.recording:
        return Recorder(plan)
    audience: Planner | Checker = Planner(plan)
    if plan.checking:
        audience = Checker(plan)
    if plan.simulated:
        gpu = SimulatedGpu(plan.simulated, plan.driver, audience)
        plug_in(gpu)
        detector.install(gpu)
        libraries.connect(gpu)
        atexit.register(_end_quickly, plan, audience)
    return audience


def _end_quickly(plan: Plan, teller: Teller) -> None:
    """Skip the last garbage collections, a third of a run, between a command's first and last run.

    They call finalizers. So they are kept in those two runs, in each process that the command
    starts, and where a file has been left open.
    """
    if os.getppid() == plan.parent and teller.will_run_again() and not _is_writing_a_file():
        gc.freeze()


def _is_writing_a_file() -> bool:
    writers = {io.BufferedWriter, io.BufferedRandom}
    return any(type(each) in writers and not each.closed for each in gc.get_objects())


def _import_each(names: Sequence[str], folder: WorkFolder) -> None:
    for name in names:
        folder.tell(notes.Importing(name))
        try:
            importlib.import_module(name)
        except BaseException as error:  # A script among the modules may call exit().
            first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
            folder.tell(notes.ImportFailed(name, first_line[:_MAX_ERROR_LENGTH]))
    folder.tell(notes.ImportsDone())


def _plan_modules(plan: Plan) -> None:
    planner = Planner(plan)
    for adapter in adapters.every():
        for module, origin in adapter.find(plan.files):
            asked: list[int | None] = []
            if origin == "file":  # It is there to be shipped, so it counts as used.
                asked = [None]
            try:
                planner.add_module(module, origin, asked)
            except Exception as error:
                raise KernelError(f"{module.names[0]} does not compile: {error}") from error


def _search(plan: Plan) -> None:
    folder = WorkFolder(plan.folder)
    _import_each(plan.imports, folder)
    try:
        _plan_modules(plan)
    except KernelError as error:
        folder.tell(notes.SearchFailed(str(error)))


if __name__ == "__main__":
    _search(_read_plan(sys.argv.pop()))
