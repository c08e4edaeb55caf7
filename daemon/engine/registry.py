"""Which series is which: the number that indexes a series' state, and its names."""

from collections.abc import Sequence
from heapq import heappop, heappush

import polars as pl

from gafcast.daemon.engine.samples import SeriesKey


class Registry:
    def __init__(self) -> None:
        self.restore(())

    def restore(self, keys: Sequence[SeriesKey | None]) -> None:
        self.keys = list(keys)  # None where a series has left; its number is used again
        self.numbers = {key: number for number, key in enumerate(keys) if key is not None}
        self._vacant = [number for number, key in enumerate(keys) if key is None]  # a heap
        self._names: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, series: int) -> SeriesKey:
        key = self.keys[series]
        if key is None:
            raise KeyError(series)
        return key

    def add(self, key: SeriesKey) -> int:
        if not self._vacant:
            self._vacant.append(len(self.keys))
            self.keys.append(None)
        series = self.numbers[key] = heappop(self._vacant)  # the lowest, as after a restore
        self.keys[series], self._names = key, None
        return series

    def remove(self, series: int) -> None:
        del self.numbers[self[series]]
        self.keys[series], self._names = None, None
        heappush(self._vacant, series)

    def names(self) -> pl.DataFrame:
        """`station` and `kpi`, a row for each number. Null where it is vacant."""
        if self._names is None:
            self._names = pl.DataFrame(
                {
                    "station": [key and key[0] for key in self.keys],
                    "kpi": [key and key[1] for key in self.keys],
                },
                schema={"station": pl.String, "kpi": pl.String},
            )
        return self._names
