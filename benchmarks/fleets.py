"""Halvings and doublings planted in real fleets, with default settings.

python -m benchmarks.fleets --data DIR [--kpis c00 c10]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.drift import table
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import DAY, HOUR, WEEK

FIRST_DAY = 14
KINDS = {0.5: ("outage", "drop"), 2.0: ("surge",)}


class Fleet:
    def __init__(self, frame: pl.DataFrame, timezone: str) -> None:
        wide = frame.pivot("station", index="time", values="value").sort("time")
        self.times: Ints = wide["time"].dt.epoch("ms").to_numpy()
        self.values: Floats = wide.drop("time").to_numpy()  # [slots, stations]
        self.step, self.timezone = int(np.median(np.diff(self.times))), timezone
        self.series = np.arange(self.values.shape[1], dtype=np.int32)

    def engine(self) -> Engine:
        engine = Engine(EngineSettings.of(timezone=self.timezone))
        engine.admit([(str(n), "value") for n in self.series], np.full(len(self.series), self.step))
        return engine

    def feed(self, engine: Engine, slots: slice, factor: float = 1) -> Output:
        times, values = self.times[slots], factor * self.values[slots]
        series = np.tile(self.series, len(times))
        return engine.step(Samples(series, times.repeat(len(self.series)), values.ravel()))


def opened(output: Output, kinds: tuple[str, ...]) -> list[str]:
    return [e.station for e in output.events if e.state == "open" and e.kind in kinds]


def measure(fleet: Fleet, points: int, seed: int) -> Floats:
    """The share of each change caught; then incidents and spikes, a series a week untouched.

    Series do not affect each other, so a copy of the engine changes all of them at each point.
    An update does not count as a catch, and neither does a recovery, which is `info`.
    """
    within = 3 if fleet.step >= HOUR else 6
    later = np.flatnonzero(fleet.times >= fleet.times[0] + FIRST_DAY * DAY)[:-within]
    starts = np.sort(np.random.default_rng(seed).choice(later, points, False)).tolist()
    engine, untouched, caught = fleet.engine(), [], np.zeros(len(KINDS))
    for before, start in zip([0, *starts], starts, strict=False):
        untouched.append(fleet.feed(engine, slice(before, start)))
        for at, (factor, kinds) in enumerate(KINDS.items()):
            fork = fleet.engine()
            fork.copy(engine, fleet.series, fleet.series)
            output = fleet.feed(fork, slice(start, start + within), factor)
            output.events[:] = [event for event in output.events if event.severity != "info"]
            caught[at] += len(set(opened(output, kinds)))
    untouched.append(fleet.feed(engine, slice(starts[-1], None)))
    counts = [
        sum(len(opened(output, kinds)) for output in untouched)
        for kinds in (("outage", "drop", "surge"), ("spike",))
    ]
    weeks = len(fleet.times) * fleet.step / WEEK
    return np.r_[caught / points, np.divide(counts, weeks)] / len(fleet.series)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--kpis", nargs="+", default=["avg_users", "pdcp_dl_bits"], help="of LTE")
    parser.add_argument("--points", type=int, default=100, help="points of change in each series")
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    cells = pl.read_parquet(given.data / "fleets/lte_counters.parquet")
    fleets = {"Milan": Fleet(pl.read_parquet(given.data / "fleets/milan.parquet"), "Europe/Rome")}
    fleets |= {f"LTE `{kpi}`": Fleet(cells.filter(kpi=kpi), "Asia/Shanghai") for kpi in given.kpis}
    found = {name: measure(fleet, given.points, given.seed) for name, fleet in fleets.items()}
    found["Mean"] = np.mean(list(found.values()), axis=0)
    row = table("Fleet", "Caught", "Halved", "Doubled", "Incidents a week", "Spikes a week")
    for name, (halved, doubled, *rates) in found.items():
        shares = (f"{share:.1%}" for share in ((halved + doubled) / 2, halved, doubled))
        row(name, *shares, *(f"{rate:.2f}" for rate in rates))


if __name__ == "__main__":
    main()
