"""Finds numbers such as 1,234 that a comma-separated file gives with no quotes.

Such a number spills into the next column. A row that then overruns the header is plainly broken.
This is for the rest, where an empty column takes up the spill and 1,234 would be read as 1.
"""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import quoted, simplified, trimmed
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.table import Rows, sampled_rows
from gafcast.daemon.inputs.traces.tables.text import bare_lines, count_of
from gafcast.models.runtime.arrays import Ints

_HEAD, _TAIL = r"-?[1-9]\d{0,2}", r"\d{3}(\.\d+)?"
_GROUPED = rf"(^|,)\s*{_HEAD},{_TAIL}\s*(,|$)"
_SPLIT = re.compile(f"{_HEAD},{_TAIL}")
_SAMPLE_COLUMNS = 100  # of a wider table, searched for a split number
_MANY_ROWS = 30  # one tail in ten starts with 0, so this many rows seldom show none
_REMEDY = "export without thousands separators"


def spilled_rows(rows: Rows, body: bytes, places: Ints, wanted: Collection[str]) -> Ints:
    """The place of a lone row that spills, if there is one. Several are refused.

    `places` are the rows' lines in `body`, and `wanted` the simplified names of columns to be read.
    """
    found = _rows_unlike_the_rest(rows, body, places)
    if found.size > 1:
        raise InputError(
            f"line {rows.lines[found[0]]} and others have a number such as 1,234 with no quotes, "
            f"which spills into the next column; {_REMEDY}"
        )
    _refuse_split_columns(rows, body, places, wanted)
    return found


def _rows_unlike_the_rest(rows: Rows, body: bytes, places: Ints) -> Ints:
    """Those with a number under a heading that promises none, or with a comma too many."""
    assert rows.short is not None
    last, commas, none = rows.cells[:, -1], rows.cells.width - 1, places[:0]
    spare = _is_spare(last.name) and f"column {commas}" not in rows.cells.columns
    filled = (last if spare else last.clear()).cast(pl.Float64, strict=False).is_not_null()
    gaps = last.has_nulls() or (last == "").any()
    extra = gaps and count_of(",", body) > commas * np.count_nonzero(~rows.short)
    if not (extra or filled.any()):
        return none
    text = bare_lines(body, places)
    grouped = text.str.contains(_GROUPED)
    long = text.str.count_matches(",", literal=True) > commas
    plain = ~grouped & ~pl.Series(rows.short) & text.str.contains(r"\d")
    if filled.any() and (filled & grouped).sum() >= 0.9 * int(filled.sum()):
        return np.flatnonzero((filled & grouped).to_numpy())
    # Some exporters end every row with a separator.
    if (plain & long).sum() * 10 < plain.sum():
        return np.flatnonzero((grouped & long & text.str.ends_with(",")).to_numpy())
    return none


def _refuse_split_columns(rows: Rows, body: bytes, places: Ints, wanted: Collection[str]) -> None:
    """Where every row spills, none stands out, so each pair of columns is judged by its digits."""
    sample = sampled_rows(rows.cells)
    cells = rows.cells[sample, :_SAMPLE_COLUMNS]
    joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
    if not cells.select(joined.str.contains(_GROUPED).any()).item():
        return
    columns = cells.fill_null("").to_dict(as_series=False)
    for left, right in pairwise(columns):
        pairs = zip(map(str.strip, columns[left]), map(str.strip, columns[right]), strict=True)
        numbers = {row: pair for row, pair in enumerate(pairs) if pair[0][-1:].isdigit()}
        halves = {row: pair for row, pair in numbers.items() if pair[1][:1].isdigit()}
        if len(halves) < 2 or not all(_SPLIT.fullmatch(",".join(p)) for p in halves.values()):
            continue
        text = bare_lines(body, places[sample[list(numbers)]])
        if not text.str.contains(_GROUPED).any():  # the two are quoted apart
            continue
        uneven = (text.str.count_matches(",", literal=True) != rows.cells.width - 1).any()
        later = rows.cells[sample[list(halves)], cells.get_column_index(right) + 1 :]
        at_end = all((trimmed(column) == "").all() for column in later)
        unexpected = uneven or (_is_spare(right) and not _is_spare(left))
        # No one forecasts a value that never moves, beside an unread one that does.
        read_alone = simplified(left) in wanted and simplified(right) not in wanted
        unexpected |= read_alone and len({head for head, _ in halves.values()}) == 1
        if _are_one_number(list(halves.values()), left, right, unexpected, at_end):
            row, pair = next(iter(halves.items()))
            raise InputError(
                f"line {rows.lines[sample[row]]} and others seem to have a number with no quotes, "
                f"{quoted(','.join(pair))}, that spills from {quoted(left)} into {quoted(right)}; "
                f"{_REMEDY} or, if these are two numbers, with quotes or semicolons"
            )


def _are_one_number(
    halves: list[tuple[str, str]], left: str, right: str, unexpected: bool, at_end: bool
) -> bool:
    """Whether pairs such as 12 and 345 are 12,345, and not a count beside a count or a code.

    `unexpected` says that the rows do not fit the header, `at_end` that no cell follows the pair.
    """
    heads, tails = (set(half) for half in zip(*halves, strict=True))
    coded = len(tails) < min(len(halves) / 2, _MANY_ROWS) or len(tails) == 1
    if coded or _measures_nothing(right):
        return False
    if min(tails) < "1":  # no count is written 034, and few codes run on to 900
        return unexpected or max(tails) >= "9"
    unvaried = len(heads) == 1 or len(halves) < _MANY_ROWS
    return unexpected and at_end and unvaried and not _measures_nothing(left)


def _measures_nothing(heading: str) -> bool:
    return headings.rank(heading, headings.STATION + headings.BOOKKEEPING) is not None


def _is_spare(heading: str) -> bool:
    return headings.rank(heading, headings.REMARK) is not None
