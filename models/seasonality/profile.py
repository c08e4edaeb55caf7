"""A daily profile, and each weekday's deviation from it.

A day has up to 96 *bins*, and the week a *cell* for each bin of each day. What happens once
teaches nothing. What happens in a cell two weeks running is that weekday's pattern, and what
happens in a bin four days running is the day's.
"""

import numpy as np

from gafcast.models.runtime.arrays import Ints, Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY
from gafcast.models.scale import median_of_three, restate
from gafcast.models.seasonality import tuning

BINS = 96
CELLS = 7 * BINS
HOURS = 24
# A deviation fits a byte as its root, in these units: small ones stay exact, the largest is 6.4.
ROOT_UNIT = 0.02

PROFILE = fields(
    day=("f4", BINS),  # levels
    hourly_spreads=("f4", HOURS),
    spread="f4",
    lowest="f4",  # of the day
    highest="f4",
    learned="i4",  # bins, in all
    bins="i2",  # in a day
    week=("i1", CELLS),  # coded deviations; 0 in a cell that was never seen
    visits=("u1", BINS),  # days that agreed with each bin
    streaks=("i1", BINS),  # days in a row that surprised it, negative if below
    surprised=("u1", CELLS // 8),  # a bit for each cell: at its last visit
    asleep=("u1", CELLS // 8),  # likewise
)


@subroutine
def bins_for(step: int) -> int:
    """So that each holds a whole number of samples, and at least a quarter of an hour."""
    return max(round(DAY / (step * -(-(DAY // BINS) // step))), 1)


@subroutine
def daily(profile: Record, cell: int) -> float:
    """NaN for a time of day that was never seen."""
    at = cell % profile.bins
    return float(profile.day[at]) if profile.visits[at] else np.nan


@subroutine
def weekly(profile: Record, cell: int) -> float:
    """With the weekday's deviation. What has been seen only once needs a neighbour's support."""
    level, cells = _believed(profile, cell), 7 * profile.bins
    if profile.visits[cell % profile.bins] == 1 or _bit(profile.surprised, cell):
        before, after = (
            _believed(profile, (cell or cells) - 1),
            _believed(profile, (cell + 1) % cells),
        )
        if not np.isnan(level + before + after):
            return median_of_three(before, level, after)
    return level


@subroutine
def _believed(profile: Record, cell: int) -> float:
    deviation = _deviation(profile, cell)
    if profile.bins < 3:  # the week is most of the pattern: doubting it would keep the spread wide
        return float(daily(profile, cell) + deviation)
    doubt = tuning.WEEKDAY_DOUBT * _spread(profile, cell % profile.bins)
    return float(daily(profile, cell) + deviation**5 / (deviation**4 + doubt**4))


@subroutine
def confirmed(profile: Record, cell: int) -> bool:
    """Whether an earlier week has seen this cell, and was not surprised by it."""
    return bool(profile.week[cell] != 0 and not _bit(profile.surprised, cell))


@subroutine
def sleeps(profile: Record, cell: int) -> bool:
    """As it did a week ago or, if it was never seen awake then, yesterday."""
    yesterday = cell - profile.bins if cell >= profile.bins else cell + 6 * profile.bins
    return _bit(profile.asleep, cell) or (
        profile.week[cell] == 0 and _bit(profile.asleep, yesterday)
    )


@subroutine
def note_sleep(profile: Record, cell: int, asleep: bool) -> None:
    _set_bit(profile.asleep, cell, asleep)


@subroutine
def _spread(profile: Record, at: int) -> float:
    """Halfway between the hour's own, which is rough, and the whole day's."""
    hourly = profile.hourly_spreads[at * HOURS // profile.bins]
    return float(max((hourly + profile.spread) / 2, tuning.LEAST_SPREAD))


@subroutine
def learn(profile: Record, cell: int, level: float, expected: float, run: float) -> bool:
    """Take a bin's mean level. Returns whether it was a surprise.

    The bins just before it were surprises for the duration of `run`, which is negative if below.
    """
    at = cell % profile.bins
    first, error = profile.visits[at] == 0, level - expected
    if first:  # with nothing to expect, the bin before shows what the spread is at most
        before = daily(profile, cell + profile.bins - 1)
        error = 0.0 if np.isnan(before) else level - before
    limit = tuning.SURPRISE * _spread(profile, at)
    surprise = abs(error) > limit and not first
    if not (surprise and run * error > 0):  # noise does not stay on one side: that is a pattern
        _learn_spread(profile, at, min(abs(error), 1.0 if first else limit))
    if surprise:
        all_day = abs(run) > DAY / 2  # which may be a new level, and no new shape
        days = tuning.STREAK_DAYS if all_day else min(profile.visits[at], tuning.STREAK_DAYS)
        _learn_surprise(profile, cell, level, error, days)
    else:
        profile.visits[at], profile.streaks[at] = min(int(profile.visits[at]) + 1, 255), 0
        # The offset already follows bins of half a day or more. Both would chase each weekend.
        rate = max(1 / profile.visits[at], tuning.DAY_RATE if profile.bins >= 3 else 0.0)
        profile.day[at] = level if first else profile.day[at] + rate * error
        weeks = 1 + (profile.visits[at] - 1) // 7
        rate = max(1 / weeks, tuning.WEEK_RATE) if profile.week[cell] else 1.0
        deviation = _deviation(profile, cell)
        _set_deviation(profile, cell, deviation + rate * (level - profile.day[at] - deviation))
        _set_bit(profile.surprised, cell, False)
    if first or at == 0:
        find_range(profile)
    return bool(surprise)


@subroutine
def _learn_spread(profile: Record, at: int, size: float) -> None:
    profile.learned = min(profile.learned + 1, tuning.SPREAD_DAYS * profile.bins)
    profile.spread += (size - profile.spread) / profile.learned
    hour = at * HOURS // profile.bins
    rate = min(min(profile.bins, HOURS) / profile.learned, 1.0)
    profile.hourly_spreads[hour] += rate * (size - profile.hourly_spreads[hour])


@subroutine
def _learn_surprise(profile: Record, cell: int, level: float, error: float, days: int) -> None:
    """A streak of more than so many `days` outvotes the days before it."""
    at, side = cell % profile.bins, 1 if error > 0 else -1
    unseen, again = profile.week[cell] == 0, _bit(profile.surprised, cell)
    profile.streaks[at] = profile.streaks[at] + side if profile.streaks[at] * side > 0 else side
    if abs(profile.streaks[at]) > days:
        # The days before the streak were the odd ones if, say, the series began on a Saturday.
        move = level - profile.day[at] if unseen else error
        for other in range(at, 7 * profile.bins, profile.bins):
            if profile.week[other] and (unseen or _deviation(profile, other) / move > 0.5):
                _set_deviation(profile, other, _deviation(profile, other) - move)
                _set_bit(profile.surprised, other, True)
        profile.day[at] += move
        profile.visits[at], profile.streaks[at] = abs(profile.streaks[at]), 0
        again = True
    if unseen or again:
        _set_deviation(profile, cell, level - profile.day[at])
    _set_bit(profile.surprised, cell, not again)


@subroutine
def forget_surprises(profile: Record, last_cell: int, count: int) -> None:
    """These cells showed a new level, and no pattern."""
    for back in range(count):
        cell = (last_cell - back) % (7 * profile.bins)
        profile.streaks[cell % profile.bins] = 0
        if _bit(profile.surprised, cell) and profile.learned < tuning.SPREAD_DAYS * profile.bins:
            profile.week[cell] = 0
        _set_bit(profile.surprised, cell, False)


@subroutine
def change_unit(profile: Record, offset: float, old: float, new: float) -> None:
    """Restate every level, with the offset added."""
    for at in range(profile.bins):
        level = profile.day[at] + offset
        profile.day[at] = restate(level, old, new)
        for cell in range(at, 7 * profile.bins, profile.bins):
            if profile.week[cell]:
                restated = restate(level + _deviation(profile, cell), old, new)
                _set_deviation(profile, cell, restated - profile.day[at])
    find_range(profile)


@subroutine
def find_range(profile: Record) -> None:
    lowest, highest = np.inf, -np.inf
    for at in range(profile.bins):
        if profile.visits[at]:
            lowest, highest = min(lowest, profile.day[at]), max(highest, profile.day[at])
    profile.lowest, profile.highest = lowest, highest


@subroutine
def clear(profile: Record) -> None:
    for cell in range(CELLS):
        profile.week[cell] = profile.surprised[cell // 8] = profile.asleep[cell // 8] = 0
        profile.visits[cell % BINS] = profile.streaks[cell % BINS] = 0
    profile.learned = 0


@subroutine
def _deviation(profile: Record, cell: int) -> float:
    root = (profile.week[cell] - np.sign(profile.week[cell])) * ROOT_UNIT
    return float(root * abs(root))


@subroutine
def _set_deviation(profile: Record, cell: int, deviation: float) -> None:
    profile.week[cell] = coded(deviation)


@subroutine
def coded(deviation: float) -> int:
    """One further from zero than it is, since zero means unseen."""
    size = int(min(np.sqrt(abs(deviation)) / ROOT_UNIT + 1.5, 127))
    return size if deviation >= 0 else -size


@subroutine
def _bit(bits: Ints, cell: int) -> bool:
    return bool(bits[cell >> 3] >> (cell & 7) & 1)


@subroutine
def _set_bit(bits: Ints, cell: int, value: bool) -> None:
    bits[cell >> 3] = int(bits[cell >> 3]) & ~(1 << (cell & 7)) | int(value) << (cell & 7)
