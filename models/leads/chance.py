"""The chance that some sample of the coming span is beyond a limit.

A first guess comes from how far the span's extreme usually lies from the forecast, so a limit that
was never crossed has a chance too. A logistic regression on the crossings then corrects the guess.
"""

import math

import numpy as np

from gafcast.models.leads import regression
from gafcast.models.leads.intervals import LEAST_OUTLIER
from gafcast.models.leads.plan import KeyedStage, ring_place, steps_of
from gafcast.models.leads.regression import INPUTS, REGRESSION
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.durations import MINUTE
from gafcast.models.scale import compress, restate
from gafcast.models.seasonality.model import Seasons

ABOVE, BELOW = 1, -1  # a side; times it, every extreme is a maximum

# The inputs: the first guess at the log odds, how far five levels lie past the t+1 forecast in mean
# errors, the share of recent spans that crossed, and 1.
GUESS, USUAL_PEAK, USUAL_NEXT, SAMPLE, MEAN, PEAK, CROSSED, ONE = range(INPUTS)
PRIOR_WEIGHTS = np.array([1.0, 0, 0, 0, 0, 0, 0, 0])
PRIOR_VARIANCES = np.array([0.1, 0.05, 0.05, 0.02, 0.05, 0.05, 0.3, 0.3])
LOG_ODDS = 1.39  # a mean error: that of the logistic distribution
MOST_ERRORS = 6.0  # mean errors that an input counts for, but for the guess
CERTAIN = 12.0  # log odds
LEAST_VARIANCE = 1e-3  # of an outcome, so that one surprise cannot overturn the weights
CYCLE_SHARE, REVERSION = 0.8, 0.3  # of the usual rise, and of the way back to the usual, expected

PROBE_EVERY, MOST_PROBES = 20 * MINUTE, 24  # times at which the seasonal model is asked
FEWEST_STEPS = 8  # the running means remember a span, or so many steps
PLACES = 8  # spans that are watched at a time; more would mostly share their extremes
OVERLAP = 0.3  # of a lesson, which each other that was watched with it repeats
ERROR_RATE, CROSSED_RATE = 0.01, 0.1  # a lesson: about 15 spans, and one or two
FIRST_ERROR, LEAST_ERROR = 0.25, 1e-12  # about 25% until the series shows its own; and rounding

# A span that is being watched. Its `peak` so far is compared with the one `expected`.
_LESSON = fields(due="i8", expected="f8", peak="f8", inputs=("f4", INPUTS))
_SIDE = fields(
    key="i8",
    limit="f8",
    chance="f8",  # the latest
    span="i8",  # in steps
    learned="i8",
    scale="f8",  # the guard's, which the next four are in
    mean="f8",
    peak="f8",  # of the recent samples, sinking towards their mean
    excess="f8",  # how far a span's extreme usually passes the one expected
    error="f8",  # its mean distance from that
    crossed="f8",
    model=REGRESSION,
    lessons=(_LESSON, PLACES),
)


class LimitChance(KeyedStage):
    state = ("sides",)

    def __init__(self, sides: tuple[int, ...], span: int) -> None:
        """`sides` are those that any KPI has a limit on, and `span` is in milliseconds."""
        self._span, probes = span, min(-(-span // PROBE_EVERY), MOST_PROBES) if sides else 0
        self.leads = -span * np.arange(1, probes + 1) // max(probes, 1)  # for the seasonal model
        self.keys = {"sides": np.array(sides, np.int64)}
        self.sides = np.zeros((0, len(sides)), _SIDE)

    def configure(self, series: Ints, limits: Floats) -> None:
        """`limits` has each series' lower and upper one, which is infinite if it has none."""
        for column, side in enumerate(self.keys["sides"]):
            self.sides["key"][series, column] = side
            self.sides["limit"][series, column] = limits[:, int(side == ABOVE)]

    def update(
        self, rows: Records, views: Records, seasons: Seasons, forecasts: Floats, normal: Bools
    ) -> Floats:
        """[rows, 1], NaN where there is no limit; no column if no KPI has one.

        The last of the seasonal model's leads are `leads`.
        """
        chances = np.empty((len(rows), min(self.sides.shape[1], 1)))
        if chances.size:
            usual = np.ascontiguousarray(seasons.ahead[:, -len(self.leads) :, 1])
            read = rows, views, seasons.rows, usual, forecasts, normal
            scratch = np.empty((2, INPUTS), np.float32)
            _update(*read, self._span, self.sides, scratch, chances[:, 0])
        return chances

    def latest(self, series: Ints | slice) -> Floats:
        sides = self.sides[["limit", "chance", "span"]][series]
        known = np.isfinite(sides["limit"]) & (sides["span"] > 0)
        return np.where(known.any(1), (sides["chance"] * known).sum(1).clip(max=1), np.nan)


@compiled
def _update(
    rows: Records,
    views: Records,
    seasons: Records,
    usual: Floats,
    forecasts: Floats,
    normal: Bools,
    span: int,
    states: Records,
    scratch: Floats,
    out: Floats,
) -> None:
    inputs, gain = scratch[0], scratch[1]
    for i in range(len(rows)):
        row, scale, out[i] = rows[i], views[i].scale, np.nan
        for state in states[row.series]:
            if math.isinf(state.limit):
                continue
            side, steps, slot = state.key, steps_of(-span, row.step), row.time // row.step
            value, forecast = side * views[i].measured, side * compress(forecasts[i], scale)
            limit = side * compress(state.limit, scale or abs(state.limit))
            if state.scale != scale or state.span != steps:
                _adapt(state, steps, scale, value)
            if normal[i]:
                _follow(state, value)
                place = ring_place(slot, steps, PLACES)
                if place >= 0 and state.lessons[place].due == row.time:
                    _learn(state, state.lessons[place], limit, gain)

            usual_next, usual_peak = _usual(seasons[i], usual[i], side, scale, forecast)
            expected = forecast + CYCLE_SHARE * (usual_peak - usual_next)
            expected += REVERSION * (usual_next - forecast) * (steps > 1)
            levels = usual_peak, usual_next, value, state.mean, state.peak
            for n, level in enumerate(levels):
                errors = (level - forecast) / state.error
                inputs[USUAL_PEAK + n] = min(max(errors, -MOST_ERRORS), MOST_ERRORS)
            guess = LOG_ODDS * (expected + state.excess - limit) / state.error
            inputs[GUESS] = min(max(guess, -CERTAIN), CERTAIN)
            inputs[CROSSED], inputs[ONE] = state.crossed, 1
            state.chance = _chance(state.model, inputs)
            if not normal[i] and value > limit:  # an outage goes on, as far as anyone can tell
                state.chance = 1.0
            out[i] = state.chance if math.isnan(out[i]) else min(out[i] + state.chance, 1.0)

            place = ring_place(slot + steps, steps, PLACES)
            if place >= 0 and normal[i]:
                lesson = state.lessons[place]
                lesson.due, lesson.expected = row.time + steps * row.step, expected
                lesson.peak = -np.inf
                for a in range(INPUTS):
                    lesson.inputs[a] = inputs[a]


@subroutine
def _usual(
    season: Record, probes: Floats, side: int, scale: float, unknown: float
) -> tuple[float, float]:
    """The seasonal model's next level, and its extreme in the span."""
    if math.isnan(season.coming):
        return unknown, unknown
    peak = side * season.coming
    for probe in probes:
        peak = side * probe if side * probe > peak else peak
    return side * restate(season.coming, season.unit, scale), restate(peak, season.unit, scale)


@subroutine
def _adapt(state: Record, steps: int, scale: float, value: float) -> None:
    """To a new scale of the guard's, or begin again for another span."""
    if state.span != steps:
        regression.start(state.model, PRIOR_WEIGHTS, PRIOR_VARIANCES)
        state.learned, state.excess, state.error = 0, 0, FIRST_ERROR
    state.span, state.scale, state.mean, state.peak = steps, scale, value, value
    for place in range(PLACES):
        state.lessons[place].due = 0


@subroutine
def _follow(state: Record, value: float) -> None:
    rate = 1 / max(state.span, FEWEST_STEPS)
    state.mean += rate * (value - state.mean)
    state.peak = max(value, state.peak + rate * (state.mean - state.peak))
    for place in range(PLACES):
        state.lessons[place].peak = max(state.lessons[place].peak, value)


@subroutine
def _learn(state: Record, lesson: Record, limit: float, gain: Floats) -> None:
    state.learned += 1
    rate, lesson.due = max(ERROR_RATE, 1 / (state.learned + 1)), 0
    error, crossed = lesson.peak - lesson.expected - state.excess, int(lesson.peak > limit)
    most = MOST_ERRORS * state.error + LEAST_OUTLIER  # one glitch must not raise every chance
    error = min(max(error, -most), most)
    state.excess += rate * error
    state.error = max(state.error + rate * (abs(error) - state.error), LEAST_ERROR)
    state.crossed += CROSSED_RATE * (crossed - state.crossed)

    chance = _chance(state.model, lesson.inputs)
    variance = max(chance * (1 - chance), LEAST_VARIANCE)
    noise = (1 + OVERLAP * min(state.span, PLACES)) / variance
    miss = (crossed - chance) / variance
    regression.learn(state.model, lesson.inputs, miss, noise, PRIOR_VARIANCES, gain)


@subroutine
def _chance(model: Record, inputs: Floats) -> float:
    log_odds = min(max(regression.weigh(model.weights, inputs), -CERTAIN), CERTAIN)
    return 1 / (1 + math.exp(-log_odds))
