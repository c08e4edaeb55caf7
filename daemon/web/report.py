"""`report.html`: the page's views of a whole replay, in one file of bounded size."""

import heapq
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.observer import Observer, Shard
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.web import evidence, fleet
from gafcast.daemon.web.archive import MOST_EVENTS
from gafcast.daemon.web.document import write_standalone
from gafcast.daemon.web.ledger import SEVERITIES, digest, peak
from gafcast.daemon.web.parts import explanation_part, json_part, timeline_part
from gafcast.daemon.web.selection import choose, highlights
from gafcast.daemon.web.spool import Spool
from gafcast.daemon.web.timeline import Timeline, entries_of
from gafcast.models.arrays import Ints
from gafcast.models.stage import DAY, HOUR, MINUTE, WEEK

# With plotly's 5 MB and base64's extra third, the file stays under 15 MB, which mail still carries.
PARTS_BYTES = 7_200_000
EXPLANATION_BYTES = 1_600_000  # of those: about 400 forecasts explained
OUTLINES_BYTES = 45_000  # of those: four outlines that do not compress
ENTRY_BYTES = 14  # what an entry usually compresses to
MOST_INCIDENTS = 2000  # listed; events.jsonl has them all
MOST_ROWS = 20_000  # in the fleet table; summary.json has them all
MOST_SPARKS = 1000  # rows with a small chart, which takes 60 bytes
MOST_CHARTED = 1500  # series; a part costs about 300 bytes, however short
MOST_NEWEST = 100  # series whose last forecast is explained; a network takes 20 ms for each
ONSET_BINS = 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK, 30 * DAY  # ms, of a bar chart
MOST_BINS = 200  # so that a bar is a few pixels wide

_UNSIZED = {"silent": -1.0, "drift": -0.1}  # ranked like the loss of this share of the traffic


@dataclass(slots=True)
class _Incident:
    events: list[Event]
    evidence: tuple[int, int] | None  # where in the file, and how many bytes
    until: float | None = None  # the replay's end in epoch seconds, if it was still open then

    def weight(self) -> tuple[int, float]:
        """Its highest severity, then how long it lasted times the share of traffic that changed."""
        event, latest = peak(self.events), self.events[-1]
        seconds = (self.until or latest.time.timestamp()) - latest.since.timestamp()
        size = _UNSIZED.get(event.kind, 0.0) if event.size is None else event.size
        return SEVERITIES[event.severity], seconds * min(abs(size) / max(1 + size, 1), 1)


class Report(Observer):
    """Follows one engine. Until `close`, 40 bytes a sample wait in a file beside `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._spool = Spool(path.parent)
        self._evidence = TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._engine = Engine(EngineSettings.of())  # until one is attached
        self._open: dict[str, _Incident] = {}
        self._closed: list[_Incident] = []  # the weightiest so far
        self._onsets: Counter[tuple[int, str]] = Counter()  # of all incidents, by bin and severity
        self._counts: Counter[SeriesKey] = Counter()  # of those of warning or worse

    def attach(self, shard: Shard) -> None:
        self._engine = shard.engine

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._spool.add(shard.engine, entries_of(samples, output))
        for event in output.events:
            self._note(event, evidence.opening(shard.engine, output, event))

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        self._spool.forget(series)
        for event in events:
            self._note(event, None)

    def close(self, summary: dict[str, Any]) -> None:
        """Write the file. `summary` is the content of summary.json."""
        try:
            write_standalone(self._path, "gafcast report", "report.js", self._parts(summary))
        finally:
            self._spool.close()
            self._evidence.close()

    def _note(self, event: Event, facts: dict[str, Any] | None) -> None:
        incident = self._open.setdefault(event.id, _Incident([], None))
        incident.events.append(event)
        del incident.events[1 : 1 - MOST_EVENTS]
        if facts:
            incident.evidence = self._evidence.tell(), self._evidence.write(evidence.pack(facts))
        if event.state == "close":
            self._count(self._open.pop(event.id))
            self._closed.append(incident)
            if len(self._closed) >= 2 * MOST_INCIDENTS:
                self._closed = heapq.nlargest(MOST_INCIDENTS, self._closed, _Incident.weight)

    def _count(self, incident: _Incident) -> None:
        event = peak(incident.events)
        since = round(event.since.timestamp() * 1000)
        self._onsets[since - since % ONSET_BINS[0], event.severity] += 1
        if event.severity != "info":
            self._counts[event.station, event.kpi] += 1

    def _parts(self, summary: dict[str, Any]) -> dict[str, bytes]:
        extents = [self._spool.extent(series) for series in self._spool.numbers.values()]
        first = min((extent.first for extent in extents), default=None)
        newest = max((extent.last for extent in extents), default=None)
        for incident in self._open.values():
            incident.until = newest and newest / 1000
            self._count(incident)
        every = [*self._open.values(), *self._closed]
        incidents = heapq.nlargest(MOST_INCIDENTS, every, _Incident.weight)
        table = self._table(incidents)
        rows = table.head(MOST_ROWS)
        parts = {
            "incidents": json_part(
                [{"incident": digest(i.events), "events": i.events} for i in incidents]
            ),
            "fleet": json_part(self._columns(rows)),
        }
        parts |= self._explanations(incidents, rows)
        charts = self._timelines(incidents, rows, parts)
        index = {
            "version": version("gafcast"),
            "models": [self._engine.forecaster.name],
            "samples": summary.get("samples"),
            "rejected": summary.get("rejected", {}),
            "series": max(len(table), len(extents)),
            "first": first,
            "newest": newest,
            "error_ratio": summary.get("overall", {}).get("relative_mae"),
            "coverage": summary.get("overall", {}).get("coverage"),
            "onsets": self._binned_onsets((newest or 0) - (first or 0)),
            "evidenced": sum(incident.evidence is not None for incident in incidents),
            "recorded": len(extents),
        }
        return parts | {"index": json_part(index | charts)}

    def _binned_onsets(self, span: int) -> dict[str, Any]:
        size = next((size for size in ONSET_BINS if span <= MOST_BINS * size), ONSET_BINS[-1])
        counts: Counter[tuple[int, str]] = Counter()
        for (start, severity), count in self._onsets.items():
            counts[start - start % size, severity] += count
        return {"bin": size, "counts": [(*place, count) for place, count in counts.items()]}

    def _table(self, incidents: list[_Incident]) -> pl.DataFrame:
        """Worst first: by a series' weightiest incident, then by its error."""
        table = fleet.readings(self._engine, recent=False)
        table = fleet.with_incidents(table, (i.events[-1] for i in self._open.values()))
        places: dict[SeriesKey, int] = {}
        for place, incident in enumerate(incidents):
            places.setdefault(_key(incident), place)
        keys = table.select("station", "kpi").rows()
        table = table.with_columns(
            incidents=pl.Series([self._counts[key] for key in keys], dtype=pl.Int64),
            place=pl.Series([places.get(key) for key in keys], dtype=pl.Int64),
        )
        by = "place", "incidents", "error_ratio", "station", "kpi"
        return table.sort(by, descending=[False, True, True, False, False], nulls_last=True)

    def _columns(self, rows: pl.DataFrame) -> dict[str, list[Any]]:
        sparks = [fleet.spark(self._engine, series) for series in rows["series"][:MOST_SPARKS]]
        figures = pl.selectors.float().cast(pl.Float64).round_sig_figs(3)
        shown = rows.drop("series", "place", "shift").with_columns(figures)
        return shown.to_dict(as_series=False) | {"spark": sparks}

    def _explanations(self, incidents: list[_Incident], rows: pl.DataFrame) -> dict[str, bytes]:
        parts, room = {}, EXPLANATION_BYTES
        for place, series in enumerate(rows["series"][:MOST_NEWEST]):
            if room < 0.75 * EXPLANATION_BYTES:
                break
            if explanation := self._engine.explain(series):
                part = parts[f"newest-{place}"] = explanation_part(evidence.facts_of(explanation))
                room -= len(part)
        for incident in incidents:
            if incident.evidence and room > 0:
                self._evidence.seek(incident.evidence[0])
                facts = evidence.unpack(self._evidence.read(incident.evidence[1]))
                part = parts[f"evidence-{incident.events[0].id}"] = explanation_part(facts)
                room -= len(part)
        return parts

    def _timelines(
        self, incidents: list[_Incident], rows: pl.DataFrame, parts: dict[str, bytes]
    ) -> dict[str, Any]:
        """Fills the rest of `parts`. Returns the index's lists of (station, KPI, part, whole)."""
        numbers = self._spool.numbers
        ranked = dict.fromkeys([*map(_key, incidents), *rows.select("station", "kpi").rows()])
        keys = {numbers[key]: key for key in [k for k in ranked if k in numbers][:MOST_CHARTED]}
        extents = {series: self._spool.extent(series) for series in keys}
        marked = [(numbers.get(_key(i), -1), i.events[-1]) for i in incidents]
        marked = [(series, event) for series, event in marked if series in keys]
        room = max(PARTS_BYTES - OUTLINES_BYTES - sum(map(len, parts.values())), 0)
        window, entries = self._engine.settings.window, room // ENTRY_BYTES

        while True:
            found = self._spool.read(choose(extents, marked, entries, window))
            packed = [
                timeline_part(Timeline.of(stretches, extents[series].step, window))
                for series, stretches in found.items()
            ]
            counts = {series: sum(map(len, stretches)) for series, stretches in found.items()}
            if (size := sum(map(len, packed))) <= room:
                break
            # These compress less well than usual.
            entries = int(0.97 * min(entries, sum(counts.values())) * room / size)

        charted = {}
        for place, (series, count) in enumerate(counts.items()):
            parts[name := f"timeline-{place}"] = packed[place]
            charted[series] = *keys[series], name, count == extents[series].entries
        glance = {numbers[key]: charted.get(numbers[key]) for key in highlights([*keys.values()])}
        cut = [series for series, chart in glance.items() if not (chart and chart[-1])]
        for place, outline in enumerate(self._spool.outlines(cut)):
            parts[name := f"outline-{place}"] = timeline_part(outline)
            glance[cut[place]] = *keys[cut[place]], name, False
        return {"charted": list(charted.values()), "highlights": list(glance.values())}


def _key(incident: _Incident) -> SeriesKey:
    return incident.events[0].station, incident.events[0].kpi
