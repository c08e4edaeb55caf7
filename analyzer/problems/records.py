"""What the network stage tells: problems, and the incidents in each."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from gafcast.analyzer.detect.notices import Kind, Reason, Severity, State

Inventory: TypeAlias = Mapping[str, Mapping[str, str]]  # station -> label -> value, never empty
Scope: TypeAlias = dict[str, str]  # {"station": name}, {label: value}, or {} for the whole network
Ending: TypeAlias = Reason | Literal["merged"]
Group: TypeAlias = tuple[str, str]  # the stations that share this label and value

NETWORK: Group = ("", "")
LISTED_INCIDENTS = 100  # ids in a record, so that a storm's records stay a few kilobytes long


class Problem(msgspec.Struct, frozen=True, kw_only=True):
    """The public record. One is published when a problem opens, changes or closes."""

    id: str
    state: State
    reason: Ending | None = None
    merged_into: str | None = None  # the problem that it turned out to be part of
    severity: Severity
    time: datetime
    since: datetime
    scope: Scope
    stations: int  # affected, at its widest so far
    of: int  # stations in the scope
    kpis: list[str]
    kinds: list[Kind]
    summary: str
    incidents: list[str]  # the first LISTED_INCIDENTS ids, those of the cause before its effects
    incident_count: int  # 0 for a change that shows only when an area's stations are pooled
    labels: dict[str, str] = {}  # from the inventory: those that all affected stations share


class ProblemIncident(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An incident, as a problem lists it. Times are milliseconds since the epoch."""

    id: str
    station: str
    kpi: str
    kind: Kind
    severity: Severity  # the highest that it has had
    since: int
    until: int | None = None  # None while it is open
    effect: bool = False  # the problem explains it, as it does a surge beside an outage


class ProblemUpdate(NamedTuple):
    problem: Problem
    incidents: Sequence[ProblemIncident]  # all of them so far; nothing changes this later


def scope_name(scope: Scope) -> str:
    """As a metric's label and a list show it: `station=BCN-0042`, `hub=H7` or `network`."""
    return ",".join(f"{label}={value}" for label, value in scope.items()) or "network"
