"""The runs that find a project's modules: its warm-ups, real and simulated, and its imports."""

import math
import os
import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hatch_kernels.common.decoding import decode
from hatch_kernels.common.errors import BuildError
from hatch_kernels.core import adapters
from hatch_kernels.core.backend import kinds
from hatch_kernels.core.groups import kinds_of, models_of, supports
from hatch_kernels.core.models import Model
from hatch_kernels.core.protocols import SourceFile
from hatch_kernels.core.targets import Kind
from hatch_kernels.pipeline import children, notes, simulated
from hatch_kernels.pipeline.coordinator import Coordinator
from hatch_kernels.pipeline.notes import Note
from hatch_kernels.pipeline.plan import Plan, matches
from hatch_kernels.pipeline.report import Report
from hatch_kernels.pipeline.tree import is_within, lineage
from hatch_kernels.pipeline.work_folder import WorkFolder

_MAX_IMPORT_SECONDS = 120


@dataclass(frozen=True)
class _Run:
    """How a watched process went."""

    notes: list[Note]
    #: A predicate, such as "ended with exit status 3". It is empty after a success.
    failure: str


class _TimeLimit:
    def __init__(self, seconds: float) -> None:
        self.restart(seconds)

    def restart(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def has_passed(self) -> bool:
        return time.monotonic() > self._end


class Discovery:
    """Starts watched processes in ``root``, and keeps the coordinator going while each runs."""

    def __init__(
        self, plan: Plan, root: Path, timeout: float, coordinator: Coordinator, report: Report
    ) -> None:
        self._plan = plan
        self._root = root
        self._timeout = timeout
        self._coordinator = coordinator
        self._report = report
        self._folder = WorkFolder(plan.folder)
        #: Whether the latest warm-up has loaded anything on a simulated device.
        self._used_a_device = False

    def warm_up(self, command: Sequence[str]) -> None:
        """Run a command on each simulated kind of device, then as it is for the kinds that remain.

        Raises:
            BuildError: It failed, with a simulated device and without.
        """
        covered = []
        self._used_a_device = False
        for kind, models in _models_to_simulate(self._plan).items():
            if self._simulate(command, models):
                covered.append(kind)
        remaining = kinds_of(self._plan.every_spelling).difference(covered)
        if not remaining:
            return
        shown = shlex.join(command)
        self._report.say(f"Running {shown}")
        run = self._run(command, replace(self._plan, skipped_kinds=tuple(covered)))
        if not run.failure:
            return
        if not covered or not self._used_a_device:
            raise BuildError(f"The warm-up `{shown}` {run.failure}:\n{self._output()}")
        self._report.kinds_not_run |= remaining
        self._report.gap(
            f"`{shown}` seems to need a GPU: without one it {run.failure}, so kernels for "
            f"{', '.join(sorted(remaining))} may be missing. Give the processor a warm-up of its "
            f"own, or leave it out of `targets`. It ended with:\n{self._last_lines()}"
        )

    def import_and_scan(self, files: Sequence[SourceFile]) -> None:
        """Find the modules that need no warm-up. An import that ends or hangs the run is skipped.

        Raises:
            BuildError: The run failed outside any import.
        """
        imports = _worth_importing(files, self._plan.exclude)
        self._report.say(f"Looking through {len(files)} files")
        command = ["-P", "-m", "hatch_kernels.pipeline.watched", str(self._folder.plan)]
        while True:
            plan = replace(self._plan, imports=tuple(imports), files=tuple(files))
            run = self._run(command, plan, _MAX_IMPORT_SECONDS)
            culprit = _unfinished_import(run.notes)
            if run.failure and not culprit:
                raise BuildError(f"The search for modules {run.failure}:\n{self._output()}")
            if not culprit:
                return
            failure = run.failure or "ended the process"
            self._report.gap(f"{culprit} is skipped, as importing it {failure}.")
            imports = [name for name in imports if not is_within(name, culprit)]

    def _simulate(self, command: Sequence[str], models: Sequence[Model]) -> bool:
        """Run a command on each model that it can tell from those that it has run on.

        Return whether every run reached its end.
        """
        other_kinds = tuple(kind for kind in kinds() if kind != models[0].target.kind)
        plan = replace(
            self._plan, skipped_kinds=other_kinds, models=tuple(models), shows_own_devices=False
        )
        all_ended = True
        left = list(models)
        while left:
            model = left[0]
            self._report.say(f"Running {shlex.join(command)} on a simulated {model}")
            run = self._run(command, replace(plan, simulated=model))
            self._report_gaps(run, shlex.join(command), model)
            all_ended = all_ended and not run.failure
            read = simulated.properties_read(run.notes)
            left = [other for other in left if not other.agrees_with(model, read)]
            plan = replace(plan, models_left=tuple(left), parent=os.getpid())
        return all_ended

    def _report_gaps(self, run: _Run, shown: str, model: Model) -> None:
        """Say what a simulated run could not show."""
        not_shown = simulated.paths_not_shown(run.notes, shown)
        for message in [*not_shown, *simulated.guesses(run.notes, shown)]:
            self._report.gap(message)
        if run.failure:
            self._report.gap(
                f"On a simulated {model}, `{shown}` stopped early: it {run.failure}. "
                "Its run on the processor stands in, so kernels that only a GPU reaches may be "
                "missing. `kcache record` on a real GPU covers them. "
                f"It ended with:\n{self._last_lines()}"
            )
        if notes.DeviceUsed() in run.notes:
            self._used_a_device = True
        elif notes.ProcessorUsed() in run.notes and not (run.failure or not_shown):
            self._report.gap(
                f"`{shown}` ran all its kernels on the processor, although it had a simulated GPU, "
                "so kernels that only a GPU reaches may be missing. Let it choose the GPU."
            )

    def _run(self, command: Sequence[str], plan: Plan, seconds: float | None = None) -> _Run:
        """Run a watched process. Each import that it announces gets a time limit of its own."""
        heard: list[Note] = []
        limit = _TimeLimit(seconds or self._timeout)

        def poll() -> bool:
            for note in self._coordinator.poll():
                heard.append(note)
                if isinstance(note, notes.Importing):
                    limit.restart(min(self._timeout, _MAX_IMPORT_SECONDS))
                elif isinstance(note, notes.ImportsDone):
                    limit.restart(math.inf)
            return limit.has_passed()

        environment = children.child_environment(plan)
        log = self._folder.output
        status = children.run_in_background(command, self._root, environment, log, poll)
        poll()
        return _Run(heard, children.describe_failure(status, limit.seconds))

    def _output(self) -> str:
        return children.tail(self._folder.output)

    def _last_lines(self) -> str:
        return children.last_lines(self._folder.output)


def _models_to_simulate(plan: Plan) -> dict[Kind, list[Model]]:
    """Return the wanted models that an adapter can simulate and compile for, by their kind."""
    by_kind: dict[Kind, list[Model]] = {}
    for name, toolchain in plan.toolchains.items():
        adapter = adapters.get(name)
        if not adapter.simulates_gpu:
            continue
        for model in models_of(plan.every_spelling, toolchain):
            kind = model.target.kind
            if kind in adapter.kinds and supports(toolchain, model.target):
                by_kind.setdefault(kind, []).append(model)
    return {kind: list(dict.fromkeys(models)) for kind, models in by_kind.items()}


def _unfinished_import(heard: Iterable[Note]) -> str | None:
    """Return the Python module that a run was importing when it ended, if any."""
    current = None
    for note in heard:
        if isinstance(note, notes.Importing):
            current = note.module
        elif isinstance(note, notes.ImportsDone):
            current = None
    return current


def _worth_importing(files: Sequence[SourceFile], exclude: Sequence[str]) -> list[str]:
    """Return the Python modules that mention a framework, each after its packages.

    In that order, a package that hangs is the one that is blamed.
    """
    every_adapter = adapters.every()
    names = set()
    for file in files:
        if not _is_importable(file) or matches([file.name], exclude):
            continue
        source = decode(Path(file.path).read_bytes())
        if any(adapter.worth_importing(source) for adapter in every_adapter):
            names.update(lineage(file.name))
    return sorted(names)


def _is_importable(file: SourceFile) -> bool:
    parts = file.name.split(".")
    has_valid_name = all(map(str.isidentifier, parts)) and parts[-1] != "__main__"
    return has_valid_name and file.path.endswith(".py")
