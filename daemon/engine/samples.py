"""What goes into the engine, and what becomes of each sample."""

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


class SampleStatus(IntEnum):
    """The names past `LATE`, in lower case, are the reasons that users see for a reject."""

    NEW = 0
    LATE = 1  # accepted: it replaced a filled value
    MISSING = 2
    DUPLICATE = 3
    CONFLICT = 4
    TOO_LATE = 5
    WRONG_STEP = 6
    OUT_OF_RANGE = 7  # infinite, or too large to compute with
    TOO_MANY_SERIES = 8


def as_datetime(time: int) -> datetime:
    """Exactly, which `datetime.fromtimestamp` and its float seconds are not."""
    return _EPOCH + int(time) * _MILLISECOND


def as_time(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
