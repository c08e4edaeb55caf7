"""The problems that the page lists: every open one, and the latest that have closed."""

from collections import OrderedDict
from collections.abc import Iterable
from threading import Lock

from gafcast.daemon.web.problems import ProblemRecord

MOST_CLOSED = 5000  # a week of a network that has thirty an hour
CLOSED_BYTES = 128 * 2**20  # which a few storms may take sooner


class ProblemIndex:
    def __init__(self) -> None:
        self.grouping = False  # whether the network stage runs in this worker
        self._lock = Lock()
        self._open: dict[str, ProblemRecord] = {}
        self._closed: OrderedDict[str, ProblemRecord] = OrderedDict()  # oldest first
        self._closed_bytes = 0

    def add(self, records: Iterable[ProblemRecord]) -> None:
        with self._lock:
            for record in records:
                if earlier := self._open.pop(record.id, None):
                    record = earlier.followed_by(record)
                if repeated := self._closed.pop(record.id, None):  # the stream is being read again
                    self._closed_bytes -= repeated.size()
                if record.updates[-1].state == "close":
                    self._close(record)
                else:
                    self._open[record.id] = record

    def recall(self, records: Iterable[ProblemRecord]) -> None:
        """Add what closed earlier or elsewhere. The network stage knows what is still open."""
        for record in records:
            with self._lock:
                known = record.id in self._open or record.id in self._closed
                if record.updates[-1].state == "close" and not known:
                    self._close(record)

    def detach(self) -> None:
        with self._lock:
            self.grouping, self._open = False, {}

    def open(self) -> list[ProblemRecord]:
        with self._lock:
            return list(self._open.values())

    def closed(self) -> list[ProblemRecord]:
        """Without those that turned out to be parts of others."""
        with self._lock:
            return [one for one in self._closed.values() if not one.updates[-1].merged_into]

    def find(self, problem: str) -> ProblemRecord | None:
        with self._lock:
            return self._open.get(problem) or self._closed.get(problem)

    def _close(self, record: ProblemRecord) -> None:
        self._closed[record.id] = record
        self._closed_bytes += record.size()
        while len(self._closed) > MOST_CLOSED or self._closed_bytes > CLOSED_BYTES:
            self._closed_bytes -= self._closed.popitem(last=False)[1].size()
