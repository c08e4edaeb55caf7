"""A replay's events and problems, a line of JSON each."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from gafcast.analyzer.problems.records import ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.outputs.destinations import Destinations

EVENTS, PROBLEMS = "events.jsonl", "problems.jsonl"


def open_event_file(to: Destinations) -> Observer | None:
    return EventFiles(to.folder) if to.folder else None


class EventFiles(Observer):
    def __init__(self, folder: Path) -> None:
        self._events, self._problems = ((folder / name).open("wb") for name in (EVENTS, PROBLEMS))
        self._lines = msgspec.json.Encoder().encode_lines

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._events.write(self._lines(output.events))

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._events.write(self._lines(events))
        self._problems.write(self._lines(update.problem for update in updates))

    def __exit__(self, kind: object, /, *_: object) -> None:
        with self._events:
            self._problems.close()
