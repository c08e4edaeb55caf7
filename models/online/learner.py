"""How `online` learns: one linear layer for each series, learned from its own stream.

Its inputs are the means of widening bands of lags, taken relative to the newest sample, and what
the series usually does at this time of the week and minute of the hour. It works on the guard's
compressed values and is affine in them, so its SHAP values are exact.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gafcast.models.online import minutes
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.online.minutes import HOUR_BINS
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, compiled, subroutine, vectorised
from gafcast.models.runtime.stage import Stage
from gafcast.models.runtime.windows import copy, extremes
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
MOST_GAIN = 100.0  # times that one sample may shrink the variance: keeps it positive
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
    weights=("f8", INPUTS),
    inputs=("f8", INPUTS),  # of the forecast that awaits its sample
    covariance=("f4", (INPUTS, INPUTS)),
    error="f8",
    coming="f8",  # the usual value for the slot that is forecast
    recent="f8",  # those before it, averaged as RAMP and SLOW_RAMP need them
    slow="f8",
    learned="i8",
    hour=("f4", HOUR_BINS),  # the usual error of the rest of the model
    hour_evidence=("u1", HOUR_BINS),
    started="?",
    seasonal="?",  # `coming` is the seasonal model's, and not just the typical level
)


class OnlineForecasts(NamedTuple):
    terms: Records  # of LINEAR_TERMS
    paths: Floats  # [rows, horizon]


class OnlineLearner(Stage):
    state = ("series", "terms")

    def __init__(self, horizon: int = 1) -> None:
        self.horizon = horizon
        self.series = np.zeros(0, _SERIES)
        self.terms = np.zeros(0, LINEAR_TERMS)

    def update(
        self, rows: Records, guarded: GuardedWindows, seasons: Records, normal: Bools
    ) -> OnlineForecasts:
        """Learn from each `normal` row, then forecast the slot after it."""
        made, scratch = np.empty(len(rows), LINEAR_TERMS), np.empty((2, INPUTS), np.float32)
        # Given None, numba leaves the longer paths out of what it compiles.
        paths = np.empty((len(rows), self.horizon)) if self.horizon > 1 else None
        columns = rows, guarded.views, *guarded.windows, seasons, normal
        _update(*columns, self.series, self.terms, scratch, made, paths)
        return OnlineForecasts(made, made["forecast"][:, None].copy() if paths is None else paths)

    def latest(self, series: Ints) -> OnlineForecasts:
        terms = self.terms[series]
        return OnlineForecasts(terms, terms["forecast"][:, None])

    def responses(self, row: Record, view: Record, windows: Floats) -> Floats:
        """The unclipped outputs that a series' present weights give for any compressed windows."""
        return _respond(self.series[[row["series"]]], view, row["time"], row["step"], windows)


def attribute(
    terms: Records, guarded: GuardedWindows, rows: Ints, dtype: type = np.float64
) -> Floats:
    """Exact SHAP values against a flat window at the typical level, [rows, window]."""
    attributions: Floats = np.empty((len(rows), guarded.windows.length), dtype)
    _attribute(
        terms, guarded.views, guarded.windows.buffer, guarded.windows.starts, rows, attributions
    )
    return attributions


@vectorised
def _attribute(
    terms: Records, views: Records, buffer: Floats, starts: Ints, rows: Ints, out: Floats
) -> None:
    length = out.shape[1]
    for n in range(len(rows)):
        term, view, values = terms[rows[n]], views[rows[n]], out[n]
        window, typical = buffer[starts[rows[n]] : starts[rows[n]] + length], view.typical
        values[: length - view.reach] = 0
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
    latest: Records,
    scratch: Floats,
    terms: Records,
    paths: Floats | None,
) -> None:
    for i in range(len(rows)):
        row, view = rows[i], views[i]
        state, term = states[row.series], latest[row.series]
        window = buffer[starts[i] : starts[i] + length]
        if not state.started:
            _start(state)
        if normal[i] and row.advance == 1 and not view.rescaled:
            error = view.measured - term.output
            by_minute = state.weights[MINUTE_OF_HOUR] * state.inputs[MINUTE_OF_HOUR]
            minutes.learn_hour(state, row.time, row.step, error + by_minute)
            _learn_weights(state, error, term.forecast, view.scale, scratch)
        _follow_season(state, view, row, seasons[i])
        _predict(state, view, window, view.reach, row.time, row.step, term)
        if term.output == view.measured:  # spare a flat series the round trip's rounding
            term.forecast = row.value
        terms[i] = term
        if paths is not None:
            _extend(states[row.series : row.series + 1], view, window, row, term, paths[i])


@subroutine
def _start(state: Record) -> None:
    for a in range(INPUTS):
        state.weights[a], state.covariance[a, a] = PRIOR_WEIGHTS[a], PRIOR_VARIANCES[a]
    state.started = True


@subroutine
def _follow_season(state: Record, view: Record, row: Record, season: Record) -> None:
    if math.isnan(season.coming):
        state.coming = state.recent = state.slow = view.typical
        state.seasonal = False
        return
    present, state.coming = state.coming, restate(season.coming, season.unit, view.scale)
    if not state.seasonal or row.advance != 1 or view.rescaled or season.rescaled != 1:
        known = not math.isnan(season.present)
        present = restate(season.present, season.unit, view.scale) if known else state.coming
        state.recent = state.slow = present
    state.recent += max(RAMP_RATE, 1 / view.reach) * (present - state.recent)
    state.slow += max(SLOW_RAMP_RATE, 1 / view.reach) * (present - state.slow)
    state.seasonal = True


@vectorised
def _predict(
    state: Record, view: Record, window: Floats, reach: int, time: int, step: int, term: Record
) -> None:
    """Forecast the slot after `time`, keeping the inputs to learn from when it arrives."""
    inputs, weights, length = state.inputs, state.weights, len(window)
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
def _extend(
    state: Records, view: Record, window: Floats, row: Record, first: Record, path: Floats
) -> None:
    """Feed each forecast back as the next sample, on a copy of the series' state."""
    imagined, term = state.copy(), np.empty(1, LINEAR_TERMS)
    length = len(window)
    buffer = np.empty(length + len(path))
    copy(window, buffer)
    output, path[0] = first.output, first.forecast
    for ahead in range(1, len(path)):
        buffer[length + ahead - 1] = output
        reach, time = min(view.reach + ahead, length), row.time + ahead * row.step
        _predict(imagined[0], view, buffer[ahead : ahead + length], reach, time, row.step, term[0])
        output, path[ahead] = term[0].output, term[0].forecast


@allocating
def _respond(state: Records, view: Record, time: int, step: int, windows: Floats) -> Floats:
    outputs, term = np.empty(len(windows)), np.empty(1, LINEAR_TERMS)[0]
    for n in range(len(windows)):
        _predict(state.copy()[0], view, windows[n], view.reach, time, step, term)
        outputs[n] = term.output - term.clipping
    return outputs


@vectorised
def _learn_weights(
    state: Record, error: float, forecast: float, scale: float, scratch: Floats
) -> None:
    """One step of recursive least squares, weighted so that it minimises absolute error."""
    covariance = state.covariance
    state.learned += 1
    rate = max(ERROR_RATE, 1 / state.learned)
    state.error += rate * (abs(error) - state.error)
    if state.error < FLAT:
        return

    # An error at a busy hour costs more in the input's units; the root is a measured compromise.
    busy = math.sqrt(1 + abs(forecast) / scale) if scale > 0 else 1.0
    miss = error / state.error
    variance = 2 * max(abs(miss), LEAST_ERROR) / min(busy, MOST_BUSY)

    # In mean errors, so that float32 serves at any scale. The outer loops, whose length the
    # compiler cannot see, are the ones that it turns into SIMD.
    inputs, gain = scratch[0], scratch[1]
    for b in range(len(gain)):
        size = state.inputs[b] / state.error
        size = WILDEST if size > WILDEST else size
        inputs[b] = -WILDEST if size < -WILDEST else size
    doubt = np.float32(0)
    for b in range(len(gain)):
        total = np.float32(0)
        for a in range(INPUTS):
            total += covariance[a, b] * inputs[a]
        gain[b] = total
        doubt += total * inputs[b]
    root = 1 / math.sqrt(doubt + max(variance, doubt / MOST_GAIN))
    for b in range(len(gain)):
        gain[b] *= root
        state.weights[b] += gain[b] * (miss * root)
    for b in range(len(gain)):
        weight = gain[b]
        for a in range(INPUTS):
            covariance[a, b] -= gain[a] * weight
    for a in range(INPUTS):
        if covariance[a, a] < PRIOR_VARIANCES[a]:
            covariance[a, a] += WANDER * PRIOR_VARIANCES[a]
