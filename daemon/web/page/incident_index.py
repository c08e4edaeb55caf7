"""The incidents that the page lists: every open one, and the latest that have closed."""

from collections import OrderedDict
from collections.abc import Iterable
from threading import Lock

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web.incidents import overview, peak

MOST_CLOSED = 20_000  # about 20 MB, and half a day of 100,000 series


class IncidentIndex:
    """Holds each incident's overview."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._open: dict[int, dict[str, tuple[Event, Event]]] = {}  # by partition: peak and latest
        self._closed: OrderedDict[str, Event] = OrderedDict()  # oldest first

    def add(self, partition: int, events: Iterable[Event]) -> None:
        with self._lock:
            still_open = self._open.setdefault(partition, {})
            for event in events:
                events_so_far = *still_open.pop(event.id, ()), event
                if event.state == "close":
                    self._closed[event.id] = overview(events_so_far)
                else:
                    self._closed.pop(event.id, None)  # the stream is being read again
                    still_open[event.id] = peak(events_so_far), event
            self._trim()

    def recall(self, overviews: list[Event]) -> None:
        """Add what closed before this start, oldest first. Engines know what is still open."""
        with self._lock:
            known = set(self._closed).union(*self._open.values())
            earlier = ((e.id, e) for e in overviews if e.state == "close" and e.id not in known)
            self._closed = OrderedDict([*earlier, *self._closed.items()])
            self._trim()

    def detach(self, partition: int) -> None:
        with self._lock:
            self._open.pop(partition, None)

    def open(self) -> list[Event]:
        with self._lock:
            return [latest for incidents in self._open.values() for _, latest in incidents.values()]

    def closed(self) -> list[Event]:
        with self._lock:
            return list(self._closed.values())

    def find(self, incident: str) -> Event | None:
        with self._lock:
            found = (
                incidents[incident][1] for incidents in self._open.values() if incident in incidents
            )
            return next(found, self._closed.get(incident))

    def _trim(self) -> None:
        while len(self._closed) > MOST_CLOSED:
            self._closed.popitem(last=False)
