"""Made-up series, and a short way to run the engine over them."""

import numpy as np
import polars as pl

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings

START = 1_790_000_100_000  # 2026-09-21 14:15 UTC
STEP = 180_000
DAY_STEPS = 480


def traffic(count, seed=0, noise=0.08, swing=0.5):
    """Around 1,000, with a daily cycle and noise that is partly autocorrelated."""
    random = np.random.default_rng(seed)
    wander = np.convolve(random.normal(size=count + 40), 0.8 ** np.arange(41), "valid") * 0.6
    cycle = swing * np.sin(2 * np.pi * np.arange(count) / DAY_STEPS)
    return 1000 * np.exp(cycle + noise * (wander + random.normal(size=count)))


def engine_with(model=None, **options):
    return Engine(EngineSettings.of(**options), model)


def feed(engine, values, slots=None, station="A"):
    """One batch of one series. Slots count steps from START, and may be fractions."""
    values = np.asarray(values, np.float64)
    slots = np.arange(len(values)) if slots is None else np.asarray(slots)
    series = np.repeat(engine.admit([(station, "value")]), len(values))
    return engine.step(Samples(series, START + np.round(slots * STEP).astype(np.int64), values))


def forecasts_of(values, **options):
    return feed(engine_with(**options), values).forecasts.frame()


def columns_of(values, *names, **options):
    frame = forecasts_of(values, **options)
    return [frame[name].to_numpy() for name in names]


def trace_of(stations, every=1):
    """A long data frame from each station's values, `every` steps apart."""
    frames = (
        pl.DataFrame(
            {
                "time": START + np.arange(len(values)) * every * STEP,
                "station": name,
                "value": values,
            }
        )
        for name, values in stations.items()
    )
    trace = pl.concat(frames).with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC")))
    return trace.sort("time", maintain_order=True)
