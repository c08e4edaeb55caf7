"""How an incident's events are ranked and summed up, for the page and the report alike."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import polars as pl
from msgspec.structs import replace

from gafcast.analyzer.problems.records import Problem
from gafcast.daemon.engine.incidents import Event

RANKS = {"info": 1, "warning": 2, "critical": 3}
MOST_EVENTS = 50  # kept of an incident or a problem; one that keeps changing would grow without end

Told = TypeVar("Told", Event, Problem)

_TEXTS = ("id", "station", "kpi", "kind", "severity", "reason")
_FIGURES = ("size", "expected", "observed")


def priority(told: Event | Problem) -> tuple[bool, int, datetime, str]:
    """Sorts overviews so that the one to look at first comes last."""
    return told.state != "close", RANKS[told.severity], told.since, told.id


def peak(events: Iterable[Told]) -> Told:
    """The first at the highest severity."""
    return max(events, key=lambda event: RANKS[event.severity])


def overview(events: Sequence[Event]) -> Event:
    """An incident as one event: how it stands if open, and otherwise its peak and how it ended.

    A closing event alone would not do, since its figures are those of the recovery.
    """
    latest = events[-1]
    if latest.state != "close":
        return latest
    return replace(peak(events), state=latest.state, reason=latest.reason, time=latest.time)


def merged(earlier: list[Told], later: list[Told]) -> list[Told]:
    """In order of time: the first, and the latest others. What a crash repeats is kept once."""
    events = earlier + [event for event in later if event not in earlier]
    events.sort(key=lambda event: event.time)
    return events[:1] + events[1:][1 - MOST_EVENTS :]


def incident_table(overviews: Sequence[Event]) -> pl.DataFrame:
    """A row for each, with what lists are searched and sorted by. Times are in seconds."""
    columns = (
        *(pl.Series(n, [getattr(one, n) for one in overviews], pl.String) for n in _TEXTS),
        *(pl.Series(n, [getattr(one, n) for one in overviews], pl.Float64) for n in _FIGURES),
        pl.Series("since", [one.since.timestamp() for one in overviews], pl.Float64),
        pl.Series("time", [one.time.timestamp() for one in overviews], pl.Float64),
        pl.Series("open", [one.state != "close" for one in overviews], pl.Boolean),
        pl.Series(
            "of_fleet", [one.details.get("scope") == "fleet" for one in overviews], pl.Boolean
        ),
        pl.Series("rank", [RANKS[one.severity] for one in overviews], pl.Int8),
    )
    return pl.DataFrame(columns)
