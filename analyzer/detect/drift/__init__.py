"""`drift` incidents: a series' traits have left the range of its last two weeks.

The score is the length of the traits' departures, each in units of its limit: 1 opens an incident.
So one trait can open it alone, and several that agree open it sooner.
"""

import math
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.detect import lifecycle, tuning
from gafcast.analyzer.detect.changes import Changes
from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.drift import symptoms, traits
from gafcast.analyzer.detect.drift.findings import drift_notice
from gafcast.analyzer.detect.drift.traits import COUNT, MEMORY, PARTS
from gafcast.analyzer.detect.lifecycle import INCIDENT, Transition
from gafcast.analyzer.detect.notices import Notice
from gafcast.models.runtime.arrays import Bools, Floats, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.stage import Stage

_READY_DAYS = tuning.DRIFT_SKIPPED_DAYS + tuning.DRIFT_FIRST_DAYS

# A series' last day against its baseline, at the end of each part.
REVIEW = fields(
    time="i8",
    span="i8",  # of the part
    departures=("f4", COUNT),
    today=("f4", COUNT),
    usual=("f4", COUNT),
    symptoms=("f4", symptoms.SYMPTOMS),
    series="i4",
)

_SERIES = fields(
    spacing="i8",  # ms between explained steps; 0 asks for a fresh start
    span="i8",  # of a part
    until="i8",  # when the one under way ends
    blind_until="i8",  # the last day straddles a new level
    incident=INCIDENT,  # its age is in parts
    usual=("f4", COUNT),
    variance=("f4", COUNT),
    waiting=("f4", COUNT),  # a day is learned a day late, so that a drift's start is not
    score="f4",
    rest="i4",  # steps still to leave out
    symptoms=symptoms.DAYS,
    days="u1",  # whole ones measured
    is_waiting="?",
    wanders="?",
)


class Drifts(NamedTuple):
    scores: Floats  # for each row; NaN while the baseline is learned, or too little is seen
    notices: list[Notice]
    reviews: Records


class Drift(Stage):
    state = ("series", "days")

    def __init__(self, window: int, every: int = 1) -> None:
        self.window, self.every = window, min(every, traits.RAREST)
        self.series = np.zeros(0, _SERIES)
        self.days = np.zeros(0, traits.DAYS)

    def update(
        self,
        context: Context,
        readings: Records,
        errors: Floats,
        changes: Changes,
        normal: Bools,
        wanders: bool = True,
    ) -> Drifts:
        """`wanders` says that the model's weights move as it serves."""
        rows = context.rows
        settled = np.zeros(len(rows), np.bool_)
        for notice in changes.notices:
            if notice.reason == "new_normal":
                settled[notice.row] = True
        scores, reviews = np.empty(len(rows)), np.empty(len(rows), REVIEW)
        columns = rows, context.seasons, readings, errors, changes.standings, normal, settled
        transitions, count = _watch(
            *columns, self.window, self.every, wanders, self.series, self.days, scores, reviews
        )
        notices = [
            drift_notice(
                transition,
                rows[row],
                row,
                since,
                None if review < 0 else reviews[review],
                tuning.DRIFT_LIMITS,
                wanders,
            )
            for row, transition, since, review in transitions
        ]
        return Drifts(scores, notices, reviews[:count].copy())

    def restart(self) -> None:
        """Each series' next row closes its incident, and starts a new baseline."""
        self.series["spacing"] = 0


@allocating
def _watch(
    rows: Records,
    seasons: Records,
    readings: Records,
    errors: Floats,
    standings: Records,
    normal: Bools,
    settled: Bools,
    window: int,
    every: int,
    wanders: bool,
    states: Records,
    days: Records,
    scores: Floats,
    reviews: Records,
) -> tuple[list[tuple[int, int, int, int]], int]:
    """Each transition with its row, its start and its review or -1; and the count of reviews."""
    transitions, count = [(0, 0, 0, 0) for _ in range(0)], 0
    for i in range(len(rows)):
        row = rows[i]
        state, day = states[row.series], days[row.series]
        if state.spacing != row.step * every:
            if lifecycle.is_open(state.incident):
                ended = lifecycle.end(state.incident, Transition.RESTARTED)
                transitions.append((i, ended.value, state.incident.since, -1))
            _start(state, day, row.time, row.step * every)
        if row.time < state.until - state.span:  # the clock went back, which costs one part
            state.until = (row.time // state.span + 1) * state.span
            state.blind_until = min(state.blind_until, row.time + PARTS * state.span)
            state.incident.since = min(state.incident.since, row.time)
        if row.time >= state.until:
            state.wanders = wanders
            reviewed = _review(state, day, row, reviews[count])
            transition = _decide(state)
            if transition != Transition.NONE:
                transitions.append(
                    (i, transition.value, state.incident.since, count if reviewed else -1)
                )
            if transition == Transition.SETTLED:
                _start(state, day, row.time, state.spacing)
            count += reviewed

        if settled[i]:
            state.blind_until = row.time + PARTS * state.span
        if standings[i].in_incident or not normal[i]:
            after = tuning.SKIP_AFTER_INCIDENT if normal[i] else tuning.SKIP_AFTER_OUTAGE
            state.rest, day.newest = min(state.rest + after, window), np.nan
        elif state.rest:
            state.rest = max(state.rest - row.advance, 0)
        else:
            symptoms.add(state.symptoms, seasons[i], errors[i])
            if readings[i].explained:
                new_level = _at_new_level(state, row.time)
                traits.add(day, readings[i], row.time, state.spacing, new_level)
        scores[i] = state.score
    return transitions, count


@subroutine
def _at_new_level(state: Record, time: int) -> bool:
    return bool(time < state.blind_until + tuning.NEW_LEVEL_DAYS * PARTS * state.span)


@subroutine
def _start(state: Record, day: Record, time: int, spacing: int) -> None:
    state.span = span = traits.day_length(spacing) // PARTS
    state.blind_until = time - tuning.NEW_LEVEL_DAYS * PARTS * span
    state.spacing, state.until, state.score = spacing, (time // span + 1) * span, np.nan
    state.days = state.is_waiting = 0
    traits.forget(day)
    symptoms.forget(state.symptoms)


@subroutine
def _review(state: Record, day: Record, row: Record, review: Record) -> bool:
    """End the part under way, and score the day that ends with it. False if there is no score."""
    span, length = state.span, PARTS * state.span
    ended, begun = state.until // span - 1, row.time // span
    new_level, ready = _at_new_level(state, row.time), state.days >= _READY_DAYS
    learns = not lifecycle.is_open(state.incident) and not (new_level and ready)
    traits.close_part(day, ended % PARTS, max(span // state.spacing // 3, 1), learns)
    symptoms.close_part(state.symptoms, ended % PARTS, max(span // row.step // 3, 1))
    for skipped in range(ended + 1, min(begun, ended + 1 + PARTS)):
        day.fresh[skipped % PARTS] = False
    calm = not state.score >= tuning.DRIFT_CALM
    state.until, state.score = (begun + 1) * span, np.nan
    review.time, review.span, review.series = begun * span, span, row.series

    lean = traits.measure(day, review.today)
    if not lean < np.inf or row.time < state.blind_until:
        return False
    noisiness = max(state.spacing / length - 1 / tuning.PRIOR_STEPS, 0.0)
    learns = learns and begun // PARTS != ended // PARTS
    symptoms.measure(state.symptoms, learns and calm, review.symptoms)
    if learns:
        _learn(state, review.today, noisiness)
    if state.days < _READY_DAYS:
        return False
    squares, unexplained = 0.0, state.wanders and symptoms.are_absent(review.symptoms)
    for trait in range(COUNT):
        review.usual[trait] = state.usual[trait]
        change = review.today[trait] - state.usual[trait]
        spread = _spread(state, trait, noisiness) * (tuning.NEW_LEVEL_WIDENING if new_level else 1)
        if trait != traits.JITTER or change < 0:  # far from the typical level, jitter only falls
            spread *= math.sqrt(
                1 + (tuning.LEAN_WEIGHTS[trait] * max(lean - tuning.FREE_LEAN, 0)) ** 2
            )
        if (
            unexplained and trait <= traits.LEAD
        ):  # they follow the weights, which move by themselves
            spread *= tuning.UNEXPLAINED_WIDENING
        review.departures[trait] = change / spread
        if change < 0 or not traits.ONLY_FALLS[trait]:
            squares += (change / spread / tuning.DRIFT_LIMITS[trait]) ** 2
    state.score = math.sqrt(squares)
    return True


@subroutine
def _spread(state: Record, trait: int, noisiness: float) -> float:
    diffuseness = max(state.usual[traits.FOCUS] - math.log(tuning.FIRM_FOCUS), 0)
    widening = tuning.WIDENINGS[trait] * diffuseness if state.wanders else 0.0
    if trait == traits.JITTER:
        widening *= max(1 - state.usual[trait] / tuning.ROUGH_JITTER, 0)
    prior = (
        tuning.PRIOR_SPREADS[trait] ** 2 * (1 + widening**2)
        + tuning.STEP_SPREADS[trait] ** 2 * noisiness
    )
    if trait == traits.HOURLY:
        prior += (tuning.HOURLY_SPREAD * state.usual[trait]) ** 2
    days = max(state.days - tuning.DRIFT_SKIPPED_DAYS - 1, 0)
    variance = (days * state.variance[trait] + tuning.PRIOR_DAYS * prior) / (
        days + tuning.PRIOR_DAYS
    )
    return math.sqrt(max(variance, prior))


@subroutine
def _learn(state: Record, today: Floats, noisiness: float) -> None:
    learned = state.days + 1 - tuning.DRIFT_SKIPPED_DAYS
    for trait in range(COUNT):
        if state.is_waiting and learned > 0:
            change = state.waiting[trait] - state.usual[trait]
            if learned > tuning.TRUSTED_DAYS:
                most = tuning.MOST_LEARNED * _spread(state, trait, noisiness)
                change = min(max(change, -most), most)
            state.usual[trait] += change / learned
            state.variance[trait] += (change**2 - state.variance[trait]) / max(learned - 1, 1)
        state.waiting[trait] = today[trait]
    state.days = min(state.days + state.is_waiting, tuning.DRIFT_SKIPPED_DAYS + MEMORY)
    state.is_waiting = True


@subroutine
def _decide(state: Record) -> Transition:
    """What the new score does to the incident."""
    incident = state.incident
    if lifecycle.is_open(incident):
        overdue = incident.age + 1 >= tuning.DRIFT_SETTLE_DAYS * PARTS
        return lifecycle.advance(incident, state.score < tuning.DRIFT_CALM, PARTS // 2, overdue)
    if not state.score >= tuning.DRIFT_CALM:
        incident.since = state.until - state.span
    if not state.score >= 1:
        return Transition.NONE
    incident.since -= state.span  # whatever moved a day-long mean began before it showed
    state.is_waiting = False
    return lifecycle.begin(incident)
