"""Rows that are there for people: blanks, units, totals, footers, and the header once more."""

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import simplified, trimmed
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.planning.columns import Columns
from gafcast.daemon.inputs.traces.tables.table import Rows
from gafcast.models.runtime.arrays import Bools, Ints

_NUMBER = r"^[-+]?[\d.,]*\d[\d.,\s]*([eE][-+]?\d+)?%?$"


def find_non_data_rows(rows: Rows, timeless: Ints, columns: Columns) -> tuple[Ints, Ints]:
    """Among the rows with no time: the places of all that are not data, and of the headers."""
    if not timeless.size:
        return timeless, timeless
    cells = rows.cells[timeless]
    text = pl.DataFrame(list(map(trimmed, cells)))
    unread = cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    non_data = _is_not_data(text, columns) & ~(unread & rows.broken[timeless])
    return timeless[non_data], timeless[_headers(text, rows.lines[timeless], columns)]


def _is_not_data(text: pl.DataFrame, columns: Columns) -> Bools:
    time, values = pl.col(columns.time.date), pl.col(list(columns.values.values()))
    totals = pl.any_horizontal(pl.all().str.contains(headings.TOTAL))
    total = time.str.contains(headings.TOTAL) | (totals & time.str.contains(r"^\W*$"))
    worded = ~time.str.contains(r"^\d") & ~pl.any_horizontal(values.str.contains(_NUMBER))
    return text.select(total | worded).to_series().to_numpy()


def _headers(text: pl.DataFrame, lines: Ints, columns: Columns) -> Ints:
    """Files joined end to end repeat the header. If it differs, the columns below have moved."""
    used = [*columns.time.names, *columns.stations, *columns.values.values()]
    names_time = pl.any_horizontal(pl.all().str.to_lowercase() == used[0].lower())
    places = np.flatnonzero(text.select(names_time).to_series().to_numpy())
    for place in places.tolist():
        row = text.row(place, named=True)
        if any(simplified(row[name]) not in simplified(name) for name in used):
            raise InputError(f"line {lines[place]} starts a table with other columns; split it")
    return places
