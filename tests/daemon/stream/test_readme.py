from gafcast.daemon.simulator import simulate
from tests.commands import gafcast
from tests.kafka_rig import Daemon
from tests.manual import readme_commands


def test_the_readmes_feed_and_run_publish_a_forecast_for_every_sample(
    broker, topic, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo-out").mkdir()
    simulate(stations=2, days=3, seed=0, incidents=False).write_parquet(
        "demo-out/simulated.parquet"
    )
    here = {"127.0.0.1:9092": topic.address, "cells": topic.name}
    feed, run = (
        [here.get(word, word) for word in readme_commands()[name]] for name in ("feed", "run")
    )
    gafcast(*feed, *broker.flags)
    with Daemon(topic, "state", *run[1:], *broker.flags) as daemon:
        assert daemon.drain().stop() == 0
    assert len(topic.read("forecasts")) == 2 * 2 * 2 * 480  # stations, KPIs, days, steps
