"""`--history`: a series that first appears live takes over what a recorded trace has taught.

Only the producer knows a station's partition. So the trace goes through an engine of its own, and
each series' state is copied to wherever it turns up.
"""

import logging
from collections.abc import Sequence
from statistics import mode

import numpy as np
from msgspec.structs import replace

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.traces import Trace, read_trace
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.models.model import Model

log = logging.getLogger(__name__)


def read_history(settings: StreamSettings) -> Trace:
    """The series that come at the daemon's step."""
    trace = _read(settings.model_copy(update={"step": None}))
    step = milliseconds(settings.step)
    fitting = trace.steps == step
    if not fitting.any():
        seen = spell(mode(trace.steps.tolist()))
        raise InputError(f"--history has a step of {seen}, but --step is {spell(step)}.")
    if fitting.all():
        return trace
    trace.notes.append(f"left out {np.sum(~fitting):,} series whose step is not {spell(step)}")
    return trace.select(key for key, fits in zip(trace.keys, fitting, strict=True) if fits)


def _read(settings: StreamSettings) -> Trace:
    """The field options may describe the messages alone, and the files then read without them."""
    try:
        return read_trace(settings.history_files, settings)
    except InputError as error:
        unnamed = {"time_field": None, "station_field": (), "value_field": (), "kpi_field": None}
        if (plain := settings.model_copy(update=unnamed)) == settings:
            raise
        try:
            return read_trace(settings.history_files, plain)
        except InputError:
            raise error from None


class WarmStart:
    def __init__(self, settings: StreamSettings, model: Model) -> None:
        trace = read_history(settings)
        for note in trace.notes:
            log.info("History: %s", note)
        log.info("Learning from %s samples of history.", f"{trace.size:,}")
        # `online` holds all that is learned; a trained model would only be slow.
        self.engine = engine = Engine(settings)
        engine.max_series = len(trace.keys) * (1 + len(settings.derive))
        numbers = engine.admit(trace.keys)
        engine.declare_counters(numbers[[key in trace.counters for key in trace.keys]])
        for batch in trace.batches():
            engine.step(batch._replace(series=numbers[batch.series]))
        engine.reset_silence(numbers)  # the time since the trace ended is no silence
        engine.use(model)
        self._span = settings.window * milliseconds(settings.step)
        self._matched = self._stale = self._unmatched = self._reported = 0
        self._stranger: SeriesKey | None = None

    def warm(self, engine: Engine, keys: Sequence[SeriesKey], times: Sequence[int]) -> list[Event]:
        """Admit the keys that are new, and return the incidents that they bring with them."""
        firsts: dict[SeriesKey, int] = {}
        for key, time in zip(keys, times, strict=True):
            if key not in engine.view.numbers:
                firsts.setdefault(key, time)
        if not firsts:
            return []
        for key, time in list(firsts.items()):
            for other in self.engine.related([key]):
                if other not in engine.view.numbers:
                    firsts.setdefault(other, time)
        new = list(firsts)
        ours = engine.admit(new)
        theirs = np.array([self.engine.view.numbers.get(key, -1) for key in new])
        known, unknown = (ours >= 0) & (theirs >= 0), (ours >= 0) & (theirs < 0)
        incidents = engine.copy(self.engine, theirs[known], ours[known])
        gaps = np.array(list(firsts.values()))[known] - engine.view.newest[ours[known]]
        stale = gaps >= self._span + engine.default_step // 2  # the window restarts
        self._matched += int((~stale).sum())
        self._stale += int(stale.sum())
        self._unmatched += int(unknown.sum())
        if unknown.any():
            self._stranger = new[int(unknown.argmax())]
        return [replace(event, state="open") for event in incidents]

    def report(self) -> None:
        """Logs how many live series have matched, if that has changed."""
        seen = self._matched + self._stale + self._unmatched
        if seen != self._reported:
            self._reported, why = seen, ""
            if self._stale:
                why += (
                    f" It is too old to fill the windows of {self._stale} more: it ends over "
                    f"{spell(self._span)} before their first samples."
                )
            if self._stranger:
                recorded = " ".join(self.engine.view.key(0))
                why += f" It has no {' '.join(self._stranger)!r}; it has, say, {recorded!r}."
            level = logging.INFO if self._matched and not self._stale else logging.WARNING
            log.log(level, "History matched %d of %d live series.%s", self._matched, seen, why)
