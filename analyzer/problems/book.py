"""The open problems and incidents, and the edits that keep their indexes true."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from gafcast.analyzer.problems.cases import FLEET, Case, Incident, Nature
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.records import NETWORK, Group, ProblemIncident
from gafcast.analyzer.problems.severity import station_pages
from gafcast.analyzer.problems.topology import Topology, groups_of


class Book:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.cases: dict[str, Case] = {}
        self.incidents: dict[str, Incident] = {}
        self.changed: dict[str, Case] = {}  # since they were last published
        self.merged: list[tuple[Case, Case]] = []  # published ones, and where they went
        self.reindex()

    def reindex(self) -> None:
        self._at: dict[str, list[Case]] = defaultdict(list)  # by station
        self.wide = {case.id: case for case in self.cases.values() if not case.lone}
        for case in self.cases.values():
            for station in case.causes:
                self._at[station].append(case)
        self.down: Counter[Group] = Counter()  # stations with a strong incident
        self._strong: dict[str, int] = {}  # incidents, by station
        for incident in self.incidents.values():
            if incident.strong:
                self._count_strong(incident.event.station, 1)

    def cases_at(self, station: str) -> list[Case]:
        """The latest first."""
        cases = self._at.get(station, [])
        return sorted(cases, key=lambda c: (-c.onset, c.id)) if len(cases) > 1 else cases

    def scope_of(self, case: Case) -> Group:
        """The smallest group that holds all of it."""
        return self.topology.smallest(groups_of(case.labels))

    def begin(self, seed: str, nature: Nature, since: int, slot: int) -> Case:
        name = blake2b(f"{seed} {slot}".encode(), digest_size=8).hexdigest()
        case = self.cases[name] = Case(name, nature, since, since, {}, slot)
        return case

    def add_cause(self, case: Case, incident: Incident) -> None:
        event = incident.event
        station = event.station
        if station not in case.causes:
            self._share(case, self.topology.labels(station))
            case.causes[station] = []
            self._at[station].append(case)
            if station == FLEET:
                self.cover(case, NETWORK, self.topology.sizes[NETWORK])
            elif not case.lone:
                self.wide[case.id] = case
        case.active += not case.causes[station]
        case.causes[station].append(event.id)
        case.listed[event.id], incident.case = _listed(event, False), case.id
        self.review(case, incident)

    def add_effect(self, case: Case, incident: Incident) -> None:
        case.effects[incident.event.id], incident.case = _listed(incident.event, True), case.id

    def cover(self, case: Case, area: Group, stations: int) -> None:
        """The case is one of this whole area."""
        self._share(case, dict([area] if area != NETWORK else []))
        case.area, case.area_stations = area, max(case.area_stations, stations)
        self.wide[case.id] = self.changed[case.id] = case

    def review(self, case: Case, incident: Incident) -> None:
        """One of its causes has joined, changed or closed."""
        event = incident.event
        station, listed = event.station, case.listed[event.id]
        if listed.kind != event.kind or event.severity == "critical" != listed.severity:
            severity = "critical" if event.severity == "critical" else listed.severity
            case.listed[event.id] = replace(listed, kind=event.kind, severity=severity)
        case.kpis.add(event.kpi)
        case.kinds.add(event.kind)
        if incident.strong:
            case.strong.add(station)
        if incident.strong or event.severity == "critical" or station in case.paging:
            self._judge(case, station)
        self.changed[case.id] = case

    def close(self, event: IncidentEvent) -> None:
        incident = self.incidents.pop(event.id)
        station = incident.event.station
        if incident.strong:
            self._count_strong(station, -1)
        case = self.cases.get(incident.case or "")
        if case is None:
            return
        if event.id in case.effects:
            case.effects[event.id] = replace(case.effects[event.id], until=event.time)
            return
        case.listed[event.id] = replace(case.listed[event.id], until=event.time)
        case.causes[station].remove(event.id)
        case.ending = event.reason
        if station in case.paging:
            self._judge(case, station)
            self.changed[case.id] = case
        if not case.causes[station]:
            case.active -= 1
            self.changed[case.id] = case

    def withdraw(self, case: Case, incident: Incident) -> None:
        """It has a cause of its own after all."""
        station = incident.event.station
        del case.listed[incident.event.id]
        case.causes[station].remove(incident.event.id)
        case.active -= not case.causes[station]
        case.ending, incident.case, self.changed[case.id] = "moved", None, case
        self._judge(case, station)

    def strengthen(self, incident: Incident) -> bool:
        """Whether that is news."""
        if incident.strong:
            return False
        incident.strong = True
        self._count_strong(incident.event.station, 1)
        return True

    def _count_strong(self, station: str, change: int) -> None:
        before = self._strong.pop(station, 0)
        if before + change:
            self._strong[station] = before + change
        if not (before and before + change):
            for group in groups_of(self.topology.labels(station)):
                self.down[group] += change

    def merge(self, case: Case, other: Case) -> None:
        """They have one cause. An older case that only now took part does not date it."""
        if case.lone and other.causes.keys() == case.causes.keys():
            case.since = min(case.since, other.since)
        else:
            case.since = min(_began(case), _began(other))
        case.onset, case.touched = max(case.onset, other.onset), max(case.touched, other.touched)
        self._share(case, other.labels)
        for station, ids in other.causes.items():
            shared = station in case.causes
            if not shared:
                case.causes[station] = []
                self._at[station].append(case)
            case.active += bool(ids) and not case.causes[station]
            case.causes[station] += ids
            if shared:
                self._judge(case, station)
        case.listed |= other.listed
        case.losses += other.losses
        for part in ("strong", "paging", "neighbours", "kpis", "kinds"):
            getattr(case, part).update(getattr(other, part))
        case.area = case.area or other.area
        case.area_stations = max(case.area_stations, other.area_stations)
        if not case.lone:
            self.wide[case.id] = case
        self._replace(other, case)

    def explain(self, case: Case, other: Case) -> None:
        """The other's incidents are effects of this case."""
        case.effects |= {name: replace(one, effect=True) for name, one in other.listed.items()}
        self._replace(other, case)

    def remove(self, case: Case) -> None:
        for index in (self.cases, self.wide, self.changed):
            index.pop(case.id, None)
        for station in case.causes:
            others = self._at[station] = [c for c in self._at[station] if c is not case]
            if not others:
                del self._at[station]
        self._point(case.effects, None)

    def dump(self) -> Any:
        state = list(self.cases.values()), list(self.incidents.values())
        return msgspec.to_builtins(state)

    def restore(self, dumped: Any) -> None:
        cases, incidents = msgspec.convert(dumped, tuple[list[Case], list[Incident]])
        self.cases = {case.id: case for case in cases}
        self.incidents = {incident.event.id: incident for incident in incidents}
        self.reindex()

    def _replace(self, old: Case, new: Case) -> None:
        self.remove(old)
        new.effects |= old.effects
        self._point([*old.listed, *old.effects], new.id)
        self.changed[new.id] = new
        if old.highest:
            self.merged.append((old, new))

    def _point(self, ids: Iterable[str], case: str | None) -> None:
        for name in ids:
            if incident := self.incidents.get(name):
                incident.case = case

    def _judge(self, case: Case, station: str) -> None:
        incidents = [self.incidents[name] for name in case.causes[station]]
        if station_pages(incidents, len(self.topology.kpis.get(station, ()))):
            case.paging.add(station)
            case.strong.add(station)
        else:
            case.paging.discard(station)

    @staticmethod
    def _share(case: Case, labels: Mapping[str, str]) -> None:
        if not (case.causes or case.area):
            case.labels = dict(labels)
        elif case.labels:
            case.labels = {k: v for k, v in case.labels.items() if labels.get(k) == v}


def _began(case: Case) -> int:
    return case.onset if case.lone else case.since


def _listed(event: IncidentEvent, effect: bool) -> ProblemIncident:
    return ProblemIncident(
        event.id, event.station, event.kpi, event.kind, event.severity, event.since, None, effect
    )
