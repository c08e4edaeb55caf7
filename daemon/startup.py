"""Builds an engine from settings, reading the files that they name."""

from typing import TYPE_CHECKING

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.forecaster import ONLINE
from gafcast.daemon.maintenance import read_maintenance
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models import load_model

if TYPE_CHECKING:
    from gafcast.models.trained import TrainedModel


def named_model(name: str) -> "TrainedModel | None":
    """What `--model` names. None is `online`, which has no file."""
    return None if name == ONLINE else load_model(name)


def start_engine(settings: EngineSettings, timezone: str = "UTC") -> Engine:
    engine = Engine(settings, named_model(settings.model))
    if settings.maintenance:
        engine.incidents.mute(read_maintenance(settings.maintenance, timezone))
    return engine
