"""One series behind river's interface for forecasters."""

import math
from array import array
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
from river import time_series

from gafcast import InputError
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine import served_model
from gafcast.daemon.engine.engine import DEFAULT_STEP, Engine
from gafcast.daemon.engine.pipeline import Learned
from gafcast.daemon.engine.samples import Samples, as_time
from gafcast.daemon.inputs.parse.values import LEAST_COUNT, UnreadableError, read_time
from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces.reading.steps import shown_step
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.replay import PlaybackSettings

KEPT = 100_000  # latest samples, at least, to learn a longer horizon from: 7 months at 3 minutes
BLOCK = 2000  # samples that are learned at once, if no forecast is asked for
YOUNG = 50  # samples; while there are no more, each may still correct the step

_DEFAULTS = {"kind": "value=volume"}  # river expects y itself, not a rising series' increases


class Forecaster(time_series.base.Forecaster[Mapping[Any, Any]]):
    """gafcast's forecasts for one series. The options are those of `replay`, as keywords.

    A sample's time is `x["time"]`, unless that only counts the samples; `time_field` names another
    key. Otherwise samples are one `step` apart. Other features are not used.
    """

    def __init__(self, horizon: int = 1, **options: Any) -> None:
        self.horizon, self.options = horizon, options
        self._settings = PlaybackSettings.of(horizon=horizon, **options)
        self._time_field, self._zone = self._settings.time_field or "time", self._settings.zone
        self._step = milliseconds(self._settings.step) if self._settings.step else DEFAULT_STEP
        self._times, self._values = array("q"), array("d")
        self._one = _samples([0], [0.0])  # used again and again, which saves a twentieth
        self._start(horizon)

    def learn_one(self, y: float | None, x: Mapping[Any, Any] | None = None) -> None:
        """None or NaN is a gap."""
        try:
            value = math.nan if y is None else float(y)
        except (TypeError, ValueError, OverflowError):
            if str(y) != "<NA>":  # pandas' gap, which is no float
                raise InputError(f"y is {y!r:.60}, and not a number") from None
            value = math.nan
        when, times = x.get(self._time_field) if x else None, self._times
        if when is None or (isinstance(when, Real) and when < LEAST_COUNT):
            times.append(times[-1] + self._step if times else 0)
        else:
            times.append(self._read_time(when))
        self._values.append(value)
        if len(times) - self._learned >= BLOCK:
            self._catch_up()

    def forecast(self, horizon: int, xs: Sequence[Any] | None = None) -> list[float]:
        """For the steps after the latest sample. Until there is one they are 0, as in river."""
        if horizon > self._horizon:
            self._start(horizon)
        self._catch_up()
        if self._latest is None or horizon < 1:
            return [0.0] * horizon
        path: list[float] = self._latest.prediction.paths[-1].tolist()
        if not math.isfinite(self._values[-1]):  # the path began before the gap
            missed = (self._times[-1] - int(self._latest.inputs.rows["time"][-1])) // self._step
            path = path[max(missed, 0) :] + [path[-1]] * horizon
        return path[:horizon]

    def explain(self) -> Explanation | None:
        """The latest t+1 forecast, with each sample's SHAP value. None until there is one."""
        self._catch_up()
        if self._latest is None:
            return None
        inputs = self._latest.inputs
        last = np.array([len(inputs.rows) - 1])
        return served_model.explain(self._engine.view.model, inputs.only(last))

    def _read_time(self, when: Any) -> int:
        if isinstance(when, datetime) and when == when:  # pandas' NaT passes for one
            return as_time(when if when.tzinfo else when.replace(tzinfo=self._zone))
        try:
            return read_time(str(when), self._zone, 0, self._settings.date_order)
        except UnreadableError as error:
            raise InputError(f"x[{self._time_field!r}] is {when!r:.60}: {error.detail}") from None

    def _start(self, horizon: int) -> None:
        """A new engine, which has all the kept samples yet to learn."""
        step = timedelta(milliseconds=self._step)
        settings = PlaybackSettings.of(
            **_DEFAULTS | self.options | {"horizon": horizon, "step": step}
        )
        self._engine: Engine = start_engine(settings, settings.timezone)
        self._engine.admit([("series", "value")])
        self._horizon, self._learned = horizon, 0
        self._latest: Learned | None = None

    def _catch_up(self) -> None:
        times, values = self._times, self._values
        if self._learned < min(len(times), YOUNG) and not self._settings.step:
            step = shown_step(np.zeros(len(times), np.int32), np.array(times), sure=False)
            if step and step != self._step:
                self._step = step
                self._start(self._horizon)
        while (start := self._learned) < len(times):
            self._learned = end = min(start + BLOCK, len(times))
            if end - start == 1:
                samples = self._one
                samples.time[0], samples.value[0] = times[start], values[start]
            else:
                samples = _samples(times[start:end], values[start:end])
            self._latest = self._engine.learn(samples) or self._latest
        if len(times) > 2 * KEPT:
            del times[:-KEPT], values[:-KEPT]
            self._learned = KEPT


def _samples(times: Sequence[int], values: Sequence[float]) -> Samples:
    return Samples(np.zeros(len(times), np.int32), np.array(times, np.int64), np.array(values))
