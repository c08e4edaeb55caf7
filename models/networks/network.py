"""What every network is, and the parts that several share."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Built as `Network(window, outputs, **sizes)`. Maps [rows, window] to [rows, outputs].

    Both are in scaled units, and outside training no row depends on another.
    """

    sizes: ClassVar[dict[str, int]] = {}  # the constructor's keywords, with their defaults
    affine: ClassVar[bool] = False  # then its SHAP values are exact, and it is served from weights


class Sampler(Network):
    """An autoregressive network with a likelihood. Its one output is the median of step 1."""

    def surprise(self, windows: Tensor, fed: Tensor, targets: Tensor) -> Tensor:
        """The loss: each target's negative log-likelihood, [rows, steps].

        After the window the network reads `fed`: the targets, or a noisy copy of them.
        """
        raise NotImplementedError

    def quantiles(self, windows: Tensor, scores: Tensor) -> Tensor:
        """Step 1's quantiles at these standard normal scores, [rows, scores]."""
        raise NotImplementedError

    def sample(
        self, windows: Tensor, noise: Tensor, feed: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        """Paths [rows, paths, steps] from standard normal `noise` [paths, steps].

        `feed(drawn, step)` gives the values [rows, paths] that the next step reads.
        """
        raise NotImplementedError


def aligned(rows: Tensor) -> Tensor:
    """The same values with each row starting a cache line, for a product with few columns.

    MKL sums those in an order that follows a row's address, and so its place in the batch.
    """
    width = rows.shape[-1]
    return nn.functional.pad(rows, (0, -width % 16))[..., :width] if width % 16 else rows


class Dropout(nn.Module):
    """Off until training sets its rate. Draws a byte for each unit, where torch draws eight."""

    rate = 0.0

    def forward(self, units: Tensor) -> Tensor:
        dropped = round(self.rate * 256)
        if not (self.training and dropped):
            return units
        words = units.new_empty(units.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.uint8)[: units.numel()].view(units.shape).to(units.dtype)
        return units * draws.ge_(dropped).mul_(256 / (256 - dropped))
