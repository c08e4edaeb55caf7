"""Scores every step of the paths against the baselines that can forecast that far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.serving import Served
from gafcast.models.baselines import LAST_VALUE, PERIODS, repeat_period
from gafcast.models.runtime.arrays import Floats

LEAST_OWN = 0.5  # share of the points that a baseline must forecast by itself to be listed


class StepLoss(NamedTuple):
    baseline: str
    steps: list[int]  # at which it has less error than the model
    ratio: float  # the model's over its, at the worst of them


class ByStep:
    """Of one model. Each list has an entry for steps 1 to the horizon, and NaN where unknown."""

    def __init__(self, baselines: Sequence[str]) -> None:
        names = [LAST_VALUE, *(name for name in baselines if name in PERIODS)]
        self._log_ratios: dict[str, list[Floats]] = {name: [] for name in names}
        self._counts: list[Floats] = []  # of points scored, and of those covered

    def add(self, one: HeldOut, served: Served) -> None:
        values, horizon = one.history.values, served.paths.shape[1]
        scored = np.full(len(values) + horizon, np.nan)
        scored[one.points] = one.actual
        actual, origins = scored[one.points[:, None] + np.arange(horizon)], one.points - 1
        known, error = np.isfinite(actual).sum(0), np.nansum(abs(actual - served.paths), 0)
        covered = (served.lower <= actual) & (actual <= served.upper)
        self._counts.append(np.array([known, covered.sum(0)]))
        for name, logs in self._log_ratios.items():
            last = values[origins, None]
            forecasts: Floats = last
            if name in PERIODS:
                forecasts = repeat_period(PERIODS[name], values, one.history.step, origins, horizon)
            usable = np.isfinite(actual - forecasts).sum(0) >= LEAST_OWN * known
            theirs = np.nansum(abs(actual - np.where(np.isnan(forecasts), last, forecasts)), 0)
            with np.errstate(divide="ignore", invalid="ignore"):
                logs.append(np.where(usable, np.log(error / theirs), np.nan))

    @property
    def ratios(self) -> dict[str, list[float]]:
        """MAE over each usable baseline's, as a geometric mean over series."""
        means = {
            name: np.ma.masked_invalid(logs).mean(0).filled(np.nan)
            for name, logs in self._log_ratios.items()
        }
        return {
            name: np.exp(mean).tolist()
            for name, mean in means.items()
            if name == LAST_VALUE or np.isfinite(mean).any()
        }

    @property
    def coverage(self) -> list[float]:
        known, covered = np.sum(self._counts, 0)
        return list(map(float, covered / np.where(known, known, np.nan)))

    @property
    def losses(self) -> list[StepLoss]:
        """After step 1, which is judged against more baselines. Worst first."""
        found = []
        for name, ratios in self.ratios.items():
            if steps := [step for step, ratio in enumerate(ratios[1:], 2) if ratio > 1]:
                found.append(StepLoss(name, steps, max(ratios[step - 1] for step in steps)))
        return sorted(found, key=lambda loss: -loss.ratio)
