"""How the process collects and returns memory."""

import atexit
import ctypes
import gc
import os

# Options of glibc's allocator, by their numbers in malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def collect_seldom() -> None:
    # Searching numba's long-lived objects for cycles, again and again, is half of a start-up.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """For one large batch after another. Call it before polars is imported."""
    # Both allocators would return each batch's memory to the system, only to fault it in again.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,narenas:1")  # polars'
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 << 20)  # bytes: the most that it accepts
        mallopt(_TRIM_THRESHOLD, 128 << 20)  # more than a batch takes
        mallopt(_TOP_PAD, 64 << 20)  # as large as a thread's heap, so that an empty one is kept
