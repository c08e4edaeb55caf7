"""All that may be read of an engine. Another thread holds the shard's lock while it reads."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from gafcast.analyzer.detect.silence import Silence
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine.incidents import Event, Incidents
from gafcast.daemon.engine.pipeline import Pipeline
from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.models.leads.plan import Leads
from gafcast.models.model import Inputs, Model
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records


class EngineView:
    """Arrays are indexed by series. They are the engine's own, so copy what you keep."""

    def __init__(
        self, registry: Registry, pipeline: Pipeline, silence: Silence, incidents: Incidents
    ) -> None:
        self._registry, self._pipeline = registry, pipeline
        self._silence, self._incidents = silence, incidents

    def __len__(self) -> int:
        return len(self._registry)

    def key(self, series: int) -> SeriesKey:
        return self._registry[series]

    @property
    def keys(self) -> Sequence[SeriesKey | None]:
        """By series. None where one has left."""
        return self._registry.keys

    @property
    def numbers(self) -> Mapping[SeriesKey, int]:
        return self._registry.numbers

    def names(self) -> pl.DataFrame:
        """`station` and `kpi`, a row for each of `keys`."""
        return self._registry.names()

    @property
    def capacity(self) -> int:
        """The length of every array here, which may pass that of `keys`."""
        return len(self._pipeline.grid.series)

    @property
    def inventory(self) -> Inventory:
        return self._incidents.inventory

    @property
    def model(self) -> Model:
        return self._pipeline.model

    @property
    def model_name(self) -> str:
        return self.model.name

    @property
    def shadow(self) -> Model | None:
        return self._pipeline.shadow.model

    @property
    def models(self) -> list[Model]:
        """The one in service, and any shadow."""
        return [self.model, self.shadow] if self.shadow else [self.model]

    def compared(self, series: Ints | slice = slice(None)) -> Records:
        """How the shadow and the model in service have done on these series, of `COMPARED`."""
        return self._pipeline.shadow.compared(self.model, series)

    @property
    def leads(self) -> Leads:
        return self._pipeline.leads

    def ahead(self, series: Ints | slice) -> Floats:
        """The latest forecast, lower and upper bound of each: [series, durations, 3], or NaN."""
        return self._pipeline.latest_ahead.of(series)

    def chance(self, series: Ints | slice) -> Floats:
        """The latest of crossing a limit; NaN where there is no limit."""
        return self._pipeline.chance.latest(series)

    def inputs(self, series: Ints) -> Inputs:
        """What the model read for these series' latest forecasts, a row for each."""
        return self._pipeline.latest_inputs(series)

    @property
    def window(self) -> int:
        """The slots in a window."""
        return int(self._pipeline.grid.windows.shape[1])

    @property
    def steps(self) -> Ints:
        return self._pipeline.grid.series["step"]

    @property
    def newest(self) -> Ints:
        """The time of each window's newest slot."""
        return self._pipeline.grid.series["newest"]

    @property
    def filled(self) -> Ints:
        """The slots that each window has so far."""
        return self._pipeline.grid.series["filled"]

    def windows(self, series: Ints) -> Floats:
        """Copies, oldest first. A gap repeats the value before it."""
        return self._pipeline.intake.windows(series)

    def samples(self, series: Ints) -> Samples:
        """What their windows hold, without the gaps, one series after another."""
        return self._pipeline.intake.samples(series)

    def interval(self, series: int) -> int:
        """Between its latest two samples."""
        return int(self._pipeline.grid.series["interval"][series])

    @property
    def latest(self) -> Records:
        """Each series' latest forecast, of `FORECAST`."""
        return self._pipeline.scorecard.latest

    @property
    def scores(self) -> Records:
        """Each series' accuracy, of `SCORE`."""
        return self._pipeline.scorecard.scores

    @property
    def clock(self) -> int:
        """The time that most series have reached; 0 before the first sample."""
        return self._silence.clock

    @property
    def deliveries(self) -> Records:
        """How each series has been arriving, of `DELIVERY`."""
        return self._silence.deliveries

    @property
    def silent(self) -> Bools:
        return self._silence.silent()

    def patience(self, series: Ints) -> Ints:
        """How long each may go without a sample before it is silent."""
        return self._silence.patience(series)

    def muted(self, forecasts: Records) -> Bools:
        """Whether the sample behind each was under maintenance. Only for the engine's thread."""
        schedule = self._incidents.schedule
        if not schedule:
            return np.zeros(len(forecasts), np.bool_)
        rows = np.empty(len(forecasts), [("series", "i4"), ("time", "i8")])
        rows["series"], rows["time"] = forecasts["series"], forecasts["time"] - forecasts["step"]
        return schedule.covers(rows, self.key)

    def silent_for(self, duration: int) -> Ints:
        """The series that have been silent for longer than this."""
        return self._silence.overdue(duration)

    def incidents(self) -> list[Event]:
        """The latest event of each open incident that is not muted."""
        return self._incidents.active()

    def muted_incidents(self) -> list[Event]:
        """The same for those that maintenance hides."""
        return self._incidents.muted()
