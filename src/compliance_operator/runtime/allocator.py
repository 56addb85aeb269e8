"""Have glibc reuse the memory that a long-lived process frees."""

import ctypes
from contextlib import suppress

# From malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGE = 300 * 1024  # more than asyncio asks for at every read


def limit_heap_growth() -> None:
    """Call it before any thread starts. It does nothing with another C library.

    By default each thread keeps the most that it ever needed, and after one large block all later ones stay for good.
    """
    with suppress(AttributeError, OSError, TypeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_THRESHOLD, _LARGE)
        mallopt(_TRIM_THRESHOLD, 4 * _LARGE)
