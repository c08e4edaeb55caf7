"""The broker for the stream's tests.

`GAFCAST_TEST_KAFKA=HOST:PORT` names an existing one. Otherwise Apache Kafka is started from its
Maven artifacts or, failing that, librdkafka's mock cluster. `GAFCAST_TEST_BROKER=apache` makes
that fallback an error, and `GAFCAST_TEST_BROKER=mock` forces it.
"""

import logging
import os
from contextlib import ExitStack

import pytest
from confluent_kafka import Producer

from deploy.local_kafka import VERSION, LocalKafka, UnavailableError, jars
from gafcast.daemon.stream import checkpoint, loop, topic_watcher
from gafcast.daemon.stream.topics import ordered_topics, output_topics
from tests.daemon.stream.daemons import Broker, Running
from tests.kafka_rig import QUIET, Topic

USED = pytest.StashKey[str]()


@pytest.fixture(autouse=True)
def name_the_broker(request, record_property):
    """In the test's report, which reaches the closing lines from any process."""
    yield
    if USED in request.config.stash:
        record_property("broker", request.config.stash[USED])


@pytest.fixture(scope="session")
def why_no_apache():
    """None if Apache Kafka can be started here."""
    wanted = os.environ.get("GAFCAST_TEST_BROKER", "")
    assert wanted in ("", "apache", "mock"), "GAFCAST_TEST_BROKER must be apache or mock"
    if wanted == "mock":
        return "GAFCAST_TEST_BROKER=mock"
    try:
        jars()
    except UnavailableError as error:
        if wanted == "apache":
            raise
        return str(error).splitlines()[0].rstrip(".:")
    return None


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    stash = request.config.stash
    if address := os.environ.get("GAFCAST_TEST_KAFKA"):
        stash[USED] = f"the broker at {address}"
        yield Broker(address, mock=False)
    elif why := request.getfixturevalue("why_no_apache"):
        stash[USED] = f"librdkafka's mock cluster ({why})"
        host = Producer({"test.mock.num.brokers": 1, **QUIET})  # the cluster lives as long
        (node,) = host.list_topics(timeout=30).brokers.values()
        yield Broker(f"{node.host}:{node.port}", mock=True)
    else:
        with LocalKafka(tmp_path_factory.mktemp("kafka")) as kafka:
            stash[USED] = f"Apache Kafka {VERSION}"
            yield Broker(kafka.address, mock=False)


@pytest.fixture
def new_topic(broker):
    with ExitStack() as stack:

        def make(partitions=4, **config):
            if partitions != 4 or config:
                broker.needs("create topics to order")
            topic = stack.enter_context(
                Topic(broker.address, None if broker.mock else partitions, config)
            )
            for name in (
                output_topics(topic.name) + ordered_topics(topic.name) if broker.mock else ()
            ):
                topic.create(name, None)
            if not broker.mock:
                stack.callback(topic.delete)
            return topic

        yield make


@pytest.fixture
def topic(new_topic):
    return new_topic()


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def run(broker, new_topic, state, caplog, monkeypatch):
    """Starts a daemon in a thread. A process of its own would spend seconds on imports."""
    caplog.set_level(logging.INFO, "gafcast")
    monkeypatch.setattr(checkpoint, "COMMIT_SECONDS", 0.1)
    monkeypatch.setattr(loop, "CHORE_SECONDS", 0.1)
    monkeypatch.setattr(loop, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(topic_watcher, "PERIOD", 0.3)
    with ExitStack() as stack:
        yield lambda topic, **options: stack.enter_context(
            Running(topic, broker, **{"state": state, **options})
        )
