"""Finds the row of column names among titles, export details, group names and units."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import simplified
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.table import EmptyError, column_names

TOP_ROWS = 200  # rows searched; the longest preambles, which list the query's cells, are shorter
_LEFT_COLUMNS = 30  # enough to tell names from data, however wide the table
_RUN = 4  # this many dated rows on end are data; a preamble has a start, an end and a time saved

_TIME = re.compile(
    r"(\w{3,9},? ){0,2}\d{1,4}([-/. ]\w{1,9}[-/. ]|, )\d{2,4}([ T_,].{0,30})?"
    r"|\d{4}[-/.]\d\d?[-/.]\d.{0,30}|\d{8}T\d.{0,20}|[12]\d{9}(\d{3}){0,3}(\.\d+)?"
)
_NUMBER = re.compile(r"[-+]?\d[\d.,' \u00a0\u202f]*([eE][-+]?\d+)?%?")
_UNIT = re.compile(headings.UNIT)


class HeaderRow(NamedTuple):
    names: list[str]
    rows: int  # above the data, the header's own included
    titles: tuple[str, ...] = ()
    named: bool = True  # the table has a header

    @property
    def number(self) -> int:
        """As `--header-row` gives it."""
        return self.rows if self.named else 0


def is_data(cell: str) -> bool:
    return len(cell) < 64 and bool(_NUMBER.fullmatch(cell) or _TIME.fullmatch(cell))


def find_header(
    top: Sequence[Sequence[str]], expected: Collection[str], given: int | None
) -> HeaderRow:
    """`expected` holds simplified names that the header is likely to have.

    `given` is its row as the user names it: from 1, or 0 for none.
    """
    if given is not None and given > len(top):
        raise InputError(f"has no row {given} (--header-row)")
    if given:
        return HeaderRow(column_names(top[given - 1]), given, title_lines(top[: given - 1]))
    rows = {
        place: cells
        for place, row in enumerate(top)
        if any(cells := [cell.strip() for cell in row])
    }
    if not rows:
        raise EmptyError("is empty")
    data = _data_rows(rows)
    widths = Counter(_filled(rows[place]) for place in data or rows)
    width = max(widths, key=lambda filled: (widths[filled], filled))
    # A header may name columns that are mostly empty, but a row wider than all the data is a slip.
    room = max((len(rows[place]) for place in data), default=width)
    body = _body(data, len(top))
    # Files joined end to end repeat the header, and the first one counts.
    above = {tuple(rows[at]): at for at in reversed(rows) if at < body and at not in data}.values()

    def merit(place: int) -> tuple[float, ...]:
        cells = [cell for cell in rows[place] if cell]
        left = cells[:_LEFT_COLUMNS]
        named = any(simplified(cell) in expected for cell in left)
        units = all(_UNIT.fullmatch(cell) for cell in left)
        filled = min(len(cells), room)
        # Between equals: the one nearest the data or, in a table of text alone, the first.
        nearness = (len(set(cells)), place) if data else (place + 1 in rows, -place)
        return filled + 1.5 * named - 1.5 * units, -sum(map(is_data, left)), *nearness

    if given == 0:
        return HeaderRow(column_names([""] * room), 0, named=False)
    best = max(above, key=merit, default=None)
    if best is None or (data and _filled(rows[best]) * 2 <= width and merit(best)[0] < 2):
        return HeaderRow(column_names([""] * room), data[0], named=False)
    return HeaderRow(column_names(rows[best]), best + 1, title_lines(top[:best]))


def title_lines(rows: Iterable[Sequence[object]]) -> tuple[str, ...]:
    """The rows that are not blank, with tabs between their cells."""
    cells = ([str(cell or "").strip()[:300] for cell in row[:_LEFT_COLUMNS]] for row in rows)
    return tuple("\t".join(filter(None, row)) for row in cells if any(row))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _data_rows(rows: dict[int, list[str]]) -> list[int]:
    """Those with a time in the column that has most times or, if none has, with a number."""
    for pattern in (_TIME, _NUMBER):
        columns: list[list[int]] = [[] for _ in range(_LEFT_COLUMNS)]
        for place, cells in rows.items():
            for found, cell in zip(columns, cells if _filled(cells) > 1 else (), strict=False):
                if len(cell) < 64 and pattern.fullmatch(cell):
                    found.append(place)
        most = max(columns, key=len)
        if most and (len(most) * 2 >= len(rows) or most[-1] >= list(rows)[-2:][0]):
            return most
    return []


def _body(data: list[int], end: int) -> int:
    """A row by which the data has surely begun."""
    runs = (a for a, b in zip(data, data[_RUN - 1 :], strict=False) if b - a == _RUN - 1)
    return next(runs, data[-1] if data else end)
