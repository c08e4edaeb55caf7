"""The `online` model's accuracy and coverage on seven real series, and what glitches cost it."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.networks import STATIONS, histories, options
from gafcast.daemon import replay
from gafcast.daemon.inputs.traces import History
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.durations import DAY
from gafcast.models.training.recipes import TRAINING_SHARE

GLITCH_SHARE, GLITCH_FACTORS, GLITCH_SEEDS = 0.01, (0.1, 10), 5


def seven_series(data: Path) -> list[History]:
    stations = [data / "barcelona" / f"{name}.csv" for name in STATIONS]
    (cell,) = histories(data / "one_cell.csv")
    skipped = len(cell.values) - 60 * DAY // cell.step
    last_days = History(
        cell.key, cell.start + skipped * cell.step, cell.step, cell.values[skipped:]
    )
    return [*histories(*stations, value_field=("down", "rnti_count", "up")), last_days]


def scores(history: History, fed: Floats) -> tuple[float, float]:
    """Fed these values, on the last 20% of the true ones: MAE over the last value's; coverage."""
    times = history.start + history.step * np.arange(len(fed))
    forecasts = replay(pl.DataFrame({"time": times, "value": fed})).forecasts
    slots = (forecasts["time"].dt.epoch("ms").to_numpy() - history.start) // history.step
    truth = np.r_[history.values, np.nan]
    actual = pl.Series(np.where(slots >= int(TRAINING_SHARE * len(fed)), truth[slots], np.nan))
    scored = forecasts.with_columns(actual=actual, last=truth[slots - 1]).drop_nans("actual")
    error, last_error = (
        (scored["actual"] - scored[name]).abs().mean() for name in ("forecast", "last")
    )
    return error / last_error, scored["actual"].is_between(scored["lower"], scored["upper"]).mean()


def with_glitches(values: Floats, seed: int) -> Floats:
    random = np.random.default_rng(seed)
    hit = random.random(len(values)) < GLITCH_SHARE
    return values * np.where(hit, random.choice(GLITCH_FACTORS, len(values)), 1)


def measure(data: Path) -> pl.DataFrame:
    rows = []
    for history in seven_series(data):
        error, coverage = scores(history, history.values)
        glitched = [
            scores(history, with_glitches(history.values, s))[0] for s in range(GLITCH_SEEDS)
        ]
        rows.append((" ".join(history.key), error, coverage, np.mean(glitched) / error - 1))
    return pl.DataFrame(rows, ["series", "relative_mae", "coverage", "glitch_cost"], orient="row")


if __name__ == "__main__":
    table = measure(options(__doc__).parse_args().data)
    for series, error, coverage, cost in table.iter_rows():
        print(f"{series:22} MAE {error:.3f}  coverage {coverage:.1%}  with glitches {cost:+.1%}")
    print(f"geometric mean of MAE {np.exp(table['relative_mae'].log().mean()):.3f}")
    print(f"mean cost of glitches {table['glitch_cost'].mean():+.1%}")
