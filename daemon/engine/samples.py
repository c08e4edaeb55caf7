"""What goes into the engine, and what becomes of each sample."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

SeriesKey: TypeAlias = tuple[str, str]  # station, KPI

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


class Samples(NamedTuple):
    """Columns, in arrival order."""

    series: NDArray[np.int32]  # from `Engine.admit`
    time: NDArray[np.int64]  # milliseconds since the epoch
    value: NDArray[np.float64]  # NaN where the value is missing

    def take(self, rows: slice | NDArray[np.integer[Any] | np.bool_]) -> "Samples":
        return Samples(self.series[rows], self.time[rows], self.value[rows])

    @staticmethod
    def joined(parts: Iterable["Samples"]) -> "Samples":
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))


class Arrivals(NamedTuple):
    """How a live feed's samples came. With this a wrong clock is told from old or stray data."""

    stamp: NDArray[np.int64]  # of its record, or 0
    early: NDArray[np.bool_]  # its time lies in the future

    def take(self, rows: slice | NDArray[np.integer[Any] | np.bool_]) -> "Arrivals":
        return Arrivals(self.stamp[rows], self.early[rows])


class SampleStatus(IntEnum):
    """The names past `LATE`, in lower case, are the reasons that users see for a reject."""

    NEW = 0
    WAITING = 1  # accepted: its forecast follows those of the earlier samples of its burst
    LATE = 2  # accepted: it replaced a filled value
    MISSING = 3
    DUPLICATE = 4
    CONFLICT = 5
    TOO_LATE = 6
    WRONG_STEP = 7
    OUT_OF_RANGE = 8  # infinite, or too large to compute with
    TOO_MANY_SERIES = 9
    FUTURE = 10


def as_datetime(time: int) -> datetime:
    """Exactly, which `datetime.fromtimestamp` and its float seconds are not."""
    return _EPOCH + int(time) * _MILLISECOND


def as_time(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
