"""Feeds a trace to an engine, and shows each step to the observers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.engine.pipeline import Findings
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.playback.pacing import paced
from gafcast.daemon.playback.runner import Runner
from gafcast.daemon.playback.summary import summarise
from gafcast.daemon.process.prefetch import prefetched
from gafcast.models.runtime.arrays import Ints

# A batch holds many steps of each series, so that its state is fetched seldom, yet little memory.
BATCH_STEPS, BATCH_SAMPLES = 50, (100_000, 200_000)
BLOCK_VALUES = 1_500_000  # larger than usual, so that threads hand the interpreter over less often
# Blocks grow by that for every so many steps in a batch, since a series' rows share their windows.
GROWTH_STEPS, MOST_GROWTH = 25, 4
MOST_CORES = 4  # more would only queue for the interpreter
MOST_VALUES = 8_000_000  # in a batch's paths and quantiles, which can be long


class Player:
    def __init__(self, trace: Trace, engine: Engine, observers: Sequence[Observer]) -> None:
        self.trace, self._runner = trace, Runner(engine, observers)
        self._series = self._runner.admit(trace.keys, trace.steps, trace.counters)

    def play(
        self, speed: float | None = None, advance: Callable[[int], None] = lambda _: None
    ) -> None:
        settings = self._runner.shard.engine.settings
        rows = int(np.clip(BATCH_STEPS * len(self.trace.keys), *BATCH_SAMPLES))
        rows = min(rows, MOST_VALUES // (settings.horizon + len(settings.quantiles)))
        cores = min(pl.thread_pool_size(), MOST_CORES)  # those that we may use
        block = self._block(rows, cores)
        with ThreadPoolExecutor(cores) as pool:
            spread = partial(self._spread, pool) if cores > 1 else map
            for samples in paced(prefetched(self._batches(rows)), speed):
                self._runner.step(samples, spread, block)
                advance(len(samples.series))
        self._runner.finish()

    def _block(self, rows: int, cores: int) -> int:
        if not self._runner.shard.engine.view.model.capabilities.learns:
            return BLOCK_VALUES  # it takes a copy of each row's window
        steps = rows // max(len(self.trace.keys), 1)
        return BLOCK_VALUES * max(min(steps // GROWTH_STEPS, MOST_GROWTH // cores), 1)

    def _spread(
        self, pool: ThreadPoolExecutor, run: Callable[[Ints], list[Findings]], lanes: Iterable[Ints]
    ) -> list[list[Findings]]:
        running = [pool.submit(run, lane) for lane in lanes]
        wait(running[:-1])  # the last lane, and the rest of the step, take only one core
        self._runner.observers.core_idle()
        return [lane.result() for lane in running]

    def _batches(self, rows: int) -> Iterator[Samples]:
        for batch in self.trace.batches(rows):
            yield batch._replace(series=self._series.take(batch.series))

    def summary(self) -> dict[str, Any]:
        """Of what has been played so far."""
        return summarise(self._runner, self.trace.rejected)
