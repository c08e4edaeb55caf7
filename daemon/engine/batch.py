"""Takes a batch of samples through the pipeline, in blocks, and gathers what comes of them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.silence import NO_SIGN
from gafcast.daemon.engine import late
from gafcast.daemon.engine.grid import Placed
from gafcast.daemon.engine.intake import Block
from gafcast.daemon.engine.pipeline import Findings, Muting, Pipeline, Results
from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus
from gafcast.models.runtime.arrays import Bools, Floats, Ints, stable_order

Map: TypeAlias = Callable[
    [Callable[[Ints], list[Findings]], Iterable[Ints]], Iterable[list[Findings]]
]


class Outcome(NamedTuple):
    """What came of a batch. `places` are those of the samples that each thing is due to."""

    statuses: NDArray[np.uint8]
    series: Ints  # of each delivery
    reached: Ints  # and the time that it shows its series to have reached, or `NO_SIGN`
    results: Results
    places: Ints  # of the results
    findings: list[Findings]
    in_backlog: list[tuple[int, Notice]]  # with the place of the delivery that each is due to

    def joined(self, later: "Outcome", places: Ints) -> "Outcome":
        """With that of a batch that was made from this one, whose samples are due to `places`."""
        deliveries = stable_order(np.concatenate([np.arange(len(self.series)), places]))
        due_to = np.concatenate([self.places, places[later.places]])
        order = stable_order(due_to)
        in_backlog = self.in_backlog + [(len(self.series) + at, n) for at, n in later.in_backlog]
        if in_backlog:
            new_places = np.argsort(deliveries)
            in_backlog = [(int(new_places[at]), notice) for at, notice in in_backlog]
        return Outcome(
            self.statuses,
            np.concatenate([self.series, later.series])[deliveries],
            np.concatenate([self.reached, later.reached])[deliveries],
            Results.joined([self.results, later.results]).take(order),
            due_to[order],
            self.findings + later.findings,
            in_backlog,
        )


class Batch:
    def __init__(
        self,
        pipeline: Pipeline,
        muted: Muting,
        samples: Samples,
        arrivals: Arrivals | None = None,
        attempts: Floats | None = None,
    ) -> None:
        count = len(samples.series)
        self._pipeline, self._muted = pipeline, muted
        self._samples, self._arrivals, self._attempts = samples, arrivals, attempts
        self._statuses = np.full(count, SampleStatus.TOO_MANY_SERIES, np.uint8)
        self._reached = np.full(count, NO_SIGN)
        # Mostly a sample gives one forecast, which is written in its place. The rest come apart.
        self._results, self._written = pipeline.room(count), np.zeros(count, np.bool_)
        self._apart: list[tuple[Ints, Results]] = []
        self._in_backlog: list[tuple[int, Notice]] = []

    def run(self, spread: Map, size: int) -> Outcome:
        """In blocks of about `size` samples. A thread pool's `map` spreads them over cores."""
        series = self._samples.series
        admitted = _chosen(series >= 0)

        def run_lane(lane: Ints) -> list[Findings]:
            parts = np.array_split(lane, max(round(len(lane) / size), 1))
            return [found for part in parts for found in self._run_part(part)]

        lanes = _lanes(np.arange(len(series))[admitted], series[admitted], size)
        findings = list(chain.from_iterable(spread(run_lane, lanes)))
        places, results = np.flatnonzero(self._written), self._results.take(_chosen(self._written))
        if self._apart:
            others, parts = zip(*self._apart, strict=True)
            order = stable_order(places := np.concatenate([places, *others]))
            places, results = places[order], Results.joined([results, *parts]).take(order)
        return Outcome(
            self._statuses, series, self._reached, results, places, findings, self._in_backlog
        )

    def _run_part(self, places: Ints) -> Iterator[Findings]:
        def report(which: Ints | slice, placed: Placed) -> None:
            self._statuses[places[which]] = placed.statuses
            self._reached[places[which]] = placed.reached

        pipeline, samples = self._pipeline, self._samples.take(places)
        arrivals = self._arrivals and self._arrivals.take(places)
        attempts = None if self._attempts is None else self._attempts[places]
        for block in pipeline.intake.blocks(samples, arrivals, attempts, report):
            block_places = places[block.origins["sample"]]
            if block.usual:
                self._written[block_places] = True
                yield pipeline.run(block, block_places, self._results, self._muted)
            else:
                yield self._run_apart(block, block_places)

    def _run_apart(self, block: Block, places: Ints) -> Findings:
        pipeline, rows, origins = self._pipeline, block.rows, block.origins
        results, first_time = pipeline.room(len(rows)), ~origins["repeated"]
        findings = pipeline.run(block, np.arange(len(rows)), results, self._muted)
        self._apart.append((places[first_time], results.take(first_time)))
        notices = late.with_deliveries(findings.notices, block)
        self._in_backlog += [
            (int(places[one.row]), one)
            for one, _ in notices
            if isinstance(one, Notice) and one.arrival == "backlog"
        ]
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
