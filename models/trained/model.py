"""A network that `train` fitted."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from gafcast import InputError
from gafcast.models.model import VERSION_LENGTH, Attributions, Capabilities
from gafcast.models.runtime.arrays import Floats
from gafcast.models.torch_model import TorchModel, one_thread
from gafcast.models.trained.affine import Affine
from gafcast.models.trained.architecture import Description, StandardScaling
from gafcast.models.trained.model_file import (
    ModelFile,
    Weights,
    digest_of,
    unusable,
    write_model_file,
)
from gafcast.models.trained.scaled_network import ScaledNetwork
from gafcast.models.window_model import bounded


class TrainedModel(TorchModel):
    forecaster: ScaledNetwork
    window: int
    step: int

    def __init__(
        self, forecaster: ScaledNetwork, description: Description, digest: str | None = None
    ) -> None:
        self.forecaster = forecaster.cpu().eval().requires_grad_(False)
        self.description = description
        self.name = description.architecture.network
        self.window = description.architecture.window
        self.step = description.step
        self.digest = digest or digest_of(description, self._weights())
        self.version = self.digest[:VERSION_LENGTH]
        self.knee, self.trained_on = description.architecture.knee, description.trained_on
        self.training_noise = float(description.training.get("noise", 0))
        self.capabilities = Capabilities(
            linear=forecaster.affine,
            smoothable=not forecaster.affine,
            samples_paths=forecaster.samples_paths,
        )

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

    def smoothed(self, noise: float, future_noise: float) -> "TrainedModel":
        from gafcast.models.robustness.smoothing import SmoothedModel

        return SmoothedModel(self, noise, future_noise) if self.capabilities.smoothable else self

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
        if self.affine:
            return self.affine.predict(self.checked(windows))
        return super().predict(windows)

    def path(self, windows: Floats, horizon: int) -> Floats:
        path = super().path(windows, horizon)
        if self.affine:
            path[:, 0] = self.predict(windows)
        return bounded(path, np.asarray(windows))

    def quantiles(self, windows: Floats, levels: Sequence[float]) -> Floats | None:
        if not self.forecaster.has_quantiles:
            return None
        return self.in_batches(lambda batch: self.forecaster.quantiles(batch, levels), windows)

    def shap_values(self, windows: Floats, levels: Floats) -> Attributions:
        windows = np.ascontiguousarray(self.checked(windows), np.float64)
        explain = self.affine.shap_values if self.affine else super().shap_values
        return explain(windows, np.ascontiguousarray(levels, np.float64))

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
