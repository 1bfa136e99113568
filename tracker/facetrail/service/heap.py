"""Keeps glibc's allocator from holding more and more freed memory. Elsewhere it does nothing.

glibc gives threads heaps of their own, up to eight for each core, and each heap keeps what was
freed in it. Every reconnect starts a thread, so in time they all grow to a decoder's needs.
"""

import ctypes
import platform
import time

RELEASE_INTERVAL = 120.0  # s; what is used again must be mapped again, a burden on idle cameras

_M_ARENA_MAX = -8  # from malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_released_at = -RELEASE_INTERVAL


def share_one_heap() -> None:
    """Call it before threads start. It holds for the whole process."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """By itself, glibc returns only what is free at the very end of the heap. Call it often."""
    global _released_at
    if _GLIBC and time.monotonic() - _released_at >= RELEASE_INTERVAL:
        _released_at = time.monotonic()
        _GLIBC.malloc_trim(ctypes.c_size_t(0))
