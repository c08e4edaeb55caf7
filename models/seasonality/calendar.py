"""Each series' local time, and which local days are public holidays."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache

import numpy as np

from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY, MINUTE, WEEK
from gafcast.models.runtime.stage import Stage

YEARS = range(1970, 2100)  # in which clock changes and holidays are known
SUNDAY = 3  # of the days since the epoch, modulo 7

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAYS = (date(YEARS.stop, 1, 1) - _EPOCH.date()).days
_EVER = 2**62

# A row's place on its series' own clock.
LOCAL = fields(
    time="i8",
    changes_in="i8",  # ms until the next clock change
    changes_by="i4",
    skew="i4",  # by which that clock differs from the wall clock; see `Calendar.configure`
)

_PERIOD = fields(start="i8", offset="i8")  # a zone's offset from UTC, from a time on

_SERIES = fields(
    time="i8",  # of the last row
    offset="i4",  # from UTC, at that time
    skew="i4",
    period="i4",  # that time's place among the periods
)


class Calendar(Stage):
    state = ("series",)

    def __init__(self, holidays: Iterable[date] = ()) -> None:
        self.series = np.zeros(0, _SERIES)
        self.holidays: Bools = np.zeros(_DAYS, np.bool_)  # by days since the epoch
        self.holidays[[(day - _EPOCH.date()).days for day in holidays if day.year in YEARS]] = True
        self._periods = _periods(UTC)  # of every zone in use, one zone after another
        self._firsts: dict[tzinfo, int] = {UTC: 0}

    def configure(self, series: Ints, zones: Sequence[tzinfo]) -> None:
        """A series that changes zone keeps its clock running, so that what it has learned holds."""
        numbers = {zone: number for number, zone in enumerate(dict.fromkeys(zones))}
        numbered = np.array([numbers[zone] for zone in zones], np.intp)
        for zone, number in numbers.items():
            periods, chosen = _periods(zone), series[numbered == number]
            if zone not in self._firsts:
                self._firsts[zone] = len(self._periods)
                self._periods = np.concatenate([self._periods, periods])
            states = self.series[chosen]
            now = periods["start"].searchsorted(states["time"], "right") - 1
            offsets = periods["offset"][now]
            states["skew"] += np.where(states["time"], states["offset"] - offsets, 0)
            states["offset"], states["period"] = offsets, self._firsts[zone] + now
            self.series[chosen] = states

    def update(self, rows: Records) -> Records:
        """Each row's `LOCAL` time."""
        local = np.empty(len(rows), LOCAL)
        _localize(rows, self._periods, self.series, local)
        return local


@compiled
def _localize(rows: Records, periods: Records, states: Records, local: Records) -> None:
    for i in range(len(rows)):
        time, state = rows[i].time, states[rows[i].series]
        while time < periods[state.period].start:
            state.period -= 1
        while time >= periods[state.period + 1].start:
            state.period += 1
        following = periods[state.period + 1]
        state.time, state.offset = time, periods[state.period].offset
        local[i].time, local[i].skew = time + state.offset + state.skew, state.skew
        local[i].changes_in, local[i].changes_by = (
            following.start - time,
            following.offset - state.offset,
        )


@subroutine
def later(local: Record, duration: int) -> int:
    """The local time after this long."""
    return int(local.time + duration + (local.changes_by if duration >= local.changes_in else 0))


@subroutine
def days_to_sunday(holidays: Bools, time: int, skew: int) -> int:
    """On a holiday, the days ahead to the Sunday that it counts as. Otherwise 0."""
    day = (time - skew) // DAY
    return int((SUNDAY - day) % 7) if 0 <= day < len(holidays) and holidays[day] else 0


@cache
def _periods(zone: tzinfo) -> Records:
    """Between two that begin at either end of time. `zoneinfo` does not list its transitions."""

    def offset(time: int) -> int:
        moment = (_EPOCH + timedelta(milliseconds=time)).astimezone(zone)
        return (moment.utcoffset() or timedelta()) // timedelta(milliseconds=1)

    periods = [(-_EVER, offset(0))]
    for time in range(0, _DAYS * DAY, WEEK) if zone.utcoffset(None) is None else ():
        if (new := offset(time)) != periods[-1][1]:
            minutes = range(time - WEEK, time + MINUTE, MINUTE)
            periods.append(
                (minutes[bisect_left(minutes, True, key=lambda t: offset(t) == new)], new)
            )
    return np.array([*periods, (_EVER, periods[-1][1])], _PERIOD)
