"""One simulated fleet in every message format: are the forecasts the same, and at what CPU cost?

python -m benchmarks.formats [--stations N] [--steps N]
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from benchmarks.timing import cpu_seconds
from gafcast.daemon import replay
from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.simulator import simulate
from tests import collectors
from tests.collectors import FILE_FORMS, FORMS, PERIOD, Reading, Registry
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench

START = 1_700_000_100_000
KPIS = 20
COMPARED = ["station", "kpi", "observed", "lower", "forecast", "upper"]


def single_samples(reading: Reading, _: Registry) -> list[bytes]:
    """What prometheus-kafka-adapter's form is to be compared with."""
    head = {"station": reading.station, "time": collectors.iso(reading.time)}
    named = reading.named.items()
    return [collectors.as_json(head | {"kpi": kpi, "value": value}) for kpi, value in named]


TIMED = FORMS | {"json, a message a sample": single_samples}


def differing(address: str, folder: Path, registry: Registry) -> tuple[int, list[str]]:
    """How many forecasts the fleet has, and the forms that give others."""
    frame = simulate(6, 5, 0, True, START, step=PERIOD).drop_nulls().drop_nans("value")
    readings = collectors.readings_of(frame)

    def rows(forecasts: pl.DataFrame) -> list[tuple[Any, ...]]:
        return forecasts.sort("station", "kpi", "time").select(COMPARED).rows()

    expected = rows(replay(frame.with_columns(kpi="ran." + pl.col("kpi")))[0])
    wrong = [
        f"{form}, from a file"
        for form in FILE_FORMS
        if rows(replay(collectors.write_file(form, readings, folder))[0]) != expected
    ]
    with Topic(address) as topic:
        for form in FORMS:
            renamed = [each._replace(station=f"{form}:{each.station}") for each in readings]
            topic.send(keyed(form, renamed, registry))
        with Daemon(topic, folder / "same", *options(registry)) as daemon:
            daemon.drain(900).stop()
        published = pl.DataFrame(topic.read("forecasts"), [*COMPARED, "time"])
        topic.delete()
    for form in FORMS:
        own = published.filter(pl.col("station").str.starts_with(f"{form}:"))
        if rows(own.with_columns(pl.col("station").str.strip_prefix(f"{form}:"))) != expected:
            wrong.append(f"{form}, from Kafka")
    return len(expected), wrong


def keyed(form: str, readings: Iterable[Reading], registry: Registry) -> list[tuple[str, bytes]]:
    return [(each.station, value) for each in readings for value in TIMED[form](each, registry)]


def options(registry: Registry) -> list[str]:
    return ["--step=15m", "--schema-registry", registry.url]


def wide_fleet(stations: int, slots: range) -> list[Reading]:
    values = np.random.default_rng(slots.start).lognormal(7, 0.1, (len(slots), stations, KPIS))
    kpis = [f"kpi_{number}" for number in range(KPIS)]
    return [
        Reading(f"BCN-{number:04}", START + slot * PERIOD, dict(zip(kpis, own, strict=True)))
        for slot, step in zip(slots, values.round(2).tolist(), strict=True)
        for number, own in enumerate(step)
    ]


def daemon_costs(
    address: str, folder: Path, registry: Registry, stations: int, steps: int
) -> dict[str, float]:
    """µs of the whole process a sample. One fleet goes on, and changes its format in turn."""
    costs, given = {}, [*options(registry), "--publish=stations", "--window=32"]
    with Topic(address) as topic, Daemon(topic, folder / "cost", *given) as daemon:
        for turn, form in enumerate(["json", "json", *TIMED]):  # the first two fill the windows
            readings = wide_fleet(stations, range(turn * steps, (turn + 1) * steps))
            messages, before = keyed(form, readings, registry), daemon.cpu()
            topic.send(messages)
            costs[form] = (daemon.drain(900).cpu() - before) / len(readings) / KPIS * 1e6
        daemon.stop()
        assert not topic.output("rejected")
        topic.delete()
    return costs


def decoding_cost(messages: Sequence[bytes], registry: Registry) -> float:
    """µs a sample, to columns."""
    decoder = Decoder(TraceSettings.of(schema_registry=registry.url))
    records = [SimpleNamespace(value=each, key=None, timestamp=0, offset=0) for each in messages]

    def decode() -> int:
        decoded = decoder.decode(records, 2 * START)
        return min(len(decoded.keys), len(decoded.time), len(decoded.value))

    return cpu_seconds(decode, repeats=5) / decode() * 1e6


def measure(kafka: str | None = None, stations: int = 200, steps: int = 20) -> list[str]:
    with workbench(kafka) as (address, folder), Registry() as registry:
        count, wrong = differing(address, folder, registry)
        print(f"{count:,} forecasts in each form; they differ in: {', '.join(wrong) or 'none'}")
        whole = daemon_costs(address, folder, registry, stations, steps)
        readings = wide_fleet(stations, range(3))
        alone = {
            form: decoding_cost([value for _, value in keyed(form, readings, registry)], registry)
            for form in TIMED
        }
        print("| Form | `run`, µs a sample | Times JSON's | Decoding alone, µs | Times JSON's |")
        for form in TIMED:
            pairs = (
                f"{each[form]:.2f} | {each[form] / each['json']:.1f}" for each in (whole, alone)
            )
            print(f"| {form} | {' | '.join(pairs)} |")
        for name, listed in (("an element a result", False), ("measResults", True)):
            document = collectors.xml(readings, listed=listed)
            parsing = cpu_seconds(lambda: ElementTree.fromstring(document), repeats=5)  # noqa: B023
            parsing *= 1e6 / len(readings) / KPIS
            ours = decoding_cost([document], registry)
            print(f"One XML file, {name}: {ours:.2f} µs a sample; parsing alone, {parsing:.2f}")
    return wrong


if __name__ == "__main__":
    raise SystemExit(bool(from_command_line(measure, __doc__)))
