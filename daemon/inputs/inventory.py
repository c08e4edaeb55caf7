"""Reads the inventory: a row for each station, and a column for each of its labels."""

import os
import re
import unicodedata

import polars as pl

from gafcast import InputError
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.inputs.parse.cells import listed, quoted
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.opening import blamed_on, read_table
from gafcast.daemon.inputs.traces.tables.table import Rows
from gafcast.daemon.settings.calendar import zone_named
from gafcast.models.runtime.arrays import Bools

MAX_STATIONS = 2_000_000  # twice the default limit on series
MAX_LABELS = 40  # Mimir and Cortex drop series with many more
MAX_VALUE = 500  # characters; a label is a name or an address, never a note

_EXPECTED = ("station", "site", "region", "cell", "cellname", "vendor")

# Prometheus, the alert rules and gafcast's other metrics give these a meaning of their own.
_RESERVED = {"alertname", "id", "instance", "job", "kind", "kpi", "le", "quantile", "severity"}


def read_inventory(path: str | os.PathLike[str]) -> Inventory:
    rows = read_table(path, _EXPECTED)
    with blamed_on(os.fspath(path)):
        return _inventory(rows)


def _inventory(rows: Rows) -> Inventory:
    station = _station_column(rows.cells.columns)
    wanted = ~_is_not_a_station(rows.cells, station)
    cells, lines = rows.cells.filter(wanted), rows.lines[wanted]
    if cells.height > MAX_STATIONS:
        raise InputError(f"has {cells.height:,} stations; the limit is {MAX_STATIONS:,}")
    columns = [name for name in cells.columns if name != station and (cells[name] != "").any()]
    labels = _labels(columns)
    for name in columns:
        if (long := (cells[name].str.len_chars() > MAX_VALUE).to_numpy()).any():
            raise InputError(
                f"line {lines[long][0]}: {quoted(name)} is over {MAX_VALUE} characters"
            )

    inventory: dict[str, dict[str, str]] = {}
    shared: dict[str, str] = {}  # one copy of each region's name, not one a station
    for line, (name, *values) in zip(lines, cells[[station, *columns]].iter_rows(), strict=True):
        if not name:
            raise InputError(f"line {line} has no station")
        own = {
            label: shared.setdefault(value, value)
            for label, value in zip(labels, values, strict=True)
            if value
        }
        if "timezone" in own:
            try:
                zone_named(own["timezone"])
            except ValueError as error:
                raise InputError(
                    f"line {line}: timezone {quoted(own['timezone'])}: {error}"
                ) from None
        if inventory.setdefault(name, own) != own:
            raise InputError(f"line {line} gives {quoted(name)} other labels than an earlier line")
    return inventory


def _is_not_a_station(cells: pl.DataFrame, station: str) -> Bools:
    """Totals, a row of units under the header, and the header once more."""
    name, total = pl.col(station), pl.all().str.contains(headings.TOTAL)
    counted = name.str.contains(headings.COUNTED_TOTAL) | ((name == "") & pl.any_horizontal(total))
    unit, first = pl.all().str.contains(f"^(?:{headings.UNIT})$"), pl.int_range(pl.len()) == 0
    units = first & (
        pl.all_horizontal(unit | (pl.all() == "")) & (cells.width > 1)
        | pl.any_horizontal(unit) & (name == "")
    )
    found: Bools = cells.select(counted | units | (name == station)).to_series().to_numpy()
    return found


def _station_column(columns: list[str]) -> str:
    found = headings.best(columns, headings.STATION)
    if len(found) != 1:
        raise InputError(
            f"cannot tell which of {listed(found or columns)} holds the stations; "
            "call that column station"
        )
    return found[0]


def _labels(columns: list[str]) -> list[str]:
    if len(columns) > MAX_LABELS:
        raise InputError(f"has {len(columns)} columns of labels; the limit is {MAX_LABELS}")
    taken: dict[str, str] = {}
    for column in columns:
        label = label_name(column)
        if taken.setdefault(label, column) != column:
            raise InputError(
                f"columns {quoted(taken[label])} and {quoted(column)} would both be "
                f"the label {label}; rename one"
            )
    return list(taken)


def label_name(column: str) -> str:
    """A name that every Prometheus accepts: `Región (2)` is `region_2`."""
    plain = unicodedata.normalize("NFKD", column.casefold()).encode("ascii", "ignore").decode()
    label = "_".join(re.findall("[a-z0-9]+", plain))
    if not label:
        raise InputError(f"column {quoted(column)} needs a name in Latin letters to be a label")
    return f"station_{label}" if label in _RESERVED or label[0].isdigit() else label
