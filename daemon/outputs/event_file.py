"""A replay's events, a line of JSON each."""

from pathlib import Path

import msgspec

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.outputs.destinations import Destinations

EVENTS = "events.jsonl"


def open_event_file(to: Destinations) -> Observer | None:
    return EventFile(to.folder / EVENTS) if to.folder else None


class EventFile(Observer):
    def __init__(self, path: Path) -> None:
        self._file, self._encoder = path.open("wb"), msgspec.json.Encoder()

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._file.write(self._encoder.encode_lines(output.events))

    def __exit__(self, kind: object, /, *_: object) -> None:
        self._file.close()
