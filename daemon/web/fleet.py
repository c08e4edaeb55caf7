"""The fleet table: a row for each series, from an engine's own arrays."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web.incidents import RANKS
from gafcast.models.runtime.arrays import Ints

SPARK_POINTS = 60  # about two pixels each
FEWEST_SCORED = 20  # forecasts; a ratio of fewer errors is mostly chance

# What `sort` may name, and the columns that decide it. The largest come first, except for names.
ORDERS = {
    "worst": ("rank", "incidents", "error_ratio"),
    "station": (),
    **{name: (name,) for name in ("incidents", "error_ratio", "strength", "drift", "observed")},
}
_LATEST = ("observed", "expected", "expected_lower", "expected_upper", "forecast", "lower", "upper")


def series_table(
    engine: Engine, series: Ints | slice = slice(None), recent: bool = True
) -> pl.DataFrame:
    """A copy, for which the caller holds the shard's lock. Scores are of a day, or of all time."""
    names = engine.view.names()
    card = engine.view
    latest, scores = card.latest[: len(names)][series], card.scores[: len(names)][series]
    scored = np.where(scores["scored"] >= FEWEST_SCORED, scores["scored"], np.nan)
    prefix = "recent_" if recent else ""
    error, baseline = scores[f"{prefix}error"], scores[f"{prefix}baseline_error"]
    coverage = scores["recent_coverage"] if recent else scores["covered"] / scored
    figures = {
        **{name: latest[name] for name in (*_LATEST, "drift")},
        **{name: latest["reading"][name] for name in ("strength", "shift", "focus")},
        "error_ratio": error / np.where((baseline > 0) & (scored > 0), baseline, np.nan),
        "coverage": np.where(scored > 0, coverage, np.nan),
    }
    begun = latest["filled"] > 0
    columns = {
        "series": np.arange(len(names))[series],
        "filled": latest["filled"].copy(),
        "step": latest["step"].copy(),
        "time": latest["time"] - latest["step"],
        **{name: np.where(begun, values, np.nan) for name, values in figures.items()},
    }
    filled = pl.col("filled")
    status = (
        pl.when(filled == engine.settings.window)
        .then(pl.lit("ready"))
        .when(filled > 0)
        .then(pl.lit("warming"))
        .otherwise(pl.lit("empty"))
    )
    return (
        names[series]
        .hstack(pl.DataFrame(columns, nan_to_null=True))
        .with_columns(status=status, time=pl.when(filled > 0).then("time"))
        .filter(pl.col("station").is_not_null())
    )


def with_incidents(table: pl.DataFrame, events: Iterable[Event]) -> pl.DataFrame:
    """Adds each series' worst open incident, and how many it has had of warning or worse."""
    events = list(events)
    listed = pl.DataFrame(
        {
            "station": [event.station for event in events],
            "kpi": [event.kpi for event in events],
            "incident": [event.id for event in events],
            "kind": [event.kind for event in events],
            "severity": [event.severity for event in events],
            "open": [event.state != "close" for event in events],
        },
        dict.fromkeys(("station", "kpi", "incident", "kind", "severity"), pl.String())
        | {"open": pl.Boolean()},
    ).with_columns(rank=pl.col("severity").replace_strict(RANKS, return_dtype=pl.Int64))
    key = "station", "kpi"
    worst = listed.filter("open").drop("open").sort("rank").unique(key, keep="last")
    counts = listed.filter(pl.col("rank") > RANKS["info"]).group_by(key).len("incidents")
    joined = table.join(worst, key, "left").join(counts, key, "left")
    return joined.with_columns(pl.col("rank", "incidents").fill_null(0))


def first(table: pl.DataFrame, order: str, count: int) -> pl.DataFrame:
    by = ORDERS[order]
    descending = [True] * len(by) + [False, False]
    ordered = table.lazy().sort(*by, "station", "kpi", descending=descending, nulls_last=True)
    return ordered.head(count).collect()


def sparks(engine: Engine, series: Ints) -> list[list[int | None]]:
    """Each window as a few whole numbers from 0 to 99, with None where it has yet to fill."""
    length = engine.settings.window
    starts = np.unique(np.linspace(0, length, SPARK_POINTS, endpoint=False).astype(np.intp))
    sizes = np.diff(starts, append=length)
    means = np.add.reduceat(engine.view.windows(series), starts, axis=1) / sizes
    low, high = means.min(1, initial=0, keepdims=True), means.max(1, initial=0, keepdims=True)
    heights = np.round(99 * (means - low) / np.where(high > low, high - low, 1)).astype(int)
    unfilled = starts + sizes <= length - engine.view.filled[series, None]
    listed: list[list[int | None]] = np.ma.array(heights, mask=unfilled).tolist()
    return listed
