"""The daemon on a broker, when nothing goes wrong with either."""

import json
import time

import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon import replay
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state.snapshot import read_header
from gafcast.daemon.stream import step_check
from gafcast.daemon.stream.warm_start import read_history
from tests.commands import gafcast
from tests.daemon.stream.daemons import (
    START,
    distinct,
    fleet,
    leaving,
    ordered,
    sample,
    story,
    undisturbed,
    with_outage,
)
from tests.streams import STEP

HOUR = 3_600_000


def now():
    return int(time.time() * 1000)


def as_trace(messages, path):
    frame = pl.DataFrame(messages).with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC")))
    frame.write_parquet(path)
    return path


def test_a_fed_trace_gives_the_forecasts_and_events_of_replay(broker, topic, run, tmp_path):
    messages = fleet(["0042", "Sants Estació"], 700, {"0042": with_outage(600, 640)})
    messages[100]["value"] = None
    trace = as_trace(messages, tmp_path / "trace.parquet")
    gafcast("feed", trace, "--kafka", topic.address, "--topic", topic.name, *broker.flags)
    daemon = run(topic, horizon=3, quantiles="0.1,0.9").drain()

    replayed = replay(trace, horizon=3, quantiles="0.1,0.9")
    expected = replayed.forecasts.drop("actual").sort("station", "time")
    as_text = expected.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    lines = as_text.write_ndjson().splitlines()
    assert ordered(topic.read("forecasts")) == list(map(json.loads, lines))
    assert {m.key.decode() for m in topic.output("forecasts")} == {"0042", "Sants Estació"}
    events = topic.read("events")
    assert sorted(event["id"] for event in events) == sorted(replayed.events["id"])
    assert story(events, "0042")[-1] == ("outage", "close", "recovered")
    assert daemon.metric("gafcast_samples_total") == 1399
    assert daemon.metric("gafcast_rejected_total", reason="missing") == 1


def test_bad_records_between_good_ones_are_rejected_and_the_offset_moves_on(topic, run):
    large = b"x" * 900_000
    bad = [("A", b"\xff{"), ("A", None), ("A", large), (None, json.dumps(sample("A", 1)))]
    topic.send([sample("A", 0), *bad, sample("A", 1), sample("A", 1, 7.0)], partition=0)
    daemon = run(topic).drain()

    assert len(topic.read("forecasts")) == 2
    rejects = sorted(topic.read("rejected"), key=lambda reject: reject["offset"])
    assert [(reject["offset"], reject["reason"]) for reject in rejects] == [
        *((1, "bad_json"), (2, "tombstone"), (3, "bad_json"), (4, "no_key"), (6, "conflict"))
    ]
    assert (rejects[2]["size"], len(rejects[2]["payload"])) == (900_000, 1024)
    assert daemon.metric("gafcast_rejected_total", reason="bad_json") == 2
    assert daemon.metric("gafcast_rejected_total") == 5


def test_records_need_no_key_on_a_topic_with_one_partition(new_topic, run):
    topic = new_topic(1)
    topic.send([(None, json.dumps(sample("A", 0)))])
    run(topic).drain()
    assert [forecast["station"] for forecast in topic.read("forecasts")] == ["A"]


def test_redelivered_samples_change_nothing(topic, run):
    messages = fleet("AB", 60)
    topic.send(messages[:80] + messages[40:])
    daemon = run(topic).drain()
    assert ordered(topic.read("forecasts")) == undisturbed(messages)
    assert daemon.metric("gafcast_rejected_total", reason="duplicate") == 40


def test_every_compression_codec_is_read_and_one_can_be_written(broker, topic, run):
    messages = fleet("A", 200)
    for number, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        producer = topic.new_producer(**{"compression.type": codec, "linger.ms": 50})
        topic.send(messages[50 * number :][:50], producer)
    run(topic, kafka_option=["compression.type=zstd"]).drain()
    assert topic.read("forecasts") == undisturbed(messages)


def test_aborted_transactions_are_never_read(broker, topic, run):
    broker.needs("hide aborted transactions")
    producer = topic.new_producer(**{"transactional.id": topic.name})
    producer.init_transactions()
    for value, end in ((666.0, producer.abort_transaction), (1.0, producer.commit_transaction)):
        producer.begin_transaction()
        topic.send([sample("A", 0, value)], producer)
        end()
    daemon = run(topic)
    daemon.until(lambda: sum(topic.committed()) == 4, "the commit to pass both markers")
    assert [forecast["observed"] for forecast in topic.read("forecasts")] == [1.0]
    daemon.until(lambda: daemon.metric("gafcast_consumer_lag_records") == 0, "no lag")


def test_a_first_start_learns_from_old_records_and_publishes_the_last_hour(topic, run):
    values = {"over": with_outage(500, 530), "lasting": with_outage(590, seed=1)}
    messages = fleet(list(values), 620, values)
    topic.send(messages[:1200], timestamp=now() - 2 * HOUR)
    topic.send(messages[1200:])
    run(topic).drain()

    cut = min(forecast["time"] for forecast in undisturbed(messages[1200:]))
    recent = [forecast for forecast in undisturbed(messages) if forecast["time"] >= cut]
    assert ordered(topic.read("forecasts")) == recent
    events = topic.read("events")
    assert story(events, "over") == []
    assert story(events, "lasting")[0][1] == "open"
    assert story(events, "lasting")[-1][0] == "outage"


def test_a_backfill_after_the_first_start_is_published_whatever_its_timestamps(topic, run):
    daemon = run(topic).ready()
    topic.send(fleet("A", 10), timestamp=START + 10 * STEP)
    daemon.drain()
    assert len(topic.read("forecasts")) == 10


def test_a_retired_cell_is_silent_once_and_then_dropped(topic, run):
    messages = fleet("ABCD", 600, {"D": leaving(100)})
    daemon = run(topic, evict_after="6h")
    topic.send(messages[:550], partition=0)
    assert daemon.drain().metric("gafcast_event_active", station="D", kind="silent") == 1
    topic.send(messages[550:], partition=0)
    daemon.drain()
    assert story(topic.read("events"), "D") == [
        ("silent", "open", None),
        ("silent", "close", "evicted"),
    ]
    assert 'station="D"' not in daemon.get("/metrics")
    assert 'station="C"' in daemon.get("/metrics")


def test_bursts_in_arrays_raise_no_silence(topic, run):
    stations = [f"S{number}" for number in range(10)]
    bursts = [
        fleet([name], range(first + phase % 5, first + phase % 5 + 5))[::-1]
        for first in range(0, 150, 5)
        for phase, name in sorted(enumerate(stations), key=lambda each: each[0] % 5)
    ]
    topic.send(bursts, partition=0)
    run(topic).drain()
    assert len(topic.read("forecasts")) == 1500
    assert not [event for event in topic.read("events") if event["kind"] == "silent"]


def test_a_series_at_another_cadence_is_rejected_and_the_others_go_on(topic, run):
    slow = [sample("slow", slot) for slot in range(0, 100, 5)]
    topic.send(sorted(fleet("ABC", 100) + slow, key=lambda m: m["time"]), partition=0)
    run(topic).drain()
    assert {(r["station"], r["reason"]) for r in topic.read("rejected")} == {("slow", "wrong_step")}
    assert story(topic.read("events"), "slow") == []


def paced(slots, every):
    return [sample(name, every * slot, slot + 1.0) for slot in slots for name in "ABC"]


def refused(daemon):
    with pytest.raises(InputError, match=r"come every 15m.*--step 15m"):
        daemon.until(lambda: False, "the exit", 30)


def test_a_first_start_at_the_wrong_step_exits_before_it_publishes(topic, run):
    topic.send(paced(range(30), 5))
    for _ in range(2):  # a supervisor's restart must not make it run after all
        refused(run(topic))
    assert topic.read("forecasts") == topic.read("rejected") == []
    run(topic, step="15m").drain()
    assert len(topic.read("forecasts")) == 90


def held(daemon):
    daemon.until(lambda: "do not come at --step" in daemon.get("/readyz"), "the doubt", 30)
    return daemon


def test_a_topic_too_short_to_tell_gives_no_forecast_at_the_wrong_step(broker, topic, run, caplog):
    topic.send(paced(range(3), 5))
    given = "--kafka", topic.address, "--topic", topic.name, *broker.flags
    assert "so far are 15m apart" in gafcast("check", *given).output
    daemon = held(run(topic))
    topic.send(paced(range(3, 5), 5))
    refused(daemon)
    assert "run with --step 15m" in caplog.text
    assert topic.read("forecasts") == topic.read("rejected") == []


def test_a_trace_fed_to_a_waiting_daemon_gives_no_forecast_at_the_wrong_step(topic, run):
    daemon = run(topic).ready()
    topic.send(paced(range(30), 5), topic.new_producer(**{"linger.ms": 100}), partition=0)
    refused(daemon)
    assert topic.read("forecasts") == topic.read("rejected") == []


@pytest.mark.parametrize("restart", [False, True])
def test_samples_held_back_after_a_gap_of_the_whole_feed_all_get_their_forecasts(
    topic, run, restart
):
    sent = fleet("ABCD", [0, 5, 6, 7])
    topic.send(sent[:4], partition=0)
    daemon = run(topic).drain()
    topic.send(sent[4:8], topic.new_producer(**{"linger.ms": 100}), partition=0)
    held(daemon)
    if restart:
        daemon.stop()
        daemon = held(run(topic))
    assert (len(topic.read("forecasts")), sum(topic.committed())) == (4, 4)
    topic.send(sent[8:], partition=0)
    daemon.drain().ready()
    assert ordered(topic.read("forecasts")) == undisturbed(sent)


@pytest.mark.parametrize("snapshots", ["kept", "lost"])
def test_the_trial_of_the_step_outlasts_a_restart(topic, run, state, snapshots):
    topic.send(paced(range(1), 5), partition=0)
    run(topic).drain().stop()
    daemon = run(topic, state=state if snapshots == "kept" else state / "other").ready()
    topic.send(paced(range(1, 30), 5), topic.new_producer(**{"linger.ms": 100}), partition=0)
    refused(daemon)
    assert len(topic.read("forecasts")) == 3  # a first sample says nothing of the step
    daemon = run(topic, step="15m").ready()
    daemon.until(lambda: len(topic.read("forecasts")) == 3 + 90, "all of it again", 30)


def test_a_confirmed_step_is_never_on_trial_again(topic, run, state):
    daemon = run(topic).ready()
    topic.send(paced(range(10), 1))
    daemon.drain()
    daemon.until(
        lambda: any(
            (header := read_header(path)).confirmed and header.series
            for path in state.glob("*.snapshot")
        ),
        "the confirmation",
    )
    daemon.stop()
    topic.send(paced(range(2, 12), 5))
    with pytest.raises(InputError, match="written with --step 3m"):
        run(topic, step="15m").ready()
    run(topic, state=state / "other").drain().stop()


def test_the_step_is_judged_by_the_latest_records(broker, topic, run, monkeypatch):
    monkeypatch.setattr(step_check, "LOOKS", ((3, None), (90, 1)))
    topic.send(paced(range(-200, 0), 1) + paced(range(10), 5), partition=0)
    refused(run(topic))
    given = "--kafka", topic.address, "--topic", topic.name, *broker.flags
    assert "a sample every 15m" in gafcast("check", *given, "--step=15m").output
    run(topic, step="15m").drain().stop()


def test_a_history_older_than_the_window_is_not_counted_as_matched(topic, run, tmp_path, caplog):
    trace = as_trace(fleet("AB", 300), tmp_path / "history.parquet")
    topic.send([sample("A", 599), sample("B", 600)], partition=0)
    daemon = run(topic, history=trace).drain()
    statuses = [forecast["status"] for forecast in ordered(topic.read("forecasts"))]
    assert statuses[0] != "warming" == statuses[1]
    told = "History matched 1 of 2 live series. It is too old to fill the windows of 1 more"
    daemon.until(lambda: told in caplog.text, "the count", 10)


def test_history_warms_the_series_that_it_names(topic, run, tmp_path, caplog):
    messages = fleet("AB", 620, {"B": with_outage(590, 610)})
    trace = as_trace(messages[:1200], tmp_path / "history.parquet")
    topic.send([*messages[1200:], sample("new", 619)])
    daemon = run(topic, history=trace).drain()

    forecasts = ordered(topic.read("forecasts"))
    expected = undisturbed(messages)
    assert forecasts[:40] == expected[600:620] + expected[1220:]
    assert forecasts[40]["status"] == "warming"
    told = story(topic.read("events"), "B")
    assert (told[0], told[-1]) == (("outage", "open", None), ("outage", "close", "recovered"))
    daemon.until(lambda: "History matched 2 of 3 live series" in caplog.text, "the count")


def test_a_history_needs_neither_the_messages_fields_nor_series_at_other_steps(tmp_path):
    slow = [sample("slow", 5 * slot) for slot in range(9)]
    trace = as_trace(fleet("A", 9) + slow, tmp_path / "history.parquet")
    given = {"kafka": "127.0.0.1:1", "topic": "t", "history": trace, "value_field": "value=pm.dl"}
    assert read_history(StreamSettings.of(**given)).keys == [("A", "value")]
    with pytest.raises(InputError, match="--history has a step of 3m, but --step is 1m"):
        read_history(StreamSettings.of(**given, step="1m"))


def test_a_missing_input_is_named_and_never_created(topic, run):
    topic.name += "-misspelt"
    with pytest.raises(InputError, match=f"no topic {topic.name}"):
        run(topic).ready()
    assert topic.name not in topic.admin.list_topics().topics
    topic.name = topic.name.removesuffix("-misspelt")


def test_series_past_the_limit_are_rejected(topic, run):
    topic.send(fleet("ABC", 3), partition=0)
    run(topic, max_series=2).drain()
    assert {forecast["station"] for forecast in distinct(topic.read("forecasts"))} == {"A", "B"}
    assert {reject["reason"] for reject in topic.read("rejected")} == {"too_many_series"}
