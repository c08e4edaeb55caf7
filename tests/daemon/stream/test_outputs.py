"""An output is one function in `OUTPUTS`, and `--publish` shapes Kafka's."""

import json

import pytest

from gafcast.daemon import outputs
from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.outputs import wire
from tests.commands import gafcast
from tests.daemon.stream.daemons import fleet, ordered, story, undisturbed, with_outage
from tests.streams import forecasts_of, trace_of, traffic


class Tally(Observer):
    forecasts, safe, closed = 0, True, 0

    def observe(self, shard, samples, output):
        self.forecasts += len(output.forecasts)

    def flush(self, seconds):
        return self.safe

    def __exit__(self, *_):
        self.closed += 1


@pytest.fixture
def tally(monkeypatch):
    tally = Tally()
    monkeypatch.setattr(outputs, "OUTPUTS", [*outputs.OUTPUTS, lambda to: tally])
    return tally


def test_a_listed_output_follows_a_replay(tally, tmp_path):
    trace_of({"A": traffic(20)}).write_parquet(tmp_path / "t.parquet")
    gafcast("replay", tmp_path / "t.parquet", "--out", tmp_path / "out", "--no-report")
    assert (tally.forecasts, tally.closed) == (20, 1)


def test_a_listed_output_holds_commits_back_and_sees_no_record_twice(tally, topic, run, state):
    tally.safe = False
    topic.send(fleet("A", 20))
    daemon = run(topic)
    daemon.until(lambda: len(topic.output("forecasts")) == 20, "the forecasts")
    assert sum(topic.committed()) == 0
    tally.safe = True
    daemon.drain().stop()
    topic.send(fleet("A", range(20, 25)))
    run(topic, state=state / "rebuilt").drain().stop()
    assert (tally.forecasts, tally.closed) == (25, 2)


def test_a_stations_forecasts_of_one_time_are_one_message(topic, run):
    sent = fleet("AB", 30)
    topic.send([each | {"kpi": kpi} for kpi in ("down", "up") for each in sent[:2]], partition=0)
    topic.send([[each | {"kpi": kpi} for kpi in ("down", "up")] for each in sent[2:]], partition=0)
    run(topic, publish="stations").drain()
    arrays = topic.read("forecasts")
    assert [[each["kpi"] for each in array] for array in arrays] == [["down", "up"]] * 60
    assert [m.key.decode() for m in topic.output("forecasts")] == [a[1]["station"] for a in arrays]
    assert ordered(up | {"kpi": "value"} for _, up in arrays) == undisturbed(sent)


def test_an_array_too_large_for_a_broker_is_sent_in_parts(monkeypatch):
    monkeypatch.setattr(wire, "MOST_BYTES", 2000)
    frame = forecasts_of([1.0]).select("station", "time", "forecast")[[0] * 100]
    keys, arrays = wire.as_station_messages(frame)
    assert set(keys) == {b"A"}
    assert max(map(len, arrays)) <= 2001
    assert sum(len(json.loads(array)) for array in arrays) == 100


def test_with_publish_none_only_events_go_out(topic, run):
    topic.send(fleet("A", 620, {"A": with_outage(600)}))
    run(topic, publish="none").drain()
    assert topic.read("forecasts") == []
    assert story(topic.read("events"), "A")[-1][0] == "outage"
