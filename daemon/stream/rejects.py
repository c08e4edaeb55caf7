"""Publishes what could not be used, with the reason and the start of its record."""

import logging
from collections.abc import Iterator, Sequence

import msgspec

from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.formats import Reject
from gafcast.daemon.stream.broker import Record, Writer
from gafcast.daemon.stream.topics import REJECTED

log = logging.getLogger(__name__)

KEPT_BYTES = 1024  # of a rejected record; all of it might be too large to send, on every restart


class RejectTopic:
    def __init__(self, writer: Writer, topic: str, read_from: str) -> None:
        self._send, self._topic, self._read_from = writer.send, topic, read_from

    def send(self, rejects: Sequence[Reject], records: Sequence[Record]) -> None:
        keys, values = [], []
        for reject, count in _merged(rejects):
            record, (station, kpi) = records[reject.record], reject.key or (None, None)
            payload = record.value or b""
            described = {
                "reason": reject.reason,
                "detail": reject.detail,
                "count": count,
                "topic": self._read_from,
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
        for reason, reject in {reject.reason: reject for reject in reversed(rejects)}.items():
            record, subject = (
                records[reject.record],
                f" ({' '.join(reject.key)})" if reject.key else "",
            )
            log.warning(
                "Rejected as %s, at partition %d offset %d%s: %s.",
                *(reason, record.partition, record.offset, subject, reject.detail),
                extra={"kind": reason},
            )


def _merged(rejects: Sequence[Reject]) -> Iterator[tuple[Reject, int]]:
    """One for each record and reason, or an array of nonsense would come out a thousand times."""
    first: dict[tuple[int, str], Reject] = {}
    counts: dict[tuple[int, str], int] = {}
    for reject in rejects:
        place = reject.record, reject.reason
        first.setdefault(place, reject)
        counts[place] = counts.get(place, 0) + 1
    return ((first[place], counts[place]) for place in sorted(first))
