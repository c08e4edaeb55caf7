"""A model that is a torch module, served with the same result whatever the batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from gafcast import InputError
from gafcast.models.model import Inputs, Slopes
from gafcast.models.runtime.arrays import Floats
from gafcast.models.window_model import WindowModel

SLOPE_ROWS = 16  # in a backward pass: a smoothed transformer then needs a few hundred MB


class TorchModel(WindowModel):
    forecaster: nn.Module  # `forecaster(windows, horizon)` is the path, and is differentiable
    # Rows in every pass. torch picks kernels by shape, so only a fixed shape gives fixed results.
    # This one suits SIMD, stays in cache, and costs a lone row a millisecond or two.
    batch = 32

    def path(self, windows: Floats, horizon: int) -> Floats:
        return self.in_batches(lambda batch: self.forecaster(batch, horizon), windows)

    def gradients(self, windows: Floats) -> Floats:
        def gradient(batch: Tensor) -> Tensor:
            with torch.inference_mode(False), torch.enable_grad():
                inputs = batch.clone().requires_grad_()
                return torch.autograd.grad(self.forecaster(inputs, 1).sum(), inputs)[0]

        return self.in_batches(gradient, windows)

    def slopes(self, inputs: Inputs, paths: Floats, steps: Sequence[int]) -> Slopes:
        return self.slopes_of(steps)

    def slopes_of(self, steps: Sequence[int]) -> Slopes:
        """Through the sample paths, and the noisy copies, of a model that has them."""

        def slopes(windows: Floats, targets: Floats) -> tuple[Floats, Floats]:
            forecasts, gradients = np.empty_like(targets), np.empty_like(windows)
            with one_thread(), torch.enable_grad():
                for start in range(0, len(windows), SLOPE_ROWS):
                    rows = slice(start, start + SLOPE_ROWS)
                    inputs = torch.tensor(windows[rows], requires_grad=True)
                    outputs = self.forecaster(inputs, max(steps))[:, [step - 1 for step in steps]]
                    misses = outputs.detach() - torch.from_numpy(targets[rows])
                    gradients[rows] = torch.autograd.grad(outputs, inputs, misses)[0].numpy()
                    forecasts[rows] = outputs.detach().numpy()
            return forecasts, gradients

        return slopes

    def in_batches(self, function: Callable[[Tensor], Tensor], windows: Floats) -> Floats:
        """Apply a function of the forecaster so that no row's result depends on the others."""
        windows = self.checked(windows)
        batch, results = np.zeros((self.batch, windows.shape[1])), []
        with one_thread(), torch.inference_mode():
            for start in range(0, max(len(windows), 1), self.batch):
                rows = windows[start : start + self.batch]
                batch[: len(rows)] = rows
                results.append(function(torch.from_numpy(batch))[: len(rows)].numpy().copy())
        return np.concatenate(results)

    def checked(self, windows: Floats) -> Floats:
        windows = np.asarray(windows)
        if windows.ndim != 2:
            raise InputError(f"Windows must be [rows, window], not {list(windows.shape)}.")
        self.check_fits(window=windows.shape[1])
        return windows


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split between threads round differently, and networks this small gain nothing."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
