"""Looks at topics, and creates them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec, OffsetTimestamp

from gafcast import InputError
from gafcast.daemon.stream.broker.access import Access, hushed


class TopicView(NamedTuple):
    id: str | None  # differs once a topic is deleted and made again; None before Kafka 2.8
    ends: list[int]  # of each partition: the offset that its next record will get

    @property
    def partitions(self) -> int:
        return len(self.ends)


class Stamp(NamedTuple):
    offset: int
    timestamp: int  # ms since the epoch


class Cluster:
    """Any thread may call it. A failed request raises `BrokerError`."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._admin = access.first_client(KafkaAdminClient)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with hushed():
            self._admin.close()

    def identity(self) -> str:
        with self._access.translated():
            return str(self._admin.describe_cluster()["cluster_id"])

    def exists(self, topic: str) -> bool:
        return self._describe(topic) is not None

    def require(self, topic: str, operation: str) -> None:
        """Raises `InputError` if the broker says that this user may not READ or WRITE the topic."""
        allowed = (self._describe(topic) or {}).get("authorized_operations")
        if allowed is not None and operation not in allowed:
            raise InputError(f"This Kafka user needs the right to {operation.lower()} {topic}.")

    def look(self, topic: str) -> TopicView | None:
        """None if there is no such topic."""
        found = self._describe(topic)
        if found is None:
            return None
        places = [TopicPartition(topic, number) for number in range(len(found["partitions"]))]
        with self._access.translated():
            ends = self._admin.list_partition_offsets(dict.fromkeys(places, OffsetSpec.LATEST))
        return TopicView(found.get("topic_id"), [ends[place].offset for place in places])

    def first_since(self, topic: str, partitions: Iterable[int], since: int) -> list[Stamp]:
        """Each partition's first record stamped at or after this time, if it has one."""
        wanted = {TopicPartition(topic, number): OffsetTimestamp(since) for number in partitions}
        with self._access.translated():
            found = self._admin.list_partition_offsets(wanted).values()
        return [Stamp(each.offset, each.timestamp) for each in found if each.offset >= 0]

    def create(self, topics: Sequence[str], partitions: int | None) -> list[str]:
        """Make those that are missing, with the broker's defaults otherwise. Returns them."""
        missing = [topic for topic in topics if not self.exists(topic)]
        if not missing:
            return []
        wanted = {topic: {"num_partitions": partitions or -1} for topic in missing}
        try:
            for answer in self._admin.create_topics(wanted, raise_errors=False)["topics"]:
                error = errors.for_code(answer["error_code"])
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    raise error(answer.get("error_message"))
            self._admin.wait_for_topics(missing, 30_000)
        except errors.KafkaError as error:
            raise InputError(
                f"Cannot create {', '.join(missing)}: {self._access.describe(error)}. "
                "Have the cluster's administrator create them."
            ) from None
        return missing

    def _describe(self, topic: str) -> dict[str, Any] | None:
        with self._access.translated():
            found: dict[str, Any] = self._admin.describe_topics([topic])[0]
            error = errors.for_code(found["error_code"])
            if error is errors.UnknownTopicOrPartitionError:
                return None
            if error is not errors.NoError:
                raise error(topic)
        return found
