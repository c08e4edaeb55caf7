"""Joins the stages' results into forecasts, and keeps each series' latest one and its accuracy."""

import numpy as np

from gafcast.analyzer.explain.correlation import READING
from gafcast.models.intervals import Bounds
from gafcast.models.runtime.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage

RECENT_RATE = 1 / 480  # a sample: about a day of 3-minute samples
# Recent errors are summed over this many samples, and fade out over as many more. A running mean
# would never forget one wild value.
BLOCK = 240

# NaN is "no value" throughout.
FORECAST = fields(
    time="i8",  # being forecast
    step="i8",
    observed="f8",
    forecast="f8",
    lower="f8",
    upper="f8",
    expected="f8",  # what had been forecast for `observed`; NaN after a gap
    expected_lower="f8",
    expected_upper="f8",
    usual="f8",  # what a healthy series would have shown for `observed`; it follows no incident
    residual="f4",  # the signed distance of `observed` from it, in noises
    noise="f4",  # relative: `observed` over `usual` is about exp(residual * noise)
    score="f4",  # how unusual `observed` was; 1 is the edge of normal
    reading=READING,
    drift="f4",
    series="i4",
    filled="i4",
    kind="u1",
)

# Over the forecasts whose slot then had a sample. The baseline repeats the last value.
SCORE = fields(
    forecasts="i8",
    scored="i8",
    covered="i8",
    error="f8",  # summed
    baseline_error="f8",
    block=("f4", 2),  # both summed over the present block
    block_before=("f4", 2),
    recent_error="f8",  # means
    recent_baseline_error="f8",
    recent_coverage="f8",
)


class Scorecard(Stage):
    state = ("latest", "scores")

    def __init__(self) -> None:
        # Its `reading` is the last explained one. `filled` is 0 for a series with no forecast.
        self.latest = np.zeros(0, FORECAST)
        self.scores = np.zeros(0, SCORE)

    def update(
        self,
        rows: Records,
        forecasts: Floats,
        bounds: Bounds,
        readings: Records,
        standings: Records,
        unusualness: Floats,
        drift: Floats,
        places: Ints,
        out: Records,
    ) -> None:
        """Write each row's forecast to its place in `out`."""
        columns = forecasts, bounds.lower, bounds.upper, readings, standings, unusualness, drift
        _update(rows, *columns, self.latest, self.scores, places, out)


@compiled
def _update(
    rows: Records,
    forecasts: Floats,
    lower: Floats,
    upper: Floats,
    readings: Records,
    standings: Records,
    unusualness: Floats,
    drift: Floats,
    latest: Records,
    scores: Records,
    places: Ints,
    out: Records,
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        record, score = latest[row.series], scores[row.series]
        score.forecasts += 1
        if row.advance == 1:
            tally(score, record, row.value)
            record.expected = record.forecast
            record.expected_lower, record.expected_upper = record.lower, record.upper
        else:
            record.expected = record.expected_lower = record.expected_upper = np.nan
        record.time, record.step, record.observed = row.time + row.step, row.step, row.value
        record.forecast, record.lower, record.upper = forecasts[i], lower[i], upper[i]
        record.series, record.filled, record.drift = row.series, row.filled, drift[i]
        record.kind = row.kind
        record.usual, record.residual = standings[i].usual, standings[i].residual
        record.noise, record.score = standings[i].noise, unusualness[i]
        if readings[i].explained or row.filled == 1:
            record.reading = readings[i]
        out[places[i]] = record
        out[places[i]].reading = readings[i]


@subroutine
def tally(score: Record, previous: Record, value: float) -> None:
    error, baseline_error = abs(value - previous.forecast), abs(value - previous.observed)
    covered = previous.lower <= value <= previous.upper
    score.scored += 1
    score.covered += covered
    score.error += error
    score.baseline_error += baseline_error
    rate = max(RECENT_RATE, 1 / score.scored)
    score.recent_coverage += rate * (covered - score.recent_coverage)

    score.block[0] += error
    score.block[1] += baseline_error
    faded, count = 1 - ((score.scored - 1) % BLOCK + 1) / BLOCK, min(score.scored, BLOCK)
    score.recent_error = (score.block[0] + faded * score.block_before[0]) / count
    score.recent_baseline_error = (score.block[1] + faded * score.block_before[1]) / count
    if faded == 0:
        score.block_before[0], score.block_before[1] = score.block[0], score.block[1]
        score.block[0] = score.block[1] = 0
