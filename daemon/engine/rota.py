"""Which forecasts are explained: each series' every K-th, and those at which an incident opens."""

from collections.abc import Sequence

import numpy as np

from gafcast.analyzer.notices import Notice
from gafcast.models.arrays import Bools, Ints, Records, fields
from gafcast.models.compiled import allocating
from gafcast.models.stage import Stage

# `turn` staggers the series, so that a step's explanations don't all fall due at once.
_SERIES = fields(turn="i8", ready="i8")


class Rota(Stage):
    state = ("series",)

    def __init__(self, every: int) -> None:
        self.every = every
        self.series = np.zeros(0, _SERIES)

    def enrol(self, series: Ints, turns: Sequence[int]) -> None:
        self.series["turn"][series] = turns

    def due(self, rows: Records, ready: Ints, notices: Sequence[Notice]) -> Ints:
        """Those of the `ready` rows to explain."""
        if self.every == 1:
            return ready
        opening = [n.row for n in notices if n.state == "open" and n.row is not None]
        return ready[_take_turns(rows, ready, self.series, self.every) | np.isin(ready, opening)]


@allocating
def _take_turns(rows: Records, ready: Ints, states: Records, every: int) -> Bools:
    due = np.empty(len(ready), np.bool_)
    for n in range(len(ready)):
        state = states[rows[ready[n]].series]
        due[n] = (state.turn + state.ready) % every == 0
        state.ready += 1
    return due
