"""Tells a file's format from its content, and reads its tables."""

import gzip
import os
import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import simplified, tidied
from gafcast.daemon.inputs.traces import text
from gafcast.daemon.inputs.traces.delimited import delimited_table
from gafcast.daemon.inputs.traces.frames import parquet_table
from gafcast.daemon.inputs.traces.records import is_json, json_table
from gafcast.daemon.inputs.traces.sources import Source, find_sources
from gafcast.daemon.inputs.traces.table import EmptyError, NoTableError, Rows, Table

_MAX_WHOLE_BYTES = 1 << 30  # of a workbook, or of Parquet from a pipe: these are read at once
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNREAD = {
    b"BZh9": "bzip2",
    b"\xfd7zX": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
    b"Rar!": "RAR",
    b"%PDF": "PDF",
    b"<?xm": "XML",
    b"ARRO": "Arrow",
}


def tables_of(source: Source, expected: Collection[str], encoding: str | None) -> list[Table]:
    """`expected` holds simplified names that help to find the header."""
    with source.open() as stream:
        magic = stream.read(4)
        if magic in _UNREAD:
            raise InputError(f"is {_UNREAD[magic]}; unpack it, or export CSV, JSON or Parquet")
        if magic == b"PAR1" and not source.copy and not isinstance(stream, gzip.GzipFile):
            return [parquet_table(source.path.absolute())]
        if magic == b"PAR1" or magic in _WORKBOOKS:
            pieces = chain([magic], iter(partial(stream.read, text.BLOCK_BYTES), b""))
            content = text.joined(pieces, _MAX_WHOLE_BYTES, "save it as a plain Parquet file")
            if magic == b"PAR1":
                return [parquet_table(content)]
            from gafcast.daemon.inputs.traces.workbook import sheet_tables

            return list(sheet_tables(content, expected))

    def read() -> Generator[bytes, None, None]:
        with source.open() as stream:
            yield from text.blocks(stream, encoding)

    with closing(read()) as top:
        first = next(top, b"")
    return [json_table(first, read) if is_json(first) else delimited_table(first, read, expected)]


@contextmanager
def blamed_on(label: str) -> Iterator[None]:
    """Puts a file's name in front of whatever is wrong with it."""
    try:
        yield
    except InputError as error:
        kind = type(error) if isinstance(error, NoTableError) else InputError
        raise kind(f"{label}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{label}: is a damaged or cut-off gzip file: {error}") from None
    except UnicodeError as error:
        raise InputError(f"{label}: is not in the encoding given: {error}") from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{label}: {error.strerror}") from None


def read_table(path: str | os.PathLike[str], expected: Collection[str] = ()) -> Rows:
    """A small table in any format as text: trimmed, "" where empty, and without blank rows.

    `expected` names columns that it is likely to have, which picks out the header and the sheet.
    """
    likely = set(map(simplified, expected))
    with ExitStack() as stack:
        source, *others = find_sources([path], stack)
        with blamed_on(source.label):
            if others or source.in_folder:
                raise InputError("name this file, not its folder")
            found = [list(table.parts()) for table in tables_of(source, likely, None)]
            if not found:
                raise EmptyError("is empty")
            parts = max(found, key=lambda p: len(likely & set(map(simplified, p[0].cells.columns))))
            cells = pl.concat(pl.DataFrame(list(map(tidied, part.cells))) for part in parts)
            lines = np.concatenate([part.lines for part in parts])
            broken = np.concatenate([part.broken for part in parts])
            if broken.any():
                raise InputError(f"line {lines[broken][0]} does not fit the header's columns")
    filled = cells.select(pl.any_horizontal(pl.all() != "")).to_series().to_numpy()
    return Rows(cells.filter(filled), lines[filled], broken[filled])
