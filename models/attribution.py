"""Estimates the SHAP values of any model of a window, from its gradients."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gafcast.models.model import Attributions
from gafcast.models.runtime.arrays import Floats

if TYPE_CHECKING:
    from gafcast.models.window_model import WindowModel

ESTIMATED = "coalition gradients (approximate)"

# A Shapley value takes a sample's whole move, and a gradient at either end misses its curve. So a
# sample enters gradually, over this span of densities. Much wider tends to integrated gradients.
SOFTNESS = 0.5
BLOCK = 16  # rows whose coalitions are held at once; they stay in cache
_TINY = np.finfo(np.float64).tiny


def estimate(model: "WindowModel", windows: Floats, levels: Floats) -> Attributions:
    """The mean gradient over fixed mixes of window and baseline, times their difference."""
    moves = windows - levels[:, None]
    values, doubts = np.empty((2, *windows.shape))
    for start in range(0, len(windows), BLOCK):
        rows = slice(start, start + BLOCK)
        effects = _effects(model, windows[rows], levels[rows])
        values[rows], doubts[rows] = effects.mean(1), np.ptp(effects, axis=1)
        values[rows, -2:], doubts[rows, -2:] = _newest_two(model, moves[rows], levels[rows]), 0
    flat = np.broadcast_to(levels[:, None], windows.shape)
    output, base = np.split(model.predict(np.concatenate([windows, flat])), 2)
    # What the estimate misses goes where the coalitions disagree most. The sum is then exact,
    # which proves nothing about the parts.
    doubts = np.where(doubts.any(1, keepdims=True), doubts, np.abs(moves))
    totals = doubts.sum(1, keepdims=True)
    missed = (output - base - values.sum(1))[:, None]
    values += missed * np.divide(doubts, totals, out=np.zeros_like(doubts), where=totals > 0)
    return Attributions(values, base, output, {}, ESTIMATED, output)


def _effects(model: "WindowModel", windows: Floats, levels: Floats) -> Floats:
    """Each sample's move times the gradient in each coalition, [rows, coalitions, window]."""
    start, end = levels[:, None, None], windows[:, None]
    shares = _coalitions(windows.shape[1], model.coalitions)[1]
    if knee := model.knee:
        # The network reads log-like values. Moves measured its way are straighter, which matters
        # for a sample far from the level. Shapley values do not depend on the measure.
        unit = knee * (np.abs(end).mean(2, keepdims=True) + np.abs(start)) / 2 + _TINY
        start, end = np.arcsinh(start / unit), np.arcsinh(end / unit)
        bent = start + shares * (end - start)
        mixes, moves = unit * np.sinh(bent), unit * np.cosh(bent) * (end - start)
    else:
        mixes, moves = start + shares * (end - start), end - start
    gradients = model.gradients(mixes.reshape(-1, windows.shape[1]))
    effects: Floats = gradients.reshape(mixes.shape) * moves
    return effects


def _newest_two(model: "WindowModel", moves: Floats, levels: Floats) -> Floats:
    """Their values from whole moves, [rows, 2]. They weigh most, and gradients misjudge them."""
    densities, others = _coalitions(moves.shape[1], model.contexts)
    shares = np.repeat(others[:, None], 4, axis=1)
    shares[:, :, -2:] = [(0, 0), (1, 0), (0, 1), (1, 1)]
    mixes = levels[:, None, None, None] + shares * moves[:, None, None]
    forecasts = model.predict(mixes.reshape(-1, moves.shape[1])).reshape(mixes.shape[:-1])
    neither, older, newer, both = forecasts.transpose(2, 0, 1)
    together = densities * ((both - newer) - (older - neither))
    return np.stack([(alone - neither + together).mean(1) for alone in (older, newer)], 1)


@cache
def _coalitions(window: int, count: int) -> tuple[Floats, Floats]:
    """Evenly spread densities, and how far each sample is present at each, 0 to 1.

    Half are the others' complements. They never change: new ones would look like a shift.
    """
    pairs, random = count // 2, np.random.default_rng(0)
    densities = (np.arange(pairs) + 0.5) / count
    # Each sample gets one threshold from each stratum, so that none is present by mere luck.
    strata = random.random((pairs, window)).argsort(0)
    thresholds = (strata + random.random((pairs, window))) / pairs
    shares = np.clip((densities[:, None] - thresholds) / SOFTNESS + 0.5, 0, 1)
    return np.concatenate([densities, 1 - densities]), np.concatenate([shares, 1 - shares])
