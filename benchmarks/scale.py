"""One daemon with a large fleet: a step's time and CPU, memory, a restart and a scrape.

python -m benchmarks.scale [--series N] [--kpis N] [--steps N] [--partitions N]

The daemon starts from snapshots with full windows, copied from a few simulated stations. Each step
then goes through Kafka in both directions, with each series' own noise. A message holds one
station's KPIs, and with several the daemon has `--publish stations`. An inventory puts the
stations on sites and hubs. Last, a bare kafka-python producer sends as many messages as one step
has forecasts, or 200,000, for the CPU that one takes.

A national network is `--series 1200000 --kpis 20 --steps 100 --partitions 40`. It needs 14 GB of
memory and 40 GB of disk, and takes a quarter of an hour.
"""

import json
import re
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.kafka_speed import bare, fleet
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, Cluster
from gafcast.daemon.stream.progress import Origin, Progress
from gafcast.daemon.stream.service import examine
from gafcast.daemon.stream.snapshots import snapshot_of
from gafcast.daemon.stream.topics import output_topics
from tests.kafka_rig import Daemon, Topic, from_command_line, memory_of, workbench

MODELS = 200  # simulated series that the fleet is copied from
LEARNED = 1000  # steps that they have behind them
NOISE = 0.02  # on each copy's samples
SITE, HUB = 3, 300  # stations
SCRAPE_EVERY = 5  # steps
BARE_MESSAGES = 200_000
RETAINED_BYTES = 2 << 30  # of each topic; Kafka deletes the rest every five minutes
GB = 1e9


class Fleet:
    """Station n is in partition n % `partitions`. Each series copies a model, chosen at random."""

    def __init__(self, series: int, kpis: int, steps: int, partitions: int) -> None:
        self._frame, self._random = fleet(MODELS, LEARNED + steps), np.random.default_rng(0)
        self.kpis = [f"kpi_{number:02}" for number in range(kpis)] if kpis > 1 else ["value"]
        self.stations = pl.Series("station", [f"CELL-{n:07}" for n in range(series // kpis)])
        self.names = [self.stations[first::partitions] for first in range(partitions)]
        self._models = [self._random.integers(MODELS, size=(len(n), kpis)) for n in self.names]

    def plant(self, topic: Topic, state: Path) -> None:
        """Writes a snapshot of each partition."""
        settings = StreamSettings.of(kafka=topic.address, topic=topic.name)
        with Cluster(Access(settings)) as cluster:
            store = examine(settings, cluster, state)[1]
        store.prepare()
        model, past = Engine(settings), self._frame.head(MODELS * LEARNED)
        series = model.admit(past.select("station", "kpi").rows())
        times, values = past["time"].dt.epoch("ms").to_numpy(), past["value"].to_numpy()
        model.step(Samples(series, times.copy(), values.copy()))
        for number, stations in enumerate(self.names):
            engine, count = Engine(settings), len(self.names)
            copies = engine.admit([(station, kpi) for station in stations for kpi in self.kpis])
            engine.copy(model, self._models[number].ravel(), copies)
            progress = Progress(Origin(0, count), 0, 0, False, count, 0)
            store.save(snapshot_of(number, engine, progress, store.source, settings))

    def write_inventory(self, path: Path) -> Path:
        numbers = pl.int_range(pl.len())
        labels = {
            "site": pl.format("S{}", numbers // SITE),
            "hub": pl.format("H{}", numbers // HUB),
        }
        self.stations.to_frame().with_columns(**labels).write_csv(path)
        return path

    def send(self, topic: Topic, step: int) -> None:
        now = self._frame.slice(MODELS * (LEARNED + step), MODELS)
        for number, (stations, models) in enumerate(zip(self.names, self._models, strict=True)):
            values = now["value"].to_numpy()[models] * self._random.lognormal(
                0, NOISE, models.shape
            )
            frame = pl.DataFrame(values.round(3), self.kpis, orient="row")
            topic.send_frame(frame.with_columns(stations, time=now["time"][0]), partition=number)


def bare_cpu(topic: Topic, messages: int) -> float:
    """Seconds that a producer takes to send one of the daemon's forecasts."""
    first = topic.follow("forecasts", 30)[0]
    forecast = json.loads(first.value)
    value = json.dumps(forecast[0] if isinstance(forecast, list) else forecast, separators=",:")
    with Topic(topic.address) as sink:
        pairs = [(b"CELL-%07d" % (n // 20), value.encode()) for n in range(messages)]
        rate = bare(None, (), sink, pairs)
        sink.delete()
    return 1 / rate.cpu


def measure(
    kafka: str | None = None,
    series: int = 100_000,
    kpis: int = 20,
    steps: int = 100,
    partitions: int = 8,
) -> dict[str, float]:
    cells = Fleet(series, kpis, steps + 1, partitions)
    share = RETAINED_BYTES // partitions
    retained = {"retention.bytes": str(share), "segment.bytes": str(share // 4)}
    walls, cpus, memory, scrapes = [], [], [], []
    with workbench(kafka) as (address, folder), Topic(address, partitions, retained) as topic:
        for name in output_topics(topic.name):
            topic.create(name, partitions, retained)
        cells.plant(topic, folder / "state")
        options = ["--inventory", cells.write_inventory(folder / "inventory.csv")]
        options += ["--publish=stations", "--value-field=kpi_*"] if kpis > 1 else []

        def wait_for(count: int) -> None:
            output = f"{topic.name}.forecasts"
            daemon.until(lambda: sum(topic.ends(output)) >= count, "the forecasts", 900)

        messages = len(cells.stations)
        with Daemon(topic, folder / "state", *options) as daemon:
            daemon.ready()
            for step in range(steps):
                began, used = time.monotonic(), daemon.cpu()
                cells.send(topic, step)
                wait_for(messages * (step + 1))
                walls.append(time.monotonic() - began)
                cpus.append(daemon.cpu() - used)
                if step % SCRAPE_EVERY == 0:
                    began = time.monotonic()
                    scraped = daemon.get("/metrics")
                    scrapes.append(time.monotonic() - began)
                    assert "gafcast_samples_total" in scraped
                    counts = re.findall(r"^gafcast_incidents\{.* (\S+)$", scraped, re.MULTILINE)
                    print(f"{sum(map(float, counts)):,.0f} incidents are open")
                memory.append(memory_of(daemon.process.pid))
                print(f"step {step + 1}: {walls[-1]:.1f} s, {memory[-1] / GB:.3f} GB", flush=True)
            assert daemon.metric("gafcast_samples_total") == series * steps, daemon.log
            peak, began = memory_of(daemon.process.pid, "VmHWM"), time.monotonic()
            assert daemon.stop() == 0, daemon.log
            stop = time.monotonic() - began
        sizes = {path.name.rsplit("+", 1)[0]: path.stat().st_size for path in snapshots(folder)}

        cells.send(topic, steps)
        began = time.monotonic()
        with Daemon(topic, folder / "state", *options) as daemon:
            wait_for(messages * steps + 1)
            start, start_cpu = time.monotonic() - began, daemon.cpu()
            wait_for(messages * (steps + 1))
        theirs = bare_cpu(topic, min(series, BARE_MESSAGES))
        topic.delete()
    tenth, ours = max(steps // 10, 1), float(np.mean(cpus[1:])) / series
    return {
        "step, median, s": float(np.median(walls)),
        "step, slowest, s": max(walls),
        "CPU a sample, µs": ours * 1e6,
        "CPU a message of a bare producer, µs": theirs * 1e6,
        "their ratio": theirs / ours,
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
