"""Scores every model and baseline on the same points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.observations import O1, O2, Diagnoses, Run, diagnoses, o1, o2
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.serving import Served, serve, served_slots
from gafcast.daemon.terminal import progress
from gafcast.models.arrays import Floats, Records
from gafcast.models.baselines import BASELINES, LAST_VALUE
from gafcast.models.scores import pooled, relative_error, score

GROUP_SLOTS = 250_000  # served at once: about 100 MB of forecasts, however large the trace
SERIES_SLOTS = 30  # slots of forecasts that take the memory of one series' state
PATH_STEPS = 25  # of a path, which take the memory of one forecast
EXPLANATIONS = 500  # by a network, by default: seconds of work, and enough for a correlation
LEAST_OWN = 0.5  # share of the points that a baseline must forecast by itself to be listed


class Loss(NamedTuple):
    """A model against a baseline that beats it, overall or on some series."""

    baseline: str
    ratio: float  # of their MAEs, as a geometric mean over series
    series: int  # on which the baseline is better


class Observations(NamedTuple):
    explain_every: int
    o1: O1
    o2: O2
    diagnoses: Diagnoses


@dataclass(slots=True)
class Result:
    label: str
    observations: Observations | None = None  # a baseline has none
    by_series: list[Records] = field(default_factory=list)
    ahead: list[Floats] = field(default_factory=list)  # each series' `_errors_ahead`
    stand_ins: int = 0  # points at which a baseline had no forecast, and repeated the last value

    @property
    def scores(self) -> Records:
        return np.array(self.by_series)

    @property
    def overall(self) -> Records:
        return pooled(self.scores)

    @property
    def relative_errors_ahead(self) -> list[float]:
        """For steps 1 to the horizon: the geometric mean over series. NaN where none has one."""
        known = (logs[np.isfinite(logs)] for logs in np.transpose(self.ahead))
        return [float(np.exp(logs.mean())) if len(logs) else np.nan for logs in known]


@dataclass(frozen=True, slots=True)
class Evaluation:
    held: Sequence[HeldOut]
    models: list[Result]
    baselines: list[Result]  # the last value is first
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
    baselines: Sequence[str] = (),
    explain_every: int | None = None,
    keep: Callable[[str, HeldOut, Served], None] | None = None,
    horizon: int = 1,
) -> Evaluation:
    """No `baselines` means all. `keep` is shown each series' forecasts before they are dropped."""
    models = []
    for candidate in candidates:
        result, runs = Result(candidate.label), []
        every = explain_every or affordable_every(candidate, held)
        with progress("Forecasting", served_slots(held)) as advance:
            for group in _groups(held, horizon):
                made = serve(candidate, group, every, horizon, advance)
                for one, served in zip(group, made, strict=True):
                    forecasts = served.records["forecast"]
                    result.by_series.append(score(one.past, one.actual, forecasts, served.spread))
                    result.ahead.append(_errors_ahead(one, served.paths))
                    runs.append(Run.of(served.records))
                    if keep:
                        keep(candidate.label, one, served)
        result.observations = Observations(every, o1(runs), o2(runs), diagnoses(runs))
        models.append(result)

    results = [
        _score_baseline(name, held)
        for name in dict.fromkeys((LAST_VALUE, *(baselines or BASELINES)))
    ]
    most_stand_ins = (1 - LEAST_OWN) * sum(len(one.points) for one in held)
    usable = [result for result in results if result.stand_ins <= most_stand_ins]
    unusable = [result.label for result in results if result.stand_ins > most_stand_ins]
    return Evaluation(held, models, usable, unusable)


def affordable_every(candidate: Candidate, held: Sequence[HeldOut]) -> int:
    exact = candidate.model is None or candidate.model.affine
    return 1 if exact else max(served_slots(held) // EXPLANATIONS, 1)


def _score_baseline(name: str, held: Sequence[HeldOut]) -> Result:
    result = Result(name)
    with progress(f"Running {name}", len(held)) as advance:
        for one in held:
            values: Floats = one.history.values
            forecast = BASELINES[name](values, one.history.step, one.first)[one.points - one.first]
            missing = ~np.isfinite(forecast)
            forecast[missing] = values[one.points[missing] - 1]
            result.stand_ins += int(missing.sum())
            result.by_series.append(score(one.past, one.actual, forecast))
            advance(1)
    return result


def _errors_ahead(one: HeldOut, paths: Floats) -> Floats:
    """For each step of the paths, the log of their MAE over the last value's, on scored points."""
    values, horizon = one.history.values, paths.shape[1]
    scored = np.full(len(values) + horizon, np.nan)
    scored[one.points] = one.actual
    actual = scored[one.points[:, None] + np.arange(horizon)]
    own, last = (np.nansum(abs(actual - x), axis=0) for x in (paths, values[one.points - 1, None]))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs: Floats = np.log(own / last)
    return logs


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
