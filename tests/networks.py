"""Small series, and small models trained on them once for all the tests."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import train

WINDOW = 32
STEP = 180_000
START = 1_800_000_000_000


class Series(NamedTuple):
    key: tuple[str, str]
    start: int
    step: int
    values: np.ndarray


def traffic(seed=0, length=900, scale=100.0):
    """A slow cycle with multiplicative noise: averaging beats the last value."""
    noise = np.random.default_rng(seed).lognormal(0, 0.2, length)
    return scale * (2 + np.sin(np.arange(length) / 40)) * noise


def series(values, station="cell"):
    return Series((station, "traffic"), START, STEP, values)


def windows_of(values, window=WINDOW):
    """Every window, and the sample after it."""
    return sliding_window_view(values, window)[:-1].copy(), values[window:]


def quick(network, recipe="default", **changes):
    small = {"window": WINDOW, "horizon": 4, "epochs": 4, "batch": 32, "min_batches": 1}
    return recipe_for(network, recipe, **small | changes)


@cache
def trained(network, recipe="default", **changes):
    return train([series(traffic())], network, quick(network, recipe, **changes)).model
