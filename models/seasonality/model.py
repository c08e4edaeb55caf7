"""The seasonal model, which the forecaster and the detectors share.

It turns each value into a level, in a unit that the series chooses, and says what level is usual:
the `profile` at that local time, plus an offset that follows the last day.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gafcast.models.leads.plan import steps_of
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY
from gafcast.models.runtime.stage import Stage
from gafcast.models.scale import compress, expand, median_of_three
from gafcast.models.seasonality import calendar, profile, tuning
from gafcast.models.seasonality.profile import HOURS, PROFILE

TINY = 1e-280  # keeps the unit a normal number
NO_LEADS = np.zeros(0, np.int64)


class Use(IntEnum):
    """What a row has to teach."""

    LEVEL = 0
    SLEEP = 1  # a routine zero, which is no part of the level
    NOTHING = 2  # as in an outage
    RESTART = 3  # a level, and that all before it is to be forgotten


# What the model says of a row. All but the units are levels.
SEASON = fields(
    unit="f8",  # 0 while every sample has been 0
    typical="f8",  # the median size of the values that are not zero
    rescaled="f8",  # by this factor the whole profile was just moved to a new level; usually 1
    level="f4",  # of the sample
    shape="f4",  # the profile alone, which no incident moves; it holds still where it is unknown
    present="f4",  # what is usual for this slot: 0 in a sleep, NaN if unknown
    coming="f4",  # and for the next
    lowest="f4",  # of the daily profile
    highest="f4",
    hour="u1",  # of the local day
    known="?",  # this time of day has been seen
    confirmed="?",  # and this time of the week, with no surprise
    restarted="?",
    other_unit="?",  # the last samples have shown that those before were in another unit
)

SERIES = fields(
    profile=PROFILE,
    step="i8",
    bin="i8",  # the one under way, counted from the epoch
    unit="f8",
    typical="f8",  # the median size of the values that are not zero
    run_seen="f8",  # running means of values, in units, over the run of surprises
    run_usual="f8",
    run_error="f4",  # and of their difference in level
    far_ratio="f4",  # sum of logarithms, over the samples that seem to be in another unit
    crossings="f4",  # how often the sign changes, zero being a sign
    offset="f4",
    shape="f4",
    total="f4",  # of the levels in the bin under way
    knots=("f4", 3),  # the profile for the bins before, at and after it, from before it began
    count="i4",
    cells=("i2", 3),  # of those bins
    samples="i2",  # levels in the bin under way
    sleeping="i2",  # and rows asleep
    run="i2",  # bins of surprises on one side, less those between; negative if below
    far="i1",
    sign="i1",
    surprised="?",  # by the last bin
    hour="u1",  # of the bin under way, as are the next two
    confirmed="?",
    sleeps="?",
    sleeps_next="?",
)


class Seasons(NamedTuple):
    rows: Records  # of SEASON
    ahead: Floats  # [rows, leads, 2]: the usual level by the day alone, and with the weekday


class Seasonality(Stage):
    state = ("series",)

    def __init__(self, holidays: Bools) -> None:
        self.series = np.zeros(0, SERIES)
        self._holidays = holidays

    def update(self, rows: Records, local: Records, uses: Ints, leads: Ints = NO_LEADS) -> Seasons:
        """`uses` has a `Use` for each row, and `leads` are as `steps_of` reads them."""
        found = Seasons(
            np.empty(len(rows), SEASON), np.empty((len(rows), len(leads), 2), np.float32)
        )
        _update(rows, local, uses, leads, self._holidays, self.series, *found)
        return found


@compiled
def _update(
    rows: Records,
    local: Records,
    uses: Ints,
    leads: Ints,
    holidays: Bools,
    states: Records,
    seasons: Records,
    ahead: Floats,
) -> None:
    for i in range(len(rows)):
        row, season = rows[i], seasons[i]
        state = states[row.series]
        learns = uses[i] == Use.LEVEL.value or uses[i] == Use.RESTART.value
        season.other_unit = abs(state.far) >= tuning.OTHER_UNIT_SAMPLES
        bad_start = season.other_unit and state.count <= tuning.BAD_START
        season.restarted = uses[i] == Use.RESTART.value or state.step != row.step or bad_start
        if season.restarted:
            _restart(state, row.step)
        season.rescaled = 1.0

        position = _position(state, local[i].time)
        now = math.floor(position)
        if now != state.bin or season.restarted:
            _enter(state, now, holidays, local[i].skew, season)
        if abs(state.far) >= tuning.OTHER_UNIT_SAMPLES:
            _rescale(state, math.exp(state.far_ratio / abs(state.far)), season)
        if learns:
            _choose_unit(state, row.value)
        season.unit, season.level = state.unit, compress(row.value, state.unit)
        season.typical = state.typical
        _describe(state, position - now - 0.5, season)
        if learns:
            state.total, state.samples = state.total + season.level, state.samples + 1
            _watch_unit(state, row.value, season)
        state.sleeping += uses[i] == Use.SLEEP.value

        for lead in range(len(leads)):
            time = calendar.later(local[i], steps_of(leads[lead], row.step) * row.step)
            _look_ahead(state, time, holidays, local[i].skew, ahead[i, lead])


@subroutine
def _restart(state: Record, step: int) -> None:
    profile.clear(state.profile)
    state.step, state.profile.bins = step, profile.bins_for(step)
    state.unit = state.typical = state.crossings = state.offset = state.shape = 0
    state.count = state.samples = state.sleeping = state.run = state.far = state.surprised = 0
    state.bin = -(2**62)


@subroutine
def _position(state: Record, time: int) -> float:
    """In bins since the epoch, of the middle of the slot."""
    return float((time + state.step // 2) * state.profile.bins / DAY)


@subroutine
def _cell(state: Record, number: int, holidays: Bools, skew: int) -> int:
    bins = state.profile.bins
    days = calendar.days_to_sunday(holidays, int((number + 0.5) * (DAY / bins)), skew)
    return int((number + days * bins) % (7 * bins))


@subroutine
def _enter(state: Record, number: int, holidays: Bools, skew: int, season: Record) -> None:
    """Learn the bin that has ended. The knots are read first, or today would be its own usual."""
    ended, expected = state.cells[1], state.knots[1]
    for at in range(3):
        if number == state.bin + 1 and at < 2:
            state.cells[at], state.knots[at] = state.cells[at + 1], state.knots[at + 1]
        else:
            state.cells[at] = _cell(state, number + at - 1, holidays, skew)
            state.knots[at] = profile.weekly(state.profile, state.cells[at])
    if state.samples or state.sleeping:
        profile.note_sleep(state.profile, ended, state.sleeping > state.samples)
    if state.samples and state.step < 2 * DAY:  # longer steps show neither a day nor a week
        _learn(state, ended, state.total / state.samples, expected, season)
    if np.isnan(state.knots[1]) or state.profile.bins < 3:  # it may be the very bin just learned
        state.knots[1] = profile.weekly(state.profile, state.cells[1])
    kept, cell = state.profile, state.cells[1]
    state.hour, state.confirmed = (
        cell % kept.bins * HOURS // kept.bins,
        profile.confirmed(kept, cell),
    )
    state.sleeps, state.sleeps_next = (
        profile.sleeps(kept, cell),
        profile.sleeps(kept, state.cells[2]),
    )
    state.bin, state.total, state.samples, state.sleeping = number, 0, 0, 0


@subroutine
def _learn(state: Record, cell: int, level: float, expected: float, season: Record) -> None:
    width = DAY / state.profile.bins
    if np.isnan(expected):
        expected = profile.daily(state.profile, cell)
    error = level - state.offset - expected
    state.surprised = profile.learn(
        state.profile, cell, level - state.offset, expected, state.run * width
    )
    if not state.surprised:
        state.run -= np.sign(state.run) * min(abs(state.run), 2)
        if not np.isnan(error):
            state.offset += min(width / tuning.OFFSET_MEMORY, tuning.DAY_RATE) * error
        return
    state.run = (state.run if state.run * error > 0 else 0) + (1 if error > 0 else -1)
    rate = max(1 / abs(state.run), min(width / tuning.RUN_MEMORY, 0.5))
    state.run_seen += rate * (expand(level, 1.0) - state.run_seen)
    state.run_usual += rate * (expand(level - error, 1.0) - state.run_usual)
    state.run_error += rate * (error - state.run_error)
    if abs(state.run) * width >= tuning.LASTING and abs(state.run) >= tuning.STREAK_DAYS:
        profile.forget_surprises(state.profile, cell, abs(state.run))
        # Traffic changes by a factor, and what lies around zero by a difference.
        if state.run_seen > 0 and state.run_usual > tuning.LOGARITHMIC:
            _rescale(state, state.run_seen / state.run_usual, season)
        else:
            state.offset += state.run_error
        state.run = state.surprised = 0


@subroutine
def _describe(state: Record, lean: float, season: Record) -> None:
    """`lean` is the slot's distance from the middle of its bin, in bins."""
    stride = state.step * state.profile.bins * (1 / DAY)
    if stride > 0.75:  # a sample to a bin, wherever in it that falls
        lean, stride = 0.0, 1.0
    shape = _between(state.knots, lean)
    first, last = state.knots[0], state.knots[2]
    if stride < 1 and abs(last - first) > max(tuning.STEP, tuning.SURPRISE * state.profile.spread):
        # Bins are too wide to time a step, so the series may take it when it likes.
        shape = median_of_three(first, season.level - state.offset, last)
    season.known = not np.isnan(shape)
    if season.known:
        state.shape = shape
    season.shape, season.lowest, season.highest = (
        state.shape,
        state.profile.lowest,
        state.profile.highest,
    )
    season.hour, season.confirmed = state.hour, state.confirmed
    season.present = 0 if state.sleeps else shape + state.offset
    sleeps = state.sleeps_next if lean + stride >= 0.5 else state.sleeps
    season.coming = 0 if sleeps else _between(state.knots, lean + stride) + state.offset


@subroutine
def _between(knots: Floats, lean: float) -> float:
    """From the middle knot towards the one on that side; the nearer alone if one is unknown."""
    middle, beside = knots[1], knots[2 if lean > 0 else 0]
    level = middle + abs(lean) * (beside - middle)
    return float((beside if lean > 0.5 else middle) if np.isnan(level) else level)


@subroutine
def _look_ahead(state: Record, time: int, holidays: Bools, skew: int, levels: Floats) -> None:
    position = _position(state, time)
    number = math.floor(position)
    lean = position - number - 0.5 if state.step * state.profile.bins < 0.75 * DAY else 0.0
    cell = _cell(state, number, holidays, skew)
    levels[0] = profile.daily(state.profile, cell) + state.offset
    levels[1] = profile.weekly(state.profile, cell) + state.offset
    if profile.sleeps(state.profile, cell):
        levels[0] = levels[1] = 0
    elif lean:
        beside = _cell(state, number + (1 if lean > 0 else -1), holidays, skew)
        daily, weekly = profile.daily(state.profile, beside), profile.weekly(state.profile, beside)
        if not np.isnan(daily):
            levels[0] += abs(lean) * (daily + state.offset - levels[0])
            levels[1] += abs(lean) * (weekly + state.offset - levels[1])


@subroutine
def _choose_unit(state: Record, value: float) -> None:
    """Far below the values of a series that keeps its sign, and near those of one that does not."""
    state.count = min(state.count + 1, tuning.UNIT_MEMORY)
    sign = int(value > 0) - int(value < 0)
    crossed = state.count > 1 and sign != state.sign
    if crossed or state.crossings > 1e-6:
        state.crossings += (crossed - state.crossings) / state.count
    state.sign = sign
    if value == 0 or (state.surprised and state.typical):
        return
    if state.typical == 0:
        state.typical = max(abs(value), TINY)
    # A median by small steps towards each value: no glitch can drag it.
    stride = 1 + (2 / state.count if state.count == tuning.UNIT_MEMORY else 2 / state.count**0.75)
    state.typical = max(
        state.typical * (stride if abs(value) > state.typical else 1 / stride), TINY
    )
    unit = state.typical * min(tuning.LOG_UNIT + state.crossings / tuning.LINEAR_CROSSINGS, 1.0)
    if not state.unit / tuning.UNIT_SLACK < unit < tuning.UNIT_SLACK * state.unit:
        _change_unit(state, unit)


@subroutine
def _change_unit(state: Record, unit: float) -> None:
    profile.change_unit(state.profile, state.offset, state.unit, unit)
    for at in range(3):
        state.knots[at] = profile.weekly(state.profile, state.cells[at])
    state.unit, state.offset = unit, 0
    state.total = state.samples = state.run = 0


@subroutine
def _watch_unit(state: Record, value: float, season: Record) -> None:
    """Count the samples in a row that are so far out that they must be in another unit."""
    size = abs(value)
    if value == 0 or state.typical / tuning.OTHER_UNIT < size < state.typical * tuning.OTHER_UNIT:
        state.far = 0
        return
    usual = (
        expand(season.present, state.unit) if season.known else math.copysign(state.typical, value)
    )
    ratio = value / usual if abs(usual) > state.unit / 10 else 1.0
    side = int(ratio > tuning.OTHER_UNIT) - int(0 < ratio < 1 / tuning.OTHER_UNIT)
    if side * state.far <= 0:
        state.far = state.far_ratio = 0
    if side and (season.known or state.count <= tuning.BAD_START):
        state.far, state.far_ratio = state.far + side, state.far_ratio + math.log(ratio)


@subroutine
def _rescale(state: Record, factor: float, season: Record) -> None:
    """The series keeps its shape at another size, which takes only a change of unit."""
    factor = max(factor, TINY / state.unit)
    state.unit, state.typical, season.rescaled = state.unit * factor, state.typical * factor, factor
    state.total = state.samples = state.run = state.far = 0
