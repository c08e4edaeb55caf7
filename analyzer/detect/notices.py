"""What a detector tells the engine when an incident opens, changes or closes."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import msgspec

Kind: TypeAlias = Literal[
    "outage", "drop", "surge", "spike", "silent", "shift", "drift", "clock", "limit"
]
State: TypeAlias = Literal["open", "update", "close"]
Severity: TypeAlias = Literal["info", "warning", "critical"]
Reason: TypeAlias = Literal["recovered", "new_normal", "muted", "moved", "evicted"]
# A `backlog` is catching up with newer samples. `late` ones were judged after those had been.
Arrival: TypeAlias = Literal["on_time", "backlog", "late"]
Detail: TypeAlias = int | float | str | None


class Notice(msgspec.Struct, frozen=True):
    """An event before it has names and an id. Times are milliseconds since the epoch."""

    series: int
    row: int | None  # of the block, for the sample that decided it; None when no sample did
    kind: Kind
    state: State
    severity: Severity
    time: int
    since: int
    expected: float | None
    observed: float | None
    finding: str  # what was seen against what was expected: a clause for the event's summary
    reason: Reason | None = None
    remarks: tuple[str, ...] = ()  # further sentences for the summary
    details: Mapping[str, Detail] = {}
    arrival: Arrival = "on_time"  # of the samples that showed it
