"""Forecasters, their training, intervals and robustness. Knows arrays only."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel


def load_model(path: str | PathLike[str]) -> "TrainedModel":
    """Read a file written by `gafcast train`. Any other raises `InputError`."""
    from gafcast.models.networks import require_torch
    from gafcast.models.trained.model_file import read_model_file

    file = read_model_file(Path(path))  # a bad file is refused before torch's slow import
    require_torch()
    from gafcast.models.trained.model import TrainedModel

    return TrainedModel.restore(file, Path(path))
