"""Spreadsheets: each visible sheet is a table."""

from collections.abc import Collection, Iterator
from functools import partial

import fastexcel
import polars as pl

from gafcast import InputError
from gafcast.daemon.traces.header import TOP_ROWS, find_header
from gafcast.daemon.traces.table import EmptyError, Rows, Table

_ROUNDING = 1e-9  # fastexcel writes a number as text to nine decimals


def sheet_tables(content: bytes, expected: Collection[str]) -> Iterator[Table]:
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
