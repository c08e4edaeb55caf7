"""What partitions tell one another. `partition` is the sender's number."""

from typing import TypeAlias

import msgspec

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import SeriesKey


class Ask(msgspec.Struct, tag=True):
    """A partition answers once its samples have reached `time`, or it has read up to its end."""

    partition: int
    id: int
    offset: int  # of the sender's input, where it waits
    time: int
    ends: dict[int, int]  # of the partitions that are asked
    wanted: list[SeriesKey]  # release these to me
    silent: list[tuple[SeriesKey, int]]  # have you heard these since these times?


class Answer(msgspec.Struct, tag=True):
    """It follows the release, if there is one."""

    partition: int
    ask: int
    heard: list[SeriesKey]  # of the ask's `silent`


class Change(msgspec.Struct):
    """Of two that follow the same one, as from a stalled owner and a new one, the first counts."""

    partition: int
    offset: int  # of the input: it comes before that record
    after: int  # where the partition's last change is in the topic


class Release(Change, tag=True):
    to: int
    wanted_at: int  # offset of the receiver's input
    keys: list[SeriesKey]
    state: bytes  # a snapshot of those series alone
    carried: list[str]  # ids of the incidents in it
    untold: list[Event]  # their events that were still held back


class Adoption(Change, tag=True):
    through: int  # of all releases to the partition, up to this place in the topic


Message: TypeAlias = Ask | Answer | Release | Adoption
