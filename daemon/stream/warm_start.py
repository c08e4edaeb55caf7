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
from gafcast.models.runtime.arrays import Ints
from gafcast.models.runtime.stage import Stage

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
    def __init__(self, settings: StreamSettings) -> None:
        trace = read_history(settings)
        for note in trace.notes:
            log.info("History: %s", note)
        log.info("Learning from %s samples of history.", f"{trace.size:,}")
        # `online` holds all that is learned; a trained model would only be slow.
        self._engine = engine = Engine(settings)
        numbers = engine.admit(trace.keys)
        for batch in trace.batches():
            engine.step(batch._replace(series=numbers[batch.series]))
        self._incidents: dict[SeriesKey, list[dict[str, dict[str, str]]]] = {}
        for incident in engine._incidents.dump():
            if (event := incident["event"])["kind"] in ("outage", "drop", "surge"):
                self._incidents.setdefault((event["station"], event["kpi"]), []).append(incident)
        self._span = settings.window * milliseconds(settings.step)
        self._matched = self._stale = self._unmatched = self._reported = 0
        self._stranger: SeriesKey | None = None

    def warm(self, engine: Engine, series: Ints, times: Sequence[int]) -> list[Event]:
        """Before a step. Returns the incidents that the new series bring with them."""
        rows = np.flatnonzero(series >= 0)
        rows = rows[engine.view.deliveries["step"][series[rows]] == 0]
        new, firsts = np.unique(series[rows], return_index=True)
        if not len(new):
            return []
        keys = [engine.view.key(number) for number in new.tolist()]
        sources = np.array([self._engine.view.numbers.get(key, -1) for key in keys])
        known = sources >= 0
        left: list[Stage] = [engine._silence]  # the time since the trace ended is no silence
        if (
            engine.view.model.digest != self._engine.view.model.digest
        ):  # and `online`'s attributions are no baseline for a network's
            left += [engine._pipeline.correlation, engine._pipeline.shifts, engine._pipeline.drift]
        for name, stage in engine._stages.items():
            if stage not in left:
                for part, array in stage.arrays().items():
                    array[new[known]] = self._engine._stages[name].arrays()[part][sources[known]]
        engine.view.latest["series"][new] = new
        gaps = np.array(times)[rows[firsts]] - engine.view.newest[new]
        stale = known & (gaps >= self._span + engine.default_step // 2)  # the window restarts
        self._matched += int((known & ~stale).sum())
        self._stale += int(stale.sum())
        self._unmatched += int((~known).sum())
        if not known.all():
            self._stranger = keys[int(known.argmin())]
        return self._inherit(engine, keys)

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
                recorded = " ".join(self._engine.view.key(0))
                why += f" It has no {' '.join(self._stranger)!r}; it has, say, {recorded!r}."
            level = logging.INFO if self._matched and not self._stale else logging.WARNING
            log.log(level, "History matched %d of %d live series.%s", self._matched, seen, why)

    def _inherit(self, engine: Engine, keys: list[SeriesKey]) -> list[Event]:
        incidents = [incident for key in keys for incident in self._incidents.get(key, ())]
        if not incidents:
            return []
        engine._incidents.restore(engine._incidents.dump() + incidents)
        ids = {incident["event"]["id"] for incident in incidents}
        active = engine.view.incidents()
        return [replace(event, state="open") for event in active if event.id in ids]
