"""Tells each file's format from its content, and opens its tables."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.formats.decoded import Decoded
from gafcast.daemon.inputs.parse.cells import simplified, tidied
from gafcast.daemon.inputs.traces.tables.delimited import delimited_table
from gafcast.daemon.inputs.traces.tables.files import ZIP, TraceFile, find_files
from gafcast.daemon.inputs.traces.tables.frames import frame_table, paths_or_frame
from gafcast.daemon.inputs.traces.tables.json_records import is_json, json_table
from gafcast.daemon.inputs.traces.tables.table import EmptyError, NoTableError, Rows, Table
from gafcast.daemon.inputs.traces.tables.text import Text
from gafcast.daemon.settings.fields import InputFormat
from gafcast.daemon.settings.traces import TraceSettings

if TYPE_CHECKING:
    from gafcast.daemon.inputs.formats.decoder import Decoder

_TOP_BYTES = 1 << 16  # these tell a format
_PARQUET = b"PAR1"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_UNREAD = {
    b"BZh9": "bzip2",
    b"\xfd7zX": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"7z\xbc\xaf": "7z",
    b"Rar!": "RAR",
    b"%PDF": "PDF",
    b"ARRO": "Arrow",
}


class Tables:
    """Those of what the user named: paths, or data in memory. Each pass opens them anew.

    `expected` holds simplified names that help to find a header.
    """

    def __init__(
        self, source: Any, settings: TraceSettings, expected: Collection[str], stack: ExitStack
    ) -> None:
        self._settings, self._expected = settings, expected
        found = paths_or_frame(source)
        self._frame = found if isinstance(found, pl.DataFrame) else None
        self._files = find_files(found, stack) if isinstance(found, list) else []
        self.skipped: dict[str, None] = {}  # why each file or sheet was, in order
        self.decoder: Decoder | None = None  # one for all files, since it remembers their layouts

    def by_file(self, strict: bool = True) -> Iterator[list[Table]]:
        """A file's tables can be read until the next file is asked for.

        Unless `strict`, a file that does not open is left out without a word.
        """
        if self._frame is not None:
            yield [frame_table(self._frame)._replace(label="the data frame", station="frame")]
        ignored = () if strict else (InputError,)
        for packed in self._files:
            with suppress(*ignored):
                for file in _blaming(packed.label, packed.members()):
                    with suppress(*ignored), self.skipping(file.label, file.in_folder):
                        yield self._open(file)

    @contextmanager
    def skipping(self, label: str, optional: bool) -> Iterator[None]:
        """Passes over what holds no trace, if it may. A failed export leaves an empty file."""
        try:
            with blamed_on(label):
                yield
        except NoTableError as error:
            if not optional and not isinstance(error, EmptyError):
                raise
            self.skipped[str(error)] = None

    def nothing_found(self) -> InputError:
        return EmptyError("; ".join(list(self.skipped)[:3]) or "the trace has no samples")

    def _open(self, file: TraceFile) -> list[Table]:
        if not (
            tables := self._messages(file) or _open_tables(file, self._settings, self._expected)
        ):
            raise EmptyError("is empty")
        alone = len(tables) == 1
        return [
            table._replace(
                label=file.label if alone else f"{file.label}, sheet {table.sheet!r}",
                station=file.station,
                optional=file.in_folder or not (alone or self._settings.sheet),
            )
            for table in tables
        ]

    def _messages(self, file: TraceFile) -> list[Table]:
        """One table if the file holds a collector's messages, and otherwise none."""
        with file.open() as stream:
            top = stream.read(_TOP_BYTES)
        if top.startswith((_PARQUET, *_WORKBOOKS)):
            return []
        from gafcast.daemon.inputs.formats.decoder import Decoder
        from gafcast.daemon.inputs.formats.files import read_file, recognise

        if not (format := recognise(top, self._settings)):
            return []

        def messages() -> Iterator[Decoded]:
            self.decoder = self.decoder or Decoder(self._settings)
            with file.open() as stream:
                yield from read_file(stream, format, self._settings, self.decoder)

        options = {"input_format": format} if format in get_args(InputFormat) else {}
        return [
            Table(
                f"{format} messages",
                lambda: iter(()),
                options,
                unit="line or message",
                messages=messages,
            )
        ]


def _open_tables(
    file: TraceFile, settings: TraceSettings, expected: Collection[str]
) -> list[Table]:
    with file.open() as stream:
        magic = stream.read(4)
    if magic == _PARQUET:
        from gafcast.daemon.inputs.traces.tables.parquet import parquet_table

        return [parquet_table(file)]
    if magic in _WORKBOOKS:
        from gafcast.daemon.inputs.traces.tables.workbook import sheet_tables

        return list(sheet_tables(file, settings, expected))
    if magic in _UNREAD:
        raise InputError(f"is {_UNREAD[magic]}; unpack it, or export CSV, JSON or Parquet")
    if magic == b"<?xm":
        raise NoTableError("is XML, but no 3GPP measurement file; export CSV, JSON or Parquet")
    text = Text(file, settings.encoding)
    return [json_table(text) if is_json(text.first) else delimited_table(text, settings, expected)]


def _blaming(label: str, files: Iterator[TraceFile]) -> Iterator[TraceFile]:
    with blamed_on(label):
        yield from files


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
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{label}: is a damaged zip file: {str(error)!r:.200}") from None
    except UnicodeError as error:
        raise InputError(f"{label}: is not in the encoding given: {error}") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror or error}") from None


def read_table(path: str | os.PathLike[str], expected: Collection[str] = ()) -> Rows:
    """A small table in any format as text: trimmed, "" where empty, and without blank rows.

    `expected` names columns that it is likely to have, which picks out the header and the sheet.
    """
    likely = set(map(simplified, expected))
    with ExitStack() as stack:
        file, *others = find_files([path], stack)
        with blamed_on(file.label):
            if others or file.in_folder:
                raise InputError("name this file, not its folder")
            found = [
                list(table.parts()) for table in _open_tables(file, TraceSettings.of(), likely)
            ]
            if not found:
                raise EmptyError("is empty")
            parts = max(found, key=lambda p: len(likely & set(map(simplified, p[0].cells.columns))))
            cells = pl.concat(pl.DataFrame(list(map(tidied, part.cells))) for part in parts)
            lines = np.concatenate([part.lines for part in parts])
            broken = np.concatenate([part.broken for part in parts])
            if broken.any():
                raise InputError(f"line {lines[broken][0]} does not fit the header's columns")
    is_blank = pl.all().is_in(["", "```"])  # a table pasted from a chat ends with its code fence
    filled = cells.select(~pl.all_horizontal(is_blank)).to_series().to_numpy()
    return Rows(cells.filter(filled), lines[filled], broken[filled])
