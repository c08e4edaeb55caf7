"""How far a partition has got. It goes into snapshots, beside the engine's state."""

import msgspec

from gafcast.daemon.engine.incidents import Event


class Origin(msgspec.Struct, frozen=True):
    """The group's first start."""

    since: int  # ms; records stamped earlier were only learned from
    partitions: int  # that the topic had


class Note(msgspec.Struct, frozen=True):
    """What a commit carries of `Progress`, for a daemon with an older snapshot or none."""

    origin: Origin
    partitions: int
    keyed_from: int | None
    grew_at: list[int]
    trial: str | None  # the step, until it is confirmed

    @classmethod
    def of(cls, text: str) -> "Note | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:  # another tool has moved the offset
            return None


class Growth(msgspec.Struct):
    """The topic has gained partitions, and some of this one's series may have gone to them."""

    horizon: int  # ms: a series with a later sample has stayed
    mark: int  # ms: the time of the samples when the present watch began
    watched: int = 0  # samples taken since


class Progress(msgspec.Struct):
    origin: Origin
    offset: int  # of the next record
    quiet_until: int  # offset: nothing below it is published
    first: bool  # the group never published here, so a record since `origin` ends the quiet too
    partitions: int
    keyed_from: int | None  # offset from which the topic has had several partitions
    sweep_in: int = 0  # samples until the next eviction
    held: dict[str, list[Event]] = {}  # by id: what the quiet has left to be told
    growth: Growth | None = None
    grew_at: list[int] = []  # the offsets at which the topic gained partitions, in order
    growths: int = 0  # of those, how many have been passed
    confirmed: bool = True  # the samples have been seen to keep the step

    @property
    def quiet(self) -> bool:
        return self.offset < self.quiet_until

    def note(self, step: str) -> str:
        trial = None if self.confirmed else step
        note = Note(self.origin, self.partitions, self.keyed_from, self.grew_at, trial)
        return msgspec.json.encode(note).decode()
