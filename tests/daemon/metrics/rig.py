"""An engine with an observer on it, and a way to read what that exports."""

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.metrics import Monitor
from gafcast.daemon.settings.serving import ServingSettings
from tests.streams import START, STEP, engine_with, traffic

WINDOW = 30


def monitor_with(inventory=None, **options):
    return Monitor(ServingSettings.of(**options), inventory or {}, Observer(), "http://page")


class Rig:
    def __init__(self, *observers, partition=0, **options):
        self.engine = engine_with(**{"window": WINDOW, "step": "3m"} | options)
        self.shard = Shard(partition, self.engine)
        self.observers = observers
        self.slot = 0
        for observer in observers:
            observer.attach(self.shard)

    def send(self, values, slot=None, kpi="down"):
        """`values` is by station: one value or several, from `slot` or else the next one on."""
        first = self.slot if slot is None else slot
        table = np.array([np.atleast_1d(own) for own in values.values()], np.float64).T
        series = self.engine.admit([(station, kpi) for station in values])
        times = START + round(STEP * first) + STEP * np.arange(len(table))
        samples = Samples(np.tile(series, len(table)), times.repeat(len(series)), table.ravel())
        output = self.engine.step(samples)
        for observer in self.observers:
            observer.observe(self.shard, samples, output)
        if slot is None:
            self.slot += len(table)
        return output

    def run(self, stations, steps, dark=()):
        """Ordinary traffic, but zero at the `dark` stations."""
        return self.send(
            {
                station: traffic(steps, self.slot + seed, swing=0) * (station not in dark)
                for seed, station in enumerate(stations)
            }
        )

    def retire(self, station, kpi="down"):
        series = np.array([self.engine.view.numbers[station, kpi]])
        events = self.engine.retire(series, "evicted")
        for observer in self.observers:
            observer.forget(self.shard, series, events)


class Scrape:
    """Read with prometheus-client's own parser. Names leave out `gafcast_`."""

    def __init__(self, monitor):
        families = text_string_to_metric_families(monitor.exposition().decode())
        self.samples = [sample for family in families for sample in family.samples]
        series = [(sample.name, *sorted(sample.labels.items())) for sample in self.samples]
        assert len(set(series)) == len(series), "Prometheus drops repeated series"

    def all(self, name, **labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"gafcast_{name}" and labels.items() <= sample.labels.items()
        ]

    def value(self, name, **labels):
        (sample,) = self.all(name, **labels) or [None]
        return sample and sample.value

    def stations(self, name="observed"):
        return {sample.labels["station"] for sample in self.all(name)}
