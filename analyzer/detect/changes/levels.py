"""Scores every sample for a sudden change of level.

The last 2 to 6 samples are compared with what was expected before the first of them, in units of
the noise of that comparison. The expectation rides a time-of-day profile, so a morning ramp is no
change, and leans back towards the usual level, so neither is the end of a burst.
"""

import numpy as np

from gafcast.analyzer.detect.changes import profile, units
from gafcast.analyzer.detect.changes.profile import BINS, CLIP
from gafcast.analyzer.detect.changes.units import SEED
from gafcast.models.runtime.arrays import Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY

SPAN = 6  # samples in the longest comparison
WARM_UP = 24  # samples before the noise is known well enough to score
LONG_GAP = 10  # steps, after which the running levels are stale

# The weights below were set on LTE downlink traffic. The share of changes caught is nearly flat
# around each of them.
FAST, MEDIUM, SLOW = 0.4, 0.1, 0.002  # a sample's weight in the running levels and the usual one
FAST_SHARE, MEDIUM_SHARE = 0.3, 0.35  # of the expectation; the usual level has the rest
TRUST = (0.0, 0.0, 0.4, 0.55, 0.7, 0.85, 1.0)  # by samples compared: most bursts are short
EDGE_SHARE = 0.5  # of a change must be a real move at its first sample, and still hold at its last
LAPSE = 0.25  # one sample may show less than this share of it; with more, it is only spikes
RAMP = 0.2  # a sample's weight in the ramp, which does not count as such a move
MAX_LAG = 6.0  # noises that a slower level may trail a faster one, so a new level is soon adopted
ADOPTION = 40  # samples for which the usual level then hurries, to close the gap

# A slide has no edge, and the usual level follows it. So it is measured from a slower level.
ANCHOR_MEMORY = 3 * DAY  # long enough to see all of a slide that takes a day
FAR = 2.0  # in level, from the anchor: a little under tenfold


NOISE_SAMPLES = 1000  # remembered by the series' noise: two days at 3 minutes
LOCAL = 0.05  # a sample's weight in the noise of the moment
LOCAL_SHARE = 0.2  # of the noise that is the moment's, and the same again the time of day's
LOCAL_FLOOR = 0.6  # share of either that the noise is never under
SCATTER_FLOOR = 0.4  # and of the scatter, as for white noise: a spiky series is not a flat one
LARGEST_MOVE = 1.0  # in level, that counts towards the scatter
QUIETEST = 0.002  # the least noise, as a share of the level: a flat series is given some


LEVELS = fields(
    time="i8",  # of the last sample read
    seed=("f8", SEED),
    unit="f8",
    typical="f8",  # the median size of the values that are not zero
    # The last samples, newest first. The first two move along the profile as time goes on.
    levels=("f4", SPAN),
    expected=("f4", SPAN),  # before each of them
    before=("f4", SPAN),  # the fast level before each
    edges=("f4", SPAN),  # how far each lay from that, beyond the ramp
    noises=("f4", SPAN),  # before each: a change must not widen its own limit
    times=("i8", SPAN),
    fast="f4",
    medium="f4",
    ramp="f4",  # how far samples have lately lain from the fast level
    offset="f4",  # of the usual level from the profile
    anchor="f4",  # the offset of the last few days
    place="f4",  # the profile at the last row
    noise="f4",
    local_noise="f4",
    scatter="f4",  # the mean move from one sample to the next
    crossings="f4",  # how often the sign changes, zero being a sign
    count="i4",
    held="i1",  # samples in the rings
    sign="i1",
    unsettled="i1",  # samples to go until the levels can be trusted, after a gap
    adopting="i1",  # samples to go
    stray="i1",  # the side on which the last sample was far out
    placed="?",
    # The present bin and the one before. They enter the profile once it no longer reads them.
    visit=("i8", 2),
    visit_samples=("i4", 2),
    visit_level=("f4", 2),
    visit_noise=("f4", 2),
    profile=("f4", BINS),
    profile_noise=("f4", BINS),
    cycles=("u1", BINS),
)

READING = fields(
    since="i8",  # the first sample of the best comparison
    unit="f8",
    typical="f8",
    score="f4",  # in noises; negative for a fall
    level="f4",  # of this sample
    changed="f4",  # the level since then
    expected="f4",
    noise="f4",
    seasonal_delta="f4",  # how far the profile moved since the previous row
    anchored="f4",  # the level of the last few days at this time of day
    astray="i1",  # the side on which this sample is far from that, and from any time of day
    known="?",  # whether the profile has seen this time of day
)


@compiled
def read_levels(levels: Records, rows: Records, meanings: Records, readings: Records) -> None:
    """Withheld rows, such as an outage's, get an expectation and teach nothing."""
    for index, row in enumerate(rows):
        state, reading = levels[row.series], readings[index]
        if meanings[index].entered_service:
            _restart(state)
        visit, slot, known, place = profile.locate(state, row)
        seasonal_delta = _ride(state, place, known, meanings[index].withheld)
        reading.seasonal_delta, reading.known, reading.score, reading.since = (
            seasonal_delta,
            known,
            0,
            row.time,
        )
        if meanings[index].withheld:
            reading.unit, reading.typical, reading.expected = (
                state.unit,
                state.typical,
                state.medium,
            )
            reading.level, reading.changed, reading.noise = 0, 0, max(state.noise, QUIETEST)
            reading.anchored = state.place + state.anchor if known else state.medium
            continue

        state.count = min(state.count + 1, 1 << 30)
        units.choose(state, row.value)
        if state.count <= SEED:
            units.seed(state, row.value)
        level = units.level_of(row.value, state.unit) if row.value else 0.0
        if state.count > SEED and row.time - state.time > LONG_GAP * row.step:
            _resume(state, level, known)
        state.time = row.time
        usual = state.place + state.offset if known else state.medium
        expected = usual + FAST_SHARE * (state.fast - usual) + MEDIUM_SHARE * (state.medium - usual)
        noise = _noise(state, state.profile_noise[slot] if known else state.noise)
        reading.unit, reading.typical, reading.noise = state.unit, state.typical, noise
        reading.level, reading.changed, reading.expected = level, level, expected
        reading.anchored = state.place + state.anchor if known else level
        reading.astray = profile.astray(state, level) if abs(level - reading.anchored) > FAR else 0
        if state.count <= SEED:
            continue

        guarded = _guard(state, level, noise)
        _remember(state, row.time, reading, guarded, state.fast - seasonal_delta)
        if state.unsettled:
            state.unsettled -= 1
        elif state.count > WARM_UP:
            _compare(state, reading)
        error = _learn_levels(state, guarded, known, noise)
        profile.learn(state, row.step, visit, guarded, error)
        state.anchor += min(row.step * (1 / ANCHOR_MEMORY), MEDIUM) * (state.offset - state.anchor)


@subroutine
def _restart(state: Record) -> None:
    state.count = state.held = state.placed = 0
    state.unit = state.typical = state.crossings = state.offset = state.anchor = state.ramp = 0
    state.visit_samples[0] = state.visit_samples[1] = 0
    for slot in range(BINS):
        state.cycles[slot] = 0


@subroutine
def _ride(state: Record, place: float, known: bool, withheld: bool) -> float:
    """Move the levels as the profile has moved, and return by how much."""
    seasonal_delta = np.float32(place - state.place if known and state.placed else 0.0)
    if known or not withheld:
        state.place, state.placed = place, known
    state.fast += seasonal_delta
    state.medium += seasonal_delta
    for lag in range(SPAN):
        state.levels[lag] += seasonal_delta
        state.expected[lag] += seasonal_delta
    return float(seasonal_delta)


@subroutine
def _resume(state: Record, level: float, known: bool) -> None:
    """Start from the usual level, with more doubt, or from this sample where there is none."""
    state.fast = state.medium = state.place + state.offset if known else level
    state.local_noise = 3 * state.noise
    state.held = state.stray = state.ramp = 0
    state.unsettled = 0 if known else 2 * SPAN


@subroutine
def _noise(state: Record, at_this_time: float) -> float:
    """Mostly the series' own, as the two local measures are rough; never far under either."""
    blend = state.noise + LOCAL_SHARE * (state.local_noise + at_this_time - 2 * state.noise)
    least = max(SCATTER_FLOOR * state.scatter, QUIETEST)
    return float(max(blend, LOCAL_FLOOR * at_this_time, LOCAL_FLOOR * state.local_noise, least))


@subroutine
def _guard(state: Record, level: float, noise: float) -> float:
    """Pull in a sample that is far out, unless the one before was too."""
    reach = 2 * CLIP * noise
    side = int(level > state.fast + reach) - int(level < state.fast - reach)
    lone = side != 0 and side != state.stray
    state.stray = side
    return float(state.fast + side * reach / 2) if lone else level


@subroutine
def _remember(state: Record, time: int, reading: Record, guarded: float, before: float) -> None:
    for lag in range(SPAN - 1, 0, -1):
        state.expected[lag], state.before[lag] = state.expected[lag - 1], state.before[lag - 1]
        state.edges[lag], state.noises[lag] = state.edges[lag - 1], state.noises[lag - 1]
        state.levels[lag], state.times[lag] = state.levels[lag - 1], state.times[lag - 1]
    state.expected[0], state.before[0] = reading.expected, before
    state.edges[0], state.noises[0] = reading.level - before - state.ramp, reading.noise
    state.ramp += RAMP * (guarded - before - state.ramp)
    state.levels[0], state.times[0] = reading.level, time
    state.held = min(state.held + 1, SPAN)


@subroutine
def _compare(state: Record, reading: Record) -> None:
    """The strongest change that began with one of the last samples."""
    newest = state.levels[0]
    total = highest = lowest = newest
    best = 0.0
    for lag in range(1, state.held):
        first, expected = state.levels[lag], state.expected[lag]
        total, highest, lowest = total + first, max(highest, first), min(lowest, first)
        side = 1.0 if newest > expected else -1.0
        # Without its most extreme sample, so that a lone glitch counts for nothing.
        changed = (total - (highest if side > 0 else lowest)) / lag
        # Only failing to follow the profile is no change: that is a weekend, or a holiday.
        edge = min(side * state.edges[lag], side * (newest - state.before[lag]))
        size = TRUST[lag + 1] * min(side * (changed - expected), edge / EDGE_SHARE)
        if size > best * state.noises[lag]:
            if lag > 2 and _lapses(state, lag, expected + LAPSE * (changed - expected), side) > 1:
                continue
            best, reading.noise = size / state.noises[lag], state.noises[lag]
            reading.score, reading.since = side * best, state.times[lag]
            reading.changed, reading.expected = changed, expected


@subroutine
def _lapses(state: Record, oldest: int, line: float, side: float) -> int:
    count = 0
    for lag in range(1, oldest):
        count += side * (state.levels[lag] - line) < 0
    return count


@subroutine
def _learn_levels(state: Record, guarded: float, known: bool, noise: float) -> float:
    """Returns the error of the longest comparison, which is what noise means here."""
    total = highest = lowest = state.levels[0]
    for lag in range(1, state.held):
        level = state.levels[lag]
        total, highest, lowest = total + level, max(highest, level), min(lowest, level)
    error = state.noise
    if state.held > 2:
        error = abs((total - highest - lowest) / (state.held - 2) - state.expected[state.held - 1])
    if state.count > WARM_UP:
        error = min(error, CLIP * noise)
    weight = 1 / min(state.count, NOISE_SAMPLES)
    error = max(error, QUIETEST / 2)
    if state.held > 1:
        move = min(abs(state.levels[0] - state.levels[1]), LARGEST_MOVE)
        pace = max(weight, LOCAL) if state.adopting else weight  # a new level has its own noise
        state.scatter += pace * (max(move, QUIETEST) - state.scatter)
    state.noise += weight * (error - state.noise)
    state.local_noise += max(weight, LOCAL) * (error - state.local_noise)

    state.fast += FAST * (guarded - state.fast)
    reach = MAX_LAG * noise
    medium = state.medium + max(weight, MEDIUM) * (guarded - state.medium)
    state.medium = min(max(medium, state.fast - reach), state.fast + reach)
    if known:
        target = state.medium - state.place
        state.adopting = (
            ADOPTION if abs(target - state.offset) > reach else max(state.adopting - 1, 0)
        )
        offset = state.offset + (MEDIUM if state.adopting else SLOW) * (target - state.offset)
        state.offset = min(max(offset, target - reach), target + reach)
    return float(error)
