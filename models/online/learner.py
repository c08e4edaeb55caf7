"""How `online` learns: one linear layer for each series, learned from its own stream.

Its inputs are the means of widening bands of lags, taken relative to the newest sample, and what
the series usually does at this time of the week and minute of the hour. It works on the guard's
compressed values and is affine in them, so its SHAP values are exact.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gafcast.models.online import kalman, minutes
from gafcast.models.online.guard import MOST_COUNTED, GuardedWindows
from gafcast.models.online.minutes import HOUR_BINS
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, compiled, subroutine, vectorised
from gafcast.models.runtime.stage import Stage
from gafcast.models.runtime.windows import extremes
from gafcast.models.scale import expand, restate

# The lag at which each band starts. The last one runs to the end of the window.
EDGES = (1, 2, 3, 4, 6, 9, 13, 20, 32, 56, 120, 2**30)
BANDS = len(EDGES) - 1

# The inputs that follow the bands'.
RAMP = BANDS  # the seasonal profile's next value, against its last few
SLOW_RAMP = BANDS + 1  # the same against its last few dozen
REVERSION = BANDS + 2  # the usual value for the time, against the newest sample
MINUTE_OF_HOUR = BANDS + 3
BIAS = BANDS + 4
INPUTS = BANDS + 5

# Before any learning it is a smoother with a heavy tail: this share of weight lies past a lag.
_PAST = [0.6 ** (edge**0.7) for edge in EDGES]
PRIOR_WEIGHTS = np.array([*(a - b for a, b in pairwise(_PAST)), 0, 0, 0, 0.5, 0])
PRIOR_VARIANCES = np.array([0.01] * BANDS + [0.05, 0.01, 0.01, 0.05, 0.01])

WANDER = 5e-5  # of its prior variance, regained by each weight a sample: a memory of some days
LEAST_ERROR = 0.5  # mean errors; below it an error counts as squared, above it as absolute
MOST_BUSY = 6.0  # times the weight of an idle hour's error, so that one surge cannot dominate
WILDEST = 1e6  # mean errors that an input counts for at most: its square must fit float32
FLAT = 1e-15  # a mean error that is only rounding, and has nothing to teach
ERROR_RATE = 0.02  # a sample: the mean error follows the day's cycle
OVERSHOOT = 0.5  # noises beyond the window's extremes: enough for a trend, not for a runaway

RAMP_RATE, SLOW_RAMP_RATE = 0.4, 0.03  # a sample

# One forecast, as `output = typical + sum(weight * (sample - typical)) + the named terms`.
LINEAR_TERMS = fields(
    forecast="f8",  # in the input's units; the rest are compressed
    output="f8",
    time_of_day="f8",
    bias="f8",
    clipping="f8",
    newest="f8",  # the weight of lag 0
    bands=("f8", BANDS),  # the weight of each sample of a band, as far as the view's reach
)
NAMED_TERMS = ("time_of_day", "bias", "clipping")

_SERIES = fields(
    weights=("f4", INPUTS),
    inputs=("f4", INPUTS),  # of the forecast that awaits its sample
    triangle=("f4", INPUTS * (INPUTS + 1) // 2),  # the weights' covariance, to its diagonal
    output="f8",  # that forecast, compressed and in the input's units
    forecast="f8",
    error="f8",
    coming="f8",  # the usual value for the slot that is forecast
    recent="f8",  # those before it, averaged as RAMP and SLOW_RAMP need them
    slow="f8",
    learned="i4",
    hour=("f4", HOUR_BINS),  # the usual error of the rest of the model
    hour_evidence=("u1", HOUR_BINS),
    started="?",
    seasonal="?",  # `coming` is the seasonal model's, and not just the typical level
)
# The series at hand. `covariance` is whole while its rows last, since SIMD needs it so.
_WORK = fields(
    covariance=("f4", (INPUTS, INPUTS)),
    inputs=("f8", INPUTS),  # unrounded, so that the SHAP values add up exactly
    scaled=("f4", INPUTS),
)


class OnlineLearner(Stage):
    state = ("series",)

    def __init__(self) -> None:
        self.series = np.zeros(0, _SERIES)

    def update(
        self, rows: Records, guarded: GuardedWindows, seasons: Records, normal: Bools
    ) -> Records:
        """Learn from each `normal` row, then forecast the slot after it, as LINEAR_TERMS."""
        made = np.empty(len(rows), LINEAR_TERMS)
        scratch = np.empty(1, _WORK), np.empty(INPUTS, np.float32), np.empty(len(rows))
        columns = rows, guarded.views, *guarded.windows, seasons, normal
        _update(*columns, self.series, *scratch, made)
        return made

    def latest(self, rows: Records, guarded: GuardedWindows) -> Records:
        """The terms of these series' latest forecasts, from their states and windows."""
        states, windows = self.series[rows["series"]], guarded.windows.take(np.arange(len(rows)))
        terms = _terms_of(states, guarded.views, rows, windows)
        # It is only rounding, unless the state is from a release with another seasonal model.
        terms["time_of_day"] += states["output"] - terms["output"]
        terms["output"], terms["forecast"] = states["output"], states["forecast"]
        return terms

    def responses(self, row: Record, view: Record, windows: Floats) -> Floats:
        """The unclipped outputs that a series' present weights give for any compressed windows."""
        rows, views = np.repeat(row, len(windows)), np.repeat(view, len(windows))
        terms = _terms_of(self.series[rows["series"]], views, rows, windows)
        outputs: Floats = terms["output"] - terms["clipping"]
        return outputs


class Unattributed(NamedTuple):
    """All that a block's SHAP values follow from, for a loop that reads one row's at a time."""

    terms: Records
    views: Records
    buffer: Floats
    starts: Ints

    @classmethod
    def of(cls, terms: Records, guarded: GuardedWindows) -> "Unattributed":
        return cls(terms, guarded.views, guarded.windows.buffer, guarded.windows.starts)


def attribute(
    terms: Records, guarded: GuardedWindows, rows: Ints, dtype: type = np.float64
) -> Floats:
    """Exact SHAP values against a flat window at the typical level, [rows, window]."""
    attributions: Floats = np.empty((len(rows), guarded.windows.length), dtype)
    _attribute(*Unattributed.of(terms, guarded), rows, attributions)
    return attributions


@compiled
def _attribute(
    terms: Records, views: Records, buffer: Floats, starts: Ints, rows: Ints, out: Floats
) -> None:
    for n in range(len(rows)):
        attribute_row(terms[rows[n]], views[rows[n]], buffer[starts[rows[n]] :], out[n])


@subroutine
def attribute_row(term: Record, view: Record, window: Floats, values: Floats) -> None:
    length, typical = len(values), view.typical
    for i in range(length - view.reach):
        values[i] = 0
    values[length - 1] = term.newest * (window[length - 1] - typical)
    for band in range(BANDS):
        weight = term.bands[band]
        for i in _places(band, view.reach, length):
            values[i] = weight * (window[i] - typical)


@subroutine
def _places(band: int, reach: int, length: int) -> range:
    """A band's places in the window. Unsigned, which spares numba a test for negative indices."""
    return range(
        np.uint64(length - min(EDGES[band + 1], reach)), np.uint64(length - min(EDGES[band], reach))
    )


@compiled
def _update(
    rows: Records,
    views: Records,
    buffer: Floats,
    starts: Ints,
    length: int,
    seasons: Records,
    normal: Bools,
    states: Records,
    works: Records,
    gain: Floats,
    coming: Floats,
    terms: Records,
) -> None:
    for i in range(len(rows)):  # in a short loop, the rows' logarithms overlap
        coming[i] = restate(seasons[i].coming, seasons[i].unit, views[i].scale)
    work = works[0]
    for i in range(len(rows)):
        row, view = rows[i], views[i]
        state, term = states[row.series], terms[i]
        window = buffer[starts[i] : starts[i] + length]
        if not state.started:
            _start(state)
        if i == 0 or row.series != rows[i - 1].series:
            _unpack(state.triangle, work.covariance)
        if normal[i] and row.advance == 1 and not view.rescaled:
            error = view.measured - state.output
            by_minute = state.weights[MINUTE_OF_HOUR] * state.inputs[MINUTE_OF_HOUR]
            minutes.learn_hour(state, row.time, row.step, error + by_minute)
            _learn_weights(state, work, error, state.forecast, view.scale, gain)
        _follow_season(state, view, row, seasons[i], coming[i])
        _predict(state, work, view, window, row.time, row.step, term)
        if term.output == view.measured:  # spare a flat series the round trip's rounding
            term.forecast = row.value
        state.output, state.forecast = term.output, term.forecast
        if i + 1 == len(rows) or row.series != rows[i + 1].series:
            _pack(work.covariance, state.triangle, len(gain))


@subroutine
def _start(state: Record) -> None:
    for a in range(INPUTS):
        state.weights[a], state.triangle[a * (a + 3) // 2] = PRIOR_WEIGHTS[a], PRIOR_VARIANCES[a]
    state.started = True


@subroutine
def _unpack(triangle: Floats, square: Floats) -> None:
    for a in range(INPUTS):
        for b in range(a + 1):
            square[a, b] = square[b, a] = triangle[np.uint64(a * (a + 1) // 2 + b)]


@subroutine
def _pack(square: Floats, triangle: Floats, size: int) -> None:
    """By whole rows, which SIMD moves at once. The next row overwrites what is too much."""
    for a in range(INPUTS):
        for b in range(size):
            triangle[np.uint64(a * (a + 1) // 2 + b)] = square[a, b]


@subroutine
def _follow_season(state: Record, view: Record, row: Record, season: Record, coming: float) -> None:
    """`coming` is the season's, in the view's scale."""
    if math.isnan(season.coming):
        state.coming = state.recent = state.slow = view.typical
        state.seasonal = False
        return
    present, state.coming = state.coming, coming
    if not state.seasonal or row.advance != 1 or view.rescaled or season.rescaled != 1:
        known = not math.isnan(season.present)
        present = restate(season.present, season.unit, view.scale) if known else state.coming
        state.recent = state.slow = present
    state.recent += max(RAMP_RATE, 1 / view.reach) * (present - state.recent)
    state.slow += max(SLOW_RAMP_RATE, 1 / view.reach) * (present - state.slow)
    state.seasonal = True


@vectorised
def _predict(
    state: Record, work: Record, view: Record, window: Floats, time: int, step: int, term: Record
) -> None:
    """Forecast the slot after `time`, keeping the inputs to learn from when it arrives."""
    inputs, weights, length, reach = work.inputs, state.weights, len(window), view.reach
    newest = window[length - 1]

    # A band past the reach stands in for itself with the last one within it.
    last, share, mean, lowest, highest, rest = -1, 1.0, 0.0, 0.0, 0.0, 1.0
    for band in range(BANDS):
        term.bands[band] = 0.0
        if EDGES[band] < reach:
            total = 0.0
            for i in _places(band, reach, length):
                total += window[i] - newest
            last, share = band, 1 / (min(EDGES[band + 1], reach) - EDGES[band])
            mean = total * share
            lowest, highest = min(lowest, mean), max(highest, mean)
        inputs[band] = mean
        if last >= 0:
            term.bands[last] += weights[band] * share
            rest -= weights[band]

    coming = state.coming
    settled = reach / length  # just after a step, the old typical level says little
    inputs[RAMP], inputs[SLOW_RAMP] = coming - state.recent, coming - state.slow
    inputs[REVERSION] = settled * (coming - newest)
    inputs[MINUTE_OF_HOUR] = state.hour[minutes.hour_bin(time + step, step)]
    inputs[BIAS] = state.error

    change = 0.0
    for a in range(INPUTS):
        change += weights[a] * inputs[a]
        state.inputs[a] = inputs[a]
    output = newest + change
    if not lowest <= change <= highest:
        low, high = extremes(window[length - reach :])
        margin = min(OVERSHOOT * view.noise, high - low)  # an outage's zeros are forecast as zero
        output = min(max(output, low - margin), high + margin)
    term.output = output if view.signed else max(output, 0.0)
    term.forecast = expand(term.output, view.scale)
    term.clipping = term.output - (newest + change)
    term.newest = rest - weights[REVERSION] * settled
    term.bias = weights[BIAS] * inputs[BIAS]
    term.time_of_day = (
        weights[RAMP] * inputs[RAMP]
        + weights[SLOW_RAMP] * inputs[SLOW_RAMP]
        + weights[REVERSION] * settled * (coming - view.typical)
        + weights[MINUTE_OF_HOUR] * inputs[MINUTE_OF_HOUR]
    )


@allocating
def _terms_of(states: Records, views: Records, rows: Records, windows: Floats) -> Records:
    terms, work = np.empty(len(rows), LINEAR_TERMS), np.empty(1, _WORK)[0]
    for i in range(len(rows)):
        _predict(states[i], work, views[i], windows[i], rows[i].time, rows[i].step, terms[i])
    return terms


@subroutine
def _learn_weights(
    state: Record, work: Record, error: float, forecast: float, scale: float, gain: Floats
) -> None:
    """One step of recursive least squares, weighted so that it minimises absolute error."""
    state.learned = min(state.learned + 1, MOST_COUNTED)
    rate = max(ERROR_RATE, 1 / state.learned)
    state.error += rate * (abs(error) - state.error)
    if state.error < FLAT:
        return

    # An error at a busy hour costs more in the input's units; the root is a measured compromise.
    busy = math.sqrt(1 + abs(forecast) / scale) if scale > 0 else 1.0
    miss = error / state.error
    variance = 2 * max(abs(miss), LEAST_ERROR) / min(busy, MOST_BUSY)

    inputs, share = work.scaled, 1 / state.error
    for a in range(INPUTS):  # in mean errors, so that float32 serves at any scale
        size = state.inputs[a] * share
        size = WILDEST if size > WILDEST else size
        inputs[a] = -WILDEST if size < -WILDEST else size
    kalman.learn(
        state.weights, work.covariance, inputs, miss, variance, PRIOR_VARIANCES, WANDER, gain
    )
