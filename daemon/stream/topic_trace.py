"""What a topic holds, read as a trace for `train`. It joins no group and commits nothing."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import Decoder, RegistryDownError
from gafcast.daemon.inputs.traces import Trace, parse_time, read_trace
from gafcast.daemon.process.terminal import progress
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.settings.train import TrainSettings
from gafcast.daemon.stream.broker import Access, Cluster, Record, Tail

MOST_SAMPLES = 10_000_000  # about 1 GB at the peak, and far more than training draws on
PATIENCE = 60  # seconds with no record, while the topic is known to hold more


def read_topic(settings: TrainSettings) -> Trace:
    """Of a topic with more than `MOST_SAMPLES`, an even share of its series."""
    since = parse_time(settings.since, settings, "--from") if settings.since else -(2**62)
    until = parse_time(settings.until, settings, "--until") if settings.until else 2**62
    decoder, rejects = Decoder(settings), Counter[str]()
    counters = set[SeriesKey]()
    parts, held, one_in = list[pl.DataFrame](), 0, 1
    for records in _records(settings):
        try:
            decoded = decoder.decode(records, time.time_ns() // 1_000_000).without_early()
        except RegistryDownError as error:
            raise InputError(str(error)) from None
        rejects.update(reject.reason for reject in decoded.rejects)
        counters.update(compress(decoded.keys, decoded.cumulative))
        names = pl.DataFrame(decoded.keys, {"station": pl.String, "kpi": pl.String}, orient="row")
        samples = names.with_columns(time=decoded.time, value=decoded.value)
        parts.append(samples.filter(pl.col("time").is_between(since, until, "left"), _kept(one_in)))
        held += len(parts[-1])
        while held > MOST_SAMPLES:
            one_in *= 2
            parts = [pl.concat(parts).filter(_kept(one_in))]
            held = len(parts[0])

    notes = [f"left out {count:,} for {reason}" for reason, count in rejects.most_common()]
    if not held:
        why = f" ({'; '.join(notes)}). `gafcast check` shows how it is read" if notes else ""
        period = " in that period" if settings.since or settings.until else ""
        raise InputError(f"The topic {settings.topic} holds no samples{period}{why}.")
    # As in `run`, the first value for a time stands.
    frame = pl.concat(parts).unique(["station", "kpi", "time"], keep="first", maintain_order=True)
    frame = frame.with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC")))
    trace = read_trace(frame, TraceSettings.of(step=settings.step))
    if one_in > 1:
        notes.append(f"took one series in {one_in}, as it holds over {MOST_SAMPLES:,} samples")
    trace.notes[:] = (f"{settings.topic}: {note}" for note in (f"read {held:,} samples", *notes))
    return replace(trace, counters=counters)


def _kept(one_in: int) -> pl.Expr:
    return pl.struct("station", "kpi").hash() % one_in == 0


def _records(settings: TrainSettings) -> Iterator[list[Record]]:
    """Up to the ends that the partitions have now."""
    access, topic = Access(settings), settings.topic
    with access.starting(), Cluster(access) as cluster, Tail(access, topic) as tail:
        if (view := cluster.look(topic)) is None:
            raise InputError(f"There is no topic {topic} on {settings.kafka}. Check --topic.")
        cluster.require(topic, "READ")
        spans = [tail.span(number) for number in range(view.partitions)]
        left = {number: span.stop for number, span in enumerate(spans) if span}
        tail.seek({number: spans[number].start for number in left})
        with progress(f"Reading {topic}", sum(map(len, spans))) as advance:
            heard = time.monotonic()
            while left:
                if records := tail.poll(1, left):
                    yield records
                    advance(len(records))
                    heard = time.monotonic()
                elif time.monotonic() - heard > PATIENCE:
                    raise InputError(f"{topic} has sent nothing for {PATIENCE} s.")
                left = {number: end for number, end in left.items() if tail.position(number) < end}
