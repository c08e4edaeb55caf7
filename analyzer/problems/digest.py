"""What a partition tells the network stage of each step. Times are milliseconds since the epoch."""

from collections.abc import Sequence
from typing import Any

import msgspec

from gafcast.analyzer.detect.drift.fleet import Share
from gafcast.analyzer.detect.notices import Kind, Reason, Severity, State
from gafcast.models.runtime.arrays import fields

# One sample. A slot is its time over the network's step.
ROW = fields(
    series="i4",
    slot="u4",
    usual="f4",  # what a healthy series would have shown
    weight="u2",  # the inverse of the series' relative variance, in WEIGHT_UNITS
    ratio="u1",  # the sample over `usual`, in RATIO_UNITS; or UNKNOWN
    patience="u1",  # slots without a sample, after which the series is silent
)
LAST_SLOT = 2**32 - 2
RATIO_UNITS, WEIGHT_UNITS = 64, 16
UNKNOWN = 254  # it is new, asleep, muted, missing, or no volume
SIGN_OF_LIFE = 255  # it came too late to be judged in its own slot


class IncidentEvent(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An event, without its words."""

    id: str
    station: str  # empty for the whole fleet
    kpi: str
    kind: Kind
    state: State
    reason: Reason | None
    severity: Severity
    time: int
    since: int
    expected: float | None = None
    observed: float | None = None
    volume: bool = True  # as opposed to a rate or a load


class Digest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Taking one twice changes nothing, nor does another cut of the same samples."""

    partition: int = 0
    partitions: int = 1  # that the topic has
    sent: int = 0  # by the wall clock, which only bounds the wait for other partitions
    idle: bool = False  # it has had nothing to read for a while
    learning: bool = False  # a first start is reading history, of which nobody is told
    clock: int = 0  # the time that most of its series have reached
    complete: int = 0  # no more samples are expected up to this time
    series: int = 0  # that it has

    # A row's series is a number of the partition's. It is named first, and again now and then.
    numbers: list[int] = []
    stations: list[str] = []
    kpis: list[str] = []
    rows: bytes = b""  # of ROW
    events: list[IncidentEvent] = []
    active: list[IncidentEvent] | None = None  # now and then, all of its open incidents

    model: str = ""  # drift under one model says nothing of another
    drift: Sequence[Share] = ()
    legacy: tuple[Any, Any] | None = None  # what `Engine.hand_over_fleet` gave
