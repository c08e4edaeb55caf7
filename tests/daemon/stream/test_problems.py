"""The network stage in `run`: across partitions and daemons, and through a crash."""

import json
import time
from datetime import datetime
from zlib import crc32

import polars as pl
import pytest

from gafcast.analyzer.problems import tuning
from gafcast.daemon import replay
from gafcast.daemon.stream import digests
from tests.daemon.stream.daemons import START, fleet, refuse_commits, with_outage
from tests.streams import DAY_STEPS, STEP

STATIONS = [f"S{number}" for number in range(12)]
OPTIONS = {"window": 16, "warnings_per_week": 0.01}


@pytest.fixture(autouse=True)
def brief_waits(monkeypatch):
    monkeypatch.setattr(digests, "REST_SECONDS", 0.2)
    monkeypatch.setattr(digests, "BEAT_SECONDS", 0.2)
    monkeypatch.setattr(tuning, "IDLE_WAIT", 1500)


@pytest.fixture
def inventory(tmp_path):
    path = tmp_path / "inventory.csv"
    path.write_text("station,hub\n" + "".join(f"S{n},H{n // 4}\n" for n in range(12)))
    return path


def replayed(messages, **options):
    frame = pl.DataFrame(messages).with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC")))
    problems = replay(frame, **OPTIONS, **options).problems
    return problems.select("id", "state", "severity", "summary").rows()


def published(topic):
    """Without identical repeats."""
    distinct = {json.dumps(record): record for record in topic.read("problems")}.values()
    return [(p["id"], p["state"], p["severity"], p["summary"]) for p in distinct]


def test_a_hub_is_one_problem_as_in_a_replay_through_a_crash(topic, run, inventory, monkeypatch):
    down = {name: with_outage(560, 580, seed) for seed, name in enumerate(STATIONS[:4])}
    sent, cut = fleet(STATIONS, 600, down), 12 * 570
    topic.send(sent[:cut])
    with monkeypatch.context() as patch:
        refuse_commits(patch)
        daemon = run(topic, inventory=inventory, **OPTIONS)
        active = {"scope": "hub=H0", "severity": "critical"}
        daemon.ready().until(lambda: daemon.metric("gafcast_problem_active", **active), "the page")
        daemon.until(lambda: published(topic), "the problem")
        daemon.crash()

    topic.send(sent[cut:])
    daemon, expected = (
        run(topic, inventory=inventory, **OPTIONS),
        replayed(sent, inventory=inventory),
    )
    daemon.drain().until(lambda: sorted(published(topic)) == sorted(expected), "the same problems")
    assert len({name for name, _, severity, _ in expected if severity == "critical"}) == 1
    assert daemon.metric("gafcast_problem_active", **active) is None
    assert {e["labels"]["hub"] for e in topic.read("events") if e["kind"] == "outage"} == {"H0"}


def test_a_partition_that_stops_is_silent_and_holds_nothing_up(topic, run):
    topic.send(fleet(STATIONS, 60))
    daemon = run(topic, **OPTIONS).drain()
    by_partition = {name: crc32(name.encode()) % 4 for name in STATIONS}  # as librdkafka
    stopped = {name for name in STATIONS if by_partition[name] == by_partition["S0"]}
    topic.send(fleet([name for name in STATIONS if name not in stopped], range(60, 80)))

    def silent():
        return {event["station"] for event in topic.read("events") if event["kind"] == "silent"}

    daemon.until(lambda: silent() == stopped, "the silence")
    whole = fleet(STATIONS, 60) + fleet(sorted(set(STATIONS) - stopped), range(60, 80))
    daemon.until(lambda: sorted(published(topic)) == sorted(replayed(whole)), "the same problems")


def test_a_new_inventory_groups_what_fails_next_and_a_restart_keeps_it(topic, run, inventory):
    down = {name: with_outage(560, 580, seed) for seed, name in enumerate(STATIONS[3:5])}
    sent = fleet(STATIONS, 600, down)
    topic.send(sent[: 12 * 550])
    daemon = run(topic, inventory=inventory, **OPTIONS).drain()
    inventory.write_text("station,site\nS3,Port\nS4,Port\n")
    daemon.until(lambda: daemon.metric("gafcast_reloads_total", outcome="done"), "the reload")
    topic.send(sent[12 * 550 : 12 * 570])
    daemon.until(lambda: daemon.metric("gafcast_problem_active", scope="site=Port"), "the site")
    daemon.stop()

    daemon = run(topic, inventory=inventory, **OPTIONS).ready()
    daemon.until(lambda: daemon.metric("gafcast_problem_active", scope="site=Port"), "it again")
    topic.send(sent[12 * 570 :])

    def states():
        return [p["state"] for p in topic.read("problems") if p["scope"] == {"site": "Port"}]

    daemon.until(lambda: "close" in states(), "its end")
    assert states().count("open") == 1


def test_the_network_does_not_follow_a_collectors_clock_into_next_year(topic, run):
    now, sent = time.time(), fleet(STATIONS, 600, {"S0": with_outage(580, 600)})
    for message in sent[12 * 560 : 12 * 570]:
        message["time"] += int(now * 1000) - START + 365 * DAY_STEPS * STEP
    topic.send(sent[: 12 * 570])
    daemon = run(topic, **OPTIONS).drain()
    topic.send(sent[12 * 570 :])
    daemon.until(lambda: daemon.metric("gafcast_problem_active", severity="critical"), "the page")
    told = daemon.until(lambda: topic.read("problems"), "the problem")
    assert max(datetime.fromisoformat(p["time"]).timestamp() for p in told) < now + 3600
