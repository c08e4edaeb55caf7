"""An LSTM over the window, and a linear layer on its last state."""

from typing import ClassVar

from torch import Tensor, nn

from gafcast.models.networks.network import Network


class Lstm(Network):
    sizes: ClassVar = {"cells": 50, "stride": 1}

    def __init__(self, window: int, outputs: int, cells: int, stride: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(stride, cells, batch_first=True)
        self.head = nn.Linear(cells, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        _, (hidden, _) = self.cells(strides(windows, self.cells.input_size))
        outputs: Tensor = self.head(hidden[0])
        return outputs


def strides(windows: Tensor, stride: int) -> Tensor:
    """[rows, steps, stride]: the samples that each step reads. Zeros fill out the oldest."""
    return nn.functional.pad(windows, (-windows.shape[1] % stride, 0)).unflatten(1, (-1, stride))
