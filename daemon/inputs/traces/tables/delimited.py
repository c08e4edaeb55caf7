"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import polars as pl

from gafcast.daemon.inputs.traces.tables.header import TOP_ROWS, HeaderRow, find_header, is_data
from gafcast.daemon.inputs.traces.tables.table import MAX_COLUMNS, Rows, Table
from gafcast.daemon.inputs.traces.tables.text import Text, bare_lines, count_of, in_parts
from gafcast.daemon.inputs.traces.tables.thousands import spilled_rows
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Bools, Ints

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, since commas also stand inside numbers and names
_CELL_LINES = 20  # a quote still open after this many lines is a stray one
_TOP_BYTES = 4 << 20  # holds the header and some rows of the widest table
_LONG_LINE = 1 << 19  # bytes
_OVERRUN = "it has too many fields; a comma in a name or in a number such as 1,234 needs quotes"


def delimited_table(text: Text, settings: TraceSettings, expected: Collection[str]) -> Table:
    lines = text.first[:_TOP_BYTES].decode(errors="replace").split("\n", TOP_ROWS)
    lines = lines[:-1] or lines
    separator = settings.separator or _separator(lines)
    top = list(_records(lines, separator))
    header = find_header([cells for _, cells in top], expected, settings.header_row)
    skipped = top[header.rows][0] if header.rows < len(top) else len(lines)

    def parts() -> Iterator[Rows]:
        line = skipped + 1
        for index, block in enumerate(text.blocks()):
            body = block if index else block.split(b"\n", skipped)[-1]
            for part, numbers in in_parts(body, line, len(header.names), separator):
                yield _rows(part, numbers, separator, header, expected)
            line += count_of("\n", body)

    options = {"encoding": text.encoding, "separator": separator, "header_row": header.number}
    return Table("CSV", parts, options, point="probably" if separator == "," else "maybe")


def _separator(lines: list[str]) -> str:
    """The one that gives the most rows of one width, and the most cells that read as data."""
    if stated := re.fullmatch(r'(?i)"?sep=([\t -!#-~])"?[\s,;]*', lines[0]):
        return stated[1]
    sample = [line[:2000] for line in lines[:5] + lines[5:][-25:] if line.strip()]

    def merit(separator: str) -> int:
        rows = [cells for _, cells in _records(sample, separator) if len(cells) > 1]
        alike = max(Counter(map(len, rows)).values(), default=0)
        return alike + sum(is_data(cell.strip()) for cells in rows for cell in cells)

    present = [mark for mark in _SEPARATORS if any(mark in line for line in sample)]
    best = max(present, key=merit, default=",")
    # Names have spaces too, so they separate only where nothing else does, and between data.
    return " " if merit(best) * 2 < len(sample) and merit(" ") > 2 * len(sample) else best


def _rows(
    body: bytes, lines: Ints, separator: str, header: HeaderRow, expected: Collection[str]
) -> Rows:
    # One column more than the header has. A row that spills into it has a stray separator, and its
    # cells are not under their names.
    schema = dict.fromkeys([*header.names, ""], pl.String)
    cells = _split_quickly(body, separator, schema)
    places, width = np.arange(len(lines)), len(header.names)
    if cells is None or cells.height != len(lines):
        records = list(_records(body.decode(errors="replace").split("\n")[:-1], separator))
        padded = [
            [*row[:width], *[""] * (width - len(row)), "".join(row[width:])] for _, row in records
        ]
        cells = pl.DataFrame(padded, schema, orient="row")
        places = np.array([place for place, _ in records], np.int64)
        short = np.array([len(row) < width for _, row in records], bool)
    else:
        short = _short_lines(body, separator, cells[header.names[-1]], width)
    broken = cells.drop_in_place("").str.contains(r"\S").fill_null(False).to_numpy(writable=True)
    why = _OVERRUN if separator == "," else "it has too many fields"
    rows = Rows(cells, lines[places], broken, why, short, header.titles)
    if separator == ",":
        broken[spilled_rows(rows, body, places, expected)] = True
    return rows


def _short_lines(body: bytes, separator: str, last: pl.Series, width: int) -> Bools:
    """polars reads an absent cell as an empty one, so the separators have to be counted."""
    short = last.is_null().to_numpy(writable=True)
    if short.any():
        bare = bare_lines(body, np.flatnonzero(short))
        short[short] = (bare.str.count_matches(separator, literal=True) < width - 1).to_numpy()
    return short


def _split_quickly(
    body: bytes, separator: str, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    """None where polars cannot: it knows no padding before a quote, and no stray quotes."""
    if not body or separator == " " or (b'"' in body and f'{separator} "'.encode() in body):
        return None
    # It takes some 400 bytes for each cell of a line, even for those that it then drops.
    if any(body.find(b"\n", at, at + _LONG_LINE) < 0 for at in range(0, len(body), _LONG_LINE)):
        return None
    try:
        return pl.read_csv(
            body,
            has_header=False,
            separator=separator,
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        return None


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the place of its first line. A stray quote spoils no line but its own."""
    place = 0
    while place < len(lines):
        needs_csv = '"' in lines[place] or separator == " "
        record = needs_csv and _quoted_record(lines[place : place + _CELL_LINES], separator)
        cells, used = record or (lines[place].split(separator, MAX_COLUMNS), 1)
        yield place, cells
        place += used


def _quoted_record(lines: list[str], separator: str) -> tuple[list[str], int] | None:
    for strict, most in ((True, len(lines)), (False, 1)):
        text = (line + "\n" for line in islice(lines, most))
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            cells = next(reader)
        except csv.Error:
            continue
        # Two stray quotes can look like one cell, but it would hold whole rows.
        if reader.line_num == 1 or not any(
            is_data(part) for cell in cells if "\n" in cell for part in cell.split(separator)[1:]
        ):
            return cells, reader.line_num
    return None
