"""Closes incidents that were published as open, and that an inexact restart has forgotten."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.stream.broker import Access, TopicView, peek
from gafcast.daemon.stream.partition import Partition

log = logging.getLogger(__name__)

LATEST_EVENTS = 80_000  # that are read: about 50 MB, and a week's for 10,000 series
SECONDS = 30  # to read them


def close_orphans(
    access: Access, topic: str, view: TopicView | None, partitions: Sequence[Partition]
) -> None:
    """`topic` is that of the events, and must hold all that these partitions have published."""
    published = _still_open(access, topic, view)
    for partition in partitions:
        engine = partition.engine.view
        known = {event.id for event in engine.incidents()}
        closes = [
            _closed(event, int(engine.newest[series]))
            for event in published
            if event.id not in known
            and (series := engine.numbers.get((event.station, event.kpi))) is not None
        ]
        partition.publisher.tell(closes)
        partition.progress.orphans_at = None
        if closes:
            log.warning(
                "Partition %d closes %d incidents that it no longer knows.",
                *(partition.number, len(closes)),
            )


def _still_open(access: Access, topic: str, view: TopicView | None) -> list[Event]:
    ends = view.ends if view else []
    spans = {n: range(end - LATEST_EVENTS // len(ends), end) for n, end in enumerate(ends) if end}
    records = peek(access, topic, spans, SECONDS, LATEST_EVENTS) if spans else []
    # In a partition that was not read to its end, a close may have been missed.
    whole = {it.partition for it in records if it.offset + 1 == ends[it.partition]}
    latest: dict[str, Event] = {}
    closed: set[str] = set()
    for record in records:
        with suppress(msgspec.DecodeError):
            event = msgspec.json.decode(record.value or b"", type=Event)
            latest[event.id] = event
            if event.state == "close" or record.partition not in whole:
                closed.add(event.id)
    return [event for event in latest.values() if event.id not in closed]


def _closed(event: Event, now: int) -> Event:
    summary = (
        f"{event.station} {event.kpi}: this {event.kind} is no longer followed, as a restart lost "
        "its state. If it goes on, it is reported again."
    )
    time = max(as_datetime(now), event.time)
    return replace(event, state="close", reason="evicted", time=time, summary=summary)
