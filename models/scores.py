"""How good t+1 forecasts were: their errors, and their quantiles' losses and calibration.

NaN is a score that has no value, such as the MASE of a flat series.
"""

from typing import NamedTuple

import numpy as np

from gafcast.models.runtime.arrays import Floats, Records, fields

# The quantiles that are scored. With this many, CRPS is within 1% for a normal forecast.
LEVELS = (0.01, *(round(0.05 * twentieth, 2) for twentieth in range(1, 20)), 0.99)
_WIDTHS = np.gradient([0, *LEVELS, 1])[1:-1]  # the trapezoid rule; the loss is 0 at both ends

MOST_RATIO = 100.0  # times better or worse; one exact forecast must not decide a fleet's mean
ROUNDING = 1e-7  # of a constant series' value; a network's scaling leaves less error than this
ROUNDING_AT_ZERO = 1e-150  # input units; the same for a series of zeros

# Each is a mean over points, so that the scores of several series can be pooled.
_LOSSES = fields(mae="f8", mse="f8", crps="f8", pinball=("f8", len(LEVELS)))
SCORES = fields(
    points="i8",
    raw=_LOSSES,
    scaled=_LOSSES,  # in standard deviations of the series' past
    mase="f8",
    coverage="f8",
    below=("f8", len(LEVELS)),  # the share of values under each quantile
    constant="?",  # whether all the scored values are equal
)


class Spread(NamedTuple):
    """What a model says of its own uncertainty."""

    lower: Floats
    upper: Floats
    quantiles: Floats  # [points, LEVELS]


def pinball(actual: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """The mean quantile loss at each level."""
    misses = actual[:, None] - quantiles
    losses: Floats = np.maximum(levels * misses, (levels - 1) * misses).mean(0)
    return losses


def score(past: Floats, actual: Floats, forecast: Floats, spread: Spread | None = None) -> Records:
    """One record of SCORES. `past`, with NaN in its gaps, gives the scales."""
    errors = np.abs(forecast - actual)
    if constant := not np.ptp(actual):
        errors[errors <= ROUNDING * abs(actual[0]) + ROUNDING_AT_ZERO] = 0
    mae, mse = errors.mean(), np.square(errors).mean()
    losses = below = np.full(len(LEVELS), np.nan)
    coverage = np.nan
    if spread:
        losses = pinball(actual, spread.quantiles, np.array(LEVELS))
        coverage = float(np.mean((spread.lower <= actual) & (actual <= spread.upper)))
        # A tie counts as half, or a series of zeros would look miscalibrated at every level.
        below = (np.sign(spread.quantiles - actual[:, None]).mean(0) + 1) / 2
    crps = 2 * losses @ _WIDTHS
    deviation, naive_error = _scales(past)
    raw = mae, mse, crps, losses
    scaled = mae / deviation, mse / deviation / deviation, crps / deviation, losses / deviation
    mase = mae / naive_error
    return np.array((len(actual), raw, scaled, mase, coverage, below, constant), SCORES)


def pooled(scores: Records) -> Records:
    """Several series' scores as one. Every point counts once, where its score has a value."""
    points = scores["points"]

    def mean(values: Floats) -> Floats:
        weights = np.isfinite(values).T * points
        with np.errstate(invalid="ignore"):
            means: Floats = (np.nan_to_num(values).T * weights).sum(-1) / weights.sum(-1)
        return means

    total = np.zeros((), SCORES)
    total["points"] = points.sum()
    for units in ("raw", "scaled"):
        for loss in _LOSSES.names or ():
            total[units][loss] = mean(scores[units][loss])
    for name in ("mase", "coverage", "below"):
        total[name] = mean(scores[name])
    return total


def relative_error(scores: Records, others: Records) -> float:
    """The geometric mean, over series, of one forecaster's MAE over another's. Free of units.

    Constant series count only if all are: beside the last value's error of 0, any is infinite.
    """
    counted = ~scores["constant"] | scores["constant"].all()
    own, other = scores["raw"]["mae"][counted], others["raw"]["mae"][counted]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(own == other, 1.0, own / other)
    return float(np.exp(np.log(ratios.clip(1 / MOST_RATIO, MOST_RATIO)).mean()))


def _scales(past: Floats) -> tuple[float, float]:
    """The standard deviation, and the MAE of repeating the last value. NaN where that is 0."""
    values, changes = past[np.isfinite(past)], np.abs(np.diff(past))
    changes = changes[np.isfinite(changes)]
    deviation = values.std() if len(values) and np.ptp(values) else 0.0
    return deviation or np.nan, changes.mean() if changes.any() else np.nan
