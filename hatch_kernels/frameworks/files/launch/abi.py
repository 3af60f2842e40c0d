"""What CPU code and its launcher agree on. A change here needs a new ``source.VERSION``."""

import ctypes

MAX_THREADS = 1024
#: The most that any GPU gives a block.
MAX_SHARED_MEMORY = 227 * 1024
#: Holds shared memory and the state of a block's threads. Each worker has its own.
PRIVATE_SECTION = ".bss.private"

# What a launcher returns, if not 0.
TRAPPED, DEADLOCKED = 1, 2


class Launch(ctypes.Structure):
    """Workers claim ``chunk`` blocks at a time by adding to ``claimed``."""

    _fields_ = (
        ("claimed", ctypes.c_uint64),
        ("blocks", ctypes.c_uint64),
        ("chunk", ctypes.c_uint64),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("shared_memory", ctypes.c_uint32),
    )
