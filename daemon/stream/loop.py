"""The daemon's loop: take up partitions, poll, forecast, checkpoint."""

import logging
import time
from collections.abc import Sequence

from gafcast.daemon.inputs.formats import RegistryDownError
from gafcast.daemon.outputs.topics import EVENTS
from gafcast.daemon.process.memory import GarbageCollector
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.stream import lag_advisor
from gafcast.daemon.stream.broker import (
    Access,
    BrokerError,
    OutOfRangeError,
    Reader,
    Writer,
)
from gafcast.daemon.stream.checkpoint import Checkpoint
from gafcast.daemon.stream.jobs import JOBS_PARTITION, Job
from gafcast.daemon.stream.moves import MoveLog
from gafcast.daemon.stream.orphans import close_orphans
from gafcast.daemon.stream.partition import Partition
from gafcast.daemon.stream.recovery import Recovery
from gafcast.daemon.stream.reloads import Reloads
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.signals import Signals
from gafcast.daemon.stream.step_check import StepCheck

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # a poll returns as soon as there are records
BUSY_POLL_SECONDS = 0.01  # while there is other work than the input's
POLL_RECORDS = 12_000
RECORD_BYTES = 400  # of memory, beside a record's value
CHORE_SECONDS = 1  # how stale lag, readiness and a changed file may be
TURN_SECONDS = 2  # of work, after which the rest of a poll waits: signals and the group come first
CHUNK_SAMPLES = 20_000  # decoded at once
NETWORK_CHUNK_SAMPLES = 100  # the same with a network, whose explanations take milliseconds
LARGE_CHUNK_SAMPLES = 4  # and with a model whose explanations take a second


class Loop:
    def __init__(
        self,
        services: Services,
        access: Access,
        reader: Reader,
        writer: Writer,
        reloads: Reloads,
        signals: Signals,
        moves: MoveLog,
        jobs: Sequence[Job],
    ) -> None:
        self._services, self._status, self._signals = services, services.monitor.status, signals
        self._reader, self._writer, self._reloads = reader, writer, reloads
        self._topic_watcher = services.topic_watcher
        self._access, self._moves, self._jobs = access, moves, jobs
        self._running: list[Job] = []
        self._checkpoint = Checkpoint(services, writer, reader, self._running)
        self._recovery = Recovery(services, reader, moves)
        self._step_check = StepCheck(access, services.settings, self._checkpoint)
        self._lag_advisor = lag_advisor.LagAdvisor(milliseconds(services.settings.step))
        self._partitions: dict[int, Partition] = {}  # kept through a rebalance: most come back
        self._served: dict[int, float] = {}
        self._rolled_back: set[int] = set()
        self._paused = self._ready = self._busy = False
        self._chores_at = 0.0
        self._collector = GarbageCollector()
        reader.on_revoke = lambda: self._checkpoint.now(self._active)

    @property
    def _active(self) -> list[Partition]:
        return [self._partitions[number] for number in sorted(self._reader.started)]

    def run(self) -> None:
        while not self._signals.stop:
            self._collector.when_due()
            self._status.beat()
            try:
                self._turn()
            except OutOfRangeError as error:
                self._rewind()
                for number in self._reader.started.intersection(error.partitions):
                    self._reader.stop(number)  # recovery finds what is left, and says what is not
                self._rolled_back.update(error.partitions if error.truncated else ())
            except RegistryDownError as error:
                log.warning("%s Reading pauses.", error, extra={"kind": "registry"})
                self._status.ready(False, "the schema registry cannot be reached")
                self._ready = False
                time.sleep(POLL_SECONDS)
                self._rewind()
            except BrokerError as error:
                log.warning("Kafka: %s. Trying again.", error, extra={"kind": "broker"})
                time.sleep(POLL_SECONDS)
                self._rewind()
        self._status.ready(False, "stopping")
        self._checkpoint.now(self._active)
        for number in list(self._partitions):
            self._drop(number)
        self._stop_jobs()

    def _turn(self) -> None:
        self._hold(not self._writer.has_room(POLL_SECONDS))
        polled = self._reader.poll(BUSY_POLL_SECONDS if self._busy else POLL_SECONDS, POLL_RECORDS)
        for records in polled.values():
            self._collector.read += sum(len(one.value or b"") + RECORD_BYTES for one in records)
        if self._topic_watcher.fatal:
            raise self._topic_watcher.fatal
        was_holding = self._step_check.holding
        self._step_check.hear(polled, self._active)
        if was_holding and not self._step_check.holding:
            log.info("Forecasts resume, from the samples that were held back.")
            self._rewind()
        elif not self._step_check.holding:
            for number, records in polled.items():
                self._partitions[number].unread += records
        with self._writer.gathering():
            self._busy = self._work()
        self._busy |= self._turn_jobs()  # afterwards, so that forecasts never wait for it
        if time.monotonic() >= self._chores_at:
            self._do_chores()
            self._chores_at = time.monotonic() + CHORE_SECONDS
        self._checkpoint.when_due(self._active)
        self._take_up()

    def _turn_jobs(self) -> bool:
        """Whether they have more to do."""
        busy = False
        if self._reader.assigned is None:
            return busy
        if JOBS_PARTITION not in self._reader.assigned:
            self._stop_jobs()
        elif not self._paused:
            for job in self._jobs:
                if job not in self._running:
                    job.start()
                    self._running.append(job)
                busy |= job.turn()
        return busy

    def _stop_jobs(self) -> None:
        while self._running:
            self._running.pop().stop()

    def _rewind(self) -> None:
        """Read again whatever was polled but not taken, as after a poll that raised."""
        for partition in self._active:
            self._start(partition)

    def _start(self, partition: Partition) -> None:
        partition.unread.clear()
        self._reader.start(partition.number, partition.progress.offset)

    def _work(self) -> bool:
        """Whether any partition has more to do, or is waiting for another."""
        began, slowest = time.monotonic(), self._reloads.slowest.capabilities
        size = LARGE_CHUNK_SAMPLES if slowest.large else NETWORK_CHUNK_SAMPLES
        self._moves.read([partition.mover for partition in self._partitions.values()])
        # The one that has waited longest goes first, since the turn may end before the last.
        for partition in sorted(self._active, key=lambda one: self._served.get(one.number, 0)):
            partition.mover.turn()
            while partition.unread and not partition.mover.blocked:
                if time.monotonic() - began > TURN_SECONDS or not self._writer.has_room(1):
                    return True
                with self._lag_advisor.working_on(partition):
                    partition.take(CHUNK_SAMPLES if slowest.linear else size)
                self._served[partition.number] = time.monotonic()
        return any(partition.mover.blocked for partition in self._active)

    def _take_up(self) -> None:
        """Drop the partitions that have moved away, and start those that have come."""
        assigned = self._reader.assigned
        if assigned is None:
            return
        if gone := self._partitions.keys() - assigned:
            for number in gone:
                log.info("Partition %d is no longer this daemon's.", number)
                self._drop(number)
            self._collector.now()  # their memory may be needed for those that come
        for number in sorted(assigned - self._reader.started):
            if self._reader.committed(number) is None and not all(
                job.is_ready() for job in self._jobs
            ):
                return
            view = self._topic_watcher.look()
            if self._topic_watcher.problem or number >= view.partitions:
                raise BrokerError(
                    self._topic_watcher.problem or f"partition {number} is not known yet"
                )
            if self._signals.stop:
                return
            self._status.beat()
            kept = self._partitions.get(number)
            found = self._recovery.recover(number, view, kept, number in self._rolled_back)
            self._rolled_back.discard(number)
            partition = self._partitions[number] = found.partition
            if partition is not kept:
                if kept and number == JOBS_PARTITION:
                    self._stop_jobs()  # another daemon may have done them meanwhile
                if kept:
                    kept.detach()
                partition.attach()
                self._checkpoint.follow(partition, found.snapshot)
            self._step_check.begin(partition, view.ends)
            partition.reach(partition.progress.offset)
            partition.review()
            self._start(partition)
            self._chores_at = 0

    def _drop(self, number: int) -> None:
        self._partitions.pop(number).detach()

    def _hold(self, paused: bool) -> None:
        self._reader.hold({one.number for one in self._active if paused or one.unread})
        if paused != self._paused:
            self._paused = paused
            self._status.paused(paused)
            message = "Output is blocked, so reading pauses." if paused else "Reading resumes."
            log.warning(message, extra={"kind": message})

    def _do_chores(self) -> None:
        view, lags, unread = self._topic_watcher.view, {}, False
        for partition in self._active:
            number, position = partition.number, self._reader.position(partition.number)
            if not (self._step_check.holding or partition.unread):
                partition.reach(position)
            partition.progress.see(view, number)
            end = max(self._reader.highwater(number), *view.ends[number : number + 1], 0)
            lags[number] = max(end - partition.progress.offset, 0)
            unread |= position < end or bool(partition.unread)
            self._status.lag(number, lags[number])
            partition.publisher.digests.rest(lags[number])
        self._status.partition_count = view.partitions
        self._report_readiness()
        if self._reader.started == self._reader.assigned:
            self._step_check.review(self._active, unread)
        if self._services.warm_start:
            self._services.warm_start.report()
        self._report_fields()
        self._close_orphans()
        series = sum(len(partition.engine.view) for partition in self._active)
        self._lag_advisor.review(
            lags, series, self._reloads.slowest, self._paused or self._step_check.holding
        )
        self._reload()

    def _close_orphans(self) -> None:
        due = [partition for partition in self._active if partition.progress.orphans_due]
        if due and self._writer.flush(POLL_SECONDS):
            topic = f"{self._services.settings.topic}.{EVENTS}"
            close_orphans(self._access, topic, self._topic_watcher.cluster.look(topic), due)

    def _report_fields(self) -> None:
        decoder = self._services.decoder
        decoder.report_unmatched()
        for field, option in decoder.named.items():
            self._status.unmatched(option, field, field in decoder.unmatched)

    def _report_readiness(self) -> None:
        waits = {
            "Kafka cannot be reached": self._topic_watcher.problem,
            "joining the group": self._reader.assigned is None,
            "loading state": self._reader.started != self._reader.assigned,
            "output is blocked": self._paused,
            "the samples do not come at --step so far": self._step_check.holding,
            "catching up": any(partition.progress.quiet for partition in self._active),
        }
        why = next((why for why, waiting in waits.items() if waiting), "")
        if not (why or self._ready):
            log.info("Ready: new samples get their forecasts.")
        self._ready = not why
        self._status.ready(self._ready, why)

    def _reload(self) -> None:
        forced, self._signals.reload = self._signals.reload, False
        views = (partition.engine.view for partition in self._partitions.values())
        changes = self._reloads.changes(forced, (key[0] for view in views for key in view.numbers))
        if changes is None:
            return
        if changes:
            # First the snapshot: after a crash, the new files then apply from the same offset.
            self._checkpoint.now(self._active)
            for partition in self._partitions.values():
                with partition.shard.lock:
                    for change in changes:
                        change(partition.engine)
            if warm_start := self._services.warm_start:
                for change in changes:
                    change(warm_start.engine)
            for partition in self._active:
                partition.review()
            self._services.monitor.use_inventory(self._reloads.inventory)
        self._status.reloaded(self._reloads.sound)
