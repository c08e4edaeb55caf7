"""What a replay came to: the content of `summary.json`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from gafcast.analyzer.kinds import KINDS
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.shadow import verdict_on
from gafcast.daemon.playback.runner import Runner


def summarise(runner: Runner, unread: Mapping[str, int]) -> dict[str, Any]:
    """`unread` counts the values that never became samples."""
    engine, rejected = runner.shard.engine, runner.rejected()
    names = engine.view.names()
    scores = names.hstack(pl.DataFrame(engine.view.scores[: len(names)]))
    error, baseline, scored = pl.col("error"), pl.col("baseline_error"), pl.col("scored")
    accuracy = scores.select(
        "station",
        "kpi",
        "forecasts",
        scored,
        mae=_ratio(error, scored),
        last_value_mae=_ratio(baseline, scored),
        relative_mae=_ratio(error, baseline),
        coverage=_ratio(pl.col("covered"), scored),
    )
    # A geometric mean, since the series' units differ.
    overall = scores.select(
        relative_mae=_ratio(error, baseline).filter(error > 0).log().mean().exp(),
        coverage=_ratio(pl.col("covered").sum(), scored.sum()),
    )
    return {
        "samples": int(runner.statuses.sum()) - rejected.total(),
        "rejected": dict(sorted((Counter(unread) + rejected).items())),
        "series": len(engine.view),
        "model": engine.view.model_name,
        **_shadow(engine),
        "kinds": _kinds(engine),
        "problems": dict(sorted(runner.problems().items())),
        "incidents": dict(sorted(runner.opened.items())),
        "overall": overall.row(0, named=True),
        "accuracy": accuracy.to_dicts(),
    }


def _kinds(engine: Engine) -> dict[str, dict[str, int]]:
    """For each KPI, how many of its series were taken for each kind."""
    names, kinds = engine.view.names(), dict[str, dict[str, int]]()
    taken = names.select("kpi", kind=engine.view.latest["kind"][: len(names)]).drop_nulls()
    for kpi, kind, count in taken.group_by("kpi", "kind").len().sort("kpi", "kind").iter_rows():
        kinds.setdefault(kpi, {})[KINDS[kind]] = count
    return kinds


def _shadow(engine: Engine) -> dict[str, Any]:
    if (model := engine.view.shadow) is None:
        return {}
    verdict = verdict_on(engine.view.compared())
    found = {"relative_mae": verdict.ratio, "outcome": verdict.outcome, "verdict": verdict.sentence}
    return {"shadow": {"model": model.name, "model_version": model.version, **found}}


def _ratio(above: pl.Expr, below: pl.Expr) -> pl.Expr:
    return pl.when(below > 0).then(above / below)
