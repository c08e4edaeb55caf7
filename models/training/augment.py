"""Training examples with planted changes of level, of the sizes that a model has missed."""

import numpy as np
import torch

from gafcast.models.runtime.arrays import Floats
from gafcast.models.training.examples import Batch

SHARE = 0.25  # of each batch; more buys little after a change, and costs more elsewhere
LEAST_UNIT = 0.2  # of the series' own, so that a few outages do not rule the loss
OLDEST = 16  # samples since the change, at most; any model has followed it by then


class Augmentation:
    """A training transform. Some rows get a step, by one of the `factors` or by its inverse.

    The inverse is the same change ending: a model that missed a surge will miss its end too.
    """

    def __init__(self, factors: Floats) -> None:
        self.factors = torch.from_numpy(np.r_[factors, 1 / factors])

    def __call__(self, batch: Batch) -> Batch:
        rows, window = batch.windows.shape
        drawn = self.factors[torch.randint(len(self.factors), (rows, 1))]
        factors = torch.where(torch.rand(rows, 1) < SHARE, drawn, 1.0)
        ages = torch.randint(1, min(OLDEST, window // 2) + 1, (rows, 1))
        steps = torch.where(torch.arange(window) >= window - ages, factors, 1.0)
        factors = factors.to(batch.targets)
        return batch._replace(
            windows=batch.windows * steps.to(batch.windows),
            targets=batch.targets * factors,
            units=batch.units * factors.clamp(min=LEAST_UNIT),  # errors count against the new level
        )
