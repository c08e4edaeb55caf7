"""The simple forecasters that a model has to beat.

Each takes a series on its grid, NaN in the gaps, and gives the t+1 forecast for every slot from
`first` on, made from earlier slots only. NaN is a slot that it cannot forecast.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import DAY, WEEK

if TYPE_CHECKING:
    from river.time_series.base import Forecaster

LAST_VALUE = "last-value"
PERIODS = {"yesterday": DAY, "last-week": WEEK}

LEVEL_RATE = 0.4  # Holt-Winters' α, a sample: the best fixed smoothing for traffic
LAGS = 12  # SNARIMAX's, of the series' differences
LEARNING_RATE = 0.05  # SNARIMAX's: a weight's first move, which AdaGrad then shrinks
LEAD_IN = 10_000  # samples that river's models learn from before `first`: more would gain nothing


def last_value(values: Floats, step: int, first: int) -> Floats:
    return _at(values, np.arange(first, len(values)) - 1)


def same_time(period: int, values: Floats, step: int, first: int) -> Floats:
    return repeat_period(period, values, step, np.arange(first, len(values)) - 1, 1)[:, 0]


def repeat_period(period: int, values: Floats, step: int, origins: Ints, horizon: int) -> Floats:
    """Paths from these slots, [origins, horizon]: the latest known sample whole periods earlier.

    At a step of a period or more there is no such baseline.
    """
    lag, steps = round(period / step) if step < period else len(values), np.arange(1, horizon + 1)
    return _at(values, origins[:, None] + steps - lag * -(-steps // lag))


def holt_winters(values: Floats, step: int, first: int) -> Floats:
    from river.time_series import HoltWinters

    return _stream(HoltWinters(LEVEL_RATE), values, first)


def snarimax(values: Floats, step: int, first: int) -> Floats:
    from river import linear_model, optim, time_series

    # river's default, SGD on squared error, diverges on bursty traffic: too easy to beat.
    regressor = linear_model.LinearRegression(
        optim.AdaGrad(LEARNING_RATE), optim.losses.Absolute(), intercept_lr=0.0
    )
    return _stream(time_series.SNARIMAX(LAGS, 1, 0, regressor=regressor), values, first)


BASELINES: dict[str, Callable[[Floats, int, int], Floats]] = {
    LAST_VALUE: last_value,
    **{name: partial(same_time, period) for name, period in PERIODS.items()},
    "holt-winters": holt_winters,
    "snarimax": snarimax,
}


def _at(values: Floats, slots: Ints) -> Floats:
    return np.where(slots >= 0, values[slots.clip(min=0)], np.nan)


def _stream(model: "Forecaster[Any]", values: Floats, first: int) -> Floats:
    """river knows nothing of gaps, so it reads the samples as if there were none."""
    seen = np.flatnonzero(np.isfinite(values[:-1]))
    earlier = int(np.searchsorted(seen, first))
    # Its optimizer has fixed floors and caps, which would make results depend on the units.
    unit = float(np.abs(values[seen[:earlier]]).sum() / max(earlier, 1)) or 1.0
    seen = seen[max(earlier - LEAD_IN, 0) :]
    forecasts = np.full(len(values) - first, np.nan)
    samples = zip(seen.tolist(), (values[seen] / unit).tolist(), strict=True)
    for count, (slot, value) in enumerate(samples):
        model.learn_one(value)
        if slot + 1 >= first and count > 0:  # Holt-Winters starts from two samples
            forecasts[slot + 1 - first] = model.forecast(1)[0] * unit
    return forecasts
