"""Turns scores and zeros into incidents: one opening, an update when it worsens, one close."""

from enum import IntEnum
from typing import TypeAlias

import numpy as np

from gafcast.analyzer.detect.changes import limits, routines, severity
from gafcast.analyzer.detect.changes.limits import BLIP, CLEAR, MATERIAL, PEAK_BINS, PEAK_CAP
from gafcast.analyzer.detect.changes.routines import EARLIER
from gafcast.analyzer.detect.changes.units import value_of
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import DAY, HOUR

CALM, INCIDENT, OUTAGE = 0, 1, 2  # a row
NONE, ZERO, DROP, SURGE = 0, 1, 2, 3  # an incident's kind


class Move(IntEnum):
    """What became of an incident. Plain numbers would have a loop compiled once for each."""

    OPENED = 0
    CHANGED = 1
    RECOVERED = 2
    SETTLED = 3


OPENED, CHANGED, RECOVERED, SETTLED = Move

# The row, what became of the incident, its kind, whether critical, since, expected, observed.
Turn: TypeAlias = tuple[int, int, int, bool, int, float, float]

BACK_SHARE = 0.4  # of the change may remain in a recovery
BACK_LIMITS = 0.6  # and no more than this share of the limit, if that is material
BACK_SAMPLES = 3  # in a row; after an outage, two that are not zero
SMOOTHING = 0.2  # a sample's weight in the level that a new normal is reported at
ECHO = 12  # samples after a close, in which the way back still looks like a change
LONG_ECHO = 3 * DAY  # the same after a harmless move has settled: it may last a long weekend
WORSE, WORSE_SAMPLES = 0.7, 3  # in level, so twice as far; held for so long, it is worth an update
SETTLE, SETTLE_SAMPLES = 3 * HOUR, 12  # both must pass before a level is the new normal
SETTLE_CRITICAL = 12 * HOUR  # a page should not resolve itself before a shift has seen it


EPISODES = fields(
    since="i8",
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
    samples="i4",  # of the incident
    echo="i4",  # samples for which the reference still counts after a close
    peak_age=("u1", 2),
    countdown="u1",
    kind="u1",
    back="u1",
    grave="u1",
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
) -> list[Turn]:
    turns = [(0, 0, 0, False, 0, 0.0, 0.0) for _ in range(0)]
    for index, row in enumerate(rows):
        own, meaning, reading = episodes[row.series], meanings[index], readings[index]
        if meaning.reborn:
            own.exposure = own.countdown = own.echo = own.steady = 0
        if own.countdown == 0:
            limits.calibrate(own, warnings_per_week, row.step)
        own.countdown -= 1
        if own.kind or own.echo:
            own.reference = value_of(_reference(own, reading) + reading.tide, reading.unit)
            own.reported = value_of(_reported(own, reading) + reading.tide, reading.unit)

        if meaning.outage:
            _outage(own, index, meaning, reading, turns)
        elif meaning.withheld:
            own.back = 0
        elif own.kind == ZERO:
            own.back = own.back + 1 if row.value and not meaning.flapping else 0
            if own.back >= 2:
                _after_outage(own, index, row, reading, turns)
        else:
            if abs(reading.level - reading.anchored) < MATERIAL:
                own.steady = row.time
            # A change that ends may have gone right through, to the other side.
            free = not own.kind or _during_change(own, index, row, reading, turns)
            if free and (_is_sudden(own, row, reading) or _has_slid(own, row, reading)):
                _open(own, index, row, meaning.muted, reading, turns)

        dark = meaning.suspect or meaning.outage
        disturbed[index] = OUTAGE if dark else INCIDENT if own.kind and own.told else CALM
        shown = dark or (own.kind != ZERO and not (own.back or meaning.withheld))
        standing[index] = own.kind != NONE and shown
    return turns


@subroutine
def _reference(own: Record, reading: Record) -> float:
    return float(np.arcsinh(own.reference / reading.unit))


@subroutine
def _reported(own: Record, reading: Record) -> float:
    return float(np.arcsinh(own.reported / reading.unit))


@subroutine
def _tell(own: Record, index: int, move: Move, observed: float, turns: list[Turn]) -> None:
    own.reported = observed
    if own.told:
        kind = int(own.kind)
        turns.append((index, move.value, kind, own.critical, own.since, own.reference, observed))
    if move in (RECOVERED, SETTLED):
        own.kind, own.critical, own.grave = NONE, False, 0
        own.echo = ECHO if move == RECOVERED else 0


@subroutine
def _is_sudden(own: Record, row: Record, reading: Record) -> bool:
    """If so, the change is begun."""
    up, score = int(reading.score > 0), abs(reading.score)
    if own.values < 255 and row.value:
        own.values += 1
    if own.echo:
        reference = _reference(own, reading)
        home = abs(reading.expected - reference) < own.tolerance
        own.echo = min(own.echo - 1, ECHO) if home else own.echo - 1
        score = min(score, (2 * up - 1) * (reading.changed - reference) / reading.noise)
    limits.follow_peaks(own, up, score)
    if score <= own.limits[up] or score * max(1 / CLEAR, reading.noise / MATERIAL) < own.floor:
        return False
    if not own.echo:
        own.reference = value_of(reading.expected, reading.unit)
    own.kind, own.since = SURGE if up else DROP, reading.since
    _begin_change(own, abs(reading.changed - _reference(own, reading)), reading.since, reading)
    return True


@subroutine
def _has_slid(own: Record, row: Record, reading: Record) -> bool:
    """Whether it has reached a grave level by no sudden move. If so, the change is begun."""
    if not (reading.astray or own.grave):
        return False
    if not severity.holds(own, severity.is_gravely_astray(own, row.value, reading), row.step):
        return False
    own.kind, own.since, own.critical = SURGE if reading.astray > 0 else DROP, own.steady, True
    own.reference = value_of(reading.anchored, reading.unit)
    _begin_change(own, abs(reading.level - _reference(own, reading)), row.time, reading)
    return True


@subroutine
def _open(
    own: Record, index: int, row: Record, muted: bool, reading: Record, turns: list[Turn]
) -> None:
    up = int(own.kind == SURGE)
    own.told, own.echo = own.high_is_bad if up else own.low_is_bad, 0
    own.values -= min(own.values, (row.time - own.held_since) // row.step + 1)
    size = own.size if up else -own.size
    routine = routines.recurs(own, size)
    if routine:
        own.told, own.critical, own.peak[up] = False, False, 0
    if routine or not muted:  # maintenance starts no routine
        routines.remember(own, size)
    _tell(own, index, OPENED, value_of(_reference(own, reading) + size, reading.unit), turns)


@subroutine
def _begin_change(own: Record, size: float, time: int, reading: Record) -> None:
    own.size = own.departure = size
    own.held_since = time
    near = max(BACK_LIMITS * own.limits[int(own.kind == SURGE)] * reading.noise, MATERIAL)
    own.tolerance = min(BACK_SHARE * size, near)
    own.samples = own.back = own.grave = own.worse = 0


@subroutine
def _during_change(
    own: Record, index: int, row: Record, reading: Record, turns: list[Turn]
) -> bool:
    """Returns whether it has recovered."""
    up = int(own.kind == SURGE)
    side, reference = 2 * up - 1, _reference(own, reading)
    departure = side * (reading.level - reference)
    own.departure += SMOOTHING * (departure - own.departure)
    own.samples += 1
    recovered = _is_back(own, up, departure, reading)
    if own.peak[up]:
        own.peak[up] = max(own.peak[up], side * reading.score)
        if own.samples > BLIP:
            limits.count_peak(own, up, min(own.peak[up], PEAK_CAP * own.limits[up]))
        elif recovered:
            limits.count_peak(own, up, own.peak[up])
    if recovered:
        _tell(own, index, RECOVERED, row.value, turns)
        return True

    if own.told and _worsens(own, up, row, reading):
        own.departure = side * (reading.level - _reference(own, reading))
        own.held_since, own.worse = row.time, 0
        _tell(own, index, CHANGED, row.value, turns)
    lasted = row.time - own.held_since >= (SETTLE_CRITICAL if own.critical else SETTLE)
    undecided = own.back or (own.grave and not own.critical)
    if lasted and own.samples >= SETTLE_SAMPLES and not undecided:
        if own.critical or not own.told:
            own.steady = 0  # or the same loss would be found again, as a slide
        _tell(own, index, SETTLED, value_of(reference + side * own.departure, reading.unit), turns)
        if not (own.high_is_bad if up else own.low_is_bad):
            own.echo = max(LONG_ECHO // row.step, ECHO)
    return False


@subroutine
def _worsens(own: Record, up: int, row: Record, reading: Record) -> bool:
    if not own.critical:
        grave = severity.is_grave(own, up, _reference(own, reading), row.value, reading)
        slid = reading.astray == 2 * up - 1 and severity.is_gravely_astray(own, row.value, reading)
        if severity.holds(own, grave or slid, row.step):
            own.critical = True
            if not grave:
                own.reference = value_of(reading.anchored, reading.unit)
            return True
        if own.grave:
            return False
    further = (2 * up - 1) * (reading.level - _reported(own, reading))
    own.worse = own.worse + 1 if further > max(WORSE, own.limits[up] * reading.noise) else 0
    return bool(own.worse >= WORSE_SAMPLES)


@subroutine
def _is_back(own: Record, up: int, departure: float, reading: Record) -> bool:
    own.back = own.back + 1 if departure < own.tolerance else 0
    # With no profile yet the reference stands still, so a like jump back must do.
    side = 2 * up - 1
    jump = side * (reading.expected - reading.changed)
    sudden = -side * reading.score > own.limits[1 - up]
    if not reading.known and sudden and abs(jump - own.size) < BACK_SHARE * own.size:
        own.reference = value_of(reading.changed, reading.unit)
        return True
    return bool(own.back >= BACK_SAMPLES)


@subroutine
def _outage(own: Record, index: int, meaning: Record, reading: Record, turns: list[Turn]) -> None:
    own.back = 0
    if own.kind == SURGE or (own.kind and not own.told):
        _tell(own, index, RECOVERED, 0.0, turns)
    move = CHANGED if own.kind else OPENED
    if move == OPENED:
        if not 0 < own.echo <= ECHO:
            own.reference = value_of(reading.expected, reading.unit)
        own.since, own.echo, own.told = meaning.since, 0, True
    if own.kind != ZERO or (meaning.certain and not own.critical):
        own.kind, own.critical = ZERO, own.critical or meaning.certain
        _tell(own, index, move, 0.0, turns)


@subroutine
def _after_outage(own: Record, index: int, row: Record, reading: Record, turns: list[Turn]) -> None:
    missing = _reference(own, reading) - reading.level
    trickle = missing > max(np.log(severity.GRAVE), own.limits[0] * reading.noise)
    if trickle:  # which is no recovery
        own.kind = DROP
        _begin_change(own, missing, row.time, reading)
        _tell(own, index, CHANGED, row.value, turns)
    else:
        _tell(own, index, RECOVERED, row.value, turns)
