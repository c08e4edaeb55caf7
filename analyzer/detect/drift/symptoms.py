"""What has changed in the samples and the errors themselves. That names a drift's cause.

Like the traits, these are kept for each part of the last day.
"""

import math

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.drift.traits import MEMORY, PART_UNIT, PARTS
from gafcast.models.runtime.arrays import Floats, Record, fields
from gafcast.models.runtime.compiled import subroutine

# Each symptom is a logarithm of the last day over the usual one: of the moves between samples, of
# the forecast's errors, and of the size of the daily cycle.
ROUGHNESS, ERROR, CYCLE = range(3)
SYMPTOMS = 3
_LEVEL, _SHAPE = 2, 3  # a part holds these where the day holds the cycle that is made from them
_MEANS = 4

DAYS = fields(
    sums=("f4", _MEANS),  # of the part under way
    usual=("f4", CYCLE),
    previous="f4",  # the last sample's level
    steps="i4",
    parts=("i2", (PARTS, _MEANS)),
    seen="u1",  # a bit for each part
    days="u1",  # in what is usual
)


@subroutine
def add(days: Record, season: Record, error: float) -> None:
    """`error` is relative, and NaN after a gap."""
    move, days.previous = season.level - days.previous, season.level
    if season.known and season.level and not math.isnan(error):
        days.sums[ROUGHNESS] += min(abs(move), tuning.LARGEST_SYMPTOM)
        days.sums[ERROR] += min(abs(error), tuning.LARGEST_SYMPTOM)
        days.sums[_LEVEL] += season.level
        days.sums[_SHAPE] += season.shape
        days.steps += 1


@subroutine
def close_part(days: Record, part: int, least_steps: int) -> None:
    for at in range(_MEANS):
        if days.steps >= least_steps:
            mean = days.sums[at] / days.steps
            mean = math.log(mean + tuning.LEAST_NOISE / 10) if at < _LEVEL else mean
            days.parts[part, at] = min(max(round(mean / PART_UNIT), -(2**15)), 2**15 - 1)
            days.seen |= np.uint8(1 << part)
        days.sums[at] = 0
    days.steps = 0


@subroutine
def measure(days: Record, learns: bool, symptoms: Floats) -> None:
    """Fill in the last day's symptoms. All are 0 until a usual day is known."""
    count = level = shape = product = square = 0.0
    symptoms[:] = 0
    for part in range(PARTS):
        if days.seen >> part & 1:
            today, usual = (
                days.parts[part, _LEVEL] * PART_UNIT,
                days.parts[part, _SHAPE] * PART_UNIT,
            )
            count, level, shape = count + 1, level + today, shape + usual
            product, square = product + today * usual, square + usual * usual
            for at in range(CYCLE):
                symptoms[at] += days.parts[part, at] * PART_UNIT
    if not count:
        return
    days.days = min(days.days + learns, MEMORY)
    for at in range(CYCLE):
        excess = symptoms[at] / count - days.usual[at]
        symptoms[at] = excess if days.days > learns else 0
        if learns:
            days.usual[at] += excess / days.days
    # The slope of the day's levels on the profile's. A series with no cycle has none to lose.
    floor = count * tuning.LEAST_CYCLE**2
    slope = (product - level * shape / count + floor) / (square - shape * shape / count + floor)
    symptoms[CYCLE] = math.log(max(slope, tuning.LEAST_CYCLE))


@subroutine
def are_absent(symptoms: Floats) -> bool:
    noise = max(abs(symptoms[ROUGHNESS]), abs(symptoms[ERROR]))
    return bool(noise < tuning.CLEAR_SYMPTOM and -symptoms[CYCLE] < 2 * tuning.CLEAR_SYMPTOM)


@subroutine
def forget(days: Record) -> None:
    days.sums[:] = 0
    days.steps = days.seen = days.days = 0
