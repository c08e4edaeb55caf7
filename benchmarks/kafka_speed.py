"""`run` and `feed` beside bare kafka-python loops that move the same messages, and latency.

python -m benchmarks.kafka_speed [--messages N] [--series N] [--probes N]

The bare loops have gafcast's client settings, no garbage collection, and their messages ready made.
Their producer lingers for 5 ms, since it is given one message at a time.
Rates are given by the clock and by CPU time; the second holds on a busy machine too.
"""

import gc
import random
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.simulator import START, STEP, simulate
from gafcast.daemon.stream.broker import Access
from gafcast.daemon.stream.loop import POLL_RECORDS
from gafcast.models.runtime.durations import DAY
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench

WINDOW = 300
PROBE_GAP = 0.05  # seconds between the latency's samples, on average

Pairs = Sequence[tuple[bytes | None, bytes]]


class Rate(NamedTuple):
    """Messages a second."""

    wall: float
    cpu: float


def fleet(series: int, steps: int) -> pl.DataFrame:
    days = (steps + 1) * STEP / DAY
    frame = simulate(series, days, 0, False, START - 366 * DAY, kpis=["downlink"])
    return frame.select("station", "kpi", "time", "value").head(series * steps)


def timed(count: int, work: Callable[[], object], who: int = resource.RUSAGE_SELF) -> Rate:
    began, before = time.monotonic(), sum(resource.getrusage(who)[:2])
    work()
    cpu = sum(resource.getrusage(who)[:2]) - before
    return Rate(count / (time.monotonic() - began), count / cpu)


def bare(source: Topic | None, starts: Sequence[int], sink: Topic, messages: Pairs) -> Rate:
    """Sends the messages: one for each record read from `source`, if there is one."""
    access = Access(BrokerSettings.of(kafka=sink.address, topic=sink.name))
    producer, pending = access.client(KafkaProducer, linger_ms=5), iter(messages)
    consumer = access.client(KafkaConsumer)
    if source:
        consumer.assign([TopicPartition(source.name, n) for n in range(len(starts))])
        for place in consumer.assignment():
            consumer.seek(place, starts[place.partition])

    def move() -> None:
        left = len(messages) if source else 0
        while left > 0:
            for records in consumer.poll(100, POLL_RECORDS).values():
                left -= len(records)
                for _, (key, value) in zip(records, pending, strict=False):
                    producer.send(sink.name, value, key)
        for key, value in pending:
            producer.send(sink.name, value, key)
        producer.flush()

    gc.disable()
    rate = timed(len(messages), move)
    gc.enable()
    producer.close()
    consumer.close()
    assert sum(sink.ends()) == len(messages)
    return rate


def feed_rates(address: str, folder: Path, frame: pl.DataFrame) -> dict[str, Rate]:
    """`feed` is the whole process, with its start and its reading of the trace."""
    frame.write_parquet(trace := folder / "trace.parquet")
    with Topic(address) as fed, Topic(address) as sink:
        ours = timed(len(frame), lambda: fed.feed(trace), resource.RUSAGE_CHILDREN)
        assert sum(fed.ends()) == len(frame)
        theirs = bare(None, (), sink, list(zip(*as_messages(frame), strict=True)))
        fed.delete()
        sink.delete()
    return {"feed": ours, "bare producer": theirs}


def run_rates(topic: Topic, state: Path, backlog: pl.DataFrame) -> dict[str, Rate]:
    """From the first forecast of a backlog to its last."""
    starts, output = topic.ends(), f"{topic.name}.forecasts"
    before = sum(topic.ends(output))
    topic.send_frame(backlog)
    with Daemon(topic, state) as daemon:

        def reached(count: int) -> tuple[int, float, float]:
            daemon.until(lambda: sum(topic.ends(output)) >= before + count, "forecasts", 1800)
            return sum(topic.ends(output)), time.monotonic(), daemon.cpu()

        first = reached(1)
        count, wall, cpu = np.subtract(reached(len(backlog)), first)
        daemon.stop()
    forecasts = [m[:2] for m in topic.output("forecasts") if b'"ready"' in m.value]
    with Topic(topic.address) as sink:
        theirs = bare(topic, starts, sink, forecasts[-len(backlog) :])
        sink.delete()
    return {"run": Rate(count / wall, count / cpu), "bare loop": theirs}


def latencies(topic: Topic, state: Path, probes: pl.DataFrame) -> list[float]:
    """Seconds from handing a sample to a producer until a consumer holds its forecast."""
    producer, chance, waits = topic.new_producer(**{"linger.ms": 0}), random.Random(0), []
    with Daemon(topic, state) as daemon:
        daemon.ready().drain()
        seen = len(topic.output("forecasts"))
        for probe in zip(*as_messages(probes), strict=True):
            time.sleep(chance.expovariate(1 / PROBE_GAP))
            sent, seen = time.time(), seen + 1
            topic.send([probe], producer)
            while len(forecasts := topic.follow("forecasts", 1)) < seen:
                daemon.check_alive()
            waits.append(forecasts[-1].arrived - sent)
    return waits


def measure(
    kafka: str | None = None, messages: int = 500_000, series: int = 500, probes: int = 1000
) -> dict[str, float]:
    """Every window is full before `run` is timed, so every forecast is explained."""
    frame = fleet(series, WINDOW + (messages + probes) // series + 2)
    warm, rest = frame.head(WINDOW * series), frame.slice(WINDOW * series)
    with workbench(kafka) as (address, folder), Topic(address) as topic:
        topic.send_frame(warm)
        with Daemon(topic, folder / "state") as daemon:
            daemon.drain(1800).stop()
        rates = run_rates(topic, folder / "state", rest.head(messages))
        waits = latencies(topic, folder / "state", rest.slice(messages, probes))
        topic.delete()
        rates |= feed_rates(address, folder, rest.head(messages))
    figures = {}
    for ours, theirs in (("run", "bare loop"), ("feed", "bare producer")):
        for at, basis in enumerate(("a second", "a CPU second")):
            figures[f"{ours}, messages {basis}"] = rates[ours][at]
            figures[f"{theirs}, messages {basis}"] = rates[theirs][at]
            figures[f"{ours} over {theirs}, {basis}"] = rates[ours][at] / rates[theirs][at]
    for share in (50, 99):
        figures[f"latency p{share}, ms"] = 1000 * float(np.percentile(waits, share))
    return figures


def main() -> None:
    for name, figure in from_command_line(measure, __doc__).items():
        print(f"{name:44} {figure:12,.{2 if figure < 1000 else 0}f}")


if __name__ == "__main__":
    main()
