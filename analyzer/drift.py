"""`drift` incidents: a series' traits have left the range of its last two weeks.

The score is the largest departure among the traits, in units of its limit: 1 opens an incident.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gafcast.analyzer import traits
from gafcast.analyzer.changes import OUTAGE, Changes
from gafcast.analyzer.notices import Notice
from gafcast.analyzer.traits import COUNT, MEMORY, PARTS, TRAITS
from gafcast.models.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.compiled import compiled
from gafcast.models.stage import Stage

# A departure is in *spreads*: the standard deviation of that trait from day to day.
# Real traffic passes these limits less than once a month in all. The first three traits follow the
# model's weights, which wander, so they have longer tails than jitter.
LIMITS = np.array([5.0, 5.5, 5.5, 3.5, 5.3])
BACK = 0.5  # of the limit, for half a day, is a recovery
SETTLE_DAYS = 4  # after which it is the new normal; a long weekend is not
SKIPPED_DAYS = 1  # at the start, while the model is still finding its weights
FIRST_DAYS = 6  # in the baseline before there is a score: with those skipped, it spans a weekend
_READY_DAYS = SKIPPED_DAYS + FIRST_DAYS

# What real traffic's spreads are like. A series' own few days are weighed against these.
PRIOR_SPREADS = np.array([0.11, 0.12, 0.018, 0.15, 0.13])
PRIOR_LEAD_VARIANCE = 0.94 * 0.06  # of the share at which lead's was measured
PRIOR_DAYS = 3
PRIOR_STEPS = 288  # explained in those days; with fewer, the noise of single steps adds to them
STEP_SPREADS = np.array([0.7, 0.5, 0.24, 1.2, 0.5])
LEAST_SPREAD = 0.8  # of the prior: a very regular series does not drift by a hair
MOST_LEARNED = 5.0  # spreads that one odd day counts for

# A change of level moves every trait for days, until the attributions' baseline has caught up.
# That is the traffic's incident and no drift, so departures count for less as the day leans.
FREE_LEAN, LEAN_WEIGHT = 0.3, 1.7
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
)

OPENED, RECOVERED, SETTLED, RESTARTED = range(4)
_Turn = tuple[int, int, int, int]  # the row, the move, since, and its review or -1


@dataclass(frozen=True, slots=True)
class DriftNotice(Notice):
    """`expected` and `observed` are those of the `trait` that moved most."""

    trait: str | None = None
    score: float | None = None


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

    def update(self, rows: Records, readings: Records, changes: Changes) -> Drifts:
        settled = np.zeros(len(rows), np.bool_)
        for notice in changes.notices:
            if notice.reason == "new_normal":
                settled[notice.row] = True
        scores, reviews = np.empty(len(rows)), np.empty(len(rows), REVIEW)
        columns = rows, readings, changes.disturbed, settled
        turns, count = _watch(
            *columns, self.window, self.every, self.series, self.days, scores, reviews
        )
        notices = [
            tell(move, rows[row], row, since, None if review < 0 else reviews[review], LIMITS)
            for row, move, since, review in turns
        ]
        return Drifts(scores, notices, reviews[:count].copy())

    def restart(self) -> None:
        """Each series' next row closes its incident, and starts a new baseline."""
        self.series["spacing"] = 0


def tell(
    move: int, decider: Record, row: int | None, since: int, review: Record | None, limits: Floats
) -> DriftNotice:
    """`decider` has the notice's series and time."""
    usual = today = name = score = None
    finding = "the model or its settings changed" if move == RESTARTED else "too little was seen"
    if review is not None:
        sizes = np.abs(review["departures"]) / limits
        first, second = np.argsort(-sizes)[:2].tolist()
        name, score = TRAITS[first], float(sizes[first])
        usual, today = (traits.plain(first, float(review[of][first])) for of in ("usual", "today"))
        finding = ", and ".join(
            traits.moved(trait, review["usual"][trait], review["today"][trait])
            for trait in ([first, second] if sizes[second] > BACK else [first])
        )
    if move == RECOVERED:
        finding = "the model reads the traffic as it did before"
    elif move != OPENED:
        finding += "; a new baseline is being learned"
    return DriftNotice(
        series=int(decider["series"]),
        row=row,
        kind="drift",
        state="open" if move == OPENED else "close",
        severity="warning",
        time=int(decider["time"]),
        since=since,
        expected=usual,
        observed=today,
        finding=finding,
        reason=None if move == OPENED else "recovered" if move == RECOVERED else "new_normal",
        trait=name,
        score=score,
    )


@compiled
def _watch(
    rows: Records,
    readings: Records,
    disturbed: Ints,
    settled: Bools,
    window: int,
    every: int,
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
            own.rest, day.pull = min(own.rest + after, window), np.nan
        elif own.rest:
            own.rest = max(own.rest - row.advance, 0)
        elif readings[i].explained:
            traits.add(day, readings[i])
        scores[i] = own.score
    return turns, count


@compiled
def _start(own: Record, day: Record, time: int, spacing: int) -> None:
    own.span = span = traits.day_length(spacing) // PARTS
    own.blind_until = time - WARY_DAYS * PARTS * span
    own.spacing, own.until, own.score = spacing, (time // span + 1) * span, np.nan
    own.age = own.days = own.is_waiting = 0
    traits.forget(day)


@compiled
def _review(own: Record, day: Record, row: Record, review: Record) -> bool:
    """End the part under way, and score the day that ends with it. False if there is no score."""
    span, length = own.span, PARTS * own.span
    ended, begun = own.until // span - 1, row.time // span
    wary, ready = row.time < own.blind_until + WARY_DAYS * length, own.days >= _READY_DAYS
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
    doubt = math.hypot(1, LEAN_WEIGHT * max(lean - FREE_LEAN, 0))
    doubt *= WARINESS if wary else 1
    for trait in range(COUNT):
        review.usual[trait] = own.usual[trait]
        spread = doubt * _spread(own, trait, noisiness)
        review.departures[trait] = (review.today[trait] - own.usual[trait]) / spread
    own.score = (np.abs(review.departures) / LIMITS).max()
    return True


@compiled
def _spread(own: Record, trait: int, noisiness: float) -> float:
    prior = PRIOR_SPREADS[trait] ** 2 + STEP_SPREADS[trait] ** 2 * noisiness
    days = max(own.days - SKIPPED_DAYS - 1, 0)
    if trait == traits.LEAD:  # a share wanders more the further it is from 0 and 1
        prior *= max(own.usual[trait] * (1 - own.usual[trait]) / PRIOR_LEAD_VARIANCE, 1.0)
    variance = (days * own.variance[trait] + PRIOR_DAYS * prior) / (days + PRIOR_DAYS)
    return math.sqrt(max(variance, LEAST_SPREAD**2 * prior))


@compiled
def _learn(own: Record, today: Floats, noisiness: float) -> None:
    learned = own.days + 1 - SKIPPED_DAYS
    for trait in range(COUNT):
        if own.is_waiting and learned > 0:
            change = own.waiting[trait] - own.usual[trait]
            if learned > PRIOR_DAYS:
                most = MOST_LEARNED * _spread(own, trait, noisiness)
                change = min(max(change, -most), most)
            own.usual[trait] += change / learned
            own.variance[trait] += (change**2 - own.variance[trait]) / max(learned - 1, 1)
        own.waiting[trait] = today[trait]
    own.days = min(own.days + own.is_waiting, SKIPPED_DAYS + MEMORY)
    own.is_waiting = True


@compiled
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
