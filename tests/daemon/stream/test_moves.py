"""A series that changes partition gives the forecasts and events that it would have anyway."""

import shutil
from types import SimpleNamespace

import polars as pl
import pytest
from confluent_kafka.admin import NewPartitions

from gafcast.daemon.stream import checkpoint, pieces
from gafcast.daemon.stream.moves import mover
from tests.daemon.stream.daemons import (
    distinct,
    fleet,
    leaving,
    refuse_commits,
    story,
    undisturbed,
    with_outage,
)
from tests.kafka_rig import until

STATIONS = [f"S{number}" for number in range(8)]
MOVE, END = 600, 630
VALUES = {"S0": with_outage(MOVE - 10, MOVE + 12), "S7": leaving(MOVE + 3)}
BEFORE, AFTER = fleet(STATIONS, MOVE, VALUES), fleet(STATIONS, range(MOVE, END), VALUES)


def send(topic, messages, place):
    """`place` gives a station's number its partition."""
    producer = topic.new_producer()
    for number in sorted({place(at) for at in range(len(STATIONS))}):
        own = [each for each in messages if place(int(each["station"][1:])) == number]
        topic.send(own, producer, partition=number)


def grow(topic, partitions):
    topic.admin.create_partitions([NewPartitions(topic.name, partitions)])[topic.name].result()
    until(lambda: topic.partitions() == partitions, "the partitions")


def assert_undisturbed(topic):
    assert distinct(topic.read("forecasts")) == undisturbed(BEFORE + AFTER)
    events = distinct(topic.read("events"))
    outage = [event for event in events if event["station"] == "S0" and event["kind"] == "outage"]
    assert [(event["reason"], event["id"]) for event in outage] == [
        (None, outage[0]["id"]),
        ("recovered", outage[0]["id"]),
    ]
    silences = [(event["station"], event["state"]) for event in events if event["kind"] == "silent"]
    assert silences == [("S7", "open")]
    assert "moved" not in {event["reason"] for event in events}


def test_most_series_move_to_an_added_partition_and_one_that_stays_stops(new_topic, run, caplog):
    topic = new_topic(1)
    topic.send(BEFORE)
    daemon = run(topic).drain()
    grow(topic, 2)
    during = 8 * 6
    send(topic, AFTER[:during], lambda station: int(station < 5))
    daemon.drain()
    assert daemon.metric("gafcast_event_active", station="S0", kind="outage") == 1
    send(topic, AFTER[during:], lambda station: int(station < 5))
    daemon.drain()
    assert_undisturbed(topic)
    assert daemon.metric("gafcast_moved_series_total", cause="partitions_added") == 5
    assert daemon.metric("gafcast_series") == 8
    assert "the topic has grown to 2 partitions" in caplog.text


def test_another_partitioner_swaps_series_between_daemons_that_share_no_folder(
    new_topic, run, tmp_path, caplog
):
    topic = new_topic(2)
    daemons = [run(topic, state=tmp_path / name).ready() for name in "ab"]
    until(lambda: all(each.metric("gafcast_ready") for each in daemons), "both")
    send(topic, BEFORE, lambda station: station % 2)
    send(topic, AFTER, lambda station: (station + (station < 5)) % 2)
    daemons[0].drain()
    assert_undisturbed(topic)
    assert sum(each.metric("gafcast_series") for each in daemons) == 8
    assert "a producer has another partitioner" in caplog.text


@pytest.mark.parametrize("running", [True, False])
def test_series_that_leave_and_come_back_within_one_backlog_miss_nothing(new_topic, run, running):
    topic = new_topic(2)
    send(topic, BEFORE, lambda station: station % 2)
    if running:
        run(topic).drain().stop()
    send(topic, AFTER[:50], lambda station: (station + (station < 3)) % 2)
    send(topic, AFTER[50:], lambda station: station % 2)
    run(topic).drain()
    assert_undisturbed(topic)


def test_a_series_is_asked_for_before_a_long_backlog_evicts_it(new_topic, run):
    topic, sent = new_topic(2), fleet(STATIONS, 300)
    send(topic, sent[:800], lambda station: 0)
    send(topic, sent[800:], lambda station: int(station == 0))
    run(topic, evict_after="1h").drain()
    assert distinct(topic.read("forecasts")) == undisturbed(sent)


@pytest.mark.parametrize("lost", ["commits", "snapshots"])
def test_moves_in_a_backlog_are_repeated_exactly(new_topic, run, state, monkeypatch, lost):
    topic = new_topic(2)
    send(topic, BEFORE, lambda station: station % 2)
    send(topic, AFTER[:80], lambda station: int(station < 4))
    with monkeypatch.context() as patched:
        if lost == "commits":
            refuse_commits(patched)
            patched.setattr(checkpoint.Checkpoint, "_save", lambda *_: None)
        daemon = run(topic)
        daemon.until(lambda: len(topic.output("forecasts")) == len(BEFORE) + 80, "the forecasts")
        (daemon if lost == "commits" else daemon.drain()).crash()
    shutil.rmtree(state)
    send(topic, AFTER[80:], lambda station: int(station < 4))
    daemon = run(topic).drain()
    assert_undisturbed(topic)
    assert daemon.metric("gafcast_moved_series_total") is None  # the journal had them all


def test_a_series_whose_old_partition_answers_late_still_gets_its_incident(
    new_topic, run, monkeypatch, caplog
):
    topic = new_topic(2)
    topic.send(BEFORE, partition=0)
    daemon = run(topic).drain()
    with monkeypatch.context() as patched:
        patched.setattr(mover, "WAIT_SECONDS", 0.2)
        patched.setattr(mover.Mover, "_has_reached", lambda *_: False)
        topic.send(fleet(["S0"], range(MOVE, MOVE + 3), VALUES), partition=1)
        daemon.drain()
    assert "no answer from partition 0" in caplog.text
    daemon.until(lambda: daemon.metric("gafcast_series") == 8 and "moved" in caplog.text, "it")
    topic.send(fleet(["S0"], range(MOVE + 3, END), VALUES), partition=1)
    daemon.drain()
    assert story(topic.read("events"), "S0")[-1] == ("outage", "close", "recovered")
    assert len({e["id"] for e in topic.read("events") if e["kind"] == "outage"}) == 1


def test_a_silent_station_that_returns_in_another_partition_recovers(new_topic, run):
    topic, values = new_topic(2), {"S0": leaving(60, 90)}
    topic.send(fleet(STATIONS, 90, values), partition=0)
    daemon = run(topic).drain()
    send(topic, fleet(STATIONS, range(90, 100), values), lambda station: int(station == 0))
    daemon.drain()
    events = [event for event in topic.read("events") if event["kind"] == "silent"]
    assert story(events, "S0") == [("silent", "open", None), ("silent", "close", "recovered")]
    assert len({event["id"] for event in events}) == 1


def test_a_copy_left_behind_is_dropped_without_an_alarm(new_topic, run, monkeypatch):
    topic = new_topic(2)
    topic.send(fleet(STATIONS, 60), partition=0)
    daemon = run(topic).drain()
    with monkeypatch.context() as patched:  # as the first release left things
        patched.setattr(mover.doubts, "first_strangers", lambda *_: None)
        topic.send(fleet(["S0"], range(60, 90)), partition=1)
        assert daemon.drain().metric("gafcast_moved_series_total") is None
    topic.send(fleet(STATIONS[1:], range(60, 90)), partition=0)
    assert daemon.drain().metric("gafcast_moved_series_total") == 1
    assert [event for event in topic.read("events") if event["kind"] == "silent"] == []


@pytest.mark.parametrize("source", ["another partition", "history"])
def test_a_derived_kpi_comes_with_its_operands(new_topic, run, tmp_path, source):
    topic, options = new_topic(2), {"derive": "share=up/down", "window": 16}
    sent = [each | {"kpi": kpi} for each in fleet("A", 30) for kpi in ("up", "down")]
    if source == "history":  # it ends between the two operands of one slot
        pl.DataFrame(sent[:41]).write_parquet(path := tmp_path / "history.parquet")
        options["history"] = path
    else:
        topic.send(sent[:41], partition=0)
    topic.send(sent[41:], partition=1)
    run(topic, **options).drain()
    shares = [each for each in distinct(topic.read("forecasts")) if each["kpi"] == "share"]
    assert [each["status"] for each in shares][20 * (source != "history") :] == ["ready"] * 10


def test_pieces_are_joined_once_however_they_are_mixed_and_repeated(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 4)
    one, other, foreign = (
        list(zip(*pieces.as_pieces(scope, text), strict=True))
        for scope, text in ((b"a", b"first message"), (b"a", b"second"), (b"b", b"not ours"))
    )
    sent = [one[0], other[0], *foreign, one[1], *one[1:], other[1], *other, (None, b"stray")]
    records = [SimpleNamespace(key=k, value=v, offset=at) for at, (k, v) in enumerate(sent)]
    joiner = pieces.Joiner(b"a")
    assert (list(joiner.join(records[:5])), joiner.unfinished) == ([], [0, 1])
    assert list(joiner.join(records[5:])) == [(0, 7, b"first message"), (1, 8, b"second")]
    assert joiner.unfinished == []
