"""DeepAR (Salinas et al., 2020): an autoregressive LSTM whose head is a likelihood.

The likelihood is a sinh-arcsinh normal, `median + width * (sinh(tail * asinh(z) + skew) -
sinh(skew))` for standard normal z. It fits skewed, heavy-tailed noise, and its density, quantiles
and reparameterised draws all have closed forms.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from gafcast.models.networks.network import Sampler, aligned
from gafcast.models.networks.recurrence import last_state

MIN_WIDTH = 1e-3  # scaled units; keeps the likelihood of a constant series finite


class _Likelihood(NamedTuple):
    median: Tensor
    width: Tensor
    skew: Tensor
    tail: Tensor

    def at(self, score: Tensor) -> Tensor:
        bent = (self.tail * score.asinh() + self.skew).sinh() - self.skew.sinh()
        return self.median + self.width * bent

    def surprise(self, value: Tensor) -> Tensor:
        bent = (value - self.median) / self.width + self.skew.sinh()
        score = ((bent.asinh() - self.skew) / self.tail).sinh()
        stretch = (bent.square().log1p() - score.square().log1p()) / 2
        return score.square() / 2 + stretch + (self.width * self.tail).log()


class DeepAR(Sampler):
    sizes: ClassVar = {"cells": 40}

    def __init__(self, window: int, outputs: int, cells: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(1, cells, batch_first=True)
        self.head = nn.Linear(cells, len(_Likelihood._fields))

    def forward(self, windows: Tensor) -> Tensor:
        hidden, _ = last_state(self.cells, windows[..., None])
        return self._likelihood(hidden[0]).median[:, None]

    def surprise(self, windows: Tensor, fed: Tensor, targets: Tensor) -> Tensor:
        states, _ = self.cells(torch.cat([windows, fed[:, :-1]], 1)[..., None])
        return self._likelihood(states[:, windows.shape[1] - 1 :]).surprise(targets)

    def quantiles(self, windows: Tensor, scores: Tensor) -> Tensor:
        hidden, _ = last_state(self.cells, windows[..., None])
        return self._likelihood(hidden[0, :, None]).at(scores)

    def sample(
        self, windows: Tensor, noise: Tensor, feed: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        paths, steps = noise.shape
        start = last_state(self.cells, windows[..., None])
        state = tuple(part.repeat_interleave(paths, 1) for part in start)
        drawn: list[Tensor] = []
        for step in range(steps):
            if drawn:
                _, state = self.cells(feed(drawn[-1], step - 1).reshape(-1, 1, 1), state)
            hidden = state[0].view(len(windows), paths, -1)
            drawn.append(self._likelihood(hidden).at(noise[:, step]))
        return torch.stack(drawn, 2)

    def _likelihood(self, hidden: Tensor) -> _Likelihood:
        median, width, skew, tail = self.head(aligned(hidden)).movedim(-1, 0).contiguous()
        # Tails no lighter than the normal's, so that one outlier cannot swamp the loss.
        return _Likelihood(
            median, nn.functional.softplus(width) + MIN_WIDTH, skew.tanh(), 1 + tail.sigmoid()
        )
