"""Between the input's units and a network's. Reads only the window, so any station works."""

import math
from types import ModuleType
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from gafcast.models.runtime.arrays import Floats
from gafcast.models.trained.architecture import StandardScaling, WindowScaling

Sizes = TypeVar("Sizes", Tensor, Floats)

MIN_SIZE = 1e-150  # input units; stands in for the size of a window of zeros
MIN_DEVIATION = 1e-9  # as a share of the window's size; a flat window then forecasts itself
MAX_LOG = 20.0  # a log-like forecast stays within e^20 knees, and so finite
FOREIGN = math.log(2)  # a window this far outside the trained sizes is rescaled in full


class Scaler(NamedTuple):
    """`scaled = (bend(x / size) - centre) / deviation`. Each term is [rows, 1], in float64."""

    size: Tensor
    centre: Tensor | float
    deviation: Tensor | float
    log_like: bool

    def scale(self, values: Tensor) -> Tensor:
        relative = values / self.size
        bent = _asinh(relative) if self.log_like else relative
        return ((bent - self.centre) / self.deviation).float()

    def restore(self, scaled: Tensor) -> Tensor:
        bent = scaled.double() * self.deviation + self.centre
        return (bent.clamp(-MAX_LOG, MAX_LOG).sinh() if self.log_like else bent) * self.size


def scale(scaling: StandardScaling | WindowScaling, windows: Tensor) -> tuple[Tensor, Scaler]:
    """The windows as a network reads them, and the scaler for what follows each."""
    size = windows.abs().mean(1, keepdim=True).clamp(min=MIN_SIZE)
    if isinstance(scaling, StandardScaling):
        scaler = Scaler(rescaling(scaling, size, torch), scaling.mean, scaling.deviation, False)
        return scaler.scale(windows), scaler
    size = size * (scaling.knee or 1)
    bent = _asinh(windows / size) if scaling.knee else windows / size
    centre = bent[:, -scaling.recent :].mean(1, keepdim=True)
    variance = (bent - bent.mean(1, keepdim=True)).square().mean(1, keepdim=True)
    deviation = (variance + MIN_DEVIATION**2).sqrt()
    scaled = ((bent - centre) / deviation).float()
    return scaled, Scaler(size, centre, deviation, bool(scaling.knee))


def rescaling(scaling: StandardScaling, size: Sizes, library: ModuleType) -> Sizes:
    """Exactly 1 for sizes seen in training. Far outside them, what brings a window to the middle.

    A fixed mean and deviation would otherwise give nonsense for a station in other units.
    """
    low, high = math.log(scaling.low), math.log(scaling.high)
    distance = library.log(size.clip(min=MIN_SIZE)) - (low + high) / 2
    foreignness = ((abs(distance) - (high - low) / 2) / FOREIGN).clip(0, 1)
    factor: Sizes = library.exp(foreignness * distance)
    return factor


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised, and takes several times as long."""
    sign = torch.ones_like(values).copysign(values.detach())
    return sign * (values * sign + (values.square() + 1).sqrt()).log()
