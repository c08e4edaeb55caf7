"""What `--model` can name."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from gafcast.models import load_model

if TYPE_CHECKING:
    from gafcast.models.model import Model

ONLINE = "online"

# The models that need no file: each one's name, and its class under `gafcast.models`.
MODELS = {
    ONLINE: "online.model.OnlineModel",
}


def open_model(name: str) -> "Model":
    """One of `MODELS`, or a file that `train` wrote."""
    if name in MODELS:
        module, _, kind = MODELS[name].rpartition(".")
        model: Model = getattr(import_module(f"gafcast.models.{module}"), kind)()
        return model
    return load_model(name)


def file_of(name: str) -> Path | None:
    """The file whose replacement changes the model of this name."""
    return None if name in MODELS else Path(name)
