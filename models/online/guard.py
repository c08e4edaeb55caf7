"""The glitch guard: the window as the models read it.

Values are compressed to `asinh(x / scale)`, which is log-like and admits zero and negatives. A
lone implausible sample is pulled towards the running level until the next one confirms it.
"""

import math
from typing import NamedTuple

import numpy as np

from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY
from gafcast.models.runtime.stage import Stage
from gafcast.models.runtime.windows import NOBODY, START, Windows, blank_buffer, copy
from gafcast.models.scale import compress

# A noise is the mean absolute distance of the series' samples from their running level.
IMPLAUSIBLE = 6.0  # noises; real traffic passes it about once in 300 samples
PULLED_TO = 3.0  # noises; nearer costs accuracy on bursty series, farther lets glitches in
AGREEMENT = 3.0  # noises between two samples that stand at the same new level
LEAST_JUMP = 1e-3  # about 0.1%: a flat series has no noise, yet not every change is a glitch
LONGEST_BURST = 6  # samples; out on one side for this long is a new level, however ragged
LONGEST_GAP = 5  # slots after which the running level is stale, and the limit widens with the gap
NOVICE = 10  # first samples, until there is a noise to judge by
WILD = 100.0  # times the level: the limit until then
SECOND_OPINION = 3  # non-zero samples, at which the first is checked against the others
RUNNING_RATE = 0.4  # a sample: the best fixed smoothing for traffic
NOISE_RATE = 0.03  # a sample: follows the day's cycle of noise, not one burst
TYPICAL_SPAN = 2 * DAY  # averages the daily cycle out of the typical level
TYPICAL_RATE = 0.02  # a sample, at most: for steps so long that the span holds only a few

# Typical magnitude over scale. Traffic is multiplicative; a signed series is left nearly linear.
MAGNITUDE, SIGNED_MAGNITUDE = 4.0, 0.5
RESCALE_BEYOND = 1.5  # times off that ratio; rescaling rewrites the window, so it is kept rare
MOST_COUNTED = 10**9  # samples: far more than any mean remembers
ROUNDING = 1e-4  # a sample that is read within this share of itself was not discounted
LEAST_SCALE = 1e-100  # so that x / scale never overflows

# What the models need to know beside a row's window. Levels are compressed.
VIEW = fields(
    scale="f8",  # 0 while every sample has been 0
    typical="f8",  # the slow level that explanations take as their baseline
    measured="f8",  # the newest sample before any discount
    noise="f8",
    reach="i8",  # newest slots that stand at the present level; older ones describe another
    rescaled="?",
    signed="?",  # the series has been negative
)

_SERIES = fields(
    running="f8",
    former="f8",  # the running level before the latest step
    jump="f8",  # the previous sample's distance from the running level
    magnitude="f8",  # mean of the compressed non-zero samples' sizes
    anchor="f8",  # the window is kept as float32 distances from this
    count="i4",
    nonzero="i4",
    since_step="i4",  # counts down the slots in which a return to `former` is plausible
    out="i4",  # implausible samples in a row: positive above the level, negative below
)


class GuardedWindows(NamedTuple):
    views: Records
    windows: Windows  # compressed

    def in_input_units(self, measured: Windows, chosen: Ints) -> Floats:
        """These rows' windows as `measured`, but for what was discounted: [chosen, window]."""
        windows = np.empty((len(chosen), self.windows.length))
        _expand(self.windows, measured, self.views, chosen, windows)
        return windows


class Guard(Stage):
    state = ("series", "views", "windows")

    def __init__(self, window: int, discounts: bool = True) -> None:
        """Unless it `discounts`, it only compresses: `stress` measures what it is worth so."""
        self._least_jump = LEAST_JUMP if discounts else math.inf
        self.series = np.zeros(0, _SERIES)
        self.views = np.zeros(0, VIEW)
        self.windows = np.zeros((0, window), np.float32)

    def update(
        self, rows: Records, measured: Windows, seasons: Records, normal: Bools
    ) -> GuardedWindows:
        """Rows that are not `normal`, such as an outage's, teach it nothing."""
        views, starts = np.empty(len(rows), VIEW), np.empty(len(rows), np.int32)
        buffer = blank_buffer(len(rows), measured.length)
        _guard(
            rows,
            measured.buffer,
            seasons,
            normal,
            self._least_jump,
            self.series,
            self.views,
            self.windows,
            buffer,
            starts,
            views,
        )
        return GuardedWindows(views, Windows(buffer, starts, measured.length))

    def latest(self, series: Ints) -> GuardedWindows:
        windows = self.series["anchor"][series, None] + self.windows[series]
        return GuardedWindows(self.views[series], Windows.of(windows))


@compiled
def _guard(
    rows: Records,
    measured: Floats,
    seasons: Records,
    normal: Bools,
    least_jump: float,
    states: Records,
    latest: Records,
    kept: Floats,
    buffer: Floats,
    starts: Ints,
    views: Records,
) -> None:
    length = kept.shape[1]
    current, end = NOBODY, int(START)
    for i in range(len(rows)):
        row = rows[i]
        state, view = states[row.series], latest[row.series]
        view.signed |= row.value < 0
        newest = row.start + length - 1
        misled = state.nonzero == SECOND_OPINION - 1 and _began_with_glitch(view, row.value)
        misled = misled or seasons[i].other_unit
        if misled:  # start afresh
            state.count = state.nonzero = 0
            view.scale = view.noise = 0.0
        scale = _fitting_scale(state, view, row.value)
        view.rescaled = scale != view.scale
        edits_past = view.rescaled or state.out != 0 or row.fresh > row.advance
        if row.series != current or edits_past:
            end = _switch(buffer, end, kept, states, current, row.series)
            current = row.series
        if view.rescaled:
            _rescale(state, view, buffer[end - length : end], scale, row.value)

        view.measured = _storable(state, compress(row.value, scale))
        trusted, confirms = _judge(state, view, row, length, least_jump)
        if normal[i] and (row.value != 0 or measured[newest - 1] != 0):  # a sleep has no noise
            _learn_noise(state, view)
        _follow(state, view, row, trusted, normal[i])

        restarts = row.filled == 1 or misled
        gap = length - 1 if restarts else row.advance - 1
        for _ in range(gap):
            buffer[end] = trusted if restarts else buffer[end - 1]
            end += 1
        buffer[end] = trusted
        end += 1
        if (confirms or row.fresh > row.advance) and not restarts:
            for lag in range(1, min(max(row.fresh, gap + 2), length)):
                buffer[end - 1 - lag] = _storable(state, compress(measured[newest - lag], scale))
        starts[i], views[i] = end - length, view
    _switch(buffer, end, kept, states, current, NOBODY)


@subroutine
def _judge(
    state: Record, view: Record, row: Record, length: int, least_jump: float
) -> tuple[float, bool]:
    """The value to trust for the new sample, and whether it confirms the one before."""
    value, noise = view.measured, view.noise
    jump = value - state.running
    limit = (
        max(math.log(WILD), least_jump)
        if state.count < NOVICE
        else IMPLAUSIBLE * noise + least_jump
    )
    stale = row.filled == 1 or row.advance > LONGEST_GAP or state.count == 0
    if stale:
        limit *= math.sqrt(max(min(row.advance, length) / LONGEST_GAP, 1.0))
        state.out = 0
    view.reach = 1 if stale else min(view.reach + row.advance, length)
    if row.rewound:  # the whole window is read anew
        view.reach = row.filled
    state.since_step = max(state.since_step - row.advance, 0)
    if abs(jump) <= limit or state.count == 0:
        state.running, state.out = value if stale else state.running, 0
        return value, False

    side = 1 if jump > 0 else -1
    confirms = state.out * side > 0
    state.out = state.out + side if confirms else side
    near = AGREEMENT * noise + LEAST_JUMP
    if confirms:
        steps = abs(jump - state.jump) <= near or abs(state.out) >= LONGEST_BURST
    else:
        steps = state.since_step > 0 and abs(value - state.former) <= near
    if steps:
        state.former, state.running, state.out = state.running, value, 0
        state.since_step, view.reach = length, 1 + row.advance * confirms
    pulled = _storable(state, state.running + side * PULLED_TO * noise)
    return (value if confirms or steps else pulled), confirms


@subroutine
def _learn_noise(state: Record, view: Record) -> None:
    jump = view.measured - state.running
    if view.reach <= 2 and jump == 0:  # the level was just set to this sample
        return
    limit = IMPLAUSIBLE * view.noise + LEAST_JUMP
    # One glitch must not inflate the noise, yet a flat series that turns noisy must be believed.
    repeated = abs(state.jump) > limit and abs(jump) > limit
    size = abs(jump) if state.count < NOVICE and state.out == 0 else min(abs(jump), limit)
    size = max(size, min(abs(jump), abs(state.jump)) / IMPLAUSIBLE) if repeated else size
    view.noise += max(NOISE_RATE, 1 / max(state.count, 1)) * (size - view.noise)


@subroutine
def _follow(state: Record, view: Record, row: Record, trusted: float, normal: bool) -> None:
    state.jump = view.measured - state.running
    if state.out == 0:
        state.running += RUNNING_RATE * state.jump
    if not normal:
        return
    state.count = min(state.count + 1, MOST_COUNTED)
    rate = min(row.step / TYPICAL_SPAN, TYPICAL_RATE)
    view.typical += max(rate, 1 / state.count) * (trusted - view.typical)
    if row.value != 0 and view.scale > 0:
        state.nonzero = min(state.nonzero + 1, MOST_COUNTED)
        size = abs(trusted if trusted != 0 else view.measured)
        state.magnitude += max(rate, 1 / state.nonzero) * (size - state.magnitude)


@subroutine
def _began_with_glitch(view: Record, value: float) -> bool:
    """Whether two samples agree that the first, which set the scale, was one."""
    previous = view.scale * math.sinh(view.measured)
    return bool(0 < abs(value) < view.scale / WILD and abs(previous) < view.scale / WILD)


_FITTING = tuple(
    (math.asinh(ratio / RESCALE_BEYOND), math.asinh(ratio * RESCALE_BEYOND))
    for ratio in (MAGNITUDE, SIGNED_MAGNITUDE)
)


@subroutine
def _fitting_scale(state: Record, view: Record, value: float) -> float:
    """Tied to the series' own size, so that a change of units changes nothing."""
    ratio = SIGNED_MAGNITUDE if view.signed else MAGNITUDE
    scale: float = view.scale
    if scale == 0:
        return abs(value) / ratio if abs(value) > LEAST_SCALE else 0.0
    least, most = _FITTING[1] if view.signed else _FITTING[0]
    if state.nonzero == 0 or least <= state.magnitude <= most:
        return scale
    return max(scale * math.sinh(state.magnitude) / ratio, LEAST_SCALE)


@subroutine
def _rescale(state: Record, view: Record, window: Floats, scale: float, value: float) -> None:
    old = view.scale
    running = compress(old * math.sinh(state.running), scale)
    state.anchor = np.float32(running if old else compress(value, scale))
    for i in range(len(window)):
        window[i] = _storable(state, compress(old * math.sinh(window[i]), scale))
    view.noise = compress(old * math.sinh(state.running + view.noise), scale) - running
    state.running = running
    state.former = compress(old * math.sinh(state.former), scale)
    state.magnitude = compress(old * math.sinh(state.magnitude), scale)
    view.typical = compress(old * math.sinh(view.typical), scale)
    view.scale = scale


@subroutine
def _storable(state: Record, value: float) -> float:
    """Rounded as it will be kept, so that no result depends on when that happens.

    Measured from the anchor, even a series that varies by a billionth keeps its digits.
    """
    return float(state.anchor + np.float32(value - state.anchor))


@subroutine
def _switch(
    buffer: Floats, end: int, kept: Floats, states: Records, leaving: np.int32, entering: np.int32
) -> int:
    """As `windows.switch`, to and from float32."""
    length: int = kept.shape[1]
    if leaving != NOBODY:
        window, target, anchor = buffer[end - length : end], kept[leaving], states[leaving].anchor
        for i in range(length):
            target[i] = window[i] - anchor
    if entering == NOBODY:
        return end
    window, source, anchor = buffer[end : end + length], kept[entering], states[entering].anchor
    for i in range(length):
        window[i] = anchor + source[i]
    return end + length


@compiled
def _expand(guarded: Windows, measured: Windows, views: Records, chosen: Ints, out: Floats) -> None:
    """Overlapping windows share a scale, so each stretch of the buffer is expanded once."""
    length = out.shape[1]
    for n in range(len(chosen)):
        start, scale = guarded.starts[chosen[n]], views[chosen[n]].scale
        known = max(guarded.starts[chosen[n - 1]] + length - start, 0) if n else 0
        copy(out[n - 1, length - known :], out[n])
        samples = measured.buffer[measured.starts[chosen[n]] :]
        for i in range(known, length):
            read = scale * math.sinh(guarded.buffer[start + i])
            same = abs(read - samples[i]) <= ROUNDING * (scale + abs(read))
            out[n, i] = samples[i] if same else read
