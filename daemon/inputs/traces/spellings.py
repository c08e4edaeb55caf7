"""Reads one table's times and numbers, the same way from its top to its end."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import AmbiguousError
from gafcast.daemon.inputs.parse.numbers import Numbers, parse_numbers
from gafcast.daemon.inputs.parse.times import Times, parse_times
from gafcast.daemon.inputs.traces.layout import Layout
from gafcast.daemon.inputs.traces.table import Rows, Table
from gafcast.daemon.settings.traces import DateOrder, DecimalMark, TraceSettings


class Spellings:
    """Settles 01/02/2026 and 1.234 for one table, from whatever part of the trace shows how.

    `kin` yields the parts of this table and then of the others with the same columns, and
    `agreed` keeps what they showed, so that they are searched once.
    """

    def __init__(
        self,
        table: Table,
        layout: Layout,
        settings: TraceSettings,
        kin: Callable[[], Generator[Rows, None, None]],
        agreed: dict[str, Any],
    ) -> None:
        self._table, self._layout, self._settings = table, layout, settings
        self._kin, self._agreed = kin, agreed
        self._order: DateOrder | None = settings.date_order
        self._mark: DecimalMark | None = None

    def times(self, rows: Rows) -> Times:
        column = self._layout.timing.of(rows.cells)
        try:
            times = parse_times(column, self._order)
        except AmbiguousError as error:
            order = self._shown(
                "order", lambda c: parse_times(self._layout.timing.of(c), None).order
            )
            if not order:
                raise self._located(error, rows) from None
            times = parse_times(column, order)
        self._order = times.order
        return times

    def numbers(self, rows: Rows) -> Numbers:
        """Of every value column, row by row."""
        columns = [rows.cells[name] for name in self._layout.values.values()]
        if all(column.dtype.is_numeric() for column in columns):
            cells = pl.concat(column.cast(pl.Float64) for column in columns)
        else:
            cells = pl.concat(column.cast(pl.String) for column in columns)
        try:
            numbers = parse_numbers(cells, self._mark)
        except AmbiguousError as error:
            if not (mark := self._likely_mark(cells) or self._shown("mark", self._shown_mark)):
                raise self._located(error, rows) from None
            numbers = parse_numbers(cells, None, mark)
        self._mark = numbers.mark
        shape = len(columns), -1
        values, bad = numbers.values.reshape(shape), numbers.bad.reshape(shape)
        return Numbers(values.T.ravel(), bad.T.ravel(), numbers.mark)

    def _likely_mark(self, cells: pl.Series) -> DecimalMark | None:
        """For cells that do not show it. A writer of three decimals would not give a bare 987."""
        foreign = cells.str.contains(r"\d,\d|\.\d{3}\.").any()
        if self._table.point == "surely" and not foreign:
            return "point"
        usual = self._table.point == "probably" and not cells.str.contains(r"^\s*\d{3}\s*$").any()
        return self._settings.decimal or ("point" if usual and not foreign else None)

    def _shown_mark(self, cells: pl.DataFrame) -> DecimalMark | None:
        # Any measurement may show it, but not a date or a name such as 12.1.
        layout = self._layout
        others = cells.drop(*layout.timing.columns, *layout.stations, *layout.spare)
        text = pl.concat(column.cast(pl.String) for column in others)
        return parse_numbers(text, None).mark

    def _shown(self, what: str, find: Callable[[pl.DataFrame], str | None]) -> Any:
        if what not in self._agreed:
            self._agreed[what] = None
            with closing(self._kin()) as parts:
                for rows in parts:
                    with suppress(AmbiguousError):
                        if found := find(rows.cells):
                            self._agreed[what] = found
                            break
        return self._agreed[what]

    def _located(self, error: AmbiguousError, rows: Rows) -> InputError:
        return InputError(f"{self._table.unit} {rows.lines[error.row % len(rows.lines)]}: {error}")
