"""The models that `--model` names: `online`, files, and networks to train on the spot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gafcast import InputError
from gafcast.daemon.engine.forecaster import ONLINE
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.process.terminal import print_notes, progress
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.candidates import CandidateSettings
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models import load_model
from gafcast.models.baselines import BASELINES
from gafcast.models.networks import NETWORKS, require_torch
from gafcast.models.training.recipes import recipe_for

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel


class Candidate(NamedTuple):
    label: str
    model: "TrainedModel | None"  # None is `online`
    serving: EngineSettings


def load_files(settings: CandidateSettings) -> dict[str, "TrainedModel"]:
    """Comes first, so that a mistyped name is refused before any reading or training."""
    models = {}
    for name in settings.model:
        if name.lower() in NETWORKS:
            require_torch()
        elif name.lower() != ONLINE:
            if not Path(name).is_file():
                raise InputError(
                    f"--model {name!r} is not a model file, nor one of "
                    f"{', '.join([ONLINE, *NETWORKS])}."
                )
            models[name] = load_model(name)
            models[name].check_fits(
                settings.window if "window" in settings.model_fields_set else None,
                milliseconds(settings.step) if settings.step else None,
            )
    return models


def gather(
    settings: CandidateSettings,
    files: dict[str, "TrainedModel"],
    histories: Sequence[History],
    noise: float = 0.0,
) -> list[Candidate]:
    """In the order given. With `noise`, a network is trained both without it and with it."""
    step = _common_step(list(files.values()), histories)
    fitting = [history for history in histories if history.step == step]

    stems = Counter(Path(name).stem for name in files)
    candidates = []
    for name in dict.fromkeys(name if name in files else name.lower() for name in settings.model):
        if name == ONLINE:
            candidates.append(Candidate(ONLINE, None, settings.serving(settings.window)))
        elif name in files:
            stem = Path(name).stem
            taken = stems[stem] > 1 or stem in (ONLINE, *BASELINES, *map(str.lower, settings.model))
            label, model = name if taken else stem, files[name]
            candidates.append(Candidate(label, model, settings.serving(model.window)))
        else:
            for sigma in dict.fromkeys((0.0, noise)):
                model = _train(name, fitting, settings, sigma)
                candidates.append(Candidate(name, model, settings.serving(model.window)))
    return candidates


def _common_step(models: Sequence["TrainedModel"], histories: Sequence[History]) -> int:
    """The files' step if some series has it, or else that of most series. All files must fit."""
    steps = Counter(history.step for history in histories)
    step = models[0].step if models and models[0].step in steps else steps.most_common(1)[0][0]
    for model in models:
        model.check_fits(step=step)
    return step


def _train(
    network: str, histories: Sequence[History], settings: CandidateSettings, noise: float
) -> "TrainedModel":
    noisy = f", with noise of {noise:g}" if noise else ""
    print_notes([f"Training {network} on the first 80%{noisy}. `gafcast train` keeps a model."])

    from gafcast.models.training.trainer import train

    recipe = recipe_for(network, window=settings.window, noise=noise)
    recipe = replace(recipe, epochs=settings.epochs or recipe.epochs)
    with progress(f"Training {network}", recipe.epochs) as advance:
        return train(histories, network, recipe, seed=settings.seed, advance=advance).model
