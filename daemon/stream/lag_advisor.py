"""Notices a daemon that cannot keep up, and works out what would."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.stream.partition import Partition
from gafcast.models.model import Model

log = logging.getLogger(__name__)

PERIOD = 20  # seconds of work that a verdict rests on
FITS = 0.7  # of a core: it leaves room for snapshots, scrapes, and catching up after a restart
TRIAL_ROWS = 8  # explained to time a model


@dataclass(slots=True)
class Work:
    seconds: float = 0
    records: int = 0
    samples: int = 0
    explained: int = 0


class LagAdvisor:
    def __init__(self, step: int) -> None:
        self._step = step
        self._begin({})

    @contextmanager
    def working_on(self, partition: Partition) -> Iterator[None]:
        work, began = self._work, time.monotonic()
        before = partition.records, partition.samples, partition.explained
        yield
        work.seconds += time.monotonic() - began
        work.records += partition.records - before[0]
        work.samples += partition.samples - before[1]
        work.explained += partition.explained - before[2]

    def review(self, lags: Mapping[int, int], series: int, model: Model, paused: bool) -> None:
        """Warns if records have waited for a whole period, and the feed outruns the work."""
        work, elapsed, lag = self._work, time.monotonic() - self._began, sum(lags.values())
        if paused or not lag or not self._lags or lags.keys() != self._lags.keys():
            self._begin(lags if lag else {})
        elif elapsed >= PERIOD and work.samples:
            # The fleet's own rate, unless a replayed feed is running faster than real time.
            arrived = (work.records + lag - sum(self._lags.values())) * work.samples / work.records
            rate = max(series * 1000 / self._step, arrived / elapsed)
            if rate > work.samples / elapsed and work.seconds > elapsed / 2:
                work.seconds = elapsed  # polls and commits are part of the cost
                log.warning(
                    advice(work, rate, _explanation_seconds(model)),
                    extra={"kind": "pace"},
                )
            self._begin(lags)

    def _begin(self, lags: Mapping[int, int]) -> None:
        self._work, self._began, self._lags = Work(), time.monotonic(), lags


def advice(work: Work, rate: float, explanation: float) -> str:
    """`rate` is the samples that arrive in a second, and `explanation` the seconds one takes."""
    explaining = min(work.explained * explanation, work.seconds)
    # Shares of a core: for all but the explanations, and for explaining every forecast.
    rest, every = rate * (work.seconds - explaining) / work.samples, rate * explanation
    daemons = math.ceil(rate * work.seconds / work.samples / FITS)
    if explaining and rest < FITS:
        remedy = f"--explain-every {math.ceil(every / (FITS - rest))} would fit, or"
    else:
        remedy = "No --explain-every would fit; it takes"
    return (
        f"Falling behind: {rate:,.0f} samples arrive a second, and "
        f"{work.samples / work.seconds:,.0f} are handled. "
        f"{remedy} {daemons} times the --workers, with a partition and a core for each."
    )


def _explanation_seconds(model: Model) -> float:
    """What explaining one forecast takes on this machine, as it is loaded now."""
    if model.capabilities.linear:
        return 0  # exact values cost microseconds
    window = model.window or EngineSettings.of().window
    engine = Engine(EngineSettings.of(window=window))
    series = engine.admit([("trial", "value")])
    times = np.arange(window) * engine.default_step
    engine.step(Samples(series.repeat(window), times, 1 + np.random.default_rng(0).random(window)))
    began = time.monotonic()
    model.attribute(engine.view.inputs(series.repeat(TRIAL_ROWS)))
    return (time.monotonic() - began) / TRIAL_ROWS
