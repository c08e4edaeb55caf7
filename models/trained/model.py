"""A trained network, served on arrays with the same result whatever the batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gafcast import InputError
from gafcast.models.networks.simd import LANES
from gafcast.models.runtime.arrays import Floats
from gafcast.models.trained.affine import Affine
from gafcast.models.trained.architecture import Description, StandardScaling, TrainedRange
from gafcast.models.trained.model_file import (
    ModelFile,
    Weights,
    digest_of,
    unusable,
    write_model_file,
)
from gafcast.models.trained.scaled_network import ScaledNetwork

# Rows in every pass. torch picks kernels by shape, so only a fixed shape gives fixed results. This
# one suits the compiled loops, stays in cache, and costs a lone row a millisecond or two.
BATCH = LANES


class TrainedModel:
    """Windows are [rows, window], oldest first. Everything is in the input's units.

    `forecaster` is the same model as a differentiable torch module.
    """

    def __init__(
        self, forecaster: ScaledNetwork, description: Description, digest: str | None = None
    ) -> None:
        self.forecaster = forecaster.cpu().eval().requires_grad_(False)
        self.description = description
        self.name = description.architecture.network
        self.window = description.architecture.window
        self.step = description.step
        self.digest = digest or digest_of(description, self._weights())

    @classmethod
    def restore(cls, file: ModelFile, path: Path) -> "TrainedModel":
        architecture = file.description.architecture
        try:
            with torch.device("meta"):  # allocates nothing, whatever sizes the file claims
                forecaster = ScaledNetwork(architecture)
            tensors = {name: torch.tensor(array) for name, array in file.weights.items()}
            forecaster.network.load_state_dict(tensors, assign=True)
            model = cls(forecaster, file.description, file.digest)
            model._try_out()
        except (ValueError, TypeError, RuntimeError, IndexError) as error:
            raise unusable(path, " ".join(str(error).split())) from None
        return model

    def save(self, path: Path) -> None:
        write_model_file(path, self.description, self._weights())

    @property
    def trained_on(self) -> tuple[TrainedRange, ...]:
        return self.description.trained_on

    def check_fits(self, window: int | None = None, step: int | None = None) -> None:
        """Refuse a window, or a step in milliseconds, other than the trained one."""
        if window is not None and window != self.window:
            raise InputError(
                f"This {self.name} model was trained with a window of {self.window}, not {window}. "
                f"Use --window {self.window}, or train a model with --window {window}."
            )
        if step is not None and step != self.step:
            trained, given = (timedelta(milliseconds=value) for value in (self.step, step))
            raise InputError(
                f"This {self.name} model was trained at a step of {trained}, but these samples "
                f"have a step of {given}. Train a model on samples at that step."
            )

    @cached_property
    def affine(self) -> Affine | None:
        """Step 1 as plain weights, taken from the module itself. None for a nonlinear model."""
        if not self.forecaster.affine:
            return None
        scaling = self.description.architecture.scaling
        with one_thread(), torch.inference_mode(False), torch.enable_grad():
            origin = torch.zeros(1, self.window, requires_grad=True)
            output = self.forecaster.network(origin)[0, 0]
            weights = torch.autograd.grad(output, origin)[0][0].double().numpy()
        if isinstance(scaling, StandardScaling):
            intercept = scaling.deviation * output.item() + scaling.mean * (1 - weights.sum())
            return Affine(weights, intercept, scaling)
        recent = weights[-scaling.recent :]
        recent += (1 - weights.sum()) / len(recent)  # the centre is taken off, then added back
        return Affine(weights)

    def predict(self, windows: Floats) -> Floats:
        """The t+1 forecasts, [rows]."""
        if self.affine:
            return self.affine.predict(self.checked(windows))
        return self.in_batches(self.forecaster, windows)[:, 0]

    def path(self, windows: Floats, horizon: int) -> Floats:
        """Steps 1 to `horizon`, [rows, horizon]. Step 1 equals `predict`."""
        path = self.in_batches(lambda batch: self.forecaster(batch, horizon), windows)
        if self.affine:
            path[:, 0] = self.predict(windows)
        return path

    def quantiles(self, windows: Floats, levels: Sequence[float]) -> Floats | None:
        """Of t+1, never crossing, [rows, levels]. None from a point forecaster."""
        if not self.forecaster.has_quantiles:
            return None
        return self.in_batches(lambda batch: self.forecaster.quantiles(batch, levels), windows)

    def gradients(self, windows: Floats) -> Floats:
        """Of each t+1 forecast by its window, [rows, window]."""

        def gradient(batch: Tensor) -> Tensor:
            with torch.inference_mode(False), torch.enable_grad():
                inputs = batch.clone().requires_grad_()
                return torch.autograd.grad(self.forecaster(inputs).sum(), inputs)[0]

        return self.in_batches(gradient, windows)

    def in_batches(self, function: Callable[[Tensor], Tensor], windows: Floats) -> Floats:
        """Apply a function of the forecaster so that no row's result depends on the others."""
        windows = self.checked(windows)
        batch, results = np.zeros((BATCH, self.window)), []
        with one_thread(), torch.inference_mode():
            for start in range(0, max(len(windows), 1), BATCH):
                rows = windows[start : start + BATCH]
                batch[: len(rows)] = rows
                results.append(function(torch.from_numpy(batch))[: len(rows)].numpy().copy())
        return np.concatenate(results)

    def checked(self, windows: Floats) -> Floats:
        windows = np.asarray(windows)
        if windows.ndim != 2:
            raise InputError(f"Windows must be [rows, {self.window}], not {list(windows.shape)}.")
        self.check_fits(window=windows.shape[1])
        return windows

    def _weights(self) -> Weights:
        tensors = self.forecaster.network.state_dict()
        return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}

    def _try_out(self) -> None:
        """Sizes that cannot work together should fail now, not in the middle of a stream."""
        levels = self.description.architecture.levels
        if len(levels) == 1 or list(levels) != sorted(set(levels)):
            raise ValueError("its quantile levels do not rise")
        with one_thread():
            ramp = torch.linspace(1, 2, self.window, dtype=torch.float64)
            if not self.forecaster(ramp[None]).isfinite().all():
                raise ValueError("its forecasts are not finite")


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split between threads round differently, and networks this small gain nothing."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
