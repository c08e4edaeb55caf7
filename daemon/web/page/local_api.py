"""The API's answers about this worker's own series. Each holds a shard's lock only to copy."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any, TypeAlias, get_args

import numpy as np
import polars as pl

from gafcast.analyzer.detect.notices import Kind
from gafcast.analyzer.problems.records import Problem
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.shadow import Verdict, verdict_on
from gafcast.daemon.metrics.definitions import MOST_RELATIVE_ERROR
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.web import evidence, fleet, shadow
from gafcast.daemon.web.incidents import incident_table, overview, priority
from gafcast.daemon.web.outlook import outlook
from gafcast.daemon.web.page.feed_clock import wall_time
from gafcast.daemon.web.page.memory import Memory
from gafcast.daemon.web.page.queries import (
    EventsQuery,
    FleetQuery,
    ListQuery,
    ProblemQuery,
    ProblemsQuery,
)
from gafcast.daemon.web.search import column_terms, searched, terms_of
from gafcast.daemon.web.timeline import Timeline, window_entries
from gafcast.models.runtime.arrays import Ints

Answer: TypeAlias = dict[str, Any]

MOST_CORRELATIONS = 500_000  # in one answer: 3 MB of JSON, and over three days at the defaults


class LocalApi:
    """A list's answer has its rows from `start` on, and what merging it with others needs."""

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
        table = self._searched(table, query.q, "kpi")
        chosen = fleet.first(table, query.sort, query.stop)[start:]
        series = {
            shard: chosen.filter(shard=shard.partition)["series"].to_numpy() for shard in shards
        }
        # Joined by name as well, since a series may have left meanwhile and its number been reused.
        keys = "shard", "series", "station", "kpi"
        whole = self._table(series, fleet.FIGURES, with_sparks=True)
        shown = chosen.select(*keys, "exactness").join(whole, keys, maintain_order="left")
        rows = shown.drop("shard", "series").to_dicts()
        return {"total": len(table), "rows": [self._labelled(row) for row in rows]}

    def events(self, query: EventsQuery, start: int) -> Answer:
        overviews, table = self._memory.incidents.listed()
        for name in ("kind", "severity", "station", "kpi"):
            if value := getattr(query, name):
                table = table.filter(pl.col(name) == value)
        if query.state:
            table = table.filter(open=query.state == "open")
        table = self._searched(table, query.q, "kpi", "kind", "id")
        return _listed(table, overviews, start, query)

    def problems(self, query: ProblemsQuery, start: int) -> Answer:
        index = self._memory.problems
        records = [] if query.state == "closed" else index.open()
        records += [] if query.state == "open" else index.closed()
        if query.incident:
            records = [r for r in records if any(one.id == query.incident for one in r.incidents)]
        overviews = [
            one
            for one in (record.overview() for record in records)
            if query.severity in (None, one.severity) and query.kind in (None, *one.kinds)
        ]
        columns = {"open": pl.Boolean, "rank": pl.Int8, "since": pl.Datetime, "id": pl.String}
        table = pl.DataFrame(list(map(priority, overviews)), columns, orient="row")
        terms = terms_of(term for one in overviews if query.q for term in _terms(one))
        table = searched(table.with_row_index("place"), query.q, id=terms)
        return _listed(table, overviews, start, query)

    def problem(self, query: ProblemQuery) -> Answer | None:
        stored, known = (
            self._memory.problem_archive.get(query.id),
            self._memory.problems.find(query.id),
        )
        record = stored.followed_by(known) if stored and known else stored or known
        if record is None:
            return None
        stop = None if query.limit is None else query.offset + query.limit
        return record.shown(query.offset, stop) | {"current": _current(record.overview(), known)}

    def event(self, incident: str) -> Answer | None:
        memory = self._memory
        record = memory.incident_archive.get(incident) or memory.spike_archive.get(incident)
        latest = memory.incidents.find(incident)
        events = list(record.events) if record else []
        # Its file may be behind or lost, or end with the close that only moved it to this worker.
        if latest and (not events or latest.time > events[-1].time or latest.state != "close"):
            events = [*(event for event in events if event != latest), latest]
        if not events:
            return None
        return {
            "incident": overview(events),
            "events": events,
            "labels": self._labels_of(events[0].station),
            "explanation": evidence.unpack(record.evidence) if record and record.evidence else None,
            "current": _current(events[-1], latest),
        }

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
            explanation, remembered = shard.engine.explain(series), window_entries(view, series)
            coming = outlook(view, shard.engine.settings, series)
        kept = self._memory.history.read(shard, series)
        shadowed = self._memory.shadow_history.read(shard, series)
        step = row["step"] or 1
        entries = kept if kept is not None and len(kept) >= len(remembered) else remembered
        overviews, listed = self._memory.incidents.listed()
        incidents = (
            overviews[at] for at in listed.filter(station=station, kpi=row["kpi"])["place"]
        )
        return {
            "latest": row,
            **coming,
            "kpis": sorted(other["kpi"] for other in rows),
            "severities": {other["kpi"]: other["severity"] for other in rows if other["severity"]},
            "labels": self._labels_of(station),
            "history": kept is not None,
            "timeline": Timeline.of([entries], step, view.window),
            "shadow_timeline": None
            if shadowed is None
            else Timeline.of([shadowed], step, view.window),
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

    def _searched(self, table: pl.DataFrame, query: str, *columns: str) -> pl.DataFrame:
        if not query:
            return table.with_columns(exactness=0)
        stations = pl.concat([column_terms(table["station"]), self._memory.label_terms()])
        others = {name: column_terms(table[name]) for name in columns}
        return searched(table, query, station=stations, **others)

    def _labelled(self, row: Answer) -> Answer:
        return row | {"labels": self._labels_of(row["station"])}

    def _labels_of(self, station: str) -> dict[str, str]:
        return dict(self._memory.inventory.get(station, {}))


def _listed(
    table: pl.DataFrame, overviews: Sequence[Event | Problem], start: int, query: ListQuery
) -> Answer:
    by = "exactness", "open", "rank", "since", "id"  # as `priority` has it
    shown = table.lazy().sort(by, descending=True).slice(start, query.stop - start).collect()
    return {
        "total": len(table),
        "rows": [overviews[place] for place in shown["place"]],
        "exactness": shown["exactness"].to_list(),
        "ids": table["id"].to_list(),
    }


def _current(latest: Event | Problem, indexed: object) -> bool:
    """False for what has not ended as far as this worker knows, yet is not followed here."""
    return latest.reason != "moved" and (latest.state == "close" or indexed is not None)


def _terms(problem: Problem) -> Iterator[tuple[str, str, str]]:
    named = (
        *(problem.labels | problem.scope).items(),
        *(("kpi", kpi) for kpi in problem.kpis),
        *(("kind", kind) for kind in problem.kinds),
        ("id", problem.id),
    )
    return ((problem.id, *pair) for pair in named)
