"""A stable sort of any number of samples: in memory while they fit, on disk past that."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces.spill import Spill
from gafcast.models.runtime.arrays import Ints, stable_order

MEMORY_ROWS = 2 << 20  # 40 MB of samples, and twice as much again while they are sorted

_NONE = Samples(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.float64))


def joined(parts: Iterable[Samples]) -> Samples:
    filled = [part for part in parts if len(part.time)] or [_NONE]
    if len(filled) == 1:
        return filled[0]
    return Samples(*(np.concatenate(columns) for columns in zip(*filled, strict=True)))


def _rising(keys: Ints) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


class Sorter:
    """Add every sample, then read them in order any number of times."""

    def __init__(self, by: Literal["time", "series"]) -> None:
        self._by = by
        self._held: list[Samples] = []
        self._held_rows = 0
        self._in_order = True
        self._disk = Spill()
        self._runs: list[range] = []  # rows on disk, each sorted
        self._last_spilled = 0  # the key that ends the last run

    def add(self, samples: Samples) -> None:
        keys = getattr(samples, self._by)
        if len(keys) == 0:
            return
        follows = not self._held or getattr(self._held[-1], self._by)[-1] <= keys[0]
        self._in_order = self._in_order and follows and _rising(keys)
        self._held.append(samples)
        self._held_rows += len(keys)
        if self._held_rows >= MEMORY_ROWS:
            self._spill()

    def blocks(self) -> Iterator[Samples]:
        if self._runs and self._held_rows:
            self._spill()
        return self._merged() if self._runs else iter(self._sort_held())

    def _sorted(self, samples: Samples) -> Samples:
        keys = getattr(samples, self._by)
        return samples if _rising(keys) else samples.take(stable_order(keys))

    def _sort_held(self) -> list[Samples]:
        if not self._in_order:
            self._held = [joined(self._held)]  # frees the parts before the sort needs the room
            self._held, self._in_order = [self._sorted(self._held[0])], True
        return self._held

    def _spill(self) -> None:
        parts = self._sort_held()
        start = stop = self._runs[-1].stop if self._runs else 0
        if self._runs and self._last_spilled <= getattr(parts[0], self._by)[0]:
            start = self._runs.pop().start  # it goes on in order, and needs no merging
        self._runs.append(range(start, stop + self._held_rows))
        self._last_spilled = getattr(parts[-1], self._by)[-1]
        self._disk.append(parts)
        self._held, self._held_rows = [], 0

    def _merged(self) -> Iterator[Samples]:
        unread, ahead = list(self._runs), [_NONE] * len(self._runs)
        size = max(MEMORY_ROWS // 4 // len(unread), 1)
        while True:
            for run, rows in enumerate(unread):
                if rows and len(ahead[run].time) * 2 <= size:
                    ahead[run] = joined([ahead[run], self._disk.read(rows[:size])])
                    unread[run] = rows[size:]
            keys = [getattr(part, self._by) for part in ahead]
            ends = [(keys[run][-1], run) for run, rows in enumerate(unread) if rows]
            if not ends:
                yield self._sorted(joined(ahead))
                return
            # Nothing unread sorts before this key of this run. Later runs keep back its equals.
            key, last = min(ends)
            ready = []
            for run, part in enumerate(ahead):
                cut = np.searchsorted(keys[run], key, "right" if run <= last else "left")
                ready.append(part.take(slice(cut)))
                ahead[run] = part.take(slice(cut, None))
            yield self._sorted(joined(ready))
