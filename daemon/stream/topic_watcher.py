"""Keeps an eye on the input topic from a thread, so that a slow broker never holds up the loop."""

from threading import Event, Thread
from typing import Self

from gafcast import InputError
from gafcast.daemon.stream.broker import BrokerError, Cluster, TopicView

PERIOD = 2  # seconds between looks, and so how stale the lag and /readyz may be
ABSENCES = 5  # in a row; a broker that has just started may not know the topic yet


class TopicWatcher:
    def __init__(self, cluster: Cluster, topic: str, view: TopicView) -> None:
        self.view = view  # the latest
        self.problem: str | None = None  # why the latest look failed
        self.fatal: InputError | None = None
        self.cluster, self._topic, self._id = cluster, topic, view.id
        self._absences = 0
        self._closed = Event()

    def __enter__(self) -> Self:
        Thread(target=self._watch, name="topic watcher", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def look(self) -> TopicView:
        """The topic now or, with `problem` set, as it was last seen."""
        try:
            view = self.cluster.look(self._topic)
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

    def has_reached(self, number: int, offset: int) -> bool:
        """False only if the partition is known to end below this offset."""
        return (
            offset <= self.view.ends[number]
            or offset <= self.look().ends[number]
            or bool(self.problem)
        )

    def _watch(self) -> None:
        while not self._closed.wait(PERIOD):
            try:
                self.look()
            except RuntimeError:  # the client was closed under a request
                if not self._closed.is_set():
                    raise
