"""The incidents that the page lists: every open one, and the latest that have closed."""

from collections import OrderedDict
from collections.abc import Iterable
from threading import Lock
from typing import Any

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import SeriesKey

MOST_CLOSED = 20_000  # about 20 MB, and half a day of 100,000 series
SEVERITIES = {"info": 1, "warning": 2, "critical": 3}


def gravity(event: Event) -> tuple[Any, ...]:
    """Sorts incidents by their latest events, the one to look at first last."""
    return event.state != "close", SEVERITIES[event.severity], event.since


class Ledger:
    """Holds the latest event of each incident."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._open: dict[int, dict[str, Event]] = {}  # by partition
        self._closed: OrderedDict[str, Event] = OrderedDict()  # oldest first

    def add(self, partition: int, events: Iterable[Event]) -> None:
        with self._lock:
            still_open = self._open.setdefault(partition, {})
            for event in events:
                if event.state == "close":
                    still_open.pop(event.id, None)
                    self._closed[event.id] = event
                else:
                    self._closed.pop(event.id, None)  # the stream is being read again
                    still_open[event.id] = event
            self._trim()

    def recall(self, events: list[Event]) -> None:
        """Add what closed before this start, oldest first. Engines know what is still open."""
        with self._lock:
            known = set(self._closed).union(*self._open.values())
            earlier = ((e.id, e) for e in events if e.state == "close" and e.id not in known)
            self._closed = OrderedDict([*earlier, *self._closed.items()])
            self._trim()

    def detach(self, partition: int) -> None:
        with self._lock:
            self._open.pop(partition, None)

    def open(self) -> list[Event]:
        with self._lock:
            return [event for events in self._open.values() for event in events.values()]

    def closed(self) -> list[Event]:
        with self._lock:
            return list(self._closed.values())

    def find(self, incident: str) -> Event | None:
        with self._lock:
            books = self._closed, *self._open.values()
            return next((book[incident] for book in books if incident in book), None)

    def of(self, key: SeriesKey) -> list[Event]:
        station, kpi = key
        return [e for e in self.open() + self.closed() if e.station == station and e.kpi == kpi]

    def _trim(self) -> None:
        while len(self._closed) > MOST_CLOSED:
            self._closed.popitem(last=False)
