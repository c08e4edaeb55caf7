"""One partition: its records go through its engine, and the results to the observers.

What comes out depends on the records and the journal of moves alone, not on how polls cut them or
on when they are read. So after a crash, the same records give the same outputs.
"""

import logging
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus
from gafcast.daemon.inputs.formats import Decoded, Reject
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.stream.broker import Record
from gafcast.daemon.stream.moves import MoveLog, Mover
from gafcast.daemon.stream.numbering import Numbering
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.publisher import Publisher
from gafcast.daemon.stream.rekey import without_repeats
from gafcast.daemon.stream.services import Services

log = logging.getLogger(__name__)

# Evictions happen between records, at fixed counts of samples, once silences have been told from
# moves. They are far enough apart to cost little, and for a small fleet still come within a day.
SWEEP_ROUNDS, SWEEP_LEAST, SWEEP_MOST = 100, 512, 131_072
STEP_SAMPLES = 24_000  # at most, about: the page waits for a step, and its output is held whole

# A null and an exact repeat are only counted: nothing is wrong with their records. Of a time in
# the future, the decoder says why.
_REPORTED = {
    SampleStatus.CONFLICT: "the slot already has another value, which stands",
    SampleStatus.TOO_LATE: "the slot has left the series' window",
    SampleStatus.WRONG_STEP: "the series does not come at --step",
    SampleStatus.OUT_OF_RANGE: "the value is infinite, or too large to compute with",
    SampleStatus.TOO_MANY_SERIES: "there is no room for another series; see --max-series",
}


class Partition:
    def __init__(
        self, number: int, engine: Engine, progress: Progress, services: Services, moves: MoveLog
    ) -> None:
        self.number, self.engine, self.progress = number, engine, progress
        self.shard = Shard(number, engine)
        self._numbering = Numbering(engine.view.numbers)
        self.publisher = Publisher(self.shard, progress, services, self._numbering.forget)
        self.mover = Mover(self.publisher, progress, services, moves)
        self.unread: list[Record] = []  # polled, and waiting their turn
        self.records = self.samples = self.explained = 0  # that this process has taken
        self._services = services
        self._horizons = services.store.horizons(number)

    def attach(self) -> None:
        self._services.room.engines.add(self.engine)
        self._services.monitor.attach(self.shard)
        self._services.outputs.attach(self.shard)

    def detach(self) -> None:
        self._services.room.engines.discard(self.engine)
        self._services.monitor.detach(self.shard)
        self._services.outputs.detach(self.shard)

    def take(self, most: int) -> None:
        """About so many samples of `unread`, or those before the other partitions must be asked."""
        if self.unread[0].offset > self.progress.offset:  # a change may be due between records
            self.reach(self.unread[0].offset)
            return
        if self.progress.sweep_in <= 0:
            self._sweep()
        most = min(most, self.progress.sweep_in)
        records = self._next_records(most)
        fresh = self._fresh(records, dict(self.progress.sources))
        decoded = self._decode(fresh, most)
        series = self._numbering.of(decoded)
        self.engine.max_series = self._services.room.limit(self.engine)
        passable = self.mover.passable(fresh, decoded, series)
        if passable < decoded.records:
            decoded = self._decode(fresh[:passable], most)
            series = series[: len(decoded)]
        end = fresh[passable].offset if passable < len(fresh) else records[-1].offset + 1
        taken = _before(records, end)
        self._process(self._fresh(taken, self.progress.sources), decoded, series)
        del self.unread[: len(taken)]
        self.records += len(taken)
        self.mover.took(decoded.time, drained=not self.unread)
        self.reach(end)

    def reach(self, offset: int) -> None:
        """There is nothing more to read below this offset."""
        progress = self.progress
        progress.offset = max(progress.offset, offset)
        if not progress.quiet:
            self.publisher.end_quiet()
        self.mover.turn()

    def review(self) -> None:
        """Apply new maintenance windows without waiting for a sample."""
        self._step(Decoded(), np.zeros(0, np.int32), slice(0, 0))

    def _next_records(self, most: int) -> list[Record]:
        """No step spans the end of the quiet, or a change in the journal."""
        progress, records = self.progress, self.unread[:most]
        if progress.quiet:
            due = next((at for at, record in enumerate(records) if self._is_due(record)), None)
            if due == 0:
                progress.quiet_until = progress.offset
                self.publisher.end_quiet()
            records = records[: due or None]
        change = self.mover.next_offset
        return records if change is None else _before(records, change)

    def _is_due(self, record: Record) -> bool:
        progress = self.progress
        fresh = progress.first and not 0 < record.timestamp < progress.origin.since
        return fresh or record.offset >= progress.quiet_until

    def _fresh(self, records: list[Record], sources: dict[int, list[int]]) -> list[Record]:
        return without_repeats(records, sources) if self._services.settings.rekey else records

    def _decode(self, records: Sequence[Record], most: int) -> Decoded:
        services, now, keyed = self._services, int(time.time() * 1000), self.progress.keyed_from
        with services.monitor.status.timed("decode"):
            return services.decoder.decode(records, now, keyed, self._horizons, most)

    def _process(
        self, records: Sequence[Record], decoded: Decoded, series: NDArray[np.int32]
    ) -> None:
        services, progress = self._services, self.progress
        if new := decoded.horizons.items() - self._horizons.items():
            services.store.note_horizons(self.number, dict(new))
        for reason, count in Counter(reject.reason for reject in decoded.rejects).items():
            services.monitor.status.reject(reason, count)

        start = 0
        while start < len(decoded):  # one record can hold a whole fleet
            stop = _station_end(decoded, start + STEP_SAMPLES)
            self._step(decoded, series[start:stop], slice(start, stop))
            start = stop
        progress.sweep_in -= len(decoded)

        if decoded.rejects and not progress.quiet:
            services.rejects.send(decoded.rejects, records)

    def _step(self, decoded: Decoded, series: NDArray[np.int32], rows: slice) -> None:
        services, engine, status = self._services, self.engine, self._services.monitor.status
        status.beat()  # with a network, one large array can take minutes
        times, inherited = decoded.time[rows], []
        with status.timed("engine"), self.shard.lock:
            if len(unknown := np.flatnonzero(series < 0)):
                keys = [decoded.keys[rows.start + at] for at in unknown.tolist()]
                if services.warm_start:
                    inherited = services.warm_start.warm(engine, keys, times[unknown].tolist())
                series[unknown] = engine.admit(keys)
            engine.declare_counters(series[decoded.cumulative[rows]])
            samples = Samples(series, times, decoded.value[rows])
            arrivals = Arrivals(decoded.stamp[rows], decoded.early[rows])
            output = engine.step(samples, arrivals=arrivals)
        output.events[:0] = inherited
        self.samples += len(series)
        self.explained += int(output.forecasts.records["reading"]["explained"].sum())
        self.publisher.step(samples, output)

        self._log_wrong_step(series[output.statuses == SampleStatus.WRONG_STEP])
        rejected = np.flatnonzero(output.statuses >= SampleStatus.CONFLICT)
        groups = np.arange(len(decoded.groups)).repeat(decoded.sizes) if len(rejected) else rejected
        for at in rejected.tolist():
            verdict, row = SampleStatus(output.statuses[at]), rows.start + at
            detail = _REPORTED.get(verdict) or decoded.groups[groups[row]].early
            record, key = int(decoded.record[row]), decoded.keys[row]
            decoded.rejects.append(
                Reject(record, verdict.name.lower(), detail, key, int(times[at]))
            )

    def _log_wrong_step(self, series: NDArray[np.int32]) -> None:
        """A reject's own text must not depend on where a step was cut."""
        if len(series) and not self.progress.quiet:
            view = self.engine.view
            log.warning(
                "%s has samples %s apart, so it needs a topic and a daemon of its own.",
                *(" ".join(view.key(series[0])), spell(max(view.interval(series[0]), 1))),
                extra={"kind": "interval"},
            )

    def _sweep(self) -> None:
        overdue = self.engine.view.silent_for(milliseconds(self._services.settings.evict_after))
        self.publisher.retire(overdue, "evicted")
        due = SWEEP_ROUNDS * len(self.engine.view)
        self.progress.sweep_in = min(max(due, SWEEP_LEAST), SWEEP_MOST)


def _before(records: list[Record], offset: int) -> list[Record]:
    return records[: bisect_left(records, offset, key=lambda record: record.offset)]


def _station_end(decoded: Decoded, row: int) -> int:
    """From this row on, the first that begins another record, station or time."""
    if row >= len(decoded):
        return len(decoded)
    groups, ends = decoded.groups, decoded.sizes.cumsum()
    last = int(ends.searchsorted(row))
    place = attrgetter("record", "station", "time")
    while last + 1 < len(groups) and place(groups[last + 1]) == place(groups[last]):
        last += 1
    return int(ends[last])
