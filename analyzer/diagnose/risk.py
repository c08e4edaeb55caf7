"""The error risk: how much larger than lately the next error is likely to be.

Each series fits a small log-linear model of its errors' size, by gradient steps on the Laplace
likelihood. The interval is stretched by the result, and still calibrates itself afterwards.
"""

import math
from typing import Literal, TypeAlias

import numpy as np

from gafcast.models.intervals import ERROR_RATE, OUTLIER
from gafcast.models.runtime.arrays import Bools, Floats, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage

# What the estimate reads: nothing, the errors and the level, or those and the correlation.
Evidence: TypeAlias = Literal["off", "errors", "correlation"]

# The inputs. Each is near 0 on average, with a spread near 1.
SIZE, SIGN, BURST, SPELL, LEVEL, STRENGTH, FOCUS, SHIFT, NEWEST = range(9)
_INPUTS: dict[Evidence, int] = {"off": 0, "errors": STRENGTH, "correlation": NEWEST + 1}

LEARNING_RATE = 0.001  # a sample: weights settle in a few days; faster ones chase noise
BURST_RATE, USUAL_RATE = 0.3, 0.002  # a sample: the last few errors, and about a day's
FIRST_ERRORS = 30  # before which there is nothing to compare an error with
MOST_INPUT = 3.0  # spreads
MOST_RISK = 1.0  # as a logarithm: the interval is stretched or shrunk by e at most

_SERIES = fields(
    weights=("f4", NEWEST + 1),
    inputs=("f4", NEWEST + 1),  # of the forecast that awaits its sample
    risk="f4",  # likewise; 0 if that forecast is not to be learned from
    recent="f4",  # mean of the errors' sizes, as the interval has it
    usual="f4",
    errors="i4",
)


class Risk(Stage):
    state = ("series",)

    def __init__(self, evidence: Evidence) -> None:
        self._inputs = _INPUTS[evidence]
        self.series = np.zeros(0, _SERIES)

    def update(
        self, rows: Records, views: Records, errors: Floats, readings: Records, normal: Bools
    ) -> Floats:
        """For each row's forecast; 1 is an ordinary risk. `errors` are `Intervals.measure`'s."""
        risks = np.ones(len(rows))
        if self._inputs:
            _estimate(rows, views, errors, readings, normal, self._inputs, self.series, risks)
        return risks


@compiled
def _estimate(
    rows: Records,
    views: Records,
    errors: Floats,
    readings: Records,
    normal: Bools,
    count: int,
    states: Records,
    risks: Floats,
) -> None:
    for i in range(len(rows)):
        row, view = rows[i], views[i]
        state = states[row.series]
        awake = normal[i] and row.value != 0  # neither an outage nor a sleep has errors to learn
        if awake and state.risk and not math.isnan(errors[i]):
            _learn(state, errors[i], count)
        else:
            state.inputs[SIZE] = state.inputs[SIGN] = state.inputs[BURST] = 0
        state.risk = 0
        if not (awake and view.scale > 0):
            continue
        state.inputs[LEVEL] = _bounded(2 * (view.measured - view.typical))
        if count > STRENGTH:
            _read_correlation(state.inputs, readings[i])
        total = 0.0
        for at in range(count):
            total += state.weights[at] * state.inputs[at]
        risks[i] = state.risk = math.exp(min(max(total, -MOST_RISK), MOST_RISK))


@subroutine
def _learn(state: Record, error: float, count: int) -> None:
    state.errors = min(state.errors + 1, 1_000_000)
    size, inputs = min(abs(error), OUTLIER), state.inputs
    if state.errors > FIRST_ERRORS and state.recent > 1e-6:
        ratio = min(size / state.recent, OUTLIER)
        size = ratio * state.recent
        for at in range(count):
            state.weights[at] += LEARNING_RATE * (min(ratio / state.risk, OUTLIER) - 1) * inputs[at]
        root = math.sqrt(ratio)
        inputs[SIZE], inputs[SIGN] = 2 * (root - 0.9), math.copysign(root, error)
        inputs[BURST] += BURST_RATE * (2 * inputs[SIZE] - inputs[BURST])
        inputs[SPELL] = 8 * (state.recent - state.usual) / (state.recent + state.usual)
    state.recent += max(ERROR_RATE, 1 / state.errors) * (size - state.recent)
    state.usual += max(USUAL_RATE, 1 / state.errors) * (size - state.usual)


@subroutine
def _read_correlation(inputs: Floats, reading: Record) -> None:
    inputs[STRENGTH] = _bounded(15 * (reading.strength - 0.1))
    inputs[FOCUS] = _bounded(1.5 * (math.log(reading.focus) - 1.3))
    inputs[SHIFT] = _bounded(15 * (math.sqrt(reading.shift) - 0.12))
    inputs[NEWEST] = _bounded(10 * (reading.newest + 0.07))


@subroutine
def _bounded(value: float) -> float:
    return 0.0 if math.isnan(value) else min(max(value, -MOST_INPUT), MOST_INPUT)
