"""The fleet table: a row for each series, from an engine's own arrays, and the state it is in."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast.analyzer.kinds import KINDS
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.web.incidents import RANKS
from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import MINUTE, WEEK

SPARK_POINTS = 60  # about two pixels each
FEWEST_SCORED = 20  # forecasts; a ratio of fewer errors is mostly chance
SPARE_STEPS = 3  # on top of two of its usual gaps, before a series' value is too old to go by
LEAST_PATIENCE = 30 * MINUTE  # twice the usual time between a collector's deliveries
LASTING_LOSS = 0.5  # of its level; a series that settled with less lost is called normal again
LASTING_LOSS_MEMORY = WEEK

# A series is in the first of these that holds.
State: TypeAlias = Literal[
    "incident", "maintenance", "no_data", "no_values", "new_normal", "warming", "normal"
]
Order: TypeAlias = Literal[
    "worst",
    "station",
    "incidents",
    "error_ratio",
    "strength",
    "drift",
    "observed",
    "score",
    "chance",
    "shadow_ratio",
    "shadow_gain",
]

_LATEST = (
    *("observed", "usual", "expected", "expected_lower", "expected_upper"),
    *("forecast", "lower", "upper", "score", "drift"),
)
_READING = ("strength", "shift", "focus")
_SHADOW = (
    "served_error",
    "shadow_error",
    "shadow_ratio",
    "shadow_gain",
    "shadow_strength",
    "shadow_focus",
)
FIGURES = (*_LATEST, *_READING, *_SHADOW, "error_ratio", "coverage", "chance")

_KEY = "station", "kpi"


def series_table(
    view: EngineView,
    series: Ints | slice = slice(None),
    figures: Iterable[str] = FIGURES,
    recent: bool = True,
) -> pl.DataFrame:
    """A copy, for which the caller holds the shard's lock. Scores are of a day, or of all time."""
    names = view.names()

    def own(array: NDArray[Any]) -> NDArray[Any]:
        return array[: len(names)][series]

    latest, scores, deliveries = own(view.latest), own(view.scores), own(view.deliveries)
    filled, steps = own(view.filled).copy(), own(view.steps).copy()
    scored = np.where(scores["scored"] >= FEWEST_SCORED, scores["scored"], np.nan)

    def error_ratio() -> Floats:
        prefix = "recent_" if recent else ""
        error, baseline = scores[f"{prefix}error"], scores[f"{prefix}baseline_error"]
        ratios: Floats = error / np.where((baseline > 0) & (scored > 0), baseline, np.nan)
        return ratios

    def coverage() -> Floats:
        share = scores["recent_coverage"] if recent else scores["covered"] / scored
        return np.where(scored > 0, share, np.nan)

    numbers = own(np.arange(len(names)))
    compared = cache(lambda: _compared(view, numbers))

    def figure(name: str) -> Floats:
        if name in _SHADOW:
            return compared()[name]
        if name in ("error_ratio", "coverage"):
            return error_ratio() if name == "error_ratio" else coverage()
        if name == "chance":
            return view.chance(numbers)
        record = latest["reading"] if name in _READING else latest
        return np.where(filled > 0, record[name], np.nan)

    gaps = np.maximum(deliveries["normal_gap"], steps)
    columns = {
        "series": numbers,
        "filled": filled,
        "step": steps,
        "time": own(view.newest).copy(),
        "kpi_kind": pl.Series(KINDS, dtype=pl.Enum(KINDS)).gather(
            np.ascontiguousarray(latest["kind"])
        ),
        "delivered": deliveries["newest"].copy(),
        "patience": np.maximum(SPARE_STEPS * steps + 2 * gaps, LEAST_PATIENCE),
        **{name: figure(name) for name in dict.fromkeys(("observed", *figures))},
    }
    status = _first_of(
        {"empty": pl.col("filled") == 0, "warming": pl.col("filled") < view.window}, "ready"
    )
    table = names[series].hstack(pl.DataFrame(columns, nan_to_null=True))
    if len(view) < len(names):
        table = table.drop_nulls("station")
    return table.with_columns(
        status=status,
        **{name: pl.when(pl.col("filled") > 0).then(name) for name in ("time", "kpi_kind")},
    )


def with_states(
    table: pl.DataFrame, incidents: pl.DataFrame, muted: pl.DataFrame, now: int
) -> pl.DataFrame:
    """Adds each series' `state`, the incident behind it, and its count of warnings or worse.

    `incidents` and `muted` are each an `incident_table`.
    """
    if len(table) < len(incidents):  # in a storm, a few rows need only their own
        incidents = incidents.filter(pl.col("station").is_in(table["station"].implode()))
    known = _by_series(incidents, muted, now)
    table = table.join(known, _KEY, "left").with_columns(pl.col("rank", "incidents").fill_null(0))
    observed, time, delivered = pl.col("observed"), pl.col("time"), pl.col("delivered")
    still_off = (observed - pl.col("settled_at")).abs() < (observed - pl.col("was")).abs()
    table = table.with_columns(
        overdue=now - pl.max_horizontal(time, delivered) > pl.col("patience")
    )
    conditions: dict[State, pl.Expr] = {
        "incident": pl.col("rank") > RANKS["info"],
        "maintenance": pl.col("muted_kind").is_not_null(),
        "no_data": pl.col("overdue"),
        "no_values": time.is_null() | (delivered - time >= SPARE_STEPS * pl.col("step")),
        "new_normal": still_off,
        "warming": pl.col("status") == "warming",
    }
    state = pl.col("state")
    # What is unknown or unusual ranks between a warning and an incident for information.
    concern = pl.when(state.is_in(["incident", "warming", "normal"])).then("rank").otherwise(1.5)
    return (
        table.with_columns(state=_first_of(conditions, "normal"))
        .with_columns(
            pl.when(state == "new_normal").then(pl.col("settled_incident", "settled_size")),
            concern=concern,
        )
        .drop("delivered", "patience", "settled_at", "was")
    )


def order_keys(order: Order) -> tuple[str, ...]:
    """The columns that decide it, the largest first. Names break ties."""
    if order == "worst":
        return "concern", "incidents", "error_ratio"
    return () if order == "station" else (order,)


def first(table: pl.DataFrame, order: Order, count: int) -> pl.DataFrame:
    """The exact matches of a search come before any other."""
    by = [name for name in ("exactness", *order_keys(order)) if name in table.columns]
    descending = [True] * len(by) + [False, False]
    ordered = table.lazy().sort(*by, *_KEY, descending=descending, nulls_last=True)
    return ordered.head(count).collect()


def sparks(view: EngineView, series: Ints) -> list[list[int | None]]:
    """Each window as a few whole numbers from 0 to 99, with None where it has yet to fill."""
    length = view.window
    starts = np.unique(np.linspace(0, length, SPARK_POINTS, endpoint=False).astype(np.intp))
    sizes = np.diff(starts, append=length)
    means = np.add.reduceat(view.windows(series), starts, axis=1) / sizes
    low, high = means.min(1, initial=0, keepdims=True), means.max(1, initial=0, keepdims=True)
    heights = np.round(99 * (means - low) / np.where(high > low, high - low, 1)).astype(int)
    unfilled = starts + sizes <= length - view.filled[series, None]
    listed: list[list[int | None]] = np.ma.array(heights, mask=unfilled).tolist()
    return listed


def _compared(view: EngineView, series: Ints) -> dict[str, Floats]:
    if view.shadow is None:
        return dict.fromkeys(_SHADOW, np.full(len(series), np.nan))
    compared = view.compared(series)
    weight = np.where(compared["scored"] >= FEWEST_SCORED, compared["weight"], np.nan)
    served, own = compared["served_error"] / weight, compared["error"] / weight
    ratio, reading = own / np.where(served > 0, served, np.nan), compared["latest"]["reading"]
    readings = (
        np.where(reading["explained"], reading[name], np.nan) for name in ("strength", "focus")
    )
    return dict(zip(_SHADOW, (served, own, ratio, 1 - ratio, *readings), strict=True))


def _by_series(incidents: pl.DataFrame, muted: pl.DataFrame, now: int) -> pl.DataFrame:
    def last(table: pl.DataFrame, by: str, *columns: str, **renamed: str) -> pl.DataFrame:
        return table.sort(by).unique(_KEY, keep="last").select(*_KEY, *columns, **renamed)

    incidents = incidents.filter(of_fleet=False)  # a station too may be named "*"
    traffic = incidents.filter(pl.col("kind").is_in(["outage", "drop", "surge"]))
    traffic = traffic.join(traffic.filter(reason="new_normal"), _KEY, "semi")
    settled = last(traffic, "time", "id", "reason", "time", "rank", "size", "observed", "expected")
    settled = settled.filter(
        pl.col("reason") == "new_normal",
        pl.col("rank") > RANKS["info"],
        pl.col("time") * 1000 > now - LASTING_LOSS_MEMORY,
        (pl.col("size") <= -LASTING_LOSS) | (pl.col("rank") == RANKS["critical"]),
    ).select(
        *_KEY, settled_incident="id", settled_size="size", settled_at="observed", was="expected"
    )
    known = incidents.filter(pl.col("rank") > RANKS["info"]).group_by(_KEY).len("incidents")
    for more in (
        last(incidents.filter("open"), "rank", "kind", "severity", "rank", incident="id"),
        last(muted.filter(pl.col("rank") > RANKS["info"]), "rank", muted_kind="kind"),
        settled,
    ):
        known = known.join(more, _KEY, "full", coalesce=True)
    return known


def _first_of(conditions: dict[Any, pl.Expr], otherwise: str) -> pl.Expr:
    names = pl.Enum([*conditions, otherwise])
    chosen = pl.lit(otherwise, names)
    for name, condition in reversed(conditions.items()):
        chosen = pl.when(condition).then(pl.lit(name, names)).otherwise(chosen)
    return chosen
