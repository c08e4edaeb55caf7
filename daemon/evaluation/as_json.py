"""What `evaluate --json` prints. A score with no value is null."""

from typing import Any

from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.scoring import Evaluation, ModelResult, Result
from gafcast.models.baselines import LAST_VALUE
from gafcast.models.runtime.arrays import Records
from gafcast.models.scores import LEVELS


def as_json(evaluation: Evaluation, left_out: dict[str, int]) -> dict[str, Any]:
    return {
        "points": evaluation.points,
        "left_out": left_out,
        "series": [_span(one) for one in evaluation.held],
        "models": [_model(evaluation, result) for result in evaluation.models],
        "baselines": [
            _scored(evaluation, result) | {"stand_ins": result.stand_ins}
            for result in evaluation.baselines
        ],
        "unusable_baselines": evaluation.unusable,
    }


def _span(one: HeldOut) -> dict[str, Any]:
    first, last = (one.history.start + one.points[[0, -1]] * one.history.step).tolist()
    span = {"points": len(one.points), "first": as_datetime(first), "last": as_datetime(last)}
    return _named(one) | span


def _named(one: HeldOut) -> dict[str, Any]:
    return dict(zip(("station", "kpi"), one.history.key, strict=True))


def _model(evaluation: Evaluation, result: ModelResult) -> dict[str, Any]:
    overall, losses = result.overall, evaluation.losses(result)
    by_step = result.by_step
    beaten_by = [loss.baseline for loss in losses if loss.ratio > 1]
    beaten_by += [loss.baseline for loss in by_step.losses]
    return _scored(evaluation, result) | {
        "explain_every": result.explain_every,
        "o1": result.o1._asdict(),
        "o2": result.o2._asdict(),
        "diagnoses": result.diagnoses._asdict(),
        "relative_mae_by_step": by_step.ratios[LAST_VALUE],
        "by_step": {"relative_mae": by_step.ratios, "coverage": by_step.coverage},
        "loses_to": list(dict.fromkeys(beaten_by)),
        "steps_lost": {loss.baseline: loss.steps for loss in by_step.losses},
        "series_lost": {loss.baseline: loss.series for loss in losses},
        "quantiles": [
            {
                "level": level,
                "below": float(overall["below"][at]),
                "pinball": float(overall["raw"]["pinball"][at]),
                "scaled_pinball": float(overall["scaled"]["pinball"][at]),
            }
            for at, level in enumerate(LEVELS)
        ],
    }


def _scored(evaluation: Evaluation, result: Result) -> dict[str, Any]:
    pairs = zip(evaluation.held, result.scores, strict=True)
    return {
        "name": result.label,
        "relative_mae": evaluation.against_last_value(result),
        "overall": _scores(result.overall),
        "series": [_named(one) | _scores(scores) for one, scores in pairs],
    }


def _scores(scores: Records) -> dict[str, Any]:
    return {
        "points": int(scores["points"]),
        **_losses(scores["raw"]),
        "mase": float(scores["mase"]),
        "coverage": float(scores["coverage"]),
        "scaled": _losses(scores["scaled"]),
    }


def _losses(losses: Records) -> dict[str, float]:
    return {
        "mae": float(losses["mae"]),
        "mse": float(losses["mse"]),
        "rmse": float(losses["mse"]) ** 0.5,
        "crps": float(losses["crps"]),
        "pinball": float(losses["pinball"].mean()),
    }
