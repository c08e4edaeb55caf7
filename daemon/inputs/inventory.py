"""Reads the inventory: a row for each station, and a column for each of its labels."""

import os
import re
import unicodedata

from gafcast import InputError
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.inputs.parse.cells import listed, quoted
from gafcast.daemon.inputs.traces import Rows, names, read_table
from gafcast.daemon.inputs.traces.formats import blamed_on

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
    cells = rows.cells
    if cells.height > MAX_STATIONS:
        raise InputError(f"has {cells.height:,} stations; the limit is {MAX_STATIONS:,}")
    station = _station_column(cells.columns)
    columns = [name for name in cells.columns if name != station and (cells[name] != "").any()]
    labels = _labels(columns)
    for name in columns:
        if (long := (cells[name].str.len_chars() > MAX_VALUE).to_numpy()).any():
            raise InputError(
                f"line {rows.lines[long][0]}: {quoted(name)} is over {MAX_VALUE} characters"
            )

    inventory: dict[str, dict[str, str]] = {}
    shared: dict[str, str] = {}  # one copy of each region's name, not one a station
    for line, (name, *values) in zip(
        rows.lines, cells[[station, *columns]].iter_rows(), strict=True
    ):
        if not name:
            raise InputError(f"line {line} has no station")
        own = {
            label: shared.setdefault(value, value)
            for label, value in zip(labels, values, strict=True)
            if value
        }
        if inventory.setdefault(name, own) != own:
            raise InputError(f"line {line} gives {quoted(name)} other labels than an earlier line")
    return inventory


def _station_column(columns: list[str]) -> str:
    found = names.best(columns, names.STATION)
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
        label = _label(column)
        if taken.setdefault(label, column) != column:
            raise InputError(
                f"columns {quoted(taken[label])} and {quoted(column)} would both be "
                f"the label {label}; rename one"
            )
    return list(taken)


def _label(column: str) -> str:
    """A name that every Prometheus accepts: `Región (2)` is `region_2`."""
    plain = unicodedata.normalize("NFKD", column.casefold()).encode("ascii", "ignore").decode()
    label = "_".join(re.findall("[a-z0-9]+", plain))
    if not label:
        raise InputError(f"column {quoted(column)} needs a name in Latin letters to be a label")
    return f"station_{label}" if label in _RESERVED or label[0].isdigit() else label
