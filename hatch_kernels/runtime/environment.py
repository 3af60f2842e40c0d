"""The ``KCACHE_*`` variables. A wrong value gets a warning and the default, as it must not stop a program."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hatch_kernels.core.errors import SettingsError
from hatch_kernels.core.text import parse_duration, parse_size, suggestion
from hatch_kernels.runtime.notices import warn_once

T = TypeVar("T")

_JIT_POLICIES = ("allow", "warn", "error")


def cache_dir() -> Path | None:
    """Where the cache is, or None if this user has no home folder to put it in."""
    if chosen := os.environ.get("KCACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    if beside := os.environ.get("WARP_CACHE_PATH"):
        return Path(os.path.abspath(beside), "hatch-kernels")
    try:
        import platformdirs

        default = platformdirs.user_cache_path("hatch-kernels", appauthor=False)
    except (ImportError, OSError, RuntimeError):
        return None
    return default if default.is_absolute() else None


def search_path() -> list[Path]:
    return [Path(entry).expanduser() for entry in os.environ.get("KCACHE_PATH", "").split(os.pathsep) if entry]


def trace_file() -> str | None:
    return os.environ.get("KCACHE_TRACE") or None


def jit_policy() -> str:
    return _read("KCACHE_JIT", _parse_policy, "allow")


def max_size() -> int:
    return _read("KCACHE_MAX_SIZE", parse_size, 5_000_000_000)


def lock_timeout() -> float:
    return _read("KCACHE_LOCK_TIMEOUT", parse_duration, 300.0)


def trusts_others() -> bool:
    return os.environ.get("KCACHE_SHARED", "").strip().lower() in ("1", "true", "yes", "on")


def _parse_policy(text: str) -> str:
    if (policy := text.strip().lower()) not in _JIT_POLICIES:
        raise SettingsError(f"{text!r} is not allow, warn or error.{suggestion(text, _JIT_POLICIES)}".rstrip("."))
    return policy


def _read(name: str, parse: Callable[[str], T], default: T) -> T:
    try:
        return parse(os.environ[name]) if os.environ.get(name) else default
    except SettingsError as error:
        warn_once(name, f"{name} is ignored: {error}")
        return default
