"""The network stage: digests in, problems out. It does no I/O and reads no clock."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gafcast.analyzer.detect.drift.fleet import FleetDrift
from gafcast.analyzer.detect.lifecycle import Transition
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.silence import silence_notice
from gafcast.analyzer.problems import tickets, tuning
from gafcast.analyzer.problems.backlog import Backlog
from gafcast.analyzer.problems.clocks import Clocks
from gafcast.analyzer.problems.digest import LAST_SLOT, Digest, IncidentEvent
from gafcast.analyzer.problems.grouping import Grouping
from gafcast.analyzer.problems.records import Inventory, Problem, ProblemUpdate
from gafcast.analyzer.problems.series import AllSeries, Found
from gafcast.analyzer.problems.topology import Topology
from gafcast.daemon.engine.incidents import Event, Incidents
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.network.digester import without_words
from gafcast.models.runtime.durations import DAY


class NetworkOutput(NamedTuple):
    problems: list[ProblemUpdate]
    events: list[Event]  # that no one engine can judge


class _Position(msgspec.Struct):
    judged: int = 0  # slot
    swept: int = 0  # day
    model: str = ""
    clocks: Clocks = msgspec.field(default_factory=Clocks)
    learning: dict[int, bool] = {}  # by partition
    history: int = 0  # the last slot that a first start only learned from
    untold: set[str] = set()  # problems and incidents that opened in that history


class NetworkStage:
    """A slot is judged once, when every partition has passed it, so neither the cut into digests
    nor their order matters. Series that stop for `evict_after` are forgotten."""

    def __init__(
        self,
        step: int,
        inventory: Inventory,
        evict_after: int | None = None,
        warnings_per_week: float = tuning.DEFAULT_WARNINGS,
    ) -> None:
        self._step, self._evict_after = step, evict_after
        self._at = _Position()
        self._backlog = Backlog(step)
        self._series = AllSeries(inventory, step, warnings_per_week)
        self._topology = Topology(inventory)
        self._grouping = Grouping(self._topology, step)
        self._drift, self._incidents = FleetDrift(), Incidents()
        self._incidents.inventory = inventory

    def take(self, digest: Digest) -> NetworkOutput:
        at, backlog = self._at, self._backlog
        at.clocks.hear(digest)
        at.learning[digest.partition] = digest.learning
        if digest.learning:
            at.history = max(at.history, digest.clock // self._step)

        partitions = self._series.partitions(len(at.clocks.partitions))
        late = backlog.add(digest, self._series, at.judged, at.clocks.now)
        partitions["series"][digest.partition] = digest.series
        if digest.rows:
            partitions["lateness"][digest.partition] = late
        if digest.active is not None:
            self._reconcile(digest, digest.active)
        output = NetworkOutput([], self._take_drift(digest))
        return self._advance((at.clocks.complete + 1) // self._step - 1, output)

    def finish(self) -> NetworkOutput:
        """The input has ended, so the last slots are complete."""
        return self._advance(self._backlog.last_slot(), NetworkOutput([], []))

    def active(self) -> list[ProblemUpdate]:
        book, time = self._grouping.book, self._at.judged * self._step
        told = (case for case in book.cases.values() if case.id not in self._at.untold)
        return [tickets.describe(book, case, time) for case in told]

    def incidents(self) -> list[Event]:
        return [event for event in self._incidents.active() if event.id not in self._at.untold]

    def use_inventory(self, inventory: Inventory) -> None:
        """Open problems keep the labels that they were grouped by."""
        self._incidents.inventory = inventory
        self._series.use_inventory(inventory)
        self._topology.use_inventory(inventory)
        self._grouping.book.reindex()

    def mute(self, windows: Sequence[MaintenanceWindow]) -> None:
        self._incidents.mute(windows)

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        (series, arrays), (backlog, more) = self._series.dump(), self._backlog.dump()
        facts = {
            "position": msgspec.to_builtins(self._at, str_keys=True),
            "series": series,
            "backlog": backlog,
            "grouping": self._grouping.dump(),
            "drift": self._drift.dump(),
            "incidents": self._incidents.dump(),
        }
        return facts, arrays | more

    def restore(self, facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Into a new stage."""
        self._at = msgspec.convert(facts["position"], _Position, str_keys=True)
        self._series.restore(facts["series"], arrays)
        self._backlog.restore(facts["backlog"], arrays)
        for series in np.flatnonzero(self._series.tables.series["last"]).tolist():
            self._topology.add(*self._key(series))
        self._grouping.restore(facts["grouping"])
        self._drift.restore(facts["drift"])
        self._incidents.restore(facts["incidents"])

    def _take_drift(self, digest: Digest) -> list[Event]:
        """Gives the ends of the fleet's incidents that more than one partition had in format 1."""
        at, ended = self._at, []
        if digest.legacy:
            (learned, incidents), theirs = digest.legacy, Incidents()
            for incident in incidents:
                incident["event"]["details"]["scope"] = "fleet"
            theirs.restore(incidents)
            keys = [(FLEET, kpi) for kpi in self._drift.inherit(learned)]
            adopted = self._incidents.copy(theirs, keys)
            self._backlog.add_events(map(without_words, adopted), digest.clock, at.judged, 0)
            ours = {event.id for event in self._incidents.active()}
            for event in theirs.active():
                if event.id not in ours:
                    ended += theirs.close_series((FLEET, event.kpi), "moved", digest.clock)
        if digest.model and digest.model != at.model:
            if at.model:
                self._drift.restart()
            at.model = digest.model
        for share in digest.drift:
            self._drift.take(digest.partition, share)
        return ended

    def _advance(self, until: int, output: NetworkOutput) -> NetworkOutput:
        at = self._at
        if until > at.judged:
            tables = self._series.tables
            for number in at.clocks.partitions:
                known = min(at.clocks.known(number) // self._step, LAST_SLOT)
                tables.partitions["known"][number] = known
            rows, events = self._backlog.take(until, at.judged + 1)
            found = defaultdict(list)
            for finding in self._series.scan(rows):
                found[finding[0]].append(finding)
            drifts = defaultdict(list)
            for kpi, notice in self._drift.update((until + 1) * self._step - 1):
                notice = replace(notice, details={**notice.details, "scope": "fleet"})
                drifts[max(notice.time // self._step, at.judged + 1)].append(((FLEET, kpi), notice))
            for slot in sorted({*found, *events, *drifts, until}):
                self._judge(slot, events.get(slot, []), found.get(slot, ()), drifts[slot], output)
            at.judged = until
            self._sweep(output)
        elif self._backlog.is_overdue(at.clocks.now):  # the clock stands, and they must not wait
            self._judge(at.judged, self._backlog.take_late(), (), [], output)
        if at.untold and at.judged >= at.history and not any(at.learning.values()):
            self._end_history(output)
        return output

    def _judge(
        self,
        slot: int,
        events: list[IncidentEvent],
        found: Sequence[tuple[Any, ...]],
        notices: list[tuple[SeriesKey, Notice]],
        output: NetworkOutput,
    ) -> None:
        asleep, losses = [], []
        for finding in found:
            _, what, series, size, *_ = finding
            if what == Found.NEW:
                self._topology.add(*self._key(series))
            elif what == Found.ASLEEP:
                asleep.append(self._key(series))
            elif what == Found.LOSS:
                losses.append(self._series.loss(finding))
            else:
                notices.append((self._key(series), self._silence(slot, what, size)))
        own = self._record(slot, notices, events)
        if own:
            events = [*events, *map(without_words, own)]
        self._tell(slot, self._grouping.judge(slot, events, sorted(asleep), losses), own, output)

    def _silence(self, slot: int, what: int, waited: int) -> Notice:
        time = slot * self._step
        transition = Transition.OPENED if what == Found.SILENT else Transition.RECOVERED
        return silence_notice(-1, transition, time, time - (waited - 1) * self._step, self._step)

    def _record(
        self, slot: int, notices: list[tuple[SeriesKey, Notice]], told: list[IncidentEvent]
    ) -> list[Event]:
        """The stage's own events, except the silences that a partition has told."""
        events = []
        if notices:
            told = [*(one.event for one in self._grouping.book.incidents.values()), *told]
            silent = {(event.station, event.kpi): event for event in told if event.kind == "silent"}
            for key, notice in sorted(notices, key=lambda told: told[0]):
                if notice.kind == "silent" and key in silent:
                    notice = replace(notice, since=silent[key].since)
                known = notice.kind == "silent" and notice.state == "open" and key in silent
                if not known and (event := self._incidents.record(notice, key, None)):
                    events.append(event)
        return events + self._incidents.review(lambda _: slot * self._step)

    def _tell(
        self, slot: int, problems: list[ProblemUpdate], events: list[Event], output: NetworkOutput
    ) -> None:
        """What opens and closes in a first start's history is never told."""
        untold, history = self._at.untold, slot <= self._at.history
        if not (history or untold):
            output.problems.extend(problems)
            output.events.extend(events)
            return

        def is_told(record: Problem | Event) -> bool:
            if history and record.state == "open":
                untold.add(record.id)
            told = record.id not in untold
            if record.state == "close":
                untold.discard(record.id)
            return told

        output.problems.extend(update for update in problems if is_told(update.problem))
        output.events.extend(filter(is_told, events))
        if not history:
            self._end_history(output)

    def _end_history(self, output: NetworkOutput) -> None:
        book, untold, time = self._grouping.book, self._at.untold, self._at.judged * self._step
        for name in sorted(untold & book.cases.keys()):
            output.problems.append(tickets.describe(book, book.cases[name], time, "open"))
        output.events.extend(event for event in self._incidents.active() if event.id in untold)
        untold.clear()

    def _reconcile(self, digest: Digest, active: list[IncidentEvent]) -> None:
        """After a lost snapshot, one side has incidents of which the other knows nothing."""
        own, ids = self._incidents.active(), {event.id for event in active}
        ids.update(event.id for event in own)
        known, owners = self._grouping.book.incidents, self._series.tables.series["partition"]
        events = [event for event in active if event.id not in known]
        earlier = digest.clock - self._step
        for incident in known.values():
            event = incident.event
            series = None if event.id in ids else self._series.number(event.station, event.kpi)
            # After a crash, the list may be older than what the partition had already told.
            if series is not None and owners[series] == digest.partition and event.time < earlier:
                time = digest.clock + 2 * self._step  # a real close on its way comes first
                events.append(replace(event, state="close", reason="evicted", time=time))
        self._backlog.add_events(events, digest.clock, self._at.judged, self._at.clocks.now)

    def _sweep(self, output: NetworkOutput) -> None:
        at, series = self._at, self._series
        day = at.judged * self._step // DAY
        if self._evict_after is None or day <= at.swept:
            return
        at.swept, last = day, series.tables.series["last"].astype(np.int64)
        oldest = at.judged - max(self._evict_after // self._step, 2 * tuning.RESTATE_SLOTS)
        gone, time = np.flatnonzero((last > 0) & (last < oldest)), at.judged * self._step
        if len(gone):
            closes = []
            for key in map(self._key, gone.tolist()):
                closes += self._incidents.close_series(key, "evicted", time)
            left = {kpi for kpi, slot in zip(series.kpis, last, strict=False) if slot >= oldest}
            for kpi in self._drift.keep(left):
                closes += self._incidents.close_series((FLEET, kpi), "evicted", time)
            problems = self._grouping.judge(at.judged, list(map(without_words, closes)))
            self._tell(at.judged, problems, closes, output)
            for number in gone.tolist():
                self._topology.remove(*self._key(number))
            self._backlog.renumber(series.forget(gone))

    def _key(self, series: int) -> SeriesKey:
        return self._series.stations[series], self._series.kpis[series]
