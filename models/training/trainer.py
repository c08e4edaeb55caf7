"""Trains one network on many series."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from gafcast import InputError
from gafcast.models.networks import network_class
from gafcast.models.networks.network import Dropout, Sampler
from gafcast.models.torch_model import one_thread
from gafcast.models.trained.architecture import Architecture, Description
from gafcast.models.trained.model import TrainedModel
from gafcast.models.trained.scaled_network import ScaledNetwork
from gafcast.models.training.cuda_graph import RecordedStep
from gafcast.models.training.examples import Batch, Examples, Series
from gafcast.models.training.recipes import TRAINING_SHARE, Recipe

# Of the quantile head: every level in common use, and enough between them to interpolate.
LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MIN_BATCH = 16  # rows; BatchNorm's statistics are too noisy with fewer
MAX_VALIDATION = 8192  # examples, evenly spread; enough to rank epochs
VALIDATION_BATCH = 128  # rows; stays in cache
MAX_ERROR = 100.0  # typical steps of the series; beyond is a glitch, which should decide nothing
SETTLING = 16  # batches that give BatchNorm its statistics
FINISHING_RATE = 0.3  # of the learning rate: enough to adapt, too little to overfit unwatched
LONGEST_MEMORY = 0.25  # share of the steps so far that are averaged; the first weights are poor
WARM_UP = 0.05  # share of the steps in which the cosine schedule's rate rises

# Changes a training batch, keeping its shapes. Randomness from torch's default generator is seeded.
Transform: TypeAlias = Callable[[Batch], Batch]


class Epoch(NamedTuple):
    number: int  # from 1
    loss: float
    validation: float | None  # the same loss on the validation examples


class Training(NamedTuple):
    model: TrainedModel
    epochs: list[Epoch]
    kept: Epoch
    against_last_value: float | None  # its share of that baseline's validation error at t+1


def train(
    series: Sequence[Series],
    network: str,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: str = "cpu",
    transform: Transform | None = None,
    advance: Callable[[float], None] = lambda epochs: None,
    share: float = TRAINING_SHARE,
) -> Training:
    """Fit on the first `share` of each series. `advance` is told of progress, in epochs."""
    if len({one.step for one in series}) > 1:
        raise InputError("One model is trained at one step, but these series have several.")
    examples = Examples.cut(series, recipe, _usable(device), share)
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        trainer = Trainer(build(network, recipe, examples), examples, recipe, transform)
        epochs, kept = trainer.fit(advance)
        score = trainer.against_last_value()
        if recipe.finishing_epochs and len(examples.validation):
            trainer = trainer.finisher()
            trainer.fit(advance)
    notes: dict[str, str | int | float] = {
        "recipe": recipe.name,
        "seed": seed,
        "epochs": kept.number,
        "noise": recipe.noise,
    }
    best = trainer.averaged
    description = Description(best.architecture, series[0].step, examples.trained_on, notes)
    return Training(TrainedModel(best, description), epochs, kept, score)


class Trainer:
    """`learner` takes the steps. `averaged`, the running mean of its weights, is the result."""

    def __init__(
        self,
        built: ScaledNetwork,
        examples: Examples,
        recipe: Recipe,
        transform: Transform | None = None,
    ) -> None:
        self.examples, self.recipe, self.transform = examples, recipe, transform
        device = examples.buffer.device
        self.averaged = (deepcopy(built) if recipe.averaging else built).to(device)
        self.learner = built.to(device)
        for module in self.learner.modules():
            if isinstance(module, Dropout):
                module.rate = recipe.dropout
        self.parameters: list[Tensor] = list(self.learner.parameters())
        self.means: list[Tensor] = list(self.averaged.parameters())
        count = min(len(examples.training), recipe.max_examples or len(examples.training))
        self.batch = min(recipe.batch, max(count // recipe.min_batches, MIN_BATCH))
        self.batches = math.ceil(count / self.batch)
        self.steps = 0
        # A tensor, so that a recorded CUDA graph sees it change.
        self.rate = torch.tensor(recipe.learning_rate, device=device)
        on_gpu = device.type == "cuda"
        self.optimizer = torch.optim.AdamW(
            _decay_groups(self.learner),
            self.rate,
            weight_decay=recipe.weight_decay,
            fused=True,
            capturable=on_gpu,
        )
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(self.optimizer)
        self.levels = examples.buffer.new_tensor(self.learner.architecture.levels)
        self.step_weights = examples.buffer.new_ones(recipe.horizon)
        if recipe.first_step_share and recipe.horizon > 1 and not self.learner.samples_paths:
            self.step_weights *= (1 - recipe.first_step_share) / (recipe.horizon - 1)
            self.step_weights[0] = recipe.first_step_share
        self._learn_from = RecordedStep(self._learn) if on_gpu and not transform else self._learn

    def fit(self, advance: Callable[[float], None]) -> tuple[list[Epoch], Epoch]:
        """Every epoch, and the one whose weights `averaged` is left with."""
        epochs: list[Epoch] = []
        for number in range(1, self.recipe.epochs + 1):
            epochs.append(Epoch(number, self.run_epoch(advance), self.validate()))
            if not math.isfinite(epochs[-1].loss):
                raise InputError(f"Training diverged in epoch {number}. Check for absurd values.")
            # Without validation examples all epochs tie, and the latest is kept.
            kept = min(reversed(epochs), key=lambda epoch: epoch.validation or 0)
            if kept.number == number:
                weights = deepcopy(self.averaged.state_dict())
            elif number - kept.number >= self.recipe.patience:
                break
        self.averaged.load_state_dict(weights)
        return epochs, kept

    def finisher(self) -> "Trainer":
        """Carries on from here with the validation part too, which is the newest data."""
        old = self.examples
        everything = torch.cat([old.training, old.validation])
        examples = replace(old, training=everything, validation=everything[:0])
        rate = self.recipe.learning_rate * FINISHING_RATE
        recipe = replace(self.recipe, epochs=self.recipe.finishing_epochs, learning_rate=rate)
        return Trainer(deepcopy(self.averaged).cpu(), examples, recipe, self.transform)

    def run_epoch(self, advance: Callable[[float], None]) -> float:
        self.learner.train()
        pool = self.examples.training
        # The last batch is filled from the first, so that all have one shape.
        places = torch.arange(self.batches * self.batch).view(self.batches, -1) % len(pool)
        batches = pool[torch.randperm(len(pool))[places].to(pool.device)]
        total = self.examples.buffer.new_zeros(())
        for positions in batches:
            self.steps += 1
            if self.recipe.schedule == "cosine":
                done = self.steps / (self.batches * self.recipe.epochs + 1)
                factor = min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
                self.rate.fill_(self.recipe.learning_rate * factor)
            total += self._learn_from(positions)
            if self.recipe.averaging:
                memory = min(self.recipe.averaging * self.batches, LONGEST_MEMORY * self.steps)
                with torch.no_grad():
                    torch._foreach_lerp_(self.means, self.parameters, 1 / max(memory, 1))
            advance(1 / self.batches)
        loss = total.item() / self.batches
        if self.recipe.schedule == "plateau":
            self.plateau.step(loss)
        if self.recipe.averaging:
            # BatchNorm's statistics belong to the learner's weights, so the mean needs its own.
            windows = (self.examples.batch(positions).windows for positions in batches[:SETTLING])
            update_bn(windows, self.averaged)
        return loss

    def validate(self) -> float | None:
        return self._validated(lambda batch: self._loss(self.averaged, batch))

    def against_last_value(self) -> float | None:
        def error(forecast: Callable[[Tensor], Tensor]) -> float | None:
            return self._validated(
                lambda b: _capped((forecast(b.windows) - b.targets[:, :1]) / b.units).mean()
            )

        own, baseline = error(self.averaged), error(lambda windows: windows[:, -1:])
        return own / baseline if own is not None and baseline else None

    @torch.no_grad()
    def _validated(self, measure: Callable[[Batch], Tensor]) -> float | None:
        positions = self.examples.validation
        if not len(positions):
            return None
        positions = positions[:: math.ceil(len(positions) / MAX_VALIDATION)]
        self.averaged.eval()
        sums = [
            measure(self.examples.batch(some)) * len(some)
            for some in torch.split(positions, VALIDATION_BATCH)
        ]
        return torch.stack(sums).sum().item() / len(positions)

    def _learn(self, positions: Tensor) -> Tensor:
        batch = self.examples.batch(positions)
        if self.transform:
            batch = self.transform(batch)
        self.optimizer.zero_grad()
        loss = self._loss(self.learner, batch, self.recipe.noise)
        torch.autograd.backward(loss)
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.recipe.clip, foreach=True)
        self.optimizer.step()
        return loss.detach()

    def _loss(self, forecaster: ScaledNetwork, batch: Batch, noise: float = 0.0) -> Tensor:
        windows, weights = noisy(batch.windows, noise), batch.observed * self.step_weights
        if forecaster.samples_paths:
            # Most of what it learns from follows a target, so those are read with noise too.
            fed = noisy(batch.targets, noise)
            return _mean(forecaster.surprise(windows, fed, batch.targets), weights)
        path, quantiles = forecaster.outputs(windows)
        errors = (path - batch.targets) / batch.units
        loss = _mean(errors.square() if self.recipe.loss == "mse" else _capped(errors), weights)
        if len(self.levels):
            misses = (batch.targets[:, :1] - quantiles) / batch.units
            pinball = _capped(misses) * torch.where(misses > 0, self.levels, 1 - self.levels)
            loss = loss + pinball.mean()
        return loss


def noisy(values: Tensor, sigma: float) -> Tensor:
    """x + σ|x|ε."""
    if not sigma:
        return values
    return values + sigma * values.abs() * torch.randn_like(values, dtype=torch.float32)


def _capped(errors: Tensor) -> Tensor:
    return errors.abs().clamp(max=MAX_ERROR)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum()


def build(network: str, recipe: Recipe, examples: Examples) -> ScaledNetwork:
    kind = network_class(network)
    samples = issubclass(kind, Sampler)  # then it gives any horizon and any quantile by itself
    return ScaledNetwork(
        Architecture(
            network,
            kind.sizes | recipe.sizes,
            recipe.window,
            1 if samples else recipe.horizon,
            examples.scaling,
            LEVELS if recipe.quantile_head and not samples else (),
        )
    )


def _decay_groups(forecaster: ScaledNetwork) -> list[dict[str, Any]]:
    """Only weight matrices decay. Shrinking norms, biases and positions cost accuracy."""
    matrices, others = list[Tensor](), list[Tensor]()
    for name, parameter in forecaster.named_parameters():
        (matrices if "weight" in name and parameter.ndim > 1 else others).append(parameter)
    return [{"params": matrices}, {"params": others, "weight_decay": 0}]


def _usable(device: str) -> str:
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {device}: torch finds no such GPU here. Use --device cpu.")
    return device
