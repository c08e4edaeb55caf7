"""Turns wall-clock times into instants, through the hour that repeats when clocks go back."""

import re
from collections import Counter
from datetime import timedelta, tzinfo
from operator import gt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.settings.fields import FieldSettings
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.traces.table import distinct, quoted
from gafcast.daemon.traces.times import NO_TIME, Times, read_times
from gafcast.models.arrays import Ints
from gafcast.models.stage import DAY, HOUR, MINUTE

_QUARTER = 15 * MINUTE  # clocks change on a quarter of an hour, so one look-up serves it all

_HEADED_ZONE = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+])(\d\d?):?(\d\d)?)?")

# One zone for each rule by which clocks go back, to recognise a repeated hour.
_CHANGING_ZONES = (
    "Europe/Madrid Europe/London Europe/Athens America/New_York Australia/Sydney Pacific/Auckland "
    "America/Santiago America/Mexico_City America/Sao_Paulo America/Asuncion America/Havana "
    "Africa/Cairo Africa/Casablanca Asia/Jerusalem Asia/Beirut Asia/Tehran Europe/Moscow"
)


def parse_time(text: str, settings: FieldSettings, option: str = "time") -> int:
    """One time as a user typed it, in ms since the epoch. `option` names it in a message."""
    order = settings.date_order if isinstance(settings, TraceSettings) else None
    try:
        times = read_times(pl.Series([text.encode(errors="replace").decode()]), order)
    except InputError as error:
        raise InputError(f"{option}: {error}, or write it as 2026-11-03 08:15") from None
    (first,), (second,) = instants(times, settings.zone)
    if times.time[0] == NO_TIME or (text.strip().isdigit() and len(text.strip()) < 8 and int(text)):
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
    before, after = np.array([_offsets(time, zone) for time in wall[firsts]]).T[:, places]
    first, second = times.time.copy(), times.time.copy()
    first[local] = np.where(before < after, NO_TIME, wall - before)
    second[local] = np.where(before < after, NO_TIME, wall - after)
    return first, second


def _offsets(wall: int, zone: tzinfo) -> list[int]:
    """The zone's offset in ms before and after any change that this wall-clock time falls in."""
    shown = as_datetime(wall)
    offsets = (shown.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return [(offset or timedelta()) // timedelta(milliseconds=1) for offset in offsets]


def clock_changes(conflicts: Counter[int], step: int) -> list[int]:
    """The hours whose conflicts look like local time read as UTC.

    They fill the hour, spare its neighbours, and fall where some zone's clocks went back.
    """
    zones = [ZoneInfo(name) for name in _CHANGING_ZONES.split()]
    return [
        hour
        for hour, count in conflicts.most_common(40)
        if count * 4 >= HOUR / step
        and count > 4 * (conflicts[hour - HOUR] + conflicts[hour + HOUR])
        and any(gt(*_offsets(hour + HOUR // 2, zone)) for zone in zones)
    ]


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
