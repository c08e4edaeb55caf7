"""Finds out whether `--step` is the step of the samples."""

from collections.abc import Collection

import numpy as np

from gafcast.daemon.engine.engine import Engine


def prevailing_step(engines: Collection[Engine], step: int) -> int | None:
    """The step in ms that most series keep, to the second. None until that shows."""
    series = sum(len(engine.registry) for engine in engines)
    on_step, intervals = 0, []
    for engine in engines:
        states = engine.grid.series
        on_step += int(states["on_step"].sum())
        suspects = np.flatnonzero(~states["on_step"] & (states["off_step"] > 1)).tolist()
        intervals += [states["interval"][n] for n in suspects if engine.grid.off_step(n)]
    if len(intervals) > series / 2:
        return max(round(float(np.median(intervals)) / 1000), 1) * 1000
    return step if on_step and on_step >= series / 2 else None
