"""What is kept and shown of a problem, for the page and the report alike."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from gafcast.analyzer.problems.records import Problem, ProblemIncident, ProblemUpdate
from gafcast.daemon.web.incidents import RANKS, merged, peak

UPDATE_BYTES = 8000  # in memory, roughly, with its list of ids
INCIDENT_BYTES = 200
MOST_CORNERS = 400  # of the chart of affected stations: about two pixels each


class ProblemRecord(msgspec.Struct, frozen=True):
    """A problem's updates so far, and all its incidents as of the latest."""

    updates: list[Problem]
    incidents: Sequence[ProblemIncident]
    version: int = 1

    @classmethod
    def of(cls, update: ProblemUpdate) -> Self:
        return cls([update.problem], list(update.incidents))

    @property
    def id(self) -> str:
        return self.updates[0].id

    def size(self) -> int:
        return UPDATE_BYTES * len(self.updates) + INCIDENT_BYTES * len(self.incidents)

    def followed_by(self, later: Self) -> Self:
        newer = later if later.updates[-1].time >= self.updates[-1].time else self
        return type(self)(merged(self.updates, later.updates), newer.incidents)

    def overview(self) -> Problem:
        """How it stands, or if it has closed, how it ended at its highest severity."""
        latest = self.updates[-1]
        if latest.state != "close":
            return latest
        return replace(latest, severity=peak(self.updates).severity)

    def example(self) -> ProblemIncident | None:
        """The incident to explain it by: the worst of the cause, with a sample to show if any."""
        return max(
            self.incidents,
            key=lambda one: (not one.effect, one.kind != "silent", RANKS[one.severity]),
            default=None,
        )

    def shown(self, start: int = 0, stop: int | None = None) -> dict[str, Any]:
        """As the API gives it, with these of its incidents."""
        example, listed = self.example(), self.incidents[start:stop]
        return {
            "problem": replace(self.overview(), incidents=[one.id for one in listed]),
            "updates": [replace(update, incidents=[]) for update in self.updates],
            "total": len(self.incidents),
            "incidents": [asdict(one) for one in listed],
            "example": example and example.id,
            "affected": _affected(self.incidents),
        }


def _affected(incidents: Sequence[ProblemIncident]) -> dict[str, list[int]]:
    """How many stations had an incident of the cause open, from each `time` on."""
    ever = np.iinfo(np.int64).max
    starts, ends, station = list[int](), list[int](), None
    for one in sorted((i for i in incidents if not i.effect), key=lambda i: (i.station, i.since)):
        until = ever if one.until is None else one.until
        if one.station == station and one.since <= ends[-1]:  # another KPI of the same station
            ends[-1] = max(ends[-1], until)
        else:
            starts.append(one.since)
            ends.append(until)
        station = one.station
    times = np.setdiff1d(starts + ends, [ever]).astype(np.int64)
    if len(times) > MOST_CORNERS:
        times = times[np.linspace(0, len(times) - 1, MOST_CORNERS).astype(int)]
    begun, ended = (np.searchsorted(np.sort(bounds), times, "right") for bounds in (starts, ends))
    return {"time": times.tolist(), "stations": (begun - ended).tolist()}
