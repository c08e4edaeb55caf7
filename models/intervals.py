"""Adaptive conformal intervals: each series tracks the quantiles of its own forecast errors.

A quantile that is missed moves out and one that holds creeps in, so in the long run each is
missed at exactly its level, whatever the model and however the errors are distributed.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gafcast.models.runtime.arrays import Bools, Floats, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage

TRACKED_LEVELS = np.array([0.01, 0.05, 0.15, 0.35, 0.65, 0.85, 0.95, 0.99])
LOWER, UPPER = 1, 6  # the 90% interval's places among them
_PROBITS = np.array([NormalDist().inv_cdf(level) for level in TRACKED_LEVELS])
_GAUSSIAN = _PROBITS * math.sqrt(math.pi / 2)  # where they start, in mean absolute errors

# Mean errors that a miss moves each quantile by: tails are missed rarely, so they move further.
STRIDES = 0.02 / np.sqrt(TRACKED_LEVELS * (1 - TRACKED_LEVELS))
FIRST_ERROR = 0.25  # of the forecast: wide, until the series has shown its own
ERROR_RATE = 0.05  # a sample: the width follows a change of noise within the hour
OUTLIER = 6.0  # mean errors; one glitch, or the two misses of a step, must not widen the band
BELIEVED_AFTER = 3  # outliers in a row

_SERIES = fields(
    quantiles=("f4", len(TRACKED_LEVELS)),  # in mean errors
    error="f8",  # mean absolute, in `unit`s
    forecast="f8",
    unit="f8",
    risk="f8",  # mean errors that this forecast is expected to miss by
    observed="f8",
    scored="i4",
    outliers="i1",
    started="?",
    normal="?",  # the forecast followed a normal sample
)


class Bounds(NamedTuple):
    lower: Floats
    upper: Floats
    quantiles: Floats  # [rows, levels]


class Errors(NamedTuple):
    last: Floats  # of the forecast for each row, in its unit; NaN if there was none
    units: Floats  # of the forecast that each row gives


class Intervals(Stage):
    state = ("series",)

    def __init__(self, levels: Sequence[float] = ()) -> None:
        self.series = np.zeros(0, _SERIES)
        # Other levels lie on straight lines between the tracked ones, on Gaussian paper.
        probits = np.array([NormalDist().inv_cdf(level) for level in levels])
        self._below = np.clip(np.searchsorted(_PROBITS, probits) - 1, 0, len(TRACKED_LEVELS) - 2)
        self._towards = (probits - _PROBITS[self._below]) / np.diff(_PROBITS)[self._below]

    def measure(self, rows: Records, views: Records, forecasts: Floats) -> Errors:
        """Compare each row with its series' previous forecast, and keep the new one."""
        errors = Errors(np.empty(len(rows)), np.empty(len(rows)))
        _measure(rows, views, forecasts, self.series, *errors)
        return errors

    def update(
        self,
        rows: Records,
        views: Records,
        forecasts: Floats,
        errors: Errors,
        risks: Floats,
        normal: Bools,
    ) -> Bounds:
        """Learn from each error, then bound the new forecast."""
        count = len(rows)
        bounds = Bounds(np.empty(count), np.empty(count), np.empty((count, len(self._below))))
        columns = rows, views, forecasts, *errors, risks, normal
        _update(*columns, self.series, self._below, self._towards, *bounds)
        return bounds


@compiled
def _measure(
    rows: Records, views: Records, forecasts: Floats, states: Records, last: Floats, units: Floats
) -> None:
    for i in range(len(rows)):
        row, state = rows[i], states[rows[i].series]
        known = row.advance == 1 and state.unit > 0
        last[i] = (row.value - state.forecast) / state.unit if known else np.nan
        state.forecast = forecasts[i]
        units[i] = state.unit = error_unit(views[i].scale, forecasts[i])


@compiled
def _update(
    rows: Records,
    views: Records,
    forecasts: Floats,
    errors: Floats,
    units: Floats,
    risks: Floats,
    normal: Bools,
    states: Records,
    below: Records,
    towards: Floats,
    lower: Floats,
    upper: Floats,
    quantiles: Floats,
) -> None:
    for i in range(len(rows)):
        row, forecast = rows[i], forecasts[i]
        state = states[row.series]
        tracked = state.quantiles
        if not state.started:
            for level in range(len(TRACKED_LEVELS)):
                tracked[level] = _GAUSSIAN[level]
            state.error, state.started = FIRST_ERROR, True
        elif normal[i] and state.normal and not math.isnan(errors[i]):
            _score(state, row.value, errors[i])
        state.observed, state.normal, state.risk = row.value, normal[i], risks[i]

        width, floor = state.error * units[i] * state.risk, -np.inf if views[i].signed else 0.0
        lower[i] = max(forecast + tracked[LOWER] * width, floor)
        upper[i] = forecast + tracked[UPPER] * width
        for level in range(len(below)):
            low, high = tracked[below[level]], tracked[below[level] + 1]
            between = high if towards[level] == 1 else low + towards[level] * (high - low)
            quantiles[i, level] = max(forecast + between * width, floor)


@subroutine
def error_unit(scale: float, forecast: float) -> float:
    """Errors grow with the forecast, so they are measured against it. `scale` is the guard's."""
    return math.sqrt(scale**2 + forecast**2)


@subroutine
def _score(state: Record, value: float, error: float) -> None:
    tracked = state.quantiles
    for level in range(len(TRACKED_LEVELS)):
        over = error > tracked[level] * state.error * state.risk
        tracked[level] += STRIDES[level] * (over - (1 - TRACKED_LEVELS[level]))
    # The interval holds the forecast, and no quantile crosses its neighbour or the interval.
    tracked[LOWER], tracked[UPPER] = min(tracked[LOWER], 0.0), max(tracked[UPPER], 0.0)
    tracked[0], tracked[-1] = min(tracked[0], tracked[LOWER]), max(tracked[-1], tracked[UPPER])
    for level in range(LOWER + 1, UPPER):
        tracked[level] = min(max(tracked[level], tracked[level - 1]), tracked[UPPER])

    if value == 0 and state.observed == 0:  # a night asleep says nothing of the day's errors
        return
    state.scored = min(state.scored + 1, 1_000_000)
    state.outliers = min(state.outliers + 1, BELIEVED_AFTER) * (abs(error) > OUTLIER * state.error)
    size = (
        abs(error) if state.outliers == BELIEVED_AFTER else min(abs(error), OUTLIER * state.error)
    )
    state.error += max(ERROR_RATE, 1 / (state.scored + 1)) * (size - state.error)
