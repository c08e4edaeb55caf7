"""Changes of behaviour to plant in a trace. Each keeps its level, so no traffic alarm is owed."""

from collections.abc import Callable

import numpy as np
import polars as pl

from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import DAY, HOUR

Change = Callable[[Ints, Floats, np.random.Generator], Floats]


def smoothed(times: Ints, values: Floats, random: np.random.Generator) -> Floats:
    """The mean of the last 10 samples."""
    return pl.Series(values).rolling_mean(10, min_samples=1).to_numpy()


def flattened(times: Ints, values: Floats, random: np.random.Generator) -> Floats:
    """Divided by its mean daily cycle, by half hours."""
    halves = times % DAY // (HOUR // 2)
    cycle = np.bincount(halves, values) / np.bincount(halves).clip(1)
    usual = np.interp(times % DAY / (HOUR / 2), np.arange(len(cycle)) + 0.5, cycle, period=48)
    return values * values.mean() / usual.clip(values.mean() / 100)


def shuffled(times: Ints, values: Floats, random: np.random.Generator) -> Floats:
    """Its ratios to the centred mean of 21 samples, in random order."""
    level = pl.Series(values).rolling_mean(21, min_samples=1, center=True).to_numpy()
    ratios = np.divide(values, level, out=np.ones(len(values)), where=level > 0)
    return level * random.permutation(ratios)


def noisier(times: Ints, values: Floats, random: np.random.Generator) -> Floats:
    """Times log-normal noise of σ 0.5."""
    return values * random.lognormal(0, 0.5, len(values))


CHANGES: dict[str, Change] = {
    "smoothed": smoothed,
    "flattened": flattened,
    "shuffled": shuffled,
    "noisier": noisier,
}
