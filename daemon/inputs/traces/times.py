"""Reads a column of times, however they are spelled. Time zones are applied in `clock`."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.traces.table import AmbiguousError, as_text, distinct, quoted, tidied
from gafcast.daemon.settings.traces import DateOrder
from gafcast.models.runtime.arrays import Bools, Ints
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

NO_TIME = np.iinfo(np.int64).min

_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # the years 1900 and 2200
_SERIALS = 25_569, 73_051  # a spreadsheet's day numbers for 1970 and 2100

_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
# Hours east of UTC. Abbreviations with several meanings (CST, IST, BST) are left out.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONES |= {"MSK": 3, "JST": 9, "EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}

# Rewritten before parsing, in this order.
_RESPELLINGS = {
    r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? | DST$|\[[A-Z_/]+\]$| \([A-Z ]+\)$": "",
    r"^(\d{4})(\d\d)(\d\d)[T _.-]?(\d\d)(\d\d)(\d\d)?($|[Z+.-])": "$1-$2-$3 $4:$5:0$6$7",
    r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)$": "$1-$2-$3 $4:00",
    r"^(\d{4})(\d\d)(\d\d)($|[T ])": "$1-$2-$3$4",
    r"^(\S{6,11})[T _-](\d\d?)[.H-](\d\d)(?:[.-](\d\d))?(\.\d+)?( ?[AP]M)?$": "$1 $2:$3:0$4$5$6",
    r"^(\S{8,11})[T ](\d\d?)( ?[AP]M)?$": "$1 $2:00$3",
    r"^([A-Z]{3} \d\d?) (\d\d:.*) (\d{4})$": "$1 $3 $2",
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.*\d.\d.*)$": "$2 $1",
}
_PARTS = (
    r"^(?<a>\d{4}|\d\d?|[A-Z]{3,9})(?:ST|ND|RD|TH)?[-/. 年]+(?<b>\d\d?|[A-Z]{3,9})(?:ST|ND|RD|TH)?"
    r"[-/., 月]+(?<c>\d{4}|\d\d?)[.日]?"
    r"(?:(?:[T_:]|[ ,@-]+|,? AT )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d{1,3}(?:[.,]\d+)?))?"
    r" ?(?:(?<half>[AP])\.? ?M\.?)?"
    r" ?(?<zone>[A-Z]{1,4})? ?(?:(?<sign>[-+])(?<east>\d\d?):?(?<rest>\d\d)?(?: [A-Z]{3,4})?)?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(?:(:\d\d(?:\.\d+)?)(Z|[-+]\d\d:?\d\d)?)?")
_PERIOD = r" (\d\d?):(\d\d)(:\d\d)? ?[-–~] ?(\d\d?):(\d\d)(?::\d\d)?$"
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")


class Times(NamedTuple):
    time: Ints  # ms since the epoch, or NO_TIME
    local: Bools  # it states no zone, so `time` is what the wall clock showed
    order: DateOrder | None  # as given, or as the dates show


def read_times(column: pl.Series, order: DateOrder | None) -> Times:
    if column.dtype in (pl.Datetime, pl.Date):
        zoned = bool(getattr(column.dtype, "time_zone", None))
        return Times(_in_range(column.dt.epoch("ms")), np.full(len(column), not zoned), order)
    firsts, places = distinct(column)
    try:
        time, local, order = _read_distinct(as_text(column.gather(firsts)), order)
    except AmbiguousError as error:
        raise AmbiguousError(str(error), firsts[error.row]) from None
    return Times(time[places], local[places], order)


def _read_distinct(text: pl.Series, order: DateOrder | None) -> Times:
    # The usual spelling, which polars reads ten times faster than the general rules.
    if len(text) and (iso := _ISO.fullmatch(text[0] or "")):
        spelling = f"%Y-%m-%d{iso[1]}%H:%M" + ":%S%.f" * bool(iso[2]) + "%#z" * bool(iso[3])
        stamps = text.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False)
        if not stamps.has_nulls():
            return Times(_in_range(stamps.to_physical()), np.full(len(text), not iso[3]), order)
    text = tidied(text)
    time, local = _read_counts(text)
    spelled = np.flatnonzero((time == NO_TIME) & (text != "").to_numpy())
    if spelled.size:
        time = time.copy()
        try:
            time[spelled], local[spelled], order = _read_spelled(text.gather(spelled), order)
        except AmbiguousError as error:
            raise AmbiguousError(str(error), spelled[error.row]) from None
    return Times(time, local, order)


def _in_range(time: pl.Series) -> Ints:
    whole = time.cast(pl.Int64, strict=False).fill_null(NO_TIME).to_numpy()
    wild = (whole < _EARLIEST) | (whole >= _LATEST)
    return np.where(wild, NO_TIME, whole) if wild.any() else whole


def _read_counts(text: pl.Series) -> tuple[Ints, Bools]:
    """Times that are numbers: from the epoch in any usual unit, or a spreadsheet's days."""
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    count = numbers.len() - numbers.null_count()
    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?$"
    # 2026102423 is also a second in 2034, so the column decides, not the cell.
    if not count or text.str.contains(compact).sum() > 0.9 * count:
        return np.full(len(text), NO_TIME), np.zeros(len(text), bool)
    # Excel turns 1792882800000 into 1.79288E+12, and the time is lost.
    numbers = numbers.set(text.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$"), None)
    if numbers.is_between(*_SERIALS).sum() > 0.9 * count:
        seconds = ((numbers - _SERIALS[0]) * (DAY // 1000)).round()
        return _in_range(seconds * 1000), np.ones(len(text), bool)
    size = numbers.to_numpy()
    scale = np.select(
        [size < 0, size < 1e11, size < 1e14, size < 1e17], [np.nan, 1e3, 1, 1e-3], 1e-6
    )
    return _in_range((numbers * pl.Series(scale)).round()), np.zeros(len(text), bool)


def _read_spelled(cells: pl.Series, order: DateOrder | None) -> Times:
    text = cells.str.head(100).str.to_uppercase().str.replace_all(r"\s+", " ")
    for pattern, spelling in _RESPELLINGS.items():
        text = text.str.replace_all(pattern, spelling)
    parts = _period_starts(text).str.extract_groups(_PARTS).struct.unnest()
    dates = parts.select("a", "b", "c").unique(maintain_order=True)
    days = dates.select(**{each: _day(each) for each in _ORDERS})
    try:
        order = _fitting_order(days, order)
    except AmbiguousError as error:
        row = parts.with_row_index().join(dates[error.row], on=["a", "b", "c"])["index"].sort()[0]
        raise AmbiguousError(f"{quoted(cells[row])} {error}", row) from None
    day = days[order] if order else days.select(pl.coalesce(_ORDERS)).to_series()
    day = _unswapped(dates, day)
    parts = parts.join(dates.with_columns(day=day), ["a", "b", "c"], "left", maintain_order="left")
    local = pl.col("zone").is_null() & pl.col("sign").is_null()
    found = parts.select(time=pl.col("day") * DAY + _time_of_day() - _offset(), local=local)
    return Times(_in_range(found["time"]), found["local"].to_numpy(), order)


def _unswapped(dates: pl.DataFrame, day: pl.Series) -> pl.Series:
    """Excel in another locale makes 05/01 the first of May, and leaves 13/01 as text."""
    converted = ((dates["a"].str.len_chars() == 4) & day.is_not_null()).fill_null(False)
    if not converted.any() or converted.sum() == day.count():
        return day
    a, b, c = dates.select(map(_number, "abc"))
    left = ~converted & day.is_not_null()
    if not (((a > 12) | (b > 12)) & (a + b).is_not_null()).filter(left).all():
        return day
    other = dates.select("a", b="c", c="b").select(_day("ymd")).to_series().zip_with(converted, day)
    if other.count() < day.count() or (c.filter(converted) > 12).any():
        return day
    # The true reading goes from day to day down the file, and the false one jumps by months.
    swapped, stated = (float(days.drop_nulls().diff().abs().sum()) for days in (other, day))
    if stated < swapped < 2 * stated:
        raise InputError(
            "days up to the 12th are dates and later ones text, so a spreadsheet may have swapped "
            "day and month; use the original export, or write every date as 2026-11-03"
        )
    return other if swapped <= stated else day


def _period_starts(text: pl.Series) -> pl.Series:
    """10:00-10:15 is a period and 10:00-05:00 has an offset. Periods are all short."""
    if not text.str.contains(_PERIOD).any():
        return text
    parts = text.str.extract_groups(_PERIOD).struct.unnest()
    minutes = ((_number("4") - _number("1")) * 60 + _number("5") - _number("2")) % (24 * 60)
    short = parts.select(minutes.is_between(1, 60).all()).item()
    return text.str.replace(_PERIOD, " $1:$2$3") if short else text


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _day(order: DateOrder) -> pl.Expr:
    """Days since the epoch, in this order unless the date's own form says otherwise."""
    a, b, c = map(_number, "abc")
    named_a, named_b = (
        pl.col(part).replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int64)
        for part in "ab"
    )
    long_a, long_c = (pl.col(part).str.len_chars() == 4 for part in "ac")
    asked = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[order]
    year, month, day = (
        pl.when(named_a.is_not_null()).then(forms[0])
        .when(long_a).then(forms[1])
        .when(named_b.is_not_null()).then(forms[2])
        .when(~long_c if order == "ymd" else pl.col("c").str.len_chars() > 1).then(forms[3])
        for forms in zip(
            (c, named_a, b), (a, pl.coalesce(b, named_b), c), (c, named_b, a), asked, strict=True
        )
    )  # fmt: skip
    century = pl.when(year < 70).then(2000).when(year < 100).then(1900).otherwise(0)
    date = pl.format("{}-{}-{}", century + year, month, day).str.to_date("%Y-%m-%d", strict=False)
    return date.cast(pl.Int64)


def _fitting_order(days: pl.DataFrame, given: DateOrder | None) -> DateOrder | None:
    """The order that reads the most dates. None if every order reads them the same."""
    readings = days.to_numpy().astype(float)
    valid = ~np.isnan(readings)
    counts = dict(zip(_ORDERS, valid.sum(0), strict=True))
    best = max(_ORDERS, key=counts.__getitem__)
    if given:
        if counts[given] < 0.9 * counts[best]:
            raise InputError(f"its dates are in the order {best}, not {given} (--date-order)")
        return given
    # An order is ruled out by a date that only another reads, unless that one has failures too.
    chosen = valid[:, _ORDERS.index(best)]
    rivals = [
        place
        for place in range(len(_ORDERS))
        if (chosen & ~valid[:, place]).sum() <= 10 * (valid[:, place] & ~chosen).sum()
    ]
    if len(rivals) == 1:
        return best
    agreed = np.fmax.reduce(readings[:, rivals], axis=1) == readings[:, rivals].min(axis=1)
    open_dates = np.flatnonzero(~agreed & valid[:, rivals].any(axis=1))
    if open_dates.size:
        options = " or ".join(f"--date-order {_ORDERS[place]}" for place in rivals)
        raise AmbiguousError(f"can be read in more than one order; pass {options}", open_dates[0])
    return None


def _time_of_day() -> pl.Expr:
    hour, minute = (
        pl.when(pl.col(p).is_null()).then(0).otherwise(_number(p)) for p in ("hour", "minute")
    )
    second = pl.col("second").fill_null("0").str.replace(",", ".").cast(pl.Float64, strict=False)
    afternoon = (pl.col("half") == "P").cast(pl.Int64)
    hour = pl.when(afternoon.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * afternoon)
    time = hour * HOUR + minute * MINUTE + (second * 1000).round().cast(pl.Int64)
    return pl.when((minute < 60) & (second < 61) & (time <= DAY)).then(time)  # 24:00 ends a day


def _offset() -> pl.Expr:
    named = pl.col("zone").fill_null("Z").replace_strict(ZONES, default=None, return_dtype=pl.Int64)
    size = _number("east") * HOUR + _number("rest").fill_null(0) * MINUTE
    stated = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return pl.when(pl.col("sign").is_null()).then(named * HOUR).when(size <= 14 * HOUR).then(stated)
