"""Adds `actual` to forecasts, holding each back until the trace has passed its time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import Full, Queue
from threading import Semaphore
from typing import Generic, Self, TypeVar

import numpy as np
import polars as pl
from polars import selectors

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.parse.cells import categories
from gafcast.models.runtime.arrays import Bools, Floats, Records
from gafcast.models.runtime.compiled import allocating

Result = TypeVar("Result")
_Step = tuple[int, Forecasts]  # with the trace's time after it


class ActualsJoiner(Observer, Generic[Result]):
    """Hands the finished frames, at least one, to `consume` in a thread of its own.

    The engine meanwhile takes the next batch. Samples must come in time order. `as_text` gives a
    frame the types that users see.
    """

    def __init__(self, consume: Callable[[Iterator[pl.DataFrame]], Result]) -> None:
        self._steps: Queue[_Step | None] = Queue(maxsize=2)
        self._idle_core, self._waiting = Semaphore(0), False  # for `core_idle`, or the next step
        self._thread = ThreadPoolExecutor(1)
        self.consumed = self._thread.submit(
            consume, _with_actuals(iter(self._steps.get, None), self._idle_core)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._thread:
            self._idle_core.release()  # not `core_idle`: Ctrl-C may come before `_waiting` is set
            self._put(None)
        if failure is None:
            self.consumed.result()

    def attach(self, shard: Shard) -> None:
        nothing = Samples(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))
        self._put((0, shard.engine.step(nothing).forecasts))

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self.core_idle()
        self._put((int(samples.time[-1]), output.forecasts))
        self._waiting = True
        if self.consumed.done():
            self.consumed.result()  # it failed, as on a full disk: stop now

    def core_idle(self) -> None:
        if self._waiting:
            self._idle_core.release()
            self._waiting = False

    def _put(self, step: _Step | None) -> None:
        while not self.consumed.done():
            with suppress(Full):
                return self._steps.put(step, timeout=0.1)
        return None


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({selectors.enum() | selectors.categorical(): pl.String})


def _with_actuals(steps: Iterator[_Step], idle_core: Semaphore) -> Iterator[pl.DataFrame]:
    steps = _with_numbered_names(steps)
    _, none = next(steps)
    held, held_frame = none.records, none.frame(enums=True)
    for now, forecasts in steps:
        new, frame = forecasts.records, pl.concat([held_frame, forecasts.frame(enums=True)])
        actual, waits = _actuals(held, new, len(forecasts.names), now)
        first = int(waits.argmax()) if waits.any() else len(waits)
        most = _with_actual(frame[:first], actual[:first])  # without a copy
        idle_core.acquire()
        yield most
        if not (last := waits[first:]).all():
            yield _with_actual(frame[first:].filter(~last), actual[first:][~last])
        held_frame = frame[first:].filter(last).rechunk()
        held = np.concatenate([held[waits[: len(held)]], new[waits[len(held) :]]], dtype=new.dtype)
    yield _with_actual(held_frame, np.full(len(held), np.nan))


def _with_numbered_names(steps: Iterator[_Step]) -> Iterator[_Step]:
    """Categories are gathered and written faster than text."""
    kind, names, numbered = categories(), None, pl.DataFrame()
    for now, forecasts in steps:
        if forecasts.names is not names:
            names, numbered = forecasts.names, forecasts.names.cast(kind)
        yield now, replace(forecasts, names=numbered)


def _with_actual(frame: pl.DataFrame, actual: Floats) -> pl.DataFrame:
    column = pl.Series("actual", actual, nan_to_null=True)
    return frame.clone().insert_column(frame.get_column_index("upper") + 1, column)


@allocating
def _actuals(held: Records, new: Records, count: int, now: int) -> tuple[Floats, Bools]:
    """For the held forecasts, then the new: the sample at each one's time, or if one may come."""
    actual, waits = np.empty(len(held) + len(new)), np.empty(len(held) + len(new), np.bool_)
    latest, times = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for row in range(len(actual)):
        record = held[row] if row < len(held) else new[row - len(held)]
        number = record.series
        if latest[number] and times[number] == record.time - record.step:
            actual[latest[number] - 1], waits[latest[number] - 1] = record.observed, False
        # A sample for a slot can come until half a step after it.
        actual[row], waits[row] = np.nan, 2 * (now - record.time) <= record.step
        latest[number], times[number] = row + 1, record.time
    return actual, waits
