"""What a healthy series would show: the seasonal profile, at the level of its last calm days.

A slide has no sudden move to be found by, so it is measured from here.
"""

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.changes import baseline
from gafcast.analyzer.detect.changes.baseline import BASELINE
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.scale import restate

USUAL = fields(
    baseline=BASELINE,
    steady="i8",  # when the series was last near it
    spread="f4",  # the mean distance of samples from it
    samples="i4",  # that it has followed, at times of day that were known
    far_run="i4",  # samples in a row that were far from it; negative if below
    nonzero="u1",  # samples that it has followed, up to 255
)


@subroutine
def follow(usual: Record, row: Record, rule: Record, season: Record, running: float) -> None:
    """Take a sample that is in no incident. Until a day is known, usual is the `running` level."""
    usual.nonzero += row.value != 0 and usual.nonzero < 255
    if not season.known:
        if not usual.samples:
            baseline.place(usual.baseline, running, season)
        return
    if (
        not season.unit / tuning.OTHER_SCALE
        <= usual.baseline.unit
        <= season.unit * tuning.OTHER_SCALE
    ):
        return  # the profile followed a fault, and has yet to come back
    level = baseline.level(usual.baseline, season)
    usual.samples = min(usual.samples + 1, tuning.NOISE_SAMPLES)
    reach = (
        tuning.NOISE_CLIP * usual.spread if usual.samples > tuning.WARM_UP else tuning.LARGEST_MOVE
    )
    error = min(max(season.level - level, -reach), reach)
    usual.spread += (max(abs(error), tuning.LEAST_NOISE) - usual.spread) / usual.samples
    memory = tuning.USUAL_SHARE_MEMORY if rule.share else tuning.USUAL_MEMORY
    rate = min(row.step / memory, tuning.USUAL_RATE)
    baseline.place(usual.baseline, level + rate * error, season)


@subroutine
def beyond_profile(usual: Record, season: Record) -> float:
    """How far the sample lies above every time of day or, if negative, below."""
    if not usual.samples:
        return float(season.level - baseline.level(usual.baseline, season))
    level = season.level
    if usual.baseline.unit != season.unit:
        level = restate(level, season.unit, usual.baseline.unit)
    level -= usual.baseline.offset
    return float(max(level - season.highest, 0) + min(level - season.lowest, 0))


@subroutine
def has_slid(usual: Record, row: Record, rule: Record, season: Record, scatter: float) -> bool:
    """Whether the series has been far from usual for some hours.

    It must have left its whole profile, or be very far from a time of the week that it has shown
    twice. Otherwise every first weekend would be a slide. A slow erosion widens the spread, but
    not the `scatter` from one sample to the next.
    """
    distance = season.level - baseline.level(usual.baseline, season)
    far = max(
        tuning.MATERIAL_SHARE if rule.share else tuning.SLIDE,
        tuning.SLIDE_SPREADS * (min(usual.spread, scatter) if rule.share else usual.spread),
    )
    if abs(distance) < far / 2 or not usual.steady:
        usual.steady = row.time
    is_far = abs(distance) > far and season.known and usual.samples > tuning.WARM_UP
    if is_far and not (season.confirmed and abs(distance) > tuning.SLIDE_WITHIN_PROFILE):
        is_far = abs(beyond_profile(usual, season)) > far
    side = int(np.sign(distance)) * is_far
    usual.far_run = usual.far_run + side if usual.far_run * side > 0 else side
    samples = abs(usual.far_run)
    return bool(samples >= tuning.SLIDE_SAMPLES and samples * row.step >= tuning.SLIDE_TIME)
