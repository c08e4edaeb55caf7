"""SHAP values of a trained model's t+1 forecast, against a flat window at the series' level."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gafcast.models.arrays import Floats
from gafcast.models.compiled import compiled

if TYPE_CHECKING:
    from gafcast.models.affine import Affine
    from gafcast.models.trained import TrainedModel

EXACT = "exact"
ESTIMATED = "coalition gradients (approximate)"

COALITIONS = 16  # a row; more gain little, since most of the error is bias


@dataclass(frozen=True, slots=True)
class Attributions:
    """In the input's units. `base + values.sum(1) + sum(other.values())` is `output`."""

    values: Floats  # [rows, window]
    base: Floats  # [rows]: the forecast for the flat window
    output: Floats  # [rows]: the forecast
    other: dict[str, Floats]
    method: str


def attribute(model: "TrainedModel", windows: Floats, levels: Floats) -> Attributions:
    """Explain each window against a flat one at its level. No row depends on another."""
    windows = np.ascontiguousarray(model.checked(windows), np.float64)
    levels = np.ascontiguousarray(levels, np.float64)
    if levels.shape != windows.shape[:1]:
        raise ValueError("there must be one level for each window")
    if model.affine:
        return _exact(model.affine, windows, levels)
    return _estimate(model, windows, levels)


def _exact(affine: "Affine", windows: Floats, levels: Floats) -> Attributions:
    values = np.empty_like(windows)
    _weigh(windows, levels, affine.weights, values)
    weighted, intercepts = affine.terms(windows)
    base_intercepts = affine.intercepts(np.abs(levels))
    base = levels * affine.weights.sum() + base_intercepts
    other = {"rescaling": intercepts - base_intercepts} if affine.scaling else {}
    return Attributions(values, base, weighted + intercepts, other, EXACT)


@compiled
def _weigh(windows: Floats, levels: Floats, weights: Floats, values: Floats) -> None:
    for row in range(len(windows)):
        level = levels[row]
        for i in range(len(weights)):
            values[row, i] = weights[i] * (windows[row, i] - level)


def _estimate(model: "TrainedModel", windows: Floats, levels: Floats) -> Attributions:
    """The mean gradient over fixed mixes of window and baseline, times their difference."""
    moves = windows - levels[:, None]
    shares = _coalitions(model.window)
    values = np.empty_like(windows)
    for row, level in enumerate(levels):
        values[row] = model.gradients(level + shares * moves[row]).mean(0) * moves[row]
    output = model.predict(windows)
    base = model.predict(np.broadcast_to(levels[:, None], windows.shape))
    # What the estimate misses is spread by size, so the sum is exact and proves nothing.
    sizes = np.abs(values)
    sizes = np.where(sizes.any(1, keepdims=True), sizes, np.abs(moves))
    totals = sizes.sum(1, keepdims=True)
    missed = (output - base - values.sum(1))[:, None]
    values += missed * np.divide(sizes, totals, out=np.zeros_like(sizes), where=totals > 0)
    return Attributions(values, base, output, {}, ESTIMATED)


@cache
def _coalitions(window: int) -> Floats:
    """Masks at evenly spread densities, each with its complement.

    They never change: new masks would look like a shift in the correlation.
    """
    densities = (np.arange(COALITIONS // 2) + 0.5) / COALITIONS
    masks = np.random.default_rng(0).random((len(densities), window)) < densities[:, None]
    return np.concatenate([masks, ~masks]).astype(np.float64)
