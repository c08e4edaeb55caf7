"""Finds the column that holds the time, or the two or three that hold it, and its zone."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import AmbiguousError, listed, quoted, tidied, trimmed
from gafcast.daemon.inputs.parse.times import NO_TIME, parse_times
from gafcast.daemon.inputs.parse.zones import parse_zone
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.table import NoTableError, share_like
from gafcast.models.runtime.durations import DAY

# A spreadsheet gives a time of day the date on which its calendar starts.
_NO_DATE = r"^(1899-12-3[01]|1900-01-00|1904-01-01) "
_CLOCK = r"^\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([A-Za-z.]{1,4})?\s*([-+–~]\s*[\d:]{4,8})?$"
_DATED = r"\d[-/. 年]\w+[-/., 月]+\d|[A-Za-z]{3}\.? \d\d?\w*,? \d\d|^\d{8}[T _]\d"
_EPOCH = r"^(1\d{9}(\d{3}){0,3}(\.\d+)?|20\d\d[01]\d[0-3]\d(\d\d){0,3})$"
_SERIAL = r"^[2-7]\d{4}([.,]\d+)?$"  # a spreadsheet's days
_COUNTER = r"^[0-5]?\d( ?([hH]|[AP]M))?$"  # of hours or minutes
_HALF = r"(?i)^[AP]\.? ?M\.?$"
# What is a zone under any heading. WEST and EST may be regions, and 1 may be anything.
_ZONE = r"^((UTC|GMT).*|[-+]\d\d:\d\d|[CE]ES?T|[PM][SD]T|EDT|[A-Z][a-z]+/[A-Z].+)$"
_TWELVE_HOUR = r"[ T](0?[1-9]|1[0-2])(:\d\d){1,2}$"


class TimeColumns(NamedTuple):
    date: str  # or the whole time
    clock: str | None = None  # the time of day, or the hour alone
    minute: str | None = None
    half: str | None = None  # AM or PM
    digits: int = 0  # of a time of day with no colons, as in 0915 or 091500

    @property
    def names(self) -> list[str]:
        return [name for name in (self.date, self.clock, self.minute, self.half) if name]

    def joined(self, cells: pl.DataFrame) -> pl.Series:
        time = self._date_and_clock(cells)
        return trimmed(time) + " " + trimmed(cells[self.half]) if self.half else time

    def _date_and_clock(self, cells: pl.DataFrame) -> pl.Series:
        if not self.clock:
            return cells[self.date]
        date = trimmed(cells[self.date]).str.replace(r"[T ]0?0:00(:00(\.0+)?)?( UTC|Z)?$", "")
        clock = trimmed(cells[self.clock]).str.replace(_NO_DATE, "")
        if self.digits:  # a spreadsheet drops the leading zeros
            padded = clock.replace("", "?").str.zfill(self.digits)
            clock = padded.str.replace_all(r"(\d\d)", "$1:").str.strip_suffix(":")
        if self.minute:
            clock = clock + ":" + trimmed(cells[self.minute]).str.zfill(2)
        return date + " " + clock.str.replace(r"^(\d\d?) ?[hH]?$", "$1:00").replace("", "?")


def find_time_columns(sample: pl.DataFrame, given: str | None) -> TimeColumns:
    found = _find_date_and_clock(sample, given)
    again = f"{found.date} (2)"  # as `column_names` calls a heading that comes twice
    if again in sample.columns and not sample[again].equals(sample[found.date]) and not given:
        raise InputError(
            f"has two columns called {quoted(found.date)}; name one with --time-field or, "
            "if these are tables side by side, save each as a file of its own"
        )
    halves = (c.name for c in sample if share_like(c, _HALF) > 0.5)
    if (half := next(halves, None)) and _mostly(found.joined(sample), _TWELVE_HOUR, share=0.9):
        return found._replace(half=half)
    return found


def find_zone(sample: pl.DataFrame, free: list[str], texts: list[str]) -> str | None:
    """By its heading, or as a column that holds nothing but zones."""
    for name in dict.fromkeys(headings.suited(free, headings.ZONE) + texts):
        cells = tidied(sample[name].unique())
        cells = cells.filter((cells != "") & (cells != name))
        rank = headings.rank(name, headings.ZONE)
        plain = cells.str.contains(_ZONE + r"|^[-+][01]\d[034][05]$" * (rank == 1)).any()
        if (rank == 0 and len(cells)) or (plain and all(parse_zone(cell, name) for cell in cells)):
            return name
    return None


def has_timed_rows(sample: pl.DataFrame) -> bool:
    """Whether some column has what may be a time in most rows, readable or not."""
    timed = "|".join([_DATED, _EPOCH, _SERIAL, r"\d:\d\d|\dE\+\d"])
    return any(share_like(column, timed) > 0.5 for column in sample)


def _find_date_and_clock(sample: pl.DataFrame, given: str | None) -> TimeColumns:
    clocks = [column.name for column in sample if _mostly(column, _CLOCK, _NO_DATE)]
    date = given if given and given not in clocks else _find_date(sample.drop(clocks), clocks)
    if not _holds_dates_only(sample[date]):
        return TimeColumns(date)
    if given in clocks:
        return TimeColumns(date, given)
    # Others, such as a duration or the busy hour, are not the time of the row.
    beside = sample.columns[sample.get_column_index(date) + 1 :][:1]
    clocks = [
        n for n in clocks if n in beside or headings.suited([n], headings.TIME + headings.HOUR)
    ]
    if clocks:
        chosen = clocks if len(clocks) == 1 else headings.best(clocks, headings.TIME)
        return TimeColumns(date, _only(chosen, clocks))
    for name in headings.suited(sample.drop(date).columns, headings.HOUR):
        if digits := _clock_digits(sample[name]):
            return TimeColumns(date, name, digits=digits)
    counters = [column.name for column in sample if _mostly(column, _COUNTER)]
    hours, minutes = (headings.suited(counters, role) for role in (headings.HOUR, headings.MINUTE))
    if hours:
        return TimeColumns(date, hours[0], next(iter(minutes), None))
    # Left unread, such a column would tell a day's rows apart, and pass for the station.
    for name in headings.suited(sample.drop(date).columns, headings.HOUR + headings.SLOT):
        if not given and sample[name].n_unique() > 2:
            raise InputError(
                f"cannot read {quoted(name)} as times of day; write them as 09:15, "
                "or name the date with --time-field if it is the whole time"
            )
    return TimeColumns(date)


def _clock_digits(column: pl.Series) -> int:
    """4 for times of day such as 0915, 6 for 091500, and 0 for any other column."""
    numbers = trimmed(column).str.extract(r"^([0-9]{1,6})$").drop_nulls()
    if (numbers.str.len_chars() > 2).sum() * 2 < len(column):
        return 0
    digits = 6 if (numbers.str.len_chars() > 4).any() else 4
    fits = _mostly(numbers.str.zfill(digits), r"^([01]\d|2[0-4])([0-5]\d)+$", share=0.9)
    return digits if fits else 0


def _find_date(sample: pl.DataFrame, clocks: list[str]) -> str:
    named = headings.suited(sample.columns, headings.TIME)
    dated = [c.name for c in sample if _mostly(c, _DATED) and _holds_times(c)]
    counted = [c.name for c in sample if _mostly(c, _EPOCH)]
    serials = [name for name in named if _mostly(sample[name], _SERIAL)]
    found = dated + [name for name in counted if name in named] + serials
    # Failing those: a first column of numbered times, or any numbers in a column called time.
    first = sample.columns[:1]
    found = found or [name for name in first if name in counted or _counts_days(sample[name])]
    found = found or [name for name in named if headings.rank(name, headings.TIME[:2]) is not None]
    if not (found := found or counted):
        if clocks and not named:
            raise InputError(f"{quoted(clocks[0])} holds times of day, and no column their dates")
        if sum(bool(re.search(_DATED, name)) for name in sample.columns) > 1:
            raise InputError("has one column a time; transpose it, so that each time has a row")
        if named:
            raise InputError(
                f"cannot read {quoted(_example(sample[named[0]]))} as a time, in column "
                f"{quoted(named[0])}; write times as 2026-11-03 08:15"
            )
        raise NoTableError(
            f"no column holds times; name one of {listed(sample.columns)} with --time-field"
        )
    if len(found) > 1:
        filled = {name: int((trimmed(sample[name]) != "").sum()) for name in found}
        found = [name for name in found if filled[name] * 2 >= max(filled.values())]
        found = [a for a in found if not any(_extends(sample[b], sample[a]) for b in found)]
    return _only(headings.best(found, headings.TIME) or found, found)


def _extends(time: pl.Series, date: pl.Series) -> bool:
    """Some exports repeat each time's date beside it."""
    pairs = zip(trimmed(time), trimmed(date), strict=True)
    return sum(whole.startswith((f"{day} ", f"{day}T")) for whole, day in pairs) * 2 > len(time)


def _only(chosen: list[str], candidates: list[str]) -> str:
    if len(chosen) != 1:
        raise InputError(f"{listed(candidates)} all hold times; name one with --time-field")
    return chosen[0]


def _example(column: pl.Series) -> str:
    return next(filter(None, trimmed(column)), "")


def _mostly(column: pl.Series, pattern: str, prefix: str | None = None, share: float = 0.5) -> bool:
    text = trimmed(column)
    text = text.str.replace(prefix, "") if prefix else text
    filled = int(text.str.contains(r"\d").sum())
    return filled > 0 and int(text.str.contains(pattern).sum()) >= share * filled


def _counts_days(column: pl.Series) -> bool:
    return _mostly(column, _SERIAL) and trimmed(column).head(-1).is_sorted()


def _holds_times(column: pl.Series) -> bool:
    try:
        dated = column.filter(trimmed(column).str.contains(_DATED))
        return bool((parse_times(dated, None).time != NO_TIME).mean() >= 0.5)
    except AmbiguousError:
        return True


def _holds_dates_only(column: pl.Series) -> bool:
    try:
        time = parse_times(column, None).time
    except AmbiguousError:
        return not trimmed(column).str.contains(r"[1-9]\d?:\d\d|:\d?[1-9]").any()
    return not np.any(time[time != NO_TIME] % DAY)
