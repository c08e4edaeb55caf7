"""After each failure no forecast or event is missing, and repeats are identical."""

import errno
import os
import shutil
import threading
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
)
from kafka.producer.sender import Sender
from msgspec.structs import replace

from gafcast import InputError
from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.state import Store
from gafcast.daemon.state.snapshot import read_snapshot
from gafcast.daemon.stream import checkpoint, partition
from gafcast.daemon.stream.broker import writer
from tests import chaos
from tests.daemon.stream.daemons import (
    distinct,
    fleet,
    leaving,
    ordered,
    refuse_commits,
    sample,
    story,
    undisturbed,
    with_outage,
)
from tests.kafka_rig import until

STATIONS = [f"S{number}" for number in range(8)]


def snapshots(state, number=0):
    return sorted(state.glob(f"*+{number}+*.snapshot"))


def published(daemon, count):
    daemon.until(lambda: len(daemon.topic.output("forecasts")) >= count, f"{count} forecasts")


def delete_records(topic, offset):
    for deletion in topic.admin.delete_records([TopicPartition(topic.name, 0, offset)]).values():
        deletion.result()


def configure(topic, name, key, value):
    entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", name, incremental_configs=[entry])
    topic.admin.incremental_alter_configs([resource])[resource].result()


def test_a_restart_resumes_from_the_snapshot_and_repeats_nothing(broker, topic, run):
    broker.needs("delete records")
    sent = fleet("AB", 400)
    topic.send(sent[:700], partition=0)
    run(topic).drain().stop()
    delete_records(topic, 700)  # so only the snapshot can know them
    topic.send(sent[700:], partition=0)
    daemon = run(topic).drain()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)
    assert daemon.metric("gafcast_discontinuities_total") == 0


def test_after_a_crash_what_was_not_committed_comes_again_the_same(topic, run, monkeypatch):
    values = {"A": with_outage(560, 600), "D": leaving(520)}
    sent = fleet("ABCD", 800, values)
    topic.send(sent[:2000], partition=0)
    run(topic, evict_after="2h").drain().stop()
    with monkeypatch.context() as patched:
        refuse_commits(patched)
        daemon = run(topic, evict_after="2h")
        for first in range(2000, len(sent), 90):  # cut otherwise than when it is read again
            topic.send(sent[first : first + 90], partition=0)
            published(daemon, min(first + 90, len(sent)))
        daemon.crash()
    events = topic.read("events")
    run(topic, evict_after="2h").drain()

    assert len(topic.read("forecasts")) == 2 * len(sent) - 2000
    assert distinct(topic.read("forecasts")) == undisturbed(sent)
    assert story(events, "D")[-1] == ("silent", "close", "evicted")
    assert len(topic.read("events")) > len(events)
    assert distinct(topic.read("events")) == distinct(events)


def test_a_sample_from_the_future_is_still_rejected_when_read_again_later(topic, run, monkeypatch):
    now = int(time.time() * 1000)
    sent = [sample("A", 0) | {"time": now - (5 - slot) * 180_000} for slot in range(5)]
    topic.send(sent[:3])
    topic.send([sent[2] | {"time": now + 1_800_000}], timestamp=now + 1_800_000)
    topic.send(sent[3:])
    with monkeypatch.context() as patched:
        refuse_commits(patched)
        patched.setattr(checkpoint.Checkpoint, "_save", lambda *_: None)
        daemon = run(topic).ready()
        published(daemon, 5)
        daemon.crash()

    decode = Decoder.decode
    monkeypatch.setattr(
        Decoder,
        "decode",
        lambda self, records, now, *a, **k: decode(self, records, now + 3_600_000, *a, **k),
    )
    run(topic).drain()
    assert len(topic.read("forecasts")) == 10
    assert len(distinct(topic.read("forecasts"))) == 5
    assert [reject["reason"] for reject in distinct(topic.read("rejected"))] == ["future"]


def test_a_torn_snapshot_gives_way_to_the_one_before(topic, run, state, caplog):
    sent = fleet("AB", 200)
    for part in (sent[:100], sent[100:300]):
        topic.send(part, partition=0)
        run(topic).drain().stop()
    newest = snapshots(state)[-1]
    os.truncate(newest, newest.stat().st_size // 2)
    topic.send(sent[300:], partition=0)
    run(topic).drain()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)
    assert f"{newest} is damaged" in caplog.text
    assert "resuming 2 series at offset 100" in caplog.text


def test_with_no_snapshot_it_rebuilds_and_publishes_nothing_old(topic, run, state, caplog):
    sent = fleet("AB", 650, {"A": with_outage(590, 620)})
    topic.send(sent[:1200], partition=0)
    run(topic).drain().stop()
    shutil.rmtree(state)
    topic.send(sent[1200:], partition=0)
    daemon = run(topic).drain()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)
    events = [event for event in distinct(topic.read("events")) if event["kind"] != "shift"]
    assert [event["state"] for event in events if event["state"] != "update"] == ["open", "close"]
    assert daemon.metric("gafcast_discontinuities_total") == 1
    assert "Partition 0 has no usable snapshot" in caplog.text


def test_a_snapshot_past_the_end_of_a_rolled_back_log_is_not_trusted(topic, run, state, caplog):
    sent = fleet("A", 60)
    topic.send(sent[:30], partition=0)
    run(topic).drain().stop()
    ahead = read_snapshot(snapshots(state)[-1])  # as if the broker had had 1,000, and lost most
    ahead.facts["progress"]["offset"] = 1000
    Store(state, ahead.header.source).save(
        ahead._replace(header=replace(ahead.header, offset=1000))
    )
    topic.send(sent[30:], partition=0)
    daemon = run(topic).drain()
    assert distinct(topic.read("forecasts")) == undisturbed(sent)
    assert "has lost records that were already read" in caplog.text
    assert daemon.metric("gafcast_discontinuities_total") == 1


def test_a_partition_added_while_the_group_was_down_is_published_in_full(new_topic, run):
    topic = new_topic(1)
    run(topic).ready().stop()
    topic.admin.create_partitions([NewPartitions(topic.name, 2)])[topic.name].result()
    until(lambda: topic.partitions() == 2, "the partition")
    topic.send(fleet("A", 5), topic.new_producer(), partition=1)
    run(topic, backlog="1ms").drain()
    assert len(topic.read("forecasts")) == 5


def test_a_full_disk_stops_snapshots_but_not_forecasts(topic, run, state, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sent = fleet("AB", 150)
    topic.send(sent[:100], partition=0)
    run(topic).drain().stop()
    before = snapshots(state)
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        topic.send(sent[100:200], partition=0)
        daemon = run(topic, snapshot_every="1s").drain()
        daemon.until(lambda: daemon.metric("gafcast_snapshot_failures_total"), "a failure")
        daemon.stop()
    assert "No space left on device" in caplog.text
    assert (snapshots(state), list(state.glob("*.partial"))) == (before, [])
    topic.send(sent[200:], partition=0)
    run(topic).drain()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)


def test_records_lost_to_retention_are_counted(broker, topic, run, caplog):
    broker.needs("delete records")
    sent = fleet("A", 100)
    topic.send(sent[:30], partition=0)
    run(topic).drain().stop()
    topic.send(sent[30:], partition=0)
    delete_records(topic, 70)
    daemon = run(topic).drain()
    assert topic.read("forecasts") == undisturbed(sent[:30] + sent[70:])
    assert daemon.metric("gafcast_lost_records_total") == 40
    assert "lost 40 records (offsets 30 to 69)" in caplog.text


def test_blocked_output_pauses_reading_and_only_deleted_records_are_lost(
    broker, topic, run, monkeypatch
):
    broker.needs("refuse output")
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.2)
    daemon, sent = run(topic).ready(), fleet("A", 100)
    configure(topic, f"{topic.name}.forecasts", "max.message.bytes", "100")
    time.sleep(0.5)  # the broker applies it a moment after it answers
    topic.send(sent[:5], partition=0)
    daemon.until(lambda: daemon.metric("gafcast_paused"), "the pause")
    time.sleep(0.7)  # for the fetch that was under way
    topic.send(sent[5:], partition=0)
    daemon.until(lambda: daemon.metric("gafcast_consumer_lag_records") == 95, "the lag")
    assert daemon.get("/readyz") == "output is blocked\n"
    assert (daemon.metric("gafcast_samples_total"), sum(topic.committed())) == (5, 0)

    delete_records(topic, 25)
    configure(topic, f"{topic.name}.forecasts", "max.message.bytes", "1000000")
    daemon.drain()
    assert distinct(topic.read("forecasts")) == undisturbed(sent[:5] + sent[25:])
    assert daemon.metric("gafcast_lost_records_total") == 20
    assert daemon.metric("gafcast_paused") == 0


def test_output_that_was_never_confirmed_is_not_passed_by_a_stop(broker, topic, run, monkeypatch):
    broker.needs("refuse output")
    monkeypatch.setattr(checkpoint, "FINAL_FLUSH", 0.3)
    topic.create(f"{topic.name}.forecasts", 1, {"max.message.bytes": "100"})
    sent = fleet("A", 5)
    topic.send(sent)
    daemon = run(topic)
    daemon.until(lambda: daemon.metric("gafcast_paused"), "the pause")
    daemon.stop()
    configure(topic, f"{topic.name}.forecasts", "max.message.bytes", "1000000")
    run(topic).drain()
    assert distinct(topic.read("forecasts")) == undisturbed(sent)


def test_a_deleted_output_is_waited_for_and_never_made_anew(broker, topic, run, monkeypatch):
    broker.needs("delete topics")
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.2)
    monkeypatch.setattr(writer, "METADATA_MS", 300)
    sent, output = fleet("A", 10), f"{topic.name}.forecasts"
    topic.send(sent[:5])
    daemon = run(topic, kafka_option=["request_timeout_ms=1500"]).drain()
    topic.admin.delete_topics([output])[output].result()
    until(lambda: output not in topic.admin.list_topics().topics, "the deletion")
    topic.send(sent[5:])
    daemon.until(lambda: daemon.metric("gafcast_paused"), "the pause", 30)
    assert output not in topic.admin.list_topics().topics

    topic.create(output, 4)
    daemon.drain().stop()
    assert distinct(topic.read("forecasts")) == undisturbed(sent)[5:]
    until(lambda: not any(isinstance(t, Sender) for t in threading.enumerate()), "producers", 10)


def test_a_failed_commit_is_made_up_by_the_next(topic, run, monkeypatch, caplog):
    daemon = run(topic).ready()
    with monkeypatch.context() as patched:
        refuse_commits(patched)
        topic.send(fleet("A", 3))
        daemon.until(lambda: "A commit failed" in caplog.text, "the failure")
    daemon.drain()
    assert len(topic.read("forecasts")) == 3


@pytest.mark.parametrize("shared", [True, False], ids=["shared state", "own state"])
def test_a_second_daemon_joins_and_leaves(topic, run, state, tmp_path, shared):
    sent = fleet(STATIONS, 120)
    topic.send(sent[:300])
    first = run(topic).drain()
    second = run(topic, state=state if shared else tmp_path / "own").ready()
    second.until(lambda: second.metric("gafcast_samples_total") is not None, "metrics")
    topic.send(sent[300:600])
    second.drain()
    counts = [daemon.metric("gafcast_series") for daemon in (first, second)]
    assert (sum(counts), all(counts)) == (8, True)
    assert bool(second.metric("gafcast_discontinuities_total")) != shared
    second.stop()
    topic.send(sent[600:])
    first.drain()
    assert distinct(topic.read("forecasts")) == undisturbed(sent)
    assert first.metric("gafcast_series") == 8


def test_work_that_outlasts_the_poll_interval_causes_no_rebalance_loop(
    broker, topic, run, monkeypatch, caplog
):
    take, slow = partition.Partition.take, [5.5, 5.5]

    def dawdle(self, most):
        time.sleep(slow.pop() if slow else 0)
        take(self, most)

    monkeypatch.setattr(partition.Partition, "take", dawdle)
    sent = fleet("A", 30)
    daemon = run(topic, kafka_option=["max_poll_interval_ms=4500"])
    for first in (0, 10, 20):
        topic.send(sent[first : first + 10])
        published(daemon, first + 10)
    daemon.drain()
    assert "poll timeout has expired" in caplog.text
    assert topic.read("forecasts") == undisturbed(sent)


def test_an_incident_that_a_rebuild_cannot_find_again_is_closed(broker, topic, run, state):
    broker.needs("delete records")
    sent = fleet("AB", 640, {"A": with_outage(590)})
    topic.send(sent[:1220], partition=0)
    run(topic).drain().stop()
    shutil.rmtree(state)
    delete_records(topic, 1200)
    topic.send(sent[1220:], partition=0)
    daemon = run(topic).drain()
    daemon.until(lambda: story(topic.read("events"), "A")[-1][1] == "close", "the close")
    assert story(topic.read("events"), "A")[-1] == ("outage", "close", "evicted")
    assert len({event["id"] for event in topic.read("events") if event["kind"] == "outage"}) == 1


def test_state_is_refused_for_another_window_and_for_a_new_topic_of_the_same_name(
    broker, topic, run
):
    topic.send(fleet("A", 5))
    run(topic).drain().stop()
    with pytest.raises(InputError, match="written with --window 300, not 100"):
        run(topic, window=100).ready()

    broker.needs("delete topics")
    daemon = run(topic).ready()
    topic.admin.delete_topics([topic.name])[topic.name].result()
    with pytest.raises(InputError, match="has been deleted"):
        daemon.until(lambda: False, "the exit")
    topic.create(topic.name, 4)
    with pytest.raises(InputError, match="an earlier topic of the same name"):
        run(topic).ready()


def test_kills_and_rebalances_under_load_lose_and_change_nothing(broker):
    broker.needs("keep more than 5 MiB a partition")
    figures = chaos.measure(broker.address, kills=3, rebalances=1, stations=8)
    for counts in figures.values():
        assert counts["expected"] > 0
        assert (counts["missing"], counts["extra"]) == (0, 0), figures
