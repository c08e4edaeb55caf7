"""Reads a whole topic from given offsets, as no group's member."""

from collections.abc import Collection, Mapping
from typing import Self

from kafka import OffsetAndMetadata, TopicPartition

from gafcast.daemon.stream.broker.access import Access
from gafcast.daemon.stream.broker.reader import REQUEST_MS, Record
from gafcast.daemon.stream.broker.workarounds import Consumer, library_log_muted

POLL_RECORDS = 10_000


class Tail:
    """`group` only keeps the commits, and must have no members. Failures raise `BrokerError`.

    Where retention has deleted an offset, reading goes on from the oldest record that is left.
    """

    def __init__(self, access: Access, topic: str, group: str | None = None) -> None:
        self._access, self._topic = access, topic
        self._consumer = access.first_client(
            Consumer, group_id=group, group_instance_id=None, auto_offset_reset="earliest"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with library_log_muted():
            self._consumer.close(autocommit=False, timeout_ms=REQUEST_MS)

    def seek(self, offsets: Mapping[int, int]) -> None:
        """Read these partitions, and no others."""
        self._consumer.assign([self._place(number) for number in offsets])
        for number, offset in offsets.items():
            self._consumer.seek(self._place(number), offset)

    def poll(self, seconds: float = 0, among: Collection[int] | None = None) -> list[Record]:
        """Each partition's in order. With `among`, the others are left for later."""
        consumer = self._consumer
        with self._access.translated():
            for place in consumer.assignment():
                wanted = among is None or place.partition in among
                (consumer.resume if wanted else consumer.pause)(place)
            polled = consumer.poll(seconds * 1000, POLL_RECORDS)
        return [record for records in polled.values() for record in records]

    def position(self, partition: int = 0) -> int:
        """Past the last record polled, and any transaction markers after it."""
        with self._access.translated():
            return int(self._consumer.position(self._place(partition), timeout_ms=0) or 0)

    def span(self, partition: int = 0) -> range:
        """The offsets that the partition holds now."""
        consumer, place = self._consumer, self._place(partition)
        start = self._access.ask(consumer.beginning_offsets, [place], REQUEST_MS)[place]
        return range(start, self._access.ask(consumer.end_offsets, [place], REQUEST_MS)[place])

    def committed(self, partition: int = 0) -> int | None:
        with self._access.translated():
            found: int | None = self._consumer.committed(self._place(partition), False, REQUEST_MS)
        return found

    def commit(self, offsets: Mapping[int, int]) -> None:
        commits = {self._place(n): OffsetAndMetadata(at, "", -1) for n, at in offsets.items()}
        with self._access.translated():
            self._consumer.commit(commits, REQUEST_MS)

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)
