"""Looks at topics, and creates them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from gafcast import InputError
from gafcast.daemon.stream.broker.access import Access
from gafcast.daemon.stream.broker.workarounds import Admin, library_log_muted

POLICY, MIN_IN_SYNC, RETENTION = "cleanup.policy", "min.insync.replicas", "retention.ms"


class TopicView(NamedTuple):
    id: str | None  # differs once a topic is deleted and made again; None before Kafka 2.8
    ends: list[int]  # of each partition: the offset that its next record will get

    @property
    def partitions(self) -> int:
        return len(self.ends)


class _Durability(NamedTuple):
    replicas: int
    min_in_sync: int | None  # None, here and below, if the broker will not say
    inherits_min_in_sync: bool
    compacted: bool | None


class Cluster:
    """Any thread may call it. A failed request raises `BrokerError`."""

    def __init__(self, access: Access) -> None:
        self._access, self._input = access, access.settings.topic
        self._admin = access.first_client(Admin)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with library_log_muted():
            self._admin.close()

    def identity(self) -> str:
        return str(self._admin.cluster_id())

    def exists(self, topic: str) -> bool:
        return self._describe(topic) is not None

    def require(self, topic: str, operation: str) -> None:
        """Raises `InputError` if the broker says that this user may not READ or WRITE the topic,
        or if it is to be read and is compacted."""
        allowed = (self._describe(topic) or {}).get("authorized_operations")
        if allowed is not None and operation not in allowed:
            raise InputError(f"This Kafka user needs the right to {operation.lower()} {topic}.")
        if operation == "READ" and (found := self._durability(topic)) and found.compacted:
            raise InputError(
                f"The topic {topic} is compacted, so Kafka deletes all but the last record of each "
                f"station, read or not. Set its {POLICY} to delete."
            )

    def weaknesses(self, outputs: Iterable[str]) -> list[str]:
        """Where the existing outputs are less safe than the input, each with its remedy."""
        if (wanted := self._durability(self._input)) is None:
            return []
        found = {topic: it for topic in outputs if (it := self._durability(topic))}
        weak = []
        if wanted.compacted is None:
            weak.append(
                f"Kafka does not say whether {self._input} is compacted, which would lose samples. "
                "Give this user the right DescribeConfigs on it."
            )
        if few := [topic for topic, it in found.items() if it.replicas < wanted.replicas]:
            weak.append(
                f"{self._input} has {wanted.replicas} replicas, but there are fewer of "
                f"{', '.join(few)}: a failure of brokers that the input survives would stop all "
                "forecasts. Add replicas with kafka-reassign-partitions.sh."
            )
        least = wanted.min_in_sync or 1
        if lax := [topic for topic, it in found.items() if (it.min_in_sync or least) < least]:
            weak.append(
                f"Confirmed output can be lost with a broker. Set {MIN_IN_SYNC}={least}, "
                f"as {self._input} has, on {', '.join(lax)}, once they have its replicas."
            )
        if compacted := [topic for topic, it in found.items() if it.compacted]:
            weak.append(
                f"Compaction keeps only each station's last record in {', '.join(compacted)}. "
                f"Set {POLICY} to delete."
            )
        return weak

    def look(self, topic: str) -> TopicView | None:
        """None if there is no such topic."""
        found = self._describe(topic)
        if found is None:
            return None
        places = [TopicPartition(topic, number) for number in range(len(found["partitions"]))]
        latest = dict.fromkeys(places, OffsetSpec.LATEST)
        ends = self._access.ask(self._admin.list_partition_offsets, latest)
        return TopicView(found.get("topic_id"), [ends[place].offset for place in places])

    def retention(self, topic: str) -> dict[str, str]:
        """As the `config` of a new topic. Empty if the broker will not say."""
        found = self._access.ask(self._configs, topic).get(RETENTION)
        return {RETENTION: found["value"]} if found else {}

    def create(
        self, topics: Sequence[str], partitions: int | None, config: Mapping[str, str] = {}
    ) -> list[str]:
        """Make those that are missing, replicated as the input is, and never compacted unless
        `config` says so. The rest is the broker's default. Returns them."""
        missing = [topic for topic in topics if not self.exists(topic)]
        if not missing:
            return []
        replicas, configs = -1, {POLICY: "delete"}
        if model := self._durability(self._input):
            replicas, least = model.replicas, model.min_in_sync
            # Only where the default will not do, since some services refuse the setting.
            if least and (least > replicas or not model.inherits_min_in_sync):
                configs[MIN_IN_SYNC] = str(min(least, replicas))
        each = {"num_partitions": partitions or -1, "replication_factor": replicas}
        wanted = {topic: each | {"configs": {**configs, **config}} for topic in missing}
        self._access.ask(self._create, wanted)
        self._access.ask(self._admin.wait_for_topics, missing)
        return missing

    def _create(self, wanted: dict[str, Any]) -> None:
        try:
            for answer in self._admin.create_topics(wanted, raise_errors=False)["topics"]:
                error = errors.for_code(answer["error_code"])
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    raise error(answer.get("error_message"))
        except (errors.RetriableError, errors.UnknownBrokerIdError):
            raise
        except errors.KafkaError as error:
            raise InputError(
                f"Cannot create {', '.join(wanted)}: {self._access.describe(error)}. "
                "Have the cluster's administrator create them."
            ) from None

    def _durability(self, topic: str) -> _Durability | None:
        if (found := self._describe(topic)) is None:
            return None
        configs = self._access.ask(self._configs, topic)
        policy, least = configs.get(POLICY), configs.get(MIN_IN_SYNC)
        return _Durability(
            # A partition that is being moved has both its old and its new replicas.
            replicas=min(len(partition["replica_nodes"]) for partition in found["partitions"]),
            min_in_sync=int(least["value"]) if least else None,
            inherits_min_in_sync=not least or least["config_source"] != "DYNAMIC_TOPIC_CONFIG",
            compacted="compact" in policy["value"] if policy else None,
        )

    def _configs(self, topic: str) -> dict[str, dict[str, Any]]:
        """Empty without the right to see them, and where the broker has no such request."""
        if not self._admin.can_describe_configs():
            return {}
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, [POLICY, MIN_IN_SYNC, RETENTION])
        found = self._admin.describe_configs([resource], config_filter="all")
        entries = found.get("topic", {}).get(topic, {})
        return {name: entry for name, entry in entries.items() if entry["value"] is not None}

    def _describe(self, topic: str) -> dict[str, Any] | None:
        def request() -> dict[str, Any] | None:
            found: dict[str, Any] = self._admin.describe_topics([topic])[0]
            error = errors.for_code(found["error_code"])
            if error is errors.UnknownTopicOrPartitionError:
                return None
            if error is not errors.NoError:
                raise error(topic)
            return found

        return self._access.ask(request)
