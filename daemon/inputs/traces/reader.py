"""Reads every table of every source, and checks that together they make one sound trace."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import listed, quoted, simplified
from gafcast.daemon.inputs.traces import names
from gafcast.daemon.inputs.traces.collector import Collector, Tally
from gafcast.daemon.inputs.traces.conflicts import conflict_notes, refuse_repeated_hour
from gafcast.daemon.inputs.traces.formats import blamed_on, tables_of
from gafcast.daemon.inputs.traces.frames import frame_table
from gafcast.daemon.inputs.traces.layout import Layout, find_layout
from gafcast.daemon.inputs.traces.sources import Source, find_sources
from gafcast.daemon.inputs.traces.spellings import Spellings
from gafcast.daemon.inputs.traces.survey import survey
from gafcast.daemon.inputs.traces.table import EmptyError, NoTableError, Rows, Table
from gafcast.daemon.inputs.traces.trace import MOST_NOTES, Trace
from gafcast.daemon.process.prefetch import prefetched
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.traces import TraceSettings

_MISREAD = 0.9  # with this share of its values bad, a table is misunderstood, not just dirty


def read_trace(sources: Any, settings: TraceSettings) -> Trace:
    """`sources` is a path, a sequence of paths, or one polars or pandas data frame."""
    with ExitStack() as stack:
        if isinstance(sources, str | os.PathLike):
            sources = [sources]
        if isinstance(sources, Sequence):
            reader = _Reader(find_sources(sources, stack), settings)
            reader.read_files()
        else:
            reader = _Reader([], settings)
            with blamed_on("the data frame"):
                reader.read_table(frame_table(sources), "the data frame", "frame")
    return reader.finish()


class _Kind(NamedTuple):
    """Tables with the same columns come from one exporter, and are read alike."""

    layout: Layout
    agreed: dict[str, Any]


class _Reader:
    def __init__(self, sources: list[Source], settings: TraceSettings) -> None:
        self._sources, self._settings = sources, settings
        given = [settings.time_field or "", *settings.station_field, *settings.kpi_fields.values()]
        self._expected = names.EXPECTED | set(filter(None, map(simplified, given)))
        self._collector = Collector(settings)
        self._kinds: dict[tuple[str, ...], _Kind] = {}
        self._kpi_spellings: dict[str, str] = {}
        self._aliases: dict[str, str] = {}  # a station as it was read, and as it turned out
        self._local = False
        self._notes: list[str] = []
        self._skipped: list[str] = []

    def read_files(self) -> None:
        for source in self._sources:
            try:
                self._read_file(source)
            except NoTableError as error:
                # A failed export leaves an empty file, which should not stop the others.
                if not source.in_folder and not isinstance(error, EmptyError):
                    raise
                self._skipped.append(str(error))

    def _tables(self, source: Source) -> list[Table]:
        return tables_of(source, self._expected, self._settings.encoding)

    def _read_file(self, source: Source) -> None:
        with blamed_on(source.label):
            tables = self._tables(source)
            if not tables:
                raise EmptyError("is empty")
            if len(tables) == 1:
                self.read_table(tables[0], source.label, source.station)
                return
        spans, skipped = {}, []
        for table in tables:
            label = f"{source.label}, sheet {quoted(table.sheet)}"
            station = f"{source.station}/{table.sheet}"
            try:
                with blamed_on(label):
                    spans[station] = self.read_table(table, label, station)
            except NoTableError as error:
                skipped.append(str(error))
        if not spans:
            raise NoTableError(skipped[0])
        self._skipped += skipped
        if not _overlap(list(spans.values())):
            self._aliases = dict.fromkeys(spans, source.station) | self._aliases

    def read_table(self, table: Table, label: str, station: str) -> Tally:
        tally, spellings = Tally(), None
        for rows in table.parts():
            if rows.cells.is_empty():
                continue
            layout, agreed = self._kind_of(rows, label)
            kin = partial(self._kin, table, rows.cells.columns)
            spellings = spellings or Spellings(table, layout, self._settings, kin, agreed)
            self._collector.add(rows, layout, spellings, station, tally)
        if not tally.read:
            raise EmptyError("has no rows of data: none holds a time or a number")
        problems = [
            f"{count:,} of {tally.read:,} values left out as {reason}; "
            f"the first is in {table.unit} {tally.examples[reason]}"
            for reason, count in tally.bad.most_common()
        ]
        if tally.bad.total() > _MISREAD * tally.read:
            raise InputError(f"{problems[0]} ({layout})")
        self._notes += [f"{label}: {problem}" for problem in problems]
        self._collector.rejected += tally.bad
        self._local |= tally.local
        if tally.sections and tally.sections.first:
            self._aliases[station] = tally.sections.first
            self._notes.append(f"{label}: stations from the titles of its sections")
        return tally

    def _kind_of(self, rows: Rows, label: str) -> _Kind:
        columns = tuple(rows.cells.columns)
        if columns not in self._kinds:
            layout = find_layout(rows.cells, self._settings)
            if not self._settings.value_field and self._settings.wide != "stations":
                # One KPI, though one file says DL_Traffic and the next DL traffic.
                spelled = {
                    self._kpi_spellings.get(simplified(k), k): c for k, c in layout.values.items()
                }
                if len(spelled) == len(layout.values):
                    layout = layout._replace(values=spelled)
                self._kpi_spellings |= {simplified(kpi): kpi for kpi in layout.values}
            self._kinds[columns] = _Kind(layout, {})
            unused = layout.kpi and rows.cells[layout.kpi].is_null().all()  # optional in JSON
            self._notes.append(f"{label}: {layout._replace(kpi=None) if unused else layout}")
        return self._kinds[columns]

    def _kin(self, own: Table, columns: list[str]) -> Generator[Rows, None, None]:
        yield from own.parts()
        for source in self._sources:
            # What is wrong with another file is reported when its turn comes.
            with suppress(InputError), blamed_on(source.label):
                for table in self._tables(source):
                    yield from takewhile(lambda rows: rows.cells.columns == columns, table.parts())

    def finish(self) -> Trace:
        collector = self._collector
        collector.settle()
        if not collector.counts.any():
            if collector.rejected["outside_period"]:
                raise InputError("the trace has no samples within --from and --until")
            raise InputError("; ".join(self._skipped[:3]) or "the trace has no samples")
        found = [
            (self._aliases.get(station, station), kpi) for station, kpi in collector.series.keys
        ]
        keys = sorted(
            {key for key, count in zip(found, collector.counts.tolist(), strict=True) if count}
        )
        place_of = {key: place for place, key in enumerate(keys)}
        places = np.array([place_of.get(key, 0) for key in found], np.int32)
        counts = np.bincount(places, collector.counts, len(keys)).astype(np.int64)
        steps = np.empty(len(keys), np.int64)
        trace = Trace(keys, steps, counts, dict(+collector.rejected), [], collector.samples, places)

        trace = self._without_totals(trace)
        seen = survey(prefetched(trace.batches()), trace.counts)
        trace.steps[:] = milliseconds(self._settings.step) if self._settings.step else seen.steps
        if self._local and "timezone" not in self._settings.model_fields_set:
            refuse_repeated_hour(seen)
        layouts = [kind.layout for kind in self._kinds.values()]
        notes = conflict_notes(seen, trace, layouts, self._settings)
        if unplaced := trace.rejected.get("ambiguous_time"):
            notes.append(
                f"{unplaced:,} values left out as ambiguous_time: they are in an hour that came "
                f"twice in {self._settings.timezone}, and the order of rows does not say which"
            )
        notes += self._notes + [f"skipped {why.partition('; ')[0]}" for why in self._skipped]
        more = len(notes) - MOST_NOTES
        trace.notes = notes[:MOST_NOTES] + ([f"and {more:,} more notes"] if more > 0 else [])
        return trace

    def _without_totals(self, trace: Trace) -> Trace:
        """A total beside its stations is not one more. In a trace of totals alone, it is."""
        totals = self._collector.series.totals
        kept = [key for key in trace.keys if key[0] not in totals] if totals else []
        if len(kept) in (0, len(trace.keys)):
            return trace
        found = dict.fromkeys(station for station, _ in trace.keys if station in totals)
        self._notes.append(f"passed over the rows of {listed(found, 5)}, as totals of the others")
        return replace(trace.select(kept), rejected=trace.rejected)


def _overlap(sheets: list[Tally]) -> bool:
    """Whether sheets run side by side, one a station, rather than continue each other."""
    return any(
        (min(a.latest, b.latest) - b.earliest) * 2
        > min(a.latest - a.earliest, b.latest - b.earliest)
        for a, b in pairwise(sorted(sheets, key=lambda sheet: sheet.earliest))
    )
