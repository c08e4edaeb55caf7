"""Follows a replay, and shares out the report's room when it ends."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

import polars as pl

from gafcast.analyzer.detect.notices import Kind
from gafcast.analyzer.problems.records import ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.engine.shadow import verdict_on
from gafcast.daemon.web import evidence, fleet, shadow
from gafcast.daemon.web.encoding import explanation_part, json_part, timeline_part
from gafcast.daemon.web.html import write_standalone
from gafcast.daemon.web.incidents import incident_table, overview
from gafcast.daemon.web.outlook import outlook
from gafcast.daemon.web.report.entry_file import EntryFile
from gafcast.daemon.web.report.spans import Extent, choose
from gafcast.daemon.web.report.top_incidents import ReportedIncident, TopIncidents
from gafcast.daemon.web.report.top_problems import TopProblems
from gafcast.daemon.web.timeline import Timeline, entries_of, shadow_entries_of

# With plotly's 5 MB and base64's extra third, the file stays under 15 MB, which mail still carries.
PARTS_BYTES = 7_200_000
EXPLANATION_BYTES = 1_600_000  # of those: about 400 forecasts explained
OUTLINES_BYTES = 45_000  # of those: four outlines that do not compress
ENTRY_BYTES = 16  # what an entry usually compresses to
MOST_ROWS = 20_000  # in the fleet table; summary.json has them all
MOST_SPARKS = 1000  # rows with a small chart, which takes 60 bytes
MOST_OUTLOOKS = 1500  # rows with their forecasts ahead, which take 40 bytes a lead time
MOST_CHARTED = 1500  # series; a part costs about 300 bytes, however short
MOST_NEWEST = 100  # series whose last forecast is explained; a network takes 20 ms for each
NEWEST_SHARE = 0.25  # of the explanations' room; incidents get the rest
NARROW_INTERVAL = 0.02  # of the forecast, under which three digits would not tell its ends apart
HIGHLIGHTS = 4  # series at a glance: what one screen holds above the list


class Report(Observer):
    """Follows one engine. Until `close`, 48 bytes a sample wait in a file beside `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._problems = TopProblems()

    def attach(self, shard: Shard) -> None:
        self._engine = shard.engine
        self._entries = EntryFile(self._path.parent, shard.engine.view)
        self._shadowed = (
            EntryFile(self._path.parent, shard.engine.view) if shard.engine.view.shadow else None
        )
        self._incidents = TopIncidents(self._path.parent)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._entries.add(entries_of(samples, output))
        if self._shadowed:
            self._shadowed.add(shadow_entries_of(samples, output))
        self._incidents.trim(self._problems.examples)  # now that the last step's problems are known
        for event in output.events:
            self._incidents.add(event, evidence.opening(shard.engine.view, output, event))

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._problems.add(updates)
        for event in events:
            self._incidents.add(event, None)

    def close(self, summary: dict[str, Any]) -> None:
        """Write the file. `summary` is the content of summary.json."""
        try:
            write_standalone(self._path, "gafcast report", "main-report.js", self._parts(summary))
        finally:
            self._entries.close()
            if self._shadowed:
                self._shadowed.close()
            self._incidents.close()

    def _parts(self, summary: dict[str, Any]) -> dict[str, bytes]:
        extents = self._entries.extents()
        first = min((extent.first for extent in extents.values()), default=None)
        newest = max((extent.last for extent in extents.values()), default=None)
        problems = self._problems.finish()
        incidents = self._incidents.finish(newest, self._problems.examples)
        table = self._table(incidents)
        rows = table.head(MOST_ROWS)
        view = self._engine.view
        inventory = view.inventory
        labels = {name: inventory[name] for name in rows["station"].unique() if name in inventory}
        parts = {
            "problems": json_part(problems),
            "labels": json_part(labels),
            "incidents": json_part(
                [{"incident": overview(i.events), "events": i.events} for i in incidents]
            ),
            "fleet": json_part(self._columns(rows)),
        }
        # The incidents that explain a problem are the first to get the room for it.
        incidents.sort(key=lambda one: one.events[0].id not in self._problems.examples)
        parts |= self._explanations(incidents, rows)
        charts = self._timelines(incidents, rows, extents, parts)
        index = {
            "version": version("gafcast"),
            "models": [view.model_name],
            "limited": bool(self._engine.settings.limit),
            "shadow": view.shadow
            and shadow.comparison(shadow.names_of(view), verdict_on(view.compared())),
            "kinds": get_args(Kind),
            "problems": self._problems.by_severity(),
            "begun": self._incidents.by_severity(),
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

    def _table(self, incidents: list[ReportedIncident]) -> pl.DataFrame:
        """Worst first: by a series' worst incident, then by its error."""
        view = self._engine.view
        listed = incident_table([overview(one.events) for one in incidents if one.until is None])
        still_open = incident_table([one.events[-1] for one in self._incidents.open.values()])
        table = fleet.with_states(
            fleet.series_table(view, recent=False),
            pl.concat([listed, still_open]),
            incident_table(view.muted_incidents()),
            view.clock,
        )
        places: dict[SeriesKey, int] = {}
        for place, incident in enumerate(incidents):
            places.setdefault(incident.key, place)
        keys = table.select("station", "kpi").rows()
        table = table.with_columns(
            incidents=pl.Series([self._incidents.counts[key] for key in keys], dtype=pl.Int64),
            begun=pl.Series([self._incidents.begun[key] for key in keys], dtype=pl.Int64),
            place=pl.Series([places.get(key) for key in keys], dtype=pl.Int64),
        )
        by = "place", "incidents", "error_ratio", "station", "kpi"
        return table.sort(by, descending=[False, True, True, False, False], nulls_last=True)

    def _columns(self, rows: pl.DataFrame) -> dict[str, list[Any]]:
        sparks = fleet.sparks(self._engine.view, rows["series"][:MOST_SPARKS].to_numpy())
        figures = pl.selectors.float().cast(pl.Float64).round_sig_figs(3)
        # A KPI near 99.9 needs more digits, and most do not.
        narrow = (pl.col("upper") - pl.col("lower")) < NARROW_INTERVAL * pl.col("forecast").abs()
        values = (
            pl.when(narrow).then(value.round_sig_figs(7)).otherwise(value.round_sig_figs(3))
            for value in map(pl.col, ("observed", "usual", "forecast", "lower", "upper"))
        )
        unused = "series", "place", "shift", "expected", "expected_lower", "expected_upper"
        shown = (
            rows.with_columns(figures).with_columns(rows.select(values)).drop(*unused, "concern")
        )
        shown = shown.select(
            column for column in shown if column.null_count() < len(shown) or not len(shown)
        )
        view, settings = self._engine.view, self._engine.settings
        wanted = MOST_OUTLOOKS if view.leads.names or settings.limit else 0
        outlooks = [outlook(view, settings, series) for series in rows["series"][:wanted]]
        return shown.to_dict(as_series=False) | {"spark": sparks, "outlook": outlooks}

    def _explanations(
        self, incidents: list[ReportedIncident], rows: pl.DataFrame
    ) -> dict[str, bytes]:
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
        incidents: list[ReportedIncident],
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
        files = {"timeline": self._entries, "shadow-timeline": self._shadowed}
        models = {name: file for name, file in files.items() if file}
        window, entries = self._engine.view.window, room // (ENTRY_BYTES * len(models))

        while True:
            spans, packed = choose(extents, marked, entries, window), {}
            for name, file in models.items():
                found = file.read(spans)
                for place, (series, stretches) in enumerate(found.items()):
                    timeline = Timeline.of(stretches, extents[series].step, window)
                    packed[f"{name}-{place}"] = timeline_part(timeline)
            counts = {series: sum(map(len, stretches)) for series, stretches in found.items()}
            if (size := sum(map(len, packed.values()))) <= room:
                break
            # These compress less well than usual.
            entries = int(0.97 * min(entries, sum(counts.values())) * room / size)

        parts |= packed
        charted = {
            series: (*keys[series], f"timeline-{place}", count == extents[series].entries)
            for place, (series, count) in enumerate(counts.items())
        }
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
