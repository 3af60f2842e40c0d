"""Keeping Warp from merging kernels that differ.

Warp compiles one of the kernels that have equal hashes, and takes a module with an unchanged hash as loaded. Its hashes
are also the names of symbols and of ahead-of-time files, so they stay as they are unless two collide. Then the later
kernel's hash gets its exact digest added.
"""

from collections.abc import Iterable
from typing import Any

from warp._src import codegen, context

from hatch_kernels.frameworks.warp.fingerprint import Fingerprints
from hatch_kernels.frameworks.warp.patching import Wrapper, wrap

#: The exact digest of the kernel that had each of Warp's hashes first.
_owners: dict[bytes, str] = {}


def install() -> None:
    wrap(context.ModuleHasher, "__init__", _hash_module)
    wrap(context.ModuleHasher, "_hash_kernel_identity", _hash_kernel)
    with codegen._codegen_lock:
        for module in list(context.user_modules.values()):
            _adopt(module)


def _adopt(module: Any) -> None:
    """Claim the hashes that were made before the loader started, and drop them if any collide."""
    for block_dim, hasher in module.hashers.items():
        exact = Fingerprints(module.resolved_options[block_dim], reevaluate=False)
        claims = [(found, exact.of(kernel)) for kernel, found in hasher.kernel_hashes.items()]
        if [claim for claim in claims if _owners.setdefault(*claim) != claim[1]]:
            module.mark_modified()


def _hash_module(original: Wrapper, hasher: Any, kernels: Iterable[Any], options: dict[str, Any]) -> None:
    exact = hasher.hatch_kernels_exact = Fingerprints(options, reevaluate=False)
    try:
        # Warp holds kernels in a set. Which of two keeps the hash must not depend on their addresses.
        original(hasher, sorted(kernels, key=exact.of), options)
    finally:
        del hasher.hatch_kernels_exact  # It would keep dead kernels alive.


def _hash_kernel(original: Wrapper, hasher: Any, running: Any, kernel: Any) -> None:
    original(hasher, running, kernel)
    exact = getattr(hasher, "hatch_kernels_exact", None) or Fingerprints({}, reevaluate=False)
    found = exact.of(kernel)
    if _owners.setdefault(running.digest(), found) != found:
        running.update(found.encode())
