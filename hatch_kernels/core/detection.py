"""The registries of target detectors, normalizers and execution normalizers. The latest entry is asked first."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from hatch_kernels.core import hardware
from hatch_kernels.core.errors import SettingsError
from hatch_kernels.core.targets import GROUPS, Target, parse_spellings

Detector = Callable[[], object]
Normalizer = Callable[[Any], object]
ExecutionNormalizer = Callable[[Target, str], object]
F = TypeVar("F")

_detectors: dict[str, Detector] = {"cpu": hardware.detect_cpu, "cuda": hardware.detect_cuda}
_normalizers: dict[str, Normalizer] = {}
_execution_normalizers: dict[str, ExecutionNormalizer] = {}


def register_target_detector(name: str, detect: Detector, override: bool = False) -> Detector:
    """Add ``detect()``, which gives a target that this machine has, a list of them, or None."""
    return _register(_detectors, "detector", name, detect, override)


def register_target_normalizer(name: str, normalize: Normalizer, override: bool = False) -> Normalizer:
    """Add ``normalize(value)``, which gives the spelling of a value that it knows, or None."""
    return _register(_normalizers, "normalizer", name, normalize, override)


def register_target_execution_normalizer(
    name: str, normalize: ExecutionNormalizer, override: bool = False
) -> ExecutionNormalizer:
    """Add ``normalize(target, backend)``, which gives the target that this backend should run instead, or None."""
    return _register(_execution_normalizers, "execution normalizer", name, normalize, override)


def _register(registry: dict[str, F], what: str, name: str, function: F, override: bool) -> F:
    if not callable(function):
        raise SettingsError(f"The target {what} {name!r} must be callable, not {type(function).__name__}.")
    if name in registry and not override:
        raise SettingsError(f"A target {what} is already named {name!r}. Pass override=True to replace it.")
    registry[name] = function
    return function


def list_target_detectors() -> list[str]:
    """The detectors' names, in the order in which they are asked."""
    return list(reversed(_detectors))


def normalize(value: object) -> list[str]:
    """The targets and groups that a value spells."""
    if isinstance(value, list | tuple):
        return [spelling for item in value for spelling in normalize(item)]
    answers = (normalizer(value) for normalizer in reversed(_normalizers.values()))
    value = next((answer for answer in answers if answer is not None), value)
    return [spelling for item in (value if isinstance(value, list | tuple) else [value]) for spelling in _spell(item)]


def _spell(value: object) -> list[str]:
    if isinstance(value, Target):
        return [value]
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise SettingsError(f"{value!r} is not a target. Targets are text, such as 'sm_90' or 'cpu'.")
    return parse_spellings(str(value))


def detected_targets() -> Iterator[Target]:
    for detect in reversed(_detectors.values()):
        for found in normalize(detect() or []):
            yield found if isinstance(found, Target) else Target(found)


def auto_detect_target() -> Target:
    """The first target that a detector finds: a GPU if there is one, else the processor's level."""
    return next(detected_targets(), Target("cpu"))


def determine_target(target: object = "auto") -> Target:
    """The one target that a value means on this machine. ``cuda`` is its first GPU."""
    spellings = normalize(target)
    if spellings == ["auto"]:
        return auto_detect_target()
    if spellings == ["cuda"]:
        if gpu := next((found for found in detected_targets() if found.kind == "cuda"), None):
            return gpu
        raise SettingsError("The target 'cuda' needs a GPU, and none was found. Name one, such as 'sm_90'.")
    if len(spellings) != 1 or spellings[0] in GROUPS:
        raise SettingsError(f"{target!r} is not a single target. Name one, such as 'sm_90' or 'cpu'.")
    return spellings[0] if isinstance(spellings[0], Target) else Target(spellings[0])


def normalize_target_for_execution(target: object, backend: str) -> Target:
    """The target that the adapter named ``backend`` runs when it is asked for ``target``."""
    determined = determine_target(target)
    for normalizer in reversed(_execution_normalizers.values()):
        if (answer := normalizer(determined, backend)) is not None:
            return determine_target(answer)
    return determined
