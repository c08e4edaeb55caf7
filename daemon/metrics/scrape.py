"""One scrape: each partition's view, as the text of /metrics."""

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
from gafcast.daemon.metrics.snapshot import ENTRY, MetricsSnapshot, View
from gafcast.models.runtime.arrays import Records

_NAMES = {"station": pl.String, "kpi": pl.String}
_NOTHING = View(pl.DataFrame(schema=_NAMES), np.zeros(0, ENTRY), [], [], 0, 0)
_HASH = pl.col("station").hash(1) ^ pl.col("kpi").hash(2)


class _Series:
    """Sums up one partition at a time, so that a large fleet is never copied whole."""

    def __init__(
        self, snapshots: Mapping[int, MetricsSnapshot], window: int, live: bool, cap: int
    ) -> None:
        self.example = _NOTHING
        self.incidents: list[Event] = []
        self.compared: list[Records] = []
        self.newest: dict[str, float] = {}
        self.statuses = Counter(dict.fromkeys(("warming", "ready", "silent"), 0))
        superseded, nothing = _superseded(snapshots), _table(_NOTHING, window, live)
        tables, sums, stations = [], [_sums(nothing)], [nothing["station"]]
        for partition, snapshot in snapshots.items():
            view = snapshot.view()
            table = _table(view, window, live)
            if superseded.height:
                table = table.join(superseded.filter(partition=partition), list(_NAMES), "anti")
            self.statuses.update(dict(table["status"].value_counts().iter_rows()))
            sums.append(_sums(table))
            stations.append(table["station"].unique())
            tables.append(table if self.statuses.total() <= cap else selection.notable(table))
            self.example, self.newest[str(partition)] = view, _newest(view)
            self.incidents += view.incidents
            self.compared += [view.optional["compared"][:, 0].copy()] if view.shadow else []
        self.stations = pl.concat(stations).n_unique()
        fleet = pl.concat(sums).group_by("kpi").sum()
        self.fleet = fleet.sort("series", "kpi", descending=[True, False]).head(metrics.MOST_KPIS)
        # A series that has moved meanwhile counts twice in this scrape's sums, but is listed once.
        once = pl.concat(tables or [nothing]).unique(list(_NAMES), keep="last", maintain_order=True)
        self.exported = selection.within_cap(once, cap, self.statuses.total())


def _sums(series: pl.DataFrame) -> pl.DataFrame:
    return series.lazy().filter("current").group_by("kpi").agg(**metrics.FLEET_SUMS).collect()


def _superseded(snapshots: Mapping[int, MetricsSnapshot]) -> pl.DataFrame:
    """The older copy of each series that is in two partitions, which stays until it is silent."""
    hashes = (one.names.drop_nulls().select(_HASH).to_numpy()[:, 0] for one in snapshots.values())
    ordered = np.sort(np.concatenate([np.zeros(0, np.uint64), *hashes]))
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    copies = [pl.DataFrame(schema=_NAMES | {"time": pl.Int64, "partition": pl.Int32})]
    if twice.is_empty():
        return copies[0]
    for partition, snapshot in snapshots.items():
        view = snapshot.view()
        own = view.names.with_columns(time=view.entries["latest"]["time"], partition=partition)
        copies.append(own.filter(_HASH.is_in(twice.implode())))
    by_time = pl.concat(copies).sort("time", maintain_order=True)
    return by_time.filter(~pl.struct(*_NAMES).is_last_distinct())


def text(group: Group, table: pl.DataFrame) -> Iterator[bytes]:
    table = table.select(*group.values(), labels=label_text(group.labels))
    for metric in group.metrics:
        if body := lines(metric, table):
            yield from (metric.header(), body)


def counts(group: Group, counted: Mapping[Any, float]) -> Iterator[bytes]:
    """`counted` is by the group's labels: a tuple of them, or the only one."""
    rows = [(*(key if isinstance(key, tuple) else [key]), n) for key, n in counted.items()]
    schema = {**dict.fromkeys(group.labels, pl.String), "count": pl.Float64}
    return text(group, pl.DataFrame(rows, schema, orient="row"))


def scrape(
    snapshots: Mapping[int, MetricsSnapshot],
    window: int,
    live: bool,
    cap: int,
    inventory: Inventory,
    page: str,
    others: Sequence[Event] = (),
) -> Iterator[bytes]:
    """`others` are the open incidents that belong to no partition."""
    series = _Series(snapshots, window, live, cap)
    fleet, exported = series.fleet, series.exported
    incidents = _distinct([*series.incidents, *others])
    shown = selection.top_incidents(incidents, cap)
    stations = {*exported["station"], *(event.station for event in shown)}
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
    yield from text(metrics.FLEET, fleet)
    yield from text(*metrics.station_table(sorted(stations - {FLEET}), inventory))
    yield from text(metrics.PATTERNS, metrics.pattern_table(stations, kpis, inventory))
    listed = metrics.incident_table(shown, page)
    yield from text(metrics.ACTIVE, listed)
    yield from text(metrics.SINCE, listed)

    affected = metrics.affected(metrics.incident_table(incidents, page))["station"]
    yield from counts(metrics.OPEN, Counter((event.kind, event.severity) for event in incidents))
    yield from counts(metrics.AFFECTED, {(): affected.n_unique()})
    yield from counts(metrics.STATIONS, {(): series.stations})
    yield from counts(metrics.STATES, series.statuses)
    yield from counts(metrics.LEFT_OUT, {(): series.statuses.total() - exported.height})
    yield from counts(metrics.INCIDENTS_LEFT_OUT, {(): len(incidents) - len(shown)})
    yield from counts(metrics.PAGE, {page: 1})
    yield from counts(metrics.NEWEST, series.newest)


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
        metrics.series_table(entries["latest"])
        .with_columns(
            *metrics.optional_columns(optional["ahead"], optional["chance"], ratios),
            *view.names,
            current=view.current(live),
            rank=rank,
            status=pl.Series(["warming", "ready", "silent"]).gather(status),
        )
        .filter(pl.col("station").is_not_null())
    )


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
