"""Spreadsheets: each visible sheet is a table."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from functools import partial, reduce

import fastexcel
import polars as pl

from gafcast import InputError
from gafcast.daemon.traces.header import TOP_ROWS, find_header
from gafcast.daemon.traces.table import EmptyError, Rows, Table

_MAX_CELLS = 100_000_000  # a full sheet of nearly 100 columns
_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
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
                yield Table(partial(_parts, cells, expected), name, "row")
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
        (
            int(corner[2]) * reduce(lambda n, letter: n * 26 + letter - 64, corner[1], 0)
            for corner in filter(None, corners)
        ),
        default=0,
    )


def _unrounded(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    def restored(text: pl.Series, number: pl.Series) -> pl.Series:
        lost = (text.cast(pl.Float64, strict=False) - number).abs()
        rounded = (lost > 0) & (lost < _ROUNDING)
        return number.cast(pl.String).zip_with(rounded.fill_null(False), text)

    return pl.DataFrame([restored(*pair) for pair in zip(texts, numbers, strict=True)])


def _parts(cells: pl.DataFrame, expected: Collection[str]) -> Iterator[Rows]:
    if cells.is_empty():
        raise EmptyError("is empty")
    header = find_header(cells.head(TOP_ROWS).fill_null("").rows(), expected)
    body = cells.slice(header.rows)
    body.columns = header.names
    yield Rows.whole(body, header.rows + 1)
