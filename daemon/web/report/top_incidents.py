"""The incidents that a report lists, and counts of all the others."""

import heapq
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import SeriesKey, as_time
from gafcast.daemon.web import evidence
from gafcast.daemon.web.incidents import RANKS, merged, peak
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE, WEEK

MOST_INCIDENTS = 2000  # listed; events.jsonl has them all
ONSET_BINS = 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK, 30 * DAY  # ms, of a bar chart
MOST_BINS = 200  # so that a bar is a few pixels wide

_UNSIZED = {"silent": -1.0, "drift": -0.1}  # ranked like the loss of this share of the traffic


@dataclass(slots=True)
class ReportedIncident:
    events: list[Event]
    evidence: tuple[int, int] | None = None  # where in the file, and how many bytes
    until: int | None = None  # the replay's end, if it was still open then

    @property
    def key(self) -> SeriesKey:
        return self.events[0].station, self.events[0].kpi

    def weight(self) -> tuple[int, float]:
        """Its highest severity, then how long it lasted times the share of traffic that changed."""
        event, latest = peak(self.events), self.events[-1]
        lasted = (self.until or as_time(latest.time)) - as_time(latest.since)
        size = _UNSIZED.get(event.kind, 0.0) if event.size is None else event.size
        return RANKS[event.severity], lasted * min(abs(size) / max(1 + size, 1), 1)


class TopIncidents:
    """Their evidence waits in a file in `folder`. The counts are complete after `finish`."""

    def __init__(self, folder: Path) -> None:
        self.open: dict[str, ReportedIncident] = {}
        self.counts: Counter[SeriesKey] = Counter()  # of incidents of warning or worse
        self.begun: Counter[SeriesKey] = Counter()  # of all
        self._closed: list[ReportedIncident] = []  # the worst so far
        self._onsets: Counter[tuple[int, str]] = Counter()  # of all incidents, by bin and severity
        self._evidence = TemporaryFile(dir=folder)  # noqa: SIM115

    def add(self, event: Event, facts: dict[str, Any] | None) -> None:
        incident = self.open.setdefault(event.id, ReportedIncident([]))
        incident.events = merged(incident.events, [event])
        if facts:
            incident.evidence = self._evidence.tell(), self._evidence.write(evidence.pack(facts))
        if event.state == "close":
            self._count(self.open.pop(event.id))
            self._closed.append(incident)

    def trim(self, wanted: Container[str]) -> None:
        """Forget those that will not be listed. The `wanted` ids are listed first."""
        if len(self._closed) >= 2 * MOST_INCIDENTS:
            self._closed = _worst(self._closed, wanted)

    def finish(self, newest: int | None, wanted: Container[str]) -> list[ReportedIncident]:
        """Those to list, worst first. `newest` is the time of the replay's last sample."""
        for incident in self.open.values():
            incident.until = newest
            self._count(incident)
        listed = _worst([*self.open.values(), *self._closed], wanted)
        return sorted(listed, key=ReportedIncident.weight, reverse=True)

    def by_severity(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (_, severity), count in self._onsets.items():
            counts[severity] += count
        return counts

    def facts(self, start: int, size: int) -> dict[str, Any]:
        """What an incident's `evidence` points to."""
        self._evidence.seek(start)
        return evidence.unpack(self._evidence.read(size))

    def onsets(self, span: int) -> dict[str, Any]:
        """How many began in each bin of a chart that covers `span` milliseconds."""
        size = next((size for size in ONSET_BINS if span <= MOST_BINS * size), ONSET_BINS[-1])
        counts: Counter[tuple[int, str]] = Counter()
        for (start, severity), count in self._onsets.items():
            counts[start - start % size, severity] += count
        return {"bin": size, "counts": [(*place, count) for place, count in counts.items()]}

    def close(self) -> None:
        self._evidence.close()

    def _count(self, incident: ReportedIncident) -> None:
        event = peak(incident.events)
        since = as_time(event.since)
        self._onsets[since - since % ONSET_BINS[0], event.severity] += 1
        if event.details.get("scope") == "fleet":  # a station too may be named "*"
            return
        self.begun[incident.key] += 1
        if event.severity != "info":
            self.counts[incident.key] += 1


def _worst(incidents: list[ReportedIncident], wanted: Container[str]) -> list[ReportedIncident]:
    """Those still open are what the fleet table links to, so they too come first."""

    def priority(one: ReportedIncident) -> tuple[bool, bool, tuple[int, float]]:
        latest = one.events[-1]
        return (
            latest.id in wanted,
            latest.state != "close" and latest.severity != "info",
            one.weight(),
        )

    return heapq.nlargest(MOST_INCIDENTS, incidents, priority)
