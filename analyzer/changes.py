"""Outages, drops and surges: sudden changes of a series' level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.notices import Notice
from gafcast.analyzer.wording import figure
from gafcast.models.arrays import Bools, Ints, Records, fields
from gafcast.models.compiled import compiled
from gafcast.models.stage import Stage

CALM, INCIDENT, OUTAGE = 0, 1, 2

_SERIES = fields(level="f8", since="i8", zeros="i4", low_is_bad="?", high_is_bad="?")


class Changes(NamedTuple):
    disturbed: NDArray[np.uint8]  # for each row: CALM, INCIDENT or OUTAGE
    notices: list[Notice]


class SuddenChanges(Stage):
    state = ("watch",)

    def __init__(self, warnings_per_week: float) -> None:
        self.watch: Records = np.zeros(0, _SERIES)

    def configure(self, series: Ints, low_is_bad: Bools, high_is_bad: Bools) -> None:
        self.watch["low_is_bad"][series] = low_is_bad
        self.watch["high_is_bad"][series] = high_is_bad

    def update(self, rows: Records) -> Changes:
        disturbed = np.zeros(len(rows), np.uint8)
        notices = [
            Notice(
                int(rows["series"][row]),
                row,
                "outage",
                "open" if opens else "close",
                "critical",
                int(rows["time"][row]),
                since,
                level,
                float(rows["value"][row]),
                f"saw {figure(rows['value'][row])}, expected about {figure(level)}",
                None if opens else "recovered",
            )
            for row, opens, since, level in _follow(self.watch, rows, disturbed)
        ]
        return Changes(disturbed, notices)


@compiled
def _follow(watch: Records, rows: Records, disturbed: Ints) -> list[tuple[int, bool, int, float]]:
    turns = []
    for index, row in enumerate(rows):
        own = watch[row.series]
        if row.value == 0 and own.level > 0 and own.low_is_bad:
            own.zeros += 1
            disturbed[index] = OUTAGE
            if own.zeros == 1:
                own.since = row.time
            if own.zeros == 2:
                turns.append((index, True, own.since, own.level))
        else:
            if own.zeros >= 2:
                turns.append((index, False, own.since, own.level))
            own.zeros = 0
            own.level += 0.3 * (row.value - own.level)
    return turns
