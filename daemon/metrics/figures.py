"""What the metrics read of a series. A daemon keeps a copy for each, so it holds nothing more."""

import numpy as np

from gafcast.models.runtime.arrays import Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine

FIGURES = fields(
    **dict.fromkeys(("time", "step", "scored"), "i8"),
    **dict.fromkeys(("observed", "forecast", "lower", "upper"), "f8"),
    **dict.fromkeys(("expected", "expected_lower", "expected_upper"), "f8"),
    **dict.fromkeys(("recent_error", "recent_baseline_error", "recent_coverage"), "f8"),
    **dict.fromkeys(("score", "drift", "strength", "shift", "focus"), "f4"),
    filled="i4",
)


def figures_of(forecasts: Records, scores: Records) -> Records:
    """From a FORECAST and a SCORE record for each row."""
    figures = np.empty(len(forecasts), FIGURES)
    _copy_each(forecasts, scores, figures)
    return figures


@compiled
def _copy_each(forecasts: Records, scores: Records, figures: Records) -> None:
    for row in range(len(figures)):
        copy_figures(forecasts[row], scores[row], figures[row])


@subroutine
def copy_figures(forecast: Record, score: Record, out: Record) -> None:
    out.time, out.step, out.filled = forecast.time, forecast.step, forecast.filled
    out.observed, out.score, out.drift = forecast.observed, forecast.score, forecast.drift
    out.forecast, out.lower, out.upper = forecast.forecast, forecast.lower, forecast.upper
    out.expected = forecast.expected
    out.expected_lower, out.expected_upper = forecast.expected_lower, forecast.expected_upper
    reading = forecast.reading
    out.strength, out.shift, out.focus = reading.strength, reading.shift, reading.focus
    out.scored, out.recent_coverage = score.scored, score.recent_coverage
    out.recent_error, out.recent_baseline_error = score.recent_error, score.recent_baseline_error
