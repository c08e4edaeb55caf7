"""The `online` forecaster alone, beside river's SNARIMAX with 12 lags, one model a series."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy import seven_series
from benchmarks.networks import cut, options
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.evaluation.serving import samples_of
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.baselines import last_value, snarimax
from gafcast.models.runtime.arrays import Floats

BLOCK = 2000


class Figures(NamedTuple):
    """CPU µs to learn a sample and forecast the next, and MAE as a share of the last value's."""

    online_cost: float
    snarimax_cost: float
    online_errors: dict[str, float]
    snarimax_errors: dict[str, float]

    @property
    def times_as_fast(self) -> float:
        return self.snarimax_cost / self.online_cost

    @property
    def mean_errors(self) -> tuple[float, float]:
        """Geometric means: `online`'s, then SNARIMAX's."""
        both = [list(self.online_errors.values()), list(self.snarimax_errors.values())]
        return tuple(np.exp(np.log(both).mean(1)).tolist())


def online(history: History) -> Floats:
    """Forecasts for slots 1 on. Every stage that it reads from is timed too."""
    engine = Engine(EngineSettings.of())
    engine.admit([history.key], np.array([history.step]))
    forecasts = np.full(len(history.values), np.nan)
    for start in range(0, len(history.values), BLOCK):
        learned = engine.learn(samples_of(0, history, slice(start, start + BLOCK)))
        slots = (learned.inputs.rows["time"] - history.start) // history.step
        forecasts[slots] = learned.prediction.paths[:, 0]
    return forecasts[:-1]


def peer(history: History) -> Floats:
    return snarimax(history.values, history.step, 1)


def measure(data: Path) -> Figures:
    series, costs, errors = seven_series(data), [], []
    for forecast in (online, peer):
        forecast(series[0]._replace(values=series[0].values[:100]))  # compiles, or imports
        began = time.process_time()
        made = [forecast(history) for history in series]
        costs.append((time.process_time() - began) * 1e6 / sum(map(len, made)))
        errors.append({" ".join(h.key): _share(h, f) for h, f in zip(series, made, strict=True)})
    return Figures(*costs, *errors)


def _share(history: History, forecasts: Floats) -> float:
    first = cut(history)
    both = np.array([forecasts[first - 1 :], last_value(history.values, history.step, first)])
    errors = np.abs(both - history.values[first:])
    own, baseline = errors[:, np.isfinite(errors).all(0)].mean(1)
    return float(own / baseline)


def main() -> None:
    figures = measure(options(__doc__).parse_args().data)
    print("| MAE over the last value's | online | SNARIMAX |\n|---|---|---|")
    for name, error in figures.online_errors.items():
        print(f"| {name} | {error:.3f} | {figures.snarimax_errors[name]:.3f} |")
    print("| geometric mean | {:.3f} | {:.3f} |".format(*figures.mean_errors))
    print(f"| µs of CPU a sample | {figures.online_cost:.2f} | {figures.snarimax_cost:.1f} |")
    print(f"\nonline is {figures.times_as_fast:.0f} times as fast.")


if __name__ == "__main__":
    main()
