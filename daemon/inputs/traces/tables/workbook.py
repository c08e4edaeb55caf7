"""Spreadsheets: each visible sheet is a table."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial, reduce
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import listed, quoted
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.files import TraceFile
from gafcast.daemon.inputs.traces.tables.header import TOP_ROWS, HeaderRow, find_header
from gafcast.daemon.inputs.traces.tables.table import EmptyError, Rows, Table
from gafcast.daemon.inputs.traces.tables.text import whole_content
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Ints

_MAX_CELLS = 100_000_000  # a full sheet of nearly 100 columns
_SPARE_CELLS = 5_000_000  # that a sheet may span, however few it fills
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]*>""")
_UNPLACED_CELL = re.compile(rb"[<:]c(?=[\s/>])(?![^<>]{0,200}\br=)")
_ROW_OR_CELL = re.compile(
    rb"""<(?:\w+:)?(row|c)(?=[\s/>])(?:[^<>]{0,200}?\br=["']([A-Za-z]{0,7})(\d{1,10}))?[^<>]*?(/?)>"""
)
_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_ROUNDING = 1e-9  # fastexcel writes a number as text to nine decimals


def sheet_tables(
    file: TraceFile, settings: TraceSettings, expected: Collection[str]
) -> Iterator[Table]:
    content = whole_content(file)
    _refuse_vast_sheets(content)
    try:
        book = fastexcel.read_excel(content)
        for name in _chosen(book.sheet_names, settings.sheet):
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            sheet = load(dtypes="string")
            if (sheet.visible == "visible" or settings.sheet) and sheet.width and sheet.height:
                cells = _unrounded(sheet.to_polars(), load(dtypes="float").to_polars())
                merges = partial(_merges, content, name, sheet.selected_columns[0].absolute_index)
                top = cells.head(TOP_ROWS).fill_null("").rows()
                with suppress(EmptyError):
                    header = find_header(top, expected, settings.header_row)
                    parts = partial(_parts, cells, header, merges)
                    yield Table("a workbook", parts, {"header_row": header.number}, name, "row")
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"is not a workbook that opens ({cause!r}); unpack it if it is a zip"
        ) from None


def _chosen(names: list[str], wanted: tuple[str, ...]) -> list[str]:
    folded = {name.strip().casefold(): name for name in names}
    for name in wanted:
        if name.strip().casefold() not in folded:
            raise InputError(f"has no sheet {quoted(name)} (--sheet), only {listed(names)}")
    return list(dict.fromkeys(folded[name.strip().casefold()] for name in wanted)) or names


def _refuse_vast_sheets(content: bytes) -> None:
    """fastexcel allocates every cell up to the furthest filled one, and aborts if it cannot."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sheets = [name for name in archive.namelist() if "sheets/" in name.lower()]
            sizes = [_size(archive, name) for name in sheets]
    except Exception:  # an older format, or damaged: fastexcel has the last word
        return
    for spanned, filled in sizes:
        if spanned > (most := min(_MAX_CELLS, _SPARE_CELLS + 10 * filled)):
            raise InputError(
                f"has a sheet that spans over {most:,} cells, of which {filled:,} are filled; "
                "delete the rows and columns outside its table, or save it as CSV"
            )


def _size(archive: zipfile.ZipFile, sheet: str) -> tuple[int, int]:
    """The cells that it spans, and those that it fills. It may declare none, or too few."""
    height = width = filled = 0
    for piece in _pieces(archive, sheet):
        if _UNPLACED_CELL.search(piece):
            return _counted_size(archive, sheet)
        if cells := _FILLED_CELL.findall(piece):
            columns, rows = zip(*cells, strict=True)
            width = max(width, *(_column_number(letters.upper()) for letters in set(columns)))
            height, filled = max(height, *map(int, set(rows))), filled + len(cells)
    return height * width, filled


def _counted_size(archive: zipfile.ZipFile, sheet: str) -> tuple[int, int]:
    """The same, more slowly: a row or a cell that states no place follows the one before it."""
    height = width = filled = row = column = 0
    for piece in _pieces(archive, sheet):
        for tag, letters, digits, is_empty in _ROW_OR_CELL.findall(piece):
            if tag == b"row":
                row, column = int(digits or row + 1), 0
                continue
            column = _column_number(letters.upper()) or column + 1
            if not is_empty:
                height, width = max(height, int(digits or row)), max(width, column)
                filled += 1
    return height * width, filled


def _pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Of XML, cut between tags."""
    held = b""
    with archive.open(name) as stream:
        while piece := stream.read(1 << 20):
            whole, end, held = (held[-1024:] + piece).rpartition(b">")
            yield whole + end


def _column_number(letters: bytes) -> int:
    return reduce(lambda n, letter: n * 26 + letter - 64, letters, 0)


def _merges(content: bytes, sheet: str, left: int) -> list[tuple[int, int, int]]:
    """Each merged range's column, counted from `left`, its first row and its end, from 0."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            book, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}"))
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
            pieces = _pieces(archive, target[1:] if target[0] == "/" else f"xl/{target}")
            found = [merge for piece in pieces for merge in _MERGE.findall(piece)]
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
    cells: pl.DataFrame, header: HeaderRow, merges: Callable[[], list[tuple[int, int, int]]]
) -> Iterator[Rows]:
    body = cells.slice(header.rows)
    body.columns = header.names
    # Searching the sheet again is slow, and the last column's gaps are mostly missing values.
    gapped = [column for column in body if 0 < column.null_count() < body.height]
    if any(
        c.name != body.columns[-1] or headings.suited([c.name], headings.STATION + headings.TIME)
        for c in gapped
    ):
        body = _unmerged(body, merges(), header.rows)
    yield Rows.whole(body, header.rows + 1)._replace(titles=header.titles)
