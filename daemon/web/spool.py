"""A replay's entries, parked on disk until it is known which of them the report will show."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.web.selection import Extent, Span
from gafcast.daemon.web.timeline import ENTRY, Timeline, sample_entries
from gafcast.models.arrays import Bools, Floats, Ints, Records, fields
from gafcast.models.compiled import compiled

READ_ENTRIES = 100_000  # at a time: 4 MB
BINS = 700  # of an outline: about two pixels each

_EXTENT = fields(first="i8", last="i8", step="i8", entries="i8")
_NONE = -1


class Spool:
    """Numbers the series itself, since an engine gives a retired one's number to another."""

    def __init__(self, folder: Path) -> None:
        self.numbers: dict[SeriesKey, int] = {}
        # Not in /tmp, which may be memory.
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._own_of = np.zeros(0, np.int32)  # by the engine's number
        self._extents = np.zeros(0, _EXTENT)

    def add(self, engine: Engine, entries: Records) -> None:
        """Takes `entries` over."""
        if (lacking := len(engine.grid.series) - len(self._own_of)) > 0:
            self._own_of = np.pad(self._own_of, (0, lacking), constant_values=_NONE)
        series = entries["series"]
        new = np.unique(series[self._own_of[series] == _NONE])
        for number in new.tolist():
            self._own_of[number] = self.numbers.setdefault(
                engine.registry[number], len(self.numbers)
            )
        if len(self.numbers) > len(self._extents):
            self._extents = np.r_[self._extents, np.zeros(len(self.numbers), _EXTENT)]
        self._extents["step"][self._own_of[new]] = engine.grid.series["step"][new]
        _renumber(entries, self._own_of, self._extents)
        self._file.write(entries.data)

    def forget(self, series: Ints) -> None:
        self._own_of[series[series < len(self._own_of)]] = _NONE

    def extent(self, series: int) -> Extent:
        return Extent(*self._extents[series].item())

    def read(self, spans: dict[int, list[Span]]) -> dict[int, list[Records]]:
        """For each series, the entries of each of its spans, in arrival order."""
        listed: Sequence[tuple[int, int, int]] = [
            (series, *span) for series in sorted(spans) for span in spans[series]
        ]
        owners, firsts, lasts = np.array(listed, np.int64).reshape(-1, 3).T.copy()
        starts = np.searchsorted(owners, np.arange(len(self.numbers) + 1))
        found = (block[_place(block, starts, firsts, lasts)] for block in self._blocks())
        entries = np.concatenate([np.empty(0, ENTRY), *found])
        entries = entries.take(np.argsort(entries["series"], kind="stable"))
        cuts = np.searchsorted(entries["series"], np.arange(len(listed) + 1))
        return {
            series: [entries[cuts[i] : cuts[i + 1]] for i in range(*starts[series : series + 2])]
            for series in spans
        }

    def outlines(self, series: list[int]) -> list[Timeline]:
        """Each series' whole span in little room: the lowest and highest sample of each bin."""
        extents = self._extents[series]
        halves = np.maximum((extents["last"] - extents["first"]) // (2 * BINS) + 1, extents["step"])
        places = np.full(len(self.numbers), _NONE)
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
def _renumber(entries: Records, own_of: Ints, extents: Records) -> None:
    for i in range(len(entries)):
        entry = entries[i]
        entry.series = own_of[entry.series]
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


@compiled
def _place(entries: Records, starts: Ints, firsts: Ints, lasts: Ints) -> Bools:
    """Which entries lie in a span. Each of those gets the span's number as its `series`."""
    inside = np.zeros(len(entries), np.bool_)
    for i in range(len(entries)):
        entry = entries[i]
        start, end = starts[entry.series], starts[entry.series + 1]
        if start < end:
            span = start + np.searchsorted(firsts[start:end], entry.time, "right") - 1
            if span >= start and entry.time <= lasts[span]:
                inside[i], entry.series = True, span
    return inside
