"""Scores every model and baseline on the same points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.diagnose.observations import O1, O2, Diagnoses, Run, diagnoses, o1, o2
from gafcast.daemon.evaluation.by_step import LEAST_OWN, ByStep
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.serving import explanations_for, serve, served_slots
from gafcast.daemon.process.terminal import progress
from gafcast.daemon.settings.evaluate import EvaluateSettings
from gafcast.daemon.web.comparison import Comparison
from gafcast.models.baselines import BASELINES, LAST_VALUE
from gafcast.models.runtime.arrays import Records
from gafcast.models.scores import SCORES, pooled, relative_error, score

GROUP_SLOTS = 250_000  # served at once: about 100 MB of forecasts, however large the trace
SERIES_SLOTS = 30  # slots of forecasts that take the memory of one series' state
PATH_STEPS = 5  # of a path, which take the memory of one forecast


class Loss(NamedTuple):
    """A model against a baseline that beats it, overall or on some series."""

    baseline: str
    ratio: float  # of their MAEs, as a geometric mean over series
    series: int  # on which the baseline is better


@dataclass(frozen=True, slots=True)
class Result:
    label: str
    scores: Records  # by series

    @property
    def overall(self) -> Records:
        return pooled(self.scores)


@dataclass(frozen=True, slots=True)
class ModelResult(Result):
    by_step: ByStep
    explain_every: int
    o1: O1
    o2: O2
    diagnoses: Diagnoses


@dataclass(frozen=True, slots=True)
class BaselineResult(Result):
    stand_ins: int  # points at which it had no forecast, and repeated the last value


@dataclass(frozen=True, slots=True)
class Evaluation:
    held: Sequence[HeldOut]
    models: list[ModelResult]
    baselines: list[BaselineResult]  # the last value is first
    unusable: list[str]  # baselines that could forecast too few of the points

    @property
    def points(self) -> int:
        return sum(len(one.points) for one in self.held)

    def against_last_value(self, result: Result) -> float:
        return relative_error(result.scores, self.baselines[0].scores)

    def losses(self, model: Result) -> list[Loss]:
        """Worst first."""
        own, losses = model.scores, []
        for baseline in self.baselines:
            other = baseline.scores
            if beaten := int((other["raw"]["mae"] < own["raw"]["mae"]).sum()):
                losses.append(Loss(baseline.label, relative_error(own, other), beaten))
        return sorted(losses, key=lambda loss: -loss.ratio)


def evaluate(
    held: Sequence[HeldOut],
    candidates: Sequence[Candidate],
    settings: EvaluateSettings,
    comparison: Comparison | None,
) -> Evaluation:
    """`comparison` is shown each series' forecasts before they are dropped."""
    models = [_score_model(candidate, held, settings, comparison) for candidate in candidates]
    results = [
        _score_baseline(name, held)
        for name in dict.fromkeys((LAST_VALUE, *(settings.baseline or BASELINES)))
    ]
    most_stand_ins = (1 - LEAST_OWN) * sum(len(one.points) for one in held)
    usable = [result for result in results if result.stand_ins <= most_stand_ins]
    unusable = [result.label for result in results if result.stand_ins > most_stand_ins]
    return Evaluation(held, models, usable, unusable)


def _score_model(
    candidate: Candidate,
    held: Sequence[HeldOut],
    settings: EvaluateSettings,
    comparison: Comparison | None,
) -> ModelResult:
    label, model, serving = candidate
    slots, exact = served_slots(held), model.capabilities.linear
    every = settings.explain_every or (1 if exact else max(slots // explanations_for(model), 1))
    scores, runs = np.empty(len(held), SCORES), list[Run]()
    by_step = ByStep(settings.baseline or list(BASELINES))
    with progress("Forecasting", slots) as advance:
        for group in _groups(held, settings.horizon):
            made = serve(candidate, group, every, settings.horizon, advance)
            for one, served in zip(group, made, strict=True):
                forecasts = served.records["forecast"]
                scores[len(runs)] = score(one.past, one.actual, forecasts, served.spread)
                by_step.add(one, served)
                runs.append(Run.of(served.records))
                if comparison:
                    comparison.add(label, serving.window, one.history, served.records)
    return ModelResult(label, scores, by_step, every, o1(runs), o2(runs), diagnoses(runs))


def _score_baseline(name: str, held: Sequence[HeldOut]) -> BaselineResult:
    scores, stand_ins = np.empty(len(held), SCORES), 0
    with progress(f"Running {name}", len(held)) as advance:
        for at, one in enumerate(held):
            values = one.history.values
            forecast = BASELINES[name](values, one.history.step, one.first)[one.points - one.first]
            missing = ~np.isfinite(forecast)
            forecast[missing] = values[one.points[missing] - 1]
            stand_ins += int(missing.sum())
            scores[at] = score(one.past, one.actual, forecast)
            advance(1)
    return BaselineResult(name, scores, stand_ins)


def _groups(held: Sequence[HeldOut], horizon: int) -> Iterator[list[HeldOut]]:
    group: list[HeldOut] = []
    slots = 0
    for one in held:
        group.append(one)
        slots += len(one.history.values) * (1 + horizon // PATH_STEPS) + SERIES_SLOTS
        if slots >= GROUP_SLOTS:
            yield group
            group, slots = [], 0
    if group:
        yield group
