"""`drift` incidents: a series' traits have left the range of its last two weeks.

The score is the length of the traits' departures, each in units of its limit: 1 opens an incident.
So one trait can open it alone, and several that agree open it sooner.
"""

import math
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.detect.changes import OUTAGE, Changes
from gafcast.analyzer.detect.drift import traits
from gafcast.analyzer.detect.drift.telling import (
    OPENED,
    RECOVERED,
    RESTARTED,
    SETTLED,
    DriftNotice,
    tell,
)
from gafcast.analyzer.detect.drift.traits import COUNT, MEMORY, PARTS
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.stage import Stage

# A departure is in *spreads*: the standard deviation of that trait from day to day.
# Real traffic scores 1 less than once a month. Strength and focus have the longest tails, since
# they follow the model's weights. Each array has the order of TRAITS.
LIMITS = np.array([7.0, 7.0, 5.0, 6.3, 5.5, 3.2, 5.5])
BACK = 0.5  # a score under it, for half a day, is a recovery
SETTLE_DAYS = 4  # after which it is the new normal; a long weekend is not
SKIPPED_DAYS = 1  # at the start, while the model is still finding its weights
FIRST_DAYS = 6  # in the baseline before there is a score: with those skipped, it spans a weekend
_READY_DAYS = SKIPPED_DAYS + FIRST_DAYS

# What real traffic's spreads are like. A series' own few days are weighed against these.
# They are also the least: a very regular series does not drift by a hair.
PRIOR_SPREADS = np.array([0.13, 0.13, 0.02, 0.025, 0.013, 0.07, 0.13])
PRIOR_DAYS = 2
PRIOR_STEPS = 288  # explained in those days; with fewer, the noise of single steps adds to them
STEP_SPREADS = np.array([0.6, 0.4, 0.24, 0.33, 0.28, 1.5, 0.6])
HOURLY_SPREAD = 0.15  # of its usual match, besides: a pattern is stronger on some days
# Where noise is nearly white, many weightings forecast equally well, and the model wanders among
# them for weeks. So the priors widen by this much for each e-fold of focus past FIRM_FOCUS.
FIRM_FOCUS = 3.0
WIDENINGS = np.array([0.6, 0.8, 15.0, 3.0, 1.0, 0.0, 0.2])
ROUGH = 0.5  # jitter, from which a wandering weight adds nothing to it; its widening ends there
MOST_LEARNED, TRUSTED_DAYS = 5.0, 3  # spreads that one odd day counts for, after the first days

# A change of level moves most traits for days, until the attributions' baseline has caught up.
# That is the traffic's incident and no drift, so departures count for less as the day leans.
FREE_LEAN, LEAN_WEIGHTS = 0.5, np.array([1.0, 1.0, 4.0, 1.2, 0.0, 0.0, 1.4])
WARY_DAYS, WARINESS = 3, 1.3  # after a new normal they count for less again, and teach nothing
# Steps that are left out after each of an incident's, up to a window: they still hold its samples.
AFTER_OUTAGE, AFTER_INCIDENT = 30, 2

# A series' last day against its baseline, at the end of each part.
REVIEW = fields(
    time="i8",
    span="i8",  # of the part
    departures=("f4", COUNT),
    today=("f4", COUNT),
    usual=("f4", COUNT),
    series="i4",
)

_SERIES = fields(
    spacing="i8",  # ms between explained steps; 0 asks for a fresh start
    span="i8",  # of a part
    until="i8",  # when the one under way ends
    blind_until="i8",  # the last day straddles a new level
    since="i8",
    usual=("f4", COUNT),
    variance=("f4", COUNT),
    waiting=("f4", COUNT),  # a day is learned a day late, so that a drift's start is not
    score="f4",
    rest="i4",  # steps still to leave out
    age="i2",  # parts since the incident opened, or 0
    calm="u1",
    days="u1",  # whole ones measured
    is_waiting="?",
    wanders="?",
)

_Turn = tuple[int, int, int, int]  # the row, the move, since, and its review or -1


class Drifts(NamedTuple):
    scores: Floats  # for each row; NaN while the baseline is learned, or too little is seen
    notices: list[DriftNotice]
    reviews: Records


class Drift(Stage):
    state = ("series", "days")

    def __init__(self, window: int, every: int = 1) -> None:
        self.window, self.every = window, min(every, traits.RAREST)
        self.series = np.zeros(0, _SERIES)
        self.days = np.zeros(0, traits.DAYS)

    def update(
        self, rows: Records, readings: Records, changes: Changes, wanders: bool = True
    ) -> Drifts:
        """`wanders` says that the model's weights move as it serves."""
        settled = np.zeros(len(rows), np.bool_)
        for notice in changes.notices:
            if notice.reason == "new_normal":
                settled[notice.row] = True
        scores, reviews = np.empty(len(rows)), np.empty(len(rows), REVIEW)
        columns = rows, readings, changes.disturbed, settled
        turns, count = _watch(
            *columns, self.window, self.every, wanders, self.series, self.days, scores, reviews
        )
        notices = [
            tell(move, rows[row], row, since, None if review < 0 else reviews[review], LIMITS)
            for row, move, since, review in turns
        ]
        return Drifts(scores, notices, reviews[:count].copy())

    def restart(self) -> None:
        """Each series' next row closes its incident, and starts a new baseline."""
        self.series["spacing"] = 0


@allocating
def _watch(
    rows: Records,
    readings: Records,
    disturbed: Ints,
    settled: Bools,
    window: int,
    every: int,
    wanders: bool,
    states: Records,
    days: Records,
    scores: Floats,
    reviews: Records,
) -> tuple[list[_Turn], int]:
    turns, count = [(0, 0, 0, 0) for _ in range(0)], 0
    for i in range(len(rows)):
        row = rows[i]
        own, day = states[row.series], days[row.series]
        if own.spacing != row.step * every or row.time < own.until - own.span:
            if own.age:
                turns.append((i, RESTARTED, own.since, -1))
            _start(own, day, row.time, row.step * every)
        if row.time >= own.until:
            own.wanders = wanders
            reviewed = _review(own, day, row, reviews[count])
            move = _decide(own)
            if move >= 0:
                turns.append((i, move, own.since, count if reviewed else -1))
            if move == SETTLED:
                _start(own, day, row.time, own.spacing)
            count += reviewed

        if settled[i]:
            own.blind_until = row.time + PARTS * own.span
        if disturbed[i]:
            after = AFTER_OUTAGE if disturbed[i] == OUTAGE else AFTER_INCIDENT
            own.rest, day.newest = min(own.rest + after, window), np.nan
        elif own.rest:
            own.rest = max(own.rest - row.advance, 0)
        elif readings[i].explained:
            traits.add(day, readings[i], row.time, own.spacing, _wary(own, row.time))
        scores[i] = own.score
    return turns, count


@subroutine
def _wary(own: Record, time: int) -> bool:
    return bool(time < own.blind_until + WARY_DAYS * PARTS * own.span)


@subroutine
def _start(own: Record, day: Record, time: int, spacing: int) -> None:
    own.span = span = traits.day_length(spacing) // PARTS
    own.blind_until = time - WARY_DAYS * PARTS * span
    own.spacing, own.until, own.score = spacing, (time // span + 1) * span, np.nan
    own.age = own.days = own.is_waiting = 0
    traits.forget(day)


@subroutine
def _review(own: Record, day: Record, row: Record, review: Record) -> bool:
    """End the part under way, and score the day that ends with it. False if there is no score."""
    span, length = own.span, PARTS * own.span
    ended, begun = own.until // span - 1, row.time // span
    wary, ready = _wary(own, row.time), own.days >= _READY_DAYS
    learns = not own.age and not (wary and ready)
    traits.close_part(day, ended % PARTS, max(span // own.spacing // 3, 1), learns)
    for skipped in range(ended + 1, min(begun, ended + 1 + PARTS)):
        day.fresh[skipped % PARTS] = False
    own.until, own.score = (begun + 1) * span, np.nan
    review.time, review.span, review.series = begun * span, span, row.series

    lean = traits.measure(day, review.today)
    if not lean < np.inf or row.time < own.blind_until:
        return False
    noisiness = max(own.spacing / length - 1 / PRIOR_STEPS, 0.0)
    if begun // PARTS != ended // PARTS and learns:
        _learn(own, review.today, noisiness)
    if own.days < _READY_DAYS:
        return False
    squares = 0.0
    for trait in range(COUNT):
        review.usual[trait] = own.usual[trait]
        change = review.today[trait] - own.usual[trait]
        spread = _spread(own, trait, noisiness) * (WARINESS if wary else 1)
        if trait != traits.JITTER or change < 0:  # far from the typical level, jitter only falls
            spread *= math.sqrt(1 + (LEAN_WEIGHTS[trait] * max(lean - FREE_LEAN, 0)) ** 2)
        review.departures[trait] = change / spread
        if change < 0 or not traits.ONLY_FALLS[trait]:
            squares += (change / spread / LIMITS[trait]) ** 2
    own.score = math.sqrt(squares)
    return True


@subroutine
def _spread(own: Record, trait: int, noisiness: float) -> float:
    diffuseness = max(own.usual[traits.FOCUS] - math.log(FIRM_FOCUS), 0)
    widening = WIDENINGS[trait] * diffuseness if own.wanders else 0.0
    if trait == traits.JITTER:
        widening *= max(1 - own.usual[trait] / ROUGH, 0)
    prior = PRIOR_SPREADS[trait] ** 2 * (1 + widening**2) + STEP_SPREADS[trait] ** 2 * noisiness
    if trait == traits.HOURLY:
        prior += (HOURLY_SPREAD * own.usual[trait]) ** 2
    days = max(own.days - SKIPPED_DAYS - 1, 0)
    variance = (days * own.variance[trait] + PRIOR_DAYS * prior) / (days + PRIOR_DAYS)
    return math.sqrt(max(variance, prior))


@subroutine
def _learn(own: Record, today: Floats, noisiness: float) -> None:
    learned = own.days + 1 - SKIPPED_DAYS
    for trait in range(COUNT):
        if own.is_waiting and learned > 0:
            change = own.waiting[trait] - own.usual[trait]
            if learned > TRUSTED_DAYS:
                most = MOST_LEARNED * _spread(own, trait, noisiness)
                change = min(max(change, -most), most)
            own.usual[trait] += change / learned
            own.variance[trait] += (change**2 - own.variance[trait]) / max(learned - 1, 1)
        own.waiting[trait] = today[trait]
    own.days = min(own.days + own.is_waiting, SKIPPED_DAYS + MEMORY)
    own.is_waiting = True


@subroutine
def _decide(own: Record) -> int:
    """What the new score does to the incident, or -1."""
    if not own.age:
        if not own.score >= BACK:
            own.since = own.until - own.span
        if not own.score >= 1:
            return -1
        # Whatever moved a day-long mean began before it showed.
        own.since, own.age, own.calm, own.is_waiting = own.since - own.span, 1, 0, False
        return OPENED
    own.age += 1
    own.calm = own.calm + 1 if own.score < BACK else 0
    if own.calm >= PARTS // 2:
        own.age = 0
        return RECOVERED
    return SETTLED if own.age > SETTLE_DAYS * PARTS and not own.calm else -1
