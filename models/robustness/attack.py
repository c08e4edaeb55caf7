"""The additive attack: the relative change x(1+δ), δ ≥ -1 and ‖δ‖₂ ≤ η, that most misleads."""

from collections.abc import Sequence

import numpy as np

from gafcast.models.model import Slopes
from gafcast.models.runtime.arrays import Floats

TARGETS = (0.5, 1.5)  # times the clean forecast
PULL = 1e4  # λ, on a miss relative to the clean forecast: so large that only η holds δ back
ROUNDS = 5  # of descent for each η, from the δ of the η before; a linear model needs one
RUNS = (2, 4)  # newest samples moved together: the glitch guard believes a confirmed change
HALVINGS = 40  # of the search for a projection, which is then exact to 1e-12


def descend(
    slopes: Slopes,
    windows: Floats,
    movable: Floats,
    clean: Floats,
    target: float,
    budgets: Sequence[float],
) -> Floats:
    """Projected gradient descent on ‖δ‖² + λ‖forecast - target‖²: [budgets, rows, window].

    `budgets` rise. `movable` is 1 for a sample and 0 for a gap, which no attack can change.
    """
    targets = target * clean
    size = np.linalg.norm(clean, axis=1, keepdims=True)
    size[size == 0] = 1

    def look(change: Floats) -> tuple[Floats, Floats]:
        """The loss, and the step to the minimum of its linear approximation along the gradient."""
        forecast, gradient = slopes(windows * (1 + change), targets)
        gradient = np.nan_to_num(gradient / size * (windows / size) * movable)
        miss = _squared((forecast - targets) / size)
        curvature = 1 + PULL * _squared(gradient) / np.maximum(miss, 1e-300)
        return _squared(change) + PULL * miss, -(change + PULL * gradient) / curvature

    change, found = np.zeros_like(windows), []
    loss, step = look(change)
    for budget in budgets:
        damping = np.ones_like(loss)
        for _ in range(ROUNDS):
            tried = project(change + damping * step, budget)
            tried_loss, tried_step = look(tried)
            better = tried_loss < loss
            change, loss = np.where(better, tried, change), np.where(better, tried_loss, loss)
            step = np.where(better, tried_step, step)
            damping = np.where(better, damping, damping / 3)
        found.append(change)
    return np.array(found)


def project(changes: Floats, budget: float) -> Floats:
    """The nearest rows with δ ≥ -1 and ‖δ‖₂ ≤ budget."""
    shrunk = np.minimum(budget / np.sqrt(_squared(changes)).clip(min=1e-300), 1)
    low, high = shrunk, np.ones_like(shrunk)
    for _ in range(HALVINGS if (changes * shrunk).min() < -1 else 0):
        middle = (low + high) / 2
        fits = _squared(np.maximum(changes * middle, -1)) <= budget**2
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    nearest: Floats = np.maximum(changes * low, -1)
    return nearest


def runs(window: int, budgets: Sequence[float]) -> Floats:
    """Attacks that gradients cannot find, as the guard has none: [budgets, kinds, 1, window]."""
    lags = np.arange(window)[::-1]
    shapes = np.array([sign * (lags < run) / run**0.5 for run in RUNS for sign in (-1, 1)])
    return _sized(shapes, budgets)[:, :, None]


def noise(movable: Floats, budgets: Sequence[float], seed: int) -> Floats:
    """A random change of each size, and its opposite: [budgets, 2, rows, window]."""
    drawn = np.random.default_rng(seed).standard_normal(movable.shape) * movable
    drawn /= np.sqrt(_squared(drawn))
    return _sized(np.array([drawn, -drawn]), budgets)


def _sized(directions: Floats, budgets: Sequence[float]) -> Floats:
    changes: Floats = np.maximum(np.multiply.outer(budgets, directions), -1)
    return changes


def _squared(rows: Floats) -> Floats:
    total: Floats = np.square(rows).sum(-1, keepdims=True)
    return total
