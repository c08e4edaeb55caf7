"""A replay's entries, parked on disk until it is known which of them the report will show."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.web.selection import Extent, Span
from gafcast.daemon.web.timeline import ENTRY
from gafcast.models.arrays import Bools, Ints, Records, fields
from gafcast.models.compiled import compiled

READ_ENTRIES = 100_000  # at a time: 4 MB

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
        block, found = np.empty(READ_ENTRIES, ENTRY), [np.empty(0, ENTRY)]
        self._file.seek(0)
        while size := self._file.readinto(block.data):
            read = block[: size // ENTRY.itemsize]
            found.append(read[_place(read, starts, firsts, lasts)])
        entries = np.concatenate(found)
        entries = entries.take(np.argsort(entries["series"], kind="stable"))
        cuts = np.searchsorted(entries["series"], np.arange(len(listed) + 1))
        return {
            series: [entries[cuts[i] : cuts[i + 1]] for i in range(*starts[series : series + 2])]
            for series in spans
        }

    def close(self) -> None:
        self._file.close()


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
