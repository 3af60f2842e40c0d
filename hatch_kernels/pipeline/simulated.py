"""What the watchers of a simulated run share, and what a build or a check makes of their notes."""

from collections.abc import Iterable

from hatch_kernels.core.models import Property
from hatch_kernels.pipeline import notes
from hatch_kernels.pipeline.notes import Note
from hatch_kernels.pipeline.plan import Plan, matches
from hatch_kernels.pipeline.work_folder import WorkFolder


class Teller:
    """Passes on what a program learns of the simulated device, and what it cannot."""

    def __init__(self, plan: Plan) -> None:
        self.simulated_arch: int | None = None
        if plan.simulated:
            self.simulated_arch = plan.simulated.arch
        self._plan = plan
        self._folder = WorkFolder(plan.folder)
        self._told: set[bytes] = set()
        #: The properties that this process has read so far.
        self._read: frozenset[Property] = frozenset()

    def was_read(self, name: Property) -> None:
        """Take note that the program has read a property of the simulated device."""
        if name not in self._read:
            self._read |= {name}
            self._tell_once(notes.PropertyRead(name))

    def arch_was_read(self) -> None:
        """Take note that the program has read the simulated architecture."""
        self.was_read("arch")

    def unknown(self, what: str) -> None:
        """Have the report name something that the simulation guessed."""
        self._tell_once(notes.Guessed(what))

    def wants_every_form(self, argument: str) -> bool:
        """Return whether ``specialize`` names an argument, and tell the build which globs do."""
        globs = [glob for glob in self._plan.specialize if matches([argument], [glob])]
        for glob in globs:
            self._tell_once(notes.Specialized(glob))
        return bool(globs)

    def cannot_show(self, problem: str, advice: str) -> None:
        """Have the report say why this run cannot take the program's path on such a device."""
        self._tell_once(notes.NotShown(problem, advice))

    def will_run_again(self) -> bool:
        """Return whether the program has told its device from one that it has yet to run on."""
        model = self._plan.simulated
        assert model
        return not all(other.agrees_with(model, self._read) for other in self._plan.models_left)

    def _tell_once(self, note: Note) -> None:
        line = notes.to_line(note)
        if line not in self._told:
            self._told.add(line)
            self._folder.tell(note)


def properties_read(heard: Iterable[Note]) -> set[Property]:
    """Return the properties that any of a run's processes read."""
    return {note.name for note in heard if isinstance(note, notes.PropertyRead)}


def paths_not_shown(heard: Iterable[Note], shown: str) -> list[str]:
    """Return a message for each reason why the run of a command could not show its GPU path."""
    return [
        f"`{shown}` could not show its GPU path: {note.problem}. {note.advice}"
        for note in dict.fromkeys(each for each in heard if isinstance(each, notes.NotShown))
    ]


def guesses(heard: Iterable[Note], shown: str) -> list[str]:
    """Return a message for each thing that the run of a command could not know."""
    return [
        f"With no GPU, `{shown}` could not know {what}. Kernels that depend on that may be "
        "missing. `kcache record` on a real GPU covers them."
        for what in sorted({note.what for note in heard if isinstance(note, notes.Guessed)})
    ]
