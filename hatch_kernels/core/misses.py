"""Why no shipped binary served, and what would change that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hatch_kernels.core.selection import Machine, objection
from hatch_kernels.core.targets import in_order
from hatch_kernels.core.variants import Spec, Variant

Cause = Literal["module", "block_dim", "target", "driver", "version", "source", "options", "damage", "switch", "left"]

_PACK = "Run it in a tool.hatch-kernels.warmup command, or ship it with `kcache pack`."


@dataclass(frozen=True)
class Miss:
    cause: Cause
    reason: str
    advice: str


def explain_miss(spec: Spec, machine: Machine, shipped: Sequence[Variant]) -> Miss:
    """Compare what was asked for with the nearest that is shipped."""
    ours = [variant for variant in shipped if variant.spec.framework == spec.framework]
    kin = [variant for variant in ours if variant.spec.code == spec.code or variant.spec.family == spec.family]
    current = [variant for variant in kin if variant.spec.framework_version == spec.framework_version]
    versions = sorted({variant.spec.framework_version for variant in kin or ours})
    if versions and spec.framework_version not in versions:
        return version_miss(spec.framework, spec.framework_version, versions)
    if not current:
        return Miss("module", "no wheel has this module", _PACK)
    if all(variant.spec.scheme != spec.scheme for variant in current):
        return Miss("version", "the wheel's keys are from another release of hatch-kernels", "Build the wheel again.")

    same_kind = [variant for variant in current if variant.spec.kind == spec.kind]
    if not same_kind:
        return _target_miss(f"the wheel has it for {_targets(current)}, and this device is {machine}", machine)
    platforms = sorted({variant.fit.platform for variant in same_kind})
    if not {"", machine.platform}.intersection(platforms):  # Before the options, whose defaults differ by platform.
        reason = f"it is for {', '.join(platforms)}, and this is {machine.platform}"
        return Miss("target", reason, f"Run `kcache embed` on the wheel on {machine.platform}.")
    same_code = [variant for variant in same_kind if variant.spec.code == spec.code]
    if not same_code:
        reason = "its source has changed since the wheel was built, or it is specialised on other values"
        return Miss("source", reason, f"Build the wheel again if the source was edited. Otherwise: {_PACK}")
    same_options = [variant for variant in same_code if variant.spec.options == spec.options]
    if not same_options:
        differences = min((_differences(spec, variant.spec) for variant in same_code), key=len)
        return Miss("options", "; ".join(differences), "Use the wheel's options, or set yours in a warm-up too.")
    same_key = [variant for variant in same_options if variant.spec.block_dim == spec.block_dim]
    if not same_key:
        sizes = ", ".join(map(str, sorted({variant.spec.block_dim or 0 for variant in same_options})))
        advice = f"Add {spec.block_dim} to tool.hatch-kernels.block-dims."
        return Miss("block_dim", f"the wheel has it for block_dim {sizes}, not {spec.block_dim}", advice)
    return _fit_miss(same_key, machine)


def version_miss(framework: str, installed: str, shipped: Sequence[str]) -> Miss:
    return Miss(
        "version",
        f"the wheel's binaries are for {framework} {' or '.join(shipped)}, and this is {framework} {installed}",
        f"Install {framework} {shipped[-1]}, or add {installed} to tool.hatch-kernels.framework-versions.",
    )


def _fit_miss(variants: Sequence[Variant], machine: Machine) -> Miss:
    any_driver = replace(machine, driver=None)
    for variant in variants:
        if objection(variant.fit, any_driver) is None:
            reason = f"the wheel has it for {variant.fit.target}, but {objection(variant.fit, machine)}"
            cubin = f', or add "{machine}" to tool.hatch-kernels.targets' if variant.fit.target.is_ptx else ""
            return Miss("driver", reason, f"Update the NVIDIA driver{cubin}.")
    nearest = min(variants, key=lambda variant: abs(variant.fit.target.arch - machine.arch))
    reason = f"the wheel has it for {_targets(variants)}; for {nearest.fit.target}, {objection(nearest.fit, machine)}"
    return _target_miss(reason, machine)


def _target_miss(reason: str, machine: Machine) -> Miss:
    target = str(machine).replace("sm_", "compute_") if machine.only == "ptx" else machine
    return Miss("target", reason, f'Add "{target}" to tool.hatch-kernels.targets.')


def _targets(variants: Sequence[Variant]) -> str:
    return ", ".join(in_order(variant.fit.target for variant in variants))


def _differences(here: Spec, there: Spec) -> list[str]:
    return [
        f"the option {name} is {here.options.get(name)}, and was {there.options.get(name)} in the build"
        for name in sorted(here.options.keys() | there.options.keys())
        if here.options.get(name) != there.options.get(name)
    ]
