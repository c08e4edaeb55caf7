"""An earlier release stops during an outage, and this build carries on from its state alone.

python -m benchmarks.upgrade --release FOLDER [--stations N] [--days N]

FOLDER holds the release's source, as `git worktree add FOLDER f0c9b9d` makes it. The release
reads days of simulated samples and is stopped. The input's records are then deleted, so that only
its snapshots know the past. Every series must be `ready` from its next sample on, and the outage
must close under the id that the release gave it.
"""

from pathlib import Path

import polars as pl
from confluent_kafka import TopicPartition

from gafcast.daemon.simulator import START, STEP, simulate
from gafcast.models.runtime.durations import DAY
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench

BEFORE, AFTER, LATER = 20, 10, 40  # steps of the outage before the stop, after it; and in all after


def measure(
    release: Path, kafka: str | None = None, stations: int = 20, days: int = 4
) -> dict[str, bool]:
    start = START - 366 * DAY
    stop = start + days * DAY
    fleet = simulate(stations, days + LATER * STEP / DAY, 0, False, start)
    failed, time = fleet["station"][0], pl.col("time").dt.epoch("ms")
    out = (pl.col("station") == failed) & time.is_between(stop - BEFORE * STEP, stop + AFTER * STEP)
    fleet = fleet.select("station", "kpi", "time", value=pl.when(out).then(0).otherwise("value"))
    past, future = fleet.filter(time < stop), fleet.filter(time >= stop)

    with workbench(kafka) as (address, folder), Topic(address) as topic:
        topic.send_frame(past)
        with Daemon(topic, folder / "state", env={"PYTHONPATH": str(release / ".src")}) as old:
            assert old.drain(1800).stop() == 0, old.log
        earlier, told = topic.read("forecasts"), topic.read("events")
        ends = [TopicPartition(topic.name, *end) for end in enumerate(topic.ends())]
        for deletion in topic.admin.delete_records(ends).values():
            deletion.result()

        topic.send_frame(future)
        with Daemon(topic, folder / "state") as new:
            new.drain(1800)
            rebuilt = new.metric("gafcast_discontinuities_total")
        forecasts, events = (
            topic.read("forecasts")[len(earlier) :],
            topic.read("events")[len(told) :],
        )
        topic.delete()

    latest = {event["id"]: event for event in told if event["station"] == failed}
    outages = {id for id, it in latest.items() if it["kind"] == "outage" and it["state"] != "close"}
    recovered = {event["id"] for event in events if event["reason"] == "recovered"}
    alarms = [e for e in events if e["state"] == "open" and e["kind"] in ("outage", "silent")]
    return {
        "the first daemon was the release": "model_version" not in earlier[0],
        f"it left {len(outages)} outages open": len(outages) == fleet["kpi"].n_unique(),
        "no partition was rebuilt": rebuilt == 0,
        f"all {len(future):,} later samples have a forecast": len(forecasts) == len(future),
        "every one is ready": {forecast["status"] for forecast in forecasts} == {"ready"},
        "each outage closed as recovered, under its id": outages <= recovered,
        "no other outage or silence opened": not alarms,
    }


def main() -> None:
    checks = from_command_line(measure, __doc__)
    for check, held in checks.items():
        print("yes" if held else "NO ", check)
    raise SystemExit(not all(checks.values()))


if __name__ == "__main__":
    main()
