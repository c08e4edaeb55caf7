"""Runs the network stage over the topic of digests, in a partition's order: publish, save, commit.

The stage is a function of that topic alone. So after a crash it gives the same problems again, and
publishes only those past the commit.
"""

import logging
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from gafcast.analyzer.problems.digest import Digest
from gafcast.daemon.network import NetworkStage
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.state import Header, Snapshot, Store
from gafcast.daemon.stream.broker import Commit, Reader, Record, Tail
from gafcast.daemon.stream.digests import scope_of
from gafcast.daemon.stream.jobs import Job
from gafcast.daemon.stream.pieces import Joiner
from gafcast.daemon.stream.reloads import Reloads
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.topics import DIGESTS

log = logging.getLogger(__name__)

FOLDER = "network"  # in the state folder
TURN_SECONDS = 1  # of work, before the partitions have their turn again
FETCH_SECONDS = 0.02  # for the next fetch, while there may be more
RETRY_SECONDS = 60  # after a snapshot fails

_decode = msgspec.msgpack.Decoder(Digest).decode


class NetworkJob(Job):
    def __init__(self, services: Services, reloads: Reloads, tail: Tail, reader: Reader) -> None:
        self._services, self._reloads, self._tail, self._reader = services, reloads, tail, reader
        self._topic = f"{services.settings.topic}.{DIGESTS}"
        self._store = Store(services.store.folder / FOLDER, services.store.source)
        self._period = services.settings.snapshot_every.total_seconds()

    def start(self) -> None:
        span, commit = self._tail.span(), self._reader.committed(0, self._topic)
        self._inventory, self._windows = self._reloads.inventory, self._reloads.windows
        self._stage, self._taken, resume = self._restored(self._store.load(0))
        self._published = self._committed = commit.offset if commit else 0
        if max(self._taken, self._published) > span.stop:
            log.error("%s has lost records. Problems go on from its oldest.", self._topic)
            self._store.discard(0)
            self._taken = self._published = resume = span.start
        elif span.start > resume and self._published:
            log.warning(
                "The network stage has no snapshot as recent as the oldest record of %s. "
                "Open problems may be told again, under new ids.",
                self._topic,
            )
        self._saved, self._save_at = self._taken, time.monotonic() + self._period
        self._joiner = Joiner(scope_of(self._store.source))
        self._tail.seek({0: max(resume, span.start)})
        self._attached = False
        log.info("The network stage runs here, from offset %d of %s.", resume, self._topic)

    def turn(self) -> bool:
        self._follow_files()
        deadline, records = time.monotonic() + TURN_SECONDS, self._tail.poll()
        while records:
            with self._services.monitor.status.timed("problems"):
                self._take(records)
            if time.monotonic() > deadline:
                return True
            records = self._tail.poll(FETCH_SECONDS if len(records) > 1 else 0)
        self._attach_when_current()
        return not self._attached

    def checkpoint(self, final: bool) -> None:
        if self._taken != self._saved and (final or time.monotonic() >= self._save_at):
            self._save()
        if self._taken > self._committed:
            self._reader.commit({0: Commit(self._taken, "")}, self._topic)
            self._committed = self._taken

    def stop(self) -> None:
        self._services.monitor.detach_problems()
        del self._stage

    def _take(self, records: Sequence[Record]) -> None:
        services = self._services
        for whole in self._joiner.join(records):
            if whole.last < self._taken:  # read again for the sake of a message that spans it
                continue
            self._attach_when_current(whole.last)
            try:
                digest = _decode(whole.message)
            except msgspec.DecodeError as error:
                log.error("Passed over a damaged digest: %s.", error, extra={"kind": "digest"})
                continue
            output = self._stage.take(digest)
            self._taken = whole.last + 1
            if (output.problems or output.events) and self._attached:
                services.outputs.observe_problems(*output)
                services.monitor.observe_problems(*output)
        self._taken = max(self._taken, records[-1].offset + 1)

    def _attach_when_current(self, offset: int | None = None) -> None:
        """While it reads again what was published, an old problem must not page."""
        if not self._attached and (self._taken if offset is None else offset) >= self._published:
            self._attached = True
            self._services.monitor.attach_problems(self._stage.active())
            self._services.monitor.observe_problems([], self._stage.incidents())

    def _follow_files(self) -> None:
        """The loop has just had a snapshot written, so after a crash they apply from there too."""
        reloads = self._reloads
        if reloads.inventory is not self._inventory:
            self._stage.use_inventory(reloads.inventory)
        if reloads.windows is not self._windows:
            self._stage.mute(reloads.windows)
        self._inventory, self._windows = reloads.inventory, reloads.windows

    def _restored(self, snapshot: Snapshot | None) -> tuple[NetworkStage, int, int]:
        """With the offset that it has reached, and the one to read from."""
        settings = self._services.settings
        step, evict_after = milliseconds(settings.step), milliseconds(settings.evict_after)
        stage = NetworkStage(step, self._inventory, evict_after, settings.warnings_per_week)
        stage.mute(self._windows)
        if snapshot is None:
            return stage, 0, 0
        stage.restore(snapshot.facts["stage"], snapshot.arrays)
        return stage, snapshot.header.offset, snapshot.facts["resume"]

    def _save(self) -> None:
        stage, arrays = self._stage.dump()
        facts: dict[str, Any] = {"stage": stage}
        facts["resume"] = min([self._taken, *self._joiner.unfinished])
        header = Header(
            source=self._store.source,
            partition=0,
            offset=self._taken,
            series=0,  # so that one of another source is dropped: the partitions' are refused
            written=time.time(),
            model="",
            settings={},
        )
        status = self._services.monitor.status
        try:
            with status.timed("snapshot"):
                self._store.save(Snapshot(header, facts, arrays))
        except OSError as error:
            status.snapshot_failed()
            self._save_at = time.monotonic() + min(RETRY_SECONDS, self._period)
            log.error(
                "The network stage cannot write a snapshot in %s: %s.",
                *(self._store.folder, error.strerror),
                extra={"kind": "snapshot"},
            )
            return
        self._saved, self._save_at = self._taken, time.monotonic() + self._period
