"""Tells what a zero means: an ordinary value, a routine rest, or an outage.

A run of zeros is an outage once it is longer than this series' runs usually are: at this time of
day, as with a cell that sleeps at night, or at any time, as with a count that is often zero.
Unusual runs that follow each other closely are one outage: the series is flapping.
"""

import numpy as np

from gafcast.models.runtime.arrays import Bools, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

DIARY_HOURS = 16 * 24  # enough for the same weekday twice
LEEWAY = 90 * MINUTE  # that a routine may move: a clock change, and some jitter
LONGEST_SLEEP = 8 * HOUR  # after which a possible first sleep is certainly an outage
LONGEST_DAILY_REST = 20 * HOUR  # so that an outage of several days is not a daily habit
ACQUAINTANCE = 3 * HOUR  # of traffic, before a lull can be told from a busy hour
RECENT = 0.2  # a value's weight in the level just before a run
LULL = 0.7  # share of the mean level under which a cell might be sent to sleep
EBB = 0.03  # share of the mean level under which traffic may run out by itself
LONGEST_EBB = HOUR // 2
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
    diary=("u1", DIARY_HOURS),  # the longest run that touched each hour, coded
)

MEANING = fields(
    since="i8",  # the first zero of the run
    withheld="?",  # not part of the series' level: a routine rest, or one of the next two
    suspect="?",  # an unusual zero, which may yet be a glitch
    outage="?",
    certain="?",  # false while the outage could be a first night's sleep, or traffic running out
    flapping="?",  # also between its zeros, until the traffic is steady
    reborn="?",  # it has come into service, and its past says nothing about it
    signed="?",  # it has lately been negative
    muted="?",
)


@compiled
def read_zeros(zeros: Records, rows: Records, muted: Bools, meanings: Records) -> None:
    for index, row in enumerate(rows):
        own, meaning = zeros[row.series], meanings[index]
        meaning.withheld = meaning.suspect = meaning.outage = meaning.reborn = False
        meaning.muted = muted[index]
        if own.count < MEMORY:
            own.count += 1
        else:
            own.runs, own.repeats = _faded(own.runs), _faded(own.repeats)
            own.idle, own.negatives = _faded(own.idle), _faded(own.negatives)
        if row.value == 0:
            _read_zero(own, row, meaning)
        else:
            _read_value(own, row, meaning)
        meaning.flapping, meaning.signed = own.strikes >= FLAPPING, own.negatives > 0


@subroutine
def _read_value(own: Record, row: Record, meaning: Record) -> None:
    if own.run:
        _end_run(own, row.step)
    if own.values == 0:
        own.born = row.time
    own.values, own.flow = min(own.values + 1, MEMORY), min(own.flow + 1, 1 << 30)
    level, own.previous = min(row.value, own.previous), row.value  # no lone spike counts
    own.recent += RECENT * (level - own.recent)
    own.mean += (level - own.mean) / own.values
    own.negatives += row.value < 0

    flowed = own.flow * row.step
    if own.strikes and flowed >= STEADY and own.flow >= STEADY_SAMPLES:
        own.strikes = 0
    mostly_zero = own.is_bad and 2 * own.idle > own.count
    if mostly_zero and flowed >= IN_SERVICE and own.flow >= IN_SERVICE_SAMPLES:
        meaning.reborn, own.born = True, row.time - flowed
        own.idle = own.runs = own.repeats = 0


@subroutine
def _faded(count: float) -> float:
    return count * (1 - 1 / MEMORY) if count > 1e-3 else 0.0  # denormal numbers are slow


@subroutine
def _read_zero(own: Record, row: Record, meaning: Record) -> None:
    own.run += 1
    own.latest, own.flow = row.time, 0
    if own.run == 1:
        _begin_run(own, row)
    lasted = row.time - own.began + row.step
    # Zero is no special value to a series that is mostly zero, or that passes through it.
    ordinary = own.values == 0 or 2 * own.idle > own.count or own.negatives > 0.01 * own.count
    routine, habit = lasted <= own.patience, own.run <= own.allowed
    if ordinary or (own.allowed >= COMMON and (routine or habit)) or not (routine or own.is_bad):
        own.idle += 1
        # A series that is first seen asleep must not take zero for its level.
        meaning.withheld = own.is_bad and own.values == 0 and lasted <= LONGEST_SLEEP
        return
    meaning.withheld = True
    if routine:
        own.strikes = 0
        return
    if own.strikes == 0:
        own.troubled = own.began
    if own.run <= 2 and not own.habitual and row.time - own.born >= YOUTH:
        own.strikes = min(own.strikes + 1, FLAPPING)
    flapping = own.strikes == FLAPPING
    meaning.since = own.troubled if flapping and own.run == 1 else own.began
    meaning.outage = flapping or not habit
    meaning.suspect, meaning.certain = not meaning.outage, lasted >= own.doubt
    own.excused |= meaning.muted and meaning.outage and meaning.certain


@subroutine
def _begin_run(own: Record, row: Record) -> None:
    own.began, own.excused = row.time, False
    _turn_diary(own, row.time // HOUR)
    age = row.time - own.born
    longest, second = 0.0, 0.0
    for days in range(1, 8):
        length = min(_precedent(own, row.time - days * DAY, row.step), LONGEST_DAILY_REST)
        longest, second = max(longest, length), max(second, min(longest, length))
    # Once is an outage and twice a routine, unless there has been only one day to go by.
    usual = longest if age < 2 * DAY else second
    last_week = _precedent(own, row.time - 7 * DAY, row.step)
    if last_week > usual:
        usual = max(usual, min(last_week, _precedent(own, row.time - 14 * DAY, row.step)))
    own.patience = usual + min(usual + 2 * row.step, 0.2 * usual + LEEWAY) if usual else 0

    own.allowed = row.step <= LONGEST_GLITCH
    known = longest > 0 or age < YOUTH or row.step > HOUR
    own.habitual = known and own.runs >= HABIT and not own.strikes  # relapses make no habit
    if own.habitual:
        goes_on = (own.repeats + 0.1) / (own.repeats + own.runs + 0.1)
        own.allowed = max(1.0, np.log(CHANCE * own.count / own.runs) / np.log(goes_on))
    first_day = age < DAY + LEEWAY and row.step <= HOUR
    # A series that was first seen asleep is due to sleep again.
    bedtime = age >= DAY - LONGEST_SLEEP and _precedent(own, own.born - LEEWAY, row.step) > 0
    if first_day and (age < ACQUAINTANCE or own.recent < LULL * own.mean or bedtime):
        own.doubt = LONGEST_SLEEP
    else:
        own.doubt = LONGEST_EBB if own.recent < EBB * own.mean else 0


@subroutine
def _end_run(own: Record, step: int) -> None:
    length = own.latest - own.began + step
    slept = length <= own.patience and own.run >= COMMON - 1 and length >= HOUR
    if (not slept or own.allowed >= COMMON) and own.strikes < FLAPPING:
        # Capped, so that outages teach patience only by coming again and again.
        own.runs += 1
        own.repeats += min(own.run, 2 * own.allowed + 2) - 1
    own.run = 0
    if own.excused:
        days = (own.began - own.planned + DAY // 2) // DAY
        own.planned_days = min(own.planned_days + days, PLANNED_DAYS) if days <= 1 else 0
        own.planned = own.began
        if own.planned_days < PLANNED_DAYS:
            return

    _turn_diary(own, own.latest // HOUR)
    code = min(1 + np.ceil(CODE_STEPS * np.log2(length / step)), 255)
    first = own.began // HOUR
    last = own.hour if length <= LONGEST_DAILY_REST else first
    for hour in range(max(first, own.hour - DIARY_HOURS + 1), last + 1):
        own.diary[hour % DIARY_HOURS] = max(own.diary[hour % DIARY_HOURS], code)


@subroutine
def _turn_diary(own: Record, now: int) -> None:
    for hour in range(max(own.hour + 1, now - DIARY_HOURS + 1), now + 1):
        own.diary[hour % DIARY_HOURS] = 0
    own.hour = now


@subroutine
def _precedent(own: Record, time: int, step: int) -> float:
    """The length of the longest run near this time."""
    code = 0
    for hour in range((time - LEEWAY) // HOUR, (time + LEEWAY) // HOUR + 1):
        code = max(code, own.diary[hour % DIARY_HOURS])
    return step * 2.0 ** ((code - 1) / CODE_STEPS) if code else 0.0
