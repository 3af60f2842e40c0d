"""Choosing among the variants that have the right key: a pure function of their attributes and the machine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from hatch_kernels.core import hardware
from hatch_kernels.core.targets import TEGRA, Target, Version
from hatch_kernels.core.variants import Fit

T = TypeVar("T")

# Each family's members, from NVIDIA's table of family-specific compatibility. A family that is not here has one member.
_FAMILIES = ((100, 103, 107), (120, 121))


@dataclass(frozen=True)
class Machine:
    """The device that is to run a binary, and what the program asks of that binary."""

    platform: str
    #: The GPU's compute capability times ten, or 0 for the processor.
    arch: int = 0
    #: The driver's CUDA version. If it is unknown, any will do.
    driver: Version | None = None
    features: frozenset[str] = frozenset()
    only: Literal["cubin", "ptx"] | None = None
    #: The ``a`` or ``f`` that the binary's target must have, if any.
    suffix: str = ""

    @classmethod
    def of(cls, target: Target, driver: Version | None = None) -> "Machine":
        """The machine that a target names. ``cpu`` names this one's processor."""
        platform = hardware.this_platform()
        if target.kind == "cpu":
            return cls(platform, features=hardware.LEVEL_FEATURES.get(target) or hardware.cpu_features())
        only: Literal["ptx"] | None = "ptx" if target.is_ptx else None
        return cls(platform, target.arch, driver or target.driver, only=only, suffix=target.suffix)

    def __str__(self) -> str:
        return f"sm_{self.arch}{self.suffix}" if self.arch else "cpu"


@dataclass(frozen=True)
class Selection(Generic[T]):
    #: What can run, the best first.
    ranked: list[T]
    #: What cannot, each with the reason.
    rejected: list[tuple[T, str]]


def select(candidates: Iterable[T], fit_of: Callable[[T], Fit], machine: Machine) -> Selection[T]:
    verdicts = [(candidate, objection(fit_of(candidate), machine)) for candidate in candidates]
    usable = [candidate for candidate, reason in verdicts if reason is None]
    usable.sort(key=lambda candidate: _merit(fit_of(candidate)), reverse=True)
    return Selection(usable, [(candidate, reason) for candidate, reason in verdicts if reason is not None])


def _merit(fit: Fit) -> tuple[bool, int, int, Version]:
    """A cubin beats PTX, which the driver must still compile. Then the nearer, the more specific, the later CUDA."""
    target = fit.target
    return (not target.is_ptx, target.order[1], ("", "f", "a").index(target.suffix), fit.driver or (0, 0))


def objection(fit: Fit, machine: Machine) -> str | None:
    """Why the machine cannot run such a binary, or None if it can."""
    if fit.platform and fit.platform != machine.platform:
        return f"it is for {fit.platform}, and this is {machine.platform}"
    if bool(fit.target.arch) != bool(machine.arch):
        return "it is for a GPU" if fit.target.arch else "it is for the processor"
    if fit.target.kind == "cpu":
        lacking = {*fit.features, *hardware.LEVEL_FEATURES.get(fit.target, ())} - machine.features
        return f"the processor lacks {', '.join(sorted(lacking)[:5])}" if lacking else None
    if reason := _architecture_objection(fit, machine.arch):
        return f"{reason}, and this GPU is sm_{machine.arch}"
    if fit.driver and machine.driver and machine.driver < fit.driver:
        return "it needs a driver for CUDA {}.{}, and this one is for {}.{}".format(*fit.driver, *machine.driver)
    if machine.only and machine.only != fit.target.extension:
        return f"the program asks for {machine.only} output"
    if machine.suffix and fit.target.suffix not in (machine.suffix, "a"):
        return f"the program asks for the features of {machine}"
    return None


def _architecture_objection(fit: Fit, gpu: int) -> str | None:
    target, arch = fit.target, fit.target.arch
    if arch == gpu:
        return None
    if fit.exact or target.suffix == "a":
        return f"it runs on sm_{arch} alone"
    if target.suffix == "f":
        family = next((members for members in _FAMILIES if arch in members), ())
        return None if gpu in family and gpu > arch else f"it runs on the family of sm_{arch} from that member on"
    if target.is_ptx:
        return None if gpu > arch else f"it runs on sm_{arch} and later"
    if arch // 10 != gpu // 10 or arch > gpu:
        return f"it runs on sm_{arch} to sm_{arch // 10}9"
    return "Jetson parts share no cubins with other GPUs" if TEGRA & {arch, gpu} else None
