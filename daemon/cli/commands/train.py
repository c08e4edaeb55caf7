"""`gafcast train`: one network over all the series in the traces, or in a topic."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gafcast import InputError
from gafcast.daemon.inputs.served import served_histories
from gafcast.daemon.inputs.traces import History, read_trace
from gafcast.daemon.process.terminal import out, print_notes, printable, progress
from gafcast.daemon.settings.base import spell
from gafcast.daemon.settings.train import TrainSettings
from gafcast.models.networks import require_torch
from gafcast.models.trained.architecture import StandardScaling
from gafcast.models.trained.model_file import read_model_file
from gafcast.models.training.recipes import Recipe, recipe_for

if TYPE_CHECKING:
    from gafcast.models.training.trainer import Training, Transform


def main(settings: TrainSettings) -> None:
    require_torch()
    _check_destination(settings.out, settings.files)
    histories = _read(settings)
    recipe = _recipe(settings)

    training = _train(f"Training {settings.model}", histories, recipe, settings)
    if settings.augment:
        training = _augment(training, histories, recipe, settings)
    training.model.save(settings.out)
    for line in _report(training, recipe, len(histories), settings.out):
        out.print(printable(line), soft_wrap=True)


def _train(
    title: str,
    histories: list[History],
    recipe: Recipe,
    settings: TrainSettings,
    transform: "Transform | None" = None,
) -> "Training":
    from gafcast.models.training.trainer import train

    with progress(title, recipe.epochs + recipe.finishing_epochs) as advance:
        return train(
            histories,
            settings.model,
            recipe,
            seed=settings.seed,
            device=settings.device,
            transform=transform,
            advance=advance,
        )


def _augment(
    plain: "Training", histories: list[History], recipe: Recipe, settings: TrainSettings
) -> "Training":
    from gafcast.daemon.evaluation.misses import unlearned_factors
    from gafcast.models.training.augment import Augmentation

    found = unlearned_factors(plain.model, histories)
    if not len(found):
        out.print("The model missed no change that it could learn, so nothing was added.")
        return plain
    out.print(
        f"Adding the changes that the model had not learned: {len(found):,}, "
        f"from ×{found.min():.2g} to ×{found.max():.2g}."
    )
    return _train("Training with them", histories, recipe, settings, Augmentation(found))


def _check_destination(path: Path, files: tuple[Path, ...]) -> None:
    """Before training, so that an hour's work is not lost to a typing mistake."""
    if path.exists() and not path.is_file():
        raise InputError(f"--out {path} is not a file. Name one, such as model.safetensors.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise InputError(f"--out {path} would overwrite a trace.")
    if path.exists() and path.stat().st_size:
        try:
            read_model_file(path)
        except InputError:
            raise InputError(
                f"--out {path} would overwrite a file that is no model that gafcast can read. "
                "Remove it, or choose another name."
            ) from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot create {path.parent}: {error.strerror}.") from None
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"--out: cannot write in {path.parent}.")


def _read(settings: TrainSettings) -> list[History]:
    """The series at the commonest step, since a model has only one."""
    if settings.topic and not settings.files:  # a config file may name the topic for `run`
        from gafcast.daemon.stream.topic_trace import read_topic

        trace = read_topic(settings)
    else:
        trace = read_trace(settings.files, settings)
    histories = served_histories(trace, settings)
    step, count = Counter(history.step for history in histories).most_common(1)[0]
    notes = list(trace.notes)
    if others := len(histories) - count:
        notes.append(f"left out {others:,} series whose step is not {spell(step)}")
    print_notes(notes)
    return [history for history in histories if history.step == step]


def _recipe(settings: TrainSettings) -> Recipe:
    recipe = recipe_for(settings.model, settings.recipe)
    return replace(
        recipe,
        window=settings.window if "window" in settings.model_fields_set else recipe.window,
        horizon=max(settings.horizon, recipe.horizon),
        epochs=settings.epochs or recipe.epochs,
        quantile_head=settings.quantile_head,
        noise=settings.noise,
    )


def _report(training: "Training", recipe: Recipe, series: int, path: Path) -> list[str]:
    model = training.model
    lines = [
        f"Trained {model.name} with the {recipe.name} recipe on the first 80% of "
        f"{len(model.trained_on):,} series: window {model.window}, step {spell(model.step)}."
    ]
    if short := series - len(model.trained_on):
        lines.append(f"Left out {short:,} series with too few samples for that window.")
    scaling = model.description.architecture.scaling
    if recipe.scaling == "standard" and not isinstance(scaling, StandardScaling):
        lines.append(
            "No one scaler fits these series, so each window is standard-scaled by itself."
        )
    if (score := training.against_last_value) is not None:
        verdict = "" if score < 1 else " It does not beat that baseline; more data may help."
        lines.append(
            f"Kept epoch {training.kept.number} of {len(training.epochs)}. On validation, its "
            f"error at t+1 is {score:.1%} of the last value's.{verdict}"
        )
    lines.append(f"Wrote {path}. `gafcast evaluate` scores it on the last 20%.")
    if model.window != TrainSettings.model_fields["window"].default:
        lines.append(f"With it, `run`, `replay` and `explain` need --window {model.window}.")
    return lines
