"""Each fault of kafka-python that gafcast works around, shown on the library itself.

If an assertion about the stock library fails after an upgrade, remove its workaround.
"""

import gc
import logging
import os
import socket
import ssl
import threading
import time
import weakref
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import patch

import confluent_kafka
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.msk import SaslMechanismAwsMskIam
from kafka.protocol.api_key import ApiKey
from kafka.protocol.metadata import MetadataResponse

from deploy.local_kafka import HOST, free_port
from gafcast import InputError
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker import Access, Cluster
from gafcast.daemon.stream.broker.workarounds import (
    Admin,
    Consumer,
    Producer,
    library_log_muted,
    network_client,
)
from tests.kafka_rig import QUIET, until
from tests.logins import AWS

STOCK_AND_OURS = [(KafkaNetClient, True), (network_client, False)]


@pytest.fixture
def frozen():
    """As with a broker that is stopped, connections are accepted and never answered."""
    with socket.create_server((HOST, 0)) as listener:
        yield f"{HOST}:{listener.getsockname()[1]}"


@pytest.fixture
def network(frozen):
    with ExitStack() as stack:

        def make(kind, **config):
            config = {"bootstrap_servers": frozen, "bootstrap_timeout_ms": 100} | config
            return stack.enter_context(closing(kind(**config)))

        yield make


@pytest.fixture
def apache(broker):
    broker.needs("stand in for Apache Kafka")
    return {"bootstrap_servers": broker.address}


def access(kafka, *options):
    return Access(BrokerSettings.of(kafka=kafka, topic="t", kafka_option=options))


def hear_of(client, *ports):
    """Of brokers on these ports, which are their ids too."""
    brokers = [(number, HOST, number, None) for number in ports]
    answer = MetadataResponse(version=9, brokers=brokers, controller_id=1, topics=[])
    client.cluster.update_metadata(answer)


@pytest.mark.parametrize(("kind", "faulty"), STOCK_AND_OURS)
def test_the_option_not_to_create_topics_is_dropped(network, kind, faulty):
    client = network(kind, allow_auto_create_topics=False)
    assert client.cluster.metadata_request().allow_auto_topic_creation == faulty


def test_a_frozen_broker_takes_all_the_time_to_connect(broker, frozen, network):
    listed = [frozen, broker.address]
    with patch("random.shuffle"), patch("random.choice", lambda brokers: brokers[0]):
        with pytest.raises(errors.KafkaTimeoutError):
            network(KafkaNetClient, bootstrap_servers=listed).check_version(timeout_ms=300)
        options = *broker.options, "bootstrap_timeout_ms=6000"
        with Cluster(access(",".join(listed), *options)) as cluster:
            assert cluster.identity()


@pytest.mark.parametrize(("kind", "faulty"), STOCK_AND_OURS)
def test_a_tls_handshake_has_no_time_limit(network, kind, faulty):
    client = network(kind, security_protocol="SSL", ssl_context=ssl.create_default_context())
    connecting = client._manager.bootstrap_async(100)
    client.poll(500 if faulty else 30_000, connecting)
    assert connecting.is_done != faulty


@pytest.mark.parametrize(("kind", "faulty"), STOCK_AND_OURS)
def test_a_request_waits_on_for_a_coordinator_that_has_left(network, frozen, kind, faulty):
    client, port = network(kind), int(frozen.rpartition(":")[2])

    hear_of(client, port, free_port())
    found = SimpleNamespace(error_code=0, node_id=port, host=HOST, port=port)
    connection = client._manager.get_connection(client.cluster.add_coordinator(found, 0, "group"))
    hear_of(client, port)
    assert not connection.closed
    hear_of(client, free_port())
    assert connection.closed != faulty


@pytest.mark.parametrize(("kind", "faulty"), STOCK_AND_OURS)
def test_a_broker_that_has_just_timed_out_is_picked_again(network, frozen, kind, faulty):
    client, port = network(kind), int(frozen.rpartition(":")[2])
    hear_of(client, port, 1)
    connection = client._manager.get_connection(port, 50, refresh_metadata_on_err=False)
    client.poll(30_000, connection.close_future)
    until(lambda: not client.connection_delay(port), "any backoff to end")
    with patch("random.shuffle"):
        assert (client.least_loaded_node() == port) == faulty


def test_a_failure_to_connect_hides_its_cause_and_leaves_descriptors_open(network):
    address = f"{HOST}:{free_port()}"
    stock = network(KafkaNetClient, bootstrap_servers=address)
    with pytest.raises(errors.KafkaTimeoutError) as failure:
        stock.check_version(timeout_ms=200)
    assert "REFUSED" not in str(failure.value)
    assert not stock._net._closed

    threads = set(threading.enumerate())
    with pytest.raises(InputError, match="REFUSED"):
        Cluster(access(address, "bootstrap_timeout_ms=500"))
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize(("kind", "faulty"), STOCK_AND_OURS)
def test_a_moment_without_the_cpu_is_logged_as_a_bug(network, caplog, kind, faulty):
    network(kind)._net.run(time.sleep, 0.11)
    assert ("blocking the event loop" in caplog.text) == faulty


def test_closing_is_logged_as_an_error(network, caplog):
    def errors_in_closing():
        caplog.clear()
        client = network(KafkaNetClient)
        client.maybe_connect("bootstrap-0")
        client.close()
        return [record for record in caplog.records if record.levelno >= logging.ERROR]

    assert errors_in_closing()
    with library_log_muted():
        assert not errors_in_closing()


def test_describe_cluster_fails_before_kafka_3_7(apache, broker):
    with KafkaAdminClient(**apache) as new, KafkaAdminClient(**apache, api_version=(3, 4)) as old:
        with pytest.raises(KeyError, match="endpoint_type"):
            old.describe_cluster()
        with Cluster(access(broker.address, "api_version=3.4")) as cluster:
            assert cluster.identity() == new.describe_cluster()["cluster_id"]


def test_with_an_api_version_a_broker_is_taken_to_serve_every_request():
    host = confluent_kafka.Producer({"test.mock.num.brokers": 1, **QUIET})
    (node,) = host.list_topics(timeout=30).brokers.values()
    with Admin(bootstrap_servers=f"{node.host}:{node.port}", api_version=(2, 3)) as admin:
        assert ApiKey.DescribeConfigs in admin.api_versions()
        assert not admin.can_describe_configs()


def test_a_controller_that_has_gone_is_still_asked(apache):
    with KafkaAdminClient(**apache) as stock, Admin(**apache) as ours:
        stock._controller_id = ours._controller_id = 99
        with pytest.raises(errors.UnknownBrokerIdError):
            stock.create_topics(["never"], validate_only=True)
        assert ours.create_topics(["never"], validate_only=True)["topics"][0]["error_code"] == 0


def test_a_producer_with_no_id_neither_times_out_nor_closes(apache, topic):
    def stuck(kind):
        producer = kind(**apache, request_timeout_ms=30_000, delivery_timeout_ms=30_000)
        manager = producer._transaction_manager
        manager.has_producer_id, manager.init_producer_id = lambda: False, lambda: None
        producer._accumulator.config["delivery_timeout_ms"] = 1
        return producer, producer.send(topic.name, b"")

    stock, sending = stuck(KafkaProducer)
    time.sleep(0.3)
    assert not sending.is_done  # `Writer` keeps its own time
    with pytest.raises(errors.KafkaTimeoutError):
        stock.close(0.01)
    stock._sender.force_close()
    stuck(Producer)[0].close(0.01)


def test_each_partitions_first_record_wakes_the_producers_thread(apache, topic, new_topic):
    other = new_topic()
    with closing(Producer(**apache, linger_ms=60_000)) as producer:
        producer.partitions_for(topic.name)
        producer.partitions_for(other.name)
        with patch.object(type(producer._sender), "wakeup") as wakeup:
            for partition in range(3):
                producer.send(topic.name, b"", partition=partition)
            assert wakeup.call_count == 3
            producer.send_all(other.name, {number: [(b"", b"", None)] for number in range(3)})
            assert wakeup.call_count == 4
        producer._sender.force_close()


@pytest.mark.parametrize("largest_batch", ["1000000", "3000"])  # the second makes it split them
def test_records_sent_together_arrive_once_and_in_order(apache, new_topic, largest_batch):
    topic = new_topic(2, **{"max.message.bytes": largest_batch})
    records = [(b"%d" % number, b"x" * 100, 1000 + number) for number in range(300)]
    with closing(
        Producer(**apache, batch_size=5000, max_in_flight_requests_per_connection=1)
    ) as producer:
        futures = producer.send_all(topic.name, {0: records[:200], 1: records[200:]})
        found = [future.get(30) for future in futures]
    places = [(0, at) for at in range(200)] + [(1, at) for at in range(100)]
    assert [(one.partition, one.offset) for one in found] == places
    assert topic.ends() == [200, 100]


@pytest.mark.parametrize(("kind", "kept"), STOCK_AND_OURS)
def test_a_poll_that_times_out_keeps_its_callers_variables(apache, topic, kind, kept):
    def poll():
        records = set()
        assert not consumer.poll(20)
        return weakref.ref(records)

    with closing(KafkaConsumer(**apache, kafka_client=kind)) as consumer:
        consumer.assign([TopicPartition(topic.name, 0)])
        until(lambda: consumer.poll(50) or consumer._fetcher._fetch_futures, "a fetch")
        gc.disable()
        try:
            assert any(poll()() is not None for _ in range(3)) == kept
        finally:
            gc.enable()


@pytest.fixture
def member(apache, topic):
    """A consumer's coordinator. `join()` lets a join end after the poll that began it."""
    with closing(Consumer(topic.name, **apache, group_id=topic.group)) as consumer:
        coordinator = consumer._coordinator
        until(lambda: consumer.poll(500) or consumer.assignment(), "an assignment")

        def join():
            coordinator.ensure_active_group(timeout_ms=0)
            until(lambda: coordinator._join_task.is_done, "the join")
            return coordinator._join_task

        yield SimpleNamespace(consumer=consumer, coordinator=coordinator, join=join)


def test_a_join_that_ends_between_two_polls_is_thrown_away(member):
    member.coordinator.request_rejoin()
    assert member.join() is not member.join()  # so `Reader.poll` does nothing between them


def test_a_join_for_added_partitions_is_forgotten(member):
    member.coordinator._assignment_snapshot = {"fewer": "partitions"}
    member.join()
    assert not member.coordinator.stable()
    assert not member.coordinator.need_rejoin()
    member.consumer.keep_joining()
    assert member.coordinator.need_rejoin()


def test_partitions_are_assigned_without_waiting_to_know_them(apache, topic):
    with closing(KafkaConsumer(**apache, group_id=topic.group)) as consumer:
        consumer._cluster.set_topics = consumer._cluster.request_update = lambda *_: Future()
        consumer.subscribe([topic.name])
        assert consumer._coordinator.ensure_active_group(timeout_ms=60_000)
        assert not consumer.assignment()  # so `Reader` asks about the topic first


def test_the_io_thread_sleeps_through_a_future_that_another_completes(apache):
    with closing(Consumer(**apache)) as consumer:
        done, woken = Future(), threading.Event()

        async def wait():
            await done
            woken.set()

        consumer._manager.call_soon(wait)
        time.sleep(0.3)
        done.success(None)
        assert not woken.wait(0.2)
        consumer.wake()
        assert woken.wait(30)


def test_msk_knows_no_aws_region_and_crashes_without_credentials():
    host = "b-1.noc.abc123.c2.kafka.eu-west-1.amazonaws.com"
    stock = SaslMechanismAwsMskIam(security_protocol="SASL_SSL", host=host)
    with patch.dict(os.environ, AWS, clear=True):
        with pytest.raises(errors.KafkaConfigurationError, match="region"):
            stock.auth_bytes()
        del os.environ["AWS_ACCESS_KEY_ID"]
        with pytest.raises(AttributeError):
            stock.auth_bytes()
