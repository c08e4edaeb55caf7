"""`shift` incidents: the correlation suddenly moves far more than it does on an ordinary day.

It also flips whenever the traffic crosses its typical level, where the attributions are near zero
and mean little. So each step's shift counts by how far the leading attributions moved with it.
"""

import math

import numpy as np

from gafcast.analyzer.detect.drift.traits import RAREST, pull
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import figure
from gafcast.models.runtime.arrays import Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import DAY, HOUR
from gafcast.models.runtime.stage import Stage

RATE = 0.15  # an explained step: one jump must be great, a few in a row need not be
LIMIT = 1.5  # times the usual day's peak; a few times a month at most, on real traffic
CALM = 0.7  # of that peak, under which it is calm
CALM_TIME, CALM_STEPS = 2 * HOUR, (5, 60)  # of calm ends it, within these; less is only a lull
FIRST_DAYS, MEMORY = 3, 14  # days of peaks: before the first event, and in the usual one
LEAST_STEPS = 100  # explained in a "day", which is longer where a real one holds fewer
LONGEST = 160  # explained steps, after which it is the new normal

_SERIES = fields(
    since="i8",
    spacing="i8",  # ms between explained steps; 0 asks for a fresh start
    pull="f4",
    unrest="f4",  # running mean of the root of shift times the move of the pull
    shift="f4",  # running mean of the plain shift, for the event's figures
    usual_shift="f4",
    peak="f4",  # of today's unrest
    usual_peak="f4",
    steps="i4",  # today
    age="i2",  # of the open incident, or 0
    calm="u1",  # steps in a row
    days="u1",
)

_OPENED, _ENDED, _SETTLED, _RESTARTED = range(4)
_Turn = tuple[int, int, int, float, float]  # the row, the move, since, the usual and present shift


class Shifts(Stage):
    state = ("series",)

    def __init__(self, every: int = 1) -> None:
        self.every = min(every, RAREST)
        self.series = np.zeros(0, _SERIES)

    def update(self, rows: Records, readings: Records) -> list[Notice]:
        return [_notice(rows, *turn) for turn in _watch(rows, readings, self.every, self.series)]

    def restart(self) -> None:
        """Each series' next row closes its incident, and starts learning what is usual again."""
        self.series["spacing"] = 0


def _notice(rows: Records, row: int, move: int, since: int, usual: float, shift: float) -> Notice:
    moves = f"by {figure(shift)} a step, where {figure(usual)} is usual"
    finding = {
        _OPENED: f"the model's reading of the window jumped: the correlation moves {moves}",
        _ENDED: "the correlation is steady again",
        _SETTLED: f"the correlation still moves {moves}",
        _RESTARTED: "the model or its settings changed, so what is usual is learned afresh",
    }[move]
    return Notice(
        series=int(rows["series"][row]),
        row=row,
        kind="shift",
        state="open" if move == _OPENED else "close",
        severity="info",
        time=int(rows["time"][row]),
        since=since,
        expected=usual,
        observed=shift,
        finding=finding,
        reason=None if move == _OPENED else "recovered" if move == _ENDED else "new_normal",
    )


@allocating
def _watch(rows: Records, readings: Records, every: int, states: Records) -> list[_Turn]:
    turns = [(0, 0, 0, 0.0, 0.0) for _ in range(0)]
    for i in range(len(rows)):
        row, reading = rows[i], readings[i]
        own = states[row.series]
        if own.spacing != row.step * every:
            if own.age:
                turns.append((i, _RESTARTED, *_figures(own)))
            own.spacing, own.pull = row.step * every, np.nan
            own.age = own.days = own.steps = own.peak = own.unrest = 0
        if not reading.explained:
            continue
        if not own.age and own.unrest <= own.usual_peak:
            own.since = row.time
        _measure(own, reading)

        if own.age:
            own.age += 1
            own.calm = own.calm + 1 if own.unrest < CALM * own.usual_peak else 0
            if own.calm >= min(max(CALM_TIME // own.spacing, CALM_STEPS[0]), CALM_STEPS[1]):
                turns.append((i, _ENDED, *_figures(own)))
                own.age = 0
            elif own.age > LONGEST and not own.calm:
                turns.append((i, _SETTLED, *_figures(own)))
                own.age = own.days = own.steps = own.peak = 0
        elif own.days >= FIRST_DAYS and own.unrest > LIMIT * own.usual_peak > 0:
            turns.append((i, _OPENED, *_figures(own)))
            own.age, own.calm = 1, 0
    return turns


@subroutine
def _figures(own: Record) -> tuple[int, float, float]:
    return own.since, np.float64(own.usual_shift), np.float64(own.shift)


@subroutine
def _measure(own: Record, reading: Record) -> None:
    previous, own.pull = own.pull, pull(reading)
    weighted = math.sqrt(reading.shift * abs(own.pull - previous))
    if not weighted < np.inf:  # a flat window has no correlation: nothing moves, nothing is learned
        own.unrest *= 1 - RATE
        return
    own.unrest += RATE * (weighted - own.unrest)
    own.shift += RATE * (reading.shift - own.shift)
    own.peak, own.steps = max(own.peak, own.unrest), own.steps + 1
    own.usual_shift += (reading.shift - own.usual_shift) / (500 if own.days else own.steps)
    if own.steps >= LEAST_STEPS and own.steps * own.spacing >= DAY:
        if own.days >= FIRST_DAYS and own.usual_peak > 0:  # one great shift must not hide the next
            own.peak = min(own.peak, 2 * LIMIT * own.usual_peak)
        own.days = min(own.days + 1, MEMORY)
        own.usual_peak += (own.peak - own.usual_peak) / own.days
        own.peak = own.steps = 0
