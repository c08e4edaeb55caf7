"""Each sample's `score`, and `spike` events for the few single samples that are far out.

A sample is unusual as far as it missed its forecast. That is measured against weeks of errors,
since a scale that adapts fast hides anomalies.
"""

import math
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.changes import routines
from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.zeros import Zero
from gafcast.analyzer.detect.lifecycle import Transition, notice
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import comparison, detail
from gafcast.models.runtime.arrays import Floats, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import HOUR
from gafcast.models.runtime.stage import Stage
from gafcast.models.seasonality.profile import HOURS

_SERIES = fields(
    forecast="f8",  # for the next sample; NaN if that is not to be judged by it
    error="f8",  # mean absolute, in the input's units
    highest="f8",  # of the last weeks' values
    lowest="f8",
    previous=("f8", 2),  # the last two values
    # The far sample that waits to see whether the next ones come back.
    spike_time="i8",
    spike_value="f8",
    spike_forecast="f4",
    spike_score="f4",
    hourly_errors=("f4", HOURS),  # over `error`, less 1
    edge="f4",  # of normal, in mean errors
    last_spike="f4",  # its score, fading: the next must pass it
    aftermath="f4",  # what is left of the last large error
    samples="i4",
    waiting="u1",  # samples for which that spike may yet come back
    routines=routines.ROUTINES,
)


class Scores(NamedTuple):
    scores: Floats
    notices: list[Notice]


class Spikes(Stage):
    state = ("series",)

    def __init__(self, warnings_per_week: float) -> None:
        rarity = tuning.EAGER / warnings_per_week
        self._least_score = max(tuning.SPIKE_SCORE * rarity**tuning.PEAK_TAIL, 1.0)
        self.series = np.zeros(0, _SERIES)

    def update(self, context: Context, standings: Records, forecasts: Floats) -> Scores:
        scores = np.empty(len(forecasts), np.float32)
        spikes = _watch(self.series, *context, standings, forecasts, self._least_score, scores)
        return Scores(scores, [one for spike in spikes for one in _notices(context.rows, *spike)])


def _notices(
    rows: Records, row: int, since: int, expected: float, observed: float, score: float
) -> list[Notice]:
    """It is over by the time that it is known, so it opens and closes at once."""
    return [
        notice(
            rows[row],
            row,
            transition,
            kind="spike",
            severity="info",
            since=since,
            expected=expected,
            observed=observed,
            finding=comparison(observed, expected),
            details={"score": detail(score)},
        )
        for transition in (Transition.OPENED, Transition.RECOVERED)
    ]


@allocating
def _watch(
    states: Records,
    rows: Records,
    local: Records,
    rules: Records,
    meanings: Records,
    seasons: Records,
    standings: Records,
    forecasts: Floats,
    least_score: float,
    scores: Floats,
) -> list[tuple[int, int, float, float, float]]:
    """Each spike's arguments for `_notices`."""
    spikes = [(0, 0, 0.0, 0.0, 0.0) for _ in range(0)]
    for i in range(len(rows)):
        row, meaning, season, standing = rows[i], meanings[i], seasons[i], standings[i]
        state = states[row.series]
        if season.restarted:
            state.samples = state.waiting = 0
        state.error *= season.rescaled
        judged = meaning.zero != Zero.ASLEEP.value and meaning.zero != Zero.INCONCLUSIVE.value
        error = row.value - state.forecast if judged and row.advance == 1 else np.nan
        score = _score(state, row, error, meaning, season, standing) if judged else 0.0
        scores[i] = score
        if standing.shows_incident and standing.in_incident:  # the forecast soon follows a fault
            dark = meaning.zero == Zero.OUTAGE.value
            scores[i] = max(score, tuning.OUTAGE_SCORE if dark else tuning.INCIDENT_SCORE)

        far = judged and _is_far(state, row, score, least_score, standing)
        returns = standing.in_incident and error * (standing.usual - state.forecast) > 0
        if standing.opened or row.advance != 1:
            state.waiting = 0
        elif state.waiting:
            if _is_over(state, row, score) and _is_news(state, local[i].time, rules[i], meaning):
                since, peak = min(state.spike_time, row.time), np.float64(state.spike_score)
                spikes.append((i, since, state.spike_forecast, state.spike_value, peak))
        elif far and abs(error) > tuning.ROUNDING * meaning.whole and not returns:
            state.spike_time, state.spike_value = row.time, row.value
            state.spike_forecast, state.spike_score = state.forecast, score
            state.waiting = tuning.SPIKE_SAMPLES
        state.forecast = forecasts[i] if meaning.zero != Zero.ASLEEP.value else np.nan
    return spikes


@subroutine
def _is_far(state: Record, row: Record, score: float, least_score: float, standing: Record) -> bool:
    """A value beyond all of the last weeks' needs less of a score."""
    usual = standing.usual
    if state.samples <= tuning.WARM_UP:
        state.highest = state.lowest = row.value
    margin = tuning.RECORD_MARGIN * (state.highest - state.lowest)
    record = not state.lowest - margin <= row.value <= state.highest + margin
    fading = min(row.step / tuning.RECORD_MEMORY, 1 / tuning.WARM_UP)
    state.highest = max(state.highest + fading * (usual - state.highest), row.value)
    state.lowest = min(state.lowest + fading * (usual - state.lowest), row.value)
    state.last_spike /= 1 + row.step / tuning.SPIKE_MEMORY
    if state.last_spike < 1:
        state.last_spike = 0
    if record and not standing.in_incident and state.samples * row.step > tuning.RECORD_AFTER:
        least_score *= tuning.RECORD_SCORE / tuning.SPIKE_SCORE
    elif state.lowest < row.value < state.highest:
        reach = state.highest - usual if row.value > usual else usual - state.lowest
        if abs(row.value - usual) < tuning.RANGE_SHARE * reach:
            return False
    caution = 1 + tuning.SPIKE_CAUTION / (state.samples + tuning.WARM_UP)
    return bool(score > max(caution * least_score, state.last_spike))


@subroutine
def _score(
    state: Record, row: Record, error: float, meaning: Record, season: Record, standing: Record
) -> float:
    """`error` is NaN where there was no forecast."""
    least = max(
        tuning.LEAST_NOISE * season.typical, tuning.LEAST_COUNT_ERROR * meaning.whole, 1e-300
    )
    mean = max(state.error, least)
    # A straight line is a gap that was filled upstream, or a value that is stuck: neither is noise.
    bend, warm = (
        row.value - 2 * state.previous[0] + state.previous[1],
        state.samples > tuning.WARM_UP,
    )
    straight = warm and abs(bend) <= tuning.STRAIGHT * abs(row.value)
    state.previous[1], state.previous[0] = state.previous[0], row.value
    missed = 0.0 if math.isnan(error) or straight else abs(error)
    if standing.in_incident and state.forecast > standing.usual > 0:  # errors grow with a surge
        missed *= standing.usual / state.forecast
    # The root is halfway between no regard for the time of day and full regard.
    size = missed / (
        mean * math.sqrt(max(1 + state.hourly_errors[season.hour], tuning.QUIETEST_HOUR))
    )
    size = min(size, tuning.LARGEST_SCORE)
    if not (math.isnan(error) or straight or meaning.zero == Zero.OUTAGE.value):
        most = tuning.ERROR_CLIP * mean if warm else season.typical
        _learn(state, row.step, min(missed, most), season.hour)
        if warm:
            stride = min(
                max(tuning.EDGE_GAIN / state.samples, tuning.EDGE_STRIDE),
                tuning.LONGEST_EDGE_STRIDE,
            )
            state.edge *= 1 + stride * ((size > state.edge) - tuning.BEYOND_EDGE)
    state.edge = max(state.edge, tuning.LEAST_EDGE) if warm else tuning.FIRST_EDGE

    # A forecast that has been thrown misses again on its way back, which is the same anomaly.
    aftermath, state.aftermath = state.aftermath, tuning.AFTERMATH_FADE * max(size, state.aftermath)
    size = max(size - tuning.AFTERMATH_WEIGHT * aftermath, 0.0) if size < aftermath else size
    return float(size / state.edge) if warm else 0.0


@subroutine
def _learn(state: Record, step: int, missed: float, hour: int) -> None:
    if state.samples == 0:
        for each in range(HOURS):
            state.hourly_errors[each] = 0
    state.samples = min(state.samples + 1, 1 << 30)
    rate = max(1 / state.samples, min(step / tuning.SCORE_MEMORY, 1 / tuning.WARM_UP / 10))
    state.error += rate * (missed - state.error)
    if state.error > 0:
        rate = min(HOURS * rate, min(step / HOUR, 1.0) * tuning.HOURLY_ERROR_RATE)
        state.hourly_errors[hour] += rate * (missed / state.error - 1 - state.hourly_errors[hour])


@subroutine
def _is_over(state: Record, row: Record, score: float) -> bool:
    """Once it has come back, or has had time to open an incident and has not."""
    left = (row.value - state.spike_forecast) / (state.spike_value - state.spike_forecast)
    if left > 1:
        state.spike_value, state.spike_score = row.value, max(state.spike_score, score)
    state.waiting = 0 if left < tuning.SPIKE_BACK else state.waiting - 1
    return bool(state.waiting == 0)


@subroutine
def _is_news(state: Record, local_time: int, rule: Record, meaning: Record) -> bool:
    """Neither harmless nor a routine."""
    size = math.copysign(state.spike_score, state.spike_value - state.spike_forecast)
    if not (rule.high_is_bad if size > 0 else rule.low_is_bad):
        return False
    state.last_spike = tuning.SPIKE_AGAIN * state.spike_score
    routine = routines.excuse(state.routines, local_time, size, False) > 0
    if routine or not meaning.muted:
        routines.remember(state.routines, local_time, size, False)
    return not routine
