"""Training steps on a GPU, where launching small kernels takes longer than running them."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor


class RecordedStep:
    """Replays a step as one CUDA graph. Its shapes must be fixed, and it may not read the CPU."""

    REHEARSALS = 3  # ordinary steps first, in which the optimizer and libraries allocate

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self.step, self.calls = step, 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, positions: Tensor) -> Tensor:
        self.calls += 1
        if self.calls <= self.REHEARSALS:
            return self.step(positions)
        with torch.cuda.device(positions.device):
            if self.calls == self.REHEARSALS + 1:
                gc.collect()  # an earlier graph, freed in the middle of recording, would spoil it
                self.positions = positions.clone()
                with torch.cuda.graph(self.graph):
                    self.loss = self.step(self.positions)
            self.positions.copy_(positions)
            self.graph.replay()
        return self.loss
