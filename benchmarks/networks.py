"""What the benchmarks of the trained networks share: their options, data and scoring."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.traces import History, read_trace
from gafcast.models.arrays import Floats
from gafcast.models.recipes import TRAINING_SHARE, Recipe
from gafcast.models.trained import TrainedModel
from gafcast.models.training import train

STATIONS = ("LesCorts", "PobleSec")


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real traces")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="where networks train: cpu or cuda")
    return parser


def trained(
    series: list[History], network: str, recipe: Recipe, given: argparse.Namespace, **more: Any
) -> TrainedModel:
    return train(series, network, recipe, seed=given.seed, device=given.device, **more).model


def histories(*paths: Path, **settings: Any) -> list[History]:
    return list(read_trace(paths, TraceSettings.of(**settings)).histories())


def barcelona(data: Path) -> list[History]:
    return histories(*(data / "barcelona" / f"{name}.csv" for name in STATIONS), value_field="down")


def cut(history: History) -> int:
    return int(TRAINING_SHARE * len(history.values))


def examples(values: Floats, first: int, window: int, horizon: int = 1) -> tuple[Floats, Floats]:
    """Windows and their paths, for every target from `first` on. The values have no gaps."""
    if np.isnan(values).any():
        raise ValueError("these benchmarks expect the published traces, which have no gaps")
    both = sliding_window_view(values[first - window :], window + horizon)
    return both[:, :window], both[:, window:]
