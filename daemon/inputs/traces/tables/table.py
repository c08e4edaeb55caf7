"""What every format is read into: named columns, a part at a time."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.formats.decoded import Decoded
from gafcast.daemon.inputs.parse.cells import trimmed
from gafcast.models.runtime.arrays import Bools, Ints

MAX_COLUMNS = 50_000  # three times what a spreadsheet holds
PART_CELLS = 3 << 20  # about 50 MB
_SAMPLE_ROWS = 200  # spread over a part of a table, these show what its columns hold
_WRITABLE = -6 * 10**13, 25 * 10**13  # ms: from the first century to the ninety-ninth


class NoTableError(InputError):
    """Holds no trace at all, as a licence or a sheet of notes. Beside real traces it is skipped."""


class EmptyError(NoTableError):
    """Has no rows, as a failed export leaves a file."""


class Rows(NamedTuple):
    cells: pl.DataFrame
    lines: Ints  # where a user finds each row, from 1
    broken: Bools  # rows that do not split into the table's columns
    why_broken: str = ""
    short: Bools | None = None  # rows that end before the last column, as some exporters' do
    titles: tuple[str, ...] = ()  # the lines above the table's header

    @classmethod
    def whole(cls, cells: pl.DataFrame, first_line: int = 1) -> "Rows":
        lines = np.arange(first_line, first_line + cells.height)
        return cls(cells, lines, np.zeros(cells.height, bool))


class Table(NamedTuple):
    format: str
    parts: Callable[[], Iterator[Rows]]  # from the top on each call; all have the same columns
    options: Mapping[str, object] = {}  # what was found out in opening it, by the option's name
    sheet: str | None = None
    unit: str = "line"  # what `Rows.lines` counts
    # Whether 1.234 is a fraction. In JSON and workbooks, numbers become text with a point.
    point: Literal["surely", "probably", "maybe"] = "surely"
    messages: Callable[[], Iterator[Decoded]] | None = None  # in place of parts; they need no plan
    label: str = ""
    station: str = ""  # the file's name
    optional: bool = False  # skipped if it holds no trace


def rows_in_a_part(width: int) -> int:
    return max(PART_CELLS // max(width, 3), 1)


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy names, none empty and no two alike."""
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(header, 1):
        if place > MAX_COLUMNS:
            raise InputError(f"has over {MAX_COLUMNS:,} columns, which is the limit")
        name = unicodedata.normalize("NFC", " ".join(str(cell).split())) or f"column {place}"
        if name.startswith("^") or name == "*":  # polars would take these for patterns
            name = f"({name})"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested fields become columns with dotted names, and lists and bytes are left out."""
    columns = [leaf for column in frame for leaf in _leaves(column)]
    names = column_names(column.name for column in columns)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _leaves(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.BaseExtension):
        yield from _leaves(column.ext.storage())
    elif isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _leaves(field.alias(f"{column.name}.{field.name}"))
    elif column.dtype in (pl.Datetime, pl.Date):
        # A year that cannot be written, as in a damaged file, would crash polars or Python.
        wild = ~column.dt.epoch("ms").is_between(*_WRITABLE)
        yield column.set(wild, None) if wild.any() else column
    elif not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary, pl.Duration):
        yield column


def sampled_rows(cells: pl.DataFrame, count: int = _SAMPLE_ROWS) -> Ints:
    return np.linspace(0, cells.height - 1, min(cells.height, count), dtype=int)


def share_like(column: pl.Series, pattern: str) -> float:
    return int(trimmed(column).str.contains(pattern).sum()) / max(len(column), 1)
