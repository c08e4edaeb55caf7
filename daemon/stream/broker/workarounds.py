"""Where kafka-python falls short. This is the only module that uses its private names.

`tests/daemon/stream/test_workarounds.py` shows each fault on the library itself, so an upgrade
that mends one fails a test, and the workaround can go.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.api_key import ApiKey
from kafka.protocol.metadata import ApiVersionsRequest

Address = tuple[str, int]
Outgoing = tuple[bytes, bytes, int | None]  # a record's key, value and timestamp; None for now


def network_client(**config: Any) -> Any:
    """The `kafka_client` of every client."""
    # On a busy host, it would blame every moment without the CPU on a loop in its own code.
    net = _Selector(**config, slow_task_threshold_secs=0)
    return KafkaNetClient(net, _Connections(net, **config))


class _Selector(NetworkSelector):  # type: ignore[misc]
    def run(self, *given: Any) -> Any:
        """A time-out stays in a cycle, with every caller's variables, such as a poll's records."""
        try:
            return super().run(*given)
        except errors.KafkaTimeoutError as timeout:
            timeout.__traceback__ = None
            raise type(timeout)(*timeout.args) from None


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """A frozen broker accepts connections and never answers, which the library waits out."""

    _failed_at: ClassVar[dict[Address, float]] = {}  # so that a process's next client knows too

    def __init__(self, net: Any, **config: Any) -> None:
        super().__init__(net, **config)
        # The option is not handed on. A deleted topic would come back, with the broker's defaults.
        self.cluster.config["allow_auto_create_topics"] = False
        self._causes: dict[Address, BaseException] = {}
        self._members: set[Address] = set()
        self.cluster.add_listener(self._hang_up_on_departed)

        # It picks a listed broker at random, and gives that one all the time there is.
        listed = self.cluster.bootstrap_brokers()
        self.cluster.bootstrap_brokers = lambda: [min(listed, key=self._last_failure)]
        shares = len(listed) + 1 if len(listed) > 1 else 1
        self._share_ms = config["bootstrap_timeout_ms"] / shares

    def bootstrap(self, timeout_ms: float | None = None, refresh: bool = True) -> None:
        """It would raise a bare time-out, and leave its thread and descriptors behind."""
        try:
            super().bootstrap(timeout_ms, refresh)
        except errors.KafkaTimeoutError as timeout:
            causes = dict.fromkeys(map(_plainly, self._causes.values() or [timeout]))
            with library_log_muted():
                self.close()
                self._net.close()
            raise errors.KafkaConnectionError("; ".join(causes)) from None

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **more: Any) -> Any:
        if self.cluster.is_bootstrap(node_id):
            timeout_ms = min(timeout_ms or self._share_ms, self._share_ms)
        is_new = node_id not in self._conns
        connection = super().get_connection(node_id, timeout_ms, **more)
        if is_new:
            address = _address(self.cluster.broker_metadata(node_id))
            connection.init_future.add_errback(self._note_failure, address)
        return connection

    def least_loaded_node(self) -> Any:
        """It is as likely to pick a broker that has just failed to answer as any other."""
        chosen = super().least_loaded_node()
        if chosen is None or chosen in self._conns:
            return chosen
        free = (each for each in self.cluster.brokers() if not self.connection_delay(each.node_id))
        return min([self.cluster.broker_metadata(chosen), *free], key=self._last_failure).node_id

    async def _build_transport(self, node: Any, timeout_at: float) -> Any:
        """Its TLS handshake has no time limit."""
        build, built = super()._build_transport, Future()

        async def attempt() -> None:
            try:
                built.success(await build(node, timeout_at))
            except Exception as error:
                built.failure(error)

        task = self._net.call_soon(attempt)
        try:
            return await self.wait_for(built, round((timeout_at - time.monotonic()) * 1000))
        finally:
            self._net.cancel(task)

    def _note_failure(self, address: Address, cause: BaseException) -> None:
        self._failed_at[address] = time.monotonic()
        self._causes.setdefault(address, cause)

    def _last_failure(self, broker: Any) -> float:
        return self._failed_at.get(_address(broker), float("-inf"))

    def _hang_up_on_departed(self, cluster: Any) -> None:
        """A request to join a group would wait five minutes for a broker that has been fenced."""
        before, self._members = self._members, set(map(_address, cluster.brokers()))
        for node_id, connection in list(self._conns.items()):
            broker = cluster.broker_metadata(node_id)  # a coordinator's is kept
            if broker is None or _address(broker) in before - self._members:
                connection.close(errors.KafkaConnectionError("the broker has left the cluster"))


def _address(broker: Any) -> Address:
    return broker.host, broker.port


def _plainly(error: BaseException) -> str:
    return str(error).removeprefix("KafkaConnectionError: ")


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def cluster_id(self) -> str | None:
        """From the metadata: `describe_cluster` raises KeyError on Kafka 2.8 to 3.6."""
        found: str | None = self._manager.cluster.cluster_id
        return found

    def can_describe_configs(self) -> bool:
        """Given an `api_version`, it takes a broker to serve all that Apache Kafka then did."""
        answer = self._manager.run(self._manager.send, ApiVersionsRequest(version=0))
        return any(served.api_key == ApiKey.DescribeConfigs for served in answer.api_keys)

    def create_topics(self, *given: Any, **more: Any) -> Any:
        """It would keep asking the first controller that it heard of, even a dead one."""
        self._controller_id = None
        return super().create_topics(*given, **more)


class Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """`close` calls it first, and would raise and stay open if anything were unsent."""

    def send_all(self, topic: str, by_partition: Mapping[int, Sequence[Outgoing]]) -> deque[Any]:
        """A future for each record. `send` would wake its thread for each partition's first.

        If the topic is deleted meanwhile, this takes `max_block_ms` to raise.
        """
        futures = deque[Any]()
        self._sender.wakeup = lambda: None
        try:
            for partition, records in by_partition.items():
                futures += self._append(TopicPartition(topic, partition), records)
        finally:
            del self._sender.wakeup
            self._sender.wakeup()
        return futures

    def _append(self, place: Any, records: Sequence[Outgoing]) -> list[Any]:
        """Half of `send` goes on checks, which only the record that opens a batch needs."""
        futures, now = list[Any](), time.monotonic()
        while len(futures) < len(records):
            key, value, stamp = records[len(futures)]
            futures.append(self.send(place.topic, value, key, None, place.partition, stamp))
            with self._accumulator._tp_lock(place):
                if not (batches := self._accumulator._batches[place]):
                    continue  # the thread has taken it
                for at in range(len(futures), len(records)):
                    key, value, stamp = records[at]
                    if (future := batches[-1].try_append(stamp, key, value, [], now)) is None:
                        break
                    futures.append(future)
        return futures


class Consumer(KafkaConsumer):  # type: ignore[misc]
    def keep_joining(self) -> None:
        """A join begun for added partitions is forgotten if it outlasts its poll, and the member
        then hangs with no heartbeat. One that has been asked for is not."""
        self._coordinator.request_rejoin()

    def wake(self) -> None:
        """Its thread sleeps on when another completes a future that it awaits."""
        self._net.wakeup()


@contextmanager
def library_log_muted() -> Iterator[None]:
    """Keeps kafka-python out of the log, where it reports even a cancelled request as an error."""
    library = logging.getLogger("kafka")
    library.propagate = False
    try:
        yield
    finally:
        library.propagate = True
