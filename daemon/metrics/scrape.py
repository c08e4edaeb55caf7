"""One scrape: the boards' views, as the text of /metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.shadow import error_ratios, verdict_on
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics import selection
from gafcast.daemon.metrics.definitions import Group
from gafcast.daemon.metrics.exposition import label_text, lines
from gafcast.daemon.metrics.snapshot import ENTRY, View

_NOTHING = View([], np.zeros(0, ENTRY), [], [], 0, 0)


def text(group: Group, table: pl.DataFrame) -> Iterator[bytes]:
    yield from _computed(group, table.with_columns(group.values()))


def counts(group: Group, counted: Mapping[Any, float]) -> Iterator[bytes]:
    """`counted` is by the group's labels: a tuple of them, or the only one."""
    rows = [(*(key if isinstance(key, tuple) else [key]), n) for key, n in counted.items()]
    schema = {**dict.fromkeys(group.labels, pl.String), "count": pl.Float64}
    return text(group, pl.DataFrame(rows, schema, orient="row"))


def scrape(
    views: Mapping[int, View],
    window: int,
    live: bool,
    cap: int,
    inventory: Inventory,
    page: str,
    others: Sequence[Event] = (),
) -> Iterator[bytes]:
    """`others` are the open incidents that belong to no partition."""
    tables = [_table(view, window, live) for view in views.values() or [_NOTHING]]
    series = pl.concat(tables)
    if len(tables) > 1:
        # When partitions are added, a series is in two of them until the old copy is evicted.
        newest = pl.col("time").arg_max()
        twice = series.select(pl.struct("station", "kpi").is_duplicated()).to_series()
        kept = series.filter(twice).group_by("station", "kpi").agg(pl.all().get(newest))
        series = pl.concat([series.filter(~twice), kept.select(series.columns)])
    exported = selection.within_cap(series, cap)
    incidents = _distinct([*(e for view in views.values() for e in view.incidents), *others])
    shown = selection.gravest(incidents, cap)
    stations = {*exported["station"], *(event.station for event in shown)}
    fleet = _fleet(series)
    kpis = {*exported["kpi"].unique(), *fleet["kpi"], *(event.kpi for event in shown)}

    yield from text(metrics.SERIES, exported.filter("current"))
    first = next(iter(views.values()), _NOTHING)  # all have the same settings and models
    if first.lead_names:
        ahead = metrics.ahead_table(exported.filter("current"), first.lead_names)
        yield from text(metrics.AHEAD, ahead)
    if first.shadow:
        verdict = verdict_on(np.concatenate([v.optional["compared"][:, 0] for v in views.values()]))
        labels = first.shadow.name, first.shadow.version, verdict.outcome
        yield from counts(metrics.SHADOW, {labels: 1})
        yield from counts(metrics.FLEET_SHADOW, {(): verdict.ratio} if verdict.ratio else {})
    yield from _computed(metrics.FLEET, fleet)
    yield from text(*metrics.station_table(sorted(stations - {FLEET}), inventory))
    yield from text(metrics.PATTERNS, metrics.pattern_table(stations, kpis, inventory))
    listed = metrics.incident_table(shown, page)
    yield from text(metrics.ACTIVE, listed)
    yield from text(metrics.SINCE, listed)

    affected = metrics.affected(metrics.incident_table(incidents, page))["station"]
    statuses = dict.fromkeys(("warming", "ready", "silent"), 0)
    yield from counts(metrics.OPEN, Counter((event.kind, event.severity) for event in incidents))
    yield from counts(metrics.AFFECTED, {(): affected.n_unique()})
    yield from counts(metrics.STATIONS, {(): series["station"].n_unique()})
    yield from counts(metrics.STATES, statuses | dict(series["status"].value_counts().iter_rows()))
    yield from counts(metrics.LEFT_OUT, {(): series.height - exported.height})
    yield from counts(metrics.INCIDENTS_LEFT_OUT, {(): len(incidents) - len(shown)})
    yield from counts(metrics.PAGE, {page: 1})
    times = {str(partition): _newest(view) for partition, view in views.items()}
    yield from counts(metrics.NEWEST, times)


def _computed(group: Group, table: pl.DataFrame) -> Iterator[bytes]:
    names = [metric.name for metric in group.metrics]
    table = table.select(*names, labels=label_text(group.labels))
    for metric in group.metrics:
        if body := lines(metric, table):
            yield from (metric.header(), body)


def _table(view: View, window: int, live: bool) -> pl.DataFrame:
    entries = view.entries
    rank = np.where(entries["lingers"] > view.clock, selection.RECOVERED, selection.ORDINARY)
    for event, series in zip(view.incidents, view.troubled, strict=True):
        if series is not None:
            rank[series] = min(rank[series], selection.SEVERITY_RANKS[event.severity])
    rank[entries["watched"]] = selection.WATCHED
    status = np.where(entries["silent"], 2, entries["latest"]["filled"] == window)
    optional, ratios = view.optional, np.full(len(entries), np.nan)
    if view.shadow:
        ratios = error_ratios(optional["compared"][:, 0])
    return (
        metrics.series_table(entries["latest"], entries["score"])
        .with_columns(
            *metrics.optional_columns(optional["ahead"], optional["chance"], ratios),
            station=pl.Series([key and key[0] for key in view.keys], dtype=pl.String),
            kpi=pl.Series([key and key[1] for key in view.keys], dtype=pl.String),
            current=view.current(live),
            rank=rank,
            status=pl.Series(["warming", "ready", "silent"]).gather(status),
        )
        .filter(pl.col("station").is_not_null())
    )


def _fleet(series: pl.DataFrame) -> pl.DataFrame:
    by_kpi = series.filter("current").group_by("kpi").agg(metrics.FLEET.values())
    return by_kpi.sort(-pl.col("gafcast_fleet_series").cast(int), "kpi").head(metrics.MOST_KPIS)


def _distinct(incidents: list[Event]) -> list[Event]:
    """Two partitions can hold incidents with the same labels: the fleet's, or a moved series'."""
    by_labels = {(e.station, e.kpi, e.kind, e.severity): e for e in incidents}
    return list(by_labels.values())


def _newest(view: View) -> float:
    """One station with its clock in the future must not hide a feed that has stopped."""
    latest = view.entries["latest"]
    times = (latest["time"] - latest["step"])[latest["filled"] > 0] / 1000
    past = times[times <= time.time() + latest["step"].max(initial=0) / 1000]
    return float((past if len(past) else times).max()) if len(times) else np.nan
