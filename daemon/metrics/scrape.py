"""One scrape: each partition's view, as the text of /metrics."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from gafcast.models.runtime.arrays import Records

_NOTHING = View([], np.zeros(0, ENTRY), [], [], 0, 0)
# What is kept of a series that has no metrics of its own.
_TOTALLED = {"station", "kpi", "time", "current", "status"} | {
    column for value in metrics.FLEET.values() for column in value.meta.root_names()
}


class _Series:
    """Takes one partition's view at a time, so that a large fleet is never copied whole."""

    def __init__(
        self, views: Iterable[tuple[int, View]], window: int, live: bool, cap: int
    ) -> None:
        self.example = _NOTHING
        self.incidents: list[Event] = []
        self.compared: list[Records] = []
        self.newest: dict[str, float] = {}
        totals, details, count = [], [], 0
        for partition, view in views:
            table = _table(view, window, live)
            count += table.height
            totals.append(table.select(sorted(_TOTALLED)))
            details.append(table if count <= cap else selection.notable(table))
            self.example, self.newest[str(partition)] = view, _newest(view)
            self.incidents += view.incidents
            self.compared += [view.optional["compared"][:, 0].copy()] if view.shadow else []
        empty = [] if totals else [_table(_NOTHING, window, live)]
        self.totals, detail = _once(totals or empty), _once(details or empty)
        self.exported = selection.within_cap(detail, cap, count)


def _once(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """A series can be in two partitions until the older copy falls silent. The newer counts."""
    series = pl.concat(tables, rechunk=False)
    names = pl.col("station").hash(1) ^ pl.col("kpi").hash(2)
    if len(tables) > 1 and series.select(names.n_unique()).item() < series.height:
        return series.sort("time", maintain_order=True).unique(["station", "kpi"], keep="last")
    return series


def text(group: Group, table: pl.DataFrame) -> Iterator[bytes]:
    yield from _computed(group, table.with_columns(group.values()))


def counts(group: Group, counted: Mapping[Any, float]) -> Iterator[bytes]:
    """`counted` is by the group's labels: a tuple of them, or the only one."""
    rows = [(*(key if isinstance(key, tuple) else [key]), n) for key, n in counted.items()]
    schema = {**dict.fromkeys(group.labels, pl.String), "count": pl.Float64}
    return text(group, pl.DataFrame(rows, schema, orient="row"))


def scrape(
    views: Iterable[tuple[int, View]],
    window: int,
    live: bool,
    cap: int,
    inventory: Inventory,
    page: str,
    others: Sequence[Event] = (),
) -> Iterator[bytes]:
    """`others` are the open incidents that belong to no partition."""
    series = _Series(views, window, live, cap)
    everyone, exported = series.totals, series.exported
    incidents = _distinct([*series.incidents, *others])
    shown = selection.top_incidents(incidents, cap)
    stations = {*exported["station"], *(event.station for event in shown)}
    fleet = _fleet(everyone)
    kpis = {*exported["kpi"].unique(), *fleet["kpi"], *(event.kpi for event in shown)}

    yield from text(metrics.SERIES, exported.filter("current"))
    first = series.example  # all have the same settings and models
    if first.lead_names:
        ahead = metrics.ahead_table(exported.filter("current"), first.lead_names)
        yield from text(metrics.AHEAD, ahead)
    if first.shadow:
        verdict = verdict_on(np.concatenate(series.compared))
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
    yield from counts(metrics.STATIONS, {(): everyone["station"].n_unique()})
    yield from counts(
        metrics.STATES, statuses | dict(everyone["status"].value_counts().iter_rows())
    )
    yield from counts(metrics.LEFT_OUT, {(): everyone.height - exported.height})
    yield from counts(metrics.INCIDENTS_LEFT_OUT, {(): len(incidents) - len(shown)})
    yield from counts(metrics.PAGE, {page: 1})
    yield from counts(metrics.NEWEST, series.newest)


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
