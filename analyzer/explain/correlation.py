"""The correlation of SHAP values with each row of a window's Gramian Angular Field, in O(n).

The window is scaled to c in [-1, 1], and s = sqrt(1 - c²). The summation field is
G[i, j] = c[i] c[j] - s[i] s[j]. Row i is thus a mix of the two vectors c and s, and with C, S and
P the centred c, s and SHAP values, its Pearson correlation with P is

    R[i] = (c[i] C·P - s[i] S·P) / (|P| sqrt(c[i]² C·C - 2 c[i] s[i] C·S + s[i]² S·S))

Given the window, the two numbers C·P / |P| and S·P / |P|, the *loadings*, determine all of R.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gafcast import InputError
from gafcast.models.online.learner import Unattributed, attribute_row
from gafcast.models.runtime.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine, vectorised
from gafcast.models.runtime.stage import Stage
from gafcast.models.runtime.windows import Windows, extremes

TOP = 3

# What one row's attributions and correlation come to. NaN is undefined.
READING = fields(
    strength="f4",  # mean |R|
    shift="f4",  # mean |R - R at the last explained step|, same sample against same sample
    focus="f4",  # (Σ|a|)² / Σa²: n equal attributions give n
    newest="f4",  # R of the newest sample
    newest_attribution="f4",
    cos_loading="f4",
    sin_loading="f4",
    top_attributions=("f4", TOP),
    top_lags=("i2", TOP),
    explained="?",
)
UNEXPLAINED = np.array((*[np.nan] * 7, [np.nan] * TOP, [0] * TOP, False), READING)

# All that the last explained R followed from, but for the samples, which are still in the window.
_SERIES = fields(
    time="i8",
    low="f8",  # that window's extremes
    high="f8",
    field=("f4", 3),  # C·C, C·S and S·S
    loadings=("f4", 2),
    defined="?",
)

# Sums stay in float32, which doubles the speed. Centring first keeps them exact to about 1e-6.
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_FLAT = 1e-12  # attributions whose variance is under this share of their peak² are all equal
_SIZE = 0x7FFF_FFFF  # a float32's bits without its sign
_SLIDES = 64  # steps that a window's angles may slide before they are worked out afresh
_LIKELY = 12  # samples ranked at a time; the newest few usually hold all of the top three

_Pair: TypeAlias = tuple[np.float32, np.float32]
_Field: TypeAlias = tuple[np.float32, np.float32, np.float32]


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
    out, scratch = np.empty(samples.shape, np.float32), _scratch(samples.shape[1])
    _correlate(np.ascontiguousarray(samples), np.ascontiguousarray(values), scratch, out)
    return out


def redraw(windows: Floats, cos_loadings: Floats, sin_loadings: Floats) -> Floats:
    """R from windows and their readings' loadings, [rows, window]: the heat map, without SHAP."""
    loadings = np.column_stack([cos_loadings, sin_loadings]).astype(np.float32)
    out, scratch = np.empty(windows.shape, np.float32), _scratch(windows.shape[1])
    _redraw(np.ascontiguousarray(windows, np.float64), loadings, scratch, out)
    return out


class Correlation(Stage):
    """Reads each explained row, and measures its shift against the one before."""

    state = ("series",)

    def __init__(self) -> None:
        self.series = np.zeros(0, _SERIES)

    def update(
        self, rows: Records, windows: Windows, chosen: Ints, attributions: Floats | Unattributed
    ) -> Records:
        """A reading for every row; `attributions` has a row for each of the `chosen` ones."""
        # Repeated as bytes, which is several times faster.
        readings = np.frombuffer(bytearray(UNEXPLAINED.tobytes()) * len(rows), READING)
        if isinstance(attributions, Unattributed):  # a whole block's would not stay in the cache
            lazy, values = attributions, np.empty((1, windows.length), np.float32)
        else:
            lazy, values = None, np.ascontiguousarray(attributions, np.float32)
        scratch = _scratch(windows.length)
        _read(rows, windows.buffer, chosen, values, lazy, self.series, scratch, readings)
        return readings


def read_alone(
    rows: Records, windows: Windows, chosen: Ints, attributions: Floats | Unattributed
) -> Records:
    """As `Correlation.update` with no past, and so with no shift."""
    fresh, unrelated = Correlation(), rows.copy()
    fresh.grow(len(rows))
    unrelated["series"] = np.arange(len(rows))
    return fresh.update(unrelated, windows, chosen, attributions)


@compiled
def _read(
    rows: Records,
    buffer: Floats,
    chosen: Ints,
    attributions: Floats,
    lazy: Unattributed | None,
    states: Records,
    scratch: Floats,
    readings: Records,
) -> None:
    length = attributions.shape[1]
    correlation, previous = scratch[2, :length], scratch[3, :length]
    previous_start = -length  # of the window whose R is `previous`
    start, offset, low, high = -2, 0, 0.0, 0.0  # of the window whose angles are at hand
    for n in range(len(chosen)):
        row, reading = rows[chosen[n]], readings[chosen[n]]
        state, values = states[row.series], attributions[n if lazy is None else 0]
        if lazy is not None:
            at = chosen[n]
            attribute_row(lazy.terms[at], lazy.views[at], lazy.buffer[lazy.starts[at] :], values)
        since, had_one = row.time - state.time, state.defined
        state.time, state.defined, reading.explained = row.time, False, True
        reading.newest_attribution, peak = values[length - 1], _rank(values, reading)
        if peak == 0:
            continue
        scale = np.float32(1 / max(peak, 1e-37))  # to a peak of 1, so that squares stay in range

        # A window that slides on between the same extremes keeps all its angles but the newest.
        window = buffer[row.start : row.start + length]
        slid = row.start == start + 1 and offset < _SLIDES
        if slid and low < buffer[start] < high and low <= window[length - 1] <= high:
            offset, known = offset + 1, length - 1
        else:
            offset, known, (low, high) = 0, 0, extremes(window)
        start = row.start
        cos, sin = scratch[0, offset : offset + length], scratch[1, offset : offset + length]
        _to_angles(window[known:], (low, high), cos[known:], sin[known:])

        reading.focus, field, (cos_loading, sin_loading) = _moments(cos, sin, values, scale)
        if np.isnan(cos_loading):
            continue
        reading.cos_loading, reading.sin_loading = cos_loading, sin_loading
        _along_field(cos, sin, field, (cos_loading, sin_loading), correlation)
        reading.strength, reading.newest = _mean_size(correlation), correlation[length - 1]
        moved = round(since / row.step)
        if had_one and 0 < moved < length:
            if start != previous_start + moved:
                if (low, high) != (state.low, state.high):  # these samples had other angles then
                    cos, sin = scratch[4, :length], scratch[5, :length]
                    _to_angles(window, (state.low, state.high), cos, sin)
                _recall(state, cos[: length - moved], sin, previous[moved:])
            reading.shift = _mean_distance(previous[moved:], correlation)
        correlation, previous, previous_start = previous, correlation, start
        state.low, state.high, state.defined = low, high, True
        state.field[0], state.field[1], state.field[2] = field
        state.loadings[0], state.loadings[1] = cos_loading, sin_loading


@subroutine
def _recall(state: Record, cos: Floats, sin: Floats, out: Floats) -> None:
    """The R that samples with these angles had at the last explained step."""
    field, loadings = state.field, (state.loadings[0], state.loadings[1])
    _along_field(cos, sin, (field[0], field[1], field[2]), loadings, out)


@compiled
def _correlate(windows: Floats, attributions: Floats, scratch: Floats, out: Floats) -> None:
    length = windows.shape[1]
    cos, sin, scaled = scratch[0, :length], scratch[1, :length], scratch[2, :length]
    for n in range(len(windows)):
        values = attributions[n]
        low, high = extremes(values)
        for i in range(length):  # R ignores the attributions' offset and scale
            scaled[i] = (values[i] - low) / (high - low)
        _to_angles(windows[n], extremes(windows[n]), cos, sin)
        _, field, loadings = _moments(cos, sin, scaled, _ONE)
        _along_field(cos, sin, field, loadings, out[n])


@compiled
def _redraw(windows: Floats, loadings: Floats, scratch: Floats, out: Floats) -> None:
    cos, sin = scratch[0, : windows.shape[1]], scratch[1, : windows.shape[1]]
    for n in range(len(windows)):
        _to_angles(windows[n], extremes(windows[n]), cos, sin)
        _, field, _ = _moments(cos, sin, cos, _ONE)
        _along_field(cos, sin, field, (loadings[n, 0], loadings[n, 1]), out[n])


def _scratch(length: int) -> Floats:
    # Far enough apart that a SIMD loop's overlap test never picks another order of summation.
    return np.empty((6, length + _SLIDES + 256), np.float32)


@subroutine
def _to_angles(window: Floats, span: tuple[float, float], cos: Floats, sin: Floats) -> None:
    """Fill in c and s. A flat window has no field, and gives NaN."""
    low, high = span
    scale = 1 / (high - low)
    for i in range(len(window)):
        # sqrt(1 - c²) would lose its digits near the extremes; these two distances keep them.
        above, below = np.float32((window[i] - low) * scale), np.float32((high - window[i]) * scale)
        product = above * below  # negative for a late sample outside a recalled span
        cos[i], sin[i] = above - below, _TWO * np.sqrt(_ZERO if product < _ZERO else product)


@vectorised
def _moments(
    cos: Floats, sin: Floats, values: Floats, scale: np.float32
) -> tuple[float, _Field, _Pair]:
    """The focus; C·C, C·S and S·S; and the loadings, which are NaN where R is undefined."""
    cos_sum = sin_sum = total = sizes = _ZERO
    for i in range(len(cos)):
        cos_sum += cos[i]
        sin_sum += sin[i]
        total += values[i] * scale
        sizes += abs(values[i] * scale)
    share = _ONE / np.float32(len(cos))
    cos_mean, sin_mean, mean = cos_sum * share, sin_sum * share, total * share
    cc = cs = ss = cp = sp = pp = _ZERO
    for i in range(len(cos)):
        c, s, p = cos[i] - cos_mean, sin[i] - sin_mean, values[i] * scale - mean
        cc += c * c
        cs += c * s
        ss += s * s
        cp += c * p
        sp += s * p
        pp += p * p
    norm = np.sqrt(pp) if pp > _FLAT * len(cos) else np.float32(np.nan)
    return float(sizes * sizes / (pp + total * mean)), (cc, cs, ss), (cp / norm, sp / norm)


@subroutine
def _along_field(cos: Floats, sin: Floats, field: _Field, loadings: _Pair, out: Floats) -> None:
    """Write R. Its arithmetic is never reordered, so a recalled R has the same bits."""
    cc, cs, ss = field
    for i in range(len(cos)):
        c, s = cos[i], sin[i]
        r = (c * loadings[0] - s * loadings[1]) / np.sqrt(c * (c * cc - _TWO * s * cs) + s * s * ss)
        r = _ONE if r > _ONE else r
        out[i] = -_ONE if r < -_ONE else r


@subroutine
def _rank(values: Floats, reading: Record) -> float:
    """Note the three largest attributions, the newest first among equals. Returns the peak size."""
    # Sizes order as their bits do, so with its place below them each is one integer to compare.
    bits, first, second, third = values.view(np.int32), 0, 0, 0
    place = len(values)
    while place > 0:
        stop = max(place - _LIKELY, 0)
        for i in range(stop, place):
            key = int(bits[np.uint64(i)] & _SIZE) << 16 | i
            third = max(third, min(second, key))
            second = max(second, min(first, key))
            first = max(first, key)
        largest_older = np.int32(0)
        for i in range(stop):
            largest_older = max(largest_older, np.int32(bits[i] & _SIZE))
        place = stop if largest_older > third >> 16 else 0
    for rank, key in enumerate((first, second, third)):
        reading.top_lags[rank] = len(values) - 1 - (key & 0xFFFF)
        reading.top_attributions[rank] = values[key & 0xFFFF]
    return math.fabs(reading.top_attributions[0])


@vectorised
def _mean_size(values: Floats) -> float:
    total = _ZERO
    for i in range(len(values)):
        total += abs(values[i])
    return float(total) / len(values)


@vectorised
def _mean_distance(first: Floats, second: Floats) -> float:
    total = _ZERO
    for i in range(len(first)):
        total += abs(first[i] - second[i])
    return float(total) / len(first)
