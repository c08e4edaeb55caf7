"""Spreadsheets: each visible sheet is a table."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial, reduce
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.traces import names
from gafcast.daemon.inputs.traces.header import TOP_ROWS, find_header
from gafcast.daemon.inputs.traces.table import EmptyError, Rows, Table
from gafcast.models.runtime.arrays import Ints

_MAX_CELLS = 100_000_000  # a full sheet of nearly 100 columns
_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_ROUNDING = 1e-9  # fastexcel writes a number as text to nine decimals


def sheet_tables(content: bytes, expected: Collection[str]) -> Iterator[Table]:
    if _largest_sheet(content) > _MAX_CELLS:
        raise InputError(
            f"has a sheet that spans over {_MAX_CELLS:,} cells; "
            "delete the rows and columns outside its table, or save it as CSV"
        )
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            sheet = load(dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                cells = _unrounded(sheet.to_polars(), load(dtypes="float").to_polars())
                merges = partial(_merges, content, name, sheet.selected_columns[0].absolute_index)
                yield Table(partial(_parts, cells, expected, merges), name, "row")
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"is not a workbook that opens ({cause}); unpack a zip archive") from None


def _largest_sheet(content: bytes) -> int:
    """The cells that it declares. fastexcel allocates them all, and aborts if it cannot."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
            corners = [_CORNER.search(archive.open(name).read(2048)) for name in sheets]
    except Exception:  # an older format, or damaged: fastexcel has the last word
        return 0
    return max(
        (int(corner[2]) * _column_number(corner[1]) for corner in filter(None, corners)),
        default=0,
    )


def _column_number(letters: bytes) -> int:
    return reduce(lambda n, letter: n * 26 + letter - 64, letters, 0)


def _merges(content: bytes, sheet: str, left: int) -> list[tuple[int, int, int]]:
    """Each merged range's column, counted from `left`, its first row and its end, from 0."""
    found, held = set(), b""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            book, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}"))
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
            with archive.open(target[1:] if target[0] == "/" else f"xl/{target}") as stream:
                while piece := stream.read(1 << 20):
                    held = held[-64:] + piece
                    found.update(_MERGE.findall(held))
    except Exception:  # an older format: its blank cells are counted and reported
        return []
    return [(_column_number(at) - 1 - left, int(top) - 1, int(end)) for at, top, end in found]


def _unmerged(body: pl.DataFrame, merges: list[tuple[int, int, int]], top: int) -> pl.DataFrame:
    """A merged cell stands in each of its rows, though only the first holds it."""
    sources: dict[int, Ints] = defaultdict(lambda: np.arange(body.height))
    for column, start, end in merges:
        if start >= top and 0 <= column < body.width:
            sources[column][start - top : max(end - top, 0)] = start - top
    return body.with_columns(
        cells.fill_null(cells.gather(sources[at])) for at, cells in enumerate(body) if at in sources
    )


def _unrounded(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    def restored(text: pl.Series, number: pl.Series) -> pl.Series:
        lost = (text.cast(pl.Float64, strict=False) - number).abs()
        rounded = (lost > 0) & (lost < _ROUNDING)
        return number.cast(pl.String).zip_with(rounded.fill_null(False), text)

    return pl.DataFrame([restored(*pair) for pair in zip(texts, numbers, strict=True)])


def _parts(
    cells: pl.DataFrame, expected: Collection[str], merges: Callable[[], list[tuple[int, int, int]]]
) -> Iterator[Rows]:
    if cells.is_empty():
        raise EmptyError("is empty")
    header = find_header(cells.head(TOP_ROWS).fill_null("").rows(), expected)
    body = cells.slice(header.rows)
    body.columns = header.names
    # Searching the sheet again is slow, and the last column's gaps are mostly missing values.
    gapped = [column for column in body if 0 < column.null_count() < body.height]
    if any(
        c.name != body.columns[-1] or names.suited([c.name], names.STATION + names.TIME)
        for c in gapped
    ):
        body = _unmerged(body, merges(), header.rows)
    yield Rows.whole(body, header.rows + 1)._replace(titles=header.titles)
