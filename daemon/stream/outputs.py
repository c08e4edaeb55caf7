"""Publishes forecasts, events and rejects to their topics, as JSON keyed by station."""

from collections.abc import Iterator, Sequence

import msgspec

from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.stream.broker import Record, Writer
from gafcast.daemon.stream.messages import Reject
from gafcast.daemon.stream.wire import as_messages

KEPT_BYTES = 1024  # of a rejected record; all of it might be too large to send, on every restart
FORECASTS, EVENTS, REJECTED = "forecasts", "events", "rejected"


def output_topics(topic: str) -> list[str]:
    return [f"{topic}.{kind}" for kind in (FORECASTS, EVENTS, REJECTED)]


class Outputs:
    def __init__(self, writer: Writer, topic: str) -> None:
        self._send, self._topic = writer.send, topic

    def forecasts(self, forecasts: Forecasts) -> None:
        if len(forecasts):
            self._send(f"{self._topic}.{FORECASTS}", *as_messages(forecasts.frame()))

    def events(self, events: Sequence[Event]) -> None:
        keys = [event.station.encode() for event in events]
        self._send(f"{self._topic}.{EVENTS}", keys, list(map(msgspec.json.encode, events)))

    def rejects(self, rejects: Sequence[Reject], records: Sequence[Record]) -> None:
        keys, values = [], []
        for reject, count in _merged(rejects):
            record, (station, kpi) = records[reject.record], reject.key or (None, None)
            payload = record.value or b""
            described = {
                "reason": reject.reason,
                "detail": reject.detail,
                "count": count,
                "topic": self._topic,
                "partition": record.partition,
                "offset": record.offset,
                "station": station,
                "kpi": kpi,
                "time": None if reject.time is None else as_datetime(reject.time),
                "size": len(payload),
                "payload": payload[:KEPT_BYTES].decode(errors="replace"),
            }
            keys.append(station.encode() if station else (record.key or b"")[:KEPT_BYTES])
            values.append(msgspec.json.encode(described))
        self._send(f"{self._topic}.{REJECTED}", keys, values)


def _merged(rejects: Sequence[Reject]) -> Iterator[tuple[Reject, int]]:
    """One for each record and reason, or an array of nonsense would come out a thousand times."""
    first: dict[tuple[int, str], Reject] = {}
    counts: dict[tuple[int, str], int] = {}
    for reject in rejects:
        place = reject.record, reject.reason
        first.setdefault(place, reject)
        counts[place] = counts.get(place, 0) + 1
    return ((first[place], counts[place]) for place in sorted(first))
