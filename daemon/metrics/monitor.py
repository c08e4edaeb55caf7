"""Follows the engines of one process, for /metrics and the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from threading import Lock
from typing import get_args

import numpy as np

from gafcast.analyzer.detect.notices import Kind
from gafcast.analyzer.problems.records import Inventory, ProblemUpdate
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples, SampleStatus
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics.problems import OpenProblems
from gafcast.daemon.metrics.scrape import counts, scrape
from gafcast.daemon.metrics.selection import watcher
from gafcast.daemon.metrics.snapshot import MetricsSnapshot
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.models.runtime.arrays import Ints

_REJECTS = [sample_status for sample_status in SampleStatus if sample_status > SampleStatus.LATE]


class Monitor(Observer):
    def __init__(
        self, settings: ServingSettings, inventory: Inventory, page: Observer, url: str
    ) -> None:
        self.url = url  # where it listens
        self.status = Status()
        self._settings, self._inventory, self._page = settings, inventory, page
        self._watched = watcher(settings.watch)
        self._snapshots: dict[
            int, MetricsSnapshot
        ] = {}  # replaced, never changed: a scrape may be reading it
        self._problems: OpenProblems | None = None  # while the network stage runs here
        self._samples = 0
        self._forecasts = Counter(warming=0, ready=0)
        self._explained = 0
        self._events = Counter(dict.fromkeys(get_args(Kind), 0))
        self._scraping = Lock()  # scrapes take turns, so that a pile of them needs no more memory
        for sample_status in _REJECTS:
            self.status.reject(sample_status.name.lower(), 0)

    def attach(self, shard: Shard) -> None:
        self._snapshots = self._snapshots | {
            shard.partition: MetricsSnapshot(shard.engine, self._watched)
        }
        self.status.assigned(shard.partition)
        self._page.attach(shard)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        heard = len(output.forecasts) > 0
        series = samples.series
        if shard.engine.settings.derive:  # those have forecasts, but no samples
            series = np.concatenate([series, output.forecasts.records["series"]])
        self._snapshots[shard.partition].update(series, output.events, heard)
        self._count(output)
        self._page.observe(shard, samples, output)

    def adopt(self, shard: Shard, series: Ints) -> None:
        """These series have come from another partition, with their latest forecasts."""
        self._snapshots[shard.partition].update(series, (), heard=False)

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        self._count_events(events)
        self._snapshots[shard.partition].forget(series, events)
        self._page.forget(shard, series, events)

    def detach(self, shard: Shard) -> None:
        self._snapshots = {
            p: snapshot for p, snapshot in self._snapshots.items() if p != shard.partition
        }
        self.status.revoked(shard.partition)
        self._page.detach(shard)

    def attach_problems(self, active: Sequence[ProblemUpdate]) -> None:
        self._problems = OpenProblems(active)
        self._page.attach_problems(active)

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._count_events(events)
        if self._problems:
            self._problems.update(updates, events)
        self._page.observe_problems(updates, events)

    def detach_problems(self) -> None:
        self._problems = None
        self._page.detach_problems()

    def use_inventory(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._page.use_inventory(inventory)

    def exposition(self, asked_at: str | None = None) -> bytes:
        """The text of /metrics. `asked_at` is the URL by which the scraper knows this daemon."""
        with self._scraping:
            return b"".join(self._parts(self._settings.public_url or asked_at or self.url))

    def _parts(self, page: str) -> Iterator[bytes]:
        # Counters are read first, so the gauges beside them are at least as new.
        yield from counts(metrics.SAMPLES, {(): self._samples})
        yield from counts(metrics.FORECASTS, self._forecasts.copy())
        yield from counts(metrics.EVENTS, self._events.copy())
        explained, ready = self._explained, self._forecasts["ready"]
        yield from counts(metrics.EXPLAINED, {(): explained / ready} if ready else {})
        yield self.status.exposition()

        snapshots, window = self._snapshots, 0
        if snapshots:
            engine = next(iter(snapshots.values())).engine  # all have the same settings and model
            window = engine.settings.window
            yield from _configuration(engine)
        cap = self._settings.metrics_cap
        others = []
        if problems := self._problems:
            others = problems.incidents()
            yield from problems.scrape(cap, page)
        yield from scrape(snapshots, window, self.status.live, cap, self._inventory, page, others)

    def _count(self, output: Output) -> None:
        records = output.forecasts.records
        accepted = len(records)
        if accepted < len(output.statuses):
            statuses = np.bincount(output.statuses, minlength=len(SampleStatus)).tolist()
            accepted += statuses[SampleStatus.LATE]
            for sample_status in _REJECTS:
                if statuses[sample_status]:
                    self.status.reject(sample_status.name.lower(), statuses[sample_status])
        ready = int(np.count_nonzero(records["filled"] == output.forecasts.window))
        self._samples += accepted
        self._forecasts.update(ready=ready, warming=len(records) - ready)
        self._explained += int(np.count_nonzero(records["reading"]["explained"]))
        self._count_events(output.events)

    def _count_events(self, events: Sequence[Event]) -> None:
        for event in events:
            self._events[event.kind] += 1


def _configuration(engine: Engine) -> Iterator[bytes]:
    settings, model = engine.settings, engine.view.model
    labels = model.name, model.version, str(settings.window), str(settings.explain_every)
    yield from counts(metrics.MODEL, {labels: 1})
    if settings.step:
        yield from counts(metrics.STEP, {(): settings.step.total_seconds()})
