"""Reads the file of maintenance windows: station, from, until and, if wanted, KPI."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine.muting import MaintenanceWindow, wildcard
from gafcast.daemon.inputs.parse.cells import AmbiguousError, listed, quoted, simplified
from gafcast.daemon.inputs.parse.localize import as_headed, instants
from gafcast.daemon.inputs.parse.roles import SITES
from gafcast.daemon.inputs.parse.times import NO_TIME, parse_times
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.planning.time_columns import find_time_columns
from gafcast.daemon.inputs.traces.tables.opening import blamed_on, read_table
from gafcast.daemon.inputs.traces.tables.table import EmptyError, Rows
from gafcast.models.runtime.arrays import Ints

MAX_WINDOWS = 1_000_000  # ten for each station of the largest network

# Patterns for simplified column names, as in `names`.
_BOUND = "(planned|scheduled|window|maintenance)?(date|time)?({})(date|time|at)*(utc|local)?"
_FROM = (_BOUND.format("from|starts?|begins?|since"),)
_UNTIL = (_BOUND.format("until|till|to|ends?|stop|finish"),)
_SITE = (f"({SITES})(name|id|code)?",)
_EXPECTED = ("station", "from", "until", "start", "end", "starttime", "endtime")
_EXAMPLE = "2026-11-03 22:00"


def read_maintenance(
    path: str | os.PathLike[str], timezone: str = "UTC", inventory: Inventory | None = None
) -> list[MaintenanceWindow]:
    """Times that state no zone are in `timezone`. A row for a site covers its stations.

    One wrong row refuses the file: a guess could mute a real outage, or page for a planned one.
    """
    windows, sites = _read(path, timezone, inventory or {})
    return windows + [
        window._replace(station=station)
        for window in windows
        if window.station != "*"
        for site in _matching(window.station, sites)
        for station in sites[site]
    ]


def unknown_places(
    path: str | os.PathLike[str], timezone: str, inventory: Inventory, stations: Iterable[str]
) -> list[str]:
    """A note on any rows that are for none of these stations, and for nothing in the inventory."""
    windows, sites = _read(path, timezone, inventory)
    known = {name.casefold() for name in chain(stations, inventory, sites)}
    names = dict.fromkeys(window.station for window in windows)
    unknown = [name for name in names if known and not _matching(name, known)]
    return [f"{path}: no known station or site is called {listed(unknown, 5)}"] if unknown else []


def _read(
    path: str | os.PathLike[str], timezone: str, inventory: Inventory
) -> tuple[list[MaintenanceWindow], dict[str, list[str]]]:
    """The rows, and the stations of each site or other place that a row could name."""
    try:
        rows = read_table(path, _EXPECTED)
    except EmptyError:
        return [], {}
    labels = sorted({label for station in inventory.values() for label in station})
    with blamed_on(os.fspath(path)):
        place = _place_column(rows.cells, labels)
        windows = _windows(rows, place, ZoneInfo(timezone))
    if named := [label for label in labels if simplified(label) == simplified(place)]:
        return windows, _members(inventory, named)
    # Under the heading station, a site's name is clear, but a vendor's or a sector's may be a slip.
    sites = _members(inventory, headings.suited(labels, _SITE))
    for station in inventory:
        sites.pop(station.casefold(), None)
    return windows, sites


def _members(inventory: Inventory, labels: Collection[str]) -> dict[str, list[str]]:
    members = defaultdict(list)
    for station, labelled in inventory.items():
        for value in {labelled[label].casefold() for label in labels if label in labelled}:
            members[value].append(station)
    return members


def _matching(name: str, folded: Collection[str]) -> list[str]:
    name = name.casefold()
    if "*" in name:
        return list(filter(re.compile(wildcard(name)).match, folded))
    return [name] if name in folded else []


def _place_column(cells: pl.DataFrame, labels: list[str]) -> str:
    """That of the station or the site, or else of one label of the inventory, such as a hub."""
    labelled = [name for name in cells.columns if simplified(name) in map(simplified, labels)]
    if len(labelled) == 1 and not headings.suited(cells.columns, headings.STATION):
        return labelled[0]
    return _columns(cells, headings.STATION, "station")[0]


def _windows(rows: Rows, place: str, zone: ZoneInfo) -> list[MaintenanceWindow]:
    cells = rows.cells
    if cells.height > MAX_WINDOWS:
        raise InputError(f"has {cells.height:,} windows; the limit is {MAX_WINDOWS:,}")
    starts, untils = _columns(cells, _FROM, "from"), _columns(cells, _UNTIL, "until")
    if cells.is_empty():
        return []
    start, until = _bounds(rows, starts, untils, zone)
    stations = cells[place]
    for wrong, problem in (
        ((stations == "").to_numpy(), "has no station; write * for all of them"),
        (until <= start, "does not end after it begins; a date alone means its 00:00"),
    ):
        if wrong.any():
            raise InputError(f"line {rows.lines[wrong][0]} {problem}")

    kpi = headings.suited(cells.columns, headings.KPI)
    kpis = [None if name in ("", "*") else name for name in cells[kpi[0]]] if kpi else None
    columns = stations, start.tolist(), until.tolist(), kpis or [None] * cells.height
    return [MaintenanceWindow(*window) for window in zip(*columns, strict=True)]


def _columns(cells: pl.DataFrame, role: tuple[str, ...], name: str) -> list[str]:
    if found := headings.best(cells.columns, role):
        return found
    raise InputError(
        f"has no column called {name}, only {listed(cells.columns)}; "
        "its header should read station,from,until"
    )


def _times(cells: pl.DataFrame, columns: list[str]) -> pl.Series:
    """A bound is one column, or a date with the time of day beside it."""
    if len(columns) == 1:
        return cells[columns[0]]
    return find_time_columns(cells.select(columns), None).joined(cells)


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
