"""Follows a replay, and shares out the report's room when it ends."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.web import evidence, fleet
from gafcast.daemon.web.encoding import explanation_part, json_part, timeline_part
from gafcast.daemon.web.html import write_standalone
from gafcast.daemon.web.incidents import overview
from gafcast.daemon.web.report.entry_file import EntryFile
from gafcast.daemon.web.report.spans import Extent, choose
from gafcast.daemon.web.report.top_incidents import Incident, TopIncidents
from gafcast.daemon.web.timeline import Timeline, entries_of

# With plotly's 5 MB and base64's extra third, the file stays under 15 MB, which mail still carries.
PARTS_BYTES = 7_200_000
EXPLANATION_BYTES = 1_600_000  # of those: about 400 forecasts explained
OUTLINES_BYTES = 45_000  # of those: four outlines that do not compress
ENTRY_BYTES = 14  # what an entry usually compresses to
MOST_ROWS = 20_000  # in the fleet table; summary.json has them all
MOST_SPARKS = 1000  # rows with a small chart, which takes 60 bytes
MOST_CHARTED = 1500  # series; a part costs about 300 bytes, however short
MOST_NEWEST = 100  # series whose last forecast is explained; a network takes 20 ms for each
NEWEST_SHARE = 0.25  # of the explanations' room; incidents get the rest
HIGHLIGHTS = 4  # series at a glance: what one screen holds above the list


class Report(Observer):
    """Follows one engine. Until `close`, 40 bytes a sample wait in a file beside `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def attach(self, shard: Shard) -> None:
        self._engine = shard.engine
        self._entries = EntryFile(self._path.parent, shard.engine.view)
        self._incidents = TopIncidents(self._path.parent)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._entries.add(entries_of(samples, output))
        for event in output.events:
            self._incidents.add(event, evidence.opening(shard.engine.view, output, event))

    def close(self, summary: dict[str, Any]) -> None:
        """Write the file. `summary` is the content of summary.json."""
        try:
            write_standalone(self._path, "gafcast report", "main-report.js", self._parts(summary))
        finally:
            self._entries.close()
            self._incidents.close()

    def _parts(self, summary: dict[str, Any]) -> dict[str, bytes]:
        extents = self._entries.extents()
        first = min((extent.first for extent in extents.values()), default=None)
        newest = max((extent.last for extent in extents.values()), default=None)
        incidents = self._incidents.finish(newest)
        table = self._table(incidents)
        rows = table.head(MOST_ROWS)
        parts = {
            "incidents": json_part(
                [{"incident": overview(i.events), "events": i.events} for i in incidents]
            ),
            "fleet": json_part(self._columns(rows)),
        }
        parts |= self._explanations(incidents, rows)
        charts = self._timelines(incidents, rows, extents, parts)
        index = {
            "version": version("gafcast"),
            "models": [self._engine.view.model_name],
            "samples": summary.get("samples"),
            "rejected": summary.get("rejected", {}),
            "series": len(table),
            "first": first,
            "newest": newest,
            "error_ratio": summary.get("overall", {}).get("relative_mae"),
            "coverage": summary.get("overall", {}).get("coverage"),
            "onsets": self._incidents.onsets((newest or 0) - (first or 0)),
            "evidenced": sum(incident.evidence is not None for incident in incidents),
            "recorded": len(extents),
        }
        return parts | {"index": json_part(index | charts)}

    def _table(self, incidents: list[Incident]) -> pl.DataFrame:
        """Worst first: by a series' worst incident, then by its error."""
        table = fleet.series_table(self._engine, recent=False)
        table = fleet.with_incidents(table, (i.events[-1] for i in self._incidents.open.values()))
        places: dict[SeriesKey, int] = {}
        for place, incident in enumerate(incidents):
            places.setdefault(incident.key, place)
        keys = table.select("station", "kpi").rows()
        table = table.with_columns(
            incidents=pl.Series([self._incidents.counts[key] for key in keys], dtype=pl.Int64),
            place=pl.Series([places.get(key) for key in keys], dtype=pl.Int64),
        )
        by = "place", "incidents", "error_ratio", "station", "kpi"
        return table.sort(by, descending=[False, True, True, False, False], nulls_last=True)

    def _columns(self, rows: pl.DataFrame) -> dict[str, list[Any]]:
        sparks = fleet.sparks(self._engine, rows["series"][:MOST_SPARKS].to_numpy())
        figures = pl.selectors.float().cast(pl.Float64).round_sig_figs(3)
        shown = rows.drop("series", "place", "shift").with_columns(figures)
        return shown.to_dict(as_series=False) | {"spark": sparks}

    def _explanations(self, incidents: list[Incident], rows: pl.DataFrame) -> dict[str, bytes]:
        parts, room = {}, EXPLANATION_BYTES
        for place, series in enumerate(rows["series"][:MOST_NEWEST]):
            if room < (1 - NEWEST_SHARE) * EXPLANATION_BYTES:
                break
            if explanation := self._engine.explain(series):
                part = parts[f"newest-{place}"] = explanation_part(
                    evidence.explanation_fields(explanation)
                )
                room -= len(part)
        for incident in incidents:
            if incident.evidence and room > 0:
                facts = self._incidents.facts(*incident.evidence)
                part = parts[f"evidence-{incident.events[0].id}"] = explanation_part(facts)
                room -= len(part)
        return parts

    def _timelines(
        self,
        incidents: list[Incident],
        rows: pl.DataFrame,
        recorded: dict[int, Extent],
        parts: dict[str, bytes],
    ) -> dict[str, Any]:
        """Fills the rest of `parts`. Returns the index's lists of (station, KPI, part, whole)."""
        numbers = self._engine.view.numbers
        ranked = [series for series in rows["series"] if series in recorded][:MOST_CHARTED]
        extents = {series: recorded[series] for series in ranked}
        keys = {series: self._engine.view.key(series) for series in ranked}
        marked = [(numbers[i.key], i.events[-1]) for i in incidents if numbers.get(i.key) in keys]
        room = max(PARTS_BYTES - OUTLINES_BYTES - sum(map(len, parts.values())), 0)
        window, entries = self._engine.settings.window, room // ENTRY_BYTES

        while True:
            found = self._entries.read(choose(extents, marked, entries, window))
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
        glance = {numbers[key]: charted.get(numbers[key]) for key in _highlights([*keys.values()])}
        cut = [series for series, chart in glance.items() if not (chart and chart[-1])]
        for place, outline in enumerate(self._entries.outlines(cut)):
            parts[name := f"outline-{place}"] = timeline_part(outline)
            glance[cut[place]] = *keys[cut[place]], name, False
        return {"charted": list(charted.values()), "highlights": list(glance.values())}


def _highlights(ranked: list[SeriesKey]) -> list[SeriesKey]:
    """The worst series, but one KPI of each station before any second."""
    firsts = {station: (station, kpi) for station, kpi in reversed(ranked)}
    return sorted(ranked, key=lambda key: key != firsts[key[0]])[:HIGHLIGHTS]
