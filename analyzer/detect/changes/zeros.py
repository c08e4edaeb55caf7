"""Tells what a zero means: an ordinary value, a routine rest, or an outage.

A run of zeros is an outage once it is longer than this series' runs usually are: at this time of
day, as with a cell that sleeps at night, or at any time, as with a count that is often zero.
Unusual runs that follow each other closely are one outage: the series is flapping.
"""

import numpy as np

from gafcast.models.runtime.arrays import Bools, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

HISTORY_HOURS = 16 * 24  # enough for the same weekday twice
LEEWAY = 90 * MINUTE  # that a routine may move: a clock change, and some jitter
LONGEST_SLEEP = 8 * HOUR  # after which a possible first sleep is certainly an outage
LONGEST_DAILY_REST = 20 * HOUR  # so that an outage of several days is not a daily habit
ACQUAINTANCE = 3 * HOUR  # of traffic, before a lull can be told from a busy hour
RECENT = 0.2  # a value's weight in the level just before a run
LULL = 0.7  # share of the mean level under which a cell might be sent to sleep
LOW_TRAFFIC_SHARE = 0.03  # share of the mean level under which traffic may run out by itself
LONGEST_LOW_TRAFFIC_RUN = HOUR // 2
MEMORY = 1000  # samples over which runs are counted: two days at 3 minutes
HABIT = 3  # runs in that memory from which zeros are a habit; one or two are faults
CHANCE = 1e-5  # a sample, that a habit makes a run too long: once in half a year at 3 minutes
COMMON = 4  # samples; where runs this long are usual, zeros are part of the level
CODE_STEPS = 8  # the diary keeps lengths in eighths of an octave, to fit a byte
YOUTH = 3 * DAY  # in which a habit needs no precedent
LONGEST_GLITCH = 2 * HOUR  # one zero that covers more is an outage by itself
STEADY, STEADY_SAMPLES = HOUR, 3  # of traffic; an unusual run before both have passed is a relapse
FLAPPING = 4  # strikes in a chain of relapses: a lone zero is one, and a longer run two
IN_SERVICE, IN_SERVICE_SAMPLES = 6 * HOUR, 12  # of unbroken traffic: longer than a burst of errors
PLANNED_DAYS = 5  # in a row, that maintenance explains an outage; from then on it is a routine

ZEROS = fields(
    born="i8",  # time of its first value that was not zero
    hour="i8",  # the newest in the diary
    began="i8",  # the present run
    latest="i8",  # its newest zero
    patience="i8",  # how long it may last
    doubt="i8",  # how long it must last before it is certainly a fault
    troubled="i8",  # the first zero of the chain of relapses
    planned="i8",  # the latest outage under maintenance
    previous="f8",
    recent="f8",  # level of the last few values
    mean="f8",
    run="i4",  # samples in the present run
    flow="i4",  # samples since the last zero
    values="i4",  # that were not zero, up to MEMORY
    count="i4",  # up to MEMORY, as are the next four: they fade
    runs="f4",
    repeats="f4",  # zeros that followed a zero
    idle="f4",  # zeros outside outages and routine rests
    negatives="f4",
    allowed="f4",  # samples that habit explains
    strikes="u1",
    planned_days="u1",
    excused="?",  # the present run is an outage under maintenance
    habitual="?",
    is_bad="?",
    run_history=("u1", HISTORY_HOURS),  # the longest run that touched each hour, coded
)

MEANING = fields(
    since="i8",  # the first zero of the run
    withheld="?",  # not part of the series' level: a routine rest, or one of the next two
    suspect="?",  # an unusual zero, which may yet be a glitch
    outage="?",
    certain="?",  # false while the outage could be a first night's sleep, or traffic running out
    flapping="?",  # also between its zeros, until the traffic is steady
    entered_service="?",  # it has come into service, and its past says nothing about it
    signed="?",  # it has lately been negative
    muted="?",
)


@compiled
def read_zeros(zeros: Records, rows: Records, muted: Bools, meanings: Records) -> None:
    for index, row in enumerate(rows):
        state, meaning = zeros[row.series], meanings[index]
        meaning.withheld = meaning.suspect = meaning.outage = meaning.entered_service = False
        meaning.muted = muted[index]
        if state.count < MEMORY:
            state.count += 1
        else:
            state.runs, state.repeats = _faded(state.runs), _faded(state.repeats)
            state.idle, state.negatives = _faded(state.idle), _faded(state.negatives)
        if row.value == 0:
            _read_zero(state, row, meaning)
        else:
            _read_value(state, row, meaning)
        meaning.flapping, meaning.signed = state.strikes >= FLAPPING, state.negatives > 0


@subroutine
def _read_value(state: Record, row: Record, meaning: Record) -> None:
    if state.run:
        _end_run(state, row.step)
    if state.values == 0:
        state.born = row.time
    state.values, state.flow = min(state.values + 1, MEMORY), min(state.flow + 1, 1 << 30)
    level, state.previous = min(row.value, state.previous), row.value  # no lone spike counts
    state.recent += RECENT * (level - state.recent)
    state.mean += (level - state.mean) / state.values
    state.negatives += row.value < 0

    flowed = state.flow * row.step
    if state.strikes and flowed >= STEADY and state.flow >= STEADY_SAMPLES:
        state.strikes = 0
    mostly_zero = state.is_bad and 2 * state.idle > state.count
    if mostly_zero and flowed >= IN_SERVICE and state.flow >= IN_SERVICE_SAMPLES:
        meaning.entered_service, state.born = True, row.time - flowed
        state.idle = state.runs = state.repeats = 0


@subroutine
def _faded(count: float) -> float:
    return count * (1 - 1 / MEMORY) if count > 1e-3 else 0.0  # denormal numbers are slow


@subroutine
def _read_zero(state: Record, row: Record, meaning: Record) -> None:
    state.run += 1
    state.latest, state.flow = row.time, 0
    if state.run == 1:
        _begin_run(state, row)
    lasted = row.time - state.began + row.step
    # Zero is no special value to a series that is mostly zero, or that passes through it.
    ordinary = (
        state.values == 0 or 2 * state.idle > state.count or state.negatives > 0.01 * state.count
    )
    routine, habit = lasted <= state.patience, state.run <= state.allowed
    if (
        ordinary
        or (state.allowed >= COMMON and (routine or habit))
        or not (routine or state.is_bad)
    ):
        state.idle += 1
        # A series that is first seen asleep must not take zero for its level.
        meaning.withheld = state.is_bad and state.values == 0 and lasted <= LONGEST_SLEEP
        return
    meaning.withheld = True
    if routine:
        state.strikes = 0
        return
    if state.strikes == 0:
        state.troubled = state.began
    if state.run <= 2 and not state.habitual and row.time - state.born >= YOUTH:
        state.strikes = min(state.strikes + 1, FLAPPING)
    flapping = state.strikes == FLAPPING
    meaning.since = state.troubled if flapping and state.run == 1 else state.began
    meaning.outage = flapping or not habit
    meaning.suspect, meaning.certain = not meaning.outage, lasted >= state.doubt
    state.excused |= meaning.muted and meaning.outage and meaning.certain


@subroutine
def _begin_run(state: Record, row: Record) -> None:
    state.began, state.excused = row.time, False
    _advance_history(state, row.time // HOUR)
    age = row.time - state.born
    longest, second = 0.0, 0.0
    for days in range(1, 8):
        length = min(_precedent(state, row.time - days * DAY, row.step), LONGEST_DAILY_REST)
        longest, second = max(longest, length), max(second, min(longest, length))
    # Once is an outage and twice a routine, unless there has been only one day to go by.
    usual = longest if age < 2 * DAY else second
    last_week = _precedent(state, row.time - 7 * DAY, row.step)
    if last_week > usual:
        usual = max(usual, min(last_week, _precedent(state, row.time - 14 * DAY, row.step)))
    state.patience = usual + min(usual + 2 * row.step, 0.2 * usual + LEEWAY) if usual else 0

    state.allowed = row.step <= LONGEST_GLITCH
    known = longest > 0 or age < YOUTH or row.step > HOUR
    state.habitual = known and state.runs >= HABIT and not state.strikes  # relapses make no habit
    if state.habitual:
        goes_on = (state.repeats + 0.1) / (state.repeats + state.runs + 0.1)
        state.allowed = max(1.0, np.log(CHANCE * state.count / state.runs) / np.log(goes_on))
    first_day = age < DAY + LEEWAY and row.step <= HOUR
    # A series that was first seen asleep is due to sleep again.
    sleep_due = age >= DAY - LONGEST_SLEEP and _precedent(state, state.born - LEEWAY, row.step) > 0
    if first_day and (age < ACQUAINTANCE or state.recent < LULL * state.mean or sleep_due):
        state.doubt = LONGEST_SLEEP
    else:
        state.doubt = (
            LONGEST_LOW_TRAFFIC_RUN if state.recent < LOW_TRAFFIC_SHARE * state.mean else 0
        )


@subroutine
def _end_run(state: Record, step: int) -> None:
    length = state.latest - state.began + step
    slept = length <= state.patience and state.run >= COMMON - 1 and length >= HOUR
    if (not slept or state.allowed >= COMMON) and state.strikes < FLAPPING:
        # Capped, so that outages teach patience only by coming again and again.
        state.runs += 1
        state.repeats += min(state.run, 2 * state.allowed + 2) - 1
    state.run = 0
    if state.excused:
        days = (state.began - state.planned + DAY // 2) // DAY
        state.planned_days = min(state.planned_days + days, PLANNED_DAYS) if days <= 1 else 0
        state.planned = state.began
        if state.planned_days < PLANNED_DAYS:
            return

    _advance_history(state, state.latest // HOUR)
    code = min(1 + np.ceil(CODE_STEPS * np.log2(length / step)), 255)
    first = state.began // HOUR
    last = state.hour if length <= LONGEST_DAILY_REST else first
    for hour in range(max(first, state.hour - HISTORY_HOURS + 1), last + 1):
        state.run_history[hour % HISTORY_HOURS] = max(state.run_history[hour % HISTORY_HOURS], code)


@subroutine
def _advance_history(state: Record, now: int) -> None:
    for hour in range(max(state.hour + 1, now - HISTORY_HOURS + 1), now + 1):
        state.run_history[hour % HISTORY_HOURS] = 0
    state.hour = now


@subroutine
def _precedent(state: Record, time: int, step: int) -> float:
    """The length of the longest run near this time."""
    code = 0
    for hour in range((time - LEEWAY) // HOUR, (time + LEEWAY) // HOUR + 1):
        code = max(code, state.run_history[hour % HISTORY_HOURS])
    return step * 2.0 ** ((code - 1) / CODE_STEPS) if code else 0.0
