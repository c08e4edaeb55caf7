"""The engine: batches of samples in, forecasts and events out.

Each series goes through the `Pipeline` on its own. What looks across series is here: their names,
silence, the sums for the fleet's drift, and the open incidents.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from sys import intern, maxsize
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.drift import REVIEW
from gafcast.analyzer.detect.drift.fleet import FleetDrift, Share
from gafcast.analyzer.detect.notices import Reason
from gafcast.analyzer.detect.silence import Silence
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine import served_model
from gafcast.daemon.engine.batch import Batch, Map, Outcome
from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.incidents import Event, Incidents
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.engine.pipeline import Learned, Pipeline, Results
from gafcast.daemon.engine.ratios import Ratios
from gafcast.daemon.engine.recorder import EventRecorder
from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus, SeriesKey
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.calendar import zone_named
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Ints, Records, stable_order
from gafcast.models.runtime.durations import MINUTE
from gafcast.models.runtime.stage import Stage

DEFAULT_STEP = 3 * MINUTE
# Rows × window in a block, about: few calls from Python, yet all in cache.
BLOCK_VALUES = 400_000


@dataclass(frozen=True, slots=True)
class Output:
    statuses: NDArray[np.uint8]  # a `SampleStatus` for each sample
    forecasts: Forecasts
    events: list[Event]  # by time
    evidence: dict[str, Explanation]  # by id, for the incidents that a sample opened
    late: Ints  # the samples that filled a gap, except counters', whose readings are no increases
    drift: Sequence[Share] = ()  # for the network stage


class Engine:
    """Not thread-safe. With `settings.step` set, a series at another cadence is rejected."""

    def __init__(
        self, settings: EngineSettings, model: Model | None = None, guarded: bool = True
    ) -> None:
        """Unless `guarded`, models read glitches as they came. The default model is `online`."""
        self.settings = settings
        self.max_series = settings.max_series or maxsize  # its host may set it by memory
        self._registry = Registry()
        self._ratios = Ratios(settings.ratios, self._registry)
        self._silence = Silence()
        self._fleet = FleetDrift()
        self._incidents = Incidents()
        self._pipeline = Pipeline(settings, guarded)
        self._recorder = EventRecorder(
            self._registry, self._ratios, self._pipeline.grid, self._silence, self._incidents
        )
        self.view = EngineView(self._registry, self._pipeline, self._silence, self._incidents)
        self.default_step = milliseconds(settings.step) if settings.step else DEFAULT_STEP
        self.use(model or served_model.STAND_IN)

    @property
    def _stages(self) -> dict[str, Stage]:
        return self._pipeline.stages | {"silence": self._silence}

    def step(
        self,
        samples: Samples,
        spread: Map = map,
        block: int = BLOCK_VALUES,
        arrivals: Arrivals | None = None,
    ) -> Output:
        """Take a batch of any size. A thread pool's `map` spreads its series over cores."""
        self._incidents.schedule.make_room(len(self._pipeline.grid.series))
        size = block // self.settings.window
        outcome = Batch(self._pipeline, self._muted, samples, arrivals).run(spread, size)
        late = np.flatnonzero(outcome.statuses == SampleStatus.LATE)
        late = late[~self._pipeline.kinds.are_counters(samples.series[late])]
        if self._ratios.names:
            outcome = self._with_ratios(samples, late, outcome, spread, size)
        events, evidence = self._recorder.record(outcome)

        reviews = [np.zeros(0, REVIEW), *(found.reviews for found in outcome.findings)]
        drift = self._fleet.add(np.concatenate(reviews, dtype=REVIEW), self._registry.keys)
        if drift:
            self._fleet.expire(self._silence.clock)

        forecasts = self._forecasts(outcome.results)
        return Output(outcome.statuses, forecasts, events, evidence, late, drift)

    def learn(self, samples: Samples) -> Learned | None:
        """In place of `step`, for one series' forecasts alone: no intervals, and no events.

        They are the same forecasts, for a fraction of the fixed cost. The last row is the latest.
        """
        learned = None
        self._incidents.schedule.make_room(self.view.capacity)
        for block in self._pipeline.intake.blocks(samples):
            learned = self._pipeline.learn(block, self._muted)
            if not block.usual:
                self._pipeline.grid.judged(block.rows["series"][block.origins["judge_late"]])
        return learned

    def admit(self, keys: Sequence[SeriesKey], steps: Ints | None = None) -> NDArray[np.int32]:
        """Each key's series number, for `Samples`: -1 past `max_series`. Keys may repeat."""
        numbers = self._registry.numbers
        series = np.array([numbers.get(key, -1) for key in keys], np.int32)
        new = []
        for at in np.flatnonzero(series < 0).tolist():
            if keys[at] not in numbers and len(numbers) < self.max_series:
                if steps is not None:
                    for model in self.view.models:
                        model.check_fits(step=int(steps[at]))
                self._registry.add(keys[at])
                new.append(at)
            series[at] = numbers.get(keys[at], -1)
        if new:
            needed, capacity = len(self._registry.keys), len(self._pipeline.grid.series)
            for stage in self._stages.values() if needed > capacity else ():
                stage.grow(max(needed, capacity + capacity // 2))
            self._pipeline.grid.series["step"][series[new]] = (
                self.default_step if steps is None else steps[new]
            )
            self._configure(series[new])
        return series

    def declare_counters(self, series: Ints) -> None:
        """Their feed says that they are cumulative. Only `--kind` overrides that."""
        self._pipeline.kinds.declare_cumulative(series[series >= 0])

    def retire(self, series: Ints, reason: Reason) -> list[Event]:
        """Close these series' incidents, and drop their state."""
        events = []
        for number in series.tolist():
            events += self._incidents.close_series(
                self._registry[number], reason, self._silence.clock
            )
            self._ratios.forget(self._registry[number])
            self._registry.remove(number)
        for stage in self._stages.values():
            stage.forget(series)
        self._fleet.keep(kpi for _, kpi in self._registry.numbers)
        return events

    def use(self, model: Model) -> None:
        """Forecast with another model from now on, keeping every window."""
        model.check_fits(self.settings.window, self.default_step if self.settings.step else None)
        previous, self._pipeline.model = self._pipeline.model, model
        if model.digest != previous.digest:
            self._restart_baselines()

    def use_shadow(self, model: Model) -> None:
        """The model that `settings.shadow` names. The comparison starts anew if either changes."""
        model.check_fits(self.settings.window, self.default_step if self.settings.step else None)
        self._pipeline.shadow.model = model

    def mute(self, windows: Sequence[MaintenanceWindow]) -> None:
        """Replace the maintenance windows. The next step applies them."""
        self._incidents.mute(windows)

    def use_inventory(self, inventory: Inventory) -> None:
        """Replace the stations' labels. Events carry them from now on, and `timezone` applies."""
        self._incidents.inventory = inventory
        self._set_zones(np.fromiter(self._registry.numbers.values(), np.int32))

    def explain_every(self, steps: int) -> None:
        """From now on, in place of the setting."""
        self._pipeline.explain_schedule.every = steps

    def hand_over_fleet(self) -> tuple[Any, Any] | None:
        """After an upgrade from format 1: the fleet's past and its incidents, to judge no more."""
        learned, incidents = self._fleet.hand_over(), Incidents()
        keys = [(FLEET, kpi) for kpi in learned]
        incidents.copy(self._incidents, keys)
        for key in keys:
            self._incidents.discard(key, "drift")
        return (learned, incidents.dump()) if learned else None

    def explain(self, series: int, model: Model | None = None) -> Explanation | None:
        """A series' latest forecast, or another model's. None if it has had no value yet."""
        if self.view.latest["filled"][series] == 0:
            return None
        return served_model.explain(model or self.view.model, self.view.inputs(np.array([series])))

    def copy(self, source: "Engine", theirs: Ints, ours: Ints) -> list[Event]:
        """Give admitted series all that another engine, with the same model, knows of its own.

        The open incidents of those with the same names come too. Returns their latest events.
        """
        for name, stage in self._stages.items():
            for part, array in stage.arrays().items():
                other = source._stages[name].arrays()[part]
                if other.shape[1:] == array.shape[1:]:  # or else it forecasts other leads
                    array[ours] = other[theirs]
        self._pipeline.scorecard.latest["series"][ours] = ours
        self._configure(ours)
        keys = list(map(self.view.key, ours.tolist()))
        self._ratios.copy(source._ratios, keys)
        return self._incidents.copy(source._incidents, keys)

    def related(self, keys: Iterable[SeriesKey]) -> list[SeriesKey]:
        """Its series that share a ratio with any of these, and so should be copied with them."""
        found = dict.fromkeys(other for key in keys for other in self._ratios.related(key))
        return [key for key in found if key in self._registry.numbers]

    def reset_silence(self, series: Ints) -> None:
        """Forget how these series have been arriving, and any `silent` incident, with no event."""
        self._silence.forget(series)
        self._silence.configure(series, [self._registry[one][0] for one in series.tolist()])
        for number in series.tolist():
            self._incidents.discard(self._registry[number], "silent")

    def without_samples(self, events: list[Event]) -> tuple[Samples, Output]:
        """A step that never ran, to show observers events that were held back."""
        samples = Samples(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))
        forecasts = self._forecasts(self._pipeline.room(0))
        return samples, Output(np.zeros(0, np.uint8), forecasts, events, {}, np.zeros(0, np.intp))

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The whole state, as JSON and as views of the live arrays."""
        facts = {
            "keys": self._registry.keys,
            "incidents": self._incidents.dump(),
            "ratios": self._ratios.dump(),
            "silence": self._silence.scalars(),
            "fleet": self._fleet.dump(),
            "model": self._pipeline.model.digest,
        }
        arrays = {
            f"{name}.{part}": array[: len(self._registry.keys)]
            for name, stage in self._stages.items()
            for part, array in stage.arrays().items()
        }
        return facts, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Take over what `dump` gave, by name. ValueError if any of it has no place here."""
        unused = dict(arrays)
        for name, stage in self._stages.items():
            for part in stage.state:
                try:
                    stage.restore(part, unused.pop(f"{name}.{part}", None), len(facts["keys"]))
                except ValueError as error:
                    raise ValueError(f"its {name}.{part} {error}") from None
        if unused:
            raise ValueError(f"this engine has no place for its {', '.join(unused)}")
        # Names are shared, which saves a tenth of a gigabyte in a million series.
        self._registry.restore([key and (intern(key[0]), intern(key[1])) for key in facts["keys"]])
        self._incidents.restore(facts["incidents"])
        self._ratios.restore(facts["ratios"])
        self._silence.restore_scalars(facts["silence"])
        self._fleet.restore(facts["fleet"])
        self._configure(np.fromiter(self._registry.numbers.values(), np.int32))
        if facts["model"] != self._pipeline.model.digest:
            self._restart_baselines()

    def _with_ratios(
        self, samples: Samples, late: Ints, outcome: Outcome, spread: Map, size: int
    ) -> Outcome:
        records = outcome.results.records
        shown = Samples(records["series"], records["time"] - records["step"], records["observed"])
        operands = Samples.joined([shown, samples.take(late)])
        order = stable_order(places := np.concatenate([outcome.places, late]))
        derived = self._ratios.derive(operands.take(order), self.view.steps)

        steps = self.view.steps[operands.series[order][derived.places]]
        ratios = Samples(self.admit(derived.keys, steps), derived.times, derived.values)
        self._incidents.schedule.make_room(self.view.capacity)
        batch = Batch(self._pipeline, self._muted, ratios, attempts=derived.attempts)
        return outcome.joined(batch.run(spread, size), places[order][derived.places])

    def _muted(self, rows: Records) -> Bools:
        return self._incidents.schedule.covers(rows, self._registry.__getitem__)

    def _restart_baselines(self) -> None:
        """Another model's attributions are neither a shift nor a drift."""
        self._pipeline.correlation.forget(np.arange(len(self._registry.keys)))
        for watcher in (self._pipeline.shifts, self._pipeline.drift, self._fleet):
            watcher.restart()

    def _configure(self, series: Ints) -> None:
        keys = [self._registry[number] for number in series.tolist()]
        settings, kpis = self.settings, [kpi for _, kpi in keys]
        kinds = list(map(cache(settings.kind_of), kpis))
        self._pipeline.kinds.configure(
            series, kinds, list(map(cache(settings.bad_direction), kpis))
        )
        limits = list(map(cache(settings.limits_of), kpis)) if settings.limit else None
        self._pipeline.set_limits(series, limits)
        self._ratios.configure(series)
        self._set_zones(series)
        self._silence.configure(series, [station for station, _ in keys])
        self._incidents.schedule.forget(series)
        self._pipeline.explain_schedule.set_offset(
            series, [zlib.crc32("/".join(key).encode()) for key in keys]
        )

    def _set_zones(self, series: Ints) -> None:
        inventory, default = self._incidents.inventory, self.settings.timezone
        labels = (inventory.get(self._registry[number][0], {}) for number in series.tolist())
        zones = [zone_named(each.get("timezone", default)) for each in labels]
        self._pipeline.calendar.configure(series, zones)

    def _forecasts(self, results: Results) -> Forecasts:
        return Forecasts(
            *results,
            self._pipeline.leads,
            self.settings.quantiles,
            self._registry.names(),
            self._pipeline.model,
            self.settings.window,
        )
