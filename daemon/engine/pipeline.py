"""The stages that every sample passes, in order.

No stage feeds an earlier one, and each keeps its series apart. Results therefore depend neither on
how the stream is cut into blocks nor on which other series are present.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple, TypeAlias

import numpy as np

from gafcast.analyzer.detect.changes import LevelChanges
from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.zeros import Zeros, is_dark
from gafcast.analyzer.detect.drift import Drift
from gafcast.analyzer.detect.limit import Limits
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.shift import Shifts
from gafcast.analyzer.detect.spikes import Spikes
from gafcast.analyzer.diagnose.diagnosis import Diagnosis
from gafcast.analyzer.diagnose.reactions import Reactions, marks_of
from gafcast.analyzer.diagnose.remarks import with_reaction
from gafcast.analyzer.diagnose.risk import Risk
from gafcast.analyzer.explain.correlation import Correlation
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.kinds import keep_in_range
from gafcast.daemon.engine import served_model
from gafcast.daemon.engine.explain_schedule import ExplainSchedule
from gafcast.daemon.engine.incidents import Signal
from gafcast.daemon.engine.intake import Block, Intake
from gafcast.daemon.engine.scorecard import FORECAST, Scorecard
from gafcast.daemon.engine.shadow import SHADOWED, Shadow
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.kpis import Limit
from gafcast.models.intervals import Intervals
from gafcast.models.leads.chance import LimitChance
from gafcast.models.leads.direct import DirectForecasts
from gafcast.models.leads.intervals import LeadIntervals
from gafcast.models.leads.latest import LatestAhead
from gafcast.models.leads.plan import Leads
from gafcast.models.model import Inputs, Model, OnlineForecasts, Prediction
from gafcast.models.online.guard import Guard
from gafcast.models.online.learner import OnlineLearner
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.runtime.stage import ROW, Stage
from gafcast.models.runtime.windows import Windows
from gafcast.models.seasonality.calendar import Calendar
from gafcast.models.seasonality.model import Seasonality, Seasons

Muting: TypeAlias = Callable[[Records], Bools]  # which rows are under maintenance


class Results(NamedTuple):
    """What blocks fill in. Each array has a row for each forecast."""

    records: Records
    paths: Floats
    path_bounds: Floats
    quantiles: Floats
    chances: Floats
    shadowed: Records

    def put(self, places: Ints, *columns: Records) -> None:
        """All but the records. What was not asked for has no width."""
        for target, column in zip(self[1:], columns, strict=True):
            if column.size:
                target[places] = column

    def take(self, rows: Ints | Bools | slice) -> "Results":
        return Results(*(column[rows] for column in self))

    @staticmethod
    def joined(parts: Sequence["Results"]) -> "Results":
        return Results(*(np.concatenate(c, dtype=c[0].dtype) for c in zip(*parts, strict=True)))


class Learned(NamedTuple):
    context: Context
    normal: Bools  # the rows that a stage may learn from
    inputs: Inputs  # its chosen rows are those with a full window
    prediction: Prediction
    seasons: Seasons


class Findings(NamedTuple):
    """What a block leaves for the parts of the engine that look across series."""

    notices: Sequence[tuple[Notice | Signal, Explanation | None]]
    reviews: Records  # of each series' drift
    standing: Records  # the rows that show a traffic incident


class Pipeline:
    """Blocks that share no series may run at the same time."""

    def __init__(self, settings: EngineSettings, guarded: bool = True) -> None:
        self.model: Model = served_model.STAND_IN
        self.leads = Leads(settings.horizon, settings.lead_times, settings.ahead)
        self._levels = settings.quantiles
        self.intake = Intake(settings.window, enforce_step=settings.step is not None)
        self.grid, self.kinds = self.intake.grid, self.intake.kinds
        self.calendar = Calendar(settings.holiday_dates)
        self.zeros = Zeros(self.calendar.holidays)
        self.seasonality = Seasonality(self.calendar.holidays)
        self.changes = LevelChanges(settings.warnings_per_week)
        self.guard = Guard(settings.window, discounts=guarded)
        self.online = OnlineLearner()
        self.direct = DirectForecasts(self.leads, self.calendar.holidays)
        self.explain_schedule = ExplainSchedule(settings.explain_every)
        self.correlation = Correlation()
        self.risk = Risk(settings.error_risk)
        self.intervals = Intervals(settings.quantiles)
        self.lead_intervals = LeadIntervals(self.leads)
        self.chance = LimitChance(settings.limited_sides, milliseconds(settings.within))
        self._seasonal_leads = np.r_[self.leads.columns[1:], self.chance.leads]
        self.latest_ahead = LatestAhead(self.leads)
        self.shadow = Shadow(wanted=settings.shadow is not None)
        self.spikes = Spikes(settings.warnings_per_week)
        self.limits = Limits(wanted=bool(settings.limit))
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
            "kinds": self.kinds,
            "calendar": self.calendar,
            "zeros": self.zeros,
            "seasonality": self.seasonality,
            "changes": self.changes,
            "guard": self.guard,
            "online": self.online,
            "explain_schedule": self.explain_schedule,
            "correlation": self.correlation,
            "risk": self.risk,
            "intervals": self.intervals,
            "lead_intervals": self.lead_intervals,
            "direct": self.direct,
            "chance": self.chance,
            "latest_ahead": self.latest_ahead,
            "shadow": self.shadow,
            "spikes": self.spikes,
            "limits": self.limits,
            "diagnosis": self.diagnosis,
            "reactions": self.reactions,
            "shifts": self.shifts,
            "drift": self.drift,
            "scorecard": self.scorecard,
        }

    def learn(self, block: Block, muted: Muting) -> Learned:
        """The first stages, which are all that a forecast depends on."""
        rows, windows, rules = block.rows, block.windows, block.rules
        if block.restarts:
            self._restart(np.unique(rows["series"]))
        local = self.calendar.update(rows)
        meanings, uses = self.zeros.update(rows, local, rules, muted(rows))
        seasons = self.seasonality.update(rows, local, uses, self._seasonal_leads)
        normal = ~is_dark(meanings)
        guarded = self.guard.update(rows, windows, seasons.rows, normal)

        terms = self.online.update(rows, guarded, seasons.rows, normal)
        paths = self.direct.update(rows, local, seasons, guarded, terms, normal)
        online = OnlineForecasts(terms, paths, self.online, self.direct)
        ready = (rows["filled"] == windows.length).nonzero()[0]
        inputs = Inputs(rows, windows, guarded, online, ready)
        prediction = served_model.forecast(self.model, inputs, self.leads, self._levels)
        keep_in_range(rows, prediction.paths)
        return Learned(
            Context(rows, local, rules, meanings, seasons.rows), normal, inputs, prediction, seasons
        )

    def run(self, block: Block, places: Ints, results: Results, muted: Muting) -> Findings:
        """A block from `intake`, through the whole system. `places` are rows of `results`."""
        context, normal, inputs, prediction, seasons = self.learn(block, muted)
        rows, windows, guarded, ready = inputs.rows, inputs.measured, inputs.guarded, inputs.chosen
        forecasts = np.ascontiguousarray(prediction.paths[:, 0])

        changes = self.changes.update(context)
        spikes = self.spikes.update(context, changes.standings, forecasts)
        crossings = self.limits.update(rows, context.rules)

        due = self.explain_schedule.due(rows, ready, changes.notices)
        attributions = served_model.attribute(self.model, inputs.only(due))
        readings = self.correlation.update(rows, windows, due, attributions)

        errors = self.intervals.measure(rows, guarded.views, forecasts)
        risks = self.risk.update(rows, guarded.views, errors.last, readings, normal)
        bounds = self.intervals.update(rows, guarded.views, forecasts, errors, risks, normal)
        if prediction.quantiles is not None:
            bounds.quantiles[ready] = prediction.quantiles
        paths = prediction.paths
        path_bounds = self.lead_intervals.update(rows, guarded.views, paths, bounds, normal)
        chances = self.chance.update(rows, guarded.views, seasons, forecasts, normal)
        keep_in_range(rows, bounds.lower, bounds.upper, bounds.quantiles, path_bounds)
        shadowed = self.shadow.update(self.model, inputs, due, forecasts, normal)

        verdicts = self.diagnosis.update(rows, forecasts)
        marks = marks_of(changes.notices)
        reactions = self.reactions.update(rows, forecasts, readings, verdicts, marks)
        shifts = self.shifts.update(rows, readings)
        learns = self.model.capabilities.learns
        drifts = self.drift.update(context, readings, errors.last, changes, normal, learns)

        judged = changes.standings, spikes.scores, drifts.scores
        self.scorecard.update(rows, forecasts, bounds, readings, *judged, places, results.records)
        self.latest_ahead.update(rows, paths, path_bounds)
        results.put(places, paths, path_bounds, bounds.quantiles, chances, shadowed)

        notices = [*map(with_reaction, changes.notices, reactions)]
        notices += [*spikes.notices, *crossings, *shifts, *drifts.notices]
        notices.sort(key=lambda notice: notice.row or 0)  # an order that no cut into blocks changes
        standing = rows.compress(changes.standings["shows_incident"])
        return Findings(self._explained(notices, inputs), drifts.reviews, standing)

    def _explained(
        self, notices: list[Notice], inputs: Inputs
    ) -> list[tuple[Notice, Explanation | None]]:
        rows = [-1 if one.row is None or one.state == "close" else one.row for one in notices]
        chosen = sorted(set(rows) - {-1})
        why = served_model.explain_each(self.model, inputs.only(np.array(chosen))) if chosen else {}
        return list(zip(notices, map(why.get, rows), strict=True))

    def set_limits(self, series: Ints, limits: Sequence[tuple[Limit, Limit]] | None) -> None:
        self.limits.configure(series, limits)
        self.chance.configure(series, self.limits.of(series))

    def _restart(self, series: Ints) -> None:
        """What a counter's readings have taught says nothing of its increases, or the reverse."""
        kept = self.grid, self.kinds, self.calendar, self.explain_schedule, self.limits
        for stage in self.stages.values():
            if stage not in kept:
                stage.forget(series)
        self.chance.configure(series, self.limits.of(series))

    def room(self, count: int) -> Results:
        width = self.leads.width
        return Results(
            np.empty(count, FORECAST),
            np.empty((count, width)),
            np.empty((count, 2, width if width > 1 else 0)),
            np.empty((count, len(self._levels))),
            np.empty((count, min(self.chance.sides.shape[1], 1))),
            np.empty((count, self.shadow.series.shape[1]), SHADOWED),
        )

    def without_windows(self, series: Ints) -> "Pipeline":
        """A copy to try samples on, with `online`. It has these series only, numbered from 0."""
        replaced: dict[int, object] = {id(self.shadow.model): None}
        replaced[id(self.model)] = served_model.STAND_IN
        replaced[id(self.calendar.holidays)] = self.calendar.holidays
        for stage in self.stages.values():
            replaced |= {id(array): array[series] for array in stage.arrays().values()}
        copy = deepcopy(self, replaced)
        copy.grid.clear()
        copy.kinds.freeze()
        copy.shadow.model = None
        return copy

    def latest_inputs(self, series: Ints) -> Inputs:
        """What the model read for these series' latest forecasts, a row for each."""
        latest, rows = self.scorecard.latest[series], np.zeros(len(series), ROW)
        rows["series"], rows["step"], rows["filled"] = series, latest["step"], latest["filled"]
        rows["time"] = latest["time"] - latest["step"]
        windows, guarded = Windows.of(self.intake.windows(series)), self.guard.latest(series)
        terms = self.online.latest(rows, guarded)
        online = OnlineForecasts(terms, terms["forecast"][:, None], self.online, self.direct)
        return Inputs(rows, windows, guarded, online, np.arange(len(series)))
