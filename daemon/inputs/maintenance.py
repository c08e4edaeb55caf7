"""Reads the file of maintenance windows: station, from, until and, if wanted, KPI."""

import os
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.inputs.parse.cells import AmbiguousError, listed, quoted
from gafcast.daemon.inputs.parse.localize import as_headed, instants
from gafcast.daemon.inputs.parse.times import NO_TIME, parse_times
from gafcast.daemon.inputs.traces import Rows, names, read_table
from gafcast.daemon.inputs.traces.formats import blamed_on
from gafcast.daemon.inputs.traces.table import EmptyError
from gafcast.daemon.inputs.traces.timing import find_timing
from gafcast.models.runtime.arrays import Ints

MAX_WINDOWS = 1_000_000  # ten for each station of the largest network

# Patterns for simplified column names, as in `names`.
_BOUND = "(planned|scheduled|window|maintenance)?(date|time)?({})(date|time|at)*(utc|local)?"
_FROM = (_BOUND.format("from|starts?|begins?|since"),)
_UNTIL = (_BOUND.format("until|till|to|ends?|stop|finish"),)
_EXPECTED = ("station", "from", "until", "start", "end", "starttime", "endtime")
_EXAMPLE = "2026-11-03 22:00"


def read_maintenance(
    path: str | os.PathLike[str], timezone: str | ZoneInfo = "UTC"
) -> list[MaintenanceWindow]:
    """Times that state no zone are in `timezone`.

    One wrong row refuses the file: a guess could mute a real outage, or page for a planned one.
    """
    try:
        rows = read_table(path, _EXPECTED)
    except EmptyError:
        return []
    with blamed_on(os.fspath(path)):
        return _windows(rows, ZoneInfo(timezone) if isinstance(timezone, str) else timezone)


def _windows(rows: Rows, zone: ZoneInfo) -> list[MaintenanceWindow]:
    cells = rows.cells
    if cells.height > MAX_WINDOWS:
        raise InputError(f"has {cells.height:,} windows; the limit is {MAX_WINDOWS:,}")
    station, starts, untils = (
        _columns(cells, role, name)
        for role, name in ((names.STATION, "station"), (_FROM, "from"), (_UNTIL, "until"))
    )
    if cells.is_empty():
        return []
    start, until = _bounds(rows, starts, untils, zone)
    stations = cells[station[0]]
    for wrong, problem in (
        ((stations == "").to_numpy(), "has no station; write * for all of them"),
        (until <= start, "does not end after it begins; a date alone means its 00:00"),
    ):
        if wrong.any():
            raise InputError(f"line {rows.lines[wrong][0]} {problem}")

    kpi = names.suited(cells.columns, names.KPI)
    kpis = [None if name in ("", "*") else name for name in cells[kpi[0]]] if kpi else None
    columns = stations, start.tolist(), until.tolist(), kpis or [None] * cells.height
    return [MaintenanceWindow(*window) for window in zip(*columns, strict=True)]


def _columns(cells: pl.DataFrame, role: tuple[str, ...], name: str) -> list[str]:
    if found := names.best(cells.columns, role):
        return found
    raise InputError(
        f"has no column called {name}, only {listed(cells.columns)}; "
        "its header should read station,from,until"
    )


def _times(cells: pl.DataFrame, columns: list[str]) -> pl.Series:
    """A bound is one column, or a date with the time of day beside it."""
    if len(columns) == 1:
        return cells[columns[0]]
    return find_timing(cells.select(columns), None).of(cells)


def _bounds(rows: Rows, starts: list[str], untils: list[str], zone: ZoneInfo) -> tuple[Ints, Ints]:
    """Starts and ends are read together, so that all of them settle the order of dates."""
    both = pl.concat([_times(rows.cells, starts), _times(rows.cells, untils)])
    count = len(rows.lines)
    try:
        times = as_headed(parse_times(both, None), starts + untils, zone)
    except AmbiguousError as error:
        at, problem = error.row, f"could be day first or month first; write it as {_EXAMPLE}"
    else:
        first, second = instants(times, zone)
        if not (unread := np.flatnonzero(first == NO_TIME)).size:
            return first[:count], second[count:]  # in an hour that repeats, both passes are muted
        at, problem = int(unread[0]), f"is not a time; write it as {_EXAMPLE}"
        if times.time[at] != NO_TIME:
            problem = f"is skipped when the clocks of {zone.key} go forward"
    raise InputError(f"line {rows.lines[at % count]}: {quoted(both[at])} {problem}")
