"""Builds an engine from settings, reading the files that they name."""

import math
from collections.abc import Sequence

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.inputs.maintenance import read_maintenance, unknown_places
from gafcast.daemon.process.memory import usable_memory
from gafcast.daemon.process.terminal import print_notes
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.model import Model
from gafcast.models.registry import open_model

MEMORY_SHARE = 0.8  # of what may be used: the rest is for a step, a scrape and an array that grows
BASE_BYTES = 400 << 20  # that the process takes with no series
OTHER_BYTES = 1000  # of a series, beside its state: its names, and its metrics
FEWEST_SERIES = 1000  # however little memory there seems to be


def named_model(settings: EngineSettings) -> Model:
    """What `--model` names, smoothed if `--smoothing` asks."""
    return smoothed(opened(settings.model, settings), settings.smoothing)


def opened(name: str, settings: EngineSettings) -> Model:
    model = open_model(name)
    if model.capabilities.large and "explain_every" not in settings.model_fields_set:
        advice = "--explain-every 100 explains fewer."
        print_notes([f"{model.name} takes up to a second to explain each forecast. {advice}"])
    return model


def smoothed(model: Model, sigma: float) -> Model:
    if sigma and model.capabilities.linear:
        note = f"--smoothing leaves a linear model's mean unchanged: {model.name} runs as it is."
        print_notes([note])
    elif sigma and not model.capabilities.smoothable:
        raise InputError(f"--smoothing is for networks that `train` fits, and not {model.name}.")
    return model.smoothed(sigma, sigma) if sigma else model


def start_engine(settings: EngineSettings, timezone: str = "UTC") -> Engine:
    engine = Engine(settings, named_model(settings))
    engine.max_series = settings.max_series or series_that_fit(engine)
    if settings.shadow:
        engine.use_shadow(opened(settings.shadow, settings))
    if settings.inventory:
        engine.use_inventory(read_inventory(settings.inventory))
    if settings.maintenance:
        engine.mute(read_maintenance(settings.maintenance, timezone, engine.view.inventory))
    return engine


def unused_options(engine: Engine, keys: Sequence[SeriesKey], timezone: str) -> list[str]:
    """Notes on what the settings name, and none of these series has."""
    settings, stations = engine.settings, (station for station, _ in keys)
    kpis = {kpi.casefold() for _, kpi in keys}
    notes = [
        f"{option} names {kpi!r}, which is no KPI here" for option, kpi in settings.unknown(kpis)
    ]
    if settings.maintenance:
        notes += unknown_places(settings.maintenance, timezone, engine.view.inventory, stations)
    return notes


def series_that_fit(engine: Engine, processes: int = 1) -> int:
    """In the memory that each of so many processes may use."""
    state = sum(array.itemsize * math.prod(array.shape[1:]) for array in engine.dump()[1].values())
    spare = MEMORY_SHARE * usable_memory(processes) - BASE_BYTES
    return max(int(spare / (state + OTHER_BYTES)), FEWEST_SERIES)
