"""A drift's likely cause, what it has done to the forecasts, and what an operator should do."""

import math
from typing import Literal, NamedTuple, TypeAlias

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.drift.symptoms import CYCLE, ERROR, ROUGHNESS
from gafcast.models.runtime.arrays import Floats

Cause: TypeAlias = Literal["smoothed", "noisier", "no_daily_cycle", "stale_model", "unknown"]

_ADVICE: dict[Cause, str] = {
    "smoothed": "Check whether the collector now averages its samples, or repeats a value",
    "noisier": "Check the collector's timing, and the cell for interference or new settings",
    "no_daily_cycle": "Check whether the cell is capped or carries test traffic, and that its "
    "counter is still the same one",
    "stale_model": "Train the model again on recent data, and try the new one with --shadow",
    "unknown": "Nothing needs doing unless the forecasts have got worse",
}


class Verdict(NamedTuple):
    cause: Cause
    finding: str
    effect: str
    advice: str
    error_ratio: float  # of the last day's forecasts to the usual day's


def verdict(symptoms: Floats, learns: bool) -> Verdict:
    """A model that `learns` as it serves cannot go stale."""
    roughness, error, cycle = (float(symptoms[at]) for at in (ROUGHNESS, ERROR, CYCLE))
    evidence: dict[Cause, float] = {
        "smoothed": -roughness / tuning.SMOOTHED,
        "noisier": roughness / tuning.NOISIER,
        "no_daily_cycle": -cycle / tuning.CYCLE_LOST,
        "unknown": 1.0,
    }
    # Errors follow the moves between samples, unless the model no longer fits.
    lagging = not learns and error - roughness > tuning.STALE
    if lagging and error > tuning.WORSE_FORECASTS:
        evidence["stale_model"] = (error - max(roughness, 0)) / tuning.STALE
    cause = max(evidence, key=evidence.__getitem__)

    finding = {
        "smoothed": "its samples now look smoothed or repeated: "
        f"they move {_change(roughness)} from one to the next",
        "noisier": f"its samples have become noisier: "
        f"they move {_change(roughness)} from one to the next",
        "no_daily_cycle": "it has lost its daily cycle: "
        f"the last day had {math.exp(cycle):.0%} of the usual swing",
        "stale_model": "the trained model no longer fits its traffic",
        "unknown": "the model reads it differently, though its noise and daily cycle are as usual",
    }[cause]
    effect = "Forecasts are as accurate as before"
    if abs(error) > tuning.WORSE_FORECASTS:
        way = "worse" if error > 0 else "better"
        effect = f"Forecasts have got {way}: they miss by {_change(error)}"
    advice = _ADVICE[cause]
    if lagging and cause != "stale_model":
        advice += ". If the change is here to stay, train the model again"
    return Verdict(cause, finding, effect, advice, math.exp(error))


def _change(logarithm: float) -> str:
    ratio = math.exp(logarithm)
    if ratio >= 2:
        return f"{ratio:.1f} times as much"
    return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'}"
