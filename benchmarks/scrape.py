"""What the metrics cost with a large simulated fleet: `python -m benchmarks.scrape`."""

from collections.abc import Iterator
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily

from benchmarks.timing import cpu_seconds
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.metrics import Monitor
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics.figures import figures_of
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.simulator import START, STEP, station_name
from gafcast.daemon.web.server import serve
from tests.kafka_rig import from_command_line

WINDOW = 32  # no cost here depends on it, and a short one is soon full
STEPS = 130  # enough for every gauge but drift
BATCH = 3000  # samples, as the daemon takes them from Kafka
TARGET_SECONDS = 1.0


class Fleet:
    def __init__(self, size: int) -> None:
        self.shard = Shard(0, Engine(EngineSettings.of(step="3m", window=WINDOW)))
        keys = [(station_name(n // 2), ("downlink", "users")[n % 2]) for n in range(size)]
        self._random = np.random.default_rng(0)
        self._series = self._random.permutation(self.shard.engine.admit(keys))
        self._time = START

    def step(self, observer: Observer, dark: float = 0, batch: int = BATCH) -> float:
        """Returns the CPU seconds that the observer took. A `dark` share of series are zero."""
        self._time += STEP
        spent = 0.0
        for start in range(0, len(self._series), batch):
            series = self._series[start : start + batch]
            values = self._random.lognormal(10, 0.1, len(series))
            values[series < dark * len(self._series)] = 0
            samples = Samples(series, np.full(len(series), self._time), values)
            output = self.shard.engine.step(samples)
            spent += cpu_seconds(lambda: observer.observe(self.shard, samples, output))  # noqa: B023
        return spent


class LineAtATime:
    """The per-series gauges through prometheus-client's own fastest way, a custom collector."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[GaugeMetricFamily]:
        keys, card = self._engine.view.keys, self._engine.view
        table = metrics.series_table(figures_of(card.latest[: len(keys)], card.scores))
        unset = np.full(len(table), np.nan)  # there is no --ahead, --limit or --shadow
        table = table.with_columns(metrics.optional_columns(np.empty((0, 0, 3)), unset, unset))
        for column in table.select(metrics.SERIES.values()):
            family = GaugeMetricFamily(column.name, "", labels=metrics.SERIES.labels)
            for key, value in zip(keys, column.to_list(), strict=True):
                if value is not None:
                    family.add_metric(key, value)
            yield family


def scraped(fleet: Fleet, name: str, cap: int) -> float:
    """Over HTTP with gzip, as Prometheus asks."""
    with serve(ServingSettings(listen="127.0.0.1:0", metrics_cap=cap)) as monitor:
        monitor.attach(fleet.shard)
        request = Request(f"{monitor.url}/metrics", headers={"Accept-Encoding": "gzip"})
        opener = build_opener(ProxyHandler({}))
        seconds = median(cpu_seconds(lambda: opener.open(request).read()) for _ in range(5))
        plain = median(cpu_seconds(monitor.exposition) for _ in range(3))
        lines = monitor.exposition().count(b"\n")
    verdict = "met" if seconds < TARGET_SECONDS else "missed"
    print(f"{name}: {lines:,} lines, {seconds:.3f} s ({verdict}); the text alone {plain:.3f} s")
    return plain


def main(series: int = 100_000) -> None:
    fleet = Fleet(series)
    for _ in range(STEPS):
        fleet.step(Observer(), batch=series)
    monitor = Monitor(ServingSettings(), {}, Observer(), "")
    monitor.attach(fleet.shard)
    each = median(fleet.step(monitor) for _ in range(5)) / series
    print(f"{series:,} series, in CPU time. Following the engine: {each * 1e6:.3f} µs a sample")

    cap = ServingSettings().metrics_cap
    for _ in range(4):
        fleet.step(monitor, dark=0.02)
    scraped(fleet, "Default cap, 2% in an outage", cap)
    ours = scraped(fleet, "No cap", series)
    registry = CollectorRegistry()
    registry.register(LineAtATime(fleet.shard.engine))
    theirs = cpu_seconds(lambda: generate_latest(registry))
    print(f"prometheus-client, the text alone: {theirs:.2f} s, {theirs / ours:.0f} times as long")
    for _ in range(4):
        fleet.step(monitor, dark=1)
    scraped(fleet, "Default cap, all in an outage", cap)


if __name__ == "__main__":
    from_command_line(main, __doc__)
