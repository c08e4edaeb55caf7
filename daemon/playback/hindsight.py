"""Adds `actual` to forecasts, holding each back until the trace has passed its time."""

from collections.abc import Callable

import numpy as np
import polars as pl

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.observer import Observer, Shard
from gafcast.models.arrays import Floats, Records
from gafcast.models.compiled import compiled


class Hindsight(Observer):
    """Passes frames to `emit`, always at least one. Samples must come in time order."""

    def __init__(self, emit: Callable[[pl.DataFrame], None]) -> None:
        self._emit = emit

    def attach(self, shard: Shard) -> None:
        nothing = Samples(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))
        none = shard.engine.step(nothing).forecasts
        self._held, self._held_frame = none.records, none.frame()

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        held, new = self._held, output.forecasts.records
        actual = _actuals(held, new, len(shard.engine.registry.keys))

        # A sample for a slot can come until half a step after it.
        now = samples.time[-1]
        waits = np.isnan(actual) & np.concatenate(
            [2 * (now - records["time"]) <= records["step"] for records in (held, new)]
        )
        frame = pl.concat([self._held_frame, output.forecasts.frame()])
        first = int(waits.argmax()) if waits.any() else len(waits)
        self._release(frame[:first], actual[:first])  # nearly all of them, without a copy
        self._release(frame[first:].filter(~waits[first:]), actual[first:][~waits[first:]])
        self._held_frame = frame[first:].filter(waits[first:]).rechunk()
        self._held = np.concatenate(
            [held[waits[: len(held)]], new[waits[len(held) :]]], dtype=new.dtype
        )

    def detach(self, shard: Shard) -> None:
        self._emit(_with_actual(self._held_frame, np.full(len(self._held), np.nan)))

    def _release(self, frame: pl.DataFrame, actual: Floats) -> None:
        if len(frame):
            self._emit(_with_actual(frame, actual))


def _with_actual(frame: pl.DataFrame, actual: Floats) -> pl.DataFrame:
    column = pl.Series("actual", actual, nan_to_null=True)
    return frame.clone().insert_column(frame.get_column_index("upper") + 1, column)


@compiled
def _actuals(held: Records, new: Records, series: int) -> Floats:
    """For the held forecasts, then the new ones: the sample that came at each one's time."""
    actual = np.full(len(held) + len(new), np.nan)
    latest, times = np.full(series, -1), np.zeros(series, np.int64)
    for row in range(len(actual)):
        record = held[row] if row < len(held) else new[row - len(held)]
        own = record.series
        if latest[own] >= 0 and times[own] == record.time - record.step:
            actual[latest[own]] = record.observed
        latest[own], times[own] = row, record.time
    return actual
