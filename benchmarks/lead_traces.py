"""The real series that forecasts hours ahead are scored on, and Chronos-2's forecasts of them."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast.daemon.inputs.traces import History, read_trace
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import HOUR

LEADS = np.array([1, 3, 12, 23]) * HOUR
SCORED_FROM = 0.6  # of each series
CONTEXT = 4096  # samples that Chronos-2 reads at most


class LeadTrace(NamedTuple):
    name: str
    timezone: str
    holidays: str | None
    series: list[History]
    origins_each: int  # for Chronos-2, in each series


def lead_traces(data: Path) -> list[LeadTrace]:
    def read(source: Path | pl.DataFrame, **options: object) -> list[History]:
        return list(read_trace(source, TraceSettings.of(**options)).histories())

    cells = pl.read_parquet(data / "fleets/lte_counters.parquet")
    cells = cells.filter(pl.col("kpi").is_in(["avg_users", "pdcp_dl_bits"]))
    station = read(data / "barcelona/PobleSec.csv", value_field=("down", "up", "rnti_count"))
    one_cell = pl.read_csv(data / "one_cell.csv", try_parse_dates=True).sort("fiveminstamp")
    means = one_cell.group_by_dynamic("fiveminstamp", every="15m").agg(pl.mean("datausage"))
    return [
        LeadTrace("milan", "Europe/Rome", "IT", read(data / "fleets/milan.parquet"), 8),
        LeadTrace("LTE cells", "Asia/Shanghai", "CN", read(cells), 10),
        LeadTrace("PobleSec", "UTC", "ES-CT", station, 50),
        LeadTrace("one_cell", "UTC", None, read(means), 150),
    ]


def origins(history: History) -> Ints:
    """The slots of the last 40% that have a sample, and every lead within the series."""
    count = len(history.values)
    slots = np.arange(int(SCORED_FROM * count), count - LEADS[-1] // history.step)
    return slots[np.isfinite(history.values[slots])]


def some_origins(trace: LeadTrace) -> list[Ints]:
    """One at random from each equal stretch of each series, so that all hours of the day count."""
    random = np.random.default_rng(0)
    stretches = (np.array_split(origins(one), trace.origins_each) for one in trace.series)
    return [np.array([random.choice(part) for part in parts]) for parts in stretches]


def chronos_forecasts(trace: LeadTrace, cache: Path) -> tuple[Floats, float]:
    """Its medians at `some_origins`, [series, origins, leads], and CPU seconds an origin."""
    file = cache / f"{trace.name}.npz"
    if not file.exists():
        import torch
        from chronos import BaseChronosPipeline

        torch.set_num_threads(1)
        pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2")
        steps = LEADS // trace.series[0].step
        contexts = [
            one.values[: slot + 1][-CONTEXT:].astype(np.float32)
            for one, slots in zip(trace.series, some_origins(trace), strict=True)
            for slot in slots
        ]
        order = np.argsort([len(context) for context in contexts])  # so that little is padded
        began, medians = time.process_time(), np.empty((len(contexts), len(LEADS)))
        _, paths = pipeline.predict_quantiles(
            [contexts[at] for at in order], int(steps[-1]), [0.5], batch_size=8
        )
        medians[order] = [path[0].numpy()[steps - 1] for path in paths]
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(file, medians=medians, cpu=(time.process_time() - began) / len(contexts))
    saved = np.load(file)
    return saved["medians"].reshape(len(trace.series), -1, len(LEADS)), float(saved["cpu"])
