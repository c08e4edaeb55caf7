"""Shows one partition's results to the observers: each at the right moment, or not at all.

The monitor sees everything. Outputs see nothing of the quiet, in which records are read again or
only learned from, except the incidents that outlast it. Nobody sees a `silent` until the other
partitions have said that the series has not moved to them.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from gafcast.analyzer.detect.notices import Reason
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples, SeriesKey, as_time
from gafcast.daemon.stream.digests import DigestWriter
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.services import Services
from gafcast.models.runtime.arrays import Ints

log = logging.getLogger(__name__)


class Publisher:
    def __init__(
        self, shard: Shard, progress: Progress, services: Services, on_retire: Callable[[], None]
    ) -> None:
        self._on_retire = on_retire
        self.shard, self._progress = shard, progress
        self._monitor, self._outputs = services.monitor, services.outputs
        self.digests = DigestWriter(shard, progress, services)

    @property
    def repeating(self) -> bool:
        """Whether what comes now was published before a restart."""
        return self._progress.quiet and not self._progress.first

    def step(self, samples: Samples, output: Output) -> None:
        seen, due = self._sort(output.events)
        self._monitor.observe(self.shard, samples, replace(output, events=seen))
        if not self.repeating:
            with self._monitor.status.timed("problems"):
                self.digests.step(samples, output)
        if not self._progress.quiet:
            for event in seen:
                if (event.kind, event.state) == ("clock", "open"):
                    log.warning("%s", event.summary, extra={"kind": "clock"})
            with self._monitor.status.timed("publish"):
                self._outputs.observe(self.shard, samples, replace(output, events=due))

    def retire(self, series: Ints, reason: Reason) -> None:
        if len(series):
            with self.shard.lock:
                closes = self.shard.engine.retire(series, reason)
            self._forget(series, *self._sort(closes))
            log.info("Partition %d: %d series %s.", self.shard.partition, len(series), reason)

    def tell(self, events: list[Event]) -> None:
        """To the outputs alone."""
        self._show(self._outputs, self._unless_quiet(events))

    def end_quiet(self) -> None:
        """An incident that opened unpublished and still lasts must not be missed."""
        progress = self._progress
        events = sorted(self._held(), key=lambda event: event.time)
        if not progress.first:  # in a rebuild, nobody was asked about the silences
            events = self._doubt(events)
        progress.held, progress.first = {}, False
        self._show(self._outputs, events)

    def silences(self, everything: bool) -> tuple[int, dict[SeriesKey, int]]:
        """When the latest one in doubt opened, and since when each series has not been heard."""
        events = self._progress.doubted + (self.shard.engine.view.incidents() if everything else [])
        events = [event for event in events if event.kind == "silent" and event.state != "close"]
        latest = max((as_time(event.time) for event in events), default=0)
        return latest, {(event.station, event.kpi): as_time(event.since) for event in events}

    def confirm_silences(self) -> None:
        events, self._progress.doubted = self._progress.doubted, []
        self._show(self._monitor, [event for event in events if event.kind == "silent"])
        self.tell(events)

    def untold(self, keys: Iterable[SeriesKey]) -> list[Event]:
        """These series' events that are being held back."""
        wanted, events = set(keys), self._held() + self._progress.doubted
        return [event for event in events if (event.station, event.kpi) in wanted]

    def hand_over(
        self, keys: Sequence[SeriesKey], series: Ints, closes: list[Event], carried: Collection[str]
    ) -> None:
        """Another partition goes on with these series, their untold events and `carried` ids."""
        progress, untold = self._progress, self.untold(keys)
        gone = {event.id for event in untold}
        progress.held = {id: story for id, story in progress.held.items() if id not in gone}
        progress.doubted = [event for event in progress.doubted if event.id not in gone]
        if not any(event.kind == "silent" for event in progress.doubted):
            self.confirm_silences()
        unclosed = {*carried, *(event.id for event in untold if event.state == "open")}
        due = self._unless_quiet([event for event in closes if event.id not in unclosed])
        self._forget(series, closes, due)

    def take_over(self, series: Ints, untold: list[Event], incidents: list[Event]) -> None:
        """Series have come with these open incidents, which go on under their ids."""
        self.tell(untold)
        self._monitor.adopt(self.shard, series)
        self._show(self._monitor, incidents)

    def _sort(self, events: list[Event]) -> tuple[list[Event], list[Event]]:
        """Those for the monitor now, and those for the outputs. The rest are kept."""
        if self.repeating:
            return events, self._unless_quiet(events)
        certain = self._doubt(events)
        unseen = {event.id for event in self._progress.doubted if event.kind == "silent"}
        return [e for e in events if e.id not in unseen], self._unless_quiet(certain)

    def _doubt(self, events: list[Event]) -> list[Event]:
        """Keeps each new silence back, and what follows it in its series. Returns the others."""
        doubted, certain = self._progress.doubted, list[Event]()
        keys = {(event.station, event.kpi) for event in doubted} if events else set()
        for event in events:
            if (event.kind, event.state) == ("silent", "open"):
                keys.add((event.station, event.kpi))
            (doubted if (event.station, event.kpi) in keys else certain).append(event)
        return certain

    def _unless_quiet(self, events: list[Event]) -> list[Event]:
        """In the quiet they are held instead, until their incident closes or the quiet ends."""
        if not self.repeating:
            self.digests.note(events)
        if not self._progress.quiet:
            return events
        held = self._progress.held
        for event in events:
            story = held.setdefault(event.id, [])
            story.append(event)
            if event.state == "close" and story[0].state == "open":
                del held[event.id]
        return []

    def _held(self) -> list[Event]:
        return [event for story in self._progress.held.values() for event in story]

    def _forget(self, series: Ints, seen: list[Event], due: list[Event]) -> None:
        self._on_retire()
        self._monitor.forget(self.shard, series, seen)
        self.digests.digester.forget(series)
        if not self._progress.quiet:
            self._outputs.forget(self.shard, series, due)

    def _show(self, observer: Observer, events: list[Event]) -> None:
        if events:
            observer.observe(self.shard, *self.shard.engine.without_samples(events))
