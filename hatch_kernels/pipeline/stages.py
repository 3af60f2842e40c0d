"""Discover, plan, compile: from settings to binaries. Every way of building goes through here."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from hatch_kernels.common import variables
from hatch_kernels.common.errors import BuildError
from hatch_kernels.core.detection import detected_devices
from hatch_kernels.core.groups import kinds_of
from hatch_kernels.core.protocols import SourceFile
from hatch_kernels.core.targets import AUTO
from hatch_kernels.core.variants import Spec
from hatch_kernels.pipeline import releases, sharing
from hatch_kernels.pipeline.coordinator import Coordinator
from hatch_kernels.pipeline.discovery import Discovery
from hatch_kernels.pipeline.other_pythons import OtherPythons
from hatch_kernels.pipeline.plan import Plan
from hatch_kernels.pipeline.replay import replay
from hatch_kernels.pipeline.report import Report
from hatch_kernels.pipeline.setting_types import WAYS_TO_DISCOVER
from hatch_kernels.pipeline.settings import Settings, job_count
from hatch_kernels.pipeline.toolchains import Toolchains
from hatch_kernels.pipeline.tree import Tree
from hatch_kernels.pipeline.trials import Foreseen
from hatch_kernels.stores.cache import Cached
from hatch_kernels.stores.store import Held


def compile_kernels(
    settings: Settings, root: Path, tree: Tree | None, work: Path, report: Report
) -> list[Held]:
    """Return the binaries and memos of all the modules that the settings lead to.

    Args:
        settings: What to look for, and what to compile it for.
        root: The project's folder, in which warm-ups run.
        tree: The unpacked wheel, if there is one to search.
        work: A temporary folder. What is returned lies in it.
        report: Gets the progress and the notices.

    Raises:
        BuildError: A run or a compile failed, nothing was found, or a strict build has a gap.
    """
    variables.JOBS.get()  # A wrong value should fail the build before any work is done.
    _check_scripts(settings, root)
    with sharing.shared_build(settings, tree.top_level if tree else (), work):
        pins = releases.as_pins(settings.framework_versions)
        settings = replace(settings, framework_versions=pins)
        other_pythons = OtherPythons(settings, root, tree, work, report)
        results = compile_under_this_python(settings, root, tree, work, report)
        _check_results(_specs_of(results), settings, tree, report)
        if settings.strict:
            report.refuse_gaps()  # The other Pythons' builds would be in vain.
        results = other_pythons.add_to(results)
        if settings.strict:
            report.refuse_gaps()
    return list(results)


def compile_under_this_python(
    settings: Settings,
    root: Path,
    tree: Tree | None,
    work: Path,
    report: Report,
    frameworks: tuple[str, ...] | None = None,
) -> list[Cached]:
    """Do the part of ``compile_kernels`` that one Python does, for some frameworks or for all."""
    results: list[Cached] = []
    for pin, plan in _plans(settings, tree, work):
        plan = replace(plan, frameworks=frameworks)
        with _discovered(pin, plan, settings, root, tree, report) as coordinator:
            found = coordinator.finish()
            if pin and frameworks is None:  # Another Python makes only what is bound to it.
                _check_release(pin, _specs_of(found), settings, tree, report)
        results += found
    return results


def foresee(
    settings: Settings, root: Path, tree: Tree | None, work: Path, report: Report
) -> tuple[list[Foreseen], int]:
    """Return what ``compile_under_this_python`` would, less the compiles, and the number of jobs.

    Raises:
        BuildError: A run or a trial compile failed, or nothing was found.
    """
    jobs = job_count()
    _check_scripts(settings, root)
    foreseen: list[Foreseen] = []
    with sharing.shared_build(settings, tree.top_level if tree else (), work, read_only=True):
        pins = releases.as_pins(settings.framework_versions)
        settings = replace(settings, framework_versions=pins)
        for pin, plan in _plans(settings, tree, work):
            plan = replace(plan, is_dry_run=True)
            with _discovered(pin, plan, settings, root, tree, report) as coordinator:
                found = coordinator.foresee()
                jobs = coordinator.jobs
                if pin:
                    _check_release(pin, [each.spec for each in found], settings, tree, report)
            foreseen += found
    _check_results([each.spec for each in foreseen], settings, tree, report)
    return foreseen, jobs


def _plans(
    settings: Settings, tree: Tree | None, work: Path
) -> Iterator[tuple[Requirement | None, Plan]]:
    """Yield a plan for each release of ``framework-versions``, or one for the environment's."""
    shows_own_devices = AUTO in settings.every_spelling
    settings = _with_detected_targets(settings)
    pins: Sequence[Requirement | None] = releases.applying(settings.framework_versions) or [None]
    for index, pin in enumerate(pins):
        plan = _plan_for(settings, tree, work / f"build-{index}")
        yield pin, replace(plan, shows_own_devices=shows_own_devices)


@contextlib.contextmanager
def _installed(pin: Requirement | None, plan: Plan, report: Report) -> Iterator[Plan]:
    """Give the plan with a framework's release first on its path, and name that in any error."""
    if pin is None:
        yield plan
        return
    report.say(f"Building for {pin}")
    folder = Path(f"{plan.folder}-framework")
    advice = "To leave it out, narrow framework-versions."
    try:
        yield replace(plan, pinned_path=tuple(releases.install(pin, folder)))
    except BuildError as error:
        raise BuildError(f"The build for {pin} failed. {advice}\n{error}") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _plan_for(settings: Settings, tree: Tree | None, folder: Path) -> Plan:
    plan = Plan(
        str(folder),
        targets=settings.spellings,
        names_targets=settings.targets is not None,
        block_dims=settings.block_dims,
        exclude=settings.exclude,
        overrides=settings.overrides,
        specialize=settings.specialize,
        tells_imports=bool(settings.python_versions) or tree is None,
    )
    if tree:
        return replace(plan, tree=str(tree.root), top_level=tuple(tree.top_level))
    return plan


@contextlib.contextmanager
def _discovered(
    pin: Requirement | None,
    plan: Plan,
    settings: Settings,
    root: Path,
    tree: Tree | None,
    report: Report,
) -> Iterator[Coordinator]:
    """Find the modules under one release, and give the coordinator, which is compiling them."""
    needed = releases.framework_of(pin.name) if pin else None
    files = _files_to_search(settings, tree)
    with _installed(pin, plan, report) as plan:
        Path(plan.folder).mkdir()
        toolchains = Toolchains(plan.pinned_path)
        if needed in toolchains.missing:
            raise BuildError(toolchains.missing[needed])
        plan = replace(plan, toolchains=toolchains.found)
        with contextlib.closing(Coordinator(plan, toolchains, report)) as coordinator:
            replay(settings.recordings, root, plan, report)
            discovery = Discovery(plan, root, settings.timeout, coordinator, report)
            for command in settings.warmups_to_run:
                discovery.warm_up(command)
            if files:
                discovery.import_and_scan(files)
            yield coordinator


def _files_to_search(settings: Settings, tree: Tree | None) -> list[SourceFile]:
    if tree is None:
        return []
    files = tree.files_in(settings.packages)
    return [file for file in files if _way_to_find(file) in settings.discover]


def _way_to_find(file: SourceFile) -> str:
    return "import" if file.path.endswith(".py") else "files"


def _check_scripts(settings: Settings, root: Path) -> None:
    for script, *_ in settings.warmups_to_run:
        if not script.startswith("-") and not (root / script).exists():
            advice = "If that is an unpacked sdist, include it there."
            raise BuildError(f"The warm-up {script} is not in {root}. {advice}")


def _with_detected_targets(settings: Settings) -> Settings:
    """Return the settings with this machine's devices in place of ``auto``."""
    if AUTO not in settings.every_spelling:
        return settings
    detected = [device.model or device.target for device in detected_devices()]

    def resolve(spellings: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if spellings is None or AUTO not in spellings:
            return spellings
        place = spellings.index(AUTO)
        return (*spellings[:place], *detected, *spellings[place + 1 :])

    overrides = tuple(replace(each, targets=resolve(each.targets)) for each in settings.overrides)
    return replace(settings, targets=resolve(settings.targets), overrides=overrides)


def _check_release(
    pin: Requirement, specs: Sequence[Spec], settings: Settings, tree: Tree | None, report: Report
) -> None:
    """Fail the build for one release of a framework, if that gets no code."""
    _check_results(specs, settings, tree, report)
    framework = releases.framework_of(pin.name)
    if not any(spec.framework == framework and not spec.topic for spec in specs):
        raise BuildError(f"No kernels of {pin.name} were found.{_notices(report)}")


def _check_results(
    specs: Sequence[Spec], settings: Settings, tree: Tree | None, report: Report
) -> None:
    """Fail a build that has no code, or none for a kind of device that the author named."""
    settings = _with_detected_targets(settings)
    notices = _notices(report)
    code = [spec for spec in specs if not spec.topic]
    if not code:
        raise BuildError(
            f"No kernels were found to compile. The search took in {_searched(settings, tree)}. "
            f"Kernels that are made at run time need a warm-up.{notices}"
        )
    if settings.overrides:
        return
    built = {spec.kind for spec in code} | report.kinds_not_run
    for spelling in settings.targets or ():
        if built.isdisjoint(kinds_of([spelling])):
            raise BuildError(f"No module could be compiled for the target {spelling}.{notices}")


def _specs_of(results: Sequence[Held]) -> list[Spec]:
    return [held.variant.spec for held in results]


def _notices(report: Report) -> str:
    return "".join(f"\n{notice}" for notice in report.notices)


def _searched(settings: Settings, tree: Tree | None) -> str:
    """Return where the build looked for kernels, for a message."""
    places = []
    if tree:
        packages = ", ".join(settings.packages or tree.top_level) or "(none)"
        places.append(f"the packages {packages}")
    places += [f"the run of {' '.join(command)}" for command in settings.warmups_to_run]
    places += [f"the recording {name}" for name in settings.recordings]
    text = "; ".join(places)
    if set(settings.discover) != set(WAYS_TO_DISCOVER):
        text += f", with discover set to {list(settings.discover)}"
    if settings.exclude:
        text += f", leaving out {', '.join(settings.exclude)}"
    return text
