"""How far a partition has got. It goes into snapshots, beside the engine's state."""

import msgspec

from gafcast.daemon.engine.incidents import Event


class Origin(msgspec.Struct, frozen=True):
    """The group's first start. Commits carry it too, for a daemon that has no snapshot."""

    since: int  # ms; records stamped earlier were only learned from
    partitions: int  # that the topic had

    @classmethod
    def of(cls, note: str) -> "Origin | None":
        try:
            return msgspec.json.decode(note, type=cls)
        except msgspec.DecodeError:  # another tool has moved the offset
            return None

    @property
    def note(self) -> str:
        return msgspec.json.encode(self).decode()


class Growth(msgspec.Struct):
    """The topic has gained partitions, and some of this one's series may have gone to them."""

    until: int  # offset: the change came before it
    mark: int  # ms: the time of the samples when the present watch began
    watched: int = 0  # samples taken since
    horizon: int | None = None  # ms: a series with a later sample has stayed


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

    @property
    def quiet(self) -> bool:
        return self.offset < self.quiet_until
