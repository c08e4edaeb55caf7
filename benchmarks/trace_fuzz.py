"""Reads many generated and damaged trace files.

python -m benchmarks.trace_fuzz [--files N] [--seed N]
"""

import argparse
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import polars as pl

from tests.damaged_traces import try_one


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first file")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.files):
            start = time.process_time()
            try:
                outcomes[try_one(seed, Path(folder, "trace"))] += 1
            except (Exception, pl.exceptions.PanicException):
                outcomes["FAILED"] += 1
                print(f"seed {seed}: {traceback.format_exc(-2)}", flush=True)
            slowest = max(slowest, time.process_time() - start)
    print(f"{dict(outcomes)}; the slowest took {slowest:.2f} s of CPU")
    raise SystemExit(bool(outcomes["FAILED"]))


if __name__ == "__main__":
    main()
