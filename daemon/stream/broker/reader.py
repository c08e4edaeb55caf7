"""Reads one topic as a member of a consumer group."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Thread
from typing import NamedTuple, Protocol, Self

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.subscription_state import AsyncConsumerRebalanceListener
from kafka.future import Future

from gafcast.daemon.inputs.formats import Message
from gafcast.daemon.stream.broker.access import Access
from gafcast.daemon.stream.broker.workarounds import Consumer, library_log_muted

REQUEST_MS = 5000  # for an offset or a commit; the caller tries again later
JOIN_POLL_MS = 300  # the poll that ends a join still runs to its end, with nothing to read
JOIN_POLLS = 10  # in a row, before the caller gets a turn
PEEK_BYTES = 64 << 20  # held at most, however large the messages are


class Record(Message, Protocol):
    @property
    def partition(self) -> int: ...


class Commit(NamedTuple):
    offset: int
    note: str


class OutOfRangeError(Exception):
    """These partitions no longer hold the offsets being read."""

    def __init__(self, partitions: Iterable[TopicPartition], truncated: bool) -> None:
        self.partitions = [place.partition for place in partitions]
        self.truncated = truncated  # records that were read have been rolled back


class Reader:
    """A partition that is assigned stays paused until `start` says where to read from.

    `on_revoke` runs before any partition is given up, while the caller waits in `poll`.
    A failed request raises `BrokerError`.
    """

    def __init__(self, access: Access, topic: str, group: str) -> None:
        self._access, self._topic = access, topic
        self._consumer = access.first_client(Consumer, group_id=group)
        self.on_revoke: Callable[[], None] = lambda: None
        self.assigned: set[int] | None = None  # None while the group is rebalancing
        self.started: set[int] = set()
        self._held: set[int] = set()
        self._failure: BaseException | None = None
        self._consumer.subscribe([topic], listener=_Listener(self))
        with suppress(errors.KafkaError):  # or the first assignment is made from no partitions
            self._consumer.beginning_offsets([self._place(0)], REQUEST_MS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.on_revoke = lambda: None  # after an exception, the state may be half changed
        with library_log_muted():
            self._consumer.close(autocommit=False, timeout_ms=REQUEST_MS)

    def poll(self, seconds: float, most: int) -> dict[int, list[Record]]:
        with self._reading():
            polled = self._consumer.poll(seconds * 1000, most)
            # A join that ends between two polls is thrown away, so do nothing between them.
            for _ in range(JOIN_POLLS):
                if self.assigned is None and self._failure is None:
                    self._consumer.poll(JOIN_POLL_MS, most)
        if self._failure:
            raise self._failure
        return {place.partition: records for place, records in polled.items()}

    def start(self, partition: int, offset: int) -> None:
        self._consumer.seek(self._place(partition), offset)
        self.started.add(partition)
        if partition not in self._held:
            self._consumer.resume(self._place(partition))

    def stop(self, partition: int) -> None:
        self._consumer.pause(self._place(partition))
        self.started.discard(partition)

    def hold(self, partitions: set[int]) -> None:
        """Read nothing of these until the next call, but stay in the group."""
        self._consumer.pause(*map(self._place, (partitions - self._held) & self.started))
        self._consumer.resume(*map(self._place, (self._held - partitions) & self.started))
        self._held = set(partitions)

    def position(self, partition: int) -> int:
        """Past the last record polled, if aborted records or transaction markers follow it."""
        with self._reading():
            return int(self._consumer.position(self._place(partition), timeout_ms=0) or 0)

    def highwater(self, partition: int) -> int:
        """The partition's end, as of the last fetch."""
        return int(self._consumer.highwater(self._place(partition)) or 0)

    def beginning(self, partition: int) -> int:
        place = self._place(partition)
        with self._access.translated():
            return int(self._consumer.beginning_offsets([place], REQUEST_MS)[place])

    def committed(self, partition: int, topic: str | None = None) -> Commit | None:
        with self._access.translated():
            found = self._consumer.committed(self._place(partition, topic), True, REQUEST_MS)
        return found and Commit(found.offset, found.metadata or "")

    def commit(self, commits: Mapping[int, Commit], topic: str | None = None) -> None:
        """The group can keep offsets for another `topic` too."""
        offsets = {
            self._place(p, topic): OffsetAndMetadata(*commit, -1) for p, commit in commits.items()
        }
        with self._access.translated():
            self._consumer.commit(offsets, REQUEST_MS)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._access.translated():
            try:
                yield
            except errors.OffsetOutOfRangeError as error:
                raise OutOfRangeError(error.args[0], truncated=False) from None
            except errors.LogTruncationError as error:
                raise OutOfRangeError(error.divergent_offsets, truncated=True) from None

    def _place(self, partition: int, topic: str | None = None) -> TopicPartition:
        return TopicPartition(topic or self._topic, partition)

    async def _revoked(self) -> None:
        """Listeners run on the I/O thread, where a commit raises and a slow snapshot would stop
        the heartbeats. So the work gets a thread of its own."""
        self._consumer.keep_joining()
        done = Future()

        def work() -> None:
            try:
                self.on_revoke()
            except BaseException as error:
                self._failure = error
            self.assigned, self.started = None, set()
            done.success(None)
            self._consumer.wake()

        if self.started:
            Thread(target=work, name="revoke", daemon=True).start()
            await done
        self.assigned = None

    def _assigned(self, places: Iterable[TopicPartition]) -> None:
        for place in places:
            self._consumer.pause(place)
            self._consumer.seek(place, 0)  # with no position, `poll` raises
        self.assigned, self.started = {place.partition for place in places}, set()


class _Listener(AsyncConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self._reader._revoked()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._reader._assigned(assigned)


@contextmanager
def _groupless_consumer(access: Access) -> Iterator[Consumer]:
    consumer = access.first_client(Consumer, group_instance_id=None)
    try:
        yield consumer
    finally:
        with library_log_muted():
            consumer.close()


def peek(
    access: Access, topic: str, spans: Mapping[int, range], seconds: float, most: int
) -> list[Record]:
    """The records at these offsets of each partition, read without joining any group."""
    records: list[Record] = []
    with _groupless_consumer(access) as consumer, access.translated():
        stops = {TopicPartition(topic, number): span.stop for number, span in spans.items()}
        consumer.assign(list(stops))
        for place, start in access.ask(consumer.beginning_offsets, list(stops), REQUEST_MS).items():
            consumer.seek(place, max(start, spans[place.partition].start))
        deadline, size = time.monotonic() + seconds, 0
        while time.monotonic() < deadline and size < PEEK_BYTES and len(records) < most:
            finished = [place for place in stops if consumer.position(place) >= stops[place]]
            if len(finished) == len(stops):
                break
            consumer.pause(*finished)
            for place, polled in consumer.poll(200).items():
                records += (record for record in polled if record.offset < stops[place])
                size += sum(len(record.value or b"") for record in polled)
    return records
