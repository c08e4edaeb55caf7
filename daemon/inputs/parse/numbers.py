"""Reads a column of values, however its numbers and its missing ones are spelled."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast.daemon.inputs.parse.cells import AmbiguousError, quoted, tidied
from gafcast.daemon.settings.traces import DecimalMark
from gafcast.models.runtime.arrays import Bools

# What vendors, databases and spreadsheets write for "no value".
_MISSING = (
    r"(?i)^(|[-–—?*./]+|nil|null|none|undefined|missing|no data|n[./]?a\.?|-?nan|/0|\\n|<na>"
    r"|#(n/a|nv|div/0|value|num|null|ref|name)[!?]?)$"
)
_GROUP = "[ '’\u00a0\u2009\u202f]"  # noqa: RUF001
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _spelling(mark: str, group: str) -> str:
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}((({group}[0-9]{{2}})*{group}|{_GROUP})[0-9]{{3}})+"
    return f"^[-+]?({whole})({mark}[0-9]*)?([eE][-+]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _spelling(r"\.", ","), _spelling(",", r"\.")


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where missing or bad
    bad: Bools
    mark: DecimalMark | None  # as given, or as the cells show


def parse_numbers(column: pl.Series, mark: DecimalMark | None) -> Numbers:
    """Only cells such as 1.234 depend on `mark`. Without it, the other cells must settle it."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Numbers(column.cast(pl.Float64).to_numpy(), np.zeros(len(column), bool), mark)
    text = column.cast(pl.String)
    plain = text.cast(pl.Float64, strict=False)
    if mark is None and plain.null_count() == text.null_count():
        mark = _shown_mark(text.head(1000))
    if mark != "point":
        return _parse_spelled(text, mark)
    values, bad = plain.to_numpy(), np.zeros(len(text), bool)
    if plain.null_count() > text.null_count():
        odd = (plain.is_null() & text.is_not_null()).arg_true()
        values, places = values.copy(), odd.to_numpy()
        values[places], bad[places], _ = _parse_spelled(text.gather(odd), mark)
    return Numbers(values, bad, mark)


def _parse_spelled(cells: pl.Series, mark: DecimalMark | None) -> Numbers:
    text = tidied(cells).str.strip_suffix("%").str.strip_chars_end().str.replace("−", "-")
    mark = mark or _shown_mark(text)
    point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
    if not mark and (either := text.str.contains(_EITHER)).any():
        row = either.arg_true()[0]
        raise AmbiguousError(
            f"in {quoted(text[row])} the mark may be a decimal one or stand between thousands; "
            "name the decimal mark with --decimal point or --decimal comma",
            row,
        )
    as_comma = comma & (~point | (mark == "comma"))
    digits = text.str.replace_all(f",|{_GROUP}", "").zip_with(point, text)
    if as_comma.any():
        swapped = text.str.replace_all(rf"\.|{_GROUP}", "").str.replace(",", ".", literal=True)
        digits = swapped.zip_with(as_comma, digits)
    values = digits.cast(pl.Float64, strict=False)
    bad = values.is_null() & ~text.str.contains(_MISSING)
    return Numbers(values.to_numpy(), bad.to_numpy(), mark)


def _shown_mark(text: pl.Series) -> DecimalMark | None:
    """By the cells that can be read only one way. One slip must not turn all the others."""
    point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
    points, commas = int((point & ~comma).sum()), int((comma & ~point).sum())
    enough = 3 if text.str.contains(_EITHER).sum() > 50 else 1
    if points >= max(enough, 4 * commas):
        return "point"
    return "comma" if commas >= max(enough, 4 * points) else None


def numeric_share(column: pl.Series) -> float | None:
    """Of the cells that are not missing, how many are numbers. None if all are missing."""
    if column.dtype == pl.Boolean or column.dtype.is_temporal():
        return 0.0
    values, bad, _ = parse_numbers(column, "point")
    numbers = int((~np.isnan(values)).sum())
    return numbers / (numbers + int(bad.sum())) if numbers or bad.any() else None
