"""`shift` incidents: the correlation suddenly moves far more than it does on an ordinary day.

It also flips whenever the traffic crosses its typical level, where the attributions are near zero
and mean little. So each step's shift counts by how far the leading attributions moved with it.
"""

import math

import numpy as np

from gafcast.analyzer.detect import lifecycle, tuning
from gafcast.analyzer.detect.drift.traits import RAREST, pull
from gafcast.analyzer.detect.lifecycle import INCIDENT, Transition, notice
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import detail, figure
from gafcast.models.runtime.arrays import Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import DAY
from gafcast.models.runtime.stage import Stage

_SERIES = fields(
    incident=INCIDENT,
    spacing="i8",  # ms between explained steps; 0 asks for a fresh start
    pull="f4",
    unrest="f4",  # running mean of the root of shift times the move of the pull
    shift="f4",  # running mean of the plain shift, for the event's figures
    usual_shift="f4",
    peak="f4",  # of today's unrest
    usual_peak="f4",
    steps="i4",  # today
    days="u1",
)


class Shifts(Stage):
    state = ("series",)

    def __init__(self, every: int = 1) -> None:
        self.every = min(every, RAREST)
        self.series = np.zeros(0, _SERIES)

    def update(self, rows: Records, readings: Records) -> list[Notice]:
        transitions = _watch(rows, readings, self.every, self.series)
        return [_notice(rows, readings, *each) for each in transitions]

    def restart(self) -> None:
        """Each series' next row closes its incident, and starts learning what is usual again."""
        self.series["spacing"] = 0


def _notice(
    rows: Records,
    readings: Records,
    row: int,
    transition: int,
    since: int,
    usual: float,
    shift: float,
) -> Notice:
    moves = f"moves by {figure(shift)} a step, where {figure(usual)} is usual"
    finding = {
        Transition.OPENED: f"the model's reading of the window jumped: the correlation {moves}",
        Transition.RECOVERED: "the correlation is steady again",
        Transition.SETTLED: f"the correlation still {moves}",
        Transition.RESTARTED: "the model or its settings changed, "
        "so what is usual is learned afresh",
    }[Transition(transition)]
    return notice(
        rows[row],
        row,
        transition,
        kind="shift",
        severity="info",
        since=since,
        expected=usual,
        observed=shift,
        finding=finding,
        details={name: detail(float(readings[name][row])) for name in ("strength", "focus")},
    )


@allocating
def _watch(
    rows: Records, readings: Records, every: int, states: Records
) -> list[tuple[int, int, int, float, float]]:
    """Each transition's arguments for `_notice`."""
    transitions = [(0, 0, 0, 0.0, 0.0) for _ in range(0)]
    for i in range(len(rows)):
        row, reading = rows[i], readings[i]
        state = states[row.series]
        if state.spacing != row.step * every:
            if lifecycle.is_open(state.incident):
                ended = lifecycle.end(state.incident, Transition.RESTARTED)
                transitions.append((i, ended.value, *_figures(state)))
            state.spacing, state.pull = row.step * every, np.nan
            state.days = state.steps = state.peak = state.unrest = 0
        if not reading.explained:
            continue
        if not lifecycle.is_open(state.incident) and state.unrest <= state.usual_peak:
            state.incident.since = row.time
        _measure(state, reading)
        transition = _decide(state)
        if transition != Transition.NONE:
            transitions.append((i, transition.value, *_figures(state)))
        if transition == Transition.SETTLED:
            state.days = state.steps = state.peak = 0
    return transitions


@subroutine
def _decide(state: Record) -> Transition:
    incident = state.incident
    if lifecycle.is_open(incident):
        fewest, most = tuning.SHIFT_CALM_STEPS
        needed = min(max(tuning.SHIFT_CALM_TIME // state.spacing, fewest), most)
        calm = state.unrest < tuning.SHIFT_CALM * state.usual_peak
        return lifecycle.advance(
            incident, calm, needed, incident.age + 1 >= tuning.SHIFT_SETTLE_STEPS
        )
    ready = state.days >= tuning.SHIFT_FIRST_DAYS
    if ready and state.unrest > tuning.SHIFT_LIMIT * state.usual_peak > 0:
        return lifecycle.begin(incident)
    return Transition.NONE


@subroutine
def _figures(state: Record) -> tuple[int, float, float]:
    return state.incident.since, np.float64(state.usual_shift), np.float64(state.shift)


@subroutine
def _measure(state: Record, reading: Record) -> None:
    previous, state.pull = state.pull, pull(reading)
    weighted = math.sqrt(reading.shift * abs(state.pull - previous))
    if not weighted < np.inf:  # a flat window has no correlation: nothing moves, nothing is learned
        state.unrest *= 1 - tuning.SHIFT_RATE
        return
    state.unrest += tuning.SHIFT_RATE * (weighted - state.unrest)
    state.shift += tuning.SHIFT_RATE * (reading.shift - state.shift)
    state.peak, state.steps = max(state.peak, state.unrest), state.steps + 1
    state.usual_shift += (reading.shift - state.usual_shift) / (
        tuning.SHIFT_USUAL_STEPS if state.days else state.steps
    )
    if state.steps >= tuning.SHIFT_DAY_STEPS and state.steps * state.spacing >= DAY:
        # One great shift must not hide the next.
        if state.days >= tuning.SHIFT_FIRST_DAYS and state.usual_peak > 0:
            state.peak = min(state.peak, 2 * tuning.SHIFT_LIMIT * state.usual_peak)
        state.days = min(state.days + 1, tuning.SHIFT_MEMORY)
        state.usual_peak += (state.peak - state.usual_peak) / state.days
        state.peak = state.steps = 0
