"""What this machine has: its platform, its processor's level and its GPU."""

import ctypes
import functools
import platform
import sys
from pathlib import Path

from hatch_kernels.core.targets import Target

# The x86-64 psABI's levels, in LLVM's names for the features.
_V3 = frozenset({"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"})
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVEL_FEATURES: dict[str, frozenset[str]] = {"x86-64-v3": _V3, "x86-64-v4": _V4}

_LLVM_NAMES = {"abm": "lzcnt", "bmi1": "bmi", "fma3": "fma"}
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


@functools.cache
def this_platform() -> str:
    """The operating system and processor family, such as ``linux-x86_64``."""
    machine = platform.machine().lower()
    return f"{sys.platform}-{ {'amd64': 'x86_64', 'arm64': 'aarch64'}.get(machine, machine) }"


@functools.cache
def cpu_features() -> frozenset[str]:
    """The processor's features, as far as the levels need them. None are found on what is not x86-64."""
    try:
        lines = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
        names = next((line.split()[2:] for line in lines if line.startswith("flags")), [])
    except OSError:
        names = _features_from_numpy()
    return frozenset(_LLVM_NAMES.get(name, name) for name in names)


def _features_from_numpy() -> list[str]:
    try:
        found = __import__("numpy._core._multiarray_umath", fromlist=["_"]).__cpu_features__
    except (ImportError, AttributeError):
        return []
    names = [name.lower() for name, present in found.items() if present]
    return [*names, *(_V3 if "x86_v3" in names else ())]


def detect_cpu() -> Target:
    levels = [level for level, features in LEVEL_FEATURES.items() if features <= cpu_features()]
    return Target(levels[-1] if levels else "cpu")


def detect_cuda() -> list[Target]:
    """A target for each GPU, with the driver's version. This starts the driver, but makes no context."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    devices, version, device, major, minor = (ctypes.c_int() for _ in range(5))
    if (
        driver.cuInit(0)
        or driver.cuDeviceGetCount(ctypes.byref(devices))
        or driver.cuDriverGetVersion(ctypes.byref(version))
    ):
        return []
    targets = []
    for ordinal in range(devices.value):
        if not (
            driver.cuDeviceGet(ctypes.byref(device), ordinal)
            or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
            or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
            or major.value < 5
        ):
            target = Target(f"sm_{major.value}{minor.value}")
            target.driver = (version.value // 1000, version.value % 1000 // 10)
            targets.append(target)
    return targets
