"""ETTh1 as the DLinear and PatchTST papers run it: window 336, horizon 96, 8640/2880/2880 rows."""

import time
from argparse import Namespace
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.networks import examples, histories, trained, training_options
from gafcast.daemon.inputs.traces import History
from gafcast.models.training.recipes import Recipe

TRAINING, VALIDATION, TEST = 8640, 2880, 2880

RECIPE = Recipe(
    name="ett",
    window=336,
    horizon=96,
    first_step_share=None,
    scaling="standard",
    loss="mse",
    max_examples=None,
    validation=VALIDATION / (TRAINING + VALIDATION),
    finishing=0.0,  # the papers never train on the validation rows
    weight_decay=0.0,
    averaging=0.0,
    batch=32,
    learning_rate=5e-3,
)


class Task(NamedTuple):
    network: str
    channel: str | None  # None is all seven
    published: tuple[float, float]  # MSE, MAE
    recipe: Recipe


TASKS = (
    Task("dlinear", None, (0.375, 0.399), RECIPE),
    Task("dlinear", "OT", (0.056, 0.180), RECIPE),
    Task(
        "patchtst",
        "OT",
        (0.055, 0.179),
        replace(RECIPE, dropout=0.3, learning_rate=1e-4, batch=128, epochs=100, patience=20),
    ),
)


def measure(task: Task, channels: list[History], given: Namespace) -> tuple[float, float]:
    chosen = [each for each in channels if task.channel in (None, each.key[1])]
    scaled = [
        (each.values - each.values[:TRAINING].mean()) / each.values[:TRAINING].std()
        for each in chosen
    ]
    known = TRAINING + VALIDATION
    series = [each._replace(values=v[:known]) for each, v in zip(chosen, scaled, strict=True)]
    model = trained(series, task.network, task.recipe, given, share=1.0)
    tests = [examples(v[: known + TEST], known, RECIPE.window, RECIPE.horizon) for v in scaled]
    errors = np.array([model.path(windows, RECIPE.horizon) - paths for windows, paths in tests])
    return np.square(errors).mean(), np.abs(errors).mean()


def main() -> None:
    given = training_options(__doc__).parse_args()
    channels = histories(given.data / "ETTh1.csv", wide="kpis")
    for task in TASKS:
        began = time.process_time()
        found = measure(task, channels, given)
        cells = (
            f"{name} {ours:.4f} ({ours / theirs - 1:+.1%} on {theirs:.3f})"
            for name, ours, theirs in zip(("MSE", "MAE"), found, task.published, strict=True)
        )
        seconds = f"{time.process_time() - began:.0f} s"
        print(f"{task.network:9} {task.channel or 'all':4}", *cells, seconds, sep="  ", flush=True)


if __name__ == "__main__":
    main()
