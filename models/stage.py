"""What every stage of the engine shares: the rows it reads and how it keeps state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.models.arrays import Ints, fields

MINUTE = 60_000  # all times and durations in arrays are milliseconds
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

# One new sample, placed on its series' grid. Within a series, rows are in time order.
ROW = fields(
    time="i8",  # of its slot, since the epoch
    step="i8",
    value="f8",  # finite, as measured
    series="i4",
    advance="i4",  # slots since the series' previous sample: 1 without a gap, 0 for its first
    filled="i4",  # slots in the window so far; a gap longer than the window restarts it at 1
    fresh="i4",  # newest slots that changed since the previous row: gap fills and late samples
    start="i4",  # where its window begins on the block's tape
)


class Stage:
    """Owns arrays whose first axis is the series. All zeros is the state of a new series.

    A subclass keeps each as an attribute of length 0 and names it in `state`. Growing, evicting,
    snapshots and restores then need nothing more from it.
    """

    state: tuple[str, ...] = ()

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in self.state}

    def grow(self, capacity: int) -> None:
        for name, old in self.arrays().items():
            new = np.zeros((capacity, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            setattr(self, name, new)

    def forget(self, series: Ints) -> None:
        for array in self.arrays().values():
            array[series] = np.zeros((), array.dtype)
