"""Reads times, however they are spelled. Time zones are applied in `localize`."""

import datetime
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import AmbiguousError, as_text, distinct, quoted, tidied
from gafcast.daemon.settings.traces import DateOrder
from gafcast.models.runtime.arrays import Bools, Floats, Ints
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

NO_TIME = np.iinfo(np.int64).min
EARLIEST, LATEST = -25_567 * DAY, 84_006 * DAY  # the years 1900 and 2200
EPOCH_UNITS = (1000, 1, 1e-3, 1e-6)  # s, ms, µs and ns, in ms
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
# Hours east of UTC. Abbreviations with several meanings (CST, IST, BST) are left out.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONES |= {"MSK": 3, "JST": 9, "EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}

_SERIALS = 25_569, 73_051  # a spreadsheet's day numbers for 1970 and 2100
_LARGEST_COUNT = 1e14  # ms, in the year 5138; past it, a count is in the next smaller unit
_FIRST_DAY = datetime.date(1970, 1, 1)
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_TIME = re.compile(
    r"(\d{4}|\d\d?|[A-Z]{3,9})(?:ST|ND|RD|TH)?[-/. 年]+(\d\d?|[A-Z]{3,9})(?:ST|ND|RD|TH)?"
    r"[-/., 月]+(\d{4}|\d\d?)[.日]?"
    r"(?:(?:[T_:]|[ ,@-]+|,? AT )(\d\d?):(\d\d)(?::(\d{1,3}(?:[.,]\d+)?))? ?(?:([AP])\.? ?M\.?)?"
    r" ?([A-Z]{1,4})? ?(?:([-+])(\d\d?):?(\d\d)?(?: [A-Z]{3,4})?)?)?"
)
# What `_TIME` does not match is rewritten by these, in this order, and tried again.
_RESPELLINGS = {
    r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? | DST$|\[[A-Z_/]+\]$| \([A-Z ]+\)$": "",
    r"^(\d{4})(\d\d)(\d\d)[T _.-]?(\d\d)(\d\d)(\d\d)?($|[Z+.-])": r"\1-\2-\3 \4:\5:0\6\7",
    r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)$": r"\1-\2-\3 \4:00",
    r"^(\d{4})(\d\d)(\d\d)($|[T ])": r"\1-\2-\3\4",
    r"^(\S{6,11})[T _-](\d\d?)[.H-](\d\d)(?:[.-](\d\d))?(\.\d+)?( ?[AP]M)?$": r"\1 \2:\3:0\4\5\6",
    r"^(\S{8,11})[T ](\d\d?)( ?[AP]M)?$": r"\1 \2:00\3",
    r"^([A-Z]{3} \d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.*\d.\d.*)$": r"\2 \1",
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(?:(:\d\d(?:\.\d+)?)(Z|[-+]\d\d:?\d\d)?)?")
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?$"
_PERIOD = r"\s(\d\d?):(\d\d)(:\d\d)?\s*[-–~]\s*(\d\d?):(\d\d)(?::\d\d)?$"

Date: TypeAlias = tuple[str, str, str]  # its three parts, in the order written


class SpelledTime(NamedTuple):
    date: Date
    time: float  # ms from the start of that day in UTC, or on the wall clock if `local`
    local: bool


class Times(NamedTuple):
    time: Ints  # ms since the epoch, or NO_TIME
    local: Bools  # it states no zone, so `time` is what the wall clock showed
    order: DateOrder | None  # as given, or as the dates show


_UNREADABLE = SpelledTime(("0", "0", "0"), math.nan, False)


def split_time(cell: str) -> SpelledTime:
    """Its `time` is NaN if the cell is no time."""
    text = " ".join(cell[:100].upper().split())
    if found := _split(text):
        return found
    for pattern, spelling in _RESPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return _split(text) or _UNREADABLE


def _split(text: str) -> SpelledTime | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    a, b, c, hours, minutes, seconds, half, zone, sign, east, rest = match.groups("")
    hour, minute, second = int(hours or 0), int(minutes or 0), float(seconds.replace(",", ".") or 0)
    if minute > 59 or second >= 61 or (half and hour > 12):
        return None
    hour = hour % 12 + 12 * (half == "P") if half else hour
    time = hour * HOUR + minute * MINUTE + round(second * 1000)
    if sign:
        offset = int(sign + east) * HOUR + int(sign + (rest or "0")) * MINUTE
    else:
        offset = ZONES.get(zone or "Z", 24) * HOUR
    if time > DAY or abs(offset) > 14 * HOUR:  # 24:00 ends a day
        return None
    return SpelledTime((a, b, c), time - offset, not (zone or sign))


@lru_cache(4096)
def days_by_order(date: Date) -> tuple[float, ...]:
    """Days since the epoch in each of `ORDERS`, or NaN. Some forms read the same in them all."""
    a, b, c = date
    if a in _MONTH_NUMBERS:
        return (_day(c, a, b),) * 3
    if len(a) == 4:
        return (_day(a, b, c),) * 3
    if b in _MONTH_NUMBERS:
        return (_day(c, b, a),) * 3
    year_last = (_day(c, b, a), _day(c, a, b)) if len(c) > 1 else (math.nan, math.nan)
    return *year_last, _day(a, b, c) if len(c) < 4 else math.nan


def _day(year: str, month: str, day: str) -> float:
    try:
        whole = int(year) + (2000 if int(year) < 70 else 1900 if int(year) < 100 else 0)
        date = datetime.date(whole, int(_MONTH_NUMBERS.get(month, month)), int(day))
    except ValueError:
        return math.nan
    return (date - _FIRST_DAY).days


def parse_times(column: pl.Series, order: DateOrder | None) -> Times:
    if column.dtype in (pl.Datetime, pl.Date):
        zoned = bool(getattr(column.dtype, "time_zone", None))
        return Times(_in_range(column.dt.epoch("ms")), np.full(len(column), not zoned), order)
    firsts, places = distinct(column)
    text = as_text(column.gather(firsts))
    if not (times := _parse_iso(text, order)):
        text = tidied(text)
        times = Times(*_parse_counts(text), order)
        if (spelled := np.flatnonzero((times.time == NO_TIME) & (text != "").to_numpy())).size:
            time, local, order = _parse_spelled(text.gather(spelled), firsts[spelled], order)
            times = Times(times.time.copy(), times.local, order)
            times.time[spelled], times.local[spelled] = time, local
    return Times(times.time[places], times.local[places], times.order)


def _parse_iso(text: pl.Series, order: DateOrder | None) -> Times | None:
    """The usual spelling, which polars reads ten times faster than the general rules."""
    if len(text) and (iso := _ISO.fullmatch(text[0] or "")):
        spelling = f"%Y-%m-%d{iso[1]}%H:%M" + ":%S%.f" * bool(iso[2]) + "%#z" * bool(iso[3])
        stamps = text.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False)
        if not stamps.has_nulls():
            return Times(_in_range(stamps.to_physical()), np.full(len(text), not iso[3]), order)
    return None


def _in_range(time: pl.Series) -> Ints:
    whole = time.cast(pl.Int64, strict=False).fill_null(NO_TIME).to_numpy()
    wild = (whole < EARLIEST) | (whole >= LATEST)
    return np.where(wild, NO_TIME, whole) if wild.any() else whole


def _parse_counts(text: pl.Series) -> tuple[Ints, Bools]:
    """Times that are numbers: from the epoch in any usual unit, or a spreadsheet's days."""
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    count = numbers.len() - numbers.null_count()
    # 2026102423 is also a second in 2034, so the column decides, not the cell.
    if not count or text.str.contains(_COMPACT).sum() > 0.9 * count:
        return np.full(len(text), NO_TIME), np.zeros(len(text), bool)
    # Excel turns 1792882800000 into 1.79288E+12, and the time is lost.
    numbers = numbers.set(text.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$"), None)
    if numbers.is_between(*_SERIALS).sum() > 0.9 * count:
        seconds = ((numbers - _SERIALS[0]) * (DAY // 1000)).round()
        return _in_range(seconds * 1000), np.ones(len(text), bool)
    size = numbers.to_numpy()
    fits = [(size >= 0) & (size < _LARGEST_COUNT / unit) for unit in EPOCH_UNITS]
    unit = pl.Series(np.select(fits, EPOCH_UNITS, np.nan))
    return _in_range((numbers * unit).round()), np.zeros(len(text), bool)


def _parse_spelled(cells: pl.Series, rows: Ints, order: DateOrder | None) -> Times:
    """`rows` says where each cell stands, for an error."""
    dates, times, local = zip(*map(split_time, _period_starts(cells)), strict=True)
    numbers = {date: number for number, date in enumerate(dict.fromkeys(dates))}
    places = np.array([numbers[date] for date in dates])
    days = np.array(list(map(days_by_order, numbers)), float)
    orders = _fitting_orders(days, order)
    readings = days[:, [ORDERS.index(each) for each in orders]]
    day = np.fmax.reduce(readings, axis=1)
    if (unsettled := (readings.min(axis=1) != day) & ~np.isnan(day)).any():
        at = int(unsettled[places].argmax())
        options = " or ".join(f"--date-order {each}" for each in orders)
        problem = f"can be read in more than one order; pass {options}"
        raise AmbiguousError(f"{quoted(cells[at])} {problem}", rows[at])
    time = _unswapped(list(numbers), day)[places] * DAY + times
    shown = orders[0] if len(orders) == 1 else None
    return Times(_in_range(pl.Series(time)), np.array(local), shown)


def _period_starts(text: pl.Series) -> pl.Series:
    """10:00-10:15 is a period and 10:00-05:00 has an offset. Periods are all short."""
    if not text.str.contains(_PERIOD).any():
        return text
    parts = text.str.extract_groups(_PERIOD).struct.unnest().cast(pl.Int64, strict=False)
    minutes = ((parts["4"] - parts["1"]) * 60 + parts["5"] - parts["2"]) % (24 * 60)
    return text.str.replace(_PERIOD, " $1:$2$3") if minutes.is_between(1, 60).all() else text


def _fitting_orders(days: Floats, given: DateOrder | None) -> list[DateOrder]:
    """The order that reads the most dates, and any that the dates do not rule out."""
    valid = ~np.isnan(days)
    counts = valid.sum(axis=0)
    best = int(counts.argmax())
    if given:
        if counts[ORDERS.index(given)] < 0.9 * counts[best]:
            order = ORDERS[best]
            raise InputError(f"its dates are in the order {order}, not {given} (--date-order)")
        return [given]
    # An order is ruled out by a date that only another reads, unless that one has failures too.
    chosen = valid[:, [best]]
    rivals = (chosen & ~valid).sum(axis=0) <= 10 * (valid & ~chosen).sum(axis=0)
    return [order for order, rival in zip(ORDERS, rivals, strict=True) if rival]


def _unswapped(dates: Sequence[Date], day: Floats) -> Floats:
    """Excel in another locale makes 05/01 the first of May, and leaves 13/01 as text."""
    known = ~np.isnan(day)
    dates = [date for date, is_known in zip(dates, known, strict=True) if is_known]
    left = [(a, b) for a, b, _ in dates if len(a) != 4]
    if len(left) in (0, len(dates)):
        return day
    if not all((a + b).isdigit() and max(int(a), int(b)) > 12 for a, b in left):
        return day
    other = day.copy()
    pairs = zip(dates, day[known], strict=True)
    other[known] = [_day(a, c, b) if len(a) == 4 else same for (a, b, c), same in pairs]
    # The true reading goes from day to day down the file, and the false one jumps by months.
    swapped, stated = (np.abs(np.diff(days[known])).sum() for days in (other, day))
    if stated < swapped < 2 * stated:
        raise InputError(
            "days up to the 12th are dates and later ones text, so a spreadsheet may have swapped "
            "day and month; use the original export, or write every date as 2026-11-03"
        )
    return other if swapped <= stated else day
