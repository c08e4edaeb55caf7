"""The stages that every sample passes, in order.

No stage feeds an earlier one, and each keeps its series apart. Results therefore depend neither on
how the stream is cut into blocks nor on which other series are present.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.changes import OUTAGE, SuddenChanges
from gafcast.analyzer.detect.drift import Drift
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.shift import Shifts
from gafcast.analyzer.diagnose.diagnosis import Diagnosis
from gafcast.analyzer.diagnose.reactions import Reactions, marks_of
from gafcast.analyzer.diagnose.remarks import with_reaction
from gafcast.analyzer.diagnose.risk import Risk
from gafcast.analyzer.explain.correlation import Correlation
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine.explain_schedule import ExplainSchedule
from gafcast.daemon.engine.forecaster import Forecaster
from gafcast.daemon.engine.grid import Grid
from gafcast.daemon.engine.samples import Samples, SampleStatus
from gafcast.daemon.engine.scorecard import Scorecard
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.intervals import Intervals
from gafcast.models.online.guard import Guard
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.runtime.stage import Stage

Muting: TypeAlias = Callable[[Records], Bools]  # which rows are under maintenance


class Results(NamedTuple):
    """What the blocks of one batch fill in. Each array has a row for each sample."""

    statuses: NDArray[np.uint8]
    records: Records
    paths: Floats
    quantiles: Floats


class Findings(NamedTuple):
    """What a block leaves for the parts of the engine that look across series."""

    notices: list[tuple[Notice, Explanation | None]]
    reviews: Records  # of each series' drift
    standing: Records  # the rows that show a traffic incident


class Pipeline:
    """Blocks that share no series may run at the same time."""

    def __init__(self, settings: EngineSettings) -> None:
        self.grid = Grid(settings.window, enforce_step=settings.step is not None)
        self.changes = SuddenChanges(settings.warnings_per_week)
        self.guard = Guard(settings.window)
        self.forecaster = Forecaster(None, settings.horizon, settings.quantiles)
        self.explain_schedule = ExplainSchedule(settings.explain_every)
        self.correlation = Correlation(settings.window)
        self.risk = Risk(settings.error_risk)
        self.intervals = Intervals(settings.quantiles)
        self.diagnosis = Diagnosis()
        self.reactions = Reactions()
        self.shifts = Shifts(settings.explain_every)
        self.drift = Drift(settings.window, settings.explain_every)
        self.scorecard = Scorecard()

    @property
    def stages(self) -> dict[str, Stage]:
        """By the names that their arrays have in snapshots."""
        return {
            "grid": self.grid,
            "changes": self.changes,
            "guard": self.guard,
            "online": self.forecaster.online,
            "explain_schedule": self.explain_schedule,
            "correlation": self.correlation,
            "risk": self.risk,
            "intervals": self.intervals,
            "diagnosis": self.diagnosis,
            "reactions": self.reactions,
            "shifts": self.shifts,
            "drift": self.drift,
            "scorecard": self.scorecard,
        }

    def run(self, samples: Samples, places: Ints, results: Results, muted: Muting) -> Findings:
        """One block through the whole system. `places` are its samples' rows in `results`."""
        statuses, rows, windows = self.grid.place(samples)
        results.statuses[places] = statuses
        places = places[statuses == SampleStatus.NEW]

        changes = self.changes.update(rows, muted(rows))
        normal = changes.disturbed != OUTAGE
        guarded = self.guard.update(rows, windows, normal)

        prediction = self.forecaster.forecast(rows, guarded, normal)
        forecasts = np.ascontiguousarray(prediction.paths[:, 0])

        due = self.explain_schedule.due(rows, prediction.ready, changes.notices)
        attributions = self.forecaster.attribute(prediction, guarded, due)
        readings = self.correlation.update(rows, windows, due, attributions)

        risks = self.risk.update(rows, guarded.views, forecasts, readings, normal)
        bounds = self.intervals.update(rows, guarded.views, forecasts, risks, normal)
        if prediction.quantiles is not None:
            bounds.quantiles[prediction.ready] = prediction.quantiles

        verdicts = self.diagnosis.update(rows, forecasts)
        marks = marks_of(changes.notices)
        reactions = self.reactions.update(rows, forecasts, readings, verdicts, marks)
        shifts = self.shifts.update(rows, readings)
        drifts = self.drift.update(rows, readings, changes, wanders=self.forecaster.model is None)

        self.scorecard.update(
            rows, forecasts, bounds, readings, changes.norms, drifts.scores, places, results.records
        )
        results.paths[places], results.quantiles[places] = prediction.paths, bounds.quantiles

        def explained(notice: Notice) -> tuple[Notice, Explanation | None]:
            at, outlooks = notice.row, prediction.outlooks
            if at is None or notice.state == "close":
                return notice, None
            return notice, self.forecaster.explain(rows[at], windows.one(at), guarded, outlooks, at)

        notices = [*map(with_reaction, changes.notices, reactions), *shifts, *drifts.notices]
        notices.sort(key=lambda notice: notice.row or 0)  # an order that no cut into blocks changes
        return Findings(list(map(explained, notices)), drifts.reviews, rows[changes.standing])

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
        guarded, outlooks = self.guard.latest(chosen), self.forecaster.online.outlooks[chosen]
        return self.forecaster.explain(row, self.grid.windows[series].copy(), guarded, outlooks, 0)
