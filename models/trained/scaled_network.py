"""A network with its scaling: differentiable functions of float64 windows in the input's units."""

from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.networks import network_class
from gafcast.models.networks.network import Sampler
from gafcast.models.trained.architecture import Architecture, WindowScaling
from gafcast.models.trained.scaling import scale

PATHS = 32  # that a sampler averages for a point forecast; half mirror the others
MAX_TARGET = 30.0  # scaled units; a jump out of a flat window would be billions


class ScaledNetwork(nn.Module):
    """`forecaster(windows, horizon)` is the forecast path, [rows, horizon]."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        outputs = architecture.horizon + len(architecture.levels)
        build = network_class(architecture.network)
        self.network = build(architecture.window, outputs, **architecture.sizes)
        # Scaled by the window's deviation, an intercept would make the model nonlinear.
        self._drops_intercept = build.affine and isinstance(architecture.scaling, WindowScaling)

    @property
    def affine(self) -> bool:
        """Whether step 1 is `weights @ window + intercept * rescaling(window)`."""
        return self.network.affine and not self.architecture.knee

    @property
    def samples_paths(self) -> bool:
        return isinstance(self.network, Sampler)

    @property
    def has_quantiles(self) -> bool:
        return self.samples_paths or bool(self.architecture.levels)

    def forward(self, windows: Tensor, horizon: int = 1, feedback_noise: float = 0.0) -> Tensor:
        """Past its trained horizon, a network reads its own forecasts as samples.

        With `feedback_noise` σ, a sampler reads each drawn x as x + σ|x|ε: future smoothing.
        """
        if isinstance(self.network, Sampler) and horizon > 1:
            later = self._mean_path(self.network, windows, horizon, feedback_noise)[:, 1:]
            return torch.cat([self(windows), later], 1)
        path = self.outputs(windows)[0]
        while path.shape[1] < horizon:
            moved = torch.cat([windows, path], 1)[:, -windows.shape[1] :]
            path = torch.cat([path, self.outputs(moved)[0]], 1)
        return path[:, :horizon]

    def outputs(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """One pass: the path over the trained horizon, and the quantile head's rising values."""
        scaled, scaler = scale(self.architecture.scaling, windows)
        outputs = self.network(scaled)
        if self._drops_intercept:
            outputs = outputs - self.network(torch.zeros_like(scaled[:1]))
        restored = scaler.restore(outputs)
        horizon = self.architecture.horizon
        return restored[:, :horizon], restored[:, horizon:].sort(1).values

    def quantiles(self, windows: Tensor, levels: Sequence[float]) -> Tensor:
        """Step 1's quantiles, [rows, levels]. Only for a forecaster that `has_quantiles`."""
        scores = _scores(levels).to(windows.device)
        if isinstance(self.network, Sampler):
            scaled, scaler = scale(self.architecture.scaling, windows)
            return scaler.restore(self.network.quantiles(scaled, scores.float()))
        # Straight lines on a normal probability plot, between the head's levels and beyond them.
        knots, values = _scores(self.architecture.levels).to(scores), self.outputs(windows)[1]
        above = torch.searchsorted(knots, scores).clamp(1, len(knots) - 1)
        share = (scores - knots[above - 1]) / (knots[above] - knots[above - 1])
        return values[:, above - 1].lerp(values[:, above], share)

    def surprise(self, windows: Tensor, fed: Tensor, targets: Tensor) -> Tensor:
        """`Sampler.surprise`, of values in the input's units."""
        assert isinstance(self.network, Sampler)
        scaled, scaler = scale(self.architecture.scaling, windows)
        fed, targets = (_capped(scaler.scale(values)) for values in (fed, targets))
        return self.network.surprise(scaled, fed, targets)

    def _mean_path(self, network: Sampler, windows: Tensor, horizon: int, sigma: float) -> Tensor:
        """Of reparameterised sample paths, from noise that never changes."""
        scaled, scaler = scale(self.architecture.scaling, windows)
        noise, jitter = torch.from_numpy(_fixed_noise(horizon)).to(scaled)

        def feed(drawn: Tensor, step: int) -> Tensor:
            if sigma:
                value = scaler.restore(drawn)
                drawn = scaler.scale(value + sigma * value.abs() * jitter[:, step])
            return _capped(drawn)

        return scaler.restore(network.sample(scaled, noise, feed).mean(1))


def _capped(scaled: Tensor) -> Tensor:
    return scaled.clamp(-MAX_TARGET, MAX_TARGET)


def _scores(levels: Sequence[float]) -> Tensor:
    return torch.tensor([NormalDist().inv_cdf(level) for level in levels], dtype=torch.float64)


@cache
def _fixed_noise(steps: int) -> np.ndarray:
    """[2, PATHS, steps], for the draws and the feedback. A longer horizon only adds steps."""
    half = np.random.default_rng(0).standard_normal((steps, 2, PATHS // 2))
    return np.concatenate([half, -half], 2).transpose(1, 2, 0).copy()
