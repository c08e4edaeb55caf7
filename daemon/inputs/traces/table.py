"""What every format is read into: named columns, a part at a time."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, SupportsInt, cast

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.models.runtime.arrays import Bools, Ints

MAX_COLUMNS = 50_000  # three times what a spreadsheet holds
_SAMPLE_ROWS = 200  # spread over a part of a table, these show what its columns hold
_WRITABLE = -6 * 10**13, 25 * 10**13  # ms: from the first century to the ninety-ninth


class NoTableError(InputError):
    """Holds no trace at all, as a licence or a sheet of notes. Beside real traces it is skipped."""


class EmptyError(NoTableError):
    """Has no rows, as a failed export leaves a file."""


class AmbiguousError(InputError):
    """A cell has two readings, and the cells read with it do not settle which."""

    def __init__(self, message: str, row: SupportsInt) -> None:
        super().__init__(message)
        self.row = int(row)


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
    parts: Callable[[], Iterator[Rows]]  # from the top on each call; all have the same columns
    sheet: str | None = None
    unit: str = "line"  # what `Rows.lines` counts
    # Whether 1.234 is a fraction. In JSON and workbooks, numbers become text with a point.
    point: Literal["surely", "probably", "maybe"] = "surely"


def simplified(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Cell Name` is `cellname`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy names, none empty and no two alike."""
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(header, 1):
        name = unicodedata.normalize("NFC", " ".join(str(cell).split())) or f"column {place}"
        if name.startswith("^") or name == "*":  # polars would take these for patterns
            name = f"({name})"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
    return names


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested fields become columns with dotted names, and lists and bytes are left out."""
    columns = [leaf for column in frame for leaf in _leaves(column)]
    names = column_names(column.name for column in columns)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _leaves(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _leaves(field.alias(f"{column.name}.{field.name}"))
    elif column.dtype in (pl.Datetime, pl.Date):
        # A year that cannot be written, as in a damaged file, would crash polars or Python.
        wild = ~column.dt.epoch("ms").is_between(*_WRITABLE)
        yield column.set(wild, None) if wild.any() else column
    elif not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary, pl.Duration):
        yield column


def sampled_rows(cells: pl.DataFrame) -> Ints:
    return np.linspace(0, cells.height - 1, min(cells.height, _SAMPLE_ROWS), dtype=int)


def as_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    # A column of whole numbers turns to floats in pandas as soon as one is missing.
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def trimmed(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().fill_null("")


def share_like(column: pl.Series, pattern: str) -> float:
    return int(trimmed(column).str.contains(pattern).sum()) / max(len(column), 1)


def categories() -> pl.Categorical:
    """A type for text that repeats. Unlike polars' default one, it is freed with its column."""
    return pl.Categorical(pl.Categories.random())


def distinct(*columns: pl.Series) -> tuple[Ints, Ints]:
    """The row where each combination of cells first stands, and every row's place among those.

    Times and names repeat, so working on the distinct ones saves most of the cost of reading.
    """
    firsts, places = _distinct_cells(columns[0])
    for column in columns[1:]:
        own_firsts, own = _distinct_cells(column)
        pairs = np.multiply(places, len(own_firsts), dtype=np.int64)
        pairs += own
        firsts, places = _distinct_cells(pl.Series(pairs))
    return firsts, places


def _distinct_cells(column: pl.Series) -> tuple[Ints, Ints]:
    cells = (column.cast(categories()) if column.dtype == pl.String else column).to_physical()
    firsts = cells.arg_unique().to_numpy()
    seen, places = cells.gather(firsts), np.arange(len(firsts), dtype=np.int32)
    whole = len(seen) and seen.dtype.is_integer() and not seen.has_nulls()
    if not (whole and 0 <= cast(int, seen.min()) <= cast(int, seen.max()) <= len(cells)):
        return firsts, cells.replace_strict(seen, places).to_numpy()
    table = np.empty(len(cells) + 1, np.int32)  # for small numbers, five times faster than a hash
    table[seen.cast(pl.UInt32).to_numpy()] = places
    return firsts, table[cells.cast(pl.UInt32).to_numpy()]


def quoted(cell: object) -> str:
    """A cell for a message: short, and unable to drive the terminal."""
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def listed(names: Iterable[str], most: int = 15) -> str:
    shown = [quoted(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def tidied(names: pl.Series) -> pl.Series:
    """Without padding or the `="0042"` that keeps a spreadsheet off it; accents in one form."""
    bare = trimmed(names).str.strip_chars("\0")
    return bare.str.replace(r'^="(.*)"$', "$1").str.normalize("NFC")
