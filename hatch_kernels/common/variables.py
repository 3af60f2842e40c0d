"""The one table of the ``KCACHE_*`` variables. docs/variables.md is generated from it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from hatch_kernels.common.errors import SettingsError
from hatch_kernels.common.notices import warn_once
from hatch_kernels.common.text import parse_duration, parse_size, suggestion

T = TypeVar("T")

_POLICIES = ("allow", "warn", "error")
_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")
_MAX_JOBS = 1024
_URL = re.compile(r"(^|[:;])\s*[A-Za-z][A-Za-z0-9+]+://")


@dataclass(frozen=True)
class Variable(Generic[T]):
    """An environment variable: how it is read, and what the manual says of it."""

    name: str
    parse: Callable[[str], T]
    default: T
    shown_default: str
    meaning: str
    #: Whether only builds read it. A wrong value is then an error. It must not stop a program.
    for_builds: bool = False
    #: What a wrong value is taken for at run time, where the default would not be safe.
    if_wrong: str = ""

    def read(self) -> T:
        """Return its value, or its default if it is unset or blank.

        Raises:
            SettingsError: The value is wrong.
        """
        text = os.environ.get(self.name, "")
        if not text.strip():
            return self.default
        return self.parse(text)

    def get(self) -> T:
        """Return its value. At run time, a wrong one gets a warning and the default.

        Raises:
            SettingsError: The value is wrong, and the variable is for builds.
        """
        try:
            return self.read()
        except SettingsError as error:
            if self.for_builds:
                raise
            warn_once(self.name, self.complaint(error))
            if self.if_wrong:
                return self.parse(self.if_wrong)
            return self.default

    def complaint(self, error: SettingsError) -> str:
        """Return the message for a wrong value."""
        if self.for_builds:
            return str(error)
        if self.if_wrong:
            return f"{self.name} is taken for {self.if_wrong}: {error}"
        return f"{self.name} is ignored: {error}"


def _choice(text: str, choices: tuple[str, ...], complaint: str) -> str:
    word = text.strip().lower()
    if word not in choices:
        raise SettingsError(f"{text!r} is {complaint}.{suggestion(text, choices)}".rstrip("."))
    return word


def _switch(text: str) -> bool:
    return _choice(text, _ON + _OFF, "neither 1 nor 0") in _ON


def _policy(text: str) -> str:
    return _choice(text, _POLICIES, "not allow, warn or error")


def _folder(text: str) -> str:
    _refuse_url(text)
    return os.path.expanduser(text)


def _folders(text: str) -> tuple[Path, ...]:
    _refuse_url(text)
    return tuple(Path(os.path.expanduser(entry)) for entry in text.split(os.pathsep) if entry)


def _refuse_url(text: str) -> None:
    if _URL.search(text):
        raise SettingsError("it takes no URL. KCACHE_REMOTE names a remote store.")


def _job_count(text: str) -> int:
    text = text.strip()
    if not (text.isascii() and text.isdigit() and 1 <= int(text[:9]) <= _MAX_JOBS):
        raise SettingsError(f"KCACHE_JOBS takes a whole number from 1 to 1024, not {text!r}.")
    return int(text)


DIR = Variable(
    "KCACHE_DIR",
    _folder,
    "",
    "`hatch-kernels` under `WARP_CACHE_PATH` if that is set, else in the user's cache folder",
    "The cache. Builds use it too.",
)
PATH = Variable[tuple[Path, ...]](
    "KCACHE_PATH",
    _folders,
    (),
    "none",
    "More bundles and caches to read, separated like `PATH`. Builds read them too.",
)
JIT = Variable(
    "KCACHE_JIT",
    _policy,
    "allow",
    "`allow`",
    "`warn` says why each compile was needed. `error` raises `hatch_kernels.KernelMissError` "
    "instead of compiling, or of leaving a load to the framework. It allows a hit in the cache or "
    "the remote store.",
)
TRACE = Variable("KCACHE_TRACE", str, "", "none", "A file that gets a JSON line for each load.")
MAX_SIZE = Variable(
    "KCACHE_MAX_SIZE",
    parse_size,
    5_000_000_000,
    "`5GB`",
    "The cache's limit. The least recently used entries go first.",
)
LOCK_TIMEOUT = Variable(
    "KCACHE_LOCK_TIMEOUT",
    parse_duration,
    300.0,
    "`300`",
    "Seconds, or a span such as `10m`, to wait for another process's compile. Where the file "
    "system has no locks, the holder renews a lease, and a waiter takes over 4 s after it has "
    "died.",
)
SHARED = Variable(
    "KCACHE_SHARED",
    _switch,
    False,
    "off",
    "`1` trusts a cache that other users can write to, and lets them write to what it stores, as "
    "far as the umask does.",
)
REMOTE = Variable(
    "KCACHE_REMOTE",
    str.strip,
    "",
    "none",
    "A [remote store](clusters.md), which is read after the cache: `s3://BUCKET/PREFIX`, `gs://`, "
    "`az://`, `file://` or `https://`. Builds use it too.",
)
REMOTE_KEY = Variable(
    "KCACHE_REMOTE_KEY",
    str.strip,
    "",
    "none",
    "The [key](clusters.md#keys) that signs its entries, or only checks them. With none, the store "
    "is not used.",
)
REMOTE_READ_ONLY = Variable(
    "KCACHE_REMOTE_READ_ONLY",
    _switch,
    False,
    "off",
    "`1` never writes to it. So does a value that is neither 1 nor 0.",
    if_wrong="1",
)
DISABLE = Variable("KCACHE_DISABLE", _switch, False, "off", "`1` keeps the loader out.")
GC_FREEZE = Variable(
    "KCACHE_GC_FREEZE",
    _switch,
    False,
    "off",
    "`1` calls `gc.freeze()` as kernel libraries start. Garbage that exists by then is never "
    "collected.",
)
TARGETS = Variable(
    "KCACHE_TARGETS",
    str.strip,
    "",
    "the `targets` setting",
    "Replaces it. `none` builds the plain wheel.",
    for_builds=True,
)
JOBS = Variable(
    "KCACHE_JOBS",
    _job_count,
    0,
    "the number of cores",
    "Local worker processes, from 1 to 1024.",
    for_builds=True,
)
SCHEDULER = Variable(
    "KCACHE_SCHEDULER",
    str.strip,
    "",
    "none",
    "The address of a [Dask scheduler](builds.md#dask).",
    for_builds=True,
)

#: Every variable above, by its name.
ALL = {each.name: each for each in list(globals().values()) if isinstance(each, Variable)}


def without_secrets() -> dict[str, str]:
    """Return the environment for a process that is to have no part in the remote store."""
    names = (REMOTE.name, REMOTE_KEY.name)
    return {name: value for name, value in os.environ.items() if name not in names}
