"""The models that `--model` names: `online`, files, and networks to train on the spot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gafcast import InputError
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.process.terminal import print_notes, progress
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.candidates import CandidateSettings
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.baselines import BASELINES
from gafcast.models.model import Model
from gafcast.models.networks import NETWORKS, require_torch
from gafcast.models.registry import MODELS, file_of, open_model
from gafcast.models.training.recipes import recipe_for


class Candidate(NamedTuple):
    label: str
    model: Model
    serving: EngineSettings


def open_models(settings: CandidateSettings) -> dict[str, Model]:
    """All but those to train. It comes first, so that a mistyped name is refused at once."""
    models = {}
    for name in _names(settings):
        if name in NETWORKS:
            require_torch()
        else:
            if (file := file_of(name)) and not file.is_file():
                raise InputError(
                    f"--model {name!r} is not a model file, a pretrained OWNER/NAME, or one of "
                    f"{', '.join([*MODELS, *NETWORKS])}."
                )
            models[name] = open_model(name)
            models[name].check_fits(
                settings.window if "window" in settings.model_fields_set else None,
                milliseconds(settings.step) if settings.step else None,
            )
    return models


def gather(
    settings: CandidateSettings,
    opened: dict[str, Model],
    histories: Sequence[History],
    noise: float = 0.0,
) -> list[Candidate]:
    """In the order given. With `noise`, a network is trained both without it and with it."""
    step = _common_step(list(opened.values()), histories)
    fitting = [history for history in histories if history.step == step]

    stems = Counter(Path(name).stem.lower() for name in _names(settings))
    candidates = []
    for name in _names(settings):
        if model := opened.get(name):
            stem = Path(name).stem if file_of(name) else model.name
            label = name if stems[stem.lower()] > 1 or stem in (*MODELS, *BASELINES) else stem
            candidates.append(Candidate(label, model, settings.serving(model.window)))
        else:
            for sigma in dict.fromkeys((0.0, noise)):
                model = _train(name, fitting, settings, sigma)
                candidates.append(Candidate(name, model, settings.serving(model.window)))
    return candidates


def _names(settings: CandidateSettings) -> list[str]:
    """Each once. Only a path's case matters."""
    known = (*MODELS, *NETWORKS)
    return list(dict.fromkeys(n.lower() if n.lower() in known else n for n in settings.model))


def _common_step(models: Sequence[Model], histories: Sequence[History]) -> int:
    """The files' step if some series has it, or else that of most series. All files must fit."""
    steps = Counter(history.step for history in histories)
    step = next((m.step for m in models if m.step and m.step in steps), steps.most_common(1)[0][0])
    for model in models:
        model.check_fits(step=step)
    return step


def _train(
    network: str, histories: Sequence[History], settings: CandidateSettings, noise: float
) -> Model:
    noisy = f", with noise of {noise:g}" if noise else ""
    print_notes([f"Training {network} on the first 80%{noisy}. `gafcast train` keeps a model."])

    from gafcast.models.training.trainer import train

    recipe = recipe_for(network, window=settings.window, noise=noise)
    recipe = replace(recipe, epochs=settings.epochs or recipe.epochs)
    with progress(f"Training {network}", recipe.epochs) as advance:
        return train(histories, network, recipe, seed=settings.seed, advance=advance).model
