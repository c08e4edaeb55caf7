"""Works out each table's plan, from the options and from the rows themselves."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from itertools import chain, takewhile
from typing import Any

import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import AmbiguousError, simplified
from gafcast.daemon.inputs.parse.numbers import parse_numbers
from gafcast.daemon.inputs.parse.times import parse_times
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.planning.columns import Columns, find_columns
from gafcast.daemon.inputs.traces.planning.plan import Plan, as_config, as_text
from gafcast.daemon.inputs.traces.planning.time_columns import has_timed_rows
from gafcast.daemon.inputs.traces.tables.opening import Tables, blamed_on
from gafcast.daemon.inputs.traces.tables.table import (
    EmptyError,
    NoTableError,
    Rows,
    Table,
    sampled_rows,
)
from gafcast.daemon.settings.traces import DecimalMark, TraceSettings

_SAMPLE_CELLS = 5000  # spread over a table's first part, these show how it spells dates and numbers


def plan_trace(source: Any, settings: TraceSettings) -> str:
    """How `read_trace` would read each table, as config files. It reads only their first parts."""
    configs = {}
    with ExitStack() as stack:
        planner = Planner(source, settings, stack)
        for table in chain.from_iterable(planner.tables.by_file()):
            with planner.tables.skipping(table.label, table.optional):
                first = next((rows for rows in table.parts() if not rows.cells.is_empty()), None)
                if not (first or table.messages):
                    raise EmptyError("has no rows")
                plan = planner.plan(table, first) if first else None
                configs[table.label] = as_config(table, plan, settings)
    if not configs:
        raise planner.tables.nothing_found()
    return as_text(configs) + "".join(f"# Skipped {why}\n" for why in planner.tables.skipped)


class Planner:
    """Tables with the same headings come from one exporter, and are read alike."""

    def __init__(self, source: Any, settings: TraceSettings, stack: ExitStack) -> None:
        given = [settings.time_field or "", *settings.station_field, *settings.kpi_fields.values()]
        expected = headings.EXPECTED | set(filter(None, map(simplified, given)))
        self.tables = Tables(source, settings, expected, stack)
        self.columns: dict[tuple[str, ...], Columns] = {}  # by a table's headings
        self._settings = settings
        self._kpi_spellings: dict[str, str] = {}
        self._shown: dict[tuple[str, ...], Any] = {}  # by what was sought, and the headings

    def plan(self, table: Table, first: Rows) -> Plan:
        plan = Plan(self._columns_of(table, first.cells), self._settings.date_order)
        count = max(_SAMPLE_CELLS // len(plan.columns.values), 1)
        sample = first.cells[sampled_rows(first.cells, count)]
        try:
            order = parse_times(plan.times(sample), plan.date_order).order
            return Plan(plan.columns, order, parse_numbers(plan.values(sample), None).mark)
        except InputError:
            return self.settled(plan, table, first)

    def settled(self, plan: Plan, table: Table, rows: Rows) -> Plan:
        """With whatever 01/02/2026 and 1.234 in these rows need, from any part of the trace."""
        columns, values = plan.columns, plan.values(rows.cells)

        def order_in(cells: pl.DataFrame) -> str | None:
            return parse_times(plan.times(cells), None).order

        def mark_in(cells: pl.DataFrame) -> str | None:
            # Any measurement may show it, but not a date or a name such as 12.1.
            others = cells.drop(*columns.time.names, *columns.stations, *columns.spare)
            return parse_numbers(pl.concat(each.cast(pl.String) for each in others), None).mark

        try:
            order = parse_times(plan.times(rows.cells), plan.date_order).order
        except AmbiguousError as error:
            if not (order := self._search(order_in, table, rows)):
                raise _located(error, table, rows) from None
        try:
            mark = parse_numbers(values, plan.decimal).mark
        except AmbiguousError as error:
            if not (mark := self._likely_mark(table, values) or self._search(mark_in, table, rows)):
                raise _located(error, table, rows) from None
        return Plan(columns, order, mark)

    def _columns_of(self, table: Table, cells: pl.DataFrame) -> Columns:
        settings = self._settings
        if (names := tuple(cells.columns)) in self.columns:
            return self.columns[names]
        try:
            columns = find_columns(cells, settings)
        except InputError as error:
            # A glossary lists the KPIs' names, which can pass for a header.
            if table.sheet and not has_timed_rows(cells[sampled_rows(cells)]):
                raise NoTableError(str(error)) from None
            raise
        if not settings.value_field and settings.wide != "stations":
            # One KPI, though one file says DL_Traffic and the next DL traffic.
            known = self._kpi_spellings
            values = {known.get(simplified(kpi), kpi): name for kpi, name in columns.values.items()}
            if len(values) == len(columns.values):
                columns = columns._replace(values=values)
            known |= {simplified(kpi): kpi for kpi in columns.values}
        return self.columns.setdefault(names, columns)

    def _likely_mark(self, table: Table, cells: pl.Series) -> DecimalMark | None:
        """For cells that do not show it. A writer of three decimals would not give a bare 987."""
        foreign = cells.str.contains(r"\d,\d|\.\d{3}\.").any()
        if table.point == "surely" and not foreign:
            return "point"
        usual = table.point == "probably" and not cells.str.contains(r"^\s*\d{3}\s*$").any()
        return self._settings.decimal or ("point" if usual and not foreign else None)

    def _search(self, find: Callable[[pl.DataFrame], str | None], table: Table, rows: Rows) -> Any:
        """What the first part that can tell shows: of this table, or of another like it."""
        key = (find.__name__, *rows.cells.columns)
        if key not in self._shown:
            self._shown[key] = None
            with closing(self._parts_like(table, rows.cells.columns)) as parts:
                for part in parts:
                    with suppress(AmbiguousError):
                        if found := find(part.cells):
                            self._shown[key] = found
                            break
        return self._shown[key]

    def _parts_like(self, first: Table, names: list[str]) -> Generator[Rows, None, None]:
        # What is wrong with another file is reported when its turn comes.
        for table in chain([first], chain.from_iterable(self.tables.by_file(strict=False))):
            with suppress(InputError), blamed_on(table.label):
                yield from takewhile(lambda rows: rows.cells.columns == names, table.parts())


def _located(error: AmbiguousError, table: Table, rows: Rows) -> InputError:
    return InputError(f"{table.unit} {rows.lines[error.row % len(rows.lines)]}: {error}")
