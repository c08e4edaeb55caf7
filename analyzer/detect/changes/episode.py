"""A series' traffic incident: its record, and the notices that it gives."""

from enum import IntEnum
from typing import TypeAlias

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.changes import baseline
from gafcast.analyzer.detect.changes.baseline import BASELINE
from gafcast.analyzer.detect.lifecycle import INCIDENT, Transition
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import seldom, subroutine


class Fault(IntEnum):
    NONE = 0
    OUTAGE = 1
    DROP = 2
    SURGE = 3


class Grade(IntEnum):
    """The first two are followed but not reported, so that their ends are not changes either."""

    HARMLESS = 0
    ROUTINE = 1
    INFO = 2
    WARNING = 3
    CRITICAL = 4


EPISODE = fields(
    incident=INCIDENT,
    reference=BASELINE,  # what would be expected without it
    held="i8",  # ms since it opened, or last changed; for a former one, since it settled
    excused="i8",  # ms for which it passes for a routine
    size="f4",  # in level, of its largest sudden move; 0 for a slide
    noise="f4",  # before it
    tolerance="f4",  # the distance from the reference that counts as recovered
    gap="f4",  # see `severity.gap`; smoothed
    reported_gap="f4",
    changing="i4",  # samples in a row that call for another severity
    worse="u1",  # samples in a row that are far past the reported gap
    fault="u1",
    severity="u1",
    unseasoned="?",  # the reference was set at a time of day that had not been seen
)

# The row, the transition, the fault, its severity, since, expected and observed.
Report: TypeAlias = tuple[int, int, int, int, int, float, float]


@subroutine
def side(episode: Record) -> int:
    return 1 if episode.fault == Fault.SURGE.value else -1


@subroutine
def is_reported(episode: Record) -> bool:
    return bool(episode.fault and episode.severity >= Grade.INFO.value)


@seldom
def report(
    episode: Record,
    transition: Transition,
    observed: float,
    season: Record,
    at: int,
    reports: list[Report],
) -> None:
    """Those that close it leave it with no fault."""
    if is_reported(episode):
        expected = baseline.value(episode.reference, season)
        fault, severity, since = episode.fault, episode.severity, episode.incident.since
        reports.append((at, transition.value, fault, severity, since, expected, float(observed)))
    if transition.value >= Transition.RECOVERED.value:
        lifecycle.end(episode.incident, transition)
        episode.fault = Fault.NONE.value
