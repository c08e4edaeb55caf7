"""Sends records, and keeps each one until the broker has confirmed it."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, Self

from kafka import errors
from kafka.partitioner.default import murmur2

from gafcast.daemon.stream.broker.access import Access
from gafcast.daemon.stream.broker.workarounds import Outgoing, Producer, library_log_muted

log = logging.getLogger(__name__)

FULL_BYTES = 32 << 20  # unconfirmed: over half a second of output at full speed
RECORD_BYTES = 1000  # that kafka-python holds for each record, beside its value
GATHER_BYTES, GATHER_SECONDS = FULL_BYTES // 3, 0.2  # for which `gathering` holds records back
RETRY_SECONDS = 2  # after a failure; each try makes a new connection
WAIT_SECONDS = 0.001  # between looks at what is confirmed
CLOSE_SECONDS = 0.2  # for its thread to end by itself, which it does if nothing is unsent
METADATA_MS = 5000  # that a send may wait for a topic that it does not know
KNOWN_KEYS = 2**18  # hashing a key in Python costs a tenth of sending its record

_hash = lru_cache(KNOWN_KEYS)(murmur2)


def _partition_of(key: bytes, partitions: int) -> int:
    """As Java's client chooses."""
    return int(_hash(key) & 0x7FFFFFFF) % partitions


@dataclass(slots=True)
class _Batch:
    topic: str
    records: list[Outgoing]
    partition: int | None
    size: int
    confirmed: int = 0  # records, from the first
    futures: deque[Any] = field(default_factory=deque)  # of the others


class Writer:
    """kafka-python's own queue has no bound, and its `flush` returns even if every send failed.

    After any failure, all that is unconfirmed goes again, in order, through a new producer.
    """

    def __init__(self, access: Access) -> None:
        self._access = access
        self._producer = access.first_client(Producer, max_block_ms=METADATA_MS)
        self._waiting: deque[_Batch] = deque()
        self._sent: deque[_Batch] = deque()
        self._size = 0
        self._gather_until = 0.0
        self._retry_at = self._confirmed_at = 0.0
        self.problem: str | None = None  # the latest failure, until a send succeeds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def send(
        self,
        topic: str,
        keys: Sequence[bytes],
        values: Sequence[bytes],
        partition: int | None = None,
        stamps: Sequence[int | None] | None = None,
    ) -> None:
        """Never drops or refuses. The caller bounds memory, by asking `has_room` first.

        By default a record's key chooses its partition, and its timestamp is the present.
        """
        if values:
            size = sum(map(len, values)) + RECORD_BYTES * len(values)
            records = list(zip(keys, values, stamps or [None] * len(keys), strict=True))
            last = next((one for one in reversed(self._waiting) if one.topic == topic), None)
            if last and last.partition == partition:
                last.records += records
                last.size += size
            else:
                self._waiting.append(_Batch(topic, records, partition, size))
            self._size += size
            self._advance()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """For a spell of work, whose records then go in few, large batches."""
        self._gather_until = time.monotonic() + GATHER_SECONDS
        try:
            yield
        finally:
            self._gather_until = 0
            self._advance()

    def has_room(self, seconds: float = 0) -> bool:
        return self._wait(lambda: self._size < FULL_BYTES and not self.problem, seconds)

    def flush(self, seconds: float) -> bool:
        """Whether the broker has confirmed everything. It ends any `gathering`."""
        self._gather_until = 0
        return self._wait(lambda: self._size == 0, seconds)

    def _wait(self, reached: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self._advance()
        while not reached() and time.monotonic() < deadline:
            time.sleep(WAIT_SECONDS)
            self._advance()
        return reached()

    def _advance(self) -> None:
        try:
            self._collect()
            if self._waiting and self._is_due():
                while self._waiting:
                    self._sent.append(self._waiting.popleft())
                    self._dispatch(self._sent[-1])
                if self._gather_until:
                    self._gather_until = time.monotonic() + GATHER_SECONDS
        except errors.KafkaError as error:
            self.problem = self._access.describe(error)
            log.error(
                "Kafka did not take output for %s: %s. It is kept, and will be sent again.",
                self._sent[0].topic,
                self.problem,
                extra={"kind": "output"},
            )
            self._waiting.extendleft(reversed(self._sent))
            self._sent.clear()
            self._disconnect()
            self._retry_at = time.monotonic() + RETRY_SECONDS
        if self._size == 0:
            self.problem = None

    def _is_due(self) -> bool:
        gathered = sum(batch.size for batch in self._waiting) >= GATHER_BYTES
        return time.monotonic() >= max(self._retry_at, 0 if gathered else self._gather_until)

    def _collect(self) -> None:
        """Let go of what is confirmed, and raise the first failure."""
        now = time.monotonic()
        while self._sent:
            batch = self._sent[0]
            while batch.futures and batch.futures[0].is_done:
                if failure := batch.futures.popleft().exception:
                    raise failure
                batch.confirmed += 1
                self._confirmed_at = now
            if batch.futures:
                # A producer that has yet to get its id never times its records out.
                if now - self._confirmed_at > self._access.request_seconds:
                    raise errors.KafkaTimeoutError("no answer from the broker")
                return
            self._size -= self._sent.popleft().size
        self._confirmed_at = now

    def _dispatch(self, batch: _Batch) -> None:
        if self._producer is None:
            self._producer = self._access.client(Producer, max_block_ms=METADATA_MS)
        topic, fixed = batch.topic, batch.partition
        count = len(self._producer.partitions_for(topic))
        try:
            by_partition = defaultdict(list)
            for record in batch.records[batch.confirmed :]:
                partition = _partition_of(record[0], count) if fixed is None else fixed
                by_partition[partition].append(record)
            # A partition at a time: the producer pays for each partition in each request.
            batch.records, batch.confirmed = list(chain.from_iterable(by_partition.values())), 0
            batch.futures = self._producer.send_all(topic, by_partition)
        except (ValueError, TypeError, ZeroDivisionError):  # the topic was deleted meanwhile
            raise errors.UnknownTopicOrPartitionError(topic) from None

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with library_log_muted(), suppress(errors.KafkaError):
                producer.close(timeout=CLOSE_SECONDS)
