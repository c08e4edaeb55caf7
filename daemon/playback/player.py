"""Feeds a trace to an engine, and shows each step to the observers."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.cadence import prevailing_step
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Fate
from gafcast.daemon.observer import Observer, Shard
from gafcast.daemon.pacing import paced
from gafcast.daemon.playback.summary import summarise
from gafcast.daemon.settings.base import spell
from gafcast.daemon.traces import Trace

BATCH = 131_072  # samples: many steps of each series, so that its state is fetched seldom
MOST_CORES = 4  # more would only queue for the interpreter
MOST_VALUES = 8_000_000  # in a batch's paths and quantiles, which can be long


class Player:
    def __init__(self, trace: Trace, engine: Engine, observers: Sequence[Observer]) -> None:
        self.trace, self.shard, self.observers = trace, Shard(0, engine), observers
        self._series = engine.admit(trace.keys, trace.steps)
        self._fates = np.zeros(len(Fate), np.int64)
        self._opened: Counter[str] = Counter()
        for observer in observers:
            observer.attach(self.shard)

    def play(
        self, speed: float | None = None, advance: Callable[[int], None] = lambda _: None
    ) -> None:
        shard, settings = self.shard, self.shard.engine.settings
        rows = min(BATCH, MOST_VALUES // (settings.horizon + len(settings.quantiles)))
        cores = min(pl.thread_pool_size(), MOST_CORES)  # those that we may use
        with ThreadPoolExecutor(cores + 1) as pool:  # one is often waiting for the interpreter
            for batch in paced(self.trace.batches(rows), speed):
                samples = batch._replace(series=self._series[batch.series])
                with shard.lock:
                    output = shard.engine.step(samples, pool.map if cores > 1 else map)
                self._refuse_another_step()
                self._fates += np.bincount(output.fates, minlength=len(Fate))
                self._opened.update(event.kind for event in output.events if event.state == "open")
                for observer in self.observers:
                    observer.observe(shard, samples, output)
                advance(len(samples.series))

    def _refuse_another_step(self) -> None:
        engine = self.shard.engine
        seen = engine.settings.step and prevailing_step([engine], engine.default_step)
        if seen and seen != engine.default_step:
            raise InputError(
                f"Most series come every {spell(seen)}, but --step is {spell(engine.default_step)}."
                " Leave it out, and it is read from the data."
            )

    def summary(self) -> dict[str, Any]:
        """Of what has been played so far."""
        return summarise(self.shard.engine, self._fates, self.trace.rejected, self._opened)
