"""What goes into the page that `evaluate --report` writes."""

import math
from collections.abc import Sequence
from pathlib import Path

from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.evaluation import Evaluation, Result
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.evaluation.serving import Served
from gafcast.daemon.evaluation.tables import verdict
from gafcast.daemon.web.comparison import Run, write_comparison


class ComparisonPage:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._runs = {candidate.label: Run(candidate.serving.window) for candidate in candidates}

    def keep(self, label: str, one: HeldOut, served: Served) -> None:
        self._runs[label].add(one.history, served.records)

    def write(self, evaluation: Evaluation, path: Path) -> None:
        for result in (*evaluation.models, *evaluation.baselines):
            self._runs.setdefault(result.label, Run()).scores = _row(evaluation, result)
        notes = [f"At t+1, on the same {evaluation.points:,} points."]
        for model in evaluation.models:
            notes.append(verdict(evaluation, model))
            if model.observations and (every := model.observations.explain_every) > 1:
                notes.append(f"It is explained every {every:,} steps (--explain-every).")
        write_comparison(path, self._runs, " ".join(notes))


def _row(evaluation: Evaluation, result: Result) -> dict[str, float | None]:
    overall, observed = result.overall, result.observations
    return {
        "MAE": float(overall["raw"]["mae"]),
        "RMSE": math.sqrt(overall["raw"]["mse"]),
        "CRPS": float(overall["raw"]["crps"]),
        "MASE": float(overall["mase"]),
        "MAE over last value's": evaluation.against_last_value(result),
        "Coverage": float(overall["coverage"]),
        "Strength": observed.o1.strength if observed else None,
        "Focus": observed.o1.focus if observed else None,
        "Steps to follow": observed.o2.steps if observed else None,
    }
