"""How an incident's events are ranked and summed up, for the page and the report alike."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from gafcast.daemon.engine.incidents import Event

RANKS = {"info": 1, "warning": 2, "critical": 3}
MOST_EVENTS = 50  # kept of an incident; one that keeps changing would grow without end


def priority(incident: Event) -> tuple[bool, int, datetime]:
    """Sorts overviews so that the one to look at first comes last."""
    return incident.state != "close", RANKS[incident.severity], incident.since


def peak(events: Iterable[Event]) -> Event:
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


def trimmed(events: list[Event]) -> list[Event]:
    """The first event, and the latest others."""
    return events[:1] + events[1:][1 - MOST_EVENTS :]
