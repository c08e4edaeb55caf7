"""Keeps an eye on the input topic from a thread, so that a slow broker never holds up the loop."""

from contextlib import suppress
from threading import Event, Thread
from typing import Self

from gafcast import InputError
from gafcast.daemon.stream.broker import BrokerError, Cluster, TopicView
from gafcast.daemon.stream.growth import SETTLING

PERIOD = 2  # seconds between looks, and so how stale the lag and /readyz may be
ABSENCES = 5  # in a row; a broker that has just started may not know the topic yet


class TopicWatcher:
    def __init__(self, cluster: Cluster, topic: str, view: TopicView) -> None:
        self.view = view  # the latest
        self.problem: str | None = None  # why the latest look failed
        self.fatal: InputError | None = None
        self._cluster, self._topic, self._id = cluster, topic, view.id
        self._absences = 0
        self._closed = Event()

    def __enter__(self) -> Self:
        Thread(target=self._watch, name="lookout", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def look(self) -> TopicView:
        """The topic now or, with `problem` set, as it was last seen."""
        try:
            view = self._cluster.look(self._topic)
        except (BrokerError, InputError) as error:
            self.problem = str(error)
            return self.view
        self._absences = 0 if view else self._absences + 1
        if view is None or (view.id != self._id and view.id and self._id):
            self.problem = f"the topic {self._topic} has been deleted"
            if view or self._absences >= ABSENCES:
                self.fatal = InputError(
                    f"The topic {self._topic} has been deleted. The snapshots belong to it, so a "
                    "new topic of that name needs another --state."
                )
        else:
            self.view, self.problem = view, None
        return self.view

    def date_growth(self, number: int, added: range) -> list[int]:
        """This partition's offsets when the added ones got their first records, where known."""
        first_since, offsets, settled = self._cluster.first_since, [], 0
        with suppress(BrokerError):
            for began in sorted(first.timestamp for first in first_since(self._topic, added, 0)):
                if began >= settled:  # otherwise it was added along with the one before
                    settled = began + SETTLING
                    found = first_since(self._topic, [number], began)
                    offsets.append(found[0].offset if found else self.view.ends[number])
        return offsets

    def _watch(self) -> None:
        while not self._closed.wait(PERIOD):
            try:
                self.look()
            except RuntimeError:  # the client was closed under a request
                if not self._closed.is_set():
                    raise
