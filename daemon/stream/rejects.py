"""Publishes what could not be used, with the reason and the start of its record."""

from collections.abc import Iterator, Sequence

import msgspec

from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.formats import Reject
from gafcast.daemon.stream.broker import Record, Writer
from gafcast.daemon.stream.topics import REJECTED

KEPT_BYTES = 1024  # of a rejected record; all of it might be too large to send, on every restart


class RejectTopic:
    def __init__(self, writer: Writer, topic: str) -> None:
        self._send, self._topic = writer.send, topic

    def send(self, rejects: Sequence[Reject], records: Sequence[Record]) -> None:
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
