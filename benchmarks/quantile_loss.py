"""Quantile loss at t+1 beside neuralforecast's DeepAR, on the same split and training time.

The peer gets several settings, each with all of that time, and its best on the test part counts.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.networks import STATIONS, WINDOW, ask_peer, barcelona, cut, examples, peer_options
from gafcast.models.runtime.arrays import Floats
from gafcast.models.scores import pinball
from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import train

DECILES = np.arange(1, 10) / 10
SPARE = 1.15  # times our seconds: the peer's pace is only estimated, and it must not get fewer

_SMALL = {"lstm_n_layers": 1, "lstm_hidden_size": 40, "lstm_dropout": 0.0, "learning_rate": 1e-2}
_BATCH = {"h_train": 100, "windows_batch_size": 32}
PEER_SETTINGS = {
    "1 × 40, standard scaler": _BATCH | _SMALL | {"scaler_type": "standard"},
    "1 × 40, robust scaler": _BATCH | _SMALL | {"scaler_type": "robust"},
    "2 × 128, standard scaler": _BATCH | {"scaler_type": "standard", "learning_rate": 3e-3},
}


class Row(NamedTuple):
    name: str
    seconds: float  # of CPU, in training
    losses: list[float]  # for each station: 2 Σ pinball / Σ|y|, averaged over the deciles


def measure(data: Path, peer: Path, seed: int) -> Iterator[Row]:
    series = barcelona(data)
    series = [one._replace(values=one.values / one.values[: cut(one)].std()) for one in series]
    tests = [examples(one.values, cut(one), WINDOW) for one in series]
    windows = np.concatenate([windows for windows, _ in tests])

    def losses(quantiles: Floats) -> list[float]:
        parts = np.split(quantiles.clip(min=0), np.cumsum([len(y) for _, y in tests])[:-1])
        return [
            float(2 * pinball(y[:, 0], part, DECILES).mean() / np.abs(y).mean())
            for (_, y), part in zip(tests, parts, strict=True)
        ]

    train(series, "dlinear", recipe_for("dlinear", epochs=1, max_examples=16))  # warms torch up
    for name, network in (("lstm, quantile head", "lstm"), ("deepar", "deepar")):
        began = time.process_time()
        model = train(series, network, recipe_for(network, quantile_head=True), seed=seed).model
        seconds = time.process_time() - began
        yield Row(name, seconds, losses(model.quantiles(windows, DECILES.tolist())))

    job = {"levels": DECILES.tolist(), "seconds": SPARE * seconds, "seed": seed}
    arrays = [windows, *(one.values[: cut(one)] for one in series)]
    for name, settings in PEER_SETTINGS.items():
        taken, quantiles = ask_peer(peer, "deepar", arrays, options=settings, **job)
        yield Row(f"neuralforecast, {name}", taken, losses(np.array(quantiles)))


def main() -> None:
    given = peer_options(__doc__).parse_args()
    print(f"| Model | Training, CPU s | {' | '.join(STATIONS)} |\n|---|---|---|---|")
    for name, seconds, (first, second) in measure(given.data, given.peer, given.seed):
        print(f"| {name} | {seconds:.0f} | {first:.4f} | {second:.4f} |", flush=True)


if __name__ == "__main__":
    main()
