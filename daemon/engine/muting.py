"""Maintenance windows, and when they mute a series."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple, TypeAlias

from gafcast.daemon.engine.samples import SeriesKey

Span: TypeAlias = tuple[int, int]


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
        self._patterns = {name: _pattern(name) for name in self._named if "*" in name}

    def spans(self, key: SeriesKey) -> list[Span]:
        """When the series is muted, in order. Windows that touch or overlap are one span."""
        if not self._named:
            return []
        station, kpi = (name.casefold() for name in key)
        names = {station, *(name for name, match in self._patterns.items() if match.match(station))}
        spans: list[Span] = []
        for start, until in sorted(
            (window.start, window.until)
            for name in names
            for window in self._named.get(name, ())
            if window.kpi is None or window.kpi.casefold() == kpi
        ):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(until, spans[-1][1])
            else:
                spans.append((start, until))
        return spans


def _pattern(name: str) -> re.Pattern[str]:
    # Only `*` is special: real station names hold brackets and question marks.
    return re.compile(translate(re.sub(r"[\[?]", r"[\g<0>]", name)))
