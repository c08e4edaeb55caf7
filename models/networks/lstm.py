"""An LSTM over the window, and a linear layer on its last state."""

from typing import ClassVar

from torch import Tensor, nn

from gafcast.models.networks.network import Network, aligned
from gafcast.models.networks.recurrence import last_state


class Lstm(Network):
    sizes: ClassVar = {"cells": 50, "stride": 1}  # a stride is the samples that one step reads

    def __init__(self, window: int, outputs: int, cells: int, stride: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(stride, cells, batch_first=True)
        self.head = nn.Linear(cells, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        stride = self.cells.input_size
        padded = nn.functional.pad(windows, (-windows.shape[1] % stride, 0))
        hidden, _ = last_state(self.cells, padded.reshape(len(windows), -1, stride))
        outputs: Tensor = self.head(aligned(hidden[0]))
        return outputs
