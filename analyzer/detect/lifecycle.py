"""The life of an incident, which every detector shares.

    CLOSED ──begin──▶ OPEN ◀──▶ RECOVERING ──calm for long enough──▶ CLOSED (RECOVERED)
                       └──overdue──▶ CLOSED (SETTLED)

A detector says only what is bad, what is calm and what is overdue. These functions work on an
`INCIDENT` record in a compiled loop, and on an `Incident` in plain Python.
"""

from collections.abc import Mapping
from enum import IntEnum

import msgspec

from gafcast.analyzer.detect.notices import Detail, Kind, Notice, Reason, Severity, State
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine


class Phase(IntEnum):
    CLOSED = 0
    OPEN = 1
    RECOVERING = 2  # calm, but not yet for long enough


class Transition(IntEnum):
    NONE = 0
    OPENED = 1
    UPDATED = 2
    RECOVERED = 3
    SETTLED = 4  # it has not recovered, and is the new normal
    RESTARTED = 5  # what it was measured against no longer holds


# The `state` and `reason` of each transition's event.
OUTCOMES: dict[int, tuple[State, Reason | None]] = {
    Transition.OPENED: ("open", None),
    Transition.UPDATED: ("update", None),
    Transition.RECOVERED: ("close", "recovered"),
    Transition.SETTLED: ("close", "new_normal"),
    Transition.RESTARTED: ("close", "new_normal"),
}

INCIDENT = fields(
    since="i8",  # the detector sets it, often before the incident opens
    age="i4",  # times that it has advanced
    calm="u2",  # the last of those, in a row
    phase="u1",
)


class Incident(msgspec.Struct):
    since: int = 0
    age: int = 0
    calm: int = 0
    phase: int = Phase.CLOSED.value


@subroutine
def is_open(incident: Record) -> bool:
    return bool(incident.phase != Phase.CLOSED.value)


@subroutine
def begin(incident: Record) -> Transition:
    incident.phase, incident.age, incident.calm = Phase.OPEN.value, 0, 0
    return Transition.OPENED


@subroutine
def advance(incident: Record, calm: bool, calm_needed: int, overdue: bool) -> Transition:
    """Take the next look at an open incident. One that is recovering does not settle."""
    incident.age += 1
    incident.calm = incident.calm + 1 if calm else 0
    incident.phase = Phase.RECOVERING.value if calm else Phase.OPEN.value
    if incident.calm >= calm_needed:
        return end(incident, Transition.RECOVERED)
    return end(incident, Transition.SETTLED) if overdue and not calm else Transition.NONE


@subroutine
def end(incident: Record, how: Transition) -> Transition:
    incident.phase, incident.calm = Phase.CLOSED.value, 0
    return how


def notice(
    sample: Record,
    row: int | None,
    transition: int,
    *,
    kind: Kind,
    severity: Severity,
    since: int,
    expected: float | None,
    observed: float | None,
    finding: str,
    remarks: tuple[str, ...] = (),
    details: Mapping[str, Detail] | None = None,
) -> Notice:
    """For a transition that `sample` decided. `row` is its place in the block, if it is there."""
    state, reason = OUTCOMES[transition]
    return Notice(
        series=int(sample["series"]),
        row=row,
        kind=kind,
        state=state,
        severity=severity,
        time=int(sample["time"]),
        since=since,
        expected=expected,
        observed=observed,
        finding=finding,
        reason=reason,
        remarks=remarks,
        details=details or {},
    )
