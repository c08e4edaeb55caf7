"""`online`'s forecasts beyond t+1. Each lead has its own weights, and no forecast is fed back.

A forecast is the series' level and usual course, plus a weighted sum of how far it has lately been
from them. It works on the guard's compressed values, and stays near the range that it has seen.
"""

import math

import numpy as np

from gafcast.models.leads import regression, slow_profile
from gafcast.models.leads.plan import KeyedStage, Leads, ring_place, steps_of
from gafcast.models.leads.regression import INPUTS, REGRESSION
from gafcast.models.leads.slow_profile import SLOW_PROFILE
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.online.learner import ERROR_RATE, FLAT, LEAST_ERROR, MOST_BUSY
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from gafcast.models.scale import expand, restate
from gafcast.models.seasonality.calendar import later
from gafcast.models.seasonality.model import Seasons

# The inputs. A *residual* is a distance from the level and the slow profile.
NEXT = 0  # the residual of the t+1 forecast
MEANS = 1  # three running means of the samples' residuals
SEASONAL = 4  # the residual of the shared seasonal model, at the time that is forecast
CYCLE = 5  # how far the slow profile moves until then
WEEKDAY = 6  # its weekday's part then
SKEW = 7  # the mean size of residuals: the median of a bursty series lies below its mean
PRIOR_VARIANCES = np.array([0.03, 0.005, 0.005, 0.005, 0.01, 0.005, 0.005, 0.005])
PRIOR_WEIGHTS = np.array([0, 0, 0, 0, 0.2, 0, 0, -0.07])  # the first four depend on the lead

# Each running mean remembers this long, and at least so many steps. The last moves only the level.
MEMORIES = (20 * MINUTE, 90 * MINUTE, 6 * HOUR, DAY)
LEAST_STEPS = (1, 3, 8, 16)
LEVEL_MEMORY, SPREAD_MEMORY = 8, 3  # times that of the last running mean
# Before any learning: the share of each of the first four inputs that lasts at all, and how many of
# the memories of the first, first, second and third mean it lasts for.
LASTING_SHARES, LASTING_FOR = (0.9, 0.75, 0.5, 0.3), (2, 6, 3, 8)

CLIP = 2.0  # mean residuals that one sample may pull the profile or the level by
NEW_LEVEL = 3.0  # mean residuals; what a running mean has beyond that is expected to stay
LEAST_CLIP = 0.01  # about 1%, so that a flat series can become a noisy one
OVERSHOOT, MOST_OVERSHOOT = 0.25, 0.4  # past the range seen: a share of it, and about 50% at most
OTHER_UNIT = 100.0  # times; a series whose size jumps so far begins again
PLACES = 24  # lessons that wait at a time, and so about those learned from in one lead
OVERLAP = 0.1  # of a lesson, which each other that waited with it repeats
WILDEST = 1e3  # mean errors that an input counts for at most

_SERIES = fields(
    key="i8",
    step="i8",
    count="i8",
    scale="f8",  # the guard's, which all here is in
    level="f8",
    spread="f8",  # the mean size of residuals
    lowest="f8",
    highest="f8",
    means=("f8", len(MEMORIES)),
    profile=SLOW_PROFILE,
)
# A forecast that waits for its sample. It is `base` plus the weighted inputs.
_LESSON = fields(due="i8", base="f8", inputs=("f4", INPUTS))
_LEAD = fields(key="i8", learned="i8", error="f8", model=REGRESSION, lessons=(_LESSON, PLACES))


class DirectForecasts(KeyedStage):
    state = ("series", "leads")

    def __init__(self, leads: Leads, holidays: Bools) -> None:
        self._columns, self._learned = leads.columns, leads.learned
        self._horizon, self._holidays = leads.horizon, holidays
        keys = self._columns[self._learned]
        self.keys = {"series": np.ones(min(len(keys), 1), np.int64), "leads": keys}
        self.series = np.zeros((0, min(len(keys), 1)), _SERIES)
        self.leads = np.zeros((0, len(keys)), _LEAD)

    def update(
        self,
        rows: Records,
        local: Records,
        seasons: Seasons,
        guarded: GuardedWindows,
        terms: Records,
        normal: Bools,
    ) -> Floats:
        """A forecast for each row and column. `terms` are `online`'s for t+1.

        The seasonal model's first leads are those of the columns after the first.
        """
        forecasts = np.empty((len(rows), len(self._columns)))
        forecasts[:, 0] = terms["forecast"]
        if len(self._learned):
            buffer, starts, length = guarded.windows
            read = rows, local, guarded.views, buffer[starts + length - 1], terms, normal, *seasons
            plan = self._columns, self._learned, self._horizon, self._holidays
            scratch = np.empty((3, INPUTS), np.float32)
            _update(*read, *plan, self.series, self.leads, scratch, forecasts)
        return forecasts

    def window_weights(self, series: Ints, steps: int, first: Floats) -> Floats:
        """Of a later step of the path on the compressed windows, given those of the `first`."""
        on_path = self._learned < self._horizon
        anchors, found = self._learned[on_path] + 1, np.empty_like(first)
        shares = np.array([np.interp(steps, anchors, one) for one in np.eye(len(anchors))])
        lags = np.arange(first.shape[1])[::-1]
        for row, number in enumerate(series):
            weights = shares @ self.leads[number, on_path]["model"]["weights"]
            step = int(self.series[number, 0]["step"])
            rates = np.array([[_rate(mean, step)] for mean in range(SEASONAL - MEANS)])
            means = rates * (1 - rates) ** lags
            found[row] = weights[NEXT] * first[row] + weights[MEANS:SEASONAL] @ means
        return found


@compiled
def _update(
    rows: Records,
    local: Records,
    views: Records,
    newest: Floats,
    terms: Records,
    normal: Bools,
    seasons: Records,
    seasonal: Floats,
    columns: Ints,
    learned: Ints,
    horizon: int,
    holidays: Bools,
    states: Records,
    leads: Records,
    scratch: Floats,
    out: Floats,
) -> None:
    inputs, weights, gain = scratch[0], scratch[1], scratch[2]
    for i in range(len(rows)):
        row, view, clock = rows[i], views[i], local[i]
        state, series_leads, slot = states[row.series, 0], leads[row.series], row.time // row.step
        other_unit = not 1 / OTHER_UNIT < seasons[i].rescaled < OTHER_UNIT
        if other_unit or seasons[i].restarted or state.step != row.step:
            _start(state, series_leads, row.step, view.scale, newest[i])
        elif state.scale != view.scale:
            _rescale(state, series_leads, view.scale, newest[i])
        phase = clock.time % row.step  # taken off, so that an hourly sample is in one bin
        now = slow_profile.moment(clock.time - phase, holidays, clock.skew)
        if normal[i]:
            _follow(state, now, newest[i])
        coming = slow_profile.moment(later(clock, row.step) - phase, holidays, clock.skew)
        usual_next = slow_profile.usual(state.profile, coming)[0]
        inputs[NEXT], inputs[SKEW] = terms[i].output - state.level - usual_next, state.spread
        for mean in range(SEASONAL - MEANS):
            inputs[MEANS + mean] = state.means[mean]

        for n in range(len(learned)):
            lead, last = series_leads[n], learned[n]
            steps = steps_of(columns[last], row.step)
            if steps == 1:
                out[i, last] = out[i, 0]
                continue
            if lead.key == 0:
                _start_lead(lead, columns[last], steps, row.step)
            place = ring_place(slot, steps, PLACES)
            if place >= 0 and normal[i] and lead.lessons[place].due == row.time:
                _learn(lead, lead.lessons[place], view.measured, steps, gain)

            first = learned[n - 1] + 1 if n and last < horizon else last
            for column in range(first, last + 1):
                share = (last - column) / (last + 1 - first)
                _mix(lead.model.weights, series_leads[n - 1].model.weights, share, weights)
                time = later(clock, (steps - last + column) * row.step) - phase
                usual, inputs[WEEKDAY] = slow_profile.usual(
                    state.profile, slow_profile.moment(time, holidays, clock.skew)
                )
                shared = restate(seasonal[i, column - 1, 1], seasons[i].unit, view.scale)
                inputs[SEASONAL] = 0.0 if math.isnan(shared) else shared - state.level - usual
                inputs[CYCLE] = usual - usual_next
                base = state.level + usual + _unweighted_shift(state, weights)
                output = _bounded(state, base + regression.weigh(weights, inputs), view.signed)
                out[i, column] = (
                    row.value if output == view.measured else expand(output, view.scale)
                )
            if steps <= horizon:  # a duration is also a step of the path
                out[i, steps - 1] = out[i, last]

            place = ring_place(slot + steps, steps, PLACES)
            if place >= 0 and normal[i]:
                lesson = lead.lessons[place]
                lesson.due, lesson.base = row.time + steps * row.step, base
                for a in range(INPUTS):
                    lesson.inputs[a] = inputs[a]


@subroutine
def _start(state: Record, leads: Records, step: int, scale: float, value: float) -> None:
    slow_profile.start(state.profile, step)
    state.key, state.step, state.scale = 1, step, scale
    state.count, state.spread, state.means[:] = 0, 0, 0
    state.level = state.lowest = state.highest = value
    for n in range(len(leads)):
        leads[n].key = 0


@subroutine
def _rescale(state: Record, leads: Records, scale: float, value: float) -> None:
    """To a new scale of the guard's."""
    if not state.scale / OTHER_UNIT < scale < state.scale * OTHER_UNIT:
        _start(state, leads, state.step, scale, value)
        return
    size = expand(state.level, state.scale)
    stretch = math.hypot(state.scale, size) / math.hypot(scale, size)  # of distances near the level
    slow_profile.stretch(state.profile, stretch)
    state.spread *= stretch
    for mean in range(len(MEMORIES)):
        state.means[mean] *= stretch
    state.level = restate(state.level, state.scale, scale)
    state.lowest = restate(state.lowest, state.scale, scale)
    state.highest = restate(state.highest, state.scale, scale)
    state.scale = scale
    for n in range(len(leads)):
        _drop_lessons(leads[n])


@subroutine
def _drop_lessons(lead: Record) -> None:
    for place in range(PLACES):
        lead.lessons[place].due = 0


@subroutine
def _follow(state: Record, now: slow_profile.Moment, value: float) -> None:
    """Learn the level, the slow profile and the running means from a sample."""
    profile, days, slowest = state.profile, state.step / DAY, len(MEMORIES) - 1
    state.count += 1
    state.lowest, state.highest = min(state.lowest, value), max(state.highest, value)
    residual, fresh = value - state.level - slow_profile.usual(profile, now)[0], 1 / state.count
    for mean in range(len(MEMORIES)):
        state.means[mean] += max(_rate(mean, state.step), fresh) * (residual - state.means[mean])
    rate, young = _rate(slowest, state.step), (state.count - 1) * days <= 1
    size = abs(residual) if young else min(abs(residual), NEW_LEVEL * state.spread + LEAST_CLIP)
    state.spread += max(rate / SPREAD_MEMORY, fresh) * (size - state.spread)

    if young:  # the level is the mean so far
        slow_profile.learn_day(profile, now, days, residual)
        rise = fresh * (value - state.level)
        slow_profile.lower(profile, rise)
        state.level += rise
        return
    limit = CLIP * state.spread
    error = _within(residual, limit)
    slow_profile.learn_day(profile, now, days, error)
    slow_profile.learn_weekday(profile, now, days, error, state.spread)
    slow_profile.learn_hour(profile, now, days, _within(residual - state.means[1], limit))
    lasting = state.means[slowest] - _within(state.means[slowest], limit)
    rise = max(rate / LEVEL_MEMORY, fresh) * error + 2 * rate * lasting
    state.level += rise
    for mean in range(len(MEMORIES)):
        state.means[mean] -= rise


@subroutine
def _unweighted_shift(state: Record, weights: Floats) -> float:
    """The weights expect a return to the level. This undoes that for a move too large for it."""
    mean, carried = state.means[SEASONAL - MEANS - 1], 0.0
    for a in range(SEASONAL):
        carried += weights[a]
    return float(max(1 - carried, 0.0) * (mean - _within(mean, NEW_LEVEL * state.spread)))


@subroutine
def _start_lead(lead: Record, key: int, steps: int, step: int) -> None:
    _drop_lessons(lead)
    regression.start(lead.model, PRIOR_WEIGHTS, PRIOR_VARIANCES)
    lead.key, lead.learned, weights, before = key, 0, lead.model.weights, 0.0
    for a in range(SEASONAL):
        lasts = math.exp(-(steps - 1) * step / (LASTING_FOR[a] * _memory(max(a - 1, 0), step)))
        weights[a], before = LASTING_SHARES[a] * (lasts - before), lasts


@subroutine
def _learn(lead: Record, lesson: Record, value: float, steps: int, gain: Floats) -> None:
    """Weighted so that it minimises absolute error."""
    inputs, lesson.due = lesson.inputs, 0
    error = value - lesson.base - regression.weigh(lead.model.weights, inputs)
    lead.learned += 1
    lead.error += max(ERROR_RATE, 1 / lead.learned) * (abs(error) - lead.error)
    if lead.error < FLAT:
        return
    miss, share = error / lead.error, 1 / lead.error
    for a in range(INPUTS):  # in mean errors, so that float32 serves at any scale
        inputs[a] = _within(inputs[a] * share, WILDEST)
    # An error at a busy hour costs more in the input's units; the root is a measured compromise.
    busy = min(math.sqrt(1 + lesson.base**2 / 2), MOST_BUSY)
    noise = 2 * max(abs(miss), LEAST_ERROR) * (1 + OVERLAP * min(steps, PLACES)) / busy
    regression.learn(lead.model, inputs, miss, noise, PRIOR_VARIANCES, gain)


@subroutine
def _bounded(state: Record, output: float, signed: bool) -> float:
    margin = min(OVERSHOOT * (state.highest - state.lowest), MOST_OVERSHOOT)
    output = min(max(output, state.lowest - margin), state.highest + margin)
    return output if signed else max(output, 0.0)


@subroutine
def _mix(first: Floats, second: Floats, share: float, out: Floats) -> None:
    for a in range(INPUTS):
        out[a] = first[a] + share * (second[a] - first[a])


@subroutine
def _memory(mean: int, step: int) -> int:
    return max(MEMORIES[mean], LEAST_STEPS[mean] * step)


@subroutine
def _rate(mean: int, step: int) -> float:
    return step / (_memory(mean, step) + step)


@subroutine
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
