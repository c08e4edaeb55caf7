"""A series' *traits*: day-long means of how the model reads it, and how to say that one moved.

A day is kept as eight parts, so its means are refreshed every three hours, yet always cover each
time of day once.
"""

import math

import numpy as np

from gafcast.analyzer.wording import figure
from gafcast.models.arrays import Floats, Record, fields
from gafcast.models.compiled import compiled
from gafcast.models.stage import DAY, WEEK

# Strength, focus and jitter are logarithms. Lead is the share of forecasts in which the newest
# sample matters most. Jitter is the relative move of the pull from one explained step to the next.
# Rhythm is the concordance of the day's pulls, part by part, with the usual day's.
TRAITS = ("strength", "focus", "lead", "jitter", "rhythm")
STRENGTH, FOCUS, LEAD, JITTER, RHYTHM = range(5)
PULL = RHYTHM  # a part holds its mean pull where the day holds the rhythm made from it
COUNT = len(TRAITS)

PARTS = 8
LEAST_STEPS = 24  # explained in a "day", which is whole weeks where a real one holds fewer
RAREST = 100_000  # steps between explanations; any rarer would overflow a day's length
LEAST_FRESH = 0.6  # of the parts; those that an incident or a gap took stand in from earlier days
LEAST_JITTER = 0.003  # keeps the logarithm finite
MEMORY = 14  # days in what is usual: each weekday twice

DAYS = fields(
    sums=("f4", COUNT),  # of the part under way
    size="f4",  # sum of |pull|, likewise
    steps="i4",
    pull="f4",  # at the last explained step
    usual_size="f4",
    parts=("f4", (PARTS, COUNT)),
    usual_pulls=("f4", PARTS),
    seen=("u1", PARTS),  # days in which each part was measured, up to MEMORY + 1
    fresh=("u1", PARTS),
)


@compiled
def day_length(spacing: int) -> int:
    """For explained steps this many milliseconds apart."""
    needed = LEAST_STEPS * spacing
    return DAY if needed <= DAY else -(-needed // WEEK) * WEEK


@compiled
def pull(reading: Record) -> np.float32:
    """The sum of the three leading attributions: how far they pull the forecast, and which way."""
    leading = reading.top_attributions
    return np.float32(leading[0] + leading[1] + leading[2])


@compiled
def add(days: Record, reading: Record) -> None:
    """Count one explained step towards the part under way."""
    previous, days.pull = days.pull, pull(reading)
    jitter = abs(days.pull - previous) / (abs(days.pull) + abs(previous))
    if not (reading.strength > 0 and jitter <= 2):  # false for NaN
        return
    days.sums[STRENGTH] += math.log(reading.strength)
    days.sums[FOCUS] += math.log(reading.focus)
    days.sums[LEAD] += reading.top_lags[0] == 0
    days.sums[JITTER] += math.log(jitter + np.float32(LEAST_JITTER))
    days.sums[PULL] += days.pull
    days.size += abs(days.pull)
    days.steps += 1


@compiled
def close_part(days: Record, part: int, least_steps: int, learns: bool) -> None:
    days.fresh[part] = days.steps >= least_steps and days.size < np.inf
    if days.fresh[part]:
        if learns:
            if days.seen[part]:  # from the day before, so that today is not compared with itself
                change = days.parts[part, PULL] - days.usual_pulls[part]
                days.usual_pulls[part] += change / min(days.seen[part], MEMORY)
            days.seen[part] = min(days.seen[part] + 1, MEMORY + 1)
            days.usual_size += (days.size / days.steps - days.usual_size) / days.seen.sum()
        for trait in range(COUNT):
            days.parts[part, trait] = days.sums[trait] / days.steps
    days.sums[:] = 0
    days.size = days.steps = 0


@compiled
def forget(days: Record) -> None:
    days.sums[:] = days.usual_pulls[:] = days.seen[:] = days.fresh[:] = 0
    days.size, days.steps, days.pull = 0, 0, np.nan


@compiled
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
            for trait in range(COUNT):
                traits[trait] += days.parts[part, trait]
    if fresh < max(LEAST_FRESH * known, 2):
        return np.nan
    traits /= known
    today, usual = traits[PULL], usual / known

    # Without a daily cycle the concordance would be noise; the floor then holds it near 1.
    apart, total = 0.0, known * (0.25 * np.float64(days.usual_size)) ** 2
    for part in range(PARTS):
        if days.seen[part] > 1:
            own, expected = days.parts[part, PULL] - today, days.usual_pulls[part] - usual
            apart, total = apart + (own - expected) ** 2, total + own**2 + expected**2
    traits[RHYTHM] = 1 - apart / total
    return float(abs(today - usual) / days.usual_size)


def plain(trait: int, value: float) -> float:
    """A trait's figure as users see it."""
    return math.exp(value) if trait in (STRENGTH, FOCUS, JITTER) else value


def moved(trait: int, usual: float, today: float) -> str:
    """A clause for an event's summary."""
    before, now = plain(trait, usual), plain(trait, today)
    way = "up" if now > before else "down"
    if trait == STRENGTH:
        return f"the correlation's strength is now {now:.2g}, {way} from {before:.2g}"
    if trait == FOCUS:
        return f"the forecast now rests on {_samples(now)} samples, {way} from {_samples(before)}"
    if trait == LEAD:
        return f"the newest sample leads {now:.0%} of the forecasts, {way} from {before:.0%}"
    if trait == JITTER:
        return f"the leading attributions move by {now:.1%} a step, {way} from {before:.1%}"
    return (
        f"the attributions' match to their usual daily cycle is {now:.2f}, {way} from {before:.2f}"
    )


def _samples(focus: float) -> str:
    return figure(round(focus, 1 if focus < 10 else 0))
