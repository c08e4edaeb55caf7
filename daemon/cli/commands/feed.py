"""`gafcast feed`: publishes a trace to Kafka, one message a sample, keyed by station."""

import time
from statistics import mode

import click
import numpy as np
import polars as pl

from gafcast.daemon.inputs.formats import FUTURE_STEPS, plain
from gafcast.daemon.inputs.traces import Trace, read_trace
from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.playback.pacing import paced
from gafcast.daemon.process.terminal import err, out, print_notes, progress
from gafcast.daemon.settings.base import spell
from gafcast.daemon.settings.feed import FeedSettings
from gafcast.daemon.stream.broker import Access, Cluster, Writer

BATCH = 4096  # samples encoded at once
PATIENCE = 60  # seconds that Kafka may take nothing; a broker restarts in less


def main(settings: FeedSettings) -> None:
    access, topic = Access(settings), settings.topic
    trace = read_trace(settings.files, settings)
    print_notes(trace.notes)
    with access.starting(), Cluster(access) as cluster:
        if cluster.create([topic], settings.partitions):
            out.print(f"Created the topic {topic}.")
        cluster.require(topic, "WRITE")
    with Writer(access) as writer:
        newest = _publish(trace, writer, settings)

    step = spell(mode(trace.steps.tolist()))
    summary = f"Published {trace.size:,} samples of {len(trace.keys):,} series to {topic}."
    out.print(f"{summary} To read them, give `gafcast run` --step {step}.", soft_wrap=True)
    if trace.rejected:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in trace.rejected.items())
        err.print(f"Left out: {counts}.", soft_wrap=True)
    if newest > time.time() * 1000 + FUTURE_STEPS * trace.steps.max():
        err.print("Some samples lie in the future, and `gafcast run` rejects those.")


def _publish(trace: Trace, writer: Writer, settings: FeedSettings) -> int:
    """Returns the time of the last sample."""
    names = pl.DataFrame(trace.keys, {"station": pl.String, "kpi": pl.String}, orient="row")
    is_counter = np.array([key in trace.counters for key in trace.keys], bool)
    newest = 0
    with progress(f"Publishing to {settings.topic}", trace.size) as advance:
        for samples in paced(trace.batches(BATCH), settings.speed):
            if not writer.has_room(PATIENCE):
                raise _unconfirmed(writer)
            frame = names[samples.series].with_columns(
                time=pl.Series(samples.time).cast(pl.Datetime("ms", "UTC")),
                value=pl.Series(samples.value, nan_to_null=True),
            )
            keys, messages = as_messages(frame)
            for at in np.flatnonzero(is_counter[samples.series]).tolist():  # these must say so
                (station, kpi), value = trace.keys[samples.series[at]], float(samples.value[at])
                messages[at] = plain.write(station, samples.time[at], [(kpi, value)], True)
            writer.send(settings.topic, keys, messages)
            newest = int(samples.time[-1])
            advance(len(frame))
            # A paced feed may now sleep for minutes, and a failure must not wait for that.
            if settings.speed and not writer.flush(PATIENCE):
                raise _unconfirmed(writer)
    if not writer.flush(PATIENCE):
        raise _unconfirmed(writer)
    return newest


def _unconfirmed(writer: Writer) -> click.ClickException:
    return click.ClickException(
        f"Kafka did not take every sample: {writer.problem or 'it is too slow'}. "
        "It is safe to feed the trace again, as a repeated sample changes nothing."
    )
