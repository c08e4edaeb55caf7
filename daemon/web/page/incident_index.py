"""The incidents that the page lists: every open one, and the latest that have closed."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from threading import Lock
from typing import NamedTuple

import polars as pl

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web.incidents import incident_table, overview, peak

MOST_CLOSED = 20_000  # about 20 MB, and half a day of 100,000 series
MOST_SPIKES = 5000  # on top of those: they are many, and must not push the others out
NETWORK = -1  # in place of a partition, for the incidents that the network stage judges


class Listed(NamedTuple):
    overviews: list[Event]
    table: pl.DataFrame  # their `incident_table`, with each one's `place` in the list


class IncidentIndex:
    """Holds each incident's overview."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._open: dict[int, dict[str, tuple[Event, Event]]] = {}  # by partition: peak and latest
        self._closed: OrderedDict[str, Event] = OrderedDict()  # oldest first
        self._spikes: OrderedDict[str, Event] = OrderedDict()
        self._changes = 0
        self._listed = self._changes, _listed([])

    def add(self, partition: int, events: Iterable[Event]) -> None:
        with self._lock:
            still_open = self._open.setdefault(partition, {})
            for event in events:
                so_far = *still_open.pop(event.id, ()), event
                if event.state == "close":
                    self._closed_like(event)[event.id] = overview(so_far)
                else:
                    self._closed.pop(event.id, None)  # the stream is being read again
                    still_open[event.id] = peak(so_far), event
                self._changes += 1
            self._trim()

    def recall(self, overviews: Iterable[Event]) -> None:
        """Add what closed earlier or elsewhere. Engines know what is still open."""
        closed = [one for one in overviews if one.state == "close"]
        with self._lock:
            still_open = set[str]().union(*self._open.values())
            for one in closed:
                if one.id not in still_open:
                    self._closed_like(one).setdefault(one.id, one)
            for kept in self._closed, self._spikes:
                for one in sorted(kept.values(), key=lambda one: one.time):
                    kept.move_to_end(one.id)
            self._changes += 1
            self._trim()

    def detach(self, partition: int) -> None:
        with self._lock:
            self._open.pop(partition, None)
            self._changes += 1

    def listed(self) -> Listed:
        """Built outside the lock, which the engine's thread needs, and kept until a change."""
        with self._lock:
            changes, (built_at, listed) = self._changes, self._listed
            if built_at == changes:
                return listed
            overviews = [latest for own in self._open.values() for _, latest in own.values()]
            overviews += [*self._closed.values(), *self._spikes.values()]
        self._listed = changes, (listed := _listed(overviews))
        return listed

    def open_by_severity(self) -> Counter[str]:
        return Counter(dict(self.listed().table.filter("open")["severity"].value_counts().rows()))

    def find(self, incident: str) -> Event | None:
        with self._lock:
            found = (own[incident][1] for own in self._open.values() if incident in own)
            return next(found, self._closed.get(incident) or self._spikes.get(incident))

    def _closed_like(self, event: Event) -> OrderedDict[str, Event]:
        return self._spikes if event.kind == "spike" else self._closed

    def _trim(self) -> None:
        for kept, most in (self._closed, MOST_CLOSED), (self._spikes, MOST_SPIKES):
            while len(kept) > most:
                kept.popitem(last=False)


def _listed(overviews: list[Event]) -> Listed:
    return Listed(overviews, incident_table(overviews).with_row_index("place"))
