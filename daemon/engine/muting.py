"""Maintenance windows, and when they mute a series."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from glob import escape
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.models.runtime.arrays import Bools, Ints, Records, fields

Span: TypeAlias = tuple[int, int]

_STRETCH = fields(start="i8", until="i8", muted="?")  # of time, between two bounds of windows
_EVER = np.iinfo(np.int64)


class MaintenanceWindow(NamedTuple):
    station: str  # `*` stands for any run of characters
    start: int  # milliseconds since the epoch
    until: int  # the first instant that is no longer muted
    kpi: str | None = None  # None for all of them


class Schedule:
    """Looks windows up by series. Names match whatever their letter case."""

    def __init__(self, windows: Sequence[MaintenanceWindow] = ()) -> None:
        self._named: dict[str, list[MaintenanceWindow]] = defaultdict(list)
        for window in windows:
            self._named[window.station.casefold()].append(window)
        self._patterns = {name: re.compile(wildcard(name)) for name in self._named if "*" in name}
        self._stretches: Records = np.zeros(0, _STRETCH)  # the one that each series was last in

    def __bool__(self) -> bool:
        return bool(self._named)

    def spans(self, key: SeriesKey) -> list[Span]:
        """When the series is muted, in order. Windows that touch or overlap are one span."""
        if not self._named:
            return []
        station, kpi = (name.casefold() for name in key)
        names = {station, *(name for name, match in self._patterns.items() if match.match(station))}
        return merged(
            (window.start, window.until)
            for name in names
            for window in self._named.get(name, ())
            if window.kpi is None or window.kpi.casefold() == kpi
        )

    def make_room(self, capacity: int) -> None:
        """For `covers`, which several threads may then call with series of their own."""
        if self._named and len(self._stretches) < capacity:
            self._stretches = np.zeros(capacity, _STRETCH)

    def forget(self, series: Ints) -> None:
        """These numbers now stand for other series."""
        self._stretches[series[series < len(self._stretches)]] = np.zeros((), _STRETCH)

    def covers(self, rows: Records, key_of: Callable[[int], SeriesKey]) -> Bools:
        """Which rows are muted. A series is looked up only when it passes a window's bound."""
        if not self._named:
            return np.zeros(len(rows), np.bool_)
        series, times = rows["series"], rows["time"]
        stretches = self._stretches[series]
        muted: Bools = stretches["muted"].copy()
        passed = (times < stretches["start"]) | (times >= stretches["until"])
        for number in np.unique(series[passed]).tolist():
            bounds = np.array([_EVER.min, *chain(*self.spans(key_of(number))), _EVER.max])
            in_series = series == number
            after = bounds.searchsorted(times[in_series], "right")
            muted[in_series] = after % 2 == 0
            self._stretches[number] = bounds[after[-1] - 1], bounds[after[-1]], after[-1] % 2 == 0
        return muted


def wildcard(name: str) -> str:
    """As a regular expression. Only `*` is special: real names hold brackets and question marks."""
    return translate("*".join(map(escape, name.split("*"))))


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch or overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart
