"""A stable sort of any number of samples: in memory while they fit, on disk past that."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Literal

import numpy as np

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples
from gafcast.models.arrays import stable_order

MEMORY_ROWS = 3 << 20  # 60 MB of samples, and twice as much again while they are sorted

_ROW = np.dtype([("series", "i4"), ("time", "i8"), ("value", "f8")])
_NONE = Samples(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.float64))


def joined(parts: Iterable[Samples]) -> Samples:
    filled = [part for part in parts if len(part.time)] or [_NONE]
    if len(filled) == 1:
        return filled[0]
    return Samples(*(np.concatenate(columns) for columns in zip(*filled, strict=True)))


class Sorter:
    """Add every sample, then read them in order any number of times."""

    def __init__(self, by: Literal["time", "series"]) -> None:
        self._by = by
        self._held: list[Samples] = []
        self._held_rows = 0
        self._in_order = True
        self._file: IO[bytes] | None = None
        self._runs: list[range] = []  # rows of the file, each sorted

    def add(self, samples: Samples) -> None:
        self._held.append(samples)
        self._held_rows += len(samples.time)
        self._in_order = False
        if self._held_rows >= MEMORY_ROWS:
            self._spill()

    def blocks(self) -> Iterator[Samples]:
        if self._runs and self._held_rows:
            self._spill()
        return self._merged() if self._runs else iter([self._sort_held()])

    def _sorted(self, samples: Samples) -> Samples:
        keys = getattr(samples, self._by)
        return samples if (keys[1:] >= keys[:-1]).all() else samples.take(stable_order(keys))

    def _sort_held(self) -> Samples:
        if not self._in_order:
            self._held = [joined(self._held)]  # frees the parts before the sort needs the room
            self._held, self._in_order = [self._sorted(self._held[0])], True
        return joined(self._held)

    def _spill(self) -> None:
        if not self._file:
            # The file has no name, so nothing is left behind even if the process is killed.
            self._file = tempfile.TemporaryFile(prefix="gafcast-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        rows = np.rec.fromarrays(self._sort_held(), dtype=_ROW)
        try:
            self._file.write(rows.view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot sort the trace in {tempfile.gettempdir()}: {error.strerror}; "
                f"set TMPDIR to a folder with room for {_ROW.itemsize} bytes a sample"
            ) from None
        start = self._runs[-1].stop if self._runs else 0
        self._runs.append(range(start, start + len(rows)))
        self._held, self._held_rows = [], 0

    def _read(self, rows: range) -> Samples:
        assert self._file
        raw = os.pread(self._file.fileno(), len(rows) * _ROW.itemsize, rows.start * _ROW.itemsize)
        found = np.frombuffer(raw, _ROW)
        return Samples(found["series"].copy(), found["time"].copy(), found["value"].copy())

    def _merged(self) -> Iterator[Samples]:
        unread, ahead = list(self._runs), [_NONE] * len(self._runs)
        size = max(MEMORY_ROWS // 4 // len(unread), 1)
        while True:
            for run, rows in enumerate(unread):
                if rows and len(ahead[run].time) * 2 <= size:
                    ahead[run] = joined([ahead[run], self._read(rows[:size])])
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
