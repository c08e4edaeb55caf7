"""An encoder-only Transformer of one layer, with a token a sample, read at the newest token."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.networks.network import Dropout, Network, aligned


class Transformer(Network):
    """Only the newest token's output is used, so only it is computed: linear in the window."""

    sizes: ClassVar = {"width": 32, "heads": 4, "feed_forward": 128}

    def __init__(
        self, window: int, outputs: int, width: int, heads: int, feed_forward: int
    ) -> None:
        super().__init__()
        self.heads = heads
        self.embed = nn.Linear(1, width)
        # Both encodings of position are learned: one added to the tokens, starting from the usual
        # sinusoids, and one to each head's scores, starting from a preference for recent samples.
        lags = np.arange(window, 0, -1)
        angles = lags[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
        self.positions = _learned(np.sin(angles + np.arange(width) % 2 * np.pi / 2))
        self.recency = _learned(-np.linspace(0.5, 2, heads)[:, None] * np.log(lags))
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)  # a bias would cancel in the softmax
        self.value = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, feed_forward), nn.ReLU(), Dropout(), nn.Linear(feed_forward, width)
        )
        self.dropout = Dropout()
        self.attention_norm = nn.LayerNorm(width)
        self.output_norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        # A token is `sample * slope + offset`, so keys and values are never built for each row.
        slope, offsets = self.embed.weight.T, self.embed.bias + self.positions
        newest = windows[:, -1:] * slope + offsets[-1]  # [rows, width]
        query = self._by_head(self.query(newest))  # [heads, rows, size]
        query = query / query.shape[-1] ** 0.5
        scores = query @ self._by_head(self.key(offsets)).mT + self.recency[:, None]
        gain = (query * self._by_head(self.key(slope))).sum(-1, keepdim=True)
        weights = torch.addcmul(scores, gain, windows).softmax(-1)  # [heads, rows, window]
        mean = (weights * windows).sum(-1, keepdim=True)
        read = aligned(weights) @ self._by_head(self.value(offsets))
        read = read + mean * self._by_head(slope @ self.value.weight.T)
        attended = self.merge(read.transpose(0, 1).flatten(1))
        token = self.attention_norm(newest + self.dropout(attended))
        token = self.output_norm(token + self.dropout(self.feed_forward(token)))
        outputs: Tensor = self.head(token)
        return outputs

    def _by_head(self, tokens: Tensor) -> Tensor:
        return tokens.view(len(tokens), self.heads, -1).transpose(0, 1)


def _learned(start: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(start.astype(np.float32)))
