"""Decides what a newly assigned partition starts from: memory, a snapshot, or the topic."""

import logging
import time
from typing import NamedTuple

from gafcast import InputError
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.state import Header, Snapshot
from gafcast.daemon.state.snapshot import FORMAT_VERSION
from gafcast.daemon.stream.broker import Commit, Reader, TopicView
from gafcast.daemon.stream.moves import MoveLog
from gafcast.daemon.stream.partition import Partition
from gafcast.daemon.stream.progress import Note, Origin, Progress
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.snapshots import restore, tuning_of

log = logging.getLogger(__name__)


class Recovered(NamedTuple):
    partition: Partition
    snapshot: Header | None  # that it came from


class Recovery:
    """A request that fails raises `BrokerError`, and the partition is tried again."""

    def __init__(self, services: Services, reader: Reader, moves: MoveLog) -> None:
        self._services, self._reader, self._moves = services, reader, moves
        self._status = services.monitor.status
        self._origin: Origin | None = None

    def recover(
        self, number: int, view: TopicView, kept: Partition | None, rolled_back: bool
    ) -> Recovered:
        """`kept` is what this daemon had before the rebalance."""
        commit, start = self._reader.committed(number), self._reader.beginning(number)
        end = view.ends[number]
        note = Note.of(commit.note) if commit else None
        origin = note.origin if note else self._shared_origin(view)
        # A partition that was added later joins a group that is already under way.
        confirmed = not (note and note.trial) if commit else number >= origin.partitions
        if note and note.trial not in (None, self._services.store.source.step):
            commit = None  # it was published at a wrong step, so this is a first start again
        snapshot = self._services.store.load(number, kept.progress.offset if kept else -1)
        offset = snapshot.header.offset if snapshot else kept.progress.offset if kept else None

        reached = max(offset or 0, commit.offset if commit else 0)
        if reached > end:  # its former owner may have gone on since the view was taken
            end = self._services.topic_watcher.look().ends[number]
        if rolled_back or reached > end:
            log.error(
                "Partition %d has lost records that were already read (it ends at offset %d; "
                "%d had been reached). Rebuilding it from the topic.",
                *(number, end, reached),
            )
            self._status.discontinuity(number)
            self._services.store.discard(number)
            snapshot = kept = commit = note = offset = None

        if snapshot:
            partition, changed = self._resume(number, snapshot)
            if changed and commit and commit.offset > partition.progress.offset:
                partition.progress.orphans_at = end
        elif kept:
            partition = kept
        else:
            partition = self._begin(number, start, end, origin, commit, view.partitions)
            partition.progress.orphans_at = end if reached or rolled_back else None
        progress = partition.progress
        progress.confirmed |= confirmed
        if note and (offset is None or note.partitions > progress.partitions):
            progress.partitions, progress.keyed_from = note.partitions, note.keyed_from
        if commit:
            progress.quiet_until, progress.first = commit.offset, False
        if offset is not None or commit:
            self._report_gap(number, start, offset, commit)
        progress.offset = max(progress.offset, start)
        progress.see(view, number)
        self._moves.follow(partition.mover)
        return Recovered(partition, snapshot and snapshot.header)

    def _resume(self, number: int, snapshot: Snapshot) -> tuple[Partition, bool]:
        """Also whether reading the same records again may give other results."""
        engine, header, settings = (
            self._services.new_engine(),
            snapshot.header,
            self._services.settings,
        )
        try:
            progress = restore(engine, snapshot)
        except ValueError as error:
            raise InputError(
                f"The snapshot of partition {number} in {self._services.store.folder} cannot be "
                f"used: {error}. To start again from the topic, give another --state."
            ) from None
        log.info(
            "Partition %d: resuming %d series at offset %d.", number, header.series, header.offset
        )
        before = header.settings | {"model": header.model}
        now = tuning_of(settings) | {"model": engine.view.model.digest}
        if changed := [name for name in sorted(now) if now[name] != before.get(name, now[name])]:
            options = ", ".join("--" + name.replace("_", "-") for name in changed)
            log.warning("Partition %d keeps its windows, but with another %s.", number, options)
        windows = settings.maintenance
        edited = bool(windows and windows.exists() and windows.stat().st_ctime > header.written)
        differs = bool(changed) or edited or header.version != FORMAT_VERSION
        return Partition(number, engine, progress, self._services, self._moves), differs

    def _begin(
        self, number: int, start: int, end: int, origin: Origin, commit: Commit | None, now: int
    ) -> Partition:
        if commit is None:
            log.info("Partition %d: first start, with %d records to read.", number, end - start)
        elif commit.offset > 0:
            self._status.discontinuity(number)
            log.warning(
                "Partition %d has no usable snapshot: a discontinuity. Rebuilding from offset %d, "
                "and publishing from %d. What was learned from older records is gone.",
                *(number, start, commit.offset),
            )
        partitions = origin.partitions if number < origin.partitions else now
        keyed_from = 0 if partitions > 1 else None
        progress = Progress(origin, start, end, True, partitions, keyed_from, confirmed=False)
        return Partition(number, self._services.new_engine(), progress, self._services, self._moves)

    def _report_gap(
        self, number: int, start: int, offset: int | None, commit: Commit | None
    ) -> None:
        published = max(offset or 0, commit.offset if commit else 0)
        if start > published:
            self._status.lost(number, start - published)
            log.error(
                "Partition %d: lost %d records (offsets %d to %d), which Kafka deleted before "
                "they were read. Give the topic a longer retention.",
                *(number, start - published, published, start - 1),
            )
        elif offset is not None and start > offset:
            self._status.discontinuity(number)
            log.warning(
                "Partition %d: Kafka has deleted %d records since the snapshot. Their outputs were "
                "published, but they are a gap in the windows.",
                *(number, start - offset),
            )

    def _shared_origin(self, view: TopicView) -> Origin:
        """A partition added while the group was down must not pass for a first start."""
        for other in range(view.partitions if self._origin is None else 0):
            if (found := self._reader.committed(other)) and (note := Note.of(found.note)):
                self._origin = note.origin
                break
        if self._origin is None:
            backlog = milliseconds(self._services.settings.backlog)
            self._origin = Origin(int(time.time() * 1000) - backlog, view.partitions)
        return self._origin
