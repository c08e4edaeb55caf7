"""A trace that has been read: its series, and its samples in time order."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.inputs.parse.cells import quoted
from gafcast.daemon.inputs.traces.history import History, on_grid, without_strays
from gafcast.daemon.inputs.traces.sorter import Sorter, joined

MOST_NOTES = 30  # a screenful


@dataclass(eq=False)
class Trace:
    keys: list[SeriesKey]  # sorted
    steps: NDArray[np.int64]  # ms, for each key
    counts: NDArray[np.int64]  # samples, for each key
    rejected: dict[str, int]  # values that did not become samples, by reason
    notes: list[str]  # for the user: how it was read, and what was left out
    _samples: Sorter
    _places: NDArray[np.int32]  # in `keys`, of each series as the sorter numbers them
    counters: Set[SeriesKey] = frozenset()  # cumulative, as their messages state

    @property
    def size(self) -> int:
        """How many samples `batches` yields, missing ones included."""
        return int(self.counts.sum())

    def batches(self, rows: int = 262_144) -> Iterator[Samples]:
        """In time order and, within one time, in file order. `series` indexes `keys`."""
        for series, time, value in _cut(self._samples.blocks(), rows):
            # Copies: contiguous and writable, as compiled loops want, and the caller's to change.
            yield Samples(self._places.take(series), time.copy(), value.copy())

    def histories(self) -> Iterator[History]:
        """In the order of `keys`. Strays far from a series' other samples go into `notes`."""
        by_series = Sorter("series")
        for batch in self.batches():
            by_series.add(batch)
        pieces = _cut(by_series.blocks(), self.counts.tolist())
        for key, step, (_, time, value) in zip(self.keys, self.steps.tolist(), pieces, strict=True):
            kept = without_strays(time, step)
            if strays := len(time) - len(time[kept]):
                name = quoted(" ".join(key))
                note = f"{name}: left out {strays:,} samples far in time from its others"
                if len(self.notes) < MOST_NOTES and note not in self.notes:
                    self.notes.append(note)
            yield on_grid(key, step, time[kept], value[kept])

    def select(self, keys: Iterable[SeriesKey]) -> "Trace":
        """Only these series, each with the step that it has here, and nothing rejected."""
        place_of = {key: place for place, key in enumerate(self.keys)}
        chosen = np.array(sorted({place_of[key] for key in keys}), np.intp)
        places = np.full(len(self.keys), -1, np.int32)
        places[chosen] = np.arange(len(chosen))
        samples = Sorter("time")
        for batch in self.batches():
            samples.add(batch.take(np.flatnonzero(places[batch.series] >= 0)))
        kept = [self.keys[place] for place in chosen]
        steps, counts = self.steps[chosen], self.counts[chosen]
        return Trace(kept, steps, counts, {}, list(self.notes), samples, places, self.counters)


def _cut(blocks: Iterable[Samples], sizes: int | list[int]) -> Iterator[Samples]:
    """The same samples in pieces of these sizes. The last may be shorter."""
    wanted = repeat(sizes) if isinstance(sizes, int) else iter(sizes)
    held: list[Samples] = []
    lacking = next(wanted, 0)
    for block in blocks:
        while 0 < lacking <= len(block.time):
            yield joined([*held, block.take(slice(lacking))])
            held, block, lacking = [], block.take(slice(lacking, None)), next(wanted, 0)
        if len(block.time):
            held.append(block)
            lacking -= len(block.time)
    if held:
        yield joined(held)
