"""One daemon with a large fleet: a step's time, memory, a restart and a scrape.

python -m benchmarks.scale [--series N] [--steps N] [--partitions N]

The daemon starts from snapshots with full windows, copied from a few simulated stations. Each step
then goes through Kafka in both directions, one message a sample, with each series' own noise.
The default is 100 million messages each way: allow an hour or two.
"""

import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.kafka_speed import fleet
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, Cluster
from gafcast.daemon.stream.progress import Origin, Progress
from gafcast.daemon.stream.service import examine
from gafcast.daemon.stream.snapshots import snapshot_of
from gafcast.daemon.stream.topics import output_topics
from tests.kafka_rig import Daemon, Topic, from_command_line, memory_of, workbench

MODELS = 200  # simulated stations that the fleet is copied from
LEARNED = 1000  # steps that they have behind them
NOISE = 0.02  # on each copy's samples
SCRAPE_EVERY = 5  # steps
RETAINED = {"retention.bytes": str(256 << 20), "segment.bytes": str(64 << 20)}  # a partition
GB = 1e9


def plant(topic: Topic, state: Path, past: pl.DataFrame, names: list[pl.Series]) -> None:
    """Writes a snapshot for each partition's `names`. The i-th copies station i % MODELS."""
    settings = StreamSettings.of(kafka=topic.address, topic=topic.name)
    with Cluster(Access(settings)) as cluster:
        store = examine(settings, cluster, state)[1]
    store.prepare()
    model = Engine(settings)
    series = model.admit(past.select("station", "kpi").rows())
    times, values = past["time"].dt.epoch("ms").to_numpy(), past["value"].to_numpy()
    model.step(Samples(series, times.copy(), values.copy()))
    for number, stations in enumerate(names):
        engine = Engine(settings)
        copies = engine.admit([(station, "downlink") for station in stations])
        engine.copy(model, copies % MODELS, copies)
        progress = Progress(Origin(0, len(names)), 0, 0, False, len(names), 0)
        store.save(snapshot_of(number, engine, progress, store.source, settings))


def measure(
    kafka: str | None = None, series: int = 100_000, steps: int = 1000, partitions: int = 8
) -> dict[str, float]:
    frame, random = fleet(MODELS, LEARNED + steps + 1), np.random.default_rng(0)
    names = [
        pl.Series("station", [f"CELL-{n:07}" for n in range(first, series, partitions)])
        for first in range(partitions)
    ]
    walls, cpus, memory, scrapes = [], [], [], []
    with workbench(kafka) as (address, folder), Topic(address, partitions, RETAINED) as topic:
        for name in output_topics(topic.name):
            topic.create(name, partitions, RETAINED)
        plant(topic, folder / "state", frame.head(MODELS * LEARNED), names)

        def send(step: int) -> None:
            now = frame.slice(MODELS * (LEARNED + step), MODELS)
            for number, stations in enumerate(names):
                noise = random.lognormal(0, NOISE, len(stations))
                own = now[np.arange(len(stations)) % MODELS]
                own = own.with_columns(stations, pl.col("value") * noise)
                topic.send_frame(own, partition=number)

        def wait_for(count: int) -> None:
            output = f"{topic.name}.forecasts"
            daemon.until(lambda: sum(topic.ends(output)) >= count, "the forecasts", 900)

        with Daemon(topic, folder / "state") as daemon:
            daemon.ready()
            for step in range(steps):
                began, used = time.monotonic(), daemon.cpu()
                send(step)
                wait_for(series * (step + 1))
                walls.append(time.monotonic() - began)
                cpus.append(daemon.cpu() - used)
                if step % SCRAPE_EVERY == 0:
                    began = time.monotonic()
                    assert "gafcast_samples_total" in daemon.get("/metrics")
                    scrapes.append(time.monotonic() - began)
                memory.append(memory_of(daemon.process.pid))
            peak, began = memory_of(daemon.process.pid, "VmHWM"), time.monotonic()
            assert daemon.stop() == 0, daemon.log
            stop = time.monotonic() - began
        sizes = {path.name.rsplit("+", 1)[0]: path.stat().st_size for path in snapshots(folder)}

        send(steps)
        began = time.monotonic()
        with Daemon(topic, folder / "state") as daemon:
            wait_for(series * steps + 1)
            start, start_cpu = time.monotonic() - began, daemon.cpu()
            wait_for(series * (steps + 1))
        topic.delete()
    tenth = max(steps // 10, 1)
    return {
        "step, median, s": float(np.median(walls)),
        "step, slowest, s": max(walls),
        "step, median CPU, s": float(np.median(cpus)),
        "memory, second tenth of the steps, GB": float(np.median(memory[tenth:][:tenth])) / GB,
        "memory, last tenth, GB": float(np.median(memory[-tenth:])) / GB,
        "memory, peak, GB": peak / GB,
        "snapshots, one a partition, GB": sum(sizes.values()) / GB,
        "stop, s": stop,
        "start to first forecast, s": start,
        "start to first forecast, CPU s": start_cpu,
        "scrape, slowest, s": max(scrapes),
    }


def snapshots(folder: Path) -> list[Path]:
    return sorted((folder / "state").glob("*.snapshot"))


def main() -> None:
    for name, figure in from_command_line(measure, __doc__).items():
        print(f"{name:40} {figure:8.3f}")


if __name__ == "__main__":
    main()
