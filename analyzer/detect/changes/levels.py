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
TETHER = 6.0  # noises that a slower level may trail a faster one, so a new level is soon adopted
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
    tide="f4",  # how far the profile moved since the previous row
    anchored="f4",  # the level of the last few days at this time of day
    astray="i1",  # the side on which this sample is far from that, and from any time of day
    known="?",  # whether the profile has seen this time of day
)


@compiled
def read_levels(levels: Records, rows: Records, meanings: Records, readings: Records) -> None:
    """Withheld rows, such as an outage's, get an expectation and teach nothing."""
    for index, row in enumerate(rows):
        own, reading = levels[row.series], readings[index]
        if meanings[index].reborn:
            _restart(own)
        visit, slot, known, place = profile.locate(own, row)
        tide = _ride(own, place, known, meanings[index].withheld)
        reading.tide, reading.known, reading.score, reading.since = tide, known, 0, row.time
        if meanings[index].withheld:
            reading.unit, reading.typical, reading.expected = own.unit, own.typical, own.medium
            reading.level, reading.changed, reading.noise = 0, 0, max(own.noise, QUIETEST)
            continue

        own.count = min(own.count + 1, 1 << 30)
        units.choose(own, row.value)
        if own.count <= SEED:
            units.seed(own, row.value)
        level = units.level_of(row.value, own.unit) if row.value else 0.0
        if own.count > SEED and row.time - own.time > LONG_GAP * row.step:
            _resume(own, level, known)
        own.time = row.time
        usual = own.place + own.offset if known else own.medium
        expected = usual + FAST_SHARE * (own.fast - usual) + MEDIUM_SHARE * (own.medium - usual)
        noise = _noise(own, own.profile_noise[slot] if known else own.noise)
        reading.unit, reading.typical, reading.noise = own.unit, own.typical, noise
        reading.level, reading.changed, reading.expected = level, level, expected
        reading.anchored = own.place + own.anchor if known else level
        reading.astray = profile.astray(own, level) if abs(level - reading.anchored) > FAR else 0
        if own.count <= SEED:
            continue

        guarded = _guard(own, level, noise)
        _remember(own, row.time, reading, guarded, own.fast - tide)
        if own.unsettled:
            own.unsettled -= 1
        elif own.count > WARM_UP:
            _compare(own, reading)
        error = _learn_levels(own, guarded, known, noise)
        profile.learn(own, row.step, visit, guarded, error)
        own.anchor += min(row.step * (1 / ANCHOR_MEMORY), MEDIUM) * (own.offset - own.anchor)


@subroutine
def _restart(own: Record) -> None:
    own.count = own.held = own.placed = 0
    own.unit = own.typical = own.crossings = own.offset = own.anchor = own.ramp = 0
    own.visit_samples[0] = own.visit_samples[1] = 0
    for slot in range(BINS):
        own.cycles[slot] = 0


@subroutine
def _ride(own: Record, place: float, known: bool, withheld: bool) -> float:
    """Move the levels as the profile has moved, and return by how much."""
    tide = np.float32(place - own.place if known and own.placed else 0.0)
    if known or not withheld:
        own.place, own.placed = place, known
    own.fast += tide
    own.medium += tide
    for lag in range(SPAN):
        own.levels[lag] += tide
        own.expected[lag] += tide
    return float(tide)


@subroutine
def _resume(own: Record, level: float, known: bool) -> None:
    """Start from the usual level, with more doubt, or from this sample where there is none."""
    own.fast = own.medium = own.place + own.offset if known else level
    own.local_noise = 3 * own.noise
    own.held = own.stray = own.ramp = 0
    own.unsettled = 0 if known else 2 * SPAN


@subroutine
def _noise(own: Record, at_this_time: float) -> float:
    """Mostly the series' own, as the two local measures are rough; never far under either."""
    blend = own.noise + LOCAL_SHARE * (own.local_noise + at_this_time - 2 * own.noise)
    least = max(SCATTER_FLOOR * own.scatter, QUIETEST)
    return float(max(blend, LOCAL_FLOOR * at_this_time, LOCAL_FLOOR * own.local_noise, least))


@subroutine
def _guard(own: Record, level: float, noise: float) -> float:
    """Pull in a sample that is far out, unless the one before was too."""
    reach = 2 * CLIP * noise
    side = (level > own.fast + reach) - (level < own.fast - reach)
    lone = side != 0 and side != own.stray
    own.stray = side
    return float(own.fast + side * reach / 2) if lone else level


@subroutine
def _remember(own: Record, time: int, reading: Record, guarded: float, before: float) -> None:
    for lag in range(SPAN - 1, 0, -1):
        own.expected[lag], own.before[lag] = own.expected[lag - 1], own.before[lag - 1]
        own.edges[lag], own.noises[lag] = own.edges[lag - 1], own.noises[lag - 1]
        own.levels[lag], own.times[lag] = own.levels[lag - 1], own.times[lag - 1]
    own.expected[0], own.before[0] = reading.expected, before
    own.edges[0], own.noises[0] = reading.level - before - own.ramp, reading.noise
    own.ramp += RAMP * (guarded - before - own.ramp)
    own.levels[0], own.times[0] = reading.level, time
    own.held = min(own.held + 1, SPAN)


@subroutine
def _compare(own: Record, reading: Record) -> None:
    """The strongest change that began with one of the last samples."""
    newest = own.levels[0]
    total = highest = lowest = newest
    best = 0.0
    for lag in range(1, own.held):
        first, expected = own.levels[lag], own.expected[lag]
        total, highest, lowest = total + first, max(highest, first), min(lowest, first)
        side = 1.0 if newest > expected else -1.0
        # Without its most extreme sample, so that a lone glitch counts for nothing.
        changed = (total - (highest if side > 0 else lowest)) / lag
        # Only failing to follow the profile is no change: that is a weekend, or a holiday.
        edge = min(side * own.edges[lag], side * (newest - own.before[lag]))
        size = TRUST[lag + 1] * min(side * (changed - expected), edge / EDGE_SHARE)
        if size > best * own.noises[lag]:
            if lag > 2 and _lapses(own, lag, expected + LAPSE * (changed - expected), side) > 1:
                continue
            best, reading.noise = size / own.noises[lag], own.noises[lag]
            reading.score, reading.since = side * best, own.times[lag]
            reading.changed, reading.expected = changed, expected


@subroutine
def _lapses(own: Record, oldest: int, line: float, side: float) -> int:
    count = 0
    for lag in range(1, oldest):
        count += side * (own.levels[lag] - line) < 0
    return count


@subroutine
def _learn_levels(own: Record, guarded: float, known: bool, noise: float) -> float:
    """Returns the error of the longest comparison, which is what noise means here."""
    total = highest = lowest = own.levels[0]
    for lag in range(1, own.held):
        level = own.levels[lag]
        total, highest, lowest = total + level, max(highest, level), min(lowest, level)
    error = own.noise
    if own.held > 2:
        error = abs((total - highest - lowest) / (own.held - 2) - own.expected[own.held - 1])
    if own.count > WARM_UP:
        error = min(error, CLIP * noise)
    weight = 1 / min(own.count, NOISE_SAMPLES)
    error = max(error, QUIETEST / 2)
    if own.held > 1:
        move = min(abs(own.levels[0] - own.levels[1]), LARGEST_MOVE)
        pace = max(weight, LOCAL) if own.adopting else weight  # a new level has its own noise
        own.scatter += pace * (max(move, QUIETEST) - own.scatter)
    own.noise += weight * (error - own.noise)
    own.local_noise += max(weight, LOCAL) * (error - own.local_noise)

    own.fast += FAST * (guarded - own.fast)
    reach = TETHER * noise
    medium = own.medium + max(weight, MEDIUM) * (guarded - own.medium)
    own.medium = min(max(medium, own.fast - reach), own.fast + reach)
    if known:
        target = own.medium - own.place
        own.adopting = ADOPTION if abs(target - own.offset) > reach else max(own.adopting - 1, 0)
        offset = own.offset + (MEDIUM if own.adopting else SLOW) * (target - own.offset)
        own.offset = min(max(offset, target - reach), target + reach)
    return float(error)
