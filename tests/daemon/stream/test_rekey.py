"""`--rekey`, on topics whose records have no key, or many stations each."""

import json
import time

import pytest

from gafcast.daemon.stream import rekey
from tests.daemon.stream.daemons import distinct, fleet, ordered, story, undisturbed, with_outage

STATIONS = [f"S{number}" for number in range(6)]


@pytest.fixture(autouse=True)
def _real_broker(broker):
    broker.needs("create topics to order")


def scatter(topic, messages, size, **record):
    """With no key, and with each record in the next partition."""
    producer = topic.new_producer()
    for at, first in enumerate(range(0, len(messages), size)):
        value = json.dumps(messages[first : first + size])
        producer.produce(topic.name, value, partition=at % 4, **record)
    assert producer.flush(60) == 0


def published(daemon, count):
    daemon.until(lambda: len(daemon.topic.output("forecasts")) >= count, f"{count} forecasts")


def test_scattered_stations_get_the_forecasts_of_a_keyed_feed(topic, run):
    sent = fleet(STATIONS, 640, {"S0": with_outage(600, 620)})
    daemon = run(topic, rekey=True).ready()
    scatter(topic, sent, 4)
    topic.send([(None, b"{")], partition=2)
    daemon.drain()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)
    assert story(topic.read("events"), "S0")[-1] == ("outage", "close", "recovered")
    (reject,) = topic.read("rejected")
    assert (reject["reason"], reject["topic"], reject["partition"]) == ("bad_json", topic.name, 2)


def test_a_first_start_learns_from_old_records_and_publishes_the_new(topic, run):
    sent = fleet(STATIONS, 320)
    scatter(topic, sent[:1800], 7, timestamp=int(time.time() * 1000) - 7_200_000)
    scatter(topic, sent[1800:], 7)
    run(topic, rekey=True).drain()
    forecasts = ordered(topic.read("forecasts"))
    assert forecasts == [each for each in undisturbed(sent) if each["time"] >= forecasts[0]["time"]]
    assert len(forecasts) == 120


def test_what_is_passed_on_again_after_a_crash_is_skipped(topic, run, monkeypatch):
    sent = fleet(STATIONS, 80)
    daemon = run(topic, rekey=True, window=8).ready()
    with monkeypatch.context() as patched:
        patched.setattr(rekey.Rekey, "checkpoint", lambda *_: None)
        scatter(topic, sent[:300], 5)
        published(daemon, 300)
        daemon.crash()
    scatter(topic, sent[300:], 5)
    daemon = run(topic, rekey=True, window=8).drain()
    assert sum(topic.ends(f"{topic.name}.samples")) == len(sent) + 300
    assert distinct(topic.read("forecasts")) == undisturbed(sent, window=8)
    assert (topic.read("rejected"), daemon.metric("gafcast_rejected_total")) == ([], 0)
