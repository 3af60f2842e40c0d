"""Keeping Warp from merging kernels that differ.

Warp compiles one of the kernels that have equal hashes, and takes a module with an unchanged hash as loaded. Its hashes
are also the names of symbols and of ahead-of-time files, so they stay as they are unless two collide. Then the later
kernel's hash gets its exact digest added.
"""

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from warp._src import codegen, context

from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.frameworks.warp.fingerprint import Fingerprints


@dataclass
class _DynamicOwner:
    """Static values are costly, so they are worked out only once the kernel is loaded, or has a rival."""

    kernel: "weakref.ref[Any]"
    statics: dict[int, str] = field(default_factory=dict)  # By block_dim.


#: The structure of the kernel that had each of Warp's hashes first.
_owners: dict[bytes, str] = {}
_dynamic_owners: dict[bytes, _DynamicOwner] = {}
# What the hashers of this moment share. Guarded by Warp's code generation lock.
_moment: list[dict[int, Fingerprints]] = []


def install() -> None:
    wrap(context.ModuleHasher, "__init__", _hash_module)
    wrap(context.ModuleHasher, "_hash_kernel_identity", _hash_kernel)
    with codegen._codegen_lock:
        for module in list(context.user_modules.values()):
            _adopt(module)


def fingerprint(module: Any, block_dim: int) -> tuple[Fingerprints, dict[bytes, str]]:
    """Each kernel's exact digest as of now, by Warp's hash of it, which may be from some time ago."""
    with _one_moment() as made:
        module.get_module_hash(block_dim)
        options = module.resolved_options[block_dim]
        exact, digests = made.get(id(options)) or Fingerprints(options), {}
        for found, kernel in module.hashers[block_dim].unique_kernels.items():
            digests[found] = exact.structure(kernel)
            if exact.is_dynamic(kernel):
                digests[found] += exact.statics(kernel)
                owner = _dynamic_owners.setdefault(found, _DynamicOwner(weakref.ref(kernel)))
                owner.statics.setdefault(block_dim, exact.statics(kernel))
        return exact, digests


@contextlib.contextmanager
def _one_moment() -> Iterator[dict[int, Fingerprints]]:
    """Collect the fingerprints that hashers take, by their options. They must not outlive it: they hold kernels."""
    with codegen._codegen_lock:
        _moment.append({})
        try:
            yield _moment[-1]
        finally:
            _moment.pop()


def _adopt(module: Any) -> None:
    """Claim the hashes that were made before the loader started, and drop them if any collide."""
    for block_dim, hasher in module.hashers.items():
        exact = Fingerprints(module.resolved_options[block_dim])
        if [kernel for kernel, found in hasher.kernel_hashes.items() if _salt(found, kernel, exact)]:
            module.mark_modified()


def _hash_module(original: Wrapper, hasher: Any, kernels: Iterable[Any], options: dict[str, Any]) -> None:
    with codegen._codegen_lock:
        exact = hasher.hatch_kernels_exact = Fingerprints(options)
        if _moment:
            _moment[-1][id(options)] = exact
        try:
            # Warp holds kernels in a set. Which of two keeps the hash must not depend on their addresses.
            original(hasher, sorted(kernels, key=exact.structure), options)
        finally:
            del hasher.hatch_kernels_exact


def _hash_kernel(original: Wrapper, hasher: Any, running: Any, kernel: Any) -> None:
    original(hasher, running, kernel)
    exact = getattr(hasher, "hatch_kernels_exact", None) or Fingerprints({})
    while salt := _salt(running.digest(), kernel, exact):
        running.update(salt.encode())


def _salt(found: bytes, kernel: Any, exact: Fingerprints) -> str | None:
    """What sets a kernel apart from the one that owns its hash, if anything does."""
    structure = exact.structure(kernel)
    if _owners.setdefault(found, structure) != structure:
        return structure
    if not exact.is_dynamic(kernel):
        return None
    owner, block_dim = _dynamic_owners.get(found), exact.options["block_dim"]
    first = owner and owner.kernel()
    if owner is None or (first is None and not owner.statics):
        _dynamic_owners[found] = _DynamicOwner(weakref.ref(kernel))
        return None
    if block_dim not in owner.statics:
        if first is kernel:
            return None
        if first is None:  # It was loaded, with another block_dim, and only that can be compared.
            block_dim = next(iter(owner.statics))
            exact = Fingerprints(exact.options | {"block_dim": block_dim})
        else:
            owner.statics[block_dim] = exact.statics(first)
    return None if owner.statics[block_dim] == exact.statics(kernel) else exact.statics(kernel)
