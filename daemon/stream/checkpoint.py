"""The order of durable things: outputs confirmed by the broker, then snapshot, then commit.

A snapshot says where to resume. A commit says that every output below it has been published, so it
can run ahead of the snapshot, and keeps the repeats after a crash to a few seconds' worth.
"""

import logging
import time
from collections.abc import Collection

from gafcast.daemon.state import Header
from gafcast.daemon.stream.broker import BrokerError, Commit, Reader, Writer
from gafcast.daemon.stream.jobs import Job
from gafcast.daemon.stream.partition import Partition
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.snapshots import snapshot_of

log = logging.getLogger(__name__)

COMMIT_SECONDS = 2  # a commit costs a few milliseconds
RETRY_SECONDS = 60  # after a snapshot fails; trying to fill a full disk is not free
REST = 4  # times a snapshot's duration before the next, so that a large daemon's steps stay short
ROUTINE_FLUSH, FINAL_FLUSH = 1, 10  # seconds to wait for the broker; Kubernetes allows a stop 30


class Checkpoint:
    def __init__(
        self, services: Services, writer: Writer, reader: Reader, jobs: Collection[Job]
    ) -> None:
        """`jobs` are those that are running, as they come and go."""
        self._settings, self._status = services.settings, services.monitor.status
        self._store, self._outputs = services.store, services.outputs
        self._writer, self._reader, self._jobs = writer, reader, jobs
        self._period = self._settings.snapshot_every.total_seconds()
        self._saved: dict[int, tuple[int, int] | None] = {}  # by partition: `Progress.mark`
        self._committed: dict[int, int] = {}
        self._save_at: dict[int, float] = {}
        self._commit_at = self._rested_at = 0.0

    def follow(self, partition: Partition, snapshot: Header | None) -> None:
        """The partition has been taken up from this snapshot. With none, one is written soon."""
        number = partition.number
        self._committed.pop(number, None)
        self._saved[number] = partition.progress.mark if snapshot else None
        self._save_at[number] = time.monotonic()
        if snapshot:
            # By its age, so that a daemon that restarts often still writes the next one.
            age = max(time.time() - snapshot.written, 0)
            self._save_at[number] += max(self._period - age, min(RETRY_SECONDS, self._period))
            self._status.snapshot(number, snapshot.written)

    def when_due(self, partitions: Collection[Partition]) -> None:
        """One snapshot a turn at most, so that the stream is never held up for all of them."""
        now = time.monotonic()
        due = [partition for partition in partitions if self._save_at[partition.number] <= now]
        due = sorted(due, key=lambda partition: self._save_at[partition.number])[
            : now >= self._rested_at
        ]
        if (due or now >= self._commit_at) and self._flush(ROUTINE_FLUSH):
            for partition in due:
                self._save(partition)
                rest = min(REST * (time.monotonic() - now), self._period / len(partitions) / 2)
                self._rested_at = time.monotonic() + rest
            self._commit(partitions, final=False)
            self._commit_at = time.monotonic() + COMMIT_SECONDS

    def now(self, partitions: Collection[Partition]) -> None:
        """On a revoke, a reload or a stop."""
        if not self._flush(FINAL_FLUSH):
            log.warning(
                "Kafka has not confirmed all output, so no snapshot is written. "
                "The records since the last commit will be read again."
            )
            return
        self._commit(partitions, final=True)  # first: a large daemon may be killed as it saves
        for partition in partitions:
            self._save(partition)

    def _flush(self, seconds: float) -> bool:
        return self._outputs.flush(seconds) and self._writer.flush(seconds)

    def _save(self, partition: Partition) -> None:
        number, progress = partition.number, partition.progress
        self._status.beat()
        try:
            if progress.mark != self._saved[number] or not self._store.holds(
                number, progress.offset
            ):
                source = self._store.source
                with self._status.timed("snapshot"):
                    self._store.save(
                        snapshot_of(number, partition.engine, progress, source, self._settings)
                    )
                log.debug("Partition %d: snapshot at offset %d.", number, progress.offset)
        except OSError as error:
            self._status.snapshot_failed()
            self._save_at[number] = time.monotonic() + min(RETRY_SECONDS, self._period)
            log.error(
                "Partition %d: cannot write a snapshot in %s: %s. "
                "Forecasts go on, but a restart will have more of the topic to read again.",
                *(number, self._store.folder, error.strerror),
                extra={"kind": "snapshot"},
            )
            return
        self._saved[number] = progress.mark
        self._save_at[number] = time.monotonic() + self._period
        self._status.snapshot(number, time.time())

    def _commit(self, partitions: Collection[Partition], final: bool) -> None:
        commits = {
            partition.number: Commit(progress.offset, progress.note(self._store.source.step))
            for partition in partitions
            if not ((progress := partition.progress).quiet or progress.doubted)
            and progress.offset != self._committed.get(partition.number)
        }
        try:
            if commits:
                self._reader.commit(commits)
                self._committed |= {number: commit.offset for number, commit in commits.items()}
            for job in self._jobs:
                job.checkpoint(final)
        except BrokerError as error:
            log.warning(
                "A commit failed, and the next will do: %s.", error, extra={"kind": "commit"}
            )
