"""The engine: batches of samples in, forecasts and events out.

Each series goes through the `Pipeline` on its own. What looks across series is here: their names,
silence, the fleet's drift and the book of incidents.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.drift import REVIEW
from gafcast.analyzer.detect.drift.fleet import FleetDrift
from gafcast.analyzer.detect.notices import Notice, Reason
from gafcast.analyzer.detect.silence import Silence
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine import served_model
from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.incidents import Event, Incidents, Sighting
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.engine.pipeline import Findings, Pipeline, Results
from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.samples import Samples, SampleStatus, SeriesKey
from gafcast.daemon.engine.scorecard import FORECAST
from gafcast.daemon.engine.summaries import FLEET
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Ints, Records, stable_order
from gafcast.models.runtime.durations import MINUTE
from gafcast.models.runtime.stage import ROW, Stage

DEFAULT_STEP = 3 * MINUTE
# Rows × window in a block, about: few calls from Python, yet all in cache. With twice as many, a
# large daemon's memory creeps up.
BLOCK_VALUES = 750_000

Map = Callable[[Callable[[Ints], list[Findings]], Iterable[Ints]], Iterable[list[Findings]]]


@dataclass(frozen=True, slots=True)
class Output:
    statuses: NDArray[np.uint8]  # a `SampleStatus` for each sample
    forecasts: Forecasts
    events: list[Event]  # by time
    evidence: dict[str, Explanation]  # by id, for the incidents that a sample opened


class Engine:
    """Not thread-safe. With `settings.step` set, a series at another cadence is rejected."""

    def __init__(
        self, settings: EngineSettings, model: Model | None = None, guarded: bool = True
    ) -> None:
        """Unless `guarded`, models read glitches as they came. The default model is `online`."""
        self.settings = settings
        self._registry = Registry()
        self._silence = Silence()
        self._fleet = FleetDrift()
        self._incidents = Incidents()
        self._pipeline = Pipeline(settings, guarded)
        self.view = EngineView(self._registry, self._pipeline, self._silence, self._incidents)
        self.default_step = milliseconds(settings.step) if settings.step else DEFAULT_STEP
        self.use(model or served_model.STAND_IN)

    @property
    def _stages(self) -> dict[str, Stage]:
        return self._pipeline.stages | {"silence": self._silence}

    def step(self, samples: Samples, spread: Map = map, block: int = BLOCK_VALUES) -> Output:
        """Take a batch of any size. A thread pool's `map` spreads its series over cores."""
        admitted = _chosen(samples.series >= 0)
        results, blocks = self._run_blocks(samples, admitted, spread, block)
        told = [(one, self._registry[one.series], why) for b in blocks for one, why in b.notices]

        series, times = samples.series[admitted], samples.time[admitted]
        steps, new = (
            self._pipeline.grid.series["step"][series],
            results.statuses[admitted] == SampleStatus.NEW,
        )
        for notice in self._silence.update(series, times, steps, new):
            if notice.state == "close" or not self._pipeline.grid.off_step(notice.series):
                told.append((notice, self._registry[notice.series], None))

        reviews = np.concatenate([np.zeros(0, REVIEW), *(b.reviews for b in blocks)], dtype=REVIEW)
        self._fleet.add(reviews, self._registry.keys)
        for kpi, notice in self._fleet.update(self._silence.clock):
            told.append((notice, (FLEET, kpi), None))

        events, evidence = self._record(told, self._sighting([b.standing for b in blocks]))
        return Output(results.statuses, self._forecasts(results), events, evidence)

    def admit(self, keys: Sequence[SeriesKey], steps: Ints | None = None) -> NDArray[np.int32]:
        """Each key's series number, for `Samples`: -1 past `max_series`. Keys may repeat."""
        numbers = self._registry.numbers
        series = np.array([numbers.get(key, -1) for key in keys], np.int32)
        new = []
        for at in np.flatnonzero(series < 0).tolist():
            if keys[at] not in numbers and len(numbers) < self.settings.max_series:
                if steps is not None:
                    self._pipeline.model.check_fits(step=int(steps[at]))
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

    def retire(self, series: Ints, reason: Reason) -> list[Event]:
        """Close these series' incidents, and drop their state."""
        events = []
        for number in series.tolist():
            events += self._incidents.close_series(
                self._registry[number], reason, self._silence.clock
            )
            self._registry.remove(number)
        for stage in self._stages.values():
            stage.forget(series)
        for kpi in self._fleet.keep(kpi for _, kpi in self._registry.numbers):
            events += self._incidents.close_series((FLEET, kpi), reason, self._silence.clock)
        return events

    def use(self, model: Model) -> None:
        """Forecast with another model from now on, keeping every window."""
        model.check_fits(self.settings.window, self.default_step if self.settings.step else None)
        previous, self._pipeline.model = self._pipeline.model, model
        if model.digest != previous.digest:
            self._restart_baselines()

    def mute(self, windows: Sequence[MaintenanceWindow]) -> None:
        """Replace the maintenance windows. The next step applies them."""
        self._incidents.mute(windows)

    def use_inventory(self, inventory: Inventory) -> None:
        """Replace the stations' labels. Events carry them from now on."""
        self._incidents.inventory = inventory

    def explain_every(self, steps: int) -> None:
        """From now on, in place of the setting."""
        self._pipeline.explain_schedule.every = steps

    def serve_partition(self, number: int) -> None:
        """Each partition judges the fleet by itself, and needs ids of its own for that."""
        self._incidents.partition = number

    def explain(self, series: int) -> Explanation | None:
        """A series' latest forecast, or None if it has had no sample with a value."""
        if self.view.latest["filled"][series] == 0:
            return None
        return served_model.explain(self.view.model, self.view.inputs(np.array([series])))

    def copy(self, source: "Engine", theirs: Ints, ours: Ints) -> list[Event]:
        """Give admitted series all that another engine, with the same model, knows of its own.

        The open incidents of those with the same names come too. Returns their latest events.
        """
        for name, stage in self._stages.items():
            for part, array in stage.arrays().items():
                array[ours] = source._stages[name].arrays()[part][theirs]
        self._pipeline.scorecard.latest["series"][ours] = ours
        self._configure(ours)
        return self._incidents.copy(source._incidents, map(self.view.key, ours.tolist()))

    def reset_silence(self, series: Ints) -> None:
        """Forget how these series have been arriving, and any `silent` incident, with no event."""
        self._silence.forget(series)
        for number in series.tolist():
            self._incidents.discard(self._registry[number], "silent")

    def without_samples(self, events: list[Event]) -> tuple[Samples, Output]:
        """A step that never ran, to show observers events that were held back."""
        samples = Samples(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))
        results, _ = self._run_blocks(samples, slice(None), map, BLOCK_VALUES)
        return samples, Output(results.statuses, self._forecasts(results), events, {})

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The whole state, as JSON and as views of the live arrays."""
        facts = {
            "keys": self._registry.keys,
            "incidents": self._incidents.dump(),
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
        self._registry.restore([key and (key[0], key[1]) for key in facts["keys"]])
        self._incidents.restore(facts["incidents"])
        self._silence.restore_scalars(facts["silence"])
        self._fleet.restore(facts["fleet"])
        self._configure(np.fromiter(self._registry.numbers.values(), np.int32))
        if facts["model"] != self._pipeline.model.digest:
            self._restart_baselines()

    def _restart_baselines(self) -> None:
        """Another model's attributions are neither a shift nor a drift."""
        self._pipeline.correlation.forget(np.arange(len(self._registry.keys)))
        for watcher in (self._pipeline.shifts, self._pipeline.drift, self._fleet):
            watcher.restart()

    def _configure(self, series: Ints) -> None:
        keys = [self._registry[number] for number in series.tolist()]
        bad = np.array([self.settings.bad_direction(kpi) for _, kpi in keys], np.str_)
        self._pipeline.changes.configure(series, bad != "high", bad != "low")
        self._incidents.schedule.forget(series)
        self._pipeline.explain_schedule.set_offset(
            series, [zlib.crc32("/".join(key).encode()) for key in keys]
        )

    def _run_blocks(
        self, samples: Samples, admitted: Bools | slice, spread: Map, block: int
    ) -> tuple[Results, list[Findings]]:
        count, settings = len(samples.series), self.settings
        results = Results(
            np.full(count, SampleStatus.TOO_MANY_SERIES, np.uint8),
            np.empty(count, FORECAST),
            np.empty((count, settings.horizon)),
            np.empty((count, len(settings.quantiles))),
        )
        size = block // settings.window
        self._incidents.schedule.make_room(len(self._pipeline.grid.series))
        muted = partial(self._incidents.schedule.covers, key_of=self._registry.__getitem__)

        def run_lane(lane: Ints) -> list[Findings]:
            blocks = np.array_split(lane, max(round(len(lane) / size), 1))
            return [
                self._pipeline.run(samples.take(places), places, results, muted)
                for places in blocks
            ]

        lanes = _lanes(np.arange(count)[admitted], samples.series[admitted], size)
        return results, list(chain.from_iterable(spread(run_lane, lanes)))

    def _sighting(self, standing: list[Records]) -> Sighting:
        @cache
        def by_series() -> tuple[Ints, Ints]:
            rows = np.concatenate([np.zeros(0, ROW), *standing])
            order = np.argsort(rows["series"], kind="stable")
            return rows["series"][order], rows["time"][order]

        def first(key: SeriesKey, start: int) -> int | None:
            (series, times), number = by_series(), self._registry.numbers[key]
            own = times[slice(*series.searchsorted(np.array([number, number + 1], series.dtype)))]
            return next(iter(own[own >= start].tolist()), None)

        return first

    def _record(
        self, told: Iterable[tuple[Notice, SeriesKey, Explanation | None]], sighting: Sighting
    ) -> tuple[list[Event], dict[str, Explanation]]:
        events, evidence = [], {}
        for notice, key, explanation in told:
            if event := self._incidents.record(notice, key, explanation, sighting):
                events.append(event)
                if explanation and event.state == "open":
                    evidence[event.id] = explanation
        events += self._incidents.review(self._now_of, sighting)
        return sorted(events, key=lambda event: (event.time, event.station, event.kpi)), evidence

    def _now_of(self, key: SeriesKey) -> int:
        series = self._registry.numbers.get(key)
        if series is None:
            return self._silence.clock
        if self._silence.silent(np.array([series]))[0]:  # its sample of this round may yet come
            return self._silence.clock - int(self._pipeline.grid.series["step"][series])
        return int(self._pipeline.grid.series["newest"][series])

    def _forecasts(self, results: Results) -> Forecasts:
        kept = _chosen(results.statuses == SampleStatus.NEW)
        return Forecasts(
            results.records[kept],
            results.paths[kept],
            results.quantiles[kept],
            self.settings.quantiles,
            self._registry.names(),
            self._pipeline.model,
            self.settings.window,
        )


def _chosen(mask: Bools) -> Bools | slice:
    """An index that copies nothing in the usual case, when every row is chosen."""
    return slice(None) if mask.all() else mask


def _lanes(rows: Ints, series: Ints, size: int) -> list[Ints]:
    """The rows by series, in lanes that share no series: of about `size`, or one long series.

    Side by side, a series' samples share their windows and find its state in the cache.
    """
    if len(rows) == 0:
        return []
    ends = np.cumsum(np.bincount(series))
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(size, len(rows), size))])
    return np.split(rows[stable_order(series)], cuts[cuts < len(rows)])
