"""Reads a text file of any size as blocks of whole lines, in UTF-8 with Unix line ends."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.models.runtime.arrays import Ints

BLOCK_BYTES = 16 << 20  # large enough to hide polars' cost per call, small beside the memory limit
MAX_LINE_BYTES = 256 << 20  # a Prometheus response is one line


def blocks(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """A file of up to `BLOCK_BYTES` is one block."""
    held = b""
    for piece in _in_utf8(stream, encoding):
        if end := _end_of_rows(held):
            yield _unix(held[:end])
        elif len(held) > MAX_LINE_BYTES:
            raise InputError(f"has a line of over {MAX_LINE_BYTES >> 20} MB")
        held = held[end:] + piece
    if held:
        yield _unix(held if held.endswith(b"\n") else held + b"\n")


def joined(pieces: Iterable[bytes], limit: int, remedy: str) -> bytes:
    """For a format that cannot be read in parts."""
    whole = io.BytesIO()
    for piece in pieces:
        whole.write(piece)
        if whole.tell() > limit:
            raise InputError(f"is over {limit >> 20:,} MB, and has to be read at once; {remedy}")
    return whole.getvalue()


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


def _in_utf8(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    decoder = None
    while piece := stream.read(BLOCK_BYTES):
        # ASCII reads the same in UTF-8 and Windows-1252, so the choice waits for an accent.
        if not decoder and not encoding and piece.isascii() and b"\0" not in piece[:4]:
            yield piece
            continue
        decoder = decoder or codecs.getincrementaldecoder(encoding or _encoding(piece))("replace")
        # Files joined by `cat` have a byte-order mark at the start of each.
        yield decoder.decode(piece).replace("\ufeff", "").encode(errors="replace")


def _encoding(piece: bytes) -> str:
    """Left to rank them all, charset-normalizer misread one in twelve small UTF-8 tables."""
    from charset_normalizer import from_bytes

    if b"\0" not in piece[:4] and not piece.startswith((codecs.BOM_LE, codecs.BOM_BE)):
        piece = piece[: piece.rfind(b"\n") + 1] or piece  # not to end inside a character
        choices = ["utf_8", "cp1252"]
    else:
        piece, choices = piece[: min(len(piece), 4096) & ~1], ["utf_16", "utf_16_le", "utf_16_be"]
    # A table of numbers is a mess to it, so the threshold lets any mess pass.
    matches = from_bytes(piece, cp_isolation=choices, threshold=10, preemptive_behaviour=False)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    if best := matches.best():
        return "utf_8" if "utf_8" in fitting else best.encoding
    raise InputError("is not text in UTF-8, UTF-16 or Windows-1252; name its --encoding")
