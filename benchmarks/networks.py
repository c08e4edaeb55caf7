"""What the benchmarks of the trained networks share: their options, data and peer."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gafcast.daemon.inputs.traces import History, read_trace
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Floats
from gafcast.models.training.recipes import TRAINING_SHARE, Recipe

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel

STATIONS = ("LesCorts", "PobleSec")
WINDOW = 300


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real traces")
    return parser


def training_options(description: str | None) -> argparse.ArgumentParser:
    """Those that `trained` reads."""
    parser = options(description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="where networks train: cpu or cuda")
    return parser


def peer_options(description: str | None) -> argparse.ArgumentParser:
    """Both sides of a race train on the CPU."""
    parser = options(description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path, required=True, help="a Python with neuralforecast")
    return parser


def ask_peer(python: Path, task: str, arrays: Sequence[Floats], **job: Any) -> Any:
    """The result of a function of `neuralforecast_peer.py`, which runs in another environment."""
    script = Path(__file__).with_name("neuralforecast_peer.py").resolve()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays.npz"), *arrays)
        # -P, or this folder's modules would shadow the peer's imports.
        command = [python.absolute(), "-P", script, task, json.dumps(job | {"window": WINDOW})]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"neuralforecast failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def trained(
    series: list[History], network: str, recipe: Recipe, given: argparse.Namespace, **more: Any
) -> "TrainedModel":
    from gafcast.models.training.trainer import train  # not every benchmark needs torch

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
