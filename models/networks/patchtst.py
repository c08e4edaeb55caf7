"""PatchTST (Nie et al., 2023): a Transformer over overlapping patches of the window.

Each row is one channel, which is the paper's channel independence.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from gafcast.models.networks.attention import attention
from gafcast.models.networks.network import Dropout, Network

REVIN_EPSILON = 1e-5  # added to the variance, as in the paper's RevIN
# Sizes come from a file. These are far above any published model, and bound time and memory.
MAX_LAYERS = 32
MAX_SCORES = 2**23  # of one row in one layer


class PatchTST(Network):
    sizes: ClassVar = {
        "patch": 16,
        "stride": 8,
        "layers": 3,
        "heads": 4,
        "width": 16,
        "feed_forward": 128,
    }

    def __init__(
        self,
        window: int,
        outputs: int,
        patch: int,
        stride: int,
        layers: int,
        heads: int,
        width: int,
        feed_forward: int,
        centred: int = 0,
    ) -> None:
        """If windows arrive `centred` on their recent level, RevIN keeps that as its centre."""
        super().__init__()
        self.centred = centred
        self.patch, self.stride = patch, stride
        patches = (window + stride - patch) // stride + 1
        if patches < 1 or layers > MAX_LAYERS or heads * patches**2 > MAX_SCORES:
            raise ValueError("its layers or patches are out of range")
        self.embed = nn.Linear(patch, width)
        self.positions = nn.Parameter(torch.empty(patches, width).uniform_(-0.02, 0.02))
        self.dropout = Dropout()
        self.layers = nn.Sequential(
            *(_Layer(patches, heads, width, feed_forward) for _ in range(layers))
        )
        self.head = nn.Linear(patches * width, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        mean = windows.mean(1, keepdim=True)
        deviation = ((windows - mean).square().mean(1, keepdim=True) + REVIN_EPSILON).sqrt()
        centre = 0 if self.centred else mean
        normal = (windows - centre) / deviation
        padded = torch.cat([normal, normal[:, -1:].expand(-1, self.stride)], 1)
        # [rows, patches, patch]. Without the copy, torch would multiply row by row.
        patches = padded.unfold(1, self.patch, self.stride).contiguous()
        tokens = self.dropout(self.embed(patches) + self.positions)
        encoded = self.layers(tokens.flatten(0, 1))
        outputs: Tensor = self.head(encoded.view(len(windows), -1)) * deviation + centre
        return outputs


class _Layer(nn.Module):
    """Tokens stay as [rows * patches, width], which BatchNorm takes with no transposing."""

    def __init__(self, patches: int, heads: int, width: int, feed_forward: int) -> None:
        super().__init__()
        self.shape = (-1, patches, 3, heads, width // heads)
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, feed_forward), nn.GELU(), Dropout(), nn.Linear(feed_forward, width)
        )
        self.dropout = Dropout()
        self.attention_norm = nn.BatchNorm1d(width)
        self.output_norm = nn.BatchNorm1d(width)

    def forward(self, tokens: Tensor) -> Tensor:
        read = attention(self.project(tokens).view(self.shape))
        attended = self.merge(read.reshape(tokens.shape))
        tokens = self.attention_norm(tokens + self.dropout(attended))
        encoded: Tensor = self.output_norm(tokens + self.dropout(self.feed_forward(tokens)))
        return encoded
