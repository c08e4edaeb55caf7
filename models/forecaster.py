"""A network with its scaling: differentiable functions of float64 windows in the input's units."""

from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.architecture import Architecture, WindowScaling
from gafcast.models.networks import network_class
from gafcast.models.networks.network import Sampler
from gafcast.models.scaling import Scaler, scale

PATHS = 32  # that a sampler averages for a point forecast; half mirror the others
MAX_TARGET = 30.0  # scaled units; a jump out of a flat window would be billions


class Forecaster(nn.Module):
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

        `feedback_noise` is as for `sample`, and means nothing to other networks.
        """
        if self.samples_paths and horizon > 1:
            drawn, scaler = self._draw(windows, horizon, PATHS, feedback_noise)
            return torch.cat([self(windows), scaler.restore(drawn.mean(1))[:, 1:]], 1)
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

    def sample(
        self, windows: Tensor, horizon: int, paths: int = PATHS, feedback_noise: float = 0.0
    ) -> Tensor:
        """Reparameterised sample paths, [rows, paths, horizon], from noise that never changes.

        With `feedback_noise` σ, each drawn value x is fed back as x + σ|x|ε: future smoothing.
        """
        drawn, scaler = self._draw(windows, horizon, paths, feedback_noise)
        return scaler.restore(drawn.flatten(1)).view_as(drawn)

    def surprise(self, windows: Tensor, targets: Tensor) -> Tensor:
        """A sampler's loss for each target, [rows, steps]."""
        scaled, scaler = scale(self.architecture.scaling, windows)
        return self._sampler().surprise(
            scaled, scaler.scale(targets).clamp(-MAX_TARGET, MAX_TARGET)
        )

    def _draw(
        self, windows: Tensor, horizon: int, paths: int, feedback_noise: float
    ) -> tuple[Tensor, Scaler]:
        scaled, scaler = scale(self.architecture.scaling, windows)
        noise, jitter = torch.from_numpy(_fixed_noise(paths, horizon)).to(scaled)

        def feed(drawn: Tensor, step: int) -> Tensor:
            if feedback_noise:
                value = scaler.restore(drawn)
                drawn = scaler.scale(value + feedback_noise * value.abs() * jitter[:, step])
            return drawn.clamp(-MAX_TARGET, MAX_TARGET)

        return self._sampler().sample(scaled, noise, feed), scaler

    def _sampler(self) -> Sampler:
        if not isinstance(self.network, Sampler):
            raise TypeError(f"{self.architecture.network} draws no sample paths")
        return self.network


def _scores(levels: Sequence[float]) -> Tensor:
    return torch.tensor([NormalDist().inv_cdf(level) for level in levels], dtype=torch.float64)


@cache
def _fixed_noise(paths: int, steps: int) -> np.ndarray:
    """[2, paths, steps], for the draws and the feedback. A longer horizon only adds steps."""
    half = np.random.default_rng(0).standard_normal((steps, 2, (paths + 1) // 2))
    return np.concatenate([half, -half], 2)[..., :paths].transpose(1, 2, 0).copy()
