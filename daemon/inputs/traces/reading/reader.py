"""Reads every table by its plan, and checks that together they make one sound trace."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import AmbiguousError, listed, quoted
from gafcast.daemon.inputs.traces.planning.plan import Plan
from gafcast.daemon.inputs.traces.planning.planner import Planner
from gafcast.daemon.inputs.traces.reading.collector import Collector, Tally
from gafcast.daemon.inputs.traces.reading.conflicts import conflict_notes, refuse_repeated_hour
from gafcast.daemon.inputs.traces.reading.survey import survey
from gafcast.daemon.inputs.traces.tables.table import EmptyError, Table
from gafcast.daemon.inputs.traces.trace import MOST_NOTES, Trace
from gafcast.daemon.process.prefetch import prefetched
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.traces import TraceSettings

_MISREAD = 0.9  # with this share of its values bad, a table is misunderstood, not just dirty


def read_trace(source: Any, settings: TraceSettings) -> Trace:
    """`source` is a path or several, or data in memory such as a polars or pandas data frame."""
    with ExitStack() as stack:
        planner = Planner(source, settings, stack)
        reader = _Reader(planner, settings)
        for tables in planner.tables.by_file():
            reader.read_file(tables)
    return reader.finish()


def read_parts(
    table: Table, station: str, planner: Planner, collector: Collector, tally: Tally
) -> Plan | None:
    """Returns the plan that it followed, or None for a table without rows."""
    plan = None
    for rows in table.parts():
        if rows.cells.is_empty():
            continue
        plan = plan or planner.plan(table, rows)
        try:
            collector.add(rows, plan, station, tally)
        except AmbiguousError:
            plan = planner.settled(plan, table, rows)
            collector.add(rows, plan, station, tally)
    return plan


class _Reader:
    def __init__(self, planner: Planner, settings: TraceSettings) -> None:
        self._planner, self._settings = planner, settings
        self._collector = Collector(settings)
        self._aliases: dict[str, str] = {}  # a station as it was read, and as it turned out
        self._local = False
        self._first_read: dict[str, str] = {}  # each way of reading, and the first table read so
        self._notes: list[str] = []

    def read_file(self, tables: list[Table]) -> None:
        spans = {}
        for table in tables:
            station = f"{table.station}/{table.sheet}" if len(tables) > 1 else table.station
            with self._planner.tables.skipping(table.label, table.optional):
                spans[station] = self._read_table(table, station)
        if not _overlap(list(spans.values())):
            for station in spans.keys() - self._aliases.keys():
                self._aliases[station] = tables[0].station

    def _read_table(self, table: Table, station: str) -> Tally:
        tally = Tally()
        plan = read_parts(table, station, self._planner, self._collector, tally)
        for decoded in table.messages() if table.messages else ():
            self._collector.add_decoded(decoded, tally)
        if not tally.read:
            raise EmptyError("has no rows of data: none holds a time or a number")
        self._first_read.setdefault(str(plan.columns) if plan else table.format, table.label)
        problems = [
            f"{count:,} of {tally.read:,} values left out as {reason}; "
            f"the first is in {table.unit} {tally.examples[reason]}"
            for reason, count in tally.bad.most_common()
        ]
        if plan and tally.bad.total() > _MISREAD * tally.read:
            raise InputError(f"{problems[0]} ({plan.columns})")
        self._notes += [f"{table.label}: {problem}" for problem in problems]
        self._collector.rejected += tally.bad
        self._local |= tally.local
        if tally.sections and tally.sections.first:
            self._aliases[station] = tally.sections.first
            self._notes.append(f"{table.label}: stations from the titles of its sections")
        return tally

    def finish(self) -> Trace:
        collector = self._collector
        collector.settle()
        decoder = self._planner.tables.decoder
        if decoder and decoder.unmatched:
            field, option = next(iter(decoder.unmatched.items()))
            raise InputError(f"no message has the field {quoted(field)} ({option})")
        if not collector.counts.any():
            if collector.rejected["outside_period"]:
                raise InputError("the trace has no samples within --from and --until")
            if collector.rejected.total():
                raise InputError("; ".join(self._notes[:3]))
            raise self._planner.tables.nothing_found()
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
        rejected, counters = dict(+collector.rejected), collector.series.counters
        trace = Trace(keys, steps, counts, rejected, [], collector.samples, places, counters)
        trace = self._without_totals(trace)

        seen = survey(prefetched(trace.batches()), trace.counts)
        trace.steps[:] = milliseconds(self._settings.step) if self._settings.step else seen.steps
        if self._local and "timezone" not in self._settings.model_fields_set:
            refuse_repeated_hour(seen)
        notes = conflict_notes(seen, trace, list(self._planner.columns.values()), self._settings)
        if unplaced := trace.rejected.get("ambiguous_time"):
            notes.append(
                f"{unplaced:,} values left out as ambiguous_time: they are in an hour that came "
                f"twice in {self._settings.timezone}, and the order of rows does not say which"
            )
        skipped = (f"skipped {why.partition('; ')[0]}" for why in self._planner.tables.skipped)
        notes += [f"{label}: {way}" for way, label in self._first_read.items()]
        notes += [*self._notes, *skipped]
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
