"""Chooses which stretches of which series a report has room for."""

from typing import NamedTuple

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.muting import merged
from gafcast.daemon.engine.samples import as_time

LEAD_STEPS = 240  # shown before an incident: half a day at 3 minutes, enough to see what is normal
TAIL_STEPS = 120  # and after it
LONGEST_STEPS = 720  # of the incident itself; a longer one is shown from its start
INCIDENT_SHARE = 0.7  # of the room; the rest is for the worst series

Span = tuple[int, int]  # first and last time


class Extent(NamedTuple):
    """How much there is of a series."""

    first: int
    last: int
    step: int
    entries: int

    def within(self, spans: list[Span]) -> int:
        """At most how many entries these spans hold."""
        return min(sum((last - first) // self.step + 1 for first, last in spans), self.entries)


def choose(
    extents: dict[int, Extent], incidents: list[tuple[int, Event]], room: int, window: int
) -> dict[int, list[Span]]:
    """Sorted, separate spans by series, of at most `room` entries. Both inputs are worst first."""
    chosen: dict[int, list[Span]] = {}
    used = 0

    def add(series: int, first: int, last: int, limit: float) -> bool:
        nonlocal used
        extent, before = extents[series], chosen.get(series, [])
        span = max(first, extent.first), min(last, extent.last)
        after = merged([*before, span]) if span[0] <= span[1] else before
        cost = extent.within(after) - extent.within(before)
        if used + cost > limit or not after:
            return False
        chosen[series], used = after, used + cost
        return True

    for series, event in incidents:
        extent = extents[series]
        since = as_time(event.since)
        until = as_time(event.time) if event.state == "close" else extent.last
        until = min(until, since + LONGEST_STEPS * extent.step)
        first = since - (LEAD_STEPS + window) * extent.step
        add(series, first, until + TAIL_STEPS * extent.step, INCIDENT_SHARE * room)

    for place, (series, extent) in enumerate(extents.items(), 1):
        if not add(series, extent.first, extent.last, room):
            # Its newest part, leaving as much for those after it.
            steps = (room - used) // (2 if place < len(extents) else 1) - 1
            if steps < LEAD_STEPS + window:
                break
            add(series, extent.last - steps * extent.step, extent.last, room)
    return chosen
