"""What a binary was compiled from, what it was compiled for, and the binary itself."""

import json
from dataclasses import dataclass

from hatch_kernels.common.documents import digest
from hatch_kernels.common.errors import FormatError
from hatch_kernels.core.targets import Kind, Target, UnknownTarget, Version

#: Where a binary came from: a store's ``source``, or the JIT.
Source = str
WHEEL, CACHE, REMOTE, JIT = "wheel", "cache", "remote", "jit"

#: The most that one variant's files may hold together.
MAX_BINARY_SIZE = 1_000_000_000
#: The part that every binary has.
MAIN_PART = "binary"
#: The option that makes a spec a memo's, and not code's. Its value is the topic.
TOPIC_OPTION = "hatch-kernels memo"


@dataclass(frozen=True)
class Spec:
    """One state of a module, at one ``block_dim``, for one kind of device."""

    framework: str
    framework_version: str
    #: How the adapter computes ``code`` and ``options``. Changing it retires every earlier key.
    scheme: str
    kind: Kind
    block_dim: int | None
    #: A digest of the module's code.
    code: str
    #: The settings that give the code its meaning.
    options: dict[str, str]
    # The names are for people, and are not in the key.
    module: str
    identifier: str
    #: The name that the module keeps when its code changes.
    family: str

    @property
    def key(self) -> str:
        """The digest under which its variants are stored."""
        facts = [self.scheme, self.framework, self.framework_version, self.kind, self.block_dim]
        return digest(json.dumps([*facts, self.code, self.options], sort_keys=True))

    @property
    def topic(self) -> str:
        """The topic, if this is a memo's spec. It is empty for code."""
        return self.options.get(TOPIC_OPTION, "")

    def __str__(self) -> str:
        text = self.module
        if self.block_dim is not None:
            text += f" (block_dim {self.block_dim})"
        if self.topic:
            text += f" [{self.topic}]"
        return text


@dataclass(frozen=True)
class Fit:
    """Where a binary can run."""

    target: Target
    #: The compiler that made it.
    toolchain: str = ""
    #: The host that it needs, or nothing if it holds no host code.
    platform: str = ""
    #: Processor features that it needs, beside those of its target.
    features: tuple[str, ...] = ()
    #: The oldest driver that loads it.
    driver: Version | None = None
    #: Whether it is right for its own architecture alone.
    exact: bool = False
    #: The one Python that it can be loaded into, as ``this_python`` names it, or nothing for any.
    python: str = ""


@dataclass(frozen=True)
class Part:
    """One file of a binary, at ``offset`` in whatever holds it."""

    sha256: str
    size: int
    offset: int

    def __post_init__(self) -> None:
        if self.offset < 0 or not 0 <= self.size <= MAX_BINARY_SIZE:
            raise FormatError(f"a binary's size is past the limit of {MAX_BINARY_SIZE:,} bytes")

    def cut(self, data: bytes) -> bytes:
        """Return its bytes from what holds it, or raise ``FormatError`` if they are damaged."""
        found = data[self.offset : self.offset + self.size]
        if digest(found) != self.sha256:
            raise FormatError("a binary does not match its digest")
        return found


@dataclass(frozen=True)
class Variant:
    """A stored binary's description."""

    spec: Spec
    fit: Fit
    parts: dict[str, Part]

    def __post_init__(self) -> None:
        target = self.fit.target
        is_of_its_kind = isinstance(target, UnknownTarget) or target.kind == self.spec.kind
        if MAIN_PART not in self.parts or not is_of_its_kind:
            raise FormatError("a variant has no binary for its kind of device")

    @property
    def size(self) -> int:
        """The size of its main part."""
        return self.parts[MAIN_PART].size

    def cut(self, data: bytes, source: Source) -> "Binary":
        """Return its binary from what holds it, or raise ``FormatError`` if that is damaged."""
        parts = {name: part.cut(data) for name, part in self.parts.items()}
        return Binary(self.spec, self.fit, parts, source)


@dataclass(frozen=True, repr=False)
class Binary:
    """Compiled code, with whatever else its framework needs to load it."""

    spec: Spec
    fit: Fit
    #: Its files by name. The code is ``MAIN_PART``.
    parts: dict[str, bytes]
    source: Source = JIT

    @property
    def data(self) -> bytes:
        """The code."""
        return self.parts[MAIN_PART]

    @property
    def target(self) -> Target:
        """What it was compiled for."""
        return self.fit.target

    def __repr__(self) -> str:
        size = len(self.data)
        return f"<Binary of {self.spec} for {self.target}, {size} bytes, from {self.source}>"


class Payload:
    """Lays binaries one after another, and keeps equal files once."""

    def __init__(self, alignment: int = 1) -> None:
        self.data = bytearray()
        self._alignment = alignment
        self._parts: dict[str, Part] = {}

    def add(self, binary: Binary) -> Variant:
        """Add a binary's parts, and return the variant that says where they lie."""
        parts = {name: self._place(data) for name, data in binary.parts.items()}
        return Variant(binary.spec, binary.fit, parts)

    def _place(self, data: bytes) -> Part:
        sha256 = digest(data)
        if sha256 not in self._parts:
            self.data += bytes(-len(self.data) % self._alignment)
            self._parts[sha256] = Part(sha256, len(data), len(self.data))
            self.data += data
        return self._parts[sha256]
