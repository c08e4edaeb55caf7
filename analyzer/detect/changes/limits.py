"""Each series sets its own limits, one up and one down, from the peaks that its score has reached.

That is how `warnings_per_week` comes to hold for a quiet series and a bursty one alike.
"""

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.models.runtime.arrays import Ints, Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import WEEK

# The peaks are counted in bins that widen geometrically.
LOWEST_PEAK = 1.5  # noises
PEAK_RATIO = 1.18
PEAK_BINS = 40
ONE_PEAK, MOST_PEAKS = 32, 2**16 - 1  # counts fade, so two bytes keep them in fractions

# Each pair is down, then up.
LIMITS = fields(
    exposure="f8",  # ms of samples behind the peaks
    scores=("f4", 2),  # the limits themselves
    floor="f4",  # the share of the floors under them that applies
    peak=("f4", 2),  # of the excursion under way
    peaks=("u2", (2, PEAK_BINS)),
    peak_age=("u1", 2),
    countdown="u1",
)


@subroutine
def follow_peaks(limits: Record, up: int, score: float) -> None:
    if score > max(limits.peak[up], LOWEST_PEAK):
        limits.peak[up], limits.peak_age[up] = score, 0
    for side in range(2):
        if limits.peak[side]:
            limits.peak_age[side] += 1
            if limits.peak_age[side] > tuning.PEAK_APART:
                count_peak(limits, side, True)


@subroutine
def count_peak(limits: Record, side: int, capped: bool) -> None:
    peak = min(limits.peak[side], tuning.PEAK_CAP * limits.scores[side] if capped else np.inf)
    slot = int(np.log(peak / LOWEST_PEAK) / np.log(PEAK_RATIO))
    slot = min(max(slot, 0), PEAK_BINS - 1)
    limits.peaks[side, slot] = min(np.int64(limits.peaks[side, slot]) + ONE_PEAK, MOST_PEAKS)
    limits.peak[side] = 0


@subroutine
def calibrate(limits: Record, warnings_per_week: float, both_ways: bool, step: int) -> None:
    """Count a sample, and every so often set the limits again."""
    if limits.countdown:
        limits.countdown -= 1
        return
    limits.countdown = tuning.RECALIBRATE - 1
    limits.exposure += tuning.RECALIBRATE * step
    if limits.exposure > max(tuning.PEAK_MEMORY, tuning.PEAK_MEMORY_SAMPLES * step):
        limits.exposure *= 0.9
        for slot in range(PEAK_BINS):
            limits.peaks[0, slot] = int(limits.peaks[0, slot] * 0.9)
            limits.peaks[1, slot] = int(limits.peaks[1, slot] * 0.9)
    allowed = warnings_per_week / (2 if both_ways else 1) * limits.exposure / WEEK
    limits.floor = min((tuning.EAGER / warnings_per_week) ** tuning.EAGERNESS, 1.0)
    caution = 1 + tuning.CAUTION_SAMPLES / (2 * tuning.CAUTION_SAMPLES + limits.exposure / step)
    for side in range(2):
        limits.scores[side] = caution * _limit(limits.peaks[side], allowed)


@subroutine
def _limit(peaks: Ints, allowed: float) -> float:
    """The score that `allowed` of the peaks exceed."""
    wanted = max(allowed, tuning.ENOUGH_PEAKS)
    too_many = allowed + 2 * np.sqrt(allowed) + tuning.SPARE_PEAKS  # to be chance
    extrapolated = _height(peaks, wanted) * (wanted / allowed) ** tuning.PEAK_TAIL
    return float(max(extrapolated, _height(peaks, too_many)))


@subroutine
def _height(peaks: Ints, count: float) -> float:
    above, count = 0.0, count * ONE_PEAK
    for slot in range(PEAK_BINS - 1, -1, -1):
        if above + peaks[slot] >= count:
            return float(LOWEST_PEAK * PEAK_RATIO ** (slot + 1 - (count - above) / peaks[slot]))
        above += peaks[slot]
    return LOWEST_PEAK
