"""Randomized smoothing: a model that pools its forecasts for noisy copies of the window."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gafcast.models.runtime.arrays import Floats
from gafcast.models.trained.model import TrainedModel
from gafcast.models.trained.scaled_network import ScaledNetwork

COPIES = 8  # each costs a forecast; mirrored in pairs, so that their noise cancels to first order
SLICES = 500  # of each copy's distribution, of equal mass: they resolve levels 0.001 to 0.999

_SLICE_LEVELS = ((np.arange(SLICES) + 0.5) / SLICES).tolist()


class SmoothedModel(TrainedModel):
    """Reads the window as copies `x + noise * |x| * ε`, whose ε never change.

    A model that samples paths also gets `future_noise` on each value that it feeds back.
    """

    def __init__(self, plain: TrainedModel, noise: float, future_noise: float) -> None:
        identity = f"{plain.digest} smoothed by {noise!r}, {future_noise!r} in {COPIES} copies"
        pool = _Pool(plain.forecaster, noise, future_noise)
        super().__init__(pool, plain.description, hashlib.sha256(identity.encode()).hexdigest())
        self.name = f"{plain.name}-smoothed"


def fixed_noise(window: int) -> Floats:
    """[COPIES, window]. At each lag the mean is 0 and the variance 1, exactly.

    New noise at each step would look like a shift in the correlation.
    """
    half = np.random.default_rng(0).standard_normal((COPIES // 2, window))
    half /= np.sqrt(np.square(half).mean(0))
    return np.concatenate([half, -half])


class _Pool(ScaledNetwork):
    def __init__(self, plain: ScaledNetwork, noise: float, future_noise: float) -> None:
        torch.nn.Module.__init__(self)  # it has no weights of its own to build
        self.architecture, self.network, self.plain = plain.architecture, plain.network, plain
        self.future_noise = future_noise
        self.shifts = torch.from_numpy(noise * fixed_noise(self.architecture.window))
        if not noise:
            self.shifts = self.shifts[:1]

    def forward(self, windows: Tensor, horizon: int = 1, feedback_noise: float = 0.0) -> Tensor:
        paths = [
            self.plain.forward(copy, horizon, self.future_noise) for copy in self._copies(windows)
        ]
        return sum(paths[1:], paths[0]) / len(paths)  # in one order, whatever the horizon

    def quantiles(self, windows: Tensor, levels: Sequence[float]) -> Tensor:
        """Of the mixture of the copies' distributions."""
        slices = [self.plain.quantiles(copy, _SLICE_LEVELS) for copy in self._copies(windows)]
        return torch.cat(slices, 1).quantile(windows.new_tensor(levels), dim=1).T

    def _copies(self, windows: Tensor) -> list[Tensor]:
        return [windows + shift * windows.abs() for shift in self.shifts]
