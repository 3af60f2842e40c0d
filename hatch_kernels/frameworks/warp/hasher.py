"""Keeping Warp from merging kernels that differ.

Warp compiles one of the kernels that have equal hashes, and takes a module with an unchanged hash
as loaded. Its hashes are also the names of symbols and of ahead-of-time files, so they stay as
they are unless two collide. Then the later kernel's hash gets a salt.

What a start from a wheel does not need is imported where it is used.
"""

import weakref
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from warp._src import codegen, context

from hatch_kernels.adapter import guard
from hatch_kernels.common.decoding import encode
from hatch_kernels.common.patching import Wrapper
from hatch_kernels.frameworks.warp.completeness import is_known_whole
from hatch_kernels.frameworks.warp.fingerprint import Fingerprints

if TYPE_CHECKING:
    from hatch_kernels.frameworks.warp.earlier.fingerprint import EarlierFingerprints


@dataclass
class _Owner:
    """The kernel that had one of Warp's hashes first."""

    kernel: "weakref.ref[Any]"
    #: The structure that it was loaded with. Until then, it is compared as it is at the time.
    structure: str | None = None
    #: By block_dim, the digest of the source that it was loaded with, if it is keyed by that.
    sources: dict[int, str | None] = field(default_factory=dict)
    #: By the name of another module, the one kernel there that has the hash without a comparison.
    guests: "dict[str, weakref.ref[Any]]" = field(default_factory=dict)


_owners: dict[bytes, _Owner] = {}


def install() -> None:
    """Salt the hashes that collide from now on, and drop those that have collided already."""
    guard(context.ModuleHasher, "__init__", _hash_module)
    guard(context.ModuleHasher, "_hash_kernel_identity", _hash_kernel)
    with codegen._codegen_lock:
        for module in list(context.user_modules.values()):
            _adopt(module)


def note_loaded(
    kernels: Mapping[bytes, Any], prints: Fingerprints, *, by_source: Container[Any]
) -> None:
    """Tie each of Warp's hashes to the code that was loaded under it.

    Args:
        kernels: The kernels that were loaded, by those hashes.
        prints: Their fingerprints at the time.
        by_source: Those among them whose structure leaves something out.
    """
    for warps_hash, kernel in kernels.items():
        owner = _owners.setdefault(warps_hash, _Owner(weakref.ref(kernel)))
        owner.structure = prints.structure(kernel)
        if kernel in by_source:
            owner.sources[prints.options["block_dim"]] = prints.generated(kernel).digest


def _adopt(module: Any) -> None:
    """Claim the hashes that were made before the loader started, and drop them if any collide."""
    for block_dim, hasher in list(module.hashers.items()):
        prints = Fingerprints(module.resolved_options[block_dim])
        salts = [_salt(each, kernel, prints) for kernel, each in hasher.kernel_hashes.items()]
        if any(salts):
            module.mark_modified()
            return
        if module.execs:
            for warps_hash, kernel in hasher.unique_kernels.items():
                _owners[warps_hash].structure = prints.structure(kernel)


def _hash_module(
    original: Wrapper, hasher: Any, kernels: Iterable[Any], options: dict[str, Any]
) -> None:
    with codegen._codegen_lock:
        prints = hasher.hatch_kernels_prints = Fingerprints(options)
        try:
            original(hasher, _in_order(list(kernels), prints), options)
        finally:
            del hasher.hatch_kernels_prints  # It holds kernels, which Warp's hasher must not.


def _hash_kernel(original: Wrapper, hasher: Any, running: Any, kernel: Any) -> None:
    original(hasher, running, kernel)
    prints = getattr(hasher, "hatch_kernels_prints", None) or Fingerprints({})
    while True:
        salt = _salt(running.digest(), kernel, prints)
        if not salt:
            return
        running.update(encode(salt))


def _in_order(kernels: list[Any], prints: Fingerprints) -> list[Any]:
    """Sort the kernels that share a name, and so may collide.

    Warp holds them in a set, and which of them keeps the hash must not be chance. Stored binaries
    of both schemes were hashed in this order, so the first scheme's structure leads.
    """
    namesakes = Counter(kernel.key for kernel in kernels)
    if len(namesakes) == len(kernels):
        return kernels
    earlier = _earlier_fingerprints(prints)
    twins = Counter(prints.structure(kernel) for kernel in kernels if namesakes[kernel.key] > 1)

    def rank(kernel: Any) -> tuple[str, ...]:
        if namesakes[kernel.key] == 1:
            return ()
        structure = prints.structure(kernel)
        source = None
        if twins[structure] > 1 and not kernel.is_generic and not is_known_whole(kernel, prints):
            source = prints.generated(kernel).digest
        return earlier.structure(kernel), structure, source or ""

    return sorted(kernels, key=rank)


def _salt(warps_hash: bytes, kernel: Any, prints: Fingerprints) -> str | None:
    """Return what sets a kernel apart from the one that owns its hash, if anything does.

    A salt is in the names of stored binaries' symbols, so it is the first scheme's wherever that
    gave one.
    """
    owner = _owners.setdefault(warps_hash, _Owner(weakref.ref(kernel)))
    first = owner.kernel()
    if owner.structure is None and (first is None or first is kernel):
        owner.kernel = weakref.ref(kernel)
        if kernel.is_generic:  # It is never loaded itself, and its overloads may be at any time.
            owner.structure = prints.structure(kernel)
        return None
    structure = prints.structure(kernel)
    is_same_structure = structure == (owner.structure or prints.structure(first))
    if is_same_structure and _may_share(owner, kernel, prints):
        return None
    earlier = _earlier_fingerprints(prints)
    if not is_same_structure or kernel.is_generic:
        return earlier.structure(kernel)
    if earlier.is_dynamic(kernel):
        return earlier.statics(kernel)
    return prints.generated(kernel).digest or structure


def _may_share(owner: _Owner, kernel: Any, prints: Fingerprints) -> bool:
    """Return whether a kernel may have the hash of an owner whose structure it shares."""
    if owner.sources:
        return _has_the_loaded_source(owner, kernel, prints)
    first = owner.kernel()
    if first is None or first is kernel:
        return True
    if kernel.is_generic:
        from hatch_kernels.frameworks.warp import generics

        return generics.reach_the_same(first, kernel, prints)
    if is_known_whole(kernel, prints):
        return True
    source = prints.generated(first).digest
    if source is None and prints.generated(kernel).digest is None:
        return _is_alone_in_its_module(owner, first, kernel)
    return _has_source(source, kernel, prints)


def _is_alone_in_its_module(owner: _Owner, first: Any, kernel: Any) -> bool:
    """Return whether no other kernel of its module has had this hash, so that none can merge.

    A unique module is not registered until it has a hash, by which Warp may swap it for another.
    """
    name = kernel.module.name
    if name == first.module.name or kernel.module not in context.user_modules.values():
        return False
    return owner.guests.setdefault(name, weakref.ref(kernel))() is kernel


def _has_the_loaded_source(owner: _Owner, kernel: Any, prints: Fingerprints) -> bool:
    block_dim = prints.options["block_dim"]
    if block_dim not in owner.sources:
        if owner.kernel() is kernel:
            return True
        # It was loaded with another, and only that can be compared.
        block_dim = next(iter(owner.sources))
        prints = Fingerprints(prints.options | {"block_dim": block_dim})
    return _has_source(owner.sources[block_dim], kernel, prints)


def _has_source(digest: str | None, kernel: Any, prints: Fingerprints) -> bool:
    """Return whether a kernel's source has this digest. One that does not build may yet differ."""
    return digest is not None and digest == prints.generated(kernel).digest


def _earlier_fingerprints(prints: Fingerprints) -> "EarlierFingerprints":
    from hatch_kernels.frameworks.warp.earlier.fingerprint import EarlierFingerprints

    return EarlierFingerprints(prints.options)
