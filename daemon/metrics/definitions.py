"""The metrics that come from the engine's results, each defined once for /metrics and backfill.

A metric is an expression over a table of series or of incidents. Null leaves its line out.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine import summaries
from gafcast.daemon.engine.forecasts import AHEAD as FIGURES
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.metrics.exposition import Metric
from gafcast.models.runtime.arrays import Floats, Records

FEWEST_SCORED = 100  # forecasts; with fewer, a series' coverage is uncertain by over 3 points
MOST_RELATIVE_ERROR = 10  # either way, so that one nearly flat series cannot sway the fleet's mean
MOST_KPIS = 200  # with fleet metrics; a feed that puts ids in `kpi` must not flood Prometheus

_CHOSEN_BY = ("station", "kpi", "region", "site")  # the labels that the dashboards filter on
_SPECIAL = re.compile(r"[^\w /:,=-]")  # may mean something to Grafana, PromQL or a regex


class Group(NamedTuple):
    """Metrics with the same labels."""

    labels: tuple[str, ...]
    metrics: tuple[Metric, ...]

    def values(self) -> list[pl.Expr]:
        return [metric.value.alias(metric.name) for metric in self.metrics]


def _gauge(name: str, value: str | pl.Expr, meaning: str) -> Metric:
    expression = pl.col(value) if isinstance(value, str) else value
    return Metric(f"gafcast_{name}", "gauge", meaning, expression)


def _counter(name: str, meaning: str) -> Metric:
    return Metric(f"gafcast_{name}_total", "counter", meaning, pl.col("count"))


_judged = pl.col("scored") >= FEWEST_SCORED
_varies = _judged & (pl.col("recent_baseline_error") > 0)
_relative_error = pl.when(_varies).then(pl.col("recent_error") / pl.col("recent_baseline_error"))
_coverage = pl.when(_varies).then(pl.col("recent_coverage"))
_foreseen = pl.col("expected").is_not_null()

SERIES = Group(
    ("station", "kpi"),
    (
        _gauge("observed", "observed", "The newest sample."),
        _gauge("forecast", "forecast", "The forecast for one step after the newest sample."),
        _gauge("forecast_lower", "lower", "The lower bound of its 90% interval."),
        _gauge("forecast_upper", "upper", "The upper bound of its 90% interval."),
        _gauge("expected", "expected", "What had been forecast for the newest sample."),
        _gauge("expected_lower", "expected_lower", "The lower bound of that forecast."),
        _gauge("expected_upper", "expected_upper", "The upper bound of that forecast."),
        _gauge("correlation_strength", "strength", "Mean absolute SHAP-GAF correlation, 0 to 1."),
        _gauge("correlation_shift", "shift", "How far the correlation moved in one step."),
        _gauge("score", "score", "How unusual the latest sample was; 1 is the edge of normal."),
        _gauge("correlation_drift", "drift", "Departure from normal; 1 opens an incident."),
        _gauge("focus", "focus", "The effective number of samples that the forecast rests on."),
        _gauge(
            "relative_error",
            _relative_error.cast(pl.Float32),
            "Recent mean absolute error over that of repeating the last value.",
        ),
        _gauge(
            "coverage_ratio",
            _coverage.cast(pl.Float32),
            "The share of recent samples that fell within their interval.",
        ),
        _gauge("limit_chance_ratio", "chance", "The chance of crossing a --limit soon."),
        _gauge(
            "shadow_relative_error",
            "shadow_ratio",
            "The shadow's mean absolute error over that of the model in service.",
        ),
    ),
)

AHEAD = Group(
    ("station", "kpi", "ahead"),
    (
        _gauge("ahead", "forecast", "The forecast for this long after the newest sample."),
        _gauge("ahead_lower", "lower", "The lower bound of its 90% interval."),
        _gauge("ahead_upper", "upper", "The upper bound of its 90% interval."),
    ),
)

# Over every series with a current value, whether or not it is under the cap. Partitions' add up.
FLEET_SUMS = {
    "series": pl.len(),
    "foreseen": _foreseen.sum(),
    "observed": pl.col("observed").filter(_foreseen).sum(),
    "expected": pl.col("expected").sum(),
    "scored": _varies.sum(),
    "log_error": _relative_error.clip(1 / MOST_RELATIVE_ERROR, MOST_RELATIVE_ERROR).log().sum(),
    "coverage": _coverage.sum(),
}
_if_foreseen = pl.when(pl.col("foreseen") > 0)
_scored = pl.when(pl.col("scored") > 0).then("scored")
FLEET = Group(
    ("kpi",),
    (
        _gauge("fleet_series", "series", "Series with a current value."),
        _gauge(
            "fleet_observed",
            _if_foreseen.then("observed"),
            "The sum of the newest samples that had a forecast.",
        ),
        _gauge(
            "fleet_expected",
            _if_foreseen.then("expected"),
            "The sum of what had been forecast for them.",
        ),
        _gauge("fleet_scored_series", "scored", "Series that the next two are means of."),
        _gauge(
            "fleet_relative_error",
            (pl.col("log_error") / _scored).exp(),
            "The geometric mean of gafcast_relative_error. Under 1 beats the baseline.",
        ),
        _gauge(
            "fleet_coverage_ratio",
            pl.col("coverage") / _scored,
            "The mean of gafcast_coverage_ratio.",
        ),
    ),
)

_INCIDENT = ("station", "kpi", "kind", "severity")
ACTIVE = Group(_INCIDENT, (_gauge("event_active", pl.lit(1), "1 while an incident is open."),))
SINCE = Group(
    (*_INCIDENT, "id", "page"),
    (
        _gauge(
            "event_since_timestamp_seconds",
            "since",
            "When an open incident began. Its evidence is at PAGE/?event=ID.",
        ),
    ),
)
PROBLEM_ACTIVE = Group(
    ("id", "scope", "severity"),
    (_gauge("problem_active", pl.lit(1), "1 while a problem is open."),),
)
PROBLEM = Group(
    ("id",),
    (
        _gauge("problem_stations", "stations", "The stations that it affects, at its widest."),
        _gauge("problem_since_timestamp_seconds", "since", "When it began."),
    ),
)
PROBLEM_INFO = Group(
    ("id", "summary", "region", "site", "page"),
    (_gauge("problem_info", pl.lit(1), "What and where it is. Its page is PAGE/?problem=ID."),),
)
PROBLEMS = Group(("severity",), (_gauge("problems", "count", "Open problems."),))
OPEN = Group(("kind", "severity"), (_gauge("incidents", "count", "Open incidents."),))
AFFECTED = Group(
    (),
    (
        _gauge(
            "stations_affected", "count", "Stations that are silent or have a critical incident."
        ),
    ),
)
STATIONS = Group((), (_gauge("stations", "count", "Stations with a series."),))
STATION_INFO = _gauge("station_info", pl.lit(1), "A station, with its labels from the inventory.")
PATTERNS = Group(
    tuple(label + suffix for label in _CHOSEN_BY for suffix in ("", "_pattern")),
    (_gauge("pattern_info", pl.lit(1), "A name with special characters, and a regex for it."),),
)
PAGE = Group(("page",), (_gauge("page_info", pl.lit(1), "Where this daemon's page is."),))

SAMPLES = Group((), (_counter("samples", "Samples accepted."),))
EVENTS = Group(("kind",), (_counter("events", "Events: an incident opened, changed or closed."),))
FORECASTS = Group(("status",), (_counter("forecasts", "Forecasts made."),))
EXPLAINED = Group(
    (), (_gauge("explained_ratio", "count", "The share of ready forecasts that were explained."),)
)
STATES = Group(("status",), (_gauge("series", "count", "Series, by their status."),))
LEFT_OUT = Group(
    (), (_gauge("series_left_out", "count", "Series with no metrics of their own, for the cap."),)
)
INCIDENTS_LEFT_OUT = Group(
    (), (_gauge("incidents_left_out", "count", "Open incidents with no gafcast_event_active."),)
)
NEWEST = Group(
    ("partition",),
    (_gauge("last_sample_timestamp_seconds", "count", "The time of the newest sample."),),
)
STEP = Group((), (_gauge("step_seconds", "count", "The time between samples."),))
MODEL = Group(
    ("model", "digest", "window", "explain_every"),
    (_gauge("model_info", pl.lit(1), "The model in service."),),
)
SHADOW = Group(
    ("model", "digest", "outcome"),
    (_gauge("shadow_info", pl.lit(1), "The shadow, and whether it is better, worse or even."),),
)
FLEET_SHADOW = Group(
    (),
    (
        _gauge(
            "fleet_shadow_relative_error",
            "count",
            "The geometric mean of gafcast_shadow_relative_error. Under 1, the shadow is better.",
        ),
    ),
)


def affected(incidents: pl.DataFrame) -> pl.DataFrame:
    """Those that `AFFECTED` counts. Warnings are too common in a healthy fleet to be among them."""
    urgent = (pl.col("severity") == "critical") | (pl.col("kind") == "silent")
    return incidents.filter(urgent, pl.col("station") != summaries.FLEET)


def series_table(figures: Records) -> pl.DataFrame:
    """What `SERIES` and `FLEET_SUMS` read, from a FIGURES record for each row."""
    return pl.DataFrame(
        pl.Series(name, np.ascontiguousarray(figures[name]), nan_to_null=True)
        for name in figures.dtype.names or ()
    )


def optional_columns(ahead: Floats, chance: Floats, shadow_ratio: Floats) -> list[pl.Series]:
    """The rest of what `SERIES` and `AHEAD` read. `ahead` is [rows, durations, 3]."""
    figures = {"chance": chance, "shadow_ratio": shadow_ratio.astype(np.float32)}
    for at in range(ahead.shape[1]):
        figures |= {f"{name} {at}": ahead[:, at, n] for n, name in enumerate(FIGURES)}
    return [pl.Series(name, column, nan_to_null=True) for name, column in figures.items()]


def ahead_table(series: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """What `AHEAD` reads: the rows of `series` again for each of these lead times."""
    return pl.concat(
        series.select(
            pl.col("station", "kpi", "^tick$"),
            *(pl.col(f"{figure} {at}").alias(figure) for figure in FIGURES),
            ahead=pl.lit(name),
        )
        for at, name in enumerate(names)
    )


def incident_table(events: Sequence[Event], page: str) -> pl.DataFrame:
    """What `ACTIVE` and `SINCE` read."""
    names = (*_INCIDENT, "id")
    return pl.DataFrame(
        {name: [getattr(event, name) for event in events] for name in names},
        schema=dict.fromkeys(names, pl.String),
    ).with_columns(
        since=pl.Series([event.since.timestamp() for event in events], dtype=pl.Float64),
        page=pl.lit(page),
    )


def station_table(stations: Iterable[str], inventory: Inventory) -> tuple[Group, pl.DataFrame]:
    """Every station has a row, so that a join with it loses none that the inventory lacks."""
    rows = [{"station": station, **inventory.get(station, {})} for station in stations]
    labels = tuple(dict.fromkeys(["station", *(label for row in rows for label in row)]))
    return Group(labels, (STATION_INFO,)), pl.DataFrame(rows, dict.fromkeys(labels, pl.String))


def pattern_table(
    stations: Iterable[str], kpis: Iterable[str], inventory: Inventory
) -> pl.DataFrame:
    """What `PATTERNS` reads: a row for each name that cannot stand for itself in a query.

    Each of Grafana's formats leaves some character unescaped, and PromQL cannot replace one
    throughout a label. So the dashboards take the escaped names from here.
    """
    names = {("kpi", kpi) for kpi in kpis}
    for station in stations:
        names.add(("station", station))
        names.update(pair for pair in inventory.get(station, {}).items() if pair[0] in _CHOSEN_BY)
    rows = [
        {label: name, f"{label}_pattern": _SPECIAL.sub(lambda c: rf"\x{{{ord(c[0]):x}}}", name)}
        for label, name in sorted(pair for pair in names if _SPECIAL.search(pair[1]))
    ]
    return pl.DataFrame(rows, dict.fromkeys(PATTERNS.labels, pl.String))
