"""Publishes to the topics as JSON: forecasts and events keyed by station, and problems by id."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from gafcast.analyzer.problems.records import ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.outputs.destinations import Destinations, Sender
from gafcast.daemon.outputs.wire import as_messages, as_station_messages
from gafcast.models.runtime.arrays import Ints

if TYPE_CHECKING:
    from gafcast.daemon.settings.run import StreamSettings

FORECASTS, EVENTS, PROBLEMS = "forecasts", "events", "problems"

_ENCODINGS = {"series": as_messages, "stations": as_station_messages}


def open_topics(to: Destinations) -> Observer | None:
    if to.sender is None:
        return None
    from gafcast.daemon.settings.run import StreamSettings  # a replay need not build these

    return Topics(to.sender, to.settings) if isinstance(to.settings, StreamSettings) else None


class Topics(Observer):
    def __init__(self, sender: Sender, settings: "StreamSettings") -> None:
        self._send, self._topic = sender.send, settings.topic
        self._encode = _ENCODINGS.get(settings.publish)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        if self._encode and len(output.forecasts):
            self._send(f"{self._topic}.{FORECASTS}", *self._encode(output.forecasts.frame()))
        self._send_events(output.events)

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        self._send_events(events)

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._send_events(events)
        problems = [update.problem for update in updates]
        keys = [problem.id.encode() for problem in problems]
        self._send(f"{self._topic}.{PROBLEMS}", keys, list(map(msgspec.json.encode, problems)))

    def _send_events(self, events: Sequence[Event]) -> None:
        keys = [event.station.encode() for event in events]
        self._send(f"{self._topic}.{EVENTS}", keys, list(map(msgspec.json.encode, events)))
