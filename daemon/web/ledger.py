"""The incidents that the page lists: every open one, and the latest that have closed."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from datetime import datetime
from threading import Lock

from msgspec.structs import replace

from gafcast.daemon.engine.incidents import Event

MOST_CLOSED = 20_000  # about 20 MB, and half a day of 100,000 series
SEVERITIES = {"info": 1, "warning": 2, "critical": 3}


def gravity(incident: Event) -> tuple[bool, int, datetime]:
    """Sorts digests so that the one to look at first comes last."""
    return incident.state != "close", SEVERITIES[incident.severity], incident.since


def peak(events: Iterable[Event]) -> Event:
    """The first at the highest severity."""
    return max(events, key=lambda event: SEVERITIES[event.severity])


def digest(events: Sequence[Event]) -> Event:
    """An incident as one event: how it stands if open, and otherwise its peak and how it ended.

    A closing event alone would not do, since its figures are those of the recovery.
    """
    latest = events[-1]
    if latest.state != "close":
        return latest
    return replace(peak(events), state=latest.state, reason=latest.reason, time=latest.time)


class Ledger:
    """Holds each incident's digest."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._open: dict[int, dict[str, tuple[Event, Event]]] = {}  # by partition: peak and latest
        self._closed: OrderedDict[str, Event] = OrderedDict()  # oldest first

    def add(self, partition: int, events: Iterable[Event]) -> None:
        with self._lock:
            still_open = self._open.setdefault(partition, {})
            for event in events:
                story = *still_open.pop(event.id, ()), event
                if event.state == "close":
                    self._closed[event.id] = digest(story)
                else:
                    self._closed.pop(event.id, None)  # the stream is being read again
                    still_open[event.id] = peak(story), event
            self._trim()

    def recall(self, digests: list[Event]) -> None:
        """Add what closed before this start, oldest first. Engines know what is still open."""
        with self._lock:
            known = set(self._closed).union(*self._open.values())
            earlier = ((e.id, e) for e in digests if e.state == "close" and e.id not in known)
            self._closed = OrderedDict([*earlier, *self._closed.items()])
            self._trim()

    def detach(self, partition: int) -> None:
        with self._lock:
            self._open.pop(partition, None)

    def open(self) -> list[Event]:
        with self._lock:
            return [latest for book in self._open.values() for _, latest in book.values()]

    def closed(self) -> list[Event]:
        with self._lock:
            return list(self._closed.values())

    def find(self, incident: str) -> Event | None:
        with self._lock:
            found = (book[incident][1] for book in self._open.values() if incident in book)
            return next(found, self._closed.get(incident))

    def _trim(self) -> None:
        while len(self._closed) > MOST_CLOSED:
            self._closed.popitem(last=False)
