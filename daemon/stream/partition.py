"""One partition: its records go through its engine, and the results to the output topics.

What comes out depends on the records alone, not on how polls cut them or on when they are read.
So after a crash, the same records give the same outputs.
"""

import logging
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gafcast.analyzer.detect.notices import Reason
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples, SampleStatus
from gafcast.daemon.inputs.formats import Decoder, Reject
from gafcast.daemon.inputs.formats.decoded import Row
from gafcast.daemon.metrics import Monitor
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state import Store
from gafcast.daemon.stream import growth
from gafcast.daemon.stream.broker import Record, TopicView
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.rejects import RejectTopic
from gafcast.daemon.stream.topic_watcher import TopicWatcher
from gafcast.daemon.stream.warm_start import WarmStart
from gafcast.models.runtime.arrays import Ints

log = logging.getLogger(__name__)

# Evictions happen at fixed counts of samples. A step of the engine is cut there, so they are
# far enough apart to cost little, and for a small fleet still come within a day.
SWEEP_ROUNDS, SWEEP_LEAST, SWEEP_MOST = 100, 512, 16_384

# A null and an exact repeat are only counted: nothing is wrong with their records.
_REPORTED = {
    SampleStatus.CONFLICT: "the slot already has another value, which stands",
    SampleStatus.TOO_LATE: "the slot has left the series' window",
    SampleStatus.WRONG_STEP: "the series does not come at --step",
    SampleStatus.OUT_OF_RANGE: "the value is infinite, or too large to compute with",
    SampleStatus.TOO_MANY_SERIES: "the partition already has --max-series series",
}


@dataclass(frozen=True, slots=True)
class Services:
    """What the partitions of one daemon share."""

    settings: StreamSettings
    decoder: Decoder
    outputs: Observer  # sees what is due to be published
    rejects: RejectTopic
    store: Store
    monitor: Monitor  # sees what is read again too
    topic_watcher: TopicWatcher
    warm_start: WarmStart | None = None


class Partition:
    def __init__(self, number: int, engine: Engine, progress: Progress, services: Services) -> None:
        self.number, self.engine, self.progress = number, engine, progress
        self.shard = Shard(number, engine)
        engine.serve_partition(number)
        self.records = self.samples = self.explained = 0  # that this process has taken
        self._services = services
        self._horizons = services.store.horizons(number)
        self._taken = 0  # the offset past the records in hand

    def attach(self) -> None:
        self._services.monitor.attach(self.shard)
        self._services.outputs.attach(self.shard)

    def detach(self) -> None:
        self._services.monitor.detach(self.shard)
        self._services.outputs.detach(self.shard)

    def take(self, records: Sequence[Record]) -> None:
        """Cut where the topic grew, so that the watch for moves begins at the same record."""
        for offset in self.progress.grew_at[self.progress.growths :]:
            cut = bisect_left(records, offset, key=lambda record: record.offset)
            if cut < len(records):
                self._take(records[:cut])
                self._pass(offset)
                records = records[cut:]
        self._take(records)

    def reach(self, offset: int) -> None:
        """There is nothing more to read below this offset."""
        progress = self.progress
        progress.offset = max(progress.offset, offset)
        if not progress.quiet:
            self._end_quiet()
        self._pass(progress.offset)
        if progress.growth and growth.is_over(self.engine, progress.growth):
            progress.growth = None

    def review(self) -> None:
        """Apply new maintenance windows without waiting for a sample."""
        self._step([], [])

    def see(self, view: TopicView) -> None:
        progress = self.progress
        if view.partitions > progress.partitions:
            log.info(
                "Partition %d: the topic has grown from %d partitions to %d. "
                "Series that leave will close as moved.",
                *(self.number, progress.partitions, view.partitions),
            )
            end = max(view.ends[self.number], progress.offset)
            added = range(progress.partitions, view.partitions)
            offsets = self._services.topic_watcher.date_growth(self.number, added) or [end]
            least = max([progress.offset, *progress.grew_at])
            progress.grew_at += sorted({max(offset, least) for offset in offsets})
            self._pass(self._taken)
            progress.keyed_from = end if progress.keyed_from is None else progress.keyed_from
            progress.partitions = view.partitions

    def retire(self, series: Ints, reason: Reason, untold: Sequence[Event] = ()) -> None:
        """`untold` were never published, so they need no close."""
        if len(series):
            with self.shard.lock:
                events = self.engine.retire(series, reason)
            unknown = {event.id for event in untold}
            events = [event for event in events if event.id not in unknown]
            self._services.monitor.forget(self.shard, series, events)
            if self.progress.quiet:
                self._hold(events)
            else:
                self._services.outputs.forget(self.shard, series, events)
            log.info("Partition %d: %d series %s.", self.number, len(series), reason)

    def _take(self, records: Sequence[Record]) -> None:
        progress = self.progress
        if progress.quiet:
            due = (at for at, record in enumerate(records) if self._is_due(record))
            cut = next(due, len(records))
            self._process(records[:cut])
            records = records[cut:]
            if records:
                progress.quiet_until = progress.offset
                self._end_quiet()
        self._process(records)

    def _pass(self, offset: int) -> None:
        """Begin to watch for moves, if the topic had grown again by this offset."""
        progress = self.progress
        if (passed := bisect_right(progress.grew_at, offset)) > progress.growths:
            progress.growth, progress.growths = growth.begin(self.engine), passed

    def _is_due(self, record: Record) -> bool:
        progress = self.progress
        fresh = progress.first and not 0 < record.timestamp < progress.origin.since
        return fresh or record.offset >= progress.quiet_until

    def _end_quiet(self) -> None:
        """An incident that opened unpublished and still lasts must not be missed."""
        progress = self.progress
        held, progress.held, progress.first = progress.held, {}, False
        events = [event for events in held.values() for event in events]
        if events:
            events.sort(key=lambda event: event.time)
            self._services.outputs.observe(self.shard, *self.engine.without_samples(events))

    def _process(self, records: Sequence[Record]) -> None:
        if not records:
            return
        services, progress, status = self._services, self.progress, self._services.monitor.status
        self._taken = records[-1].offset + 1
        with status.timed("decode"):
            now = int(time.time() * 1000)
            decoded = services.decoder.decode(records, now, progress.keyed_from, self._horizons)
        if new := decoded.horizons.items() - self._horizons.items():
            services.store.note_horizons(self.number, dict(new))
        decoded = decoded.without_early()
        rows, rejects = decoded.rows, decoded.rejects
        for reason, count in Counter(reject.reason for reject in rejects).items():
            status.reject(reason, count)

        start = 0
        while start < len(rows):
            if progress.sweep_in == 0:
                self._sweep()
            part = rows[start : start + progress.sweep_in]
            self._step(part, rejects)
            start, progress.sweep_in = start + len(part), progress.sweep_in - len(part)

        if rejects and not progress.quiet:
            services.rejects.send(rejects, records)
            self._log(rejects, records)
        self.records += len(records)
        self.reach(self._taken)

    def _step(self, rows: Sequence[Row], rejects: list[Reject]) -> None:
        services, engine, status = self._services, self.engine, self._services.monitor.status
        status.beat()  # with a network, one large array can take minutes
        times, keys, values, _ = zip(*rows, strict=True) if rows else ((), (), (), ())
        with status.timed("engine"), self.shard.lock:
            inherited = services.warm_start.warm(engine, keys, times) if services.warm_start else []
            series = engine.admit(keys)
            samples = Samples(series, np.array(times, np.int64), np.array(values, np.float64))
            output = engine.step(samples)
        output.events[:0] = inherited
        self.samples += len(rows)
        self.explained += int(output.forecasts.records["reading"]["explained"].sum())

        told = list(output.events)
        moved = self._moved(samples, output.events)
        services.monitor.observe(self.shard, samples, output)
        with status.timed("publish"):
            self._publish(samples, output)
        if len(moved):
            kept = {event.id for event in output.events}
            self.retire(moved, "moved", [event for event in told if event.id not in kept])

        for at in np.flatnonzero(output.statuses >= SampleStatus.CONFLICT).tolist():
            sample_status, (when, key, _, record) = SampleStatus(output.statuses[at]), rows[at]
            rejects.append(
                Reject(record, sample_status.name.lower(), _REPORTED[sample_status], key, when)
            )

    def _moved(self, samples: Samples, events: list[Event]) -> Ints:
        silences = any(event.kind == "silent" and event.state == "open" for event in events)
        if silences and not self.progress.quiet:  # no alarm on a stale count of partitions
            self.see(self._services.topic_watcher.look())
        if self.progress.growth is None:
            return np.zeros(0, np.int64)
        return growth.vanished(self.engine, self.progress.growth, samples.time, events)

    def _sweep(self) -> None:
        patience = milliseconds(self._services.settings.evict_after)
        self.retire(self.engine.view.silent_for(patience), "evicted")
        due = SWEEP_ROUNDS * len(self.engine.view)
        self.progress.sweep_in = min(max(due, SWEEP_LEAST), SWEEP_MOST)

    def _publish(self, samples: Samples, output: Output) -> None:
        if self.progress.quiet:
            self._hold(output.events)
        else:
            self._services.outputs.observe(self.shard, samples, output)

    def _hold(self, events: Sequence[Event]) -> None:
        held = self.progress.held
        for event in events:
            story = held.setdefault(event.id, [])
            story.append(event)
            if event.state == "close" and story[0].state == "open":
                del held[event.id]

    def _log(self, rejects: Sequence[Reject], records: Sequence[Record]) -> None:
        for reason, reject in {reject.reason: reject for reject in reversed(rejects)}.items():
            subject = f" ({' '.join(reject.key)})" if reject.key else ""
            series = self.engine.view.numbers.get(reject.key) if reject.key else None
            if reason == "wrong_step" and series is not None:
                interval = self.engine.view.interval(series)
                subject += f", with samples {spell(max(interval, 1))} apart"
            log.warning(
                "Rejected as %s, at partition %d offset %d%s: %s.",
                *(reason, self.number, records[reject.record].offset, subject, reject.detail),
                extra={"kind": reason},
            )
