"""Each series sets its own limits, one up and one down, from the peaks that its score has reached.

That is how `warnings_per_week` comes to hold for a quiet series and a bursty one alike. The state
is part of a series' episode record.
"""

import numpy as np

from gafcast.models.runtime.arrays import Floats, Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import WEEK

LOWEST_PEAK = 1.5  # noises; the first of the bins, which widen geometrically
PEAK_RATIO = 1.18
PEAK_BINS = 40
PEAK_APART = 8  # samples; scores closer than this are one excursion
PEAK_CAP = 1.5  # limits; a real fault counts as no more, so a few of them blunt nothing
BLIP = 8  # samples; an incident that is over by then was a burst, and counts in full
ENOUGH_PEAKS = 8.0  # to trust their count; a rarer limit is extrapolated from there
SPARE_PEAKS = 3.0  # beyond chance, before the count overrules the extrapolation
TAIL = 0.2  # ten times rarer is 10**TAIL times higher, as measured on real traffic
PEAK_MEMORY = 4 * WEEK
RECALIBRATE = 16  # samples between looks at the peaks
YOUTH = 100  # samples; limits start half as high again, while noise and profile are still rough

# A quiet series is not made to spend its warnings: a change must also be clear or material.
CLEAR = 5.0  # noises, which Gaussian noise all but never reaches
MATERIAL = 0.4  # in level: a third lost, or half as much again
EAGER, EAGERNESS = 3.0, 0.4  # warnings a week past which both give way, and the power they do it by


@subroutine
def follow_peaks(state: Record, up: int, score: float) -> None:
    if score > max(state.peak[up], LOWEST_PEAK):
        state.peak[up], state.peak_age[up] = score, 0
    for side in range(2):
        if state.peak[side]:
            state.peak_age[side] += 1
            if state.peak_age[side] > PEAK_APART:
                count_peak(state, side, min(state.peak[side], PEAK_CAP * state.limits[side]))


@subroutine
def count_peak(state: Record, side: int, peak: float) -> None:
    slot = int(np.log(peak / LOWEST_PEAK) / np.log(PEAK_RATIO))
    state.peaks[side, min(slot, PEAK_BINS - 1)] += 1
    state.peak[side] = 0


@subroutine
def calibrate(state: Record, warnings_per_week: float, step: int) -> None:
    state.countdown = RECALIBRATE
    state.exposure += RECALIBRATE * step
    if state.exposure > max(PEAK_MEMORY, 2000 * step):
        state.exposure *= 0.9
        for slot in range(PEAK_BINS):  # `*=` on the array takes a second to compile
            state.peaks[0, slot] *= np.float32(0.9)
            state.peaks[1, slot] *= np.float32(0.9)
    rate = warnings_per_week / (2 if state.low_is_bad and state.high_is_bad else 1)
    state.floor = min((EAGER / warnings_per_week) ** EAGERNESS, 1.0)
    caution = 1 + YOUTH / (2 * YOUTH + state.exposure / step)
    for side in range(2):
        state.limits[side] = caution * _limit(state.peaks[side], rate * state.exposure / WEEK)


@subroutine
def _limit(peaks: Floats, allowed: float) -> float:
    """The score that `allowed` of the peaks exceed."""
    wanted = max(allowed, ENOUGH_PEAKS)
    too_many = allowed + 2 * np.sqrt(allowed) + SPARE_PEAKS  # to be chance
    extrapolated = _height(peaks, wanted) * (wanted / allowed) ** TAIL
    return float(max(extrapolated, _height(peaks, too_many)))


@subroutine
def _height(peaks: Floats, count: float) -> float:
    above = 0.0
    for slot in range(PEAK_BINS - 1, -1, -1):
        if above + peaks[slot] >= count:
            return float(LOWEST_PEAK * PEAK_RATIO ** (slot + 1 - (count - above) / peaks[slot]))
        above += peaks[slot]
    return LOWEST_PEAK
