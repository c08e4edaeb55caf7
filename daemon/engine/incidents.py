"""The book of open incidents. It turns detectors' notices into events, and applies maintenance."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace

from gafcast.analyzer.detect.notices import Detail, Kind, Notice, Reason, Severity, State
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine import summaries
from gafcast.daemon.engine.muting import MaintenanceWindow, Schedule, Span
from gafcast.daemon.engine.samples import SeriesKey, as_datetime, as_time

# The time of a series' first sample, from a given time on, that shows its traffic incident.
Sighting: TypeAlias = Callable[[SeriesKey, int], int | None]

# A series has at most one open incident in each family.
_FAMILIES: dict[Kind, str] = {
    "outage": "traffic",
    "drop": "traffic",
    "surge": "traffic",
    "spike": "spike",
    "silent": "silent",
    "shift": "shift",
    "drift": "drift",
    "clock": "clock",
    "limit": "limit",
}
_LEARNED = ("traffic", "spike", "shift", "drift")  # against what the series had taught
_LATE = "late"  # the family of one that is told whole, while another may be open
_DIRECTIONS: dict[Kind, Literal["down", "up"]] = {"outage": "down", "drop": "down", "surge": "up"}


class Event(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    station: str
    kpi: str
    kind: Kind
    state: State
    reason: Reason | None = None
    severity: Severity
    time: datetime
    since: datetime
    direction: Literal["down", "up"] | None = None  # for an outage, drop, surge or spike
    size: float | None = None  # of their change, as a share of `expected`: -1 is all of it lost
    expected: float | None = None
    observed: float | None = None
    summary: str
    details: dict[str, Detail] = {}
    labels: Mapping[str, str] = {}  # the station's, from the inventory


class Signal(NamedTuple):
    """Something that befell a series, and bears on whichever incidents it has open."""

    series: int
    row: int
    time: int
    what: Literal["caught_up", "restarted"]  # with its backlog; as another kind of KPI


class _Incident(msgspec.Struct):
    event: Event  # the latest, whether or not it was published
    judged: int  # windows have been applied up to this time
    muted: bool
    published: bool  # under its present id
    undoing: bool = False  # it only takes back a change that was made, and settled, while muted
    page_due: bool = False  # it was critical in a backlog, and pages if it outlasts that


_Place: TypeAlias = tuple[SeriesKey, str]  # and the family


def _at_once(key: SeriesKey, time: int) -> int:
    return time


class Incidents:
    def __init__(self) -> None:
        self.inventory: Inventory = {}
        self._open: dict[_Place, _Incident] = {}
        self.schedule = Schedule()
        self._watched: dict[_Place, list[Span]] = {}  # open, and with a window still to apply
        self._held: dict[_Place, list[Event]] = {}  # for the next review

    def record(
        self,
        notice: Notice,
        key: SeriesKey,
        explanation: Explanation | None,
        sighting: Sighting = _at_once,
    ) -> Event | None:
        """The notice's event, or None if it is muted.

        If a window's bound has passed since the last review, the events of that bound come first.
        This one then follows them in the next review's list.
        """
        place = key, _LATE if notice.arrival == "late" else _FAMILIES[notice.kind]
        page_due = notice.arrival != "on_time" and notice.severity == "critical"
        if notice.arrival != "on_time":
            notice = _as_late(notice)
        if place in self._watched:
            self._apply_windows(place, notice.time - 1, sighting)
        incident = self._open.get(place)
        settled = incident.event if incident and incident.event.state == "close" else None
        if settled:
            incident = None
        if incident is None and notice.state == "close":
            return None

        direction = _direction(notice)
        was = incident.event.severity if incident else None
        event = Event(
            id=incident.event.id if incident else self._identify(place, notice.since, notice.time),
            station=key[0],
            kpi=key[1],
            kind=notice.kind,
            state="close" if notice.state == "close" else "update" if incident else "open",
            reason=notice.reason,
            severity=notice.severity,
            time=as_datetime(notice.time),
            since=as_datetime(notice.since),
            direction=direction,
            size=_size(notice) if direction else None,
            expected=_plain(notice.expected),
            observed=_plain(notice.observed),
            summary=summaries.summary(notice, key, explanation, was),
            details=dict(notice.details),
            labels=self.inventory.get(key[0], {}),
        )
        if incident is None:
            incident = self._open[place] = _Incident(event, notice.time, False, False)
            self._watch(place)
            incident.muted = _covers(self._watched.get(place, ()), notice.time)
            incident.published = not incident.muted
            incident.undoing = settled is not None and _undoes(event, settled)
        elif incident.undoing and event.kind == "outage":
            incident.undoing = False
            self._watch(place)
        incident.event, incident.page_due = event, page_due
        # A level that becomes the new normal while muted is still told when the window ends.
        untold = incident.muted and not incident.undoing and event.reason == "new_normal"
        if event.state == "close" and (not untold or place[1] == _LATE):
            del self._open[place]
            self._watched.pop(place, None)
        return self._unless_held(place, incident)

    def signal(self, signal: Signal, key: SeriesKey, sighting: Sighting) -> list[Event]:
        events = []
        for family in dict.fromkeys(_FAMILIES.values()):
            if (place := (key, family)) in self._watched:
                self._apply_windows(place, signal.time - 1, sighting)
            incident = self._open.get(place)
            if incident and signal.what == "restarted":
                if family in _LEARNED:
                    incident.event = _interrupt(incident.event, "new_normal", signal.time)
                    events.append(self._unless_held(place, self._open.pop(place)))
                    self._watched.pop(place, None)
            elif incident and incident.page_due and incident.event.state != "close":
                incident.page_due = False
                incident.event = replace(
                    incident.event,
                    state="update",
                    severity="critical",
                    time=as_datetime(signal.time),
                    summary=summaries.still_going_on(incident.event.summary),
                    details={k: v for k, v in incident.event.details.items() if k != "late"},
                )
                events.append(self._unless_held(place, incident))
        return [event for event in events if event]

    def _unless_held(self, place: _Place, incident: _Incident) -> Event | None:
        event = incident.event
        if incident.muted:
            return None
        if place in self._held:
            self._held[place].append(event)
            return None
        return event

    def active(self) -> list[Event]:
        """The latest event of each open incident that is not muted."""
        return [incident.event for incident in self._open.values() if not incident.muted]

    def muted(self) -> list[Event]:
        """The latest event of each open incident that maintenance hides."""
        hidden = (incident.event for incident in self._open.values() if incident.muted)
        return [event for event in hidden if event.state != "close"]

    def copy(self, source: "Incidents", keys: Iterable[SeriesKey]) -> list[Event]:
        """Take on these series' open incidents. Returns the latest event of those not muted."""
        events = []
        for place in product(keys, dict.fromkeys(_FAMILIES.values())) if source._open else ():
            if incident := source._open.get(place):
                self._open[place] = replace(incident)
                self._watch(place)
                events += [] if incident.muted else [incident.event]
        return events

    def discard(self, key: SeriesKey, kind: Kind) -> None:
        """As if the series' incident of this family had never opened."""
        for book in (self._open, self._watched, self._held):
            book.pop((key, _FAMILIES[kind]), None)

    def close_series(self, key: SeriesKey, reason: Reason, time: int) -> list[Event]:
        events: list[Event] = []
        for family in dict.fromkeys(_FAMILIES.values()):
            events += self._held.pop((key, family), ())
            self._watched.pop((key, family), None)
            incident = self._open.pop((key, family), None)
            if incident is not None and not incident.muted:
                events.append(_interrupt(incident.event, reason, time))
        return events

    def mute(self, windows: Sequence[MaintenanceWindow]) -> None:
        """Replace the maintenance windows. The next review applies them."""
        self.schedule = Schedule(windows)
        self._watched.clear()
        for place in self._open:
            self._watch(place)

    def review(
        self, now_of: Callable[[SeriesKey], int], sighting: Sighting = _at_once
    ) -> list[Event]:
        """Close the incidents that have entered a window, and open those that outlasted one."""
        for place in list(self._watched):
            self._apply_windows(place, now_of(place[0]), sighting)
        events = [event for held in self._held.values() for event in held]
        self._held.clear()
        return events

    def dump(self) -> Any:
        """For a snapshot, after a review. The windows are settings, and are not part of it."""
        return msgspec.to_builtins(list(self._open.values()))

    def restore(self, dumped: Any) -> None:
        self._open.clear()
        self._watched.clear()
        for incident in msgspec.convert(dumped, list[_Incident]):
            event = incident.event
            place = (event.station, event.kpi), _FAMILIES[event.kind]
            self._open[place] = incident
            self._watch(place)

    def _watch(self, place: _Place) -> None:
        key, incident = place[0], self._open[place]
        spans = [] if key[0] == summaries.FLEET else self.schedule.spans(key)
        spans = [span for span in spans if span[1] > incident.judged]
        if spans or (incident.muted and not incident.undoing):
            self._watched[place] = spans

    def _apply_windows(self, place: _Place, now: int, sighting: Sighting) -> None:
        """Events take their times from windows and samples, so batching cannot move them."""
        incident, spans = self._open[place], self._watched[place]
        now = incident.judged = max(now, incident.judged)
        if incident.muted and not (spans and spans[0][0] <= now):
            self._unmute(place, now)  # its window was withdrawn or cut short
        while spans and spans[0][0] <= now and place in self._open:
            start, until = spans[0]
            if not incident.muted:
                incident.muted = True
                self._held.setdefault(place, []).append(_interrupt(incident.event, "muted", start))
            if until > now:
                return
            seen = self._outlasted(place, until, sighting)
            again = spans[1][0] if len(spans) > 1 else now + 1
            if seen is not None and seen < min(again, now + 1):
                self._unmute(place, seen)
            elif again > now:
                incident.judged = until - 1  # so that the window outlives a restart
                return
            del spans[0]
        if not spans or place not in self._open:
            del self._watched[place]

    def _outlasted(self, place: _Place, until: int, sighting: Sighting) -> int | None:
        """A recovery takes some samples to confirm, so traffic must first be seen to be bad."""
        incident = self._open[place]
        if incident.event.state == "close":
            return max(until, as_time(incident.event.time))
        return (
            sighting(place[0], until) if place[1] == "traffic" and not incident.undoing else until
        )

    def _unmute(self, place: _Place, time: int) -> None:
        incident = self._open[place]
        if incident.undoing:
            return
        event = replace(incident.event, time=as_datetime(time))
        if incident.published:  # an id that has been closed is never opened again
            event = replace(event, id=self._identify(place, as_time(event.since), time))
        summary = summaries.after_maintenance(event.summary)
        incident.event = replace(event, state="open", reason=None, summary=summary)
        incident.muted, incident.published = False, True
        self._held.setdefault(place, []).append(incident.event)
        if event.state == "close":
            self._held[place].append(event)
            del self._open[place]

    def _identify(self, place: _Place, since: int, opened: int) -> str:
        facts = msgspec.json.encode((place, int(since), int(opened)))
        return blake2b(facts, digest_size=8).hexdigest()


def _as_late(notice: Notice) -> Notice:
    """It may be over by now, and then nobody should be woken."""
    return replace(
        notice,
        severity="warning" if notice.severity == "critical" else notice.severity,
        remarks=(*notice.remarks, "this was found in samples that arrived late"),
        details={**notice.details, "late": 1},
    )


def _interrupt(event: Event, reason: Reason, time: int) -> Event:
    key, since = (event.station, event.kpi), as_time(event.since)
    return replace(
        event,
        state="close",
        reason=reason,
        time=max(as_datetime(time), event.time),
        summary=summaries.interruption(event.kind, key, since, reason),
    )


def _undoes(event: Event, settled: Event) -> bool:
    """Whether the level is now nearer to where it first was than halfway to where it settled."""
    now, first, then = event.observed, settled.expected, settled.observed
    if now is None or first is None or then is None or event.kind == "outage":
        return False
    return abs(now - first) < abs(then - first) / 2


def _direction(notice: Notice) -> Literal["down", "up"] | None:
    if notice.kind == "spike":
        return "up" if (notice.observed or 0) > (notice.expected or 0) else "down"
    return _DIRECTIONS.get(notice.kind)


def _size(notice: Notice) -> float | None:
    if notice.observed is None or not notice.expected:
        return None
    return float((notice.observed - notice.expected) / abs(notice.expected))


def _plain(figure: float | None) -> float | None:
    """Without the compiler, loops give numpy's floats, which JSON encoders refuse."""
    return None if figure is None else float(figure)


def _covers(spans: Sequence[Span], time: int) -> bool:
    return any(start <= time < until for start, until in spans)
