"""Training and forecasting beside neuralforecast, at the same sizes, in CPU seconds on one thread.

neuralforecast runs in its own environment, with several settings, and its best is what counts.
"""

import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.networks import WINDOW, ask_peer, barcelona, cut, examples, peer_options
from gafcast.daemon.inputs.traces import History
from gafcast.models.torch_model import one_thread
from gafcast.models.training.examples import Examples
from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import Trainer, build, train

SERIES = 10_000
TOLERANCE = 1.005  # times a lowest error counts as reaching it, since the lowest is partly luck

_COMMON = {"scaler_type": "standard", "val_check_steps": 50, "windows_batch_size": 128}
_NO_DROPOUT = {"dropout": 0.0, "fc_dropout": 0.0}
PEER_TRAINING = {
    "dlinear": [
        _COMMON | {"max_steps": 2000, "learning_rate": rate, "num_lr_decays": 3}
        for rate in (3e-4, 1e-3, 3e-3)
    ],
    "patchtst": [
        _COMMON | _NO_DROPOUT | {"max_steps": 1000, "learning_rate": rate, "num_lr_decays": 3}
        for rate in (1e-3, 5e-3)
    ],
}
PEER_BATCHES = (32, 128, 1024)


class Race(NamedTuple):
    """CPU seconds."""

    ours: float
    peer: float
    remark: str = ""


def forecast_speed(peer: Path, history: History) -> dict[str, Race]:
    """One t+1 forecast for each series, at the peer's sizes."""
    windows = np.resize(examples(history.values, WINDOW, WINDOW)[0], (SERIES, WINDOW))

    recipe = recipe_for("patchtst", epochs=1, max_examples=256, sizes={})
    model = train([history], "patchtst", recipe).model
    ours = min(timeit.repeat(lambda: model.predict(windows), timer=time.process_time, number=1))
    settings = ({"scaler_type": "standard", "valid_batch_size": n} for n in PEER_BATCHES)
    theirs = [
        ask_peer(peer, "predict", [windows], network="patchtst", options=each) for each in settings
    ]
    return {"patchtst": Race(ours, min(theirs), f"its default batch takes {theirs[0]:.2f} s")}


def training_speed(peer: Path, history: History, seed: int) -> dict[str, Race]:
    """Time to the lowest validation MAE at t+1 that both reach. Validation is not timed."""
    known, found = history.values[: cut(history)], {}
    for network, settings in PEER_TRAINING.items():
        split = int(len(known) * (1 - recipe_for(network).validation))
        job = {"network": network, "validation": len(known) - split}
        curves = [ask_peer(peer, "train", [known], options=each, **job) for each in settings]
        last_value = np.abs(np.diff(known[split - 1 :])).mean()
        theirs = [(seconds, error / last_value) for curve in curves for seconds, error in curve]
        sides = list(_our_curve(history, network, seed)), theirs
        lowest = [min(error for _, error in side) for side in sides]
        goal = TOLERANCE * max(lowest)
        times = [min(seconds for seconds, error in side if error <= goal) for side in sides]
        remark = "to {:.3f} of the last value's MAE; lowest {:.3f} and {:.3f}".format(goal, *lowest)
        found[network] = Race(*times, remark)
    return found


def _our_curve(history: History, network: str, seed: int) -> Iterator[tuple[float, float]]:
    """After each epoch of the default recipe: CPU seconds, and the error as a share."""
    recipe = recipe_for(network)
    torch.manual_seed(seed)
    cuts = Examples.cut([history], recipe, "cpu")
    trainer, seconds = Trainer(build(network, recipe, cuts), cuts, recipe), 0.0
    for _ in range(recipe.epochs):
        with one_thread():
            began = time.process_time()
            trainer.run_epoch(lambda epochs: None)
            seconds += time.process_time() - began
        yield seconds, trainer.against_last_value()


def main() -> None:
    parser = peer_options(__doc__)
    parser.add_argument("--only", choices=["training", "forecasts"])
    given = parser.parse_args()
    history = barcelona(given.data)[-1]
    races = {
        "forecasts": lambda: forecast_speed(given.peer, history),
        "training": lambda: training_speed(given.peer, history, given.seed),
    }
    for work in [given.only] if given.only else races:
        for network, (ours, peer, remark) in races[work]().items():
            print(
                f"{work:10} {network:20} {ours:6.2f} s, neuralforecast {peer:6.2f} s: "
                f"{peer / ours:.1f} times as fast ({remark})",
                flush=True,
            )


if __name__ == "__main__":
    main()
