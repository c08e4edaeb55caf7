"""How far a partition has got. It goes into snapshots, beside the engine's state."""

import time

import msgspec

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.stream.broker import TopicView


class Origin(msgspec.Struct, frozen=True):
    """The group's first start."""

    since: int  # ms; records stamped earlier were only learned from
    partitions: int  # that the topic had


class Note(msgspec.Struct, frozen=True):
    """What a commit carries of `Progress`, for a daemon with an older snapshot or none."""

    origin: Origin
    partitions: int
    keyed_from: int | None
    trial: str | None  # the step, until it is confirmed

    @classmethod
    def of(cls, text: str) -> "Note | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:  # another tool has moved the offset
            return None


class Moves(msgspec.Struct):
    """The partition's place in the topic `T.moves`, as offsets."""

    read: int = 0  # it has acted on everything below
    changed: int = -1  # its latest release or adoption that has been carried out
    adopted: int = -1  # the latest release that it has taken in
    grown_at: float = 0  # when the input was seen to gain partitions, in seconds since the epoch


class Progress(msgspec.Struct):
    origin: Origin
    offset: int  # of the next record
    quiet_until: int  # offset: nothing below it is published
    first: bool  # the group never published here, so a record since `origin` ends the quiet too
    partitions: int
    keyed_from: int | None  # offset from which the topic has had several partitions
    sweep_in: int = 0  # samples until the next eviction
    held: dict[str, list[Event]] = {}  # by id: what the quiet has left to be told
    doubted: list[Event] = []  # silences that may yet prove to be moves, and what follows them
    moves: Moves = msgspec.field(default_factory=Moves)
    sources: dict[int, list[int]] = {}  # with --rekey: how far each input partition has got
    orphans_at: int | None = None  # offset at which to close what an inexact restart forgot
    confirmed: bool = True  # the samples have been seen to keep the step

    @property
    def quiet(self) -> bool:
        return self.offset < self.quiet_until

    @property
    def orphans_due(self) -> bool:
        told = not (self.quiet or self.doubted)
        return told and self.orphans_at is not None and self.offset >= self.orphans_at

    @property
    def mark(self) -> tuple[int, int]:
        """It differs whenever a new snapshot would."""
        return self.offset, self.moves.read

    def see(self, view: TopicView, number: int) -> None:
        if view.partitions > self.partitions:
            self.partitions, self.moves.grown_at = view.partitions, time.time()
            if self.keyed_from is None:
                self.keyed_from = max(view.ends[number], self.offset)

    def note(self, step: str) -> str:
        trial = None if self.confirmed else step
        note = Note(self.origin, self.partitions, self.keyed_from, trial)
        return msgspec.json.encode(note).decode()
