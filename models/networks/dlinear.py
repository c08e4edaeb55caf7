"""DLinear (Zeng et al., 2023): one linear layer for the trend, another for the remainder."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from gafcast.models.networks.network import Network, aligned


class DLinear(Network):
    sizes: ClassVar = {"kernel": 25}
    affine = True

    def __init__(self, window: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.trend = nn.Linear(window, outputs)
        self.remainder = nn.Linear(window, outputs)
        # The problem is convex, so random weights would only be noise to train away.
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, windows: Tensor) -> Tensor:
        trend = moving_average(windows, self.kernel)
        outputs: Tensor = self.trend(aligned(trend)) + self.remainder(aligned(windows - trend))
        return outputs


def moving_average(windows: Tensor, kernel: int) -> Tensor:
    """Centred, with the ends replicated. Differences of a running sum cost less than pooling."""
    before = windows[:, :1].expand(-1, kernel // 2 + 1)
    after = windows[:, -1:].expand(-1, (kernel - 1) // 2)
    sums = torch.cat([before, windows, after], 1).cumsum(1)
    return (sums[:, kernel:] - sums[:, :-kernel]) / kernel
