"""The engine: every command's samples go through `Engine.step`.

No stage feeds an earlier one, and each keeps its series apart. Results therefore depend neither on
how the stream is cut into batches nor on which other series are present. Only silence, eviction
and the fleet's figures look across series.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.changes import OUTAGE, SuddenChanges
from gafcast.analyzer.correlation import Correlation
from gafcast.analyzer.diagnosis import Diagnosis
from gafcast.analyzer.drift import Drift
from gafcast.analyzer.explanation import Explanation
from gafcast.analyzer.fleet import FleetDrift
from gafcast.analyzer.notices import Reason
from gafcast.analyzer.reactions import Reactions, marks_of
from gafcast.analyzer.risk import Risk
from gafcast.analyzer.shift import Shifts
from gafcast.analyzer.silence import Silence
from gafcast.daemon.engine.forecaster import Forecaster
from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.grid import Grid
from gafcast.daemon.engine.incidents import Event, Incidents
from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.remarks import Remarked, on_block, on_drift
from gafcast.daemon.engine.rota import Rota
from gafcast.daemon.engine.samples import Fate, Samples, SeriesKey
from gafcast.daemon.engine.scorecard import FORECAST, Scorecard
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.arrays import Floats, Ints, Records
from gafcast.models.guard import Guard
from gafcast.models.intervals import Intervals
from gafcast.models.stage import MINUTE, Stage

if TYPE_CHECKING:
    from gafcast.models.trained import TrainedModel

DEFAULT_STEP = 3 * MINUTE
BLOCK_VALUES = 600_000  # rows × window in a block: its attributions then stay in the CPU's cache


@dataclass(frozen=True, slots=True)
class Output:
    fates: NDArray[np.uint8]  # a `Fate` for each sample
    forecasts: Forecasts
    events: list[Event]  # by time
    evidence: dict[str, Explanation]  # by id, for the incidents that a sample opened


@dataclass(slots=True)
class _Batch:
    """What the blocks of one batch fill in. Each array has a row for each sample."""

    fates: NDArray[np.uint8]
    records: Records
    paths: Floats
    quantiles: Floats
    events: list[Event] = field(default_factory=list)
    evidence: dict[str, Explanation] = field(default_factory=dict)


class Engine:
    """Not thread-safe. With `settings.step` set, a series at another cadence is rejected."""

    def __init__(self, settings: EngineSettings, model: "TrainedModel | None" = None) -> None:
        self.settings = settings
        self.registry = Registry()
        self.incidents = Incidents()
        self.grid = Grid(settings.window, enforce_step=settings.step is not None)
        self.changes = SuddenChanges(settings.warnings_per_week)
        self.guard = Guard(settings.window)
        self.forecaster = Forecaster(None, settings.horizon, settings.quantiles)
        self.rota = Rota(settings.explain_every)
        self.correlation = Correlation(settings.window)
        self.risk = Risk(settings.error_risk)
        self.intervals = Intervals(settings.quantiles)
        self.diagnosis = Diagnosis()
        self.reactions = Reactions()
        self.shifts = Shifts(settings.explain_every)
        self.drift = Drift(settings.window, settings.explain_every)
        self.fleet = FleetDrift()
        self.scorecard = Scorecard()
        self.silence = Silence()
        self._step = milliseconds(settings.step) if settings.step else DEFAULT_STEP
        self.use(model)

    @property
    def stages(self) -> dict[str, Stage]:
        """By the names that their arrays have in snapshots."""
        return {
            "grid": self.grid,
            "changes": self.changes,
            "guard": self.guard,
            "online": self.forecaster.online,
            "rota": self.rota,
            "correlation": self.correlation,
            "risk": self.risk,
            "intervals": self.intervals,
            "diagnosis": self.diagnosis,
            "reactions": self.reactions,
            "shifts": self.shifts,
            "drift": self.drift,
            "scorecard": self.scorecard,
            "silence": self.silence,
        }

    def step(self, samples: Samples) -> Output:
        """Take a batch of any size, from one sample up."""
        count, settings = len(samples.series), self.settings
        batch = _Batch(
            np.full(count, Fate.TOO_MANY_SERIES, np.uint8),
            np.empty(count, FORECAST),
            np.empty((count, settings.horizon)),
            np.empty((count, len(settings.quantiles))),
        )
        admitted = np.flatnonzero(samples.series >= 0)
        series = samples.series[admitted]

        # A series' samples side by side share their windows, and find its state in the cache.
        small = series.astype(np.uint16) if len(self.registry.keys) <= 2**16 else series
        order = admitted[np.argsort(small, kind="stable")]  # a radix sort, for 16 bits
        size = BLOCK_VALUES // settings.window
        for start in range(0, len(order), size):
            places = order[start : start + size]
            self._step_block(samples.take(places), places, batch)

        steps = self.grid.series["step"][series]
        for notice in self.silence.update(series, samples.time[admitted], steps):
            if notice.state == "close" or not self.grid.off_step(notice.series):
                self._record(Remarked(notice, [], {}), self.registry[notice.series], None, batch)
        for kpi, notice in self.fleet.update(self.silence.clock):
            self._record(on_drift(notice), (FLEET, kpi), None, batch)
        batch.events += self.incidents.review(self._now_of)
        batch.events.sort(key=lambda event: (event.time, event.station, event.kpi))
        return Output(batch.fates, self._forecasts(batch), batch.events, batch.evidence)

    def _step_block(self, samples: Samples, places: Ints, batch: _Batch) -> None:
        """The whole system, stage by stage."""
        fates, rows, windows = self.grid.place(samples)
        batch.fates[places] = fates
        places = places[fates == Fate.NEW]

        changes = self.changes.update(rows)
        normal = changes.disturbed != OUTAGE
        trusted = self.guard.update(rows, windows, normal)

        prediction = self.forecaster.forecast(rows, trusted, normal)
        forecasts = np.ascontiguousarray(prediction.paths[:, 0])

        due = self.rota.due(rows, prediction.ready, changes.notices)
        attributions = self.forecaster.attribute(prediction, trusted, due)
        readings = self.correlation.update(rows, windows, due, attributions)

        risks = self.risk.update(rows, trusted.views, forecasts, readings, normal)
        bounds = self.intervals.update(rows, trusted.views, forecasts, risks, normal)
        if prediction.quantiles is not None:
            bounds.quantiles[prediction.ready] = prediction.quantiles

        verdicts = self.diagnosis.update(rows, forecasts, readings)
        marks = marks_of(changes.notices)
        reactions = self.reactions.update(rows, forecasts, readings, verdicts, marks)
        shifts = self.shifts.update(rows, readings)
        drifts = self.drift.update(rows, readings, changes)
        self.fleet.add(drifts.reviews, self.registry.keys)

        self.scorecard.update(
            rows, forecasts, bounds, readings, drifts.scores, places, batch.records
        )
        batch.paths[places], batch.quantiles[places] = prediction.paths, bounds.quantiles
        for told in on_block(changes.notices, reactions, shifts, drifts.notices, readings):
            notice, explanation, at = told.notice, None, told.notice.row
            if at is not None and notice.state != "close":
                row, outlooks = rows[at], prediction.outlooks
                explanation = self.forecaster.explain(row, windows.one(at), trusted, outlooks, at)
            self._record(told, self.registry[notice.series], explanation, batch)

    def admit(self, keys: Sequence[SeriesKey], steps: Ints | None = None) -> NDArray[np.int32]:
        """Each key's series number, for `Samples`: -1 past `max_series`. Keys may repeat."""
        numbers = self.registry.numbers
        series = np.array([numbers.get(key, -1) for key in keys], np.int32)
        new = []
        for at in np.flatnonzero(series < 0).tolist():
            if keys[at] not in numbers and len(numbers) < self.settings.max_series:
                if self.forecaster.model and steps is not None:
                    self.forecaster.model.check_fits(step=int(steps[at]))
                self.registry.add(keys[at])
                new.append(at)
            series[at] = numbers.get(keys[at], -1)
        if new:
            needed, capacity = len(self.registry.keys), len(self.grid.series)
            for stage in self.stages.values() if needed > capacity else ():
                stage.grow(max(needed, capacity + capacity // 2))
            self.grid.series["step"][series[new]] = self._step if steps is None else steps[new]
            self._configure(series[new])
        return series

    def retire(self, series: Ints, reason: Reason) -> list[Event]:
        """Close these series' incidents, and drop their state."""
        events = []
        for number in series.tolist():
            events += self.incidents.close_series(self.registry[number], reason, self.silence.clock)
            self.registry.remove(number)
        for stage in self.stages.values():
            stage.forget(series)
        for kpi in self.fleet.keep(kpi for _, kpi in self.registry.numbers):
            events += self.incidents.close_series((FLEET, kpi), reason, self.silence.clock)
        return events

    def use(self, model: "TrainedModel | None") -> None:
        """Forecast with another model from now on, keeping every window. None is `online`."""
        if model:
            model.check_fits(self.settings.window, self._step if self.settings.step else None)
        previous, self.forecaster.model = self._model_digest, model
        if self._model_digest != previous:
            self._restart_baselines()

    def explain(self, series: int) -> Explanation | None:
        """A series' latest forecast, or None if it has had no sample with a value."""
        latest = self.scorecard.latest[series]
        if latest["filled"] == 0:
            return None
        row = {
            "time": latest["time"] - latest["step"],
            "step": latest["step"],
            "filled": latest["filled"],
        }
        chosen = np.array([series])
        trusted, outlooks = self.guard.latest(chosen), self.forecaster.online.outlooks[chosen]
        return self.forecaster.explain(row, self.grid.windows[series].copy(), trusted, outlooks, 0)

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The whole state, as JSON and as views of the live arrays."""
        facts = {
            "keys": self.registry.keys,
            "incidents": self.incidents.dump(),
            "silence": self.silence.scalars(),
            "fleet": self.fleet.dump(),
            "model": self._model_digest,
        }
        arrays = {
            f"{name}.{part}": array[: len(self.registry.keys)]
            for name, stage in self.stages.items()
            for part, array in stage.arrays().items()
        }
        return facts, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Take over what `dump` gave, without copying. ValueError if its layout is another."""
        for name, stage in self.stages.items():
            for part, own in stage.arrays().items():
                array = arrays.get(f"{name}.{part}")
                shape = len(facts["keys"]), *own.shape[1:]
                if array is None or array.dtype != own.dtype or array.shape != shape:
                    raise ValueError(f"its {name}.{part} does not fit this engine")
                setattr(stage, part, array.view(own.dtype))
        self.registry = Registry([key and (key[0], key[1]) for key in facts["keys"]])
        self.incidents.restore(facts["incidents"])
        self.silence.restore_scalars(facts["silence"])
        self.fleet.restore(facts["fleet"])
        self._configure(np.fromiter(self.registry.numbers.values(), np.int32))
        if facts["model"] != self._model_digest:
            self._restart_baselines()

    @property
    def _model_digest(self) -> str | None:
        return self.forecaster.model.digest if self.forecaster.model else None

    def _restart_baselines(self) -> None:
        """Another model's attributions are neither a shift nor a drift."""
        self.correlation.forget(np.arange(len(self.registry.keys)))
        for watcher in (self.shifts, self.drift, self.fleet):
            watcher.restart()

    def _configure(self, series: Ints) -> None:
        keys = [self.registry[number] for number in series.tolist()]
        bad = np.array([self.settings.bad_direction(kpi) for _, kpi in keys], np.str_)
        self.changes.configure(series, bad != "high", bad != "low")
        self.rota.enrol(series, [zlib.crc32("/".join(key).encode()) for key in keys])

    def _record(
        self, told: Remarked, key: SeriesKey, explanation: Explanation | None, batch: _Batch
    ) -> None:
        event = self.incidents.record(told.notice, key, explanation, told.remarks, told.details)
        if event is not None:
            batch.events.append(event)
            if explanation is not None and event.state == "open":
                batch.evidence[event.id] = explanation

    def _now_of(self, key: SeriesKey) -> int:
        series = self.registry.numbers.get(key)
        if series is None or self.silence.silent(np.array([series]))[0]:
            return self.silence.clock
        return int(self.grid.series["newest"][series])

    def _forecasts(self, batch: _Batch) -> Forecasts:
        new = batch.fates == Fate.NEW
        kept = slice(None) if new.all() else new
        return Forecasts(
            batch.records[kept],
            batch.paths[kept],
            batch.quantiles[kept],
            self.settings.quantiles,
            self.registry.names(),
            self.forecaster.name,
            self.settings.window,
        )
