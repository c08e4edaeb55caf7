"""Which forecasts are explained: each series' every K-th, and those at which an incident opens."""

from collections.abc import Sequence

import numpy as np

from gafcast.analyzer.detect.notices import Notice
from gafcast.models.runtime.arrays import Bools, Ints, Records, fields
from gafcast.models.runtime.compiled import allocating
from gafcast.models.runtime.stage import Stage

# `offset` staggers the series, so that a step's explanations don't all fall due at once.
_SERIES = fields(offset="u4", ready="u4")


class ExplainSchedule(Stage):
    state = ("series",)

    def __init__(self, every: int) -> None:
        self.every = every
        self.series = np.zeros(0, _SERIES)

    def set_offset(self, series: Ints, offsets: Sequence[int]) -> None:
        self.series["offset"][series] = offsets

    def due(self, rows: Records, ready: Ints, notices: Sequence[Notice]) -> Ints:
        """Those of the `ready` rows to explain."""
        if self.every == 1:
            return ready
        opening = [n.row for n in notices if n.state == "open" and n.row is not None]
        return ready[_fall_due(rows, ready, self.series, self.every) | np.isin(ready, opening)]


@allocating
def _fall_due(rows: Records, ready: Ints, states: Records, every: int) -> Bools:
    due = np.empty(len(ready), np.bool_)
    for n in range(len(ready)):
        state = states[rows[ready[n]].series]
        due[n] = (state.offset + state.ready) % every == 0
        state.ready += 1
    return due
