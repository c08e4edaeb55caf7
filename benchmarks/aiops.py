"""Events and `score` against the labels of the 2018 AIOps Challenge, on each series' second half.

python -m benchmarks.aiops --data DIR
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.incidents import ALARMS, Trace, engine_for, feed, opened
from gafcast.models.runtime.arrays import Floats, Ints

PROLONGED = 5  # samples after each labelled stretch that still count, as in EasyTSAD


def stretches(labels: Ints) -> Ints:
    """The number of each sample's stretch, or -1. One is prolonged only as far as the next."""
    edges = np.diff(np.r_[0, labels, 0])
    starts, ends = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
    numbers = np.full(len(labels), -1)
    for number, (start, end) in enumerate(zip(starts, ends, strict=True)):
        numbers[start : end + PROLONGED] = number
    return numbers


def best_f1(scores: Floats, numbers: Ints) -> float:
    """At the best threshold. Each stretch counts once, and so does each false sample."""
    peaks = np.zeros(numbers.max() + 1)
    np.maximum.at(peaks, numbers[numbers >= 0], scores[numbers >= 0])
    outside, peaks = np.sort(scores[numbers < 0]), np.sort(peaks)
    caught, false = (
        len(peaks) - peaks.searchsorted(peaks),
        len(outside) - outside.searchsorted(peaks),
    )
    return float(np.max(2 * caught / (caught + false + len(peaks))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    frame = pl.read_parquet(parser.parse_args().data / "aiops2018" / "*.parquet").sort("time")
    caught = false = labelled = 0
    bests = []
    for one in frame.partition_by("station"):
        trace = Trace(
            "", one["time"].dt.epoch("ms").to_numpy(), one["value"].to_numpy().astype(float)
        )
        output, half = feed(engine_for(trace), trace.times, trace.values), one.height // 2
        numbers, alarms = stretches(one["label"].to_numpy()[half:]), opened(output, ALARMS)
        slots = trace.times.searchsorted(alarms) - half
        hits = numbers[slots[slots >= 0]]
        caught, false = caught + len(set(hits[hits >= 0])), false + np.count_nonzero(hits < 0)
        labelled += numbers.max() + 1
        bests.append(best_f1(output.forecasts.records["score"][half - one.height :], numbers))
    print(f"Events: {caught} of {labelled} stretches, with {false} alarms outside them")
    print(f"  pooled event F1 {2 * caught / (caught + false + labelled):.3f}")
    print(f"`score`: mean event F1 {np.mean(bests):.3f} at each series' best threshold")


if __name__ == "__main__":
    main()
