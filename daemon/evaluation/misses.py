"""What a trained model has not learned, for `train --augment`: the engine serves and diagnoses."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gafcast.analyzer.diagnose.diagnosis import UNLEARNED
from gafcast.analyzer.diagnose.observations import Run, factors, verdicts
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.runtime.arrays import Floats
from gafcast.models.training.recipes import TRAINING_SHARE

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel

MOST_SAMPLES = 20_000  # in all: they hold some hundreds of large errors
LEAST_SAMPLES = 2_000  # of one series past its first window, where it has them
NETWORK_EVERY = 8  # steps between explanations, which cost a network milliseconds


def unlearned_factors(model: "TrainedModel", histories: Sequence[History]) -> Floats:
    """The changes of level behind its large errors, but for those where the data was erratic."""
    runs = serve_training_part(model, histories)
    return np.concatenate([[], *(factors(run, verdicts(run) == UNLEARNED) for run in runs)])


def serve_training_part(model: "TrainedModel", histories: Sequence[History]) -> Iterator[Run]:
    """Its forecasts on the end of each series' training part; of a large fleet, on a spread."""
    every = 1 if model.capabilities.linear else NETWORK_EVERY
    settings = EngineSettings.of(window=model.window, explain_every=every)
    share = max(MOST_SAMPLES // len(histories), LEAST_SAMPLES) + model.window
    parts = [one.values[: int(TRAINING_SHARE * len(one.values))] for one in histories]
    usable = [pair for pair in zip(histories, parts, strict=True) if len(pair[1]) > model.window]
    total = sum(min(len(part), share) for _, part in usable)
    for history, part in usable[:: max(total // MOST_SAMPLES, 1)]:
        slots = np.flatnonzero(np.isfinite(part))[-share:]
        engine = Engine(settings, model)
        series = engine.admit([history.key], np.array([history.step])).repeat(len(slots))
        samples = Samples(series, history.start + slots * history.step, part[slots])
        records = engine.step(samples).forecasts.records
        yield Run.of(records[records["filled"] == model.window])
