"""A stable sort of any number of samples: in memory while they fit, on disk past that."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples
from gafcast.models.arrays import Ints, stable_order

MEMORY_ROWS = 3 << 20  # 60 MB of samples, and twice as much again while they are sorted

_NONE = Samples(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.float64))
_TYPES: list[np.dtype[Any]] = [_NONE.series.dtype, _NONE.time.dtype, _NONE.value.dtype]
_ROW_BYTES = sum(kind.itemsize for kind in _TYPES)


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
        self._files: list[IO[bytes]] = []  # one for each column
        self._runs: list[range] = []  # rows of the files, each sorted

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
        try:
            while len(self._files) < len(_TYPES):
                # The file has no name, so nothing is left behind even if the process is killed.
                self._files.append(tempfile.TemporaryFile(prefix="gafcast-"))  # noqa: SIM115
                weakref.finalize(self, self._files[-1].close)
            for part in self._sort_held():
                for file, column, kind in zip(self._files, part, _TYPES, strict=True):
                    file.write(np.ascontiguousarray(column, kind).data)
                    file.flush()
        except OSError as error:
            raise InputError(
                f"cannot sort the trace in {tempfile.gettempdir()}: {error.strerror}; "
                f"set TMPDIR to a folder with room for {_ROW_BYTES} bytes a sample"
            ) from None
        start = self._runs[-1].stop if self._runs else 0
        self._runs.append(range(start, start + self._held_rows))
        self._held, self._held_rows = [], 0

    def _read(self, rows: range) -> Samples:
        def read(file: IO[bytes], kind: np.dtype[Any]) -> NDArray[Any]:
            raw = os.pread(file.fileno(), len(rows) * kind.itemsize, rows.start * kind.itemsize)
            return np.frombuffer(raw, kind)

        return Samples(*map(read, self._files, _TYPES))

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
