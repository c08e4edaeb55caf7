"""What one sample costs in `Forecaster` and `Stream`, beside river's SNARIMAX.

python -m benchmarks.forecaster [--samples N]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from river import time_series

from gafcast.daemon import Forecaster, Stream

START, STEP = 1_792_882_800, 180  # s
ROUNDS = 7  # by turns, of which the quickest counts


def learn_and_forecast(
    model: time_series.base.Forecaster, horizon: int, values: list[float]
) -> None:
    for value in values:
        model.learn_one(value)
        model.forecast(horizon)


def pusher() -> Callable[[list[float]], None]:
    stream, slots = Stream(), iter(range(10**9))

    def push(values: list[float]) -> None:
        for value, slot in zip(values, slots, strict=False):
            stream.push({"station": "A", "time": START + slot * STEP, "value": value})

    return push


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1440, help="in each round")
    count = parser.parse_args().samples
    day = np.sin(np.arange(count) * 2 * np.pi / 480)
    values = (1000 + 300 * day + np.random.default_rng(0).normal(0, 30, count)).tolist()

    rivals = {
        "Forecaster": Forecaster,
        "SNARIMAX(p=1, d=0, q=0)": partial(time_series.SNARIMAX, 1, 0, 0),
        "SNARIMAX(p=2, d=1, q=2)": partial(time_series.SNARIMAX, 2, 1, 2),
        "SNARIMAX(p=12, d=1, q=12)": partial(time_series.SNARIMAX, 12, 1, 12),
    }
    runs = {
        (name, horizon): partial(learn_and_forecast, make(), horizon)
        for horizon in (1, 12)
        for name, make in rivals.items()
    } | {("Stream.push of one message", 1): pusher()}
    spent = dict.fromkeys(runs, np.inf)
    for _ in range(ROUNDS):
        for key, run in runs.items():
            start = time.process_time()
            run(values)
            spent[key] = min(spent[key], (time.process_time() - start) / count * 1e6)

    print("| Model | Horizon | µs of CPU a sample | Forecaster over it |\n|---|---|---|---|")
    for (name, horizon), cost in spent.items():
        print(f"| {name} | {horizon} | {cost:.1f} | {spent['Forecaster', horizon] / cost:.2f} |")


if __name__ == "__main__":
    main()
