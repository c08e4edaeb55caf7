"""The topic `T.moves`, which every daemon of a group writes and reads in the same order."""

import logging
from collections.abc import Collection
from hashlib import blake2b
from typing import NamedTuple, Protocol

import msgspec

from gafcast.daemon.state import Source
from gafcast.daemon.stream.broker import Tail, Writer
from gafcast.daemon.stream.moves.messages import Answer, Message
from gafcast.daemon.stream.pieces import Joiner, as_pieces

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """The offsets of a message's first and last records."""

    first: int
    last: int


class Listener(Protocol):
    heard: int  # the offset below which it has had every message

    def hear(self, message: Message, place: Place) -> None: ...

    def start_over(self) -> None: ...


class MoveLog:
    """A request that fails raises `BrokerError`."""

    def __init__(self, tail: Tail, writer: Writer, topic: str, source: Source) -> None:
        self._tail, self._writer, self._topic = tail, writer, topic
        # Other groups share the topic, and an earlier input or step may have left messages in it.
        self._scope = blake2b(msgspec.json.encode(source), digest_size=8).digest()
        self._decode = msgspec.msgpack.Decoder(Message).decode
        self._joiner = Joiner(self._scope)
        self._position: int | None = None
        self._end = 0
        self.absent: set[int] = set()  # partitions that nobody waits for, until they answer again

    @property
    def current(self) -> bool:
        """Whether all has been read that was there when a partition was last taken up."""
        return self._position is not None and self._position >= self._end

    @property
    def unfinished(self) -> list[int]:
        return self._joiner.unfinished

    def send(self, message: Message) -> None:
        pieces = as_pieces(self._scope, msgspec.msgpack.encode(message))
        self._writer.send(self._topic, *pieces, partition=0)

    def follow(self, listener: Listener) -> None:
        """Go back to what a partition that is being taken up has not heard."""
        span = self._tail.span()
        if listener.heard > span.stop:
            listener.start_over()
        self._end, wanted = span.stop, max(listener.heard, span.start)
        if self._position is None or wanted < self._position:
            self._position, self._joiner = min([wanted, *self.unfinished]), Joiner(self._scope)
            self._tail.seek({0: self._position})

    def read(self, listeners: Collection[Listener]) -> None:
        if self._position is None:
            return
        records = self._tail.poll()
        if records and records[0].offset < self._position:  # the topic has been made anew
            self._end = 0
            for listener in listeners:
                listener.start_over()
        for first, last, encoded in self._joiner.join(records):
            try:
                message = self._decode(encoded)
            except msgspec.DecodeError as error:
                log.warning("Cannot read offset %d of %s: %s.", last, self._topic, error)
                continue
            if isinstance(message, Answer):
                self.absent.discard(message.partition)
            for listener in listeners:
                if last >= listener.heard:
                    listener.hear(message, Place(first, last))
        if records:
            self._position = records[-1].offset + 1
        elif not self.current:
            self._position = max(self._position, self._tail.position())
        for listener in listeners:
            listener.heard = max(listener.heard, self._position)
