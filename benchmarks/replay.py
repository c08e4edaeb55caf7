"""Whole-process `replay` on simulated fleets, beside batched pyts and numpy, and start-up times."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from gafcast.daemon.simulator import simulate
from gafcast.models.runtime.arrays import Floats

ROWS, WINDOW, DAY_STEPS = 2_000_000, 300, 480
REPEATS = 3  # the least of these counts, for the peer too
GAFCAST = [sys.executable, "-m", "gafcast.daemon"]
FROM_PYTHON = "import sys, polars, gafcast.daemon as d; d.replay(polars.read_parquet(sys.argv[1]))"


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, all threads
    wall: float


def cost_of(command: Sequence[object], cores: int = 1, repeats: int = REPEATS, **env: str) -> Cost:
    allowed, costs = sorted(os.sched_getaffinity(0))[:cores], []
    for _ in range(repeats):
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | env,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        costs.append((usage.ru_utime + usage.ru_stime, time.perf_counter() - began))
    return Cost(*np.min(costs, axis=0).tolist())


def replay_cost(path: Path, *options: object, **how: object) -> Cost:
    with TemporaryDirectory(dir=path.parent) as out:
        return cost_of([*GAFCAST, "replay", path, "--out", out, *options], **how)


def fleet(series: int, rows: int, seed: int) -> pl.DataFrame:
    return simulate(series // 2, rows / series / DAY_STEPS, seed)  # two KPIs a station


def pyts_correlation(windows: Floats, attributions: Floats) -> Floats:
    """The fastest that we could make it from the whole field."""
    from pyts.image import GramianAngularField

    fields = GramianAngularField().transform(windows)
    centred = attributions - attributions.mean(1, keepdims=True)
    spreads = np.einsum("bij,bij->bi", fields, fields) - fields.sum(2) ** 2 / WINDOW
    products = np.einsum("bij,bj->bi", fields, centred)
    return products / np.sqrt(spreads) / np.linalg.norm(centred, axis=1, keepdims=True)


def pyts_cost(windows: int = 512) -> float:
    """CPU seconds a window, at the best batch size, on one thread."""
    import numba

    numba.set_num_threads(1)
    samples, attributions = np.random.default_rng(0).random((2, windows, WINDOW))
    costs = []
    with threadpool_limits(1):
        for batch in (1, 2, 4, 8, 16, 32, 64, 128) * REPEATS:
            began = time.process_time()
            for at in range(0, windows, batch):
                pyts_correlation(samples[at : at + batch], attributions[at : at + batch])
            costs.append((time.process_time() - began) / windows)
    return min(costs)


def measure(seed: int, rows: int = ROWS) -> dict[str, float]:
    """CPU µs a sample."""
    figures = {"pyts": pyts_cost() * 1e6}
    with TemporaryDirectory() as folder:
        parquet, csv = Path(folder, "fleet.parquet"), Path(folder, "fleet.csv")
        for shape, series in (("long", 10), ("wide", 1000)):
            trace = fleet(series, rows, seed)
            trace.write_parquet(parquet)
            figures[shape] = replay_cost(parquet, "--no-report").cpu / len(trace) * 1e6
        trace.write_csv(csv)
        others = {
            "csv": replay_cost(csv, "--no-report"),
            "python": cost_of([sys.executable, "-c", FROM_PYTHON, parquet]),
            "report": replay_cost(parquet),
        }
    return figures | {name: cost.cpu / len(trace) * 1e6 for name, cost in others.items()}


def measure_large(seed: int, rows: int = 10 * ROWS) -> dict[str, float]:
    """Ten times the usual fleet: CPU µs a sample, and wall seconds on one core and on two."""
    with TemporaryDirectory() as folder:
        trace = fleet(10_000, rows, seed)
        trace.write_parquet(path := Path(folder, "fleet.parquet"))
        # By turns, so that a slow spell of the machine cannot fall on one side only.
        runs = [replay_cost(path, "--no-report", cores=n, repeats=1) for n in (1, 2) * REPEATS]
        one, two = (min(runs[first::2], key=lambda cost: cost.wall) for first in (0, 1))
    return {"cpu": one.cpu / len(trace) * 1e6, "one core": one.wall, "two cores": two.wall}


def measure_start(seed: int) -> dict[str, float]:
    """Wall seconds, with default settings. An empty cache makes it a first use."""
    with TemporaryDirectory() as folder:
        fleet(2, 1000, seed).write_csv(path := Path(folder, "small.csv"))
        first = replay_cost(path, cores=2, repeats=1, NUMBA_CACHE_DIR=f"{folder}/cache")
        return {
            "help": cost_of([*GAFCAST, "--help"]).wall,
            "small": replay_cost(path, cores=2).wall,
            "first": first.wall,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    seed = parser.parse_args().seed
    for part in (measure, measure_large, measure_start):
        print(part.__doc__, {name: round(figure, 2) for name, figure in part(seed).items()})
