"""Scores every sample for a sudden change of level.

The last 2 to 6 samples are compared with what was expected before the first of them, in units of
the noise of that comparison. The expectation rides the seasonal profile, so a morning ramp is no
change, and leans back towards the usual level, so neither is the end of a burst.
"""

import math

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.changes.limits import LOWEST_PEAK
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import HOUR
from gafcast.models.scale import median_of_three, restate
from gafcast.models.seasonality.profile import HOURS

SPAN = 6  # samples in the longest comparison
SEED = 3  # first samples, whose median starts the levels: one of them may be a glitch

LEVELS = fields(
    unit="f8",
    # The last samples, newest first. The first two move along the profile as time goes on.
    times=("i8", SPAN),
    levels=("f4", SPAN),
    expected=("f4", SPAN),  # before each of them
    before=("f4", SPAN),  # the plain level before each
    edges=("f4", SPAN),  # how far each lay from that, beyond the ramp
    noises=("f4", SPAN),  # before each: a change must not widen its own limit
    fast="f4",
    medium="f4",
    plain="f4",  # a fast level that does not ride the profile
    last="f4",  # the last sample, likewise
    ramp="f4",  # how far samples have lately lain from it
    offset="f4",  # of the slow level from the profile
    shape="f4",  # the profile at the last row
    noise="f4",
    local_noise="f4",
    hourly_noises=("f4", HOURS),  # over `noise`, less 1
    scatter="f4",  # the mean move from one sample to the next
    coarseness="f4",  # of the step, from 0 to 1: the place between each pair of weights
    count="i4",
    held="i1",  # samples in the rings
    unsettled="i1",  # samples to go until the levels can be trusted, after a gap
    adopting="i1",  # samples to go
    known="?",  # the profile, at the last row
    withheld="?",  # that row
    asleep="?",  # since the last sample that was read
)

# The strongest change that ends with a row.
CHANGE = fields(
    since="i8",  # its first sample
    score="f4",  # in noises; negative for a fall
    changed="f4",  # the level since then
    expected="f4",
    noise="f4",
    jump="f4",  # of the newest sample from the one before, if it was a sharp one
    before="f4",  # the plain level before it, whatever the profile did
)


@subroutine
def weight(state: Record, pair: tuple[float, float]) -> float:
    return float(pair[0] + state.coarseness * (pair[1] - pair[0]))


@subroutine
def floor(state: Record, pair: tuple[float, float]) -> float:
    return float(pair[0] + min(tuning.FLOORS_PACE * state.coarseness, 1.0) * (pair[1] - pair[0]))


@subroutine
def restart(state: Record, step: int) -> None:
    state.count = state.held = state.known = state.unit = state.offset = state.ramp = 0
    state.fast = state.medium = state.plain = state.unsettled = state.adopting = 0
    for hour in range(HOURS):
        state.hourly_noises[hour] = 0
    state.coarseness = coarseness(step)


@subroutine
def coarseness(step: int) -> float:
    place = math.log(step / tuning.FINE_STEP) / math.log(tuning.COARSE_STEP / tuning.FINE_STEP)
    return min(max(place, 0.0), 1.0)


@subroutine
def ride(state: Record, season: Record, withheld: bool) -> None:
    """Move the levels as the profile has moved. A `withheld` row will not be read."""
    move = season.shape - state.shape if season.known and state.known else 0.0
    if season.unit != state.unit:
        _change_unit(state, season)
        move = 0.0
    state.shape, state.known = season.shape, season.known or (withheld and state.known)
    state.fast += move
    if withheld or state.withheld:
        state.plain += move
    state.withheld = withheld
    state.medium += move
    for lag in range(SPAN):
        state.levels[lag] += move
        state.expected[lag] += move


@subroutine
def _change_unit(state: Record, season: Record) -> None:
    old, new = state.unit, season.unit
    for ring in (state.levels, state.expected, state.before):
        for lag in range(SPAN):
            ring[lag] = restate(ring[lag], old, new)
    state.fast, state.medium = restate(state.fast, old, new), restate(state.medium, old, new)
    state.offset = (
        restate(state.shape + state.offset, old, new) - season.shape if state.known else 0
    )
    state.unit, state.plain = new, restate(state.plain, old, new)
    if season.rescaled != 1:  # the profile has moved to where the series is
        state.offset = 0
    if season.other_unit:
        state.shape, state.known = season.shape, season.known
        return_to(state, season.level, season.level)


@subroutine
def return_to(state: Record, level: float, slow: float) -> None:
    """The series is back at this level: the way there is no change, and the detour is forgotten."""
    state.fast = state.medium = state.plain = level
    state.offset = slow - state.shape if state.known else state.offset
    state.held = state.ramp = state.adopting = 0


@subroutine
def read(state: Record, row: Record, level: float, season: Record, change: Record) -> None:
    """Take a sample, and fill in the `change`."""
    state.count = min(state.count + 1, tuning.NOISE_SAMPLES)
    stale = not 0 < row.advance <= tuning.LONG_GAP or (state.asleep and not state.known)
    if stale and state.count > SEED:
        _resume(state, level)
    state.asleep = False
    slow = state.shape + state.offset if state.known else state.medium
    expected = slow + weight(state, tuning.FAST_SHARE) * (state.fast - slow)
    expected += weight(state, tuning.MEDIUM_SHARE) * (state.medium - slow)
    noise = _noise(state, season.hour)
    change.since, change.score, change.changed = row.time, 0, level
    change.expected, change.noise = expected, noise
    jump, state.last = level - state.last, level
    sharp = abs(jump) > max(tuning.SHARP, tuning.SHARP_NOISES * state.noise)
    change.jump = jump if sharp and state.held and state.coarseness < 1 else 0
    if state.count <= SEED:
        state.levels[state.count - 1] = level
        median = median_of_three(state.levels[0], state.levels[1], level)
        state.fast = state.medium = state.plain = median if state.count == SEED else level
        return

    trusted = level  # one that is far out counts only as far as the one before it went
    if abs(level - state.fast) > 2 * tuning.NOISE_CLIP * noise:
        near = state.fast + math.copysign(tuning.NOISE_CLIP * noise, level - state.fast)
        trusted = median_of_three(level, state.levels[0], near)
    plain = level if abs(level - state.plain) < abs(trusted - state.plain) else trusted
    _remember(state, row.time, level, change, plain)
    if state.unsettled:
        state.unsettled -= 1
    elif state.count > tuning.WARM_UP:
        _compare(state, change)
    _learn_noise(state, noise, season.hour, row.step)
    _learn_levels(state, trusted, noise)


@subroutine
def _resume(state: Record, level: float) -> None:
    """Start from the slow level, with more doubt, or from this sample where there is none."""
    slow = state.shape + state.offset if state.known else level
    return_to(state, slow, slow)
    state.local_noise = 3 * state.noise
    state.unsettled = 0 if state.known else 2 * SPAN


@subroutine
def _noise(state: Record, hour: int) -> float:
    """Mostly the series' own, as the two local measures are rough; never far under either."""
    hourly = state.noise * (1 + state.hourly_noises[hour])
    blend = state.noise + weight(state, tuning.LOCAL_SHARE) * (state.local_noise - state.noise)
    blend += weight(state, tuning.HOURLY_SHARE) * (hourly - state.noise)
    least = max(
        weight(state, tuning.LOCAL_FLOOR) * max(hourly, state.local_noise),
        tuning.SCATTER_FLOOR * state.scatter,
    )
    return float(max(blend, least, tuning.LEAST_NOISE))


@subroutine
def _remember(state: Record, time: int, level: float, change: Record, plain: float) -> None:
    for lag in range(SPAN - 1, 0, -1):
        state.expected[lag], state.before[lag] = state.expected[lag - 1], state.before[lag - 1]
        state.edges[lag], state.noises[lag] = state.edges[lag - 1], state.noises[lag - 1]
        state.levels[lag], state.times[lag] = state.levels[lag - 1], state.times[lag - 1]
    state.expected[0], state.before[0] = change.expected, state.plain
    state.edges[0], state.noises[0] = level - state.plain - state.ramp, change.noise
    state.ramp += weight(state, tuning.RAMP_RATE) * (plain - state.plain - state.ramp)
    state.plain += weight(state, tuning.PLAIN_RATE) * (plain - state.plain)
    state.levels[0], state.times[0] = level, time
    state.held = min(state.held + 1, SPAN)


@subroutine
def _compare(state: Record, change: Record) -> None:
    """The strongest change that began with one of the last samples, if any could be a peak."""
    total = highest = lowest = state.levels[0]
    best = LOWEST_PEAK
    for lag in range(1, state.held):
        first, expected, noise = state.levels[lag], state.expected[lag], state.noises[lag]
        total, highest, lowest = total + first, max(highest, first), min(lowest, first)
        trust, mean = weight(state, tuning.TRUST[lag - 1]), total * (1 / (lag + 1))
        if trust * abs(mean - expected) <= best * noise:  # as for most samples
            continue
        side = 1.0 if state.levels[0] > expected else -1.0
        # Without its most extreme sample, so that a lone glitch counts for nothing. Where samples
        # are few, that one may add to what the others show.
        size = side * ((total - (highest if side > 0 else lowest)) / lag - expected)
        size += weight(state, tuning.EXTREME_SHARE) * max(
            min(side * (mean - expected) - size, size), 0
        )
        score = trust * _shown(state, lag, side, size) / noise
        line = expected + side * tuning.LAPSE * size
        if score > best and _lapses(state, lag, line, side) <= 1:
            began = lag if side * (first - line) > 0 else lag - 1
            best, change.score, change.noise = score, side * score, noise
            change.since, change.before = min(state.times[began], state.times[0]), state.before[lag]
            change.changed, change.expected = expected + side * size, expected


@subroutine
def _shown(state: Record, lag: int, side: float, size: float) -> float:
    """How much of a change the samples themselves made.

    Only failing to follow the profile is no sudden change: that is a weekend, or a holiday.
    """
    edge = min(side * state.edges[lag], side * (state.levels[0] - state.before[lag]))
    edge = max(edge + weight(state, tuning.EDGE_SLACK) * state.noises[lag], 0)
    edge /= weight(state, tuning.EDGE_SHARE)
    return float(size if size <= edge else edge * edge / size)


@subroutine
def _lapses(state: Record, oldest: int, line: float, side: float) -> int:
    count = 0
    for lag in range(1, oldest):
        count += side * (state.levels[lag] - line) < 0
    return count


@subroutine
def _learn_noise(state: Record, noise: float, hour: int, step: int) -> None:
    """Noise is the error of the longest comparison, or of single samples where steps are long."""
    total = highest = lowest = state.levels[0]
    for lag in range(1, state.held):
        level = state.levels[lag]
        total, highest, lowest = total + level, max(highest, level), min(lowest, level)
    error = state.noise
    if state.held > 2:
        error = abs((total - highest - lowest) / (state.held - 2) - state.expected[state.held - 1])
    single = min(abs(state.levels[0] - state.expected[0]), tuning.LARGEST_MOVE)
    error += weight(state, tuning.SINGLE_SHARE) * (single - error)
    error = min(
        error, tuning.NOISE_CLIP * noise if state.count > tuning.WARM_UP else tuning.LARGEST_MOVE
    )
    error = max(error, tuning.LEAST_NOISE / 2)

    rate = 1 / (state.count - SEED)
    local_rate = max(rate, weight(state, tuning.LOCAL_RATE))
    if state.held > 1:
        move = min(abs(state.levels[0] - state.levels[1]), tuning.LARGEST_MOVE)
        pace = local_rate if state.adopting else rate  # a new level has its own noise
        state.scatter += pace * (max(move, tuning.LEAST_NOISE) - state.scatter)
    state.noise += rate * (error - state.noise)
    state.local_noise += local_rate * (error - state.local_noise)
    excess = error / state.noise - 1
    rate = min(step * (1 / HOUR), 1.0) * weight(state, tuning.HOURLY_RATE)
    state.hourly_noises[hour] += rate * (excess - state.hourly_noises[hour])
    if state.coarseness:  # an hour has few samples, so its neighbours share them
        rate *= state.coarseness * tuning.HOURLY_SIDES
        for beside in ((hour + 1) % HOURS, (hour + HOURS - 1) % HOURS):
            state.hourly_noises[beside] += rate * (excess - state.hourly_noises[beside])


@subroutine
def _learn_levels(state: Record, trusted: float, noise: float) -> None:
    state.fast += weight(state, tuning.FAST_RATE) * (trusted - state.fast)
    reach, rate = tuning.MAX_LAG * noise, weight(state, tuning.MEDIUM_RATE)
    medium = state.medium + max(1 / state.count, rate) * (trusted - state.medium)
    state.medium = min(max(medium, state.fast - reach), state.fast + reach)
    if state.known:
        target = state.medium - state.shape
        far = abs(target - state.offset) > reach
        state.adopting = tuning.ADOPTION if far else max(state.adopting - 1, 0)
        rate = rate if state.adopting else weight(state, tuning.SLOW_RATE)
        offset = state.offset + rate * (target - state.offset)
        state.offset = min(max(offset, target - reach), target + reach)
