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
# A Shapley value takes a sample's whole move, and a gradient at either end misses its curve. So a
# sample enters gradually, over this span of densities. Much wider tends to integrated gradients.
SOFTNESS = 0.5
BLOCK = 16  # rows whose coalitions are held at once; they stay in cache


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
    other: dict[str, Floats] = {"rescaling": intercepts - base_intercepts} if affine.scaling else {}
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
    values, doubts = np.empty((2, *windows.shape))
    for start in range(0, len(windows), BLOCK):
        rows = slice(start, start + BLOCK)
        mixes = levels[rows, None, None] + shares * moves[rows, None]  # [rows, coalitions, window]
        gradients = model.gradients(mixes.reshape(-1, model.window)).reshape(mixes.shape)
        effects = gradients * moves[rows, None]
        values[rows], doubts[rows] = effects.mean(1), np.ptp(effects, axis=1)
    flat = np.broadcast_to(levels[:, None], windows.shape)
    output, base = np.split(model.predict(np.concatenate([windows, flat])), 2)
    # What the estimate misses goes where the coalitions disagree most. The sum is then exact,
    # which proves nothing about the parts.
    doubts = np.where(doubts.any(1, keepdims=True), doubts, np.abs(moves))
    totals = doubts.sum(1, keepdims=True)
    missed = (output - base - values.sum(1))[:, None]
    values += missed * np.divide(doubts, totals, out=np.zeros_like(doubts), where=totals > 0)
    return Attributions(values, base, output, {}, ESTIMATED)


@cache
def _coalitions(window: int) -> Floats:
    """How far each sample is present, 0 to 1: at evenly spread densities, and the complements.

    They never change: new ones would look like a shift in the correlation.
    """
    pairs, random = COALITIONS // 2, np.random.default_rng(0)
    densities = (np.arange(pairs)[:, None] + 0.5) / COALITIONS
    # Each sample gets one threshold from each stratum, so that none is present by mere luck.
    strata = random.random((pairs, window)).argsort(0)
    thresholds = (strata + random.random((pairs, window))) / pairs
    shares = np.clip((densities - thresholds) / SOFTNESS + 0.5, 0, 1)
    return np.concatenate([shares, 1 - shares])
