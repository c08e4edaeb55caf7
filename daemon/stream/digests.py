"""Sends each partition's digests to the network stage, through the topic `T.digests`."""

import time
from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.digest import Digest
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.network import Digester
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.state import Source
from gafcast.daemon.stream.pieces import as_pieces
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.topics import DIGESTS

REST_SECONDS = 1  # with nothing to read, before a partition says so
BEAT_SECONDS = 4  # between its saying so again


def scope_of(source: Source) -> bytes:
    """What marks this group's digests, among those of others that read the same topic."""
    return blake2b(msgspec.json.encode(source), digest_size=8).digest()


class DigestWriter:
    """What was published before a restart is not sent again. A first start's history is."""

    def __init__(self, shard: Shard, progress: Progress, services: Services) -> None:
        self._shard, self._progress, self._services = shard, progress, services
        self._step = milliseconds(services.settings.step)
        self._scope = scope_of(services.store.source)
        self.digester = Digester(shard.engine, self._step)
        self._events: list[Event] = []
        self._restate_at = 0  # the time of the samples, at which the open incidents are listed
        self._busy_at = self._beat_at = time.monotonic()

    def note(self, events: Sequence[Event]) -> None:
        """They go with the next digest."""
        self._events += events

    def step(self, samples: Samples, output: Output) -> None:
        if len(samples.series):
            self._busy_at, self._beat_at = time.monotonic(), 0
        self._send(self.digester.digest(samples, output, self._events))

    def rest(self, lag: int) -> None:
        """About once a second, so that the network never waits for samples that are not coming."""
        now = time.monotonic()
        if lag:
            self._busy_at = now
        idle = now - self._busy_at >= REST_SECONDS and not self._progress.quiet
        if self._events or (idle and now >= self._beat_at):
            digest, self._beat_at = self.digester.report(self._events), now + BEAT_SECONDS
            if idle:
                paused = now - self._busy_at >= tuning.PAUSE_WAIT / 1000
                digest.complete = max(digest.complete, self.digester.settled(paused))
            digest.idle = idle
            self._send(digest)

    def _send(self, digest: Digest) -> None:
        services, progress = self._services, self._progress
        digest.partition = self._shard.partition
        digest.partitions = services.topic_watcher.view.partitions
        digest.sent, digest.learning = int(time.time() * 1000), progress.quiet
        # The network's time never goes back, so it must not follow a collector's far ahead.
        far = digest.sent + max(tuning.FAR_AHEAD, tuning.FAR_AHEAD_STEPS * self._step)
        if max(digest.clock, digest.complete) > far:
            digest.clock = digest.complete = digest.sent
        if progress.doubted:  # silences are still to be told, in slots that the clock has passed
            digest.complete, digest.idle = 0, False
        elif digest.clock >= self._restate_at:
            self.digester.restate(digest)
            self._restate_at = digest.clock + tuning.RESTATE_SLOTS * self._step
        pieces = as_pieces(self._scope, msgspec.msgpack.encode(digest))
        services.sender.send(f"{services.settings.topic}.{DIGESTS}", *pieces, 0)
        self._events = []
