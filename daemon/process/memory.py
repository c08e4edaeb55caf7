"""How much memory the process may use, and how it collects and returns it."""

import atexit
import ctypes
import gc
import os
import resource
import time
from collections.abc import Iterator
from pathlib import Path

# Options of glibc's allocator, by their numbers in malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8

GARBAGE_BYTES = 32 << 20  # that may be read between collections of the young objects
GARBAGE_SECONDS = 10  # between full collections, at least
GARBAGE_SHARE = 0.01  # of the time that they may take: each visits every series and incident
ADDRESS_SHARE = 0.5  # of a limit on addresses that can be filled: arrays grow by half, and by copy

_GROUPS, _MEMBERSHIP, _USAGE = (
    Path("/sys/fs/cgroup"),
    Path("/proc/self/cgroup"),
    Path("/proc/self/statm"),
)


def usable_memory(processes: int = 1) -> int:
    """Bytes that each of so many like processes may take, in all.

    The host and its control groups limit them together, and `ulimit` each one.
    """
    page = os.sysconf("SC_PAGE_SIZE")
    limits = [min([os.sysconf("SC_PHYS_PAGES") * page, *_group_limits()]) // processes]
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY and _USAGE.exists():
            pages = list(map(int, _USAGE.read_text().split()))
            limits.append(pages[1] * page + int(ADDRESS_SHARE * (limit - pages[field] * page)))
    return min(limits)


def _group_limits() -> Iterator[int]:
    """Of the process's control group and those above it, in either version of them."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):  # in a container, only the top may be mounted
            for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                path = _GROUPS / controllers / folder / file
                if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit():
                    yield int(text)


def collect_seldom(objects: int = 1_000_000) -> None:
    # Searching numba's long-lived objects for cycles, again and again, is half of a start-up.
    gc.set_threshold(objects)
    atexit.register(gc.freeze)


class GarbageCollector:
    """Collects a daemon's garbage by the bytes that it has read, and by the clock.

    Python goes by a count of objects, however large. But an exception's traceback can hold a poll's
    records in a cycle, and a record can be a megabyte.
    """

    def __init__(self) -> None:
        gc.freeze()  # what was made while starting
        self.read = 0  # bytes, since the last collection
        self._due = time.monotonic() + GARBAGE_SECONDS

    def when_due(self) -> None:
        if time.monotonic() >= self._due:
            self.now()
        elif self.read >= GARBAGE_BYTES:
            gc.collect(1)
            self.read = 0

    def now(self) -> None:
        began = time.thread_time()
        gc.collect()
        rest = max((time.thread_time() - began) / GARBAGE_SHARE, GARBAGE_SECONDS)
        self.read, self._due = 0, time.monotonic() + rest


def share_one_heap() -> None:
    """For a daemon. Each scrape runs in a new thread, whose own heap would keep what it freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_ARENA_MAX, 1)


def keep_polars_memory() -> None:
    """It would return each batch's memory to the system, only to fault it in again.

    Call it before polars is imported. Child processes inherit it.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,narenas:1")


def keep_freed_memory() -> None:
    """So that numpy's large arrays, batch after batch, are not faulted in anew."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 << 20)  # bytes: the most that it accepts
        mallopt(_TRIM_THRESHOLD, 128 << 20)  # more than a batch takes
        mallopt(_TOP_PAD, 64 << 20)  # as large as a thread's heap, so that an empty one is kept
