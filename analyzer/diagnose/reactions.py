"""How the model took a sudden change: the poster's second observation, O2, as a measurement.

It counts the changed samples that the model saw before its forecast had followed, and notes the
strength and focus before the change and at that step.
"""

import math
from collections.abc import Sequence

import numpy as np

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.diagnose.diagnosis import ERRATIC, ORDINARY, TAKEN_BACK
from gafcast.models.runtime.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage

FOLLOWED = 0.75  # of the way from the old level to the new; noise hides the rest
RECALLED = 16  # slots, since an incident opens some samples after its change began

# NaN where the correlation was undefined.
REACTION = fields(
    old="f4",
    new="f4",
    steps="i4",  # 1 if the first changed sample was enough; 0 if the change's start is forgotten
    strength="f4",  # the latest explained
    focus="f4",
    strength_before="f4",
    focus_before="f4",
    strength_after="f4",  # at the step that followed, or else the latest
    focus_after="f4",
    diagnosis="u1",  # of the change's first large error
    followed="?",
)

# A row at which to report the reaction. One that `opens` starts a new one first.
MARK = fields(row="i8", since="i8", old="f8", new="f8", opens="?")

_SERIES = fields(
    reaction=REACTION,
    forecasts=("f4", RECALLED),
    strengths=("f4", RECALLED),
    focuses=("f4", RECALLED),
    verdicts=("u1", RECALLED),
    newest="u1",  # its place in those four rings
)


def marks_of(notices: Sequence[Notice]) -> Records:
    """For traffic notices, which all have a row."""
    return np.array(
        [(n.row, n.since, n.expected or 0, n.observed or 0, n.state == "open") for n in notices],
        MARK,
    )


class Reactions(Stage):
    state = ("series",)

    def __init__(self) -> None:
        self.series = np.zeros(0, _SERIES)

    def update(
        self, rows: Records, forecasts: Floats, readings: Records, verdicts: Ints, marks: Records
    ) -> Records:
        """The reaction so far at each of the `marks`, which are in the order of their rows."""
        reactions = np.zeros(len(marks), REACTION)
        _react(rows, forecasts, readings, verdicts, marks, self.series, reactions)
        return reactions


@compiled
def _react(
    rows: Records,
    forecasts: Floats,
    readings: Records,
    verdicts: Ints,
    marks: Records,
    states: Records,
    reactions: Records,
) -> None:
    told = 0
    for i in range(len(rows)):
        row = rows[i]
        state = states[row.series]
        _remember(state, row, forecasts[i], readings[i], verdicts[i])
        if state.reaction.steps and not state.reaction.followed:
            _follow(state, state.newest, row.advance)
        while told < len(marks) and marks[told].row == i:
            if marks[told].opens:
                _begin(state, marks[told], round((row.time - marks[told].since) / row.step))
            reactions[told] = state.reaction
            told += 1


@subroutine
def _remember(state: Record, row: Record, forecast: float, reading: Record, verdict: int) -> None:
    reaction, last = state.reaction, state.newest
    if reading.explained or row.filled == 1:
        reaction.strength, reaction.focus = reading.strength, reading.focus
    at = (last + 1) % RECALLED
    for _ in range(min(row.advance, RECALLED) - 1):  # a gap repeats the slot before it
        state.forecasts[at], state.verdicts[at] = state.forecasts[last], ORDINARY
        state.strengths[at], state.focuses[at] = state.strengths[last], state.focuses[last]
        at = (at + 1) % RECALLED
    if verdict == TAKEN_BACK:
        state.verdicts[last], verdict = ERRATIC, ORDINARY
    state.forecasts[at], state.verdicts[at], state.newest = forecast, verdict, at
    state.strengths[at], state.focuses[at] = reaction.strength, reaction.focus


@subroutine
def _begin(state: Record, mark: Record, age: int) -> None:
    """Catch up on the `age` slots since the change's first sample."""
    reaction = state.reaction
    reaction.old, reaction.new = mark.old, mark.new
    reaction.steps, reaction.diagnosis, reaction.followed = 0, ORDINARY, False
    if not 0 <= age < RECALLED - 1 or mark.old == mark.new:
        return
    before = (state.newest + RECALLED - age - 1) % RECALLED
    reaction.strength_before, reaction.focus_before = state.strengths[before], state.focuses[before]
    for later in range(1, age + 2):
        at = (before + later) % RECALLED
        reaction.diagnosis = reaction.diagnosis or state.verdicts[at]
        if not reaction.followed:
            _follow(state, at, 1)


@subroutine
def _follow(state: Record, at: int, slots: int) -> None:
    reaction = state.reaction
    reaction.steps = min(reaction.steps + slots, 1_000_000)
    reaction.strength_after, reaction.focus_after = state.strengths[at], state.focuses[at]
    way = reaction.new - reaction.old
    reaction.followed = (state.forecasts[at] - reaction.old) * math.copysign(
        1, way
    ) >= FOLLOWED * abs(way)
