"""A simulated fleet on the real clock, for the compose stack: two weeks at once, then live.

`gafcast feed` sends it, so the broker and topic are in GAFCAST_KAFKA and GAFCAST_TOPIC.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from gafcast.daemon.simulator import STEP, simulate
from gafcast.models.runtime.durations import DAY, HOUR

STATIONS = 24  # as in inventory.csv
FIRST_DAYS = 14  # enough for drift to have a baseline
LATER_DAYS = 2  # in each later stretch, which brings incidents of its own


def feed(samples: pl.DataFrame, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "fleet.parquet")
        samples.write_parquet(trace)
        subprocess.run(
            [sys.executable, "-m", "gafcast.daemon", "feed", trace, *options], check=True
        )


def main() -> None:
    now = int(time.time() * 1000) // STEP * STEP
    # A simulation ends in an outage. Ending it an hour from now leaves one open to look at.
    end = now + HOUR
    first = simulate(STATIONS, FIRST_DAYS, seed=0, start=end - FIRST_DAYS * DAY)
    past = pl.col("time").dt.epoch("ms") <= now
    feed(first.filter(past))
    stretch = first.filter(~past)
    while True:
        time.sleep(max(stretch["time"][0].timestamp() - time.time(), 0))
        feed(stretch, "--speed", "1")
        stretch = simulate(STATIONS, LATER_DAYS, seed=0, start=end)
        end += LATER_DAYS * DAY


if __name__ == "__main__":
    main()
