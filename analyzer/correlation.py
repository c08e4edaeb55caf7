"""The correlation of SHAP values with each row of a window's Gramian Angular Field, in O(n).

The window is scaled to c in [-1, 1], and s = sqrt(1 - c²). The summation field is
G[i, j] = c[i] c[j] - s[i] s[j]. Row i is thus a mix of the two vectors c and s, and with C, S and
P the centred c, s and SHAP values, its Pearson correlation with P is

    R[i] = (c[i] C·P - s[i] S·P) / (|P| sqrt(c[i]² C·C - 2 c[i] s[i] C·S + s[i]² S·S))

Given the window, the two numbers C·P / |P| and S·P / |P|, the *loadings*, determine all of R.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gafcast import InputError
from gafcast.models.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.compiled import compiled, finite
from gafcast.models.stage import Stage
from gafcast.models.tape import Windows, copy, extremes

TOP = 3

# What one row's attributions and correlation come to. NaN is undefined.
READING = fields(
    strength="f4",  # mean |R|
    shift="f4",  # mean |R - R at the last explained step|, same sample against same sample
    focus="f4",  # (Σ|a|)² / Σa²: n equal attributions give n
    newest="f4",  # R of the newest sample
    cos_loading="f4",
    sin_loading="f4",
    top_attributions=("f4", TOP),
    top_lags=("i2", TOP),
    explained="?",
)
UNEXPLAINED = np.array((*[np.nan] * 6, [np.nan] * TOP, [0] * TOP, False), READING)

_SERIES = fields(time="i8", defined="?")  # of the stored R

# Sums stay in float32, which doubles the speed. Centring first keeps them exact to about 1e-6.
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_FLAT = 1e-12  # attributions whose variance is under this share of their peak² are all equal


def correlate(windows: ArrayLike, attributions: ArrayLike) -> Floats:
    """R for each row of `windows` and `attributions`; all three are [rows, window].

    A row is NaN where R is undefined: its window is flat, or its attributions are all equal.
    """
    samples, values = np.asarray(windows, np.float64), np.asarray(attributions, np.float64)
    if samples.ndim != 2 or samples.shape != values.shape or samples.shape[1] < 2:
        raise InputError(
            "windows and attributions must both be [rows, window], with a window of 2 or more; "
            f"got {samples.shape} and {values.shape}"
        )
    if not (np.isfinite(samples).all() and np.isfinite(values).all()):
        raise InputError("windows and attributions must be finite; fill their gaps first")
    return _correlate(np.ascontiguousarray(samples), np.ascontiguousarray(values))


def redraw(windows: Floats, cos_loadings: Floats, sin_loadings: Floats) -> Floats:
    """R from windows and their readings' loadings, [rows, window]: the heat map, without SHAP."""
    loadings = np.column_stack([cos_loadings, sin_loadings]).astype(np.float32)
    return _redraw(np.ascontiguousarray(windows, np.float64), loadings)


class Correlation(Stage):
    """Reads each explained row, and keeps its R to measure the next one's shift against."""

    state = ("series", "previous")

    def __init__(self, window: int) -> None:
        self.series = np.zeros(0, _SERIES)
        self.previous = np.zeros((0, window), np.float32)

    def update(
        self, rows: Records, windows: Windows, chosen: Ints, attributions: Floats
    ) -> Records:
        """A reading for every row; `attributions` has a row for each of the `chosen` ones."""
        readings = np.empty(len(rows), READING)
        values = np.ascontiguousarray(attributions, np.float32)
        blank = UNEXPLAINED.reshape(1)
        _read(rows, windows.tape, chosen, values, self.series, self.previous, blank, readings)
        return readings


@compiled
def _read(
    rows: Records,
    tape: Floats,
    chosen: Ints,
    attributions: Floats,
    states: Records,
    previous: Floats,
    blank: Records,
    readings: Records,
) -> None:
    length = previous.shape[1]
    cos, sin, scaled, correlation = _scratch(length)
    for i in range(len(rows)):
        readings[i] = blank[0]
    for n in range(len(chosen)):
        row, reading = rows[chosen[n]], readings[chosen[n]]
        state, values = states[row.series], attributions[n]
        reading.explained = True
        peak = _rank(values, reading)
        defined = peak > 0
        if defined:
            reading.focus, mean = _normalise(values, peak, scaled)
            defined = _to_angles(tape[row.start : row.start + length], cos, sin)
        if defined:
            defined, cos_loading, sin_loading = _loadings(cos, sin, scaled, mean)
        if defined:
            reading.cos_loading, reading.sin_loading = cos_loading, sin_loading
            reading.strength = _spread_over_field(cos, sin, cos_loading, sin_loading, correlation)
            reading.newest = correlation[length - 1]
            moved = round((row.time - state.time) / row.step)
            if state.defined and 0 < moved < length:
                reading.shift = _mean_distance(previous[row.series, moved:], correlation)
            copy(correlation, previous[row.series])
        state.time, state.defined = row.time, defined


@compiled
def _correlate(windows: Floats, attributions: Floats) -> Floats:
    out = np.full(windows.shape, np.nan, np.float32)
    cos, sin, scaled, correlation = _scratch(windows.shape[1])
    for n in range(len(windows)):
        low, high = extremes(attributions[n])
        if high > low and _to_angles(windows[n], cos, sin):
            for i in range(len(scaled)):  # R ignores the attributions' offset and scale
                scaled[i] = (attributions[n, i] - low) / (high - low)
            _, cos_loading, sin_loading = _loadings(cos, sin, scaled, np.float32(scaled.mean()))
            _spread_over_field(cos, sin, cos_loading, sin_loading, correlation)
            copy(correlation, out[n])
    return out


@compiled
def _redraw(windows: Floats, loadings: Floats) -> Floats:
    out = np.full(windows.shape, np.nan, np.float32)
    cos, sin, _, correlation = _scratch(windows.shape[1])
    for n in range(len(windows)):
        known = np.isfinite(loadings[n]).all() and np.isfinite(windows[n]).all()
        if known and _to_angles(windows[n], cos, sin):
            _spread_over_field(cos, sin, loadings[n, 0], loadings[n, 1], correlation)
            copy(correlation, out[n])
    return out


@compiled
def _scratch(length: int) -> tuple[Floats, Floats, Floats, Floats]:
    # Far enough apart that a SIMD loop's overlap test never picks another order of summation.
    room = np.empty((4, length + 256), np.float32)
    return room[0, :length], room[1, :length], room[2, :length], room[3, :length]


@finite
def _to_angles(window: Floats, cos: Floats, sin: Floats) -> bool:
    """Fill in the centred c and s. False for a flat window, which has no field."""
    low, high = extremes(window)
    if not high - low > 1e-300:
        return False
    scale = 1 / (high - low)
    for i in range(len(window)):
        # sqrt(1 - c²) would lose its digits near the extremes; these two distances keep them.
        above, below = np.float32((window[i] - low) * scale), np.float32((high - window[i]) * scale)
        cos[i], sin[i] = above - below, _TWO * np.sqrt(above * below)
    return True


@finite
def _means(cos: Floats, sin: Floats) -> tuple[np.float32, np.float32]:
    cos_sum = sin_sum = _ZERO
    for i in range(len(cos)):
        cos_sum += cos[i]
        sin_sum += sin[i]
    return cos_sum / np.float32(len(cos)), sin_sum / np.float32(len(cos))


@finite
def _loadings(
    cos: Floats, sin: Floats, values: Floats, mean: np.float32
) -> tuple[bool, np.float32, np.float32]:
    cos_mean, sin_mean = _means(cos, sin)
    cp = sp = pp = _ZERO
    for i in range(len(cos)):
        p = values[i] - mean
        cp += (cos[i] - cos_mean) * p
        sp += (sin[i] - sin_mean) * p
        pp += p * p
    if not pp > _FLAT * len(cos):
        return False, _ZERO, _ZERO
    return True, cp / np.sqrt(pp), sp / np.sqrt(pp)


@finite
def _spread_over_field(
    cos: Floats, sin: Floats, cos_loading: np.float32, sin_loading: np.float32, out: Floats
) -> float:
    """Write R, and return its mean size."""
    cos_mean, sin_mean = _means(cos, sin)
    cc = cs = ss = _ZERO
    for i in range(len(cos)):
        c, s = cos[i] - cos_mean, sin[i] - sin_mean
        cc += c * c
        cs += c * s
        ss += s * s
    total = _ZERO
    for i in range(len(cos)):
        c, s = cos[i], sin[i]
        r = (c * cos_loading - s * sin_loading) / np.sqrt(c * (c * cc - _TWO * s * cs) + s * s * ss)
        r = r if r < _ONE else _ONE
        out[i] = r = r if r > -_ONE else -_ONE
        total += abs(r)
    return float(total) / len(cos)


@finite
def _normalise(values: Floats, peak: float, out: Floats) -> tuple[float, np.float32]:
    """Scale to a peak of 1, so that squares stay in range. Returns the focus and the mean."""
    scale = np.float32(1 / max(peak, 1e-37))
    total = sizes = squares = _ZERO
    for i in range(len(values)):
        out[i] = value = values[i] * scale
        total += value
        sizes += abs(value)
        squares += value * value
    return float(sizes * sizes / squares), total / np.float32(len(values))


@compiled
def _rank(values: Floats, reading: Record) -> float:
    """Note the largest attributions, the newest first among equals. Returns the peak size."""
    # Sizes order as their bits do. With the place below them, one integer maximum finds both.
    bits, ceiling = values.view(np.int32), 2**62
    for rank in range(TOP):
        best = 0
        for i in range(len(bits)):
            key = (np.int64(bits[i] & 0x7FFFFFFF) << 16) | i
            best = max(best, key if key < ceiling else 0)
        ceiling, place = best, best & 0xFFFF
        reading.top_lags[rank] = len(values) - 1 - place
        reading.top_attributions[rank] = values[place]
    return math.fabs(reading.top_attributions[0])


@finite
def _mean_distance(first: Floats, second: Floats) -> float:
    total = _ZERO
    for i in range(len(first)):
        total += abs(first[i] - second[i])
    return float(total) / len(first)
