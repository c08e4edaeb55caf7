"""Tells what a zero means: an ordinary value, a routine sleep, or an outage.

A run of zeros is an outage once it is longer than this series' runs usually are: at this time of
day, as with a cell that sleeps at night, or at any time, as with a count that is often zero.
Unusual runs that follow each other closely are one outage: the series is flapping.
"""

from enum import IntEnum

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY, HOUR, WEEK
from gafcast.models.runtime.stage import Stage
from gafcast.models.seasonality import calendar
from gafcast.models.seasonality.model import Use

HISTORY_HOURS = 16 * 24  # enough for the same weekday twice
CODE_STEPS = 8  # the history keeps lengths in eighths of an octave, to fit a byte


class Zero(IntEnum):
    """What a row is. Only an ordinary one is part of the series' level."""

    ORDINARY = 0  # as is every value but zero
    ASLEEP = 1
    SUSPECT = 2  # an unusual zero, which may yet be a glitch
    OUTAGE = 3
    INCONCLUSIVE = 4  # by its rule, whatever its value


_IS_DARK = np.isin(list(Zero), [Zero.SUSPECT, Zero.OUTAGE])

# Times are local.
_SERIES = fields(
    born="i8",  # time of its first value that was not zero
    began="i8",  # the present run
    latest="i8",  # its newest zero
    troubled="i8",  # the first zero of the chain of relapses
    planned="i8",  # the latest outage under maintenance
    previous="f8",
    patience="f4",  # how long the run may last
    hour="i4",  # the newest in the history
    doubt="f4",  # how long it must last before it is certainly a fault
    recent="f4",  # level of the last few values
    mean="f4",
    run="i4",  # samples in the present run
    flow="i4",  # samples since the last zero
    values="i4",  # that were not zero, up to ZERO_MEMORY
    count="i4",  # up to ZERO_MEMORY, as are the next four: they fade
    runs="f4",
    repeats="f4",  # zeros that followed a zero
    idle="f4",  # zeros outside outages and routine sleeps
    negatives="f4",
    allowed="f4",  # samples that habit explains
    strikes="u1",
    planned_days="u1",
    excused="?",  # the present run is an outage under maintenance
    habitual="?",
    fractional="?",  # it has had a value that is no whole number
    varied="?",  # and two that differ, zero aside
    run_history=("u1", HISTORY_HOURS),  # the longest run that touched each hour, coded
)

MEANING = fields(
    since="i8",  # an outage's first zero, in UTC
    zero="u1",
    certain="?",  # false while the outage could be a first night's sleep, or traffic running out
    flapping="?",  # also between its zeros, until the traffic is steady
    signed="?",  # negative values are ordinary for it
    whole="?",  # it counts something
    muted="?",  # under maintenance: what happens then starts no routine
)


class Zeros(Stage):
    state = ("series",)

    def __init__(self, holidays: Bools) -> None:
        self.series = np.zeros(0, _SERIES)
        self._holidays = holidays

    def update(
        self, rows: Records, local: Records, rules: Records, muted: Bools
    ) -> tuple[Records, Ints]:
        """Each row's `MEANING`, and its `Use` to the seasonal model."""
        meanings, uses = np.empty(len(rows), MEANING), np.empty(len(rows), np.uint8)
        _read(self.series, rows, local, rules, muted, self._holidays, meanings, uses)
        return meanings, uses


def is_dark(meanings: Records) -> Bools:
    """The rows of an outage, or of what may prove one."""
    dark: Bools = _IS_DARK.take(meanings["zero"])
    return dark


@compiled
def _read(
    states: Records,
    rows: Records,
    local: Records,
    rules: Records,
    muted: Bools,
    holidays: Bools,
    meanings: Records,
    uses: Ints,
) -> None:
    for i in range(len(rows)):
        row, meaning, time = rows[i], meanings[i], local[i].time
        state = states[row.series]
        meaning.zero, meaning.muted, uses[i] = Zero.ORDINARY.value, muted[i], Use.LEVEL.value
        if time < state.latest:  # the clock went back
            state.began = min(state.began, time - state.run * row.step)
            state.latest, state.troubled = time - row.step, min(state.troubled, state.began)
        # A clock that is set back does not make a series young again.
        state.born = min(state.born, time - row.rewound * state.values * row.step)
        _fade(state)
        if rules[i].inconclusive:
            meaning.zero, uses[i] = Zero.INCONCLUSIVE.value, Use.NOTHING.value
        elif row.value == 0:
            if not state.run:
                _begin_run(state, row, time, calendar.days_to_sunday(holidays, time, local[i].skew))
            _read_zero(state, row, time, rules[i].low_is_bad, meaning)
            if meaning.zero != Zero.ORDINARY.value:
                uses[i] = (
                    Use.SLEEP.value if meaning.zero == Zero.ASLEEP.value else Use.NOTHING.value
                )
        elif _read_value(state, row, time, rules[i].low_is_bad):
            uses[i] = Use.RESTART.value
        meaning.flapping = state.strikes >= tuning.FLAPPING
        meaning.signed, meaning.whole = _is_signed(state), not state.fractional


@subroutine
def _fade(state: Record) -> None:
    if state.count < tuning.ZERO_MEMORY:
        state.count += 1
    else:
        state.runs, state.repeats = _faded(state.runs), _faded(state.repeats)
        state.idle, state.negatives = _faded(state.idle), _faded(state.negatives)


@subroutine
def _faded(count: float) -> float:
    return (
        count * (1 - 1 / tuning.ZERO_MEMORY) if count > 1e-3 else 0.0
    )  # denormal numbers are slow


@subroutine
def _is_signed(state: Record) -> bool:
    return bool(state.negatives > tuning.SIGNED_SHARE * state.count or state.mean < 0)


@subroutine
def _read_value(state: Record, row: Record, time: int, low_is_bad: bool) -> bool:
    """Returns whether the series has come into service, so that its past says nothing about it."""
    if state.run:
        _end_run(state, row)
    if state.values == 0:
        state.born = time
    state.fractional |= row.value != np.floor(row.value)
    state.varied |= state.values > 0 and row.value != state.previous
    # One negative or huge value over and over is a mark for "no data".
    stuck = row.value == state.previous
    state.negatives += row.value < 0 and state.previous < 0 and not stuck
    state.values, state.flow = (
        min(state.values + 1, tuning.ZERO_MEMORY),
        min(state.flow + 1, 1 << 30),
    )
    level, state.previous = min(row.value, state.previous), row.value  # no lone spike counts
    if (
        (stuck or level < 0)
        and state.mean > 0
        and not _is_signed(state)
        and not 0 < level < tuning.CRITICAL_FACTOR * state.mean
    ):
        level = state.mean
    state.recent += tuning.RECENT_RATE * (level - state.recent)
    state.mean += (level - state.mean) / state.values

    flowed = state.flow * row.step
    if state.strikes and flowed >= tuning.STEADY and state.flow >= tuning.STEADY_SAMPLES:
        state.strikes = 0
    mostly_zero = low_is_bad and 2 * state.idle > state.count
    if mostly_zero and flowed >= tuning.IN_SERVICE and state.flow >= tuning.IN_SERVICE_SAMPLES:
        state.born = time - flowed
        state.idle = state.runs = state.repeats = 0
        return True
    return False


@subroutine
def _read_zero(state: Record, row: Record, time: int, low_is_bad: bool, meaning: Record) -> None:
    state.run += 1
    state.latest, state.flow = time, 0
    lasted = time - state.began + row.step
    # Zero is no special value to a series that is mostly zero, or that passes through it.
    ordinary = state.values == 0 or 2 * state.idle > state.count or _is_signed(state)
    routine, habit = lasted <= state.patience, state.run <= state.allowed
    common = state.allowed >= tuning.COMMON_RUN and (routine or habit)
    if ordinary or common or not (routine or low_is_bad):
        state.idle += 1
        # A series that is first seen asleep must not take zero for its level.
        if low_is_bad and state.values == 0 and lasted <= tuning.LONGEST_SLEEP:
            meaning.zero = Zero.ASLEEP.value
        return
    if routine:
        brief = state.patience < HOUR  # a glitch, however regular
        meaning.zero, state.strikes = Zero.SUSPECT.value if brief else Zero.ASLEEP.value, 0
        return
    if state.strikes == 0:
        state.troubled = state.began
    if state.run <= 2 and not state.habitual and time - state.born >= tuning.HABIT_DAYS * DAY:
        state.strikes = min(state.strikes + 1, tuning.FLAPPING)
    flapping = state.strikes == tuning.FLAPPING
    meaning.since = (
        row.time - time + (state.troubled if flapping and state.run == 1 else state.began)
    )
    meaning.zero = Zero.OUTAGE.value if flapping or not habit else Zero.SUSPECT.value
    meaning.certain = lasted >= state.doubt
    state.excused |= meaning.muted and meaning.zero == Zero.OUTAGE.value and meaning.certain


@subroutine
def _begin_run(state: Record, row: Record, time: int, days_to_sunday: int) -> None:
    state.began, state.excused = time, False
    age = time - state.born
    longest, second = 0.0, 0.0
    for days in range(1, 8):
        length = min(_precedent(state, time - days * DAY, row.step), tuning.LONGEST_DAILY_SLEEP)
        longest, second = max(longest, length), max(second, min(longest, length))
    # Once is an outage and twice a routine, unless there has been only one day to go by.
    usual = longest if age < 2 * DAY else second
    usual = max(usual, _weekly_precedent(state, time, row.step))
    if days_to_sunday:  # a weekend's sleep may begin the day before, and a holiday add to it
        sunday = time + days_to_sunday * DAY
        rest = max(
            _weekly_precedent(state, sunday, row.step),
            _weekly_precedent(state, sunday - DAY, row.step),
        )
        usual = max(usual, rest + DAY * (rest > tuning.LONGEST_DAILY_SLEEP))
    spare = min(usual + 2 * row.step, tuning.OVERSLEEP * usual + tuning.LEEWAY)
    state.patience = usual + spare if usual else 0

    state.allowed = row.step <= tuning.LONGEST_GLITCH
    known = longest > 0 or age < tuning.HABIT_DAYS * DAY or row.step > HOUR
    state.habitual = (
        known and state.runs >= tuning.HABIT and not state.strikes
    )  # relapses make no habit
    if state.habitual:
        goes_on = (state.repeats + 0.1) / (state.repeats + state.runs + 0.1)
        state.allowed = max(1.0, np.log(tuning.CHANCE * state.count / state.runs) / np.log(goes_on))
    if not state.fractional and (state.varied or state.values < tuning.IN_SERVICE_SAMPLES):
        # A Poisson count is 0 with a chance of exp(-mean). Its other values are at least 1.
        mean = max(max(state.recent, state.mean, state.previous) - 1, tuning.LEAST_COUNT)
        state.allowed = max(state.allowed, -np.log(tuning.CHANCE) / mean)
        state.habitual |= state.allowed >= 2

    first_day = age < DAY + tuning.LEEWAY and row.step <= HOUR
    # A series that was first seen asleep is due to sleep again.
    sleep_due = (
        age >= DAY - tuning.LONGEST_SLEEP
        and _precedent(state, state.born - tuning.LEEWAY, row.step) > 0
    )
    if first_day and (
        age < tuning.FIRST_HOURS or state.recent < tuning.LULL * state.mean or sleep_due
    ):
        state.doubt = tuning.LONGEST_SLEEP
    else:
        state.doubt = (
            tuning.LONGEST_LOW_TRAFFIC
            if state.recent < tuning.LOW_TRAFFIC_SHARE * state.mean
            else 0
        )
    if state.habitual:  # a quiet night may make a longer run than the days have taught
        state.doubt = max(state.doubt, tuning.HABIT_DOUBT * state.allowed * row.step)


@subroutine
def _end_run(state: Record, row: Record) -> None:
    length, samples = state.latest - state.began + row.step, state.run
    slept = length <= state.patience and samples >= tuning.COMMON_RUN - 1 and length >= HOUR
    if (not slept or state.allowed >= tuning.COMMON_RUN) and state.strikes < tuning.FLAPPING:
        # Capped, so that outages teach patience only by coming again and again.
        state.runs += 1
        state.repeats += min(samples, 2 * state.allowed + 2) - 1
    state.run = 0
    if state.excused:
        days = (state.began - state.planned + DAY // 2) // DAY
        state.planned_days = (
            min(state.planned_days + days, tuning.PLANNED_DAYS) if 0 <= days <= 1 else 0
        )
        state.planned = state.began
        if state.planned_days < tuning.PLANNED_DAYS:
            return
    if row.filled == 1:  # the clock has jumped, and a wrong time must not turn the history's pages
        return

    now = state.latest // HOUR
    for hour in range(max(state.hour + 1, now - HISTORY_HOURS + 1), now + 1):
        state.run_history[hour % HISTORY_HOURS] = 0
    state.hour = now
    code = min(1 + np.ceil(CODE_STEPS * np.log2(max(length / row.step, 1))), 255)
    first = state.began // HOUR
    last = now if length <= tuning.LONGEST_DAILY_SLEEP else first
    for hour in range(max(first, now - HISTORY_HOURS + 1), last + 1):
        state.run_history[hour % HISTORY_HOURS] = max(state.run_history[hour % HISTORY_HOURS], code)


@subroutine
def _weekly_precedent(state: Record, time: int, step: int) -> float:
    last_week = _precedent(state, time - WEEK, step)
    return min(last_week, _precedent(state, time - 2 * WEEK, step)) if last_week else 0.0


@subroutine
def _precedent(state: Record, time: int, step: int) -> float:
    """The length of the longest run near this time."""
    code = 0
    first = max((time - tuning.LEEWAY) // HOUR, state.hour - HISTORY_HOURS + 1)
    for hour in range(first, min((time + tuning.LEEWAY) // HOUR, state.hour) + 1):
        code = max(code, int(state.run_history[hour % HISTORY_HOURS]))
    return step * 2.0 ** ((code - 1) / CODE_STEPS) if code else 0.0
