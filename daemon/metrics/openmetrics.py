"""Writes a replay as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`.

The file holds what a Prometheus would have scraped, had the trace been live. The format wants each
metric in one piece and each series in time order, so forecasts wait on disk until the end.
"""

import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.analyzer.problems.records import Inventory, Problem, ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.engine.scorecard import FORECAST, SCORE, tally
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics import selection
from gafcast.daemon.metrics.definitions import Group
from gafcast.daemon.metrics.exposition import Metric, label_text, lines
from gafcast.daemon.metrics.figures import figures_of
from gafcast.daemon.metrics.problems import problem_table
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.models.runtime.arrays import Ints, Records
from gafcast.models.runtime.compiled import compiled
from gafcast.models.runtime.durations import HOUR, MINUTE
from gafcast.models.runtime.stage import Stage

LOOKBACK = 5 * MINUTE  # Prometheus shows a value this long, so a slower series is repeated
LONGEST_REPEATED = HOUR  # of steps; repeating daily samples would make the file 288 times larger
PIECE_ROWS = 250_000  # in memory at a time: about 30 MB as numbers, and as much as text


class _Scores(Stage):
    """The engine keeps a series' accuracy after its last sample. This gives it after each."""

    state = ("latest", "scores")

    def __init__(self) -> None:
        self.latest, self.scores = np.zeros(0, FORECAST), np.zeros(0, SCORE)

    def follow(self, forecasts: Records, series_count: int) -> Records:
        if series_count > len(self.scores):
            self.grow(2 * series_count)
        after = np.empty(len(forecasts), SCORE)
        _follow(forecasts, self.latest, self.scores, after)
        return after


@compiled
def _follow(forecasts: Records, latest: Records, scores: Records, after: Records) -> None:
    for row, forecast in enumerate(forecasts):
        if not np.isnan(forecast.expected):
            tally(scores[forecast.series], latest[forecast.series], forecast.observed)
        latest[forecast.series], after[row] = forecast, scores[forecast.series]


class OpenMetricsFile(Observer):
    """Follows one shard. The file appears, whole, at `close`."""

    def __init__(self, path: Path, settings: ServingSettings) -> None:
        self._path, self._settings = Path(path), settings
        self._inventory = read_inventory(settings.inventory) if settings.inventory else {}
        if self._path.is_dir():
            raise InputError(f"{path} is a folder; name a file for the metrics")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._scratch = TemporaryDirectory(prefix=".openmetrics-", dir=self._path.parent)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self._folder = Path(self._scratch.name)
        self._scores = _Scores()
        self._waiting: list[pl.DataFrame] = []
        self._waiting_rows = 0
        self._lead_names: tuple[str, ...] = ()
        self._spooled: list[Path] = []
        self._events: list[Event] = []
        self._problems: list[Problem] = []
        self._has_problems = False  # as in a scrape, only beside a network stage
        self._written: dict[str, Metric] = {}

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._events += output.events
        records, names = output.forecasts.records, output.forecasts.names
        if len(records):
            scores = self._scores.follow(records, len(names))
            table = metrics.series_table(figures_of(records, scores))
            made, unknown = output.forecasts, np.full(len(records), np.nan)
            chances = made.chances[:, 0] if made.chances.size else unknown
            table = table.hstack(metrics.optional_columns(made.ahead, chances, unknown))
            self._lead_names = made.leads.names
            self._waiting.append(table.hstack(names[np.ascontiguousarray(records["series"])]))
            self._waiting_rows += len(records)
        if self._waiting_rows >= PIECE_ROWS:
            self._spool()

    def attach_problems(self, active: Sequence[ProblemUpdate]) -> None:
        self._has_problems = True

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._problems += (update.problem for update in updates)
        self._events += events

    def use_inventory(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        self._events += events
        self._scores.forget(series[series < len(self._scores.scores)])

    def close(self) -> None:
        if not self._folder.exists():
            return
        with self._scratch:
            self._spool()
            if self._spooled:
                self._write_metrics(pl.scan_parquet(self._spooled, glob=False))
            whole = self._folder / "whole"
            with whole.open("wb") as out:
                for name, metric in self._written.items():
                    out.write(metric.header(openmetrics=True))
                    with (self._folder / name).open("rb") as body:
                        shutil.copyfileobj(body, out)
                    (self._folder / name).unlink()
                out.write(b"# EOF\n")
            shutil.move(whole, self._path)

    def _spool(self) -> None:
        if self._waiting:
            self._spooled.append(self._folder / f"{len(self._spooled)}.parquet")
            pl.concat(self._waiting).write_parquet(self._spooled[-1], compression="lz4")
            self._waiting, self._waiting_rows = [], 0

    def _write_metrics(self, rows: pl.LazyFrame) -> None:
        scraped = _scraped(rows)
        fleet = scraped.group_by("kpi", "tick").agg(**metrics.FLEET_SUMS).sort("kpi", "tick")
        totals = fleet.collect(engine="streaming")
        kpis = totals.group_by("kpi").agg(size=pl.max("series"))
        largest = kpis.top_k(metrics.MOST_KPIS, by=["size", "kpi"])
        self._append(metrics.FLEET, totals.join(largest, "kpi", "semi").sort("kpi", "tick"))
        ticks = totals.select(pl.col("tick").unique().sort())

        series = scraped.group_by("station", "kpi").len().collect(engine="streaming")
        exported = self._exported(series)
        left_out = series.height - exported.height
        for piece in _pieces(exported, pl.col("len")):
            own = scraped.join(piece.lazy(), ["station", "kpi"], "semi")
            table = own.collect(engine="streaming").sort("station", "kpi", "tick", "time")
            # A window that restarts off its old grid can put two samples on one tick.
            last = pl.struct("station", "kpi", "tick").is_last_distinct()
            table = table.filter(last)
            self._append(metrics.SERIES, table)
            if self._lead_names:
                self._append(metrics.AHEAD, metrics.ahead_table(table, self._lead_names))

        page = self._settings.public_url or f"http://{self._settings.listen}"
        self._write_incidents(ticks, page)
        if self._has_problems:
            self._write_problems(ticks, page)
        stations = {*exported["station"], *(event.station for event in self._events)}
        named = {*exported["kpi"], *largest["kpi"], *(event.kpi for event in self._events)}
        constants = [
            metrics.station_table(sorted(stations - {FLEET}), self._inventory),
            (metrics.PATTERNS, metrics.pattern_table(stations, named, self._inventory)),
            (metrics.PAGE, pl.DataFrame({"page": [page]})),
            (metrics.STATIONS, pl.DataFrame({"count": [series["station"].n_unique()]})),
            (metrics.LEFT_OUT, pl.DataFrame({"count": [left_out]})),
        ]
        for group, table in constants:
            text = table.select(*group.values(), labels=label_text(group.labels))
            for piece in _pieces(text, pl.repeat(len(ticks), pl.len())):
                repeated = piece.join(ticks, how="cross", maintain_order="left_right")
                self._append_text(group, repeated)

    def _exported(self, series: pl.DataFrame) -> pl.DataFrame:
        """As in a scrape, except that an incident at any time keeps a series for all of it."""
        cap, watched = self._settings.metrics_cap, selection.watcher(self._settings.watch)
        if series.height > cap:
            ranks: dict[tuple[str, str], int] = {}
            for event in self._events:
                key, rank = (event.station, event.kpi), selection.SEVERITY_RANKS[event.severity]
                ranks[key] = min(rank, ranks.get(key, rank))
            ranked = [
                selection.WATCHED if watched(key[0]) else ranks.get(key, selection.ORDINARY)
                for key in series.select("station", "kpi").iter_rows()
            ]
            series = selection.within_cap(series.with_columns(rank=pl.Series(ranked)), cap)
        return series.sort("station", "kpi")

    def _write_incidents(self, ticks: pl.DataFrame, page: str) -> None:
        standing = _standing(metrics.incident_table(self._events, page), self._events, ticks)
        for group in (metrics.ACTIVE, metrics.SINCE):
            order = [*group.labels, "tick"]
            self._append(group, standing.unique(order).sort(order))
        order = [*metrics.OPEN.labels, "tick"]
        self._append(metrics.OPEN, standing.group_by(order).len("count").sort(order))
        affected = metrics.affected(standing).group_by("tick").agg(count=pl.n_unique("station"))
        self._append(
            metrics.AFFECTED, ticks.join(affected, "tick", "left").fill_null(0).sort("tick")
        )

    def _write_problems(self, ticks: pl.DataFrame, page: str) -> None:
        standing = _standing(problem_table(self._problems, page), self._problems, ticks)
        for group in (metrics.PROBLEM_ACTIVE, metrics.PROBLEM, metrics.PROBLEM_INFO):
            self._append(group, standing.sort(*group.labels, "tick"))
        counts = standing.group_by("severity", "tick").len("count")
        every = pl.DataFrame({"severity": ["critical", "warning"]}).join(ticks, how="cross")
        every = every.join(counts, ["severity", "tick"], "left").fill_null(0)
        self._append(metrics.PROBLEMS, every.sort("severity", "tick"))

    def _append(self, group: Group, table: pl.DataFrame) -> None:
        table = table.with_columns(group.values())
        self._append_text(group, table.with_columns(labels=label_text(group.labels)))

    def _append_text(self, group: Group, table: pl.DataFrame) -> None:
        table = table.with_columns(timestamp=pl.col("tick") / 1000)
        for metric in group.metrics:
            if body := lines(metric, table):
                self._written[metric.name] = metric
                with (self._folder / metric.name).open("ab") as out:
                    out.write(body)


def _scraped(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each row once for every `tick`, an imagined scrape, at which it was the newest."""
    sampled = pl.col("time") - pl.col("step")
    origin, step = rows.select(sampled.min(), pl.min("step")).collect().row(0)
    interval = step // math.ceil(step / LOOKBACK) if step <= LONGEST_REPEATED else step
    first = sampled + (origin - sampled) % interval
    until = pl.min_horizontal("time", first + LONGEST_REPEATED)
    return rows.with_columns(tick=pl.int_ranges(first, until, interval)).explode("tick")


def _pieces(table: pl.DataFrame, rows: pl.Expr) -> Iterator[pl.DataFrame]:
    """Runs of `table` that each stand for about PIECE_ROWS."""
    pieces = table.with_columns(_piece=rows.cast(pl.Int64).cum_sum() // PIECE_ROWS)
    yield from pieces.partition_by("_piece", include_key=False)


def _standing(
    table: pl.DataFrame, records: Sequence[Event | Problem], ticks: pl.DataFrame
) -> pl.DataFrame:
    """Each record's row of the table, at every tick until the next record with its id."""
    times = ticks["tick"]
    when = pl.Series([round(record.time.timestamp() * 1000) for record in records], dtype=pl.Int64)
    standing = (
        table.with_columns(
            first=times.search_sorted(when),
            closes=pl.Series([record.state == "close" for record in records], dtype=pl.Boolean),
        )
        .with_columns(until=pl.col("first").shift(-1).over("id").fill_null(len(times)))
        .filter(~pl.col("closes"), pl.col("until") > pl.col("first"))
        .with_columns(place=pl.int_ranges("first", "until"))
        .explode("place")
    )
    return standing.with_columns(tick=times.gather(standing["place"]))
