"""A series' *traits*: day-long means of how the model reads it.

A day is kept as eight parts, so its means are refreshed every three hours, yet always cover each
time of day once.
"""

import math

import numpy as np

from gafcast.models.runtime.arrays import Floats, Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, HOUR, WEEK

# The first three follow the model's weights. Strength and focus are logarithms, and lead is the
# share of forecasts in which the newest sample matters most.
# The next three follow that sample's attribution from one explained step to the next. They are
# ratios, so that its weight, which wanders, cancels. Jitter is the root of its relative move,
# zigzag the share of its last moves that undo each other, and hourly their match to past hours'.
# Rhythm is the concordance of the day's pulls, part by part, with the usual day's.
TRAITS = ("strength", "focus", "lead", "jitter", "zigzag", "hourly", "rhythm")
STRENGTH, FOCUS, LEAD, JITTER, ZIGZAG, HOURLY, RHYTHM = range(7)
PULL = RHYTHM  # a part holds its mean pull where the day holds the rhythm made from it
COUNT = len(TRAITS)
ONLY_FALLS = np.arange(COUNT) >= HOURLY  # a better match to what is usual is no drift

PARTS = 8
LEAST_STEPS = 24  # explained in a "day", which is whole weeks where a real one holds fewer
RAREST = 100_000  # steps between explanations; any rarer would overflow a day's length
LEAST_FRESH = 0.6  # of the parts; those that an incident or a gap took stand in from earlier days
MEMORY = 14  # days in what is usual: each weekday twice
MOVE_RATE = np.float32(0.3)  # an explained step: zigzag looks back over about six
HOUR_BINS, HOUR_RATE = 30, np.float32(0.01)  # a visit: the hour's pattern outlasts a drift's start
DIFFUSE = 20.0  # samples of focus, past which the three leading attributions are a matter of chance

# Parts and the hour's pattern are kept as whole numbers of these units, at half the memory.
PART_UNIT, _HOUR_UNIT = 2.0**-10, np.float32(2.0**-13)
_TINY = np.float32(1e-30)
_FACTORS = 8  # float32 values whose product fits a float64

DAYS = fields(
    strengths="f8",  # products over the last few steps, which then share one logarithm
    focuses="f8",
    sums=("f4", COUNT),  # of the part under way
    size="f4",  # sum of |pull|, likewise
    hour_size="f4",  # and of |the hour's pattern|
    steps="i4",
    newest="f4",  # the newest sample's attribution, at the last explained step
    course="f4",  # running mean of its moves
    travel="f4",  # and of their sizes
    usual_size="f4",
    pulls=("f4", PARTS),
    usual_pulls=("f4", PARTS),
    parts=("i2", (PARTS, PULL)),  # the other traits
    hour=("i2", HOUR_BINS),  # the usual move at each time of the hour, in travels
    seen=("u1", PARTS),  # days in which each part was measured, up to MEMORY + 1
    fresh=("u1", PARTS),
)


@subroutine
def day_length(spacing: int) -> int:
    """For explained steps this many milliseconds apart."""
    needed = LEAST_STEPS * spacing
    return DAY if needed <= DAY else -(-needed // WEEK) * WEEK


@subroutine
def pull(reading: Record) -> np.float32:
    """The sum of the three leading attributions: how far they pull the forecast, and which way."""
    leading = reading.top_attributions
    return np.float32(leading[0] + leading[1] + leading[2])


@subroutine
def add(days: Record, reading: Record, time: int, spacing: int, new_level: bool) -> None:
    """Count one explained step towards the part under way."""
    previous, days.newest = days.newest, reading.newest_attribution
    move = days.newest - previous
    jitter = abs(move) / (abs(days.newest) + abs(previous) + _TINY)
    if not (reading.strength > 0 and jitter <= 2):  # false for NaN
        return
    days.course += MOVE_RATE * (move - days.course)
    days.travel += MOVE_RATE * (abs(move) - days.travel)
    per_travel = np.float32(1) / (days.travel + _TINY)
    days.strengths *= reading.strength
    days.focuses *= reading.focus
    days.sums[LEAD] += np.float32(reading.top_lags[0] == 0)
    days.sums[JITTER] += np.sqrt(jitter)
    days.sums[ZIGZAG] += np.float32(1) - abs(days.course) * per_travel
    if 2 * spacing <= HOUR:
        _match_hour(days, move * per_travel, time)

    # Among near-equal weights a leading one is often negative. The leading attributions then
    # disagree, and R gives the direction. But R is blind to a new level, which the lean must see.
    pulled, leading = pull(reading), reading.top_attributions
    disagree = leading[0] * leading[1] < 0 or leading[0] * leading[2] < 0
    by_chance = reading.focus > DIFFUSE and disagree and not new_level
    days.sums[PULL] += np.copysign(pulled, reading.newest) if by_chance else pulled
    days.size += abs(pulled)
    days.steps += 1
    if days.steps % _FACTORS == 0:
        _take_logarithms(days)


@subroutine
def _take_logarithms(days: Record) -> None:
    days.sums[STRENGTH] += math.log(days.strengths)
    days.sums[FOCUS] += math.log(days.focuses)
    days.strengths = days.focuses = 1


@subroutine
def _match_hour(days: Record, move: np.float32, time: int) -> None:
    place = np.uint64(time) // np.uint64(HOUR // HOUR_BINS) % np.uint64(HOUR_BINS)
    usual = np.float32(days.hour[place]) * _HOUR_UNIT
    days.sums[HOURLY] += move * usual
    days.hour_size += abs(usual)
    days.hour[place] += np.int16((move - usual) * (HOUR_RATE / _HOUR_UNIT))


@subroutine
def close_part(days: Record, part: int, least_steps: int, learns: bool) -> None:
    _take_logarithms(days)
    days.fresh[part] = days.steps >= least_steps and days.size < np.inf
    if days.fresh[part]:
        if learns:
            if days.seen[part]:  # from the day before, so that today is not compared with itself
                change = days.pulls[part] - days.usual_pulls[part]
                days.usual_pulls[part] += change / min(days.seen[part], MEMORY)
            days.seen[part] = min(days.seen[part] + 1, MEMORY + 1)
            days.usual_size += (days.size / days.steps - days.usual_size) / sum(days.seen)
        days.pulls[part] = days.sums[PULL] / days.steps
        for trait in range(PULL):
            mean = days.sums[trait] / (days.hour_size + _TINY if trait == HOURLY else days.steps)
            days.parts[part, trait] = max(round(mean / PART_UNIT), -(2**15))
    days.sums[:] = 0
    days.size = days.hour_size = days.steps = 0


@subroutine
def forget(days: Record) -> None:
    days.sums[:] = days.usual_pulls[:] = days.hour[:] = days.seen[:] = days.fresh[:] = 0
    days.size = days.hour_size = days.steps = days.course = days.travel = 0
    days.newest, days.strengths, days.focuses = np.nan, 1, 1


@subroutine
def measure(days: Record, traits: Floats) -> float:
    """Fill in the last day's traits. Returns its *lean*, or NaN if too little of it was seen.

    The lean is how far the day's level stood from the usual one, in usual pulls.
    """
    known, fresh, usual = 0, 0, 0.0
    traits[:] = 0
    for part in range(PARTS):
        if days.seen[part] > 1:
            known, fresh = known + 1, fresh + days.fresh[part]
            usual += days.usual_pulls[part]
            traits[PULL] += days.pulls[part]
            for trait in range(PULL):
                traits[trait] += days.parts[part, trait] * PART_UNIT
    if fresh < max(LEAST_FRESH * known, 2):
        return np.nan
    for trait in range(COUNT):
        traits[trait] /= known
    traits[HOURLY] = max(traits[HOURLY], 0)  # less than no match is chance
    today, usual = traits[PULL], usual / known

    # Without a daily cycle the concordance would be noise; the floor then holds it near 1.
    apart, total = 0.0, known * (0.25 * np.float64(days.usual_size)) ** 2
    for part in range(PARTS):
        if days.seen[part] > 1:
            pulled, expected = days.pulls[part] - today, days.usual_pulls[part] - usual
            apart, total = apart + (pulled - expected) ** 2, total + pulled**2 + expected**2
    traits[RHYTHM] = 1 - apart / total
    return float(abs(today - usual) / days.usual_size)


def counted(departures: Floats) -> Floats:
    """Without the rises that are no drift."""
    return np.where(ONLY_FALLS, np.minimum(departures, 0), departures)
