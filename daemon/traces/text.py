"""Reads a text file of any size as blocks of whole lines, in UTF-8 with Unix line ends."""

import codecs
from collections.abc import Iterator
from typing import IO

from gafcast import InputError

BLOCK_BYTES = 16 << 20  # large enough to hide polars' cost per call, small beside the memory limit
MAX_LINE_BYTES = 256 << 20  # a Prometheus response is one line

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def blocks(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    rest = b""
    for piece in _in_utf8(stream, encoding):
        text = rest + piece
        if b"\r" in text:  # a last \r waits, since its \n may come with the next piece
            text = text[:-1].replace(b"\r\n", b"\n").replace(b"\r", b"\n") + text[-1:]
            if piece.endswith(b"\r\n") or (piece == b"\n" and rest.endswith(b"\r")):
                text = text[:-1]
        end = _end_of_rows(text)
        if end:
            yield text[:end]
        rest = text[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"has a line of over {MAX_LINE_BYTES >> 20} MB")
    if rest:
        yield rest.rstrip(b"\r\n") + b"\n"


def _end_of_rows(text: bytes) -> int:
    """After the last line end, unless that is inside a quoted cell."""
    end = text.rfind(b"\n") + 1
    quote = text.rfind(b'"', 0, end)
    if len(text) >= BLOCK_BYTES // 2 and quote >= 0 and text.count(b'"', 0, end) % 2:
        return text.rfind(b"\n", 0, quote) + 1 or end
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
    from charset_normalizer import from_bytes

    if b"\0" not in piece[:4] and not piece.startswith((codecs.BOM_LE, codecs.BOM_BE)):
        piece = piece[: piece.rfind(b"\n") + 1] or piece  # not to end inside a character
        choices = ["utf_8", "cp1252"]
    else:
        piece, choices = piece[: min(len(piece), 4096) & ~1], _ENCODINGS[1:4]
    matches = from_bytes(piece, cp_isolation=choices, threshold=10, preemptive_behaviour=False)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    if best := matches.best():
        return "utf_8" if "utf_8" in fitting else best.encoding
    raise InputError("is not text in UTF-8, UTF-16 or Windows-1252; name its --encoding")
