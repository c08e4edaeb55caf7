"""The API's answers about this worker's own series. Each holds a shard's lock only to copy."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import get_args

import numpy as np
import polars as pl

from gafcast.analyzer.detect.notices import Kind
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.shadow import Verdict, verdict_on
from gafcast.daemon.metrics.definitions import MOST_RELATIVE_ERROR
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.web import evidence, fleet, shadow
from gafcast.daemon.web.encoding import Answer
from gafcast.daemon.web.incidents import incident_table, priority
from gafcast.daemon.web.outlook import outlook
from gafcast.daemon.web.page.feed_clock import wall_time
from gafcast.daemon.web.page.memory import Memory
from gafcast.daemon.web.page.queries import (
    FleetQuery,
)
from gafcast.daemon.web.timeline import Timeline, window_entries
from gafcast.models.runtime.arrays import Ints

MOST_CORRELATIONS = 500_000  # in one answer: 3 MB of JSON, and over three days at the defaults


class LocalSeries:
    def __init__(self, memory: Memory, status: Status) -> None:
        self._memory, self._status = memory, status
        self._version = version("gafcast")
        self._no_shard = Shard(0, Engine(EngineSettings.of()))  # gives an empty table its columns

    def status(self) -> Answer:
        memory, shards = self._memory, self._memory.shards
        table = self._table(dict.fromkeys(shards, slice(None)), ("error_ratio", "coverage"))
        scored = table.select("error_ratio", "coverage").drop_nulls()
        logs = scored["error_ratio"].clip(1 / MOST_RELATIVE_ERROR, MOST_RELATIVE_ERROR).log()
        ready, why = self._status.readiness()
        archives = memory.archives
        return {
            "version": self._version,
            "kinds": get_args(Kind),
            "models": sorted({shard.engine.view.model_name for shard in shards}),
            "limited": any(shard.engine.settings.limit for shard in shards),
            "shadow": self._shadow(),
            "time": wall_time() if self._status.live else None,
            "newest": table["time"].max(),
            "series": len(table),
            "ready": (table["status"] == "ready").sum(),
            "overdue": table["overdue"].sum(),
            "states": dict(table["state"].value_counts().rows()),
            "scored": len(scored),
            "error_ratio": math.exp(logs.sum() / len(scored)) if len(scored) else None,
            "coverage": scored["coverage"].mean(),
            "open": memory.incidents.open_by_severity(),
            "problems": Counter(one.overview().severity for one in memory.problems.open()),
            "grouping": memory.problems.grouping,
            "faults": [] if ready else [why],
            "lag": self._status.lag_records,
            "partitions": sorted(shard.partition for shard in shards),
            "partition_count": self._status.partition_count,
            "evidence_fault": next(filter(None, (one.fault for one in archives)), None),
            "evidence_lost": sum(one.lost for one in archives),
        }

    def fleet(self, query: FleetQuery, start: int) -> Answer:
        """Ranks all series by a few columns, and reads the others only for those shown."""
        shards = self._memory.shards
        figures = set(fleet.order_keys(query.sort)).intersection(fleet.FIGURES)
        table = self._table(dict.fromkeys(shards, slice(None)), figures)
        if query.state:
            table = table.filter(state=query.state)
        table = self._memory.searched(table, query.q, "kpi")
        chosen = fleet.first(table, query.sort, query.stop)[start:]
        series = {
            shard: chosen.filter(shard=shard.partition)["series"].to_numpy() for shard in shards
        }
        # Joined by name as well, since a series may have left meanwhile and its number been reused.
        keys = "shard", "series", "station", "kpi"
        whole = self._table(series, fleet.FIGURES, with_sparks=True)
        shown = chosen.select(*keys, "exactness").join(whole, keys, maintain_order="left")
        rows = shown.drop("shard", "series").to_dicts()
        for row in rows:
            row["labels"] = self._memory.labels_of(row["station"])
        return {"total": len(table), "rows": rows}

    def series(self, station: str, kpi: str | None) -> Answer | None:
        """Without a KPI, the station's worst."""
        found: dict[Shard, Ints | slice] = {}
        for shard in self._memory.shards:
            with shard.lock:
                names = shard.engine.view.names()
            found[shard] = (names["station"] == station).arg_true().to_numpy()
        # After a repartition, a series' old self lingers in another shard for a while.
        table = self._table(found, fleet.FIGURES).filter(station=station)
        table = table.sort("time").unique("kpi", keep="last")
        rows = fleet.first(table, "worst", len(table)).to_dicts()
        row = next((row for row in rows if kpi in (None, row["kpi"])), None)
        if row is None:
            return None
        partition, series = row.pop("shard"), row.pop("series")
        shard = next(shard for shard in found if shard.partition == partition)
        with shard.lock:
            view = shard.engine.view
            if view.keys[series] != (station, row["kpi"]):
                return None
            explanation = shard.engine.explain(series)
            remembered = window_entries(view, np.array([series]))
            coming = outlook(view, shard.engine.settings, series)
        kept = self._memory.history.read(shard, series)
        step, shadowed = row["step"] or 1, None
        if (shadows := self._memory.shadow_history.read(shard, series)) is not None:
            shadowed = Timeline.of([shadows], step, view.window)
        entries = kept if kept is not None and len(kept) >= len(remembered) else remembered
        overviews, listed = self._memory.incidents.listed()
        incidents = (
            overviews[at]
            for at in listed.filter(station=station, kpi=row["kpi"], of_fleet=False)["place"]
        )
        return {
            "latest": row,
            **coming,
            "kpis": sorted(other["kpi"] for other in rows),
            "severities": {other["kpi"]: other["severity"] for other in rows if other["severity"]},
            "labels": self._memory.labels_of(station),
            "history": kept is not None,
            "timeline": Timeline.of([entries], step, view.window),
            "shadow_timeline": shadowed,
            "incidents": sorted(incidents, key=priority, reverse=True),
            "explanation": explanation and evidence.explanation_fields(explanation),
        }

    def correlation(self, station: str, kpi: str | None) -> Answer | None:
        if (found := self.series(station, kpi)) is None:
            return None
        timeline: Timeline = found["timeline"]
        rows = np.flatnonzero(np.isfinite(timeline.entries["cos_loading"]))
        rows = rows[-(MOST_CORRELATIONS // timeline.window) :]
        return {
            "kpi": found["latest"]["kpi"],
            "time": timeline.entries["time"][rows] + timeline.step,
            "correlation": timeline.correlation(rows).astype(np.float64).round(4),
        }

    def _shadow(self) -> Answer | None:
        names, verdict = None, Verdict()
        for shard in self._memory.shards:
            with shard.lock:
                if (view := shard.engine.view).shadow:
                    names, verdict = shadow.names_of(view), verdict + verdict_on(view.compared())
        return shadow.comparison(names, verdict) if names else None

    def _table(
        self,
        series: Mapping[Shard, Ints | slice],
        figures: Collection[str],
        with_sparks: bool = False,
    ) -> pl.DataFrame:
        tables, muted, clock = [], list[Event](), 0
        for shard, own in (series or {self._no_shard: slice(None)}).items():
            with shard.lock:
                view = shard.engine.view
                table = fleet.series_table(view, own, figures)
                if with_sparks:
                    sparks = fleet.sparks(view, table["series"].to_numpy())
                    table = table.with_columns(spark=pl.Series(sparks, dtype=pl.List(pl.Int8)))
                muted += view.muted_incidents()
                clock = max(clock, view.clock)
            tables.append(table.with_columns(shard=shard.partition))
        now = self._memory.clock.now() if self._status.live else clock
        incidents = self._memory.incidents.listed().table
        return fleet.with_states(pl.concat(tables), incidents, incident_table(muted), now)
