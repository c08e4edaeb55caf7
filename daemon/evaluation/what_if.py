"""What the engine would have forecast, had some window held other values.

Each case's state is copied from just before its window, and the changed samples go through a real
engine. The glitch guard judges them and `online` learns from them, as they would live.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.serving import NEVER, samples_of
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Floats, Ints


class Scenario(NamedTuple):
    series: HeldOut
    point: int  # the slot being forecast; its window is full

    def values(self, start: int, stop: int) -> Floats:
        """Of the slots at these distances from the point."""
        return self.series.history.values[self.point + start : self.point + stop]


class WhatIf:
    def __init__(self, cases: Sequence[Scenario], settings: EngineSettings, guarded: bool) -> None:
        """A series' cases lie side by side, in time order. `online` learns all the horizon."""
        self.settings, self.window, self.guarded = settings, settings.window, guarded
        self._steps = np.array([case.series.history.step for case in cases])
        self._kpis = [case.series.history.key[1] for case in cases]
        starts = np.array([case.series.history.start for case in cases])
        self._times = (
            starts + (np.array([case.point for case in cases]) - self.window) * self._steps
        )
        self._before = self._engine(np.arange(len(cases)))
        for _, numbers in groupby(range(len(cases)), lambda at: cases[at].series.history.key):
            self._remember({number: cases[number] for number in numbers})

    def run(self, model: Model, cases: Ints, values: Floats, horizon: int) -> tuple[Floats, Engine]:
        """The paths after each row of `values`, which starts where its case's window does.

        The engine is left with one series for each row.
        """
        rows, length = values.shape
        older, newest = values[:, :-1].astype(float).ravel(), values[:, -1].astype(float)
        steps, series = self._steps[cases], np.arange(rows, dtype=np.int32)
        times = self._times[cases, None] + np.arange(length) * steps[:, None]
        warming = self._engine(cases)
        warming.copy(self._before, cases, series)
        warming.step(Samples(series.repeat(length - 1), times[:, :-1].ravel(), older))
        # A trained model keeps no state, so it need only make the last forecast.
        serving = self._engine(cases, None if model.capabilities.learns else horizon, model)
        serving.copy(warming, series, series)
        output = serving.step(Samples(series, times[:, -1].copy(), newest))
        return output.forecasts.paths[:, :horizon], serving

    def _remember(self, cases: dict[int, Scenario]) -> None:
        engine, done = self._engine(np.array(list(cases)[:1])), 0
        for number, case in cases.items():
            engine.step(samples_of(0, case.series.history, slice(done, case.point - self.window)))
            done = case.point - self.window
            self._before.copy(engine, np.array([0]), np.array([number]))

    def _engine(
        self, cases: Ints, horizon: int | None = None, model: Model | None = None
    ) -> Engine:
        horizon = horizon or self.settings.horizon
        settings = self.settings.model_copy(update={"horizon": horizon, "explain_every": NEVER})
        engine = Engine(settings, model, self.guarded)
        keys = [(str(row), self._kpis[case]) for row, case in enumerate(cases.tolist())]
        engine.admit(keys, self._steps[cases])
        return engine
