import json

import numpy as np
import polars as pl

from gafcast.daemon import replay
from tests.daemon.stream.daemons import sample
from tests.streams import traffic


def test_counters_ratios_and_limits_through_kafka_are_those_of_replay(topic, run, caplog):
    tries = traffic(200).round()
    good = np.where(np.arange(200) < 180, tries - 3, tries // 2)
    messages = [
        sample(station, slot, totals[slot], kpi=kpi)
        for slot in range(200)
        for station in "AB"
        for kpi, totals in (("ok", good.cumsum().tolist()), ("tries", tries.cumsum().tolist()))
    ]
    options = {"derive": "rate=ok/tries", "limit": "rate<0.9"}
    topic.send(messages)
    daemon = run(topic, backlog="999d", **options).drain()

    replayed = replay(pl.DataFrame(messages), **options)
    times = pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    lines = replayed.forecasts.drop("actual").with_columns(times).write_ndjson().splitlines()
    assert sorted(map(json.dumps, topic.read("forecasts"))) == sorted(
        json.dumps(json.loads(line)) for line in lines
    )
    crossed = [event["station"] for event in topic.read("events") if event["kind"] == "limit"]
    assert sorted(crossed) == ["A", "B"]
    assert daemon.metric("gafcast_observed", station="A", kpi="rate") == good[-1] / tries[-1]
    assert caplog.text.count("The kind of 'tries' is taken to be counter") == 1
