"""Feeds a trace to an engine, and shows each step to the observers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.pipeline import Findings
from gafcast.daemon.engine.samples import Samples, SampleStatus
from gafcast.daemon.inputs.cadence import MOST_SERIES, Cadence
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.playback.pacing import paced
from gafcast.daemon.playback.summary import summarise
from gafcast.daemon.process.prefetch import prefetched
from gafcast.daemon.settings.base import spell
from gafcast.models.runtime.arrays import Ints

# A batch holds many steps of each series, so that its state is fetched seldom, yet little memory.
BATCH_STEPS, BATCH_SAMPLES = 50, (100_000, 200_000)
BLOCK_VALUES = 1_500_000  # larger than usual, so that threads hand the interpreter over less often
MOST_CORES = 4  # more would only queue for the interpreter
MOST_VALUES = 8_000_000  # in a batch's paths and quantiles, which can be long


class Player:
    def __init__(self, trace: Trace, engine: Engine, observers: Sequence[Observer]) -> None:
        self.trace, self.shard, self.observers = trace, Shard(0, engine), observers
        self._series = engine.admit(trace.keys, trace.steps)
        self._statuses = np.zeros(len(SampleStatus), np.int64)
        self._cadence = Cadence(engine.default_step) if engine.settings.step else None
        self._opened: Counter[str] = Counter()
        for observer in observers:
            observer.attach(self.shard)

    def play(
        self, speed: float | None = None, advance: Callable[[int], None] = lambda _: None
    ) -> None:
        shard, settings = self.shard, self.shard.engine.settings
        rows = int(np.clip(BATCH_STEPS * len(self.trace.keys), *BATCH_SAMPLES))
        rows = min(rows, MOST_VALUES // (settings.horizon + len(settings.quantiles)))
        cores = min(pl.thread_pool_size(), MOST_CORES)  # those that we may use
        with ThreadPoolExecutor(cores) as pool:
            for samples in paced(prefetched(self._batches(rows)), speed):
                self._refuse_another_step(samples)
                with shard.lock:
                    output = shard.engine.step(
                        samples, partial(self._spread, pool) if cores > 1 else map, BLOCK_VALUES
                    )
                self._statuses += np.bincount(output.statuses, minlength=len(SampleStatus))
                self._opened.update(event.kind for event in output.events if event.state == "open")
                for observer in self.observers:
                    observer.observe(shard, samples, output)
                advance(len(samples.series))

    def _spread(
        self, pool: ThreadPoolExecutor, run: Callable[[Ints], list[Findings]], lanes: Iterable[Ints]
    ) -> list[list[Findings]]:
        running = [pool.submit(run, lane) for lane in lanes]
        wait(running[:-1])  # the last lane, and the rest of the step, take only one core
        for observer in self.observers:
            observer.lull()
        return [lane.result() for lane in running]

    def _batches(self, rows: int) -> Iterator[Samples]:
        for batch in self.trace.batches(rows):
            yield batch._replace(series=self._series.take(batch.series))

    def _refuse_another_step(self, samples: Samples) -> None:
        """A given step is on trial until most series have been heard, and have shown theirs."""
        engine, cadence = self.shard.engine, self._cadence
        if cadence is None:
            return
        cadence.hear(samples.series.tolist(), samples.time.tolist())
        seen = cadence.step() if 2 * len(cadence) > min(len(engine.view), MOST_SERIES) else None
        if seen == engine.default_step:
            self._cadence = None
        elif seen:
            raise InputError(
                f"Most series come every {spell(seen)}, but --step is {spell(engine.default_step)}."
                " Leave it out, and it is read from the data."
            )

    def summary(self) -> dict[str, Any]:
        """Of what has been played so far."""
        return summarise(self.shard.engine, self._statuses, self.trace.rejected, self._opened)
