"""A replay's entries, parked on disk until it is known which of them the report will show."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.web.report.spans import Extent, Span
from gafcast.daemon.web.timeline import ENTRY, Timeline, joined, sample_entries
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records, fields, stable_order
from gafcast.models.runtime.compiled import allocating, compiled

READ_ENTRIES = 100_000  # at a time: 5 MB
BINS = 700  # of an outline: about two pixels each

_EXTENT = fields(first="i8", last="i8", entries="i8")
_NONE = -1


class EntryFile:
    """For a replay alone, which retires no series and so gives no number to two."""

    def __init__(self, folder: Path, view: EngineView) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115  (not in /tmp, which may be memory)
        self._view = view
        self._extents = np.zeros(0, _EXTENT)  # by series

    def add(self, entries: Records) -> None:
        if (lacking := self._view.capacity - len(self._extents)) > 0:
            self._extents = np.r_[self._extents, np.zeros(lacking, _EXTENT)]
        _extend(entries, self._extents)
        self._file.write(entries.data)

    def extents(self) -> dict[int, Extent]:
        """Of the series that have any entries."""
        steps = self._view.steps.tolist()
        return {
            series: Extent(first, last, steps[series], entries)
            for series, (first, last, entries) in enumerate(self._extents.tolist())
            if entries
        }

    def read(self, spans: dict[int, list[Span]]) -> dict[int, list[Records]]:
        """For each series, the entries of each of its spans, in arrival order."""
        listed = [(series, *span) for series in sorted(spans) for span in spans[series]]
        owners, firsts, lasts = np.array(listed, np.int64).reshape(-1, 3).T.copy()
        starts = np.searchsorted(owners, np.arange(len(self._extents) + 1))
        entries = joined(
            block.compress(_place(block, starts, firsts, lasts)) for block in self._blocks()
        )
        entries = entries.take(stable_order(entries["series"]))
        cuts = np.searchsorted(entries["series"], np.arange(len(listed) + 1))
        return {
            series: [entries[cuts[i] : cuts[i + 1]] for i in range(*starts[series : series + 2])]
            for series in spans
        }

    def outlines(self, series: list[int]) -> list[Timeline]:
        """Each series' whole span in little room: the lowest and highest sample of each bin."""
        extents, steps = self._extents[series], self._view.steps[series]
        halves = np.maximum((extents["last"] - extents["first"]) // (2 * BINS) + 1, steps)
        places = np.full(len(self._extents), _NONE)
        places[series] = np.arange(len(series))
        bins = np.tile([np.inf, -np.inf], (len(series), BINS, 1))
        for block in self._blocks() if series else ():
            _bin(block, places, extents["first"].copy(), 2 * halves, bins)
        outlines = []
        for first, half, values in zip(extents["first"], halves.tolist(), bins, strict=True):
            known = np.flatnonzero(np.isfinite(values))
            entries = sample_entries(first + half * known, values.ravel()[known])
            outlines.append(Timeline(half, 1, entries, []))
        return outlines

    def close(self) -> None:
        self._file.close()

    def _blocks(self) -> Iterator[Records]:
        block = np.empty(READ_ENTRIES, ENTRY)
        self._file.seek(0)
        while size := self._file.readinto(block.data):
            yield block[: size // ENTRY.itemsize]


@compiled
def _extend(entries: Records, extents: Records) -> None:
    for i in range(len(entries)):
        entry = entries[i]
        extent = extents[entry.series]
        if extent.entries == 0:
            extent.first = extent.last = entry.time
        extent.first, extent.last = min(extent.first, entry.time), max(extent.last, entry.time)
        extent.entries += 1


@compiled
def _bin(entries: Records, places: Ints, firsts: Ints, widths: Ints, bins: Floats) -> None:
    for i in range(len(entries)):
        entry = entries[i]
        place = places[entry.series]
        if place != _NONE:
            pair = bins[place, (entry.time - firsts[place]) // widths[place]]
            pair[0], pair[1] = min(pair[0], entry.observed), max(pair[1], entry.observed)


@allocating
def _place(entries: Records, starts: Ints, firsts: Ints, lasts: Ints) -> Bools:
    """Which entries lie in a span. Each of those gets the span's number as its `series`."""
    inside = np.zeros(len(entries), np.bool_)
    for i in range(len(entries)):
        entry = entries[i]
        low, high = starts[entry.series], starts[entry.series + 1]
        while low < high:  # numba's np.searchsorted imports scipy, which takes longer than all this
            span = (low + high) // 2
            if entry.time < firsts[span]:
                high = span
            elif entry.time > lasts[span]:
                low = span + 1
            else:
                inside[i], entry.series = True, span
                break
    return inside
