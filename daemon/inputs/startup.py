"""Builds an engine from settings, reading the files that they name."""

from typing import TYPE_CHECKING

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.forecaster import ONLINE
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.inputs.maintenance import read_maintenance
from gafcast.daemon.process.terminal import print_notes
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models import load_model

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel


def named_model(settings: EngineSettings) -> "TrainedModel | None":
    """What `--model` names, smoothed if `--smoothing` asks. None is `online`, which has no file."""
    model = None if settings.model == ONLINE else load_model(settings.model)
    return smoothed(model, settings.smoothing)


def smoothed(model: "TrainedModel | None", sigma: float) -> "TrainedModel | None":
    if sigma and (model is None or model.affine):
        name = model.name if model else ONLINE
        print_notes([f"--smoothing leaves a linear model's mean unchanged: {name} runs as it is."])
    if sigma and model:
        from gafcast.models.robustness.smoothing import SmoothedModel

        return SmoothedModel(model, sigma, sigma)
    return model


def start_engine(settings: EngineSettings, timezone: str = "UTC") -> Engine:
    engine = Engine(settings, named_model(settings))
    if settings.inventory:
        engine.use_inventory(read_inventory(settings.inventory))
    if settings.maintenance:
        engine.mute(read_maintenance(settings.maintenance, timezone))
    return engine
