"""Turns wall-clock times into instants, through the hour that repeats when clocks go back."""

import re
from datetime import timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.parse.cells import distinct, quoted
from gafcast.daemon.inputs.parse.times import NO_TIME, Times, parse_times
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Ints
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

_QUARTER = 15 * MINUTE  # clocks change on a quarter of an hour, so one look-up serves it all

_HEADED_ZONE = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+])(\d\d?):?(\d\d)?)?")


def parse_time(text: str, settings: TraceSettings, option: str) -> int:
    """One time as a user typed it, in ms since the epoch. `option` names it in a message."""
    try:
        times = parse_times(
            pl.Series([text.encode(errors="replace").decode()]), settings.date_order
        )
    except InputError as error:
        raise InputError(f"{option}: {error}, or write it as 2026-11-03 08:15") from None
    (first,), (second,) = instants(times, settings.zone)
    # A few digits are a year or a slip, and not seconds in 1970.
    if times.time[0] == NO_TIME or re.fullmatch(r"(?!0+$)\d{1,7}", text.strip()):
        problem = "is not a time; write it as 2026-11-03 08:15"
    elif first == NO_TIME:
        problem = f"is skipped when the clocks of {settings.timezone} go forward"
    elif first != second:
        problem = f"comes twice in {settings.timezone}; add its offset, such as +01:00"
    else:
        return int(first)
    raise InputError(f"{option}: {quoted(text)} {problem}")


def as_headed(times: Times, headings: list[str], zone: ZoneInfo) -> Times:
    """Applies the zone in a heading such as `time_utc` or `Time (UTC+2)`."""
    if not (stated := _HEADED_ZONE.search(" ".join(headings))):
        return times
    sign, hours, minutes = stated.groups("0")
    offset = (int(hours) * HOUR + int(minutes) * MINUTE) * (-1 if sign == "-" else 1)
    if offset and zone.key != "UTC":  # Windows calls Madrid UTC+01:00 in summer too
        return times
    time = times.time - offset * (times.local & (times.time != NO_TIME))
    return times._replace(time=time, local=np.zeros(len(time), bool))


def instants(times: Times, zone: tzinfo) -> tuple[Ints, Ints]:
    """Each time's first and second instant. They differ in the hour that repeats."""
    if str(zone) == "UTC" or not (local := times.local & (times.time != NO_TIME)).any():
        return times.time, times.time
    wall = times.time[local]
    firsts, places = distinct(pl.Series(wall // _QUARTER))
    before, after = np.array([offsets_around(time, zone) for time in wall[firsts]]).T[:, places]
    first, second = times.time.copy(), times.time.copy()
    first[local] = np.where(before < after, NO_TIME, wall - before)
    second[local] = np.where(before < after, NO_TIME, wall - after)
    return first, second


def offsets_around(wall: int, zone: tzinfo) -> list[int]:
    """The zone's offset in ms before and after any change that this wall-clock time falls in."""
    shown = as_datetime(wall)
    offsets = (shown.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return [milliseconds(offset or timedelta()) for offset in offsets]


def settle_repeated_hour(rows: pl.DataFrame) -> pl.Series:
    """The instant of each row in a repeated hour, by file order; null where that cannot tell.

    Columns: `series`, `table`, `first` and `second` instants, and `opens`, true where the series
    starts inside the hour and goes on past it. Each table's rows come oldest first.
    """
    first, night = pl.col("first"), (pl.col("first") + 6 * HOUR) // DAY
    rows = rows.with_columns(night=pl.col("first").sort().first().over(night) // DAY)
    # A table that shows both passes stands alone. Others, such as a file an hour, go together.
    alone = (first <= first.shift()).any().over("series", "night", "table")
    rows = rows.with_columns(table=pl.when(alone).then("table").otherwise(-1))
    group = ["series", "night", "table"]
    back = (first < first.shift()).fill_null(False)
    rows = rows.with_columns(
        turns=back.sum().over(group),
        turned=back.cum_sum().over(group) > 0,
        repeat=~first.is_first_distinct().over(group),
    )
    once = ~pl.col("repeat").any().over(group)
    later = (
        pl.when(pl.col("turns") == 1).then("turned")
        .when(pl.col("turns") == 0).then(pl.col("repeat") | (once & pl.col("opens")))
    )  # fmt: skip
    return rows.select(pl.when(later).then("second").when(~later).then("first")).to_series()
