"""What `--model` can name."""

import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from gafcast import InputError
from gafcast.models import load_model

if TYPE_CHECKING:
    from gafcast.models.model import Model

ONLINE = "online"

# The models that need no file: each one's name, and its class under `gafcast.models`.
MODELS = {
    ONLINE: "online.model.OnlineModel",
}


def open_model(name: str) -> "Model":
    """One of `MODELS`, a pretrained model's name or folder, or a file that `train` wrote."""
    if name in MODELS:
        module, _, kind = MODELS[name].rpartition(".")
        model: Model = getattr(import_module(f"gafcast.models.{module}"), kind)()
        return model
    if not _is_pretrained(name):
        return load_model(name)
    if find_spec("chronos") is None:
        raise InputError(
            f"--model {name} is no file, so it is taken for a pretrained model. Those need the "
            'extra gafcast[pretrained]. In a clone, run: pip install ".[pretrained]"'
        )
    from gafcast.models.pretrained import PretrainedModel

    return PretrainedModel(name)


def file_of(name: str) -> Path | None:
    """The file whose replacement changes the model of this name."""
    return None if name in MODELS or _is_pretrained(name) else Path(name)


def _is_pretrained(name: str) -> bool:
    """A mistyped path is never looked up on the hub, if its folder or its suffix gives it away."""
    path = Path(name)
    if path.is_dir():
        return (path / "config.json").exists()
    on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and path.suffix != ".safetensors"
    return bool(on_hub) and not path.parent.exists()
