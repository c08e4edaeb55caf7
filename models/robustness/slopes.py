"""How each kind of model's forecasts respond to the window. `steps` count from 1."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gafcast.models.online import model as online
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.robustness.attack import Slopes
from gafcast.models.runtime.arrays import Floats, Records
from gafcast.models.runtime.windows import Windows

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel

ROWS = 16  # in a backward pass: a smoothed transformer then needs a few hundred MB


def network_slopes(model: "TrainedModel", steps: Sequence[int]) -> Slopes:
    """Through the reparameterised sample paths, and the noisy copies, of a model that has them."""
    import torch

    from gafcast.models.trained.model import one_thread

    def slopes(windows: Floats, targets: Floats) -> tuple[Floats, Floats]:
        forecasts, gradients = np.empty_like(targets), np.empty_like(windows)
        with one_thread(), torch.enable_grad():
            for start in range(0, len(windows), ROWS):
                rows = slice(start, start + ROWS)
                inputs = torch.tensor(windows[rows], requires_grad=True)
                outputs = model.forecaster(inputs, max(steps))[:, [step - 1 for step in steps]]
                misses = outputs.detach() - torch.from_numpy(targets[rows])
                gradients[rows] = torch.autograd.grad(outputs, inputs, misses)[0].numpy()
                forecasts[rows] = outputs.detach().numpy()
        return forecasts, gradients

    return slopes


def online_slopes(
    outlooks: Records, views: Records, clean: Floats, paths: Floats, steps: Sequence[int]
) -> Slopes:
    """`online` as it stood after the `clean` windows: affine in compressed values.

    What it would learn from the changed samples is left to the engine that judges the attack.
    """
    scale = np.where(views["scale"] > 0, views["scale"], 1)[:, None]
    ones = Windows.of(np.repeat(views["typical"][:, None] + 1, clean.shape[1], 1))
    weights = online.attribute(outlooks, GuardedWindows(views, ones), np.arange(len(clean)))
    chosen = [step - 1 for step in steps]
    weights = _fed_back(weights, max(steps))[:, chosen]  # [rows, steps, window]
    read, outputs = np.arcsinh(clean / scale), np.arcsinh(paths[:, chosen] / scale)

    def slopes(windows: Floats, targets: Floats) -> tuple[Floats, Floats]:
        moved = outputs + np.einsum("rsw,rw->rs", weights, np.arcsinh(windows / scale) - read)
        forecasts = scale * np.sinh(moved)
        pull = (forecasts - targets) * scale * np.cosh(moved)
        return forecasts, np.einsum("rs,rsw->rw", pull, weights) / np.hypot(windows, scale)

    return slopes


def _fed_back(weights: Floats, horizon: int) -> Floats:
    """Each step's weights on the window, where a step reads the forecasts before it."""
    rows, window = weights.shape
    total = np.zeros((rows, horizon, window))
    for ahead in range(horizon):
        fed = min(ahead, window)
        total[:, ahead, fed:] = weights[:, : window - fed]
        earlier = total[:, ahead - fed : ahead]
        total[:, ahead] += np.einsum("rs,rsw->rw", weights[:, window - fed :], earlier)
    return total
