"""The API's answers about this worker's own series. Each holds a shard's lock only to copy."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.metrics.definitions import MOST_RELATIVE_ERROR
from gafcast.daemon.web import evidence, fleet
from gafcast.daemon.web.incidents import overview, priority
from gafcast.daemon.web.page.archive import Archive
from gafcast.daemon.web.page.history import HistoryRings
from gafcast.daemon.web.page.incident_index import IncidentIndex
from gafcast.daemon.web.timeline import Timeline, window_entries

Answer: TypeAlias = dict[str, Any]

MOST_CORRELATIONS = 500_000  # in one answer: 3 MB of JSON, and over three days at the defaults


class LocalApi:
    def __init__(
        self,
        history: HistoryRings,
        index: IncidentIndex,
        archive: Archive,
        inventory: Mapping[str, Mapping[str, str]],
    ) -> None:
        self.shards: tuple[Shard, ...] = ()  # replaced whole, so that readers need no lock
        self._history, self._index, self._archive = history, index, archive
        self._inventory = inventory
        self._searched_labels = pl.DataFrame(
            [list(inventory), [" ".join(labels.values()) for labels in inventory.values()]],
            {"station": pl.String, "labels": pl.String},
            orient="col",
        )
        self._version = version("gafcast")

    def status(self) -> Answer:
        totals, newest, models = np.zeros(5), [], set()
        for shard in self.shards:
            with shard.lock:
                engine = shard.engine
                filled, scores = engine.view.latest["filled"], engine.view.scores
                ready = float(np.count_nonzero(filled == engine.settings.window))
                judged = (scores["scored"] >= fleet.FEWEST_SCORED) & (
                    scores["recent_baseline_error"] > 0
                )
                ratios = scores["recent_error"][judged] / scores["recent_baseline_error"][judged]
                coverage = scores["recent_coverage"][judged].sum()
                logs = np.log(ratios.clip(1 / MOST_RELATIVE_ERROR, MOST_RELATIVE_ERROR))
                totals += len(engine.view), ready, len(logs), logs.sum(), coverage
                if filled.any():
                    newest.append(int(engine.view.newest[filled > 0].max()))
                models.add(engine.view.model_name)
        series, ready, scored, log_ratio, coverage = totals.tolist()
        return {
            "version": self._version,
            "models": sorted(models),
            "newest": max(newest, default=None),
            "series": int(series),
            "ready": int(ready),
            "scored": int(scored),
            "error_ratio": math.exp(log_ratio / scored) if scored else None,
            "coverage": coverage / scored if scored else None,
            "open": Counter(event.severity for event in self._index.open()),
            "evidence_fault": self._archive.fault,
            "evidence_lost": self._archive.lost,
        }

    def fleet(self, words: list[str], order: str, count: int) -> Answer:
        shards, tables = self.shards, []
        for place, shard in enumerate(shards):
            with shard.lock:
                tables.append(fleet.series_table(shard.engine).with_columns(shard=place))
        if not tables:
            return {"total": 0, "rows": []}
        table = pl.concat(tables)
        if words:
            text = pl.concat_str("station", "kpi", "labels", separator=" ", ignore_nulls=True)
            matches = (text.str.to_lowercase().str.contains(word, literal=True) for word in words)
            table = (
                table.join(self._searched_labels, "station", "left").filter(*matches).drop("labels")
            )
        table = fleet.with_incidents(table, self._index.open() + self._index.closed())
        rows = fleet.first(table, order, count).to_dicts()
        for place in {row["shard"] for row in rows}:
            own = [row for row in rows if row["shard"] == place]
            with shards[place].lock:
                sparks = fleet.sparks(shards[place].engine, np.array([r["series"] for r in own]))
            for row, spark in zip(own, sparks, strict=True):
                row["spark"] = spark
        for row in rows:
            del row["shard"], row["series"]
            row["labels"] = self._labels_of(row["station"])
        return {"total": len(table), "rows": rows}

    def events(self, words: list[str], filters: Mapping[str, str], count: int) -> Answer:
        state = filters.get("state")
        events = [] if state == "closed" else self._index.open()
        events += [] if state == "open" else self._index.closed()
        for name in ("kind", "severity", "station"):
            if name in filters:
                events = [event for event in events if getattr(event, name) == filters[name]]
        for word in words:
            events = [event for event in events if word in self._text(event)]
        return {"total": len(events), "rows": heapq.nlargest(count, events, priority)}

    def event(self, incident: str) -> Answer | None:
        record, latest = self._archive.get(incident), self._index.find(incident)
        events = list(record.events) if record else []
        if latest and not (events and events[-1].time >= latest.time):  # its file is behind or lost
            events.append(latest)
        if not events:
            return None
        facts = evidence.unpack(record.evidence) if record and record.evidence else None
        return {
            "incident": overview(events),
            "events": events,
            "labels": self._labels_of(events[0].station),
            "explanation": facts,
        }

    def series(self, station: str, kpi: str | None) -> Answer | None:
        """Without a KPI, the station's worst."""
        tables, shards = [], self.shards
        for place, shard in enumerate(shards):
            with shard.lock:
                own = (shard.engine.view.names()["station"] == station).arg_true().to_numpy()
                if len(own):
                    tables.append(fleet.series_table(shard.engine, own).with_columns(shard=place))
        if not tables:
            return None
        events = [e for e in self._index.open() + self._index.closed() if e.station == station]
        table = fleet.with_incidents(pl.concat(tables), events)
        # After a repartition, a series' old self lingers in another shard for a while.
        table = table.sort("time").unique("kpi", keep="last")
        rows = fleet.first(table, "worst", len(table)).to_dicts()
        row = next((row for row in rows if kpi in (None, row["kpi"])), None)
        if row is None:
            return None
        shard, series = shards[row.pop("shard")], row.pop("series")
        with shard.lock:
            engine = shard.engine
            if engine.view.keys[series] != (station, row["kpi"]):
                return None
            explanation, remembered = engine.explain(series), window_entries(engine.view, series)
        kept = self._history.read(shard, series)
        entries = kept if kept is not None and len(kept) >= len(remembered) else remembered
        incidents = (event for event in events if event.kpi == row["kpi"])
        return {
            "latest": row,
            "kpis": sorted(other["kpi"] for other in rows),
            "labels": self._labels_of(station),
            "history": kept is not None,
            "timeline": Timeline.of([entries], row["step"] or 1, engine.settings.window),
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

    def _labels_of(self, station: str) -> dict[str, str]:
        return dict(self._inventory.get(station, {}))

    def _text(self, event: Event) -> str:
        labels = " ".join(self._labels_of(event.station).values())
        return f"{event.station} {event.kpi} {event.kind} {event.id} {labels}".lower()
