import shlex

from tests import collectors
from tests.commands import gafcast
from tests.daemon.stream.daemons import START
from tests.kafka_rig import Daemon
from tests.manual import ROOT, blocks
from tests.streams import traffic

PAGE = ROOT / "docs/first-feed.md"


def test_the_walk_leads_from_telegrafs_messages_to_one_critical_problem(
    broker, topic, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    usual = traffic(1500, swing=0).tolist()
    readings = [
        collectors.Reading(cell, START + slot * 60_000, {"down": value, "users": value / 50})
        for cell, values in (("BCN-0042", [*usual[:-10], *[0] * 10]), ("BCN-0043", usual))
        for slot, value in enumerate(values)
    ]
    readings.sort(key=lambda reading: reading.time)
    topic.send((reading.station, collectors.influx(reading)) for reading in readings)
    here = {"127.0.0.1:9092": topic.address, "cells": topic.name}
    check, run, (*_, url, _, _, wanted) = (
        [here.get(word, word) for word in shlex.split(block)[1:]] for block in blocks(PAGE, "sh")
    )

    output = gafcast(*check, *broker.flags).output.splitlines()
    assert set(blocks(PAGE, "text")[1].splitlines()) <= set(output)
    with Daemon(topic, "state", *run[1:]) as daemon:

        def problems():
            metrics = daemon.get(url.removeprefix("http://127.0.0.1:9480")).splitlines()
            return [line for line in metrics if line.startswith(wanted.removeprefix("^"))]

        daemon.drain()
        daemon.until(lambda: 'severity="critical"' in "".join(problems()), "a critical problem")
        (problem,) = problems()
    assert 'scope="station=BCN-0042"' in problem
