"""Turns each slot's incidents and pooled losses into problems."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from gafcast.analyzer.problems import tickets, tuning
from gafcast.analyzer.problems.book import Book
from gafcast.analyzer.problems.cases import FLEET, Case, Incident, Nature, PooledLoss, nature_of
from gafcast.analyzer.problems.chance import OnsetRate
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.records import NETWORK, Group, ProblemUpdate
from gafcast.analyzer.problems.scope import Scopes
from gafcast.analyzer.problems.severity import is_main, is_strong
from gafcast.analyzer.problems.topology import Topology, groups_of
from gafcast.models.runtime.durations import DAY


class _Memory(msgspec.Struct):
    rates: dict[Nature, OnsetRate] = {}
    closed: list[str] = []  # incidents, the oldest first
    disturbed: dict[str, int] = {}  # by station: when its last strong change of traffic ended


class Grouping:
    def __init__(self, topology: Topology, step: int) -> None:
        self.book, self._topology, self._step = Book(topology), topology, step
        self._together = max(
            min(tuning.TOGETHER_STEPS * step, tuning.TOGETHER_MOST),
            tuning.TOGETHER_LEAST_STEPS * step,
        )
        self._slot = 0
        self._fresh: dict[str, Case] = {}  # with an onset in this slot
        self._adopt(_Memory())

    def judge(
        self,
        slot: int,
        events: Sequence[IncidentEvent],
        asleep: Iterable[tuple[str, str]] = (),
        losses: Sequence[PooledLoss] = (),
    ) -> list[ProblemUpdate]:
        """One slot. Within an incident, events are in order."""
        book, self._slot, time = self.book, slot, slot * self._step
        updates, closes = self._release(slot) if self._held or book.wide else [], {}
        for event in events:
            time = max(time, min(event.time, (slot + 1) * self._step - 1))
            if event.state == "close":
                closes[event.id] = event
        for event in events:
            if event.state != "close" and event.id not in self._closed:
                self._take(event, event.id in closes)
        for station, kpi in asleep:
            self._fall_asleep(station, kpi)
        if self._fresh:
            self._group()
        if losses:
            self._take_losses(losses)

        if closes:  # one that was over when it was told still opens before it closes
            brief = [c for c in book.changed.values() if not c.highest]
            updates += [tickets.publish(book, case, time) for case in _in_order(brief)]
            for event in closes.values():
                self._close(event)
            self._hold()
        updates += [tickets.publish(book, case, time) for case in _in_order(book.changed.values())]
        if book.merged:
            updates += tickets.mergers(book, time)
        return updates

    def dump(self) -> Any:
        self._memory.closed = list(self._closing_order)
        return {"book": self.book.dump(), "memory": msgspec.to_builtins(self._memory)}

    def restore(self, dumped: Any) -> None:
        self.book.restore(dumped["book"])
        self._adopt(msgspec.convert(dumped["memory"], _Memory))

    def _adopt(self, memory: _Memory) -> None:
        self._memory, self._young = memory, dict(self.book.cases)
        self._held = {name: case for name, case in self.book.cases.items() if case.held_until}
        self._closed, self._closing_order = set(memory.closed), deque(memory.closed)
        self._shifts: dict[str, dict[str, Incident]] = {}  # by station, then id
        self._drops: dict[tuple[str, str], Incident] = {}  # by series
        for incident in self.book.incidents.values():
            self._index(incident)

    # ---- At one station ----

    def _take(self, event: IncidentEvent, over: bool) -> None:
        book, nature = self.book, nature_of(event)
        kpis = len(self._topology.kpis.get(event.station, ()))
        strong = nature is not None and is_strong(event, kpis)
        incident = book.incidents.get(event.id)
        if incident is None:
            incident = book.incidents[event.id] = Incident(event, over=over)
            self._index(incident)
            if strong:
                book.strengthen(incident)
            self._place(incident, nature, event.since)
        elif event.time >= incident.event.time and event != incident.event:  # or it is a repeat
            critical = event.severity == "critical" != incident.event.severity
            out = event.kind == "outage" != incident.event.kind
            incident.event = event
            self._index(incident)
            self._revise(incident, strong and (book.strengthen(incident) or out), critical)

    def _revise(self, incident: Incident, new_onset: bool, escalated: bool) -> None:
        """A drop that becomes an outage has a new onset, which other stations may share."""
        book, event = self.book, incident.event
        nature, onset = nature_of(event), max(event.since, event.time - self._step)
        case = book.cases.get(incident.case or "")
        if case and event.id in case.listed and escalated and self._is_apart(case, onset):
            book.withdraw(case, incident)
            self._place(incident, nature, onset)
        elif case and event.id in case.listed:
            book.review(case, incident)
            later = escalated and not case.began_with(onset, onset, self._together)
            if case.lone and (new_onset or later):
                self._renew(case, nature, onset)
        elif new_onset or escalated:  # it may page now, so it is no longer a mere effect
            if case:
                del case.effects[event.id]
            incident.case = None
            self._place(incident, nature, onset)

    def _is_apart(self, case: Case, onset: int) -> bool:
        """An area's warnings must not hide the page of a station that fails later."""
        return not (case.lone or case.is_strong or case.began_with(onset, onset, self._together))

    def _index(self, incident: Incident) -> None:
        event = incident.event
        if event.kind == "shift":
            self._shifts.setdefault(event.station, {})[event.id] = incident
        elif event.kind == "drop" and event.severity != "info":
            self._drops[event.station, event.kpi] = incident

    def _place(self, incident: Incident, nature: Nature | None, onset: int) -> None:
        book, event = self.book, incident.event
        cases = book.cases_at(event.station)
        if nature is None or (nature == "drift" and event.station != FLEET):
            traffic = [case for case in cases if case.nature in ("loss", "surge")]
            if traffic and event.kind != "clock":
                self._add_effect(traffic[0], incident)
                return
            # A drift shows days after an outage has left the window.
            if nature is None or event.since < self._memory.disturbed.get(event.station, 0) + DAY:
                return

        for case in cases:
            if (
                case.began_with(onset, onset, self._together)
                and (case.nature == "drift") == (nature == "drift")
                and (case.lone or not incident.strong or case.is_strong)
                and (case.lone or case.nature == nature or not incident.strong)
            ):
                first = incident.strong and event.station not in case.strong
                book.add_cause(case, incident)
                case.since = min(case.since, event.since)
                if case.lone and (first or (nature == "loss" and case.nature == "surge")):
                    self._renew(case, nature, onset)
                return
        case = book.begin(event.id, nature, event.since, self._slot)
        book.add_cause(case, incident)
        self._renew(case, nature, onset)
        # A shift is told at the first odd sample, and so before the incident that it goes with.
        for shift in self._shifts.get(event.station, {}).values():
            if shift.case is None and shift.event.time >= onset - self._step:
                book.add_effect(case, shift)

    def _renew(self, case: Case, nature: Nature | None, onset: int) -> None:
        case.nature, case.onset, case.touched = nature or case.nature, onset, self._slot
        self._fresh[case.id] = self._young[case.id] = case

    def _add_effect(self, case: Case, incident: Incident) -> None:
        self.book.add_effect(case, incident)
        if self._is_young(case) and case.active:  # later ones wait for its next update
            self.book.changed[case.id] = case

    def _fall_asleep(self, station: str, kpi: str) -> None:
        incident = self._drops.get((station, kpi))
        if incident and not incident.asleep:
            incident.asleep = True
            self.book.strengthen(incident)
            self._revise(incident, new_onset=False, escalated=True)

    def _close(self, event: IncidentEvent) -> None:
        if incident := self.book.incidents.get(event.id):
            station = event.station
            if incident.strong and event.kind != "silent":
                self._memory.disturbed[station] = event.time
            self._shifts.get(station, {}).pop(event.id, None)
            if self._drops.get((station, event.kpi)) is incident:
                del self._drops[station, event.kpi]
            self.book.close(event)
        if event.id not in self._closed:
            self._closed.add(event.id)
            self._closing_order.append(event.id)
            if len(self._closing_order) > tuning.REMEMBERED_CLOSES:
                self._closed.remove(self._closing_order.popleft())

    def _hold(self) -> None:
        for case in list(self.book.changed.values()):
            if case.lone and not (case.active or case.strong) and case.ending == "recovered":
                (station,) = case.causes
                if len(self._topology.kpis.get(station, ())) >= tuning.HOLD_KPIS:
                    case.held_until, self._held[case.id] = self._slot + tuning.HOLD_SLOTS, case
                    del self.book.changed[case.id]

    def _release(self, slot: int) -> list[ProblemUpdate]:
        """Close the problems whose time ran out before this slot."""
        book, updates = self.book, []
        due = [(case.held_until, case) for case in self._held.values() if case.held_until < slot]
        for case in book.wide.values():
            # A pool that is muted or silent is not judged, and would never end its loss.
            if case.losses and (last := self._settles(case)) < slot:
                case.losses, case.ending = [], "new_normal"
                due.append((last, case))
        for last, case in sorted(due, key=lambda one: (one[0], one[1].id)):
            case.held_until = 0
            self._held.pop(case.id, None)
            if case.id in book.cases and not (case.active or case.losses):
                updates.append(tickets.publish(book, case, last * self._step))
        return updates

    def _settles(self, case: Case) -> int:
        since = max(loss.since for loss in case.losses)
        return (since + tuning.POOL_SETTLES) // self._step + tuning.POOL_SAMPLES + 1

    # ---- Across stations ----

    def _group(self) -> None:
        cases = self.book.cases
        self._young = {k: c for k, c in self._young.items() if k in cases and self._is_young(c)}
        by_nature: dict[Nature, list[Case]] = defaultdict(list)
        for case in sorted(self._fresh.values(), key=lambda case: (case.onset, case.id)):
            by_nature[case.nature].append(case)
        for nature, fresh in by_nature.items():
            self._group_nature(nature, fresh)

        self._fresh = {name: case for name, case in self._fresh.items() if name in cases}
        wide = self._wide_by_scope()
        for case in _in_order(self._fresh.values()):
            if case.id in cases and not (wide and self._join_wider(case, wide)) and case.lone:
                self._join_station(case)
        if wide and self._fresh.keys() & self.book.wide.keys():  # it may hold earlier ones now
            for case in _in_order(self._young.values()):
                if case.id in cases and not case.lone:
                    self._join_wider(case, wide)
        if len(self._young) > 1:
            self._join_neighbours()
        self._fresh = {}

    def _group_nature(self, nature: Nature, fresh: list[Case]) -> None:
        topology, cases, together = self._topology, self.book.cases, self._together
        stations = max(topology.sizes[NETWORK], 1)
        rate = self._memory.rates.get(nature) or OnsetRate.guess(
            self._slot, self._step, topology.series / stations
        )
        strong = sum([bool(case.strong) for case in fresh])
        for wave in _waves(fresh, together) if len(self._young) > 1 else ():
            first, last = wave[0].onset, wave[-1].onset
            while wave:  # what was joined may be part of something wider still
                near = [
                    case
                    for case in self._young.values()
                    if case.nature == nature and case.id in cases and not case.area
                    if case.began_with(first, last, together)
                ]
                if len(near) < 2:
                    break
                chance = rate.chance(self._step, together)
                joint = Scopes(topology, self.book.down, chance).joint(near, wave)
                wave = [self._merge(parts) for parts in joint]
        rate.count(self._slot, self._step, (len(fresh) - strong) / stations, strong / stations)
        self._memory.rates[nature] = rate

    def _merge(self, parts: Sequence[Case]) -> Case:
        """The id that people already know lives on."""
        case, *others = sorted(
            parts,
            key=lambda c: (c.highest != "critical", not c.highest, -c.stations, c.since, c.id),
        )
        for other in others:
            self.book.merge(case, other)
        self._fresh[case.id] = self._young[case.id] = case
        return case

    def _wide_by_scope(self) -> dict[Group, list[Case]]:
        """The problems that affect most of their scope."""
        found: dict[Group, list[Case]] = {}
        for case in _in_order(self.book.wide.values()):
            scope = self.book.scope_of(case)
            if case.area or case.stations >= tuning.MAJORITY * self._topology.sizes[scope]:
                found.setdefault(scope, []).append(case)
        return found

    def _join_wider(self, case: Case, wide: dict[Group, list[Case]]) -> bool:
        """A problem of a whole scope takes in what else befalls it, short of a worse fault."""
        book = self.book
        for group in groups_of(case.labels):
            for wider in wide.get(group, ()):
                if wider is case or wider.id not in book.cases:
                    continue
                together = wider.began_with(case.onset, case.onset, self._together)
                alike = wider.nature == case.nature
                if not case.lone and book.scope_of(case) == group:
                    blind = {wider.nature, case.nature} == {"loss", "silence"}
                    lasting = wider.is_down or group != NETWORK
                    joins = (alike and lasting) or (together and (alike or blind))
                elif case.strong:
                    joins = alike and (wider.is_down or (together and wider.is_strong))
                else:
                    joins = alike and together
                if joins:
                    self._merge([wider, case])
                    return True
                if alike and case.lone and not (case.strong or case.highest):
                    book.explain(wider, case)
                    return True
        return False

    def _join_station(self, case: Case) -> None:
        """Someone is looking at this station already. Only what may page is told apart."""
        book, (station,) = self.book, case.causes
        if case.highest:
            return
        incidents = [book.incidents[name] for name in case.causes[station]]
        pages = bool(case.paging) or any(i.strong and is_main(i.event) for i in incidents)
        for other in book.cases_at(station):
            if (
                other is case
                or (other.nature == "drift") != (case.nature == "drift")
                or not (other.causes[station] or other.lone)
            ):
                continue
            if other.lone and bool(other.paging) == pages:
                onset, touched = other.onset, other.touched
                book.merge(other, case)
                other.onset, other.touched = onset, touched
                return
            if not pages:
                book.explain(other, case)
                return

    def _join_neighbours(self) -> None:
        """A surge beside an outage, and as it begins, is the outage's traffic."""
        book, sizes = self.book, self._topology.sizes
        young = [case for case in self._young.values() if case.id in book.cases]
        surges = [case for case in young if case.nature == "surge"]
        beside: dict[Group, list[Case]] = {}
        for case in (
            _in_order(c for c in young if c.strong and c.nature == "loss") if surges else ()
        ):
            around = [group for group in groups_of(case.labels) if sizes[group] > case.stations]
            nearest = self._topology.smallest(around) if around else NETWORK
            for group in around:
                close = sizes[group] <= tuning.NEIGHBOURHOOD * case.stations
                if (
                    close and (group != NETWORK or nearest == NETWORK)
                ) or group == nearest != NETWORK:
                    beside.setdefault(group, []).append(case)
        for surge in _in_order(surges) if beside else ():
            near = sorted(
                (g for g in groups_of(surge.labels) if g in beside), key=sizes.__getitem__
            )
            for outage in (case for group in near for case in beside[group]):
                if outage.since - self._step <= surge.since <= outage.onset + self._together:
                    outage.neighbours.update(surge.causes.keys() - outage.causes.keys())
                    book.explain(outage, surge)
                    break

    def _is_young(self, case: Case) -> bool:
        return self._slot - case.touched <= tuning.YOUNG_SLOTS

    # ---- Pooled losses ----

    def _take_losses(self, losses: Sequence[PooledLoss]) -> None:
        book = self.book
        for loss in (loss for loss in losses if loss.ending):
            for case in book.wide.values():
                left = [x for x in case.losses if (x.group, x.kpi) != (loss.group, loss.kpi)]
                if len(left) < len(case.losses):
                    case.losses, case.ending, book.changed[case.id] = left, loss.ending, case
        # The area that explains most goes first, and accounts for those that only overlap it.
        begun = [loss for loss in losses if not loss.ending]
        for loss in sorted(begun, key=lambda x: (-(x.share**2) * x.stations, x.group, x.kpi)):
            if not self._is_explained(loss):
                self._open_loss(loss)
        self._fresh = {}

    def _is_explained(self, loss: PooledLoss) -> bool:
        """Whether stations that are in other problems account for half of it."""
        lost = float(self.book.down[loss.group])
        for case in self.book.wide.values():
            if case.nature == "loss" and case.losses and case.area and case.area != loss.group:
                share = max(other.share for other in case.losses)
                lost += share * self._topology.overlap(case.area, loss.group)
        return lost >= loss.share * loss.stations / 2

    def _open_loss(self, loss: PooledLoss) -> None:
        book = self.book
        case = book.begin(repr((loss.group, loss.kpi)), "loss", loss.since, self._slot)
        book.cover(case, loss.group, loss.stations)
        case.losses, case.kpis, case.kinds = [loss], {loss.kpi}, {"drop"}
        inside = [
            other
            for other in (self._young | book.wide).values()
            if other is not case and other.id in book.cases and other.nature == "loss"
            if loss.group in groups_of(other.labels)
            if other.area == loss.group
            or (
                other.began_with(loss.since, loss.since, self._together)
                and (not other.paging or (not other.lone and book.scope_of(other) == loss.group))
            )
        ]
        self._merge([case, *inside]).area = loss.group


def _waves(fresh: list[Case], together: int) -> Iterator[list[Case]]:
    """Cases in order of onset, cut into runs that began together."""
    start = 0
    for at, case in enumerate(fresh):
        if case.onset - fresh[start].onset > together:
            yield fresh[start:at]
            start = at
    yield fresh[start:]


def _in_order(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (case.since, case.id))
