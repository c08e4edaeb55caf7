"""The engine for samples that a program hands over as they come."""

import warnings
from collections import Counter
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.api.pushed import Pushed, PushReader
from gafcast.daemon.api.results import Collected, Frame, Library, check_library, in_library
from gafcast.daemon.engine.engine import DEFAULT_STEP
from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces.reading.steps import shown_step
from gafcast.daemon.inputs.traces.tables.frames import is_pandas
from gafcast.daemon.playback.runner import Runner
from gafcast.daemon.settings.replay import PlaybackSettings

_ROUTINE = {"missing", "duplicate", "outside_period"}  # no sign that anything is set up wrongly


class Results(NamedTuple):
    forecasts: Frame
    events: Frame
    problems: Frame


class Stream:
    """What `gafcast run` does, without Kafka. It takes the options of `replay`, as keywords.

    Without `step`, it is the one that the first push shows, or else 3 minutes. Results come in
    the library that `frames` names: by default pandas for pandas, and polars for anything else.
    """

    def __init__(self, *, frames: Library | None = None, **options: Any) -> None:
        check_library(frames)
        self._settings, self._library = PlaybackSettings.of(**options), frames
        self._reader, self._collected = PushReader(self._settings), Collected()
        self._unread: Counter[str] = Counter()
        self._warned = set(_ROUTINE)
        self._start(self._settings.step or timedelta(milliseconds=DEFAULT_STEP))

    @property
    def rejected(self) -> dict[str, int]:
        """The values left out so far, by reason."""
        return dict(self._unread + self._runner.rejected())

    def push(self, samples: Any) -> Results:
        """Take a data frame, or messages: dictionaries, text, bytes or a Kafka consumer's records.

        One bad sample raises nothing. It is counted in `rejected`, and each reason warns once.
        """
        pushed = self._reader.read(samples)
        if not self._settings.step and not len(self._runner.shard.engine.view):
            self._take_step_from(pushed)
        self._unread += pushed.rejected
        series = self._runner.admit(pushed.keys, counters=pushed.counters)
        output = self._runner.step(pushed.samples._replace(series=series[pushed.samples.series]))
        for reason in sorted(self.rejected.keys() - self._warned):
            example = f", such as {pushed.examples[reason]}" if reason in pushed.examples else ""
            warnings.warn(f"gafcast left out samples as {reason}{example}", stacklevel=2)
            self._warned.add(reason)
        library = self._library or ("pandas" if is_pandas(samples) else "polars")
        tables = output.forecasts.frame(), *self._collected.take()
        return Results(*(in_library(table, library) for table in tables))

    def explain(self, station: str, kpi: str = "value") -> Explanation | None:
        """A series' latest forecast in full, or None if it has had none."""
        engine = self._runner.shard.engine
        series = engine.view.numbers.get((station, kpi))
        return None if series is None else engine.explain(series)

    def _start(self, step: timedelta) -> None:
        settings = self._settings.model_copy(update={"step": step})
        self._runner = Runner(start_engine(settings, settings.timezone), [self._collected])

    def _take_step_from(self, pushed: Pushed) -> None:
        series, time, _ = pushed.samples.take(~np.isnan(pushed.samples.value))
        step = shown_step(series, time)
        if step and step != self._runner.shard.engine.default_step:
            self._start(timedelta(milliseconds=step))
