"""What reading a trace costs: CPU a row in each format, and memory when the trace does not fit.

python -m benchmarks.traces [--rows N] [--large N]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import cpu_seconds
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.settings.traces import TraceSettings

START, STEP = 1_794_700_080_000, 180_000  # ms
ISO = "%Y-%m-%dT%H:%M:%SZ"


def fleet(rows: int, stations: int, first: int = 0) -> pl.DataFrame:
    """Simulated values in time order, for the stations numbered from `first`."""
    place = np.arange(rows)
    names = pl.Series([f"BCN-{number:06}" for number in range(first, first + stations)])
    return pl.DataFrame(
        {
            "time": pl.Series(START + place // stations * STEP).cast(pl.Datetime("ms", "UTC")),
            "station": names.gather(place % stations),
            "value": np.random.default_rng(first).lognormal(7, 1, rows).round(1),
        }
    )


def cases(rows: int, folder: Path) -> Iterator[tuple[str, object, Callable[[], object] | None]]:
    """Each input, with the bare polars call that loads it."""
    path = folder / "trace"
    for stations in (1000, 10, 100_000):
        frame = fleet(rows, stations)
        for order in ("time", "station"):
            frame.sort(order, maintain_order=True).write_parquet(path)
            yield f"Parquet, {stations:,} series, by {order}", path, partial(pl.read_parquet, path)
    for stations in (1000, 10):
        fleet(rows, stations).write_csv(path, datetime_format=ISO)
        yield f"CSV, {stations:,} series", path, partial(pl.read_csv, path, try_parse_dates=True)
    frame = fleet(rows, 1000)
    frame.write_csv(path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    yield "CSV, semicolons and decimal commas", path, None
    frame.with_columns(pl.col("time").dt.strftime(ISO)).write_ndjson(path)
    yield "JSON Lines", path, partial(pl.read_ndjson, path)
    yield "polars data frame", frame, None


def read(source: object) -> int:
    return sum(len(batch.time) for batch in read_trace(source, TraceSettings()).batches())


def speed(rows: int, folder: Path) -> None:
    print(f"| {rows:,} rows | µs of CPU a row | polars, loading alone |\n|---|---|---|")
    for name, source, load in cases(rows, folder):
        assert read(source) == rows
        bare = f"{cpu_seconds(load, repeats=3) / rows * 1e6:.2f}" if load else ""
        ours = cpu_seconds(partial(read, source), repeats=3)
        print(f"| {name} | {ours / rows * 1e6:.2f} | {bare} |")


def replay_within(limit: int, folder: str, rows: int) -> None:
    """Runs in a process of its own, which the kernel refuses more than `limit` bytes of data."""
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    trace = read_trace(folder, TraceSettings())
    seen, last = 0, 0
    for batch in trace.batches():
        assert batch.time[0] >= last
        assert (np.diff(batch.time) >= 0).all()
        seen, last = seen + len(batch.time), batch.time[-1]
    assert seen == rows == sum(len(history.values) for history in trace.histories())
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if "HWM" in line
    )
    print(
        f"\n{rows:,} samples ({rows * 20 >> 20:,} MB as arrays) under a limit of {limit >> 20} MB: "
        f"peak {int(peak.split()[1]) >> 10} MB, {time.process_time() / rows * 1e6:.2f} µs a row "
        "for batches and histories"
    )


def memory(rows: int, limit: int, folder: Path) -> None:
    """Every file spans the whole period, so none can be replayed before the last is read."""
    each = 2_000_000
    for part, start in enumerate(range(0, rows, each)):
        fleet(min(each, rows - start), 1000, part * 1000).write_parquet(folder / f"{part}.parquet")
    call = f"replay_within({limit}, {str(folder)!r}, {rows})"
    subprocess.run([sys.executable, "-c", f"from benchmarks.traces import *; {call}"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="rows of each timed input")
    parser.add_argument("--large", type=int, default=100_000_000, help="rows of the large trace")
    parser.add_argument("--limit", type=int, default=768, help="MB allowed for the large trace")
    options = parser.parse_args()
    if options.rows:
        with tempfile.TemporaryDirectory() as folder:
            speed(options.rows, Path(folder))
    if options.large:
        with tempfile.TemporaryDirectory() as folder:
            memory(options.large, options.limit << 20, Path(folder))


if __name__ == "__main__":
    main()
