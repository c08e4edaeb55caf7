"""Why an error was large: the model met something it had not learned, or the data was erratic.

The two causes are the AIChronoLens papers'. The rule is gafcast's own. A large error is *erratic*
if the next sample takes it back, or if the errors before it were already large enough to account
for it. Otherwise it is *unlearned*: a steady model met a change that held.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Floats, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage

ORDINARY, UNLEARNED, ERRATIC = 0, 1, 2
TAKEN_BACK = 3  # this sample shows that the error before it was erratic after all
NAMES = {UNLEARNED: "unlearned", ERRATIC: "erratic"}

LARGE = 4.0  # usual errors; real traffic passes it once or twice in 100 samples
UNSETTLED = 1.25  # times the usual error, in the steps that led up to it
ACCOUNTS_FOR = 6.0  # usual errors for each unit of that unrest; an outage is beyond any noise
HELD = 0.5  # of the error, still there at the next sample
USUAL_RATE, RECENT_RATE = 1 / 500, 1 / 10  # a sample: about a day, and half an hour
FIRST_JUDGED = 50  # errors, before which there is no usual one
SMALL = 0.1  # of the series' size; errors are relative above it, and absolute below
LEAST_ERROR = 1e-3  # relative; a flat series has no usual error, yet not every change is large

_SERIES = fields(
    forecast="f8",
    missed="f4",  # the forecast behind the previous sample's large error
    magnitude="f4",
    miss="f4",  # that error, or 0
    usual_error="f4",
    recent_error="f4",
    errors="i4",
    verdict="u1",
)


class Diagnosis(Stage):
    state = ("series",)

    def __init__(self) -> None:
        self.series = np.zeros(0, _SERIES)

    def update(self, rows: Records, forecasts: Floats) -> NDArray[np.uint8]:
        """A verdict on each row's sample, against the forecast that followed the one before."""
        verdicts = np.zeros(len(rows), np.uint8)
        _diagnose(rows, forecasts, self.series, verdicts)
        return verdicts


@compiled
def _diagnose(rows: Records, forecasts: Floats, states: Records, verdicts: Records) -> None:
    for i in range(len(rows)):
        row = rows[i]
        state = states[row.series]
        if row.advance != 1:
            state.miss = 0
        elif row.value != 0 or state.forecast != 0:  # a sleep or an outage has no errors to learn
            verdicts[i] = _judge(state, row.value)
        state.forecast = forecasts[i]


@subroutine
def _judge(state: Record, value: float) -> int:
    state.errors = min(state.errors + 1, 1_000_000)
    rate = max(USUAL_RATE, 1 / state.errors)
    state.magnitude += rate * (max(abs(value), abs(state.forecast)) - state.magnitude)
    error, usual = (
        _relative(value, state.forecast, state.magnitude),
        max(state.usual_error, LEAST_ERROR),
    )
    size, verdict = abs(error) / usual, ORDINARY

    if state.miss and _relative(value, state.missed, state.magnitude) / state.miss < HELD:
        verdict = TAKEN_BACK
    elif size > LARGE and state.errors > FIRST_JUDGED:
        # Errors that follow on the same side share the first one's cause.
        if error * state.miss <= 0:
            unrest = math.sqrt(state.recent_error / usual)
            state.verdict = ERRATIC if unrest > max(UNSETTLED, size / ACCOUNTS_FOR) else UNLEARNED
        verdict = state.verdict
    state.miss, state.missed = error if verdict in (UNLEARNED, ERRATIC) else 0, state.forecast

    counted = abs(error) if state.errors <= FIRST_JUDGED else min(size, ACCOUNTS_FOR) * usual
    state.usual_error += rate * (counted - state.usual_error)
    state.recent_error += RECENT_RATE * (counted - state.recent_error)
    return verdict


@subroutine
def _relative(value: float, forecast: float, magnitude: float) -> float:
    """Near log(value / forecast) for small errors, and defined for zeros and negatives."""
    small = SMALL * magnitude + 1e-150
    return (value - forecast) / math.sqrt((abs(value) + small) * (abs(forecast) + small))
