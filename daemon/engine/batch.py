"""Takes a batch of samples through the pipeline, in blocks, and gathers what comes of them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

import numpy as np

from gafcast.analyzer.detect.silence import NO_SIGN
from gafcast.daemon.engine import late
from gafcast.daemon.engine.grid import DEFERRED, Placed
from gafcast.daemon.engine.pipeline import Findings, Muting, Pipeline, Results
from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus
from gafcast.models.runtime.arrays import Bools, Ints, stable_order

Map: TypeAlias = Callable[
    [Callable[[Ints], list[Findings]], Iterable[Ints]], Iterable[list[Findings]]
]


class Batch:
    def __init__(
        self, pipeline: Pipeline, samples: Samples, arrivals: Arrivals | None, muted: Muting
    ) -> None:
        count = len(samples.series)
        self._pipeline, self._samples, self._muted = pipeline, samples, muted
        self._arrivals = arrivals
        self.statuses = np.full(count, SampleStatus.TOO_MANY_SERIES, np.uint8)
        self.reached = np.full(count, NO_SIGN)  # for each sample, as `Placed.reached`
        # Mostly a sample gives one forecast, which is written in its place. The rest come apart.
        self._results, self._written = pipeline.room(count), np.zeros(count, np.bool_)
        self._apart: list[tuple[Ints, Results]] = []

    def run(self, spread: Map, size: int) -> list[Findings]:
        """In blocks of about `size` samples. A thread pool's `map` spreads them over cores."""
        series = self._samples.series
        admitted = _chosen(series >= 0)

        def run_lane(lane: Ints) -> list[Findings]:
            blocks = np.array_split(lane, max(round(len(lane) / size), 1))
            return [found for block in blocks for found in self._run_block(block)]

        lanes = _lanes(np.arange(len(series))[admitted], series[admitted], size)
        return list(chain.from_iterable(spread(run_lane, lanes)))

    def results(self) -> Results:
        """In the order of the samples that let them out."""
        written = self._results.take(_chosen(self._written))
        if not self._apart:
            return written
        places, parts = zip((np.flatnonzero(self._written), written), *self._apart, strict=True)
        return Results.joined(parts).take(stable_order(np.concatenate(places)))

    def _run_block(self, places: Ints) -> Iterator[Findings]:
        """A series stops where late samples are to be judged: on its state as it is just then."""
        pipeline = self._pipeline
        while len(places):
            arrivals = self._arrivals and self._arrivals.take(places)
            placed = pipeline.grid.place(self._samples.take(places), arrivals)
            self.statuses[places], self.reached[places] = placed.statuses, placed.reached
            if placed.origins is None:
                new = places[placed.statuses == SampleStatus.NEW]
                self._written[new] = True
                yield pipeline.run(placed, new, self._results, self._muted)
                return
            yield self._run_apart(placed, places)
            places = places[placed.statuses == DEFERRED]

    def _run_apart(self, placed: Placed, places: Ints) -> Findings:
        assert placed.origins is not None
        pipeline, rows, origins = self._pipeline, placed.rows, placed.origins
        results = pipeline.room(len(rows))
        findings = pipeline.run(placed, np.arange(len(rows)), results, self._muted)
        first_time = ~origins["repeated"]
        self._apart.append((places[origins["sample"][first_time]], results.take(first_time)))
        notices = late.with_deliveries(findings.notices, rows, origins)
        if origins["judge_late"].any():
            notices += late.judge(pipeline, rows["series"][origins["judge_late"]])
        return findings._replace(notices=notices)


def _chosen(mask: Bools) -> Bools | slice:
    """An index that copies nothing in the usual case, when every row is chosen."""
    return slice(None) if mask.all() else mask


def _lanes(rows: Ints, series: Ints, size: int) -> list[Ints]:
    """The rows by series, in lanes that share no series: of about `size`, or one long series.

    Side by side, a series' samples share their windows and find its state in the cache.
    """
    if len(rows) == 0:
        return []
    ends = np.cumsum(np.bincount(series))
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(size, len(rows), size))])
    return np.split(rows[stable_order(series)], cuts[cuts < len(rows)])
