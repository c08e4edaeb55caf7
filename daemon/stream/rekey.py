"""`--rekey`: passes the input's samples through `T.samples`, each station's to one partition.

One daemon reads the whole input, since a station's samples may lie in any of its partitions, and
merges them in the order that they were sent. Each record's key says where it came from, so what
is passed on twice after a crash is known, and skipped.
"""

import heapq
import logging
import time
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from gafcast.daemon.inputs.formats import Reject
from gafcast.daemon.outputs.wire import MOST_BYTES
from gafcast.daemon.stream.broker import Commit, Reader, Record, Tail, Writer
from gafcast.daemon.stream.jobs import Job
from gafcast.daemon.stream.rejects import RejectTopic
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.topic_watcher import TopicWatcher

log = logging.getLogger(__name__)

LINGER_SECONDS = 0.25  # for the rest of a producer's burst to reach the other partitions
MOST_SAMPLES = 100_000  # decoded at once in each partition, about
LAG_LABEL = "rekey"  # in place of a partition's number


def without_repeats(records: Sequence[Record], sources: dict[int, list[int]]) -> list[Record]:
    """`sources` is how far each input partition has got: offset, part and latest timestamp.

    An offset that comes again with a later timestamp is new: the broker had lost records.
    """
    fresh = []
    for record in records:
        try:
            source, *place = map(int, (record.key or b"").split(b"/"))
        except ValueError:  # someone else has written to the topic
            fresh.append(record)
            continue
        *reached, stamp = sources.get(source, [-1, 0, -1])
        if place[:2] > reached or place[-1] > stamp:
            sources[source] = [*place[:2], max(place[-1], stamp)]
            fresh.append(record)
    return fresh


@dataclass(slots=True)
class _Read:
    """One record of the input, decoded."""

    record: Record
    when: float
    first: int = 0  # the times of its samples
    last: int = 0
    messages: list[tuple[str, bytes]] = field(default_factory=list)  # by station
    rejects: list[Reject] = field(default_factory=list)

    @property
    def order(self) -> tuple[int, int, int]:
        """A backlog can put many steps into one millisecond."""
        return self.record.timestamp, self.first, self.last


@dataclass(slots=True)
class _Source:
    offset: int  # of the first record that has not been passed on
    polled: deque[Record] = field(default_factory=deque)
    read: deque[_Read] = field(default_factory=deque)


class Rekey(Job):
    def __init__(
        self, services: Services, of_input: TopicWatcher, tail: Tail, reader: Reader, writer: Writer
    ) -> None:
        settings = services.settings
        self._topic, self._target = settings.topic, settings.keyed_topic
        self._decoder, self._status = services.decoder, services.monitor.status
        self._input, self._output = of_input, services.topic_watcher
        self._tail, self._reader, self._writer = tail, reader, writer
        self._rejects = RejectTopic(writer, settings.topic, settings.topic)
        self._backlog = self._input.view.ends
        self._sources: dict[int, _Source] = {}
        self._committed: dict[int, int] = {}
        self._looked = 0.0

    def is_ready(self) -> bool:
        """Whether some daemon has passed on all that the input held when this one started.

        Only then can a first start tell the old records, which it learns from, from new ones.
        """
        commits = (
            (n, self._reader.committed(n, self._topic))
            for n, end in enumerate(self._backlog)
            if end
        )
        return all(it and not it.note and it.offset >= self._backlog[n] for n, it in commits)

    def start(self) -> None:
        self._sources, self._committed = {}, {}
        self._follow()

    def turn(self) -> bool:
        if self._input.fatal:
            raise self._input.fatal
        self._follow()
        self._poll()
        for source in self._sources.values():
            if source.polled and not source.read:
                self._decode(source)
        self._pass_on(self._merged())
        ends = self._input.view.ends
        lag = sum(max(ends[number] - it.offset, 0) for number, it in self._sources.items())
        self._status.lag(LAG_LABEL, lag)
        return bool(lag) or any(source.read for source in self._sources.values())

    def checkpoint(self, final: bool) -> None:
        offsets = {number: source.offset for number, source in self._sources.items()}
        if offsets != self._committed:
            self._reader.commit({n: Commit(at, "") for n, at in offsets.items()}, self._topic)
            self._committed = offsets

    def stop(self) -> None:
        self._status.revoked(LAG_LABEL)

    def _resume_at(self, number: int) -> int:
        """A commit of `run` without `--rekey` has a note, and says nothing of `T.samples`."""
        commit = self._reader.committed(number, self._topic)
        return commit.offset if commit and not commit.note else 0

    def _follow(self) -> None:
        """Every partition that the input has now."""
        added = range(len(self._sources), self._input.view.partitions)
        if added:
            starts = {n: self._resume_at(n) or self._tail.span(n).start for n in added}
            offsets = {number: source.offset for number, source in self._sources.items()} | starts
            self._tail.seek(offsets)
            self._sources = {number: _Source(offset) for number, offset in offsets.items()}

    def _poll(self) -> None:
        empty = {n: it for n, it in self._sources.items() if not (it.polled or it.read)}
        for record in self._tail.poll(among=empty):
            empty[record.partition].polled.append(record)
        for number, source in empty.items():
            idle = max(self._tail.position(number), source.offset)
            reached = source.polled[0].offset if source.polled else idle
            if (
                reached > source.offset
                and (lost := self._tail.span(number).start - source.offset) > 0
            ):
                self._status.lost(number, lost)
                log.error(
                    "Partition %d of %s: lost %d records, which Kafka deleted before they were "
                    "read. Give the topic a longer retention.",
                    *(number, self._topic, lost),
                )
            source.offset = reached

    def _decode(self, source: _Source) -> None:
        with self._status.timed("decode"):
            now, polled = int(time.time() * 1000), source.polled
            decoded = self._decoder.decode(list(polled), now, most=MOST_SAMPLES)
            read = [_Read(polled.popleft(), time.monotonic()) for _ in range(decoded.records)]
            for group, message in decoded.messages():
                one = read[group.record]
                one.first, one.last = one.first or group.time, group.time
                if len(message) <= MOST_BYTES:
                    one.messages.append((group.station, message))
                else:
                    one.rejects.append(Reject(0, "too_large", "the station has too many KPIs"))
        for reject in decoded.rejects:
            read[reject.record].rejects.append(reject)
        source.read.extend(read)

    def _merged(self) -> list[_Read]:
        """In the order of their timestamps, for as long as no earlier record can be unread."""
        sources, merged = self._sources, list[_Read]()
        heads = sorted((it.read[0].order, number) for number, it in sources.items() if it.read)
        if heads and len(sources) > 1 and time.monotonic() - self._looked > LINGER_SECONDS:
            self._looked = time.monotonic()
            self._input.look()
        ends = self._input.view.ends
        if any(not it.read and it.offset < ends[number] for number, it in sources.items()):
            return []
        while heads:
            number = heads[0][1]
            source = sources[number]
            if len(heads) < len(sources) and source.read[0].when > self._looked - LINGER_SECONDS:
                break
            merged.append(source.read.popleft())
            source.offset = merged[-1].record.offset + 1
            if source.read:
                heapq.heapreplace(heads, (source.read[0].order, number))
            elif source.polled or source.offset < ends[number]:
                break
            else:
                heapq.heappop(heads)
        return merged

    def _pass_on(self, merged: list[_Read]) -> None:
        count, now = self._output.view.partitions, int(time.time() * 1000)
        targets: dict[int, list[tuple[bytes, bytes, int]]] = defaultdict(list)
        for one in merged:
            record = one.record
            stamp = record.timestamp if 0 < record.timestamp < now else now  # or it is refused
            for part, (station, message) in enumerate(one.messages):
                key = b"%d/%d/%d/%d" % (record.partition, record.offset, part, record.timestamp)
                targets[zlib.crc32(station.encode()) % count].append((key, message, stamp))
        for number, records in targets.items():
            keys, values, stamps = zip(*records, strict=True)
            self._writer.send(self._target, keys, values, number, stamps)

        rejects = [it._replace(record=at) for at, one in enumerate(merged) for it in one.rejects]
        for reason, rejected in Counter(reject.reason for reject in rejects).items():
            self._status.reject(reason, rejected)
        self._rejects.send(rejects, [one.record for one in merged])
