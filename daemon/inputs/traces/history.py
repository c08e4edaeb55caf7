"""One series laid out on its grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.models.runtime.arrays import Floats, Ints

_MARGIN_SLOTS = 10_000  # three weeks at 3 minutes: a sample this near the others is no stray
_MAX_SLOTS = 4_000_000  # 32 MB, or 22 years at 3 minutes
_SLOTS_A_SAMPLE = 4  # a series with more samples than that may be this sparse


class History(NamedTuple):
    key: SeriesKey
    start: int  # ms since the epoch, of `values[0]`
    step: int  # ms
    values: NDArray[np.float64]  # NaN in the gaps


def on_grid(key: SeriesKey, step: int, time: Ints, value: Floats) -> History:
    """`time` is in order. The first value in a slot stands."""
    slots = (time - time[0] + step // 2) // step
    values = np.full(slots[-1] + 1, np.nan)
    known = ~np.isnan(value)
    slots, value = slots[known], value[known]
    first = np.diff(slots, prepend=-1) > 0
    values[slots[first]] = value[first]
    return History(key, int(time[0]), step, values)


def without_strays(time: Ints, step: int) -> slice:
    """The samples worth a grid. One from a wrong clock would stretch it over years of nothing."""
    edge = min(max(len(time) // 100, 1), (len(time) - 1) // 2)
    low, high = time[edge], time[-1 - edge]
    margin = high - low + _MARGIN_SLOTS * step
    start, stop = np.searchsorted(time, [low - margin, high + margin + 1])
    longest = max(_MAX_SLOTS, _SLOTS_A_SAMPLE * len(time)) * step
    if time[stop - 1] - time[start] < longest:
        return slice(start, stop)
    stops = np.searchsorted(time, time + longest)
    held = stops - np.arange(len(time))
    fullest = len(time) - 1 - held[::-1].argmax()  # the latest of equals
    return slice(fullest, stops[fullest])
