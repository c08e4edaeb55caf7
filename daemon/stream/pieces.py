"""A message of any size as records that a broker takes, and back again."""

import os
import struct
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gafcast.daemon.stream.broker import Record

PIECE_BYTES = 512 << 10  # half of what a broker takes by default
PATIENCE = 600  # seconds for the rest of a message, after which its writer is taken to have died
REMEMBERED = 10_000  # messages; a writer repeats only what it had in flight

_KEY = struct.Struct(">8sII")  # after the scope: the message's id, the piece's number, and of what


def as_pieces(scope: bytes, message: bytes) -> tuple[list[bytes], list[bytes]]:
    """Keys and values, to send to one partition."""
    values = [message[at : at + PIECE_BYTES] for at in range(0, len(message), PIECE_BYTES)]
    name = os.urandom(8)
    return [scope + _KEY.pack(name, at, len(values)) for at in range(len(values))], values


class Whole(NamedTuple):
    first: int  # offset of its first piece
    last: int
    message: bytes


@dataclass(slots=True)
class _Parts:
    first: int
    began: float = field(default_factory=time.monotonic)
    pieces: dict[int, bytes] = field(default_factory=dict)


class Joiner:
    """Passes over records of another scope, and messages that were sent twice."""

    def __init__(self, scope: bytes) -> None:
        self._scope = scope
        self._open: dict[bytes, _Parts] = {}
        self._done: dict[bytes, None] = {}

    @property
    def unfinished(self) -> list[int]:
        """The offsets at which messages begin that are not yet whole."""
        return [parts.first for parts in self._open.values()]

    def join(self, records: Iterable[Record]) -> Iterator[Whole]:
        for record in records:
            key = record.key or b""
            if len(key) != len(self._scope) + _KEY.size or not key.startswith(self._scope):
                continue
            name, at, count = _KEY.unpack_from(key, len(self._scope))
            if name in self._done:
                continue
            parts = self._open.setdefault(name, _Parts(record.offset))
            parts.pieces[at] = record.value or b""
            if len(parts.pieces) == count:
                del self._open[name]
                self._done[name] = None
                if len(self._done) > REMEMBERED:
                    del self._done[next(iter(self._done))]
                pieces = (piece for _, piece in sorted(parts.pieces.items()))
                yield Whole(parts.first, record.offset, b"".join(pieces))
        oldest = time.monotonic() - PATIENCE
        self._open = {name: parts for name, parts in self._open.items() if parts.began > oldest}
