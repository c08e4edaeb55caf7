"""Tells what a zero means: an ordinary value, a routine rest, or an outage.

A run of zeros is an outage once it is longer than this series' runs usually are: at this time of
day, as with a cell that sleeps at night, or at any time, as with a count that is often zero.
"""

import numpy as np

from gafcast.models.arrays import Record, Records, fields
from gafcast.models.compiled import compiled

HOUR = 3_600_000
DAY = 24 * HOUR
DIARY_HOURS = 16 * 24  # enough for the same weekday twice
LEEWAY = 90 * 60_000  # ms that a routine may move: a clock change, and some jitter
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

ZEROS = fields(
    born="i8",  # time of its first value that was not zero
    hour="i8",  # the newest in the diary
    began="i8",  # the present run
    latest="i8",  # its newest zero
    patience="i8",  # how long it may last
    doubt="i8",  # how long it must last before it is certainly a fault
    previous="f8",
    recent="f8",  # level of the last few values
    mean="f8",
    run="i4",  # samples in the present run
    count="i4",  # up to MEMORY, as are the next four: they fade
    runs="f4",
    repeats="f4",  # zeros that followed a zero
    idle="f4",  # zeros outside outages and routine rests
    negatives="f4",
    allowed="f4",  # samples that habit explains
    alive="?",
    is_bad="?",
    diary=("u1", DIARY_HOURS),  # the longest run that touched each hour, coded
)

MEANING = fields(
    since="i8",  # the first zero of the run
    withheld="?",  # not part of the series' level: a routine rest, or one of the next two
    suspect="?",  # an unusual zero, which may yet be a glitch
    outage="?",
    certain="?",  # false while the outage could be a first night's sleep, or traffic running out
)


@compiled
def read_zeros(zeros: Records, rows: Records, meanings: Records) -> None:
    for index, row in enumerate(rows):
        own, meaning = zeros[row.series], meanings[index]
        meaning.withheld = meaning.suspect = meaning.outage = False
        if own.count < MEMORY:
            own.count += 1
        else:
            own.runs, own.repeats = _faded(own.runs), _faded(own.repeats)
            own.idle, own.negatives = _faded(own.idle), _faded(own.negatives)
        if row.value == 0:
            _read_zero(own, row, meaning)
            continue
        if own.run:
            _end_run(own, row.step)
        if not own.alive:
            own.alive, own.born = True, row.time
        level, own.previous = min(row.value, own.previous), row.value  # no lone spike counts
        own.recent += RECENT * (level - own.recent)
        own.mean += (level - own.mean) / own.count
        own.negatives += row.value < 0


@compiled
def _faded(count: float) -> float:
    return count * (1 - 1 / MEMORY) if count > 1e-3 else 0.0  # denormal numbers are slow


@compiled
def _read_zero(own: Record, row: Record, meaning: Record) -> None:
    own.run += 1
    own.latest = row.time
    if own.run == 1:
        _begin_run(own, row)
    lasted = row.time - own.began + row.step
    # Zero is no special value to a series that is mostly zero, or that passes through it.
    ordinary = not own.alive or 2 * own.idle > own.count or own.negatives > 0.01 * own.count
    routine, habit = lasted <= own.patience, own.run <= own.allowed
    if ordinary or (own.allowed >= COMMON and (routine or habit)) or not (routine or own.is_bad):
        own.idle += 1
        return
    meaning.since, meaning.withheld = own.began, True
    meaning.suspect, meaning.outage = habit and not routine, not (habit or routine)
    meaning.certain = lasted >= own.doubt


@compiled
def _begin_run(own: Record, row: Record) -> None:
    own.began = row.time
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

    own.allowed = 1
    if own.runs >= HABIT and (longest > 0 or age < 3 * DAY or row.step > HOUR):
        goes_on = (own.repeats + 0.1) / (own.repeats + own.runs + 0.1)
        own.allowed = max(1.0, np.log(CHANCE * own.count / own.runs) / np.log(goes_on))
    first_day = age < DAY + LEEWAY and row.step <= HOUR
    if first_day and (age < ACQUAINTANCE or own.recent < LULL * own.mean):
        own.doubt = LONGEST_SLEEP
    else:
        own.doubt = LONGEST_EBB if own.recent < EBB * own.mean else 0


@compiled
def _end_run(own: Record, step: int) -> None:
    length = own.latest - own.began + step
    slept = length <= own.patience and own.run >= COMMON - 1 and length >= HOUR
    if not slept or own.allowed >= COMMON:
        # Capped, so that outages teach patience only by coming again and again.
        own.runs += 1
        own.repeats += min(own.run, 2 * own.allowed + 2) - 1
    own.run = 0

    _turn_diary(own, own.latest // HOUR)
    code = min(1 + np.ceil(CODE_STEPS * np.log2(length / step)), 255)
    first = own.began // HOUR
    last = own.hour if length <= LONGEST_DAILY_REST else first
    for hour in range(max(first, own.hour - DIARY_HOURS + 1), last + 1):
        own.diary[hour % DIARY_HOURS] = max(own.diary[hour % DIARY_HOURS], code)


@compiled
def _turn_diary(own: Record, now: int) -> None:
    for hour in range(max(own.hour + 1, now - DIARY_HOURS + 1), now + 1):
        own.diary[hour % DIARY_HOURS] = 0
    own.hour = now


@compiled
def _precedent(own: Record, time: int, step: int) -> float:
    """The length of the longest run near this time."""
    code = 0
    for hour in range((time - LEEWAY) // HOUR, (time + LEEWAY) // HOUR + 1):
        code = max(code, own.diary[hour % DIARY_HOURS])
    return step * 2.0 ** ((code - 1) / CODE_STEPS) if code else 0.0
