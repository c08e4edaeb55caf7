"""Cells as text: tidied for use as names, reduced to the distinct ones, or quoted in a message."""

import unicodedata
from collections.abc import Iterable
from typing import SupportsInt, cast

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.models.runtime.arrays import Ints

MAX_NAME = 256  # characters of a station or a KPI; a 3GPP distinguished name has about 150


class AmbiguousError(InputError):
    """A cell has two readings, and the cells read with it do not settle which."""

    def __init__(self, message: str, row: SupportsInt) -> None:
        super().__init__(message)
        self.row = int(row)


def simplified(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Cell Name` is `cellname`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def as_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    # A column of whole numbers turns to floats in pandas as soon as one is missing.
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def trimmed(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().fill_null("")


def tidied(names: pl.Series) -> pl.Series:
    """Without padding or the `="0042"` that keeps a spreadsheet off it; accents in one form."""
    bare = trimmed(names).str.strip_chars("\0")
    return bare.str.replace(r'^="(.*)"$', "$1").str.normalize("NFC")


def categories() -> pl.Categorical:
    """A type for text that repeats. Unlike polars' default one, it is freed with its column."""
    return pl.Categorical(pl.Categories.random())


def distinct(*columns: pl.Series) -> tuple[Ints, Ints]:
    """The row where each combination of cells first stands, and every row's place among those.

    Times and names repeat, so working on the distinct ones saves most of the cost of reading.
    """
    firsts, places = _distinct_cells(columns[0])
    for column in columns[1:]:
        inner_firsts, inner = _distinct_cells(column)
        pairs = np.multiply(places, len(inner_firsts), dtype=np.int64)
        pairs += inner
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
