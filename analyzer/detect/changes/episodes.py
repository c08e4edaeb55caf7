"""Turns scores and zeros into incidents: one opening, an update when it worsens, one close."""

from typing import TypeAlias

import numpy as np

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.changes import limits, routines, severity
from gafcast.analyzer.detect.changes.limits import BLIP, CLEAR, MATERIAL, PEAK_BINS, PEAK_CAP
from gafcast.analyzer.detect.changes.routines import EARLIER
from gafcast.analyzer.detect.changes.units import value_of
from gafcast.analyzer.detect.lifecycle import Transition
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import DAY, HOUR

CALM, INCIDENT, OUTAGE = 0, 1, 2  # a row
NONE, ZERO, DROP, SURGE = 0, 1, 2, 3  # an incident's kind


# The row, what became of the incident, its kind, whether critical, since, expected, observed.
NoticeFields: TypeAlias = tuple[int, int, int, bool, int, float, float]

BACK_SHARE = 0.4  # of the change may remain in a recovery
BACK_LIMITS = 0.6  # and no more than this share of the limit, if that is material
BACK_SAMPLES = 3  # in a row; after an outage, two that are not zero
SMOOTHING = 0.2  # a sample's weight in the level that a new normal is reported at
COOLDOWN = 12  # samples after a close, in which the way back still looks like a change
LONG_COOLDOWN = 3 * DAY  # the same after a harmless move has settled: it may last a long weekend
WORSE, WORSE_SAMPLES = 0.7, 3  # in level, so twice as far; held for so long, it is worth an update
SETTLE, SETTLE_SAMPLES = 3 * HOUR, 12  # both must pass before a level is the new normal
SETTLE_CRITICAL = 12 * HOUR  # a page should not resolve itself before a shift has seen it


EPISODES = fields(
    incident=lifecycle.INCIDENT,
    held_since="i8",  # the level: since the start, or since it last worsened
    steady="i8",  # when it was last near its anchor; 0 while it is known to be elsewhere
    earlier_times=("i8", EARLIER),  # of the last changes, newest first
    earlier_sizes=("f4", EARLIER),  # negative for a drop
    exposure="f8",  # ms of samples behind the peaks
    reference="f8",  # the value that would be expected without the incident
    reported="f8",  # the value last told, which rides the profile as well
    size="f4",  # the departure from it at first
    departure="f4",  # and now, smoothed
    tolerance="f4",  # the departure that counts as recovered
    limits=("f4", 2),  # down, up
    floor="f4",  # the share of CLEAR and MATERIAL that applies
    peak=("f4", 2),  # of the excursion under way
    peaks=("f4", (2, PEAK_BINS)),
    cooldown="i4",  # samples for which the reference still counts after a close
    peak_age=("u1", 2),
    countdown="u1",
    kind="u1",
    critical_samples="u1",
    worse="u1",
    values="u1",  # that were not zero, outside incidents; it stops at 255
    critical="?",
    told="?",  # a harmless or routine change is followed too, so that its end is not another
    low_is_bad="?",
    high_is_bad="?",
)


@allocating
def follow(
    episodes: Records,
    rows: Records,
    meanings: Records,
    readings: Records,
    warnings_per_week: float,
    disturbed: Ints,
    standing: Bools,
    norms: Records,
) -> list[NoticeFields]:
    transitions = [(0, 0, 0, False, 0, 0.0, 0.0) for _ in range(0)]
    for index, row in enumerate(rows):
        state, meaning, reading = episodes[row.series], meanings[index], readings[index]
        if meaning.entered_service:
            state.exposure = state.countdown = state.cooldown = state.steady = 0
        if state.countdown == 0:
            limits.calibrate(state, warnings_per_week, row.step)
        state.countdown -= 1
        if state.kind or state.cooldown:
            state.reference = value_of(
                _reference(state, reading) + reading.seasonal_delta, reading.unit
            )
            state.reported = value_of(
                _reported(state, reading) + reading.seasonal_delta, reading.unit
            )

        if meaning.outage:
            _outage(state, index, meaning, reading, transitions)
        elif meaning.withheld:
            state.incident.calm = 0
        elif state.kind == ZERO:
            calm = row.value != 0 and not meaning.flapping
            if lifecycle.advance(state.incident, calm, 2, False) == Transition.RECOVERED:
                _after_outage(state, index, row, reading, transitions)
        else:
            if abs(reading.level - reading.anchored) < MATERIAL:
                state.steady = row.time
            # A change that ends may have gone right through, to the other side.
            free = not state.kind or _during_change(state, index, row, reading, transitions)
            if free and (_is_sudden(state, row, reading) or _has_slid(state, row, reading)):
                _open(state, index, row, meaning.muted, reading, transitions)

        _describe(state, row, meaning, reading, norms[index])
        dark = meaning.suspect or meaning.outage
        disturbed[index] = OUTAGE if dark else INCIDENT if state.kind and state.told else CALM
        shown = dark or (state.kind != ZERO and not (state.incident.calm or meaning.withheld))
        standing[index] = state.kind != NONE and shown
    return transitions


@subroutine
def _describe(state: Record, row: Record, meaning: Record, reading: Record, norm: Record) -> None:
    asleep = meaning.withheld and not (meaning.suspect or meaning.outage)
    usual = _reference(state, reading) if state.kind and state.told else reading.anchored
    norm.usual = 0.0 if asleep else value_of(usual, reading.unit)
    norm.noise = reading.noise
    norm.residual = (reading.level - usual) / reading.noise
    if asleep or not reading.known:
        norm.residual = np.nan


@subroutine
def _reference(state: Record, reading: Record) -> float:
    return float(np.arcsinh(state.reference / reading.unit))


@subroutine
def _reported(state: Record, reading: Record) -> float:
    return float(np.arcsinh(state.reported / reading.unit))


@subroutine
def _tell(
    state: Record, index: int, move: Transition, observed: float, transitions: list[NoticeFields]
) -> None:
    state.reported = observed
    if state.told:
        kind = int(state.kind)
        transitions.append(
            (
                index,
                move.value,
                kind,
                state.critical,
                state.incident.since,
                state.reference,
                observed,
            )
        )
    if move in (Transition.RECOVERED, Transition.SETTLED):
        lifecycle.end(state.incident, move)
        state.kind, state.critical, state.critical_samples = NONE, False, 0
        state.cooldown = COOLDOWN if move == Transition.RECOVERED else 0


@subroutine
def _is_sudden(state: Record, row: Record, reading: Record) -> bool:
    """If so, the change is begun."""
    up, score = int(reading.score > 0), abs(reading.score)
    if state.values < 255 and row.value:
        state.values += 1
    if state.cooldown:
        reference = _reference(state, reading)
        home = abs(reading.expected - reference) < state.tolerance
        state.cooldown = min(state.cooldown - 1, COOLDOWN) if home else state.cooldown - 1
        score = min(score, (2 * up - 1) * (reading.changed - reference) / reading.noise)
    limits.follow_peaks(state, up, score)
    if score <= state.limits[up] or score * max(1 / CLEAR, reading.noise / MATERIAL) < state.floor:
        return False
    if not state.cooldown:
        state.reference = value_of(reading.expected, reading.unit)
    state.kind, state.incident.since = SURGE if up else DROP, reading.since
    _begin_change(state, abs(reading.changed - _reference(state, reading)), reading.since, reading)
    return True


@subroutine
def _has_slid(state: Record, row: Record, reading: Record) -> bool:
    """Whether it has reached a grave level by no sudden move. If so, the change is begun."""
    if not (reading.astray or state.critical_samples):
        return False
    if not severity.holds(
        state, severity.is_critically_astray(state, row.value, reading), row.step
    ):
        return False
    state.kind, state.incident.since, state.critical = (
        SURGE if reading.astray > 0 else DROP,
        state.steady,
        True,
    )
    state.reference = value_of(reading.anchored, reading.unit)
    _begin_change(state, abs(reading.level - _reference(state, reading)), row.time, reading)
    return True


@subroutine
def _open(
    state: Record,
    index: int,
    row: Record,
    muted: bool,
    reading: Record,
    transitions: list[NoticeFields],
) -> None:
    up = int(state.kind == SURGE)
    state.told, state.cooldown = state.high_is_bad if up else state.low_is_bad, 0
    state.values -= min(state.values, (row.time - state.held_since) // row.step + 1)
    size = state.size if up else -state.size
    routine = routines.recurs(state, size)
    if routine:
        state.told, state.critical, state.peak[up] = False, False, 0
    if routine or not muted:  # maintenance starts no routine
        routines.remember(state, size)
    _tell(
        state,
        index,
        Transition.OPENED,
        value_of(_reference(state, reading) + size, reading.unit),
        transitions,
    )


@subroutine
def _begin_change(state: Record, size: float, time: int, reading: Record) -> None:
    state.size = state.departure = size
    state.held_since = time
    near = max(BACK_LIMITS * state.limits[int(state.kind == SURGE)] * reading.noise, MATERIAL)
    state.tolerance = min(BACK_SHARE * size, near)
    state.critical_samples = state.worse = 0
    lifecycle.begin(state.incident)


@subroutine
def _during_change(
    state: Record, index: int, row: Record, reading: Record, transitions: list[NoticeFields]
) -> bool:
    """Returns whether it has recovered."""
    up = int(state.kind == SURGE)
    side, reference = 2 * up - 1, _reference(state, reading)
    departure = side * (reading.level - reference)
    state.departure += SMOOTHING * (departure - state.departure)
    recovered = _is_back(state, up, departure, reading)
    if state.peak[up]:
        state.peak[up] = max(state.peak[up], side * reading.score)
        if state.incident.age > BLIP:
            limits.count_peak(state, up, min(state.peak[up], PEAK_CAP * state.limits[up]))
        elif recovered:
            limits.count_peak(state, up, state.peak[up])
    if recovered:
        _tell(state, index, Transition.RECOVERED, row.value, transitions)
        return True

    if state.told and _worsens(state, up, row, reading):
        state.departure = side * (reading.level - _reference(state, reading))
        state.held_since, state.worse = row.time, 0
        _tell(state, index, Transition.UPDATED, row.value, transitions)
    lasted = row.time - state.held_since >= (SETTLE_CRITICAL if state.critical else SETTLE)
    undecided = state.incident.calm or (state.critical_samples and not state.critical)
    if lasted and state.incident.age >= SETTLE_SAMPLES and not undecided:
        if state.critical or not state.told:
            state.steady = 0  # or the same loss would be found again, as a slide
        _tell(
            state,
            index,
            Transition.SETTLED,
            value_of(reference + side * state.departure, reading.unit),
            transitions,
        )
        if not (state.high_is_bad if up else state.low_is_bad):
            state.cooldown = max(LONG_COOLDOWN // row.step, COOLDOWN)
    return False


@subroutine
def _worsens(state: Record, up: int, row: Record, reading: Record) -> bool:
    if not state.critical:
        critical_samples = severity.is_critical(
            state, up, _reference(state, reading), row.value, reading
        )
        slid = reading.astray == 2 * up - 1 and severity.is_critically_astray(
            state, row.value, reading
        )
        if severity.holds(state, critical_samples or slid, row.step):
            state.critical = True
            if not critical_samples:
                state.reference = value_of(reading.anchored, reading.unit)
            return True
        if state.critical_samples:
            return False
    further = (2 * up - 1) * (reading.level - _reported(state, reading))
    state.worse = state.worse + 1 if further > max(WORSE, state.limits[up] * reading.noise) else 0
    return bool(state.worse >= WORSE_SAMPLES)


@subroutine
def _is_back(state: Record, up: int, departure: float, reading: Record) -> bool:
    transition = lifecycle.advance(state.incident, departure < state.tolerance, BACK_SAMPLES, False)
    # With no profile yet the reference stands still, so a like jump back must do.
    side = 2 * up - 1
    jump = side * (reading.expected - reading.changed)
    sudden = -side * reading.score > state.limits[1 - up]
    if not reading.known and sudden and abs(jump - state.size) < BACK_SHARE * state.size:
        state.reference = value_of(reading.changed, reading.unit)
        return True
    return transition == Transition.RECOVERED


@subroutine
def _outage(
    state: Record, index: int, meaning: Record, reading: Record, transitions: list[NoticeFields]
) -> None:
    state.incident.calm = 0
    if state.kind == SURGE or (state.kind and not state.told):
        _tell(state, index, Transition.RECOVERED, 0.0, transitions)
    move = Transition.UPDATED if state.kind else Transition.OPENED
    if move == Transition.OPENED:
        if not 0 < state.cooldown <= COOLDOWN:
            state.reference = value_of(reading.expected, reading.unit)
        state.incident.since, state.cooldown, state.told = meaning.since, 0, True
    if state.kind != ZERO or (meaning.certain and not state.critical):
        lifecycle.begin(state.incident)
        state.kind, state.critical = ZERO, state.critical or meaning.certain
        _tell(state, index, move, 0.0, transitions)


@subroutine
def _after_outage(
    state: Record, index: int, row: Record, reading: Record, transitions: list[NoticeFields]
) -> None:
    missing = _reference(state, reading) - reading.level
    trickle = missing > max(np.log(severity.GRAVE), state.limits[0] * reading.noise)
    if trickle:  # which is no recovery
        state.kind = DROP
        _begin_change(state, missing, row.time, reading)
        _tell(state, index, Transition.UPDATED, row.value, transitions)
    else:
        _tell(state, index, Transition.RECOVERED, row.value, transitions)
