"""Reads a text file of any size as blocks of whole lines, in UTF-8 with Unix line ends."""

import codecs
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.traces.tables.files import TraceFile
from gafcast.daemon.inputs.traces.tables.table import rows_in_a_part
from gafcast.models.runtime.arrays import Ints

BLOCK_BYTES = 16 << 20  # large enough to hide polars' cost per call, small beside the memory limit
MAX_LINE_BYTES = 256 << 20  # a Prometheus response is one line
_MAX_WHOLE_BYTES = 1 << 30  # of a workbook, or of packed Parquet: these are read at once

# On a table's few names, no library tells Windows-1252 from GBK, so only these are told apart.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# Another script in Windows-1252's letters: a whole word of accents, or four on end.
_GARBLED = re.compile(r"[¡-ÿ]{4}|(?<![A-Za-z¡-ÿ])[¡-ÿ]{2,3}(?![A-Za-z¡-ÿ])|[\u0152-\u2122][¡-ÿ]{2}")


class Text:
    def __init__(self, file: TraceFile, encoding: str | None) -> None:
        self._file, self._named = file, bool(encoding)
        self.encoding = encoding  # unknown for as long as the text is ASCII
        with closing(self.blocks()) as blocks:
            self.first = next(blocks, b"")

    def blocks(self) -> Generator[bytes, None, None]:
        """A file of up to `BLOCK_BYTES` is one block."""
        held = b""
        with self._file.open() as stream:
            for piece in self._in_utf8(stream):
                if end := _end_of_rows(held):
                    yield _unix(held[:end])
                elif len(held) > MAX_LINE_BYTES:
                    raise InputError(f"has a line of over {MAX_LINE_BYTES >> 20} MB")
                held = held[end:] + piece
        if held:
            yield _unix(held if held.endswith(b"\n") else held + b"\n")

    def _in_utf8(self, stream: IO[bytes]) -> Iterator[bytes]:
        decoder = None
        while piece := stream.read(BLOCK_BYTES):
            if not (decoder or self._named) and piece.isascii() and b"\0" not in piece[:4]:
                yield piece
                continue
            self.encoding = self.encoding or _encoding(piece)
            decoder = decoder or codecs.getincrementaldecoder(self.encoding)("replace")
            text = decoder.decode(piece)
            if self.encoding == "cp1252" and not self._named and (word := _GARBLED.search(text)):
                raise InputError(
                    f"has text such as {word[0]!r}, so it is not in UTF-8, UTF-16 or Windows-1252; "
                    "name its --encoding, such as gbk or cp1251"
                )
            # Files joined by `cat` have a byte-order mark at the start of each.
            yield text.replace("\ufeff", "").encode(errors="replace")


def _encoding(piece: bytes) -> str:
    import chardet

    found = chardet.detect(piece, max_bytes=len(piece), include_encodings=_ENCODINGS)["encoding"]
    if not found:
        raise InputError("is not text in UTF-8, UTF-16 or Windows-1252; name its --encoding")
    return codecs.lookup(found).name


def in_parts(block: bytes, line: int, width: int, blank: str) -> Iterator[tuple[bytes, Ints]]:
    """Pieces whose cells fit in memory, each with the numbers of its lines, from `line`.

    A line takes as much room as any other, however short, so those of only `blank` are dropped.
    """
    lines = np.arange(line, line + count_of("\n", block))
    if len(lines) * width > len(block) // 2:
        codes = np.frombuffer(block, np.uint8)
        starts = np.flatnonzero(np.append(True, codes[:-1] == ord("\n")))
        written = ~np.isin(np.arange(256), list(f"\n {blank}".encode()))
        filled = np.logical_or.reduceat(written[codes], starts)
        block = codes[filled.repeat(np.diff(starts, append=len(codes)))].tobytes()
        lines = lines[filled]
    return _halved(block, lines, rows_in_a_part(width))


def _halved(block: bytes, lines: Ints, most: int) -> Iterator[tuple[bytes, Ints]]:
    if len(lines) <= most:
        yield block, lines
    else:
        end = _end_of_rows(block[: len(block) // 2]) or block.index(b"\n") + 1
        count = block.count(b"\n", 0, end)
        yield from _halved(block[:end], lines[:count], most)
        yield from _halved(block[end:], lines[count:], most)


def joined(pieces: Iterable[bytes], limit: int, remedy: str) -> bytes:
    """For a format that cannot be read in parts."""
    whole = io.BytesIO()
    for piece in pieces:
        whole.write(piece)
        if whole.tell() > limit:
            raise InputError(f"is over {limit >> 20:,} MB, and has to be read at once; {remedy}")
    return whole.getvalue()


def whole_content(file: TraceFile) -> bytes:
    with file.open() as stream:
        pieces = iter(lambda: stream.read(BLOCK_BYTES), b"")
        return joined(pieces, _MAX_WHOLE_BYTES, "save it as a plain Parquet file")


def count_of(mark: str, text: bytes) -> int:
    """Four times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))


def bare_lines(block: bytes, places: Ints) -> pl.Series:
    """These lines of a block, counted from 0, without what is in quotes."""
    text = pl.Series([block.decode(errors="replace")]).str.split("\n").explode()
    return text.gather(places).str.replace_all('"[^"]*"', '""')


def _unix(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _end_of_rows(text: bytes) -> int:
    """After the last line end, unless that is inside a quoted cell."""
    line_end = b"\n" if b"\n" in text else b"\r"
    end = text.rfind(line_end, 0, -1) + 1
    quote = text.rfind(b'"', 0, end)
    if quote >= 0 and text.count(b'"', 0, end) % 2:
        return text.rfind(line_end, 0, quote) + 1 or end
    return end
