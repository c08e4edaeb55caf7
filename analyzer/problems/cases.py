"""An open problem, as the stage keeps it. Times are milliseconds since the epoch."""

from typing import Literal, TypeAlias

import msgspec

from gafcast.analyzer.detect.notices import Kind, Severity
from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.records import Ending, Group, ProblemIncident

# Stations are grouped only with others whose trouble is of the same nature.
Nature: TypeAlias = Literal["loss", "surge", "silence", "drift"]

FLEET = ""  # the station of an incident of the whole fleet


class PooledLoss(msgspec.Struct, frozen=True, gc=False):
    """One KPI of an area is down, all of its stations taken together."""

    group: Group
    kpi: str
    since: int
    share: float  # that is lost
    usual: float  # the area's sum
    stations: int
    ending: Ending | None = None


class Incident(msgspec.Struct, gc=False):
    """An open one."""

    event: IncidentEvent  # the latest
    case: str | None = None  # None where it is too slight, or outlasted the problem that it was in
    strong: bool = False  # chance seldom gives the like
    asleep: bool = False  # its traffic has been far under normal for long
    over: bool = False  # it was told late, with its end


class Case(msgspec.Struct, gc=False):
    id: str
    nature: Nature
    since: int
    onset: int  # when the latest of its causes began
    labels: dict[str, str]  # that all of its stations share
    touched: int  # the slot in which it last had an onset

    # The ids of the open incidents that hold it open, at every station that has had one.
    causes: dict[str, list[str]] = {}
    active: int = 0  # stations that have one now
    strong: set[str] = set()  # stations
    paging: set[str] = set()  # stations, now
    losses: list[PooledLoss] = []  # these hold it open too
    area: Group | None = None  # where a pooled loss, or the fleet's drift, was found
    area_stations: int = 0

    listed: dict[str, ProblemIncident] = {}  # its causes, by id
    effects: dict[str, ProblemIncident] = {}
    neighbours: set[str] = set()  # stations that took its traffic
    kpis: set[str] = set()
    kinds: set[Kind] = set()
    sleeping: bool = False  # its traffic has been asleep while its users stayed
    worst: str = ""  # what was seen at its widest, for the summary of its end
    highest: Severity | None = None  # that it has been published with
    held_until: int = 0  # slot; nothing else holds it open
    ending: Ending | None = None  # of the cause that closed last

    @property
    def stations(self) -> int:
        """At its widest."""
        return max(len(self.causes), self.area_stations)

    @property
    def lone(self) -> bool:
        return self.area is None and len(self.causes) == 1

    @property
    def is_strong(self) -> bool:
        return len(self.strong) >= tuning.STRONG_STATIONS * self.stations

    @property
    def is_down(self) -> bool:
        """Whether most of its stations are out now, so that one more is no news."""
        out = self.active if self.nature == "silence" else len(self.paging)
        return out >= tuning.MAJORITY * self.stations

    def began_with(self, since: int, onset: int, together: int) -> bool:
        """Within a limit, or the onsets of a busy network would chain for ever."""
        if self.lone:
            return self.onset - together <= onset and since <= self.onset + together
        last = min(self.onset + together, self.since + tuning.RAGGED * together)
        return self.since - together <= onset and since <= last


def nature_of(event: IncidentEvent) -> Nature | None:
    """None for an incident that is no problem by itself."""
    if event.severity == "info":
        return None
    if event.kind == "silent":
        return "silence"
    if event.kind in ("drift", "shift"):
        return "drift" if event.kind == "drift" else None
    more_traffic = event.kind == "surge" and event.volume and event.severity != "critical"
    return "surge" if more_traffic else "loss"
