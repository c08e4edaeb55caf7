"""Turns scores and zeros into incidents, each of which lasts as long as its fault."""

import numpy as np

from gafcast.analyzer.detect import lifecycle, tuning
from gafcast.analyzer.detect.changes import baseline, levels, limits, routines, severity, usual
from gafcast.analyzer.detect.changes.episode import (
    EPISODE,
    Fault,
    Grade,
    Report,
    is_reported,
    report,
    side,
)
from gafcast.analyzer.detect.changes.zeros import Zero
from gafcast.analyzer.detect.lifecycle import Phase, Transition
from gafcast.models.runtime.arrays import Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import DAY
from gafcast.models.scale import expand, median_of_three

SERIES = fields(
    levels=levels.LEVELS,
    limits=limits.LIMITS,
    usual=usual.USUAL,
    episode=EPISODE,
    former=EPISODE,  # the last that became the new normal: the way back from it is a recovery
    routines=routines.ROUTINES,
    dips="f4",  # lately: falls of a success rate to a critical level, that were soon over
)

# How a row stands.
STANDING = fields(
    usual="f8",  # what a healthy series would show, in the input's units
    residual="f4",  # the sample's signed distance from it, in noises; NaN until known
    noise="f4",  # in level, so that the sample over `usual` is about exp(residual * noise)
    in_incident="?",  # one that is reported
    opened="?",  # by this row, whether or not it is reported
    shows_incident="?",  # and it is not on the way back
)

_DEVIATION = np.sqrt(np.pi / 2)  # of Gaussian noise, in mean distances


@allocating
def follow(
    states: Records,
    rows: Records,
    local: Records,
    rules: Records,
    meanings: Records,
    seasons: Records,
    warnings_per_week: float,
    standings: Records,
) -> list[Report]:
    reports = [(0, 0, 0, 0, 0, 0.0, 0.0) for _ in range(0)]
    change = np.zeros(1, levels.CHANGE)[0]
    for at in range(len(rows)):
        row, rule, meaning, season = rows[at], rules[at], meanings[at], seasons[at]
        state = states[row.series]
        episode = state.episode
        if season.restarted:
            _restart(state, row, season, at, reports)
        _keep_up(state, row, season)
        levels.ride(state.levels, season, meaning.zero != Zero.ORDINARY.value)
        limits.calibrate(
            state.limits, warnings_per_week, rule.low_is_bad and rule.high_is_bad, row.step
        )
        _describe(state, meaning, season, standings[at])
        fault = episode.fault

        if meaning.zero == Zero.OUTAGE.value:
            _in_outage(state, meaning, season, at, reports)
        elif meaning.zero == Zero.ORDINARY.value:
            levels.read(state.levels, row, season.level, season, change)
            if episode.fault == Fault.OUTAGE.value:
                _after_outage(state, row, rule, meaning, season, at, reports)
            elif episode.fault:
                _during_change(state, row, rule, meaning, season, change, at, reports)
            elif _is_sudden(state, rule, meaning, season, change):
                if not _returns(state, season, change, at, reports):
                    _open_sudden(
                        state, row, local[at].time, rule, meaning, season, change, at, reports
                    )
            elif usual.has_slid(state.usual, row, rule, season, state.levels.scatter):
                change.changed, change.expected = (
                    season.level,
                    baseline.level(state.usual.baseline, season),
                )
                if not _returns(state, season, change, at, reports):
                    _open_slide(state, row, rule, season, at, reports)
            else:
                _note_jump(state, change.jump, local[at].time, meaning, season)
                usual.follow(state.usual, row, rule, season, state.levels.medium)
        elif meaning.zero == Zero.ASLEEP.value:
            state.levels.asleep = True
        elif meaning.zero == Zero.SUSPECT.value and episode.fault:
            lifecycle.advance(episode.incident, False, 1, False)

        judged = meaning.zero == Zero.ORDINARY.value or meaning.zero == Zero.SUSPECT.value
        if (
            judged
            and not is_reported(episode)
            and severity.is_collapse(state, row.value, row.step, rule, season)
        ):
            _open_collapse(state, row, rule, season, at, reports)
        _mark(episode, fault, meaning, standings[at])
    return reports


@subroutine
def _restart(state: Record, row: Record, season: Record, at: int, reports: list[Report]) -> None:
    if state.episode.fault:
        report(state.episode, Transition.RESTARTED, row.value, season, at, reports)
    levels.restart(state.levels, row.step)
    state.limits.exposure = state.limits.countdown = state.former.fault = 0
    state.usual.samples = state.usual.steady = state.usual.far_run = state.usual.baseline.offset = 0


@subroutine
def _keep_up(state: Record, row: Record, season: Record) -> None:
    """With the profile, and with the time."""
    episode, former, old_unit = state.episode, state.former, state.levels.unit * season.rescaled
    if season.unit != old_unit:
        for kept in (state.usual.baseline, episode.reference, former.reference):
            baseline.carry(kept, state.levels.shape, old_unit, season)
    if season.known and not state.usual.samples:  # its first day is now its profile
        baseline.place(state.usual.baseline, season.shape, season)
        state.usual.samples, former.fault = 1, Fault.NONE.value
    if state.dips:
        state.dips = max(state.dips - row.step / tuning.DIP_MEMORY, 0)
    if episode.fault or former.fault:
        elapsed = (
            min(max(row.advance, 1), tuning.LONG_GAP) * row.step
        )  # a wrong time must not count
        episode.held, former.held = episode.held + elapsed, former.held + elapsed
        episode.incident.since = min(episode.incident.since, row.time)
        former.incident.since = min(former.incident.since, row.time)
        if former.held > tuning.FORMER_MEMORY:
            former.fault = Fault.NONE.value
        if episode.unseasoned and season.known:
            baseline.copy(state.usual.baseline, episode.reference)
            episode.unseasoned = False


@subroutine
def _describe(state: Record, meaning: Record, season: Record, standing: Record) -> None:
    level = baseline.level(state.usual.baseline, season)
    hourly = 1 + state.levels.hourly_noises[season.hour] / 2
    standing.noise = _DEVIATION * max(state.usual.spread * hourly, tuning.LEAST_NOISE)
    standing.usual = expand(level, season.unit)
    standing.residual = (season.level - level) / standing.noise
    if meaning.zero == Zero.ASLEEP.value or not (standing.usual > 0 or meaning.signed):
        standing.usual = 0
    routine = state.episode.fault and state.episode.severity == Grade.ROUTINE.value
    unjudged = meaning.zero == Zero.ASLEEP.value or meaning.zero == Zero.INCONCLUSIVE.value
    if routine or unjudged or not (season.known and state.usual.samples > tuning.WARM_UP):
        standing.residual = np.nan


@subroutine
def _mark(episode: Record, fault_before: int, meaning: Record, standing: Record) -> None:
    dark = meaning.zero == Zero.OUTAGE.value or meaning.zero == Zero.SUSPECT.value
    changed = episode.fault != Fault.OUTAGE.value and meaning.zero == Zero.ORDINARY.value
    standing.in_incident, standing.opened = (
        is_reported(episode),
        episode.fault and episode.fault != fault_before,
    )
    standing.shows_incident = episode.fault and (
        dark or (changed and episode.incident.phase == Phase.OPEN.value)
    )


@subroutine
def _is_sudden(
    state: Record, rule: Record, meaning: Record, season: Record, change: Record
) -> bool:
    up, score, floor = int(change.score > 0), abs(change.score), state.limits.floor
    limits.follow_peaks(state.limits, up, score)
    if score <= max(
        state.limits.scores[up], floor * levels.weight(state.levels, tuning.LEAST_SCORE)
    ):
        return False
    material = (
        tuning.MATERIAL_SHARE if rule.share else levels.floor(state.levels, tuning.CLEARLY_MATERIAL)
    )
    if score < floor * min(levels.floor(state.levels, tuning.CLEAR), material / change.noise):
        return False
    if meaning.whole and abs(change.changed - change.expected) < tuning.MATERIAL:
        return (
            abs(expand(change.changed, season.unit) - expand(change.expected, season.unit))
            > tuning.ROUNDING
        )
    return True


@subroutine
def _note_jump(
    state: Record, jump: float, local_time: int, meaning: Record, season: Record
) -> None:
    """A step that the profile has learned stays a routine, so that it may come early or late."""
    if jump and season.known and not meaning.muted:
        distance = season.level - baseline.level(state.usual.baseline, season)
        if abs(distance) < tuning.TOWARDS_USUAL * abs(jump):
            routines.remember(state.routines, local_time, jump, True)


@subroutine
def _returns(state: Record, season: Record, change: Record, at: int, reports: list[Report]) -> bool:
    """Whether the change only goes back: to the usual level, or the one before a new normal."""
    former, healthy = state.former, baseline.level(state.usual.baseline, season)
    move = change.changed - change.expected
    if (
        state.usual.samples > tuning.WARM_UP
        and (change.changed - healthy) / move < tuning.TOWARDS_USUAL
    ):
        levels.return_to(state.levels, change.changed, healthy)
        return True
    if not former.fault or side(former) * move > 0:
        return False
    old = baseline.level(former.reference, season)
    if side(former) * (change.changed - old) > tuning.BACK_SHARE * side(former) * (
        change.expected - old
    ):
        return False
    former.severity = min(former.severity, Grade.INFO.value)
    for transition in (Transition.OPENED, Transition.RECOVERED):
        report(former, transition, expand(change.changed, season.unit), season, at, reports)
    baseline.copy(former.reference, state.usual.baseline)
    state.limits.peak[int(move > 0)] = state.usual.far_run = 0
    levels.return_to(state.levels, old, old)
    return True


@subroutine
def _begin(
    state: Record, way: int, size: float, noise: float, rule: Record, season: Record
) -> None:
    """A drop or a surge of this `size`, from the reference that is set."""
    episode = state.episode
    episode.fault = Fault.SURGE.value if way > 0 else Fault.DROP.value
    bad = rule.high_is_bad if way > 0 else rule.low_is_bad
    episode.severity = Grade.WARNING.value if bad else Grade.HARMLESS.value
    episode.gap = episode.reported_gap = size
    episode.noise, episode.unseasoned = noise, not season.known
    near = tuning.BACK_LIMITS * state.limits.scores[int(way > 0)] * noise
    material = tuning.MATERIAL_SHARE if rule.share else tuning.MATERIAL
    episode.tolerance = min(tuning.BACK_SHARE * size, max(near, material))
    episode.held = episode.changing = episode.worse = episode.size = state.usual.far_run = 0
    lifecycle.begin(episode.incident)


@subroutine
def _open_sudden(
    state: Record,
    row: Record,
    local_time: int,
    rule: Record,
    meaning: Record,
    season: Record,
    change: Record,
    at: int,
    reports: list[Report],
) -> None:
    episode, way = state.episode, 1 if change.score > 0 else -1
    # After a step that the series did not take with its profile, the expectation is far from both.
    healthy = baseline.level(state.usual.baseline, season)
    reference = median_of_three(change.expected, change.before, healthy)
    if (
        abs(reference - change.expected) < tuning.MATERIAL
        or way * (change.changed - reference) <= 0
    ):
        reference = change.expected
    size, move = way * (change.changed - reference), season.level - change.before
    baseline.place(episode.reference, reference, season)
    _begin(state, way, size, change.noise, rule, season)
    episode.incident.since, episode.size = change.since, min(size, way * move)
    state.usual.nonzero -= min(state.usual.nonzero, (row.time - change.since) // row.step)

    began, young = local_time - (row.time - change.since), state.limits.exposure < 2 * DAY
    episode.excused = routines.excuse(state.routines, began, move, young) if way * move > 0 else 0
    if episode.excused:
        episode.severity = min(episode.severity, Grade.ROUTINE.value)
        episode.gap = episode.reported_gap = max(size, way * move)
        state.limits.peak[int(way > 0)] = 0
    if episode.excused or not meaning.muted:  # maintenance starts no routine
        routines.remember(state.routines, began, move, False)
    if is_reported(episode):  # this sample is the first that may count towards critical
        severity.changes(state, row.value, row.step, rule, meaning.signed, season)
    report(episode, Transition.OPENED, expand(change.changed, season.unit), season, at, reports)


@subroutine
def _open_slide(
    state: Record, row: Record, rule: Record, season: Record, at: int, reports: list[Report]
) -> None:
    episode = state.episode
    baseline.copy(state.usual.baseline, episode.reference)
    move = season.level - baseline.level(episode.reference, season)
    _begin(state, 1 if move > 0 else -1, abs(move), state.levels.noise, rule, season)
    episode.incident.since = min(state.usual.steady, row.time)
    report(episode, Transition.OPENED, row.value, season, at, reports)


@subroutine
def _open_collapse(
    state: Record, row: Record, rule: Record, season: Record, at: int, reports: list[Report]
) -> None:
    state.usual.steady = row.time
    _open_slide(state, row, rule, season, at, reports)
    state.episode.size, state.episode.changing = state.episode.gap, 1


@subroutine
def _during_change(
    state: Record,
    row: Record,
    rule: Record,
    meaning: Record,
    season: Record,
    change: Record,
    at: int,
    reports: list[Report],
) -> None:
    episode, way = state.episode, side(state.episode)
    departure = _departure(state, season)
    if way * change.score > state.limits.scores[int(way > 0)]:
        episode.size = max(episode.size, min(way * (season.level - change.before), departure))
    settle = tuning.SETTLE_CRITICAL if episode.severity == Grade.CRITICAL.value else tuning.SETTLE
    if episode.unseasoned:
        settle = tuning.SETTLE_UNSEASONED
    overdue = (
        episode.held >= settle
        and episode.incident.age >= tuning.SETTLE_SAMPLES
        and not episode.changing
    )
    needed = tuning.BACK_SAMPLES if row.step < tuning.COARSE_STEP else tuning.FEWEST_BACK
    transition = lifecycle.advance(episode.incident, departure < episode.tolerance, needed, overdue)
    # With no profile yet the reference stands still, so a like jump back must do.
    jumps_back = not season.known and -way * change.score > state.limits.scores[int(way < 0)]
    jump = way * (change.expected - change.changed)
    if jumps_back and abs(jump - episode.size) < tuning.BACK_SHARE * episode.size:
        baseline.place(episode.reference, change.changed, season)
        transition = Transition.RECOVERED
    _count_peak(state, change.score, transition != Transition.NONE)

    if transition == Transition.RECOVERED:
        deep = rule.share and way < 0 and episode.size > -np.log(rule.critical_ratio)
        state.dips += deep and episode.incident.age * row.step <= tuning.LONGEST_DIP
        _recover(state, row, season, at, reports)
    elif transition == Transition.SETTLED:
        _settle(state, season, at, reports)
    elif episode.severity != Grade.HARMLESS.value:
        _review(state, row, rule, meaning, season, at, reports)


@subroutine
def _departure(state: Record, season: Record) -> float:
    """In level, from the reference. After some hours the usual level is as good a guess."""
    episode, way = state.episode, side(state.episode)
    reference, healthy = (
        baseline.level(episode.reference, season),
        baseline.level(state.usual.baseline, season),
    )
    stale = episode.held >= tuning.REFERENCE_MEMORY and state.usual.samples > tuning.WARM_UP
    if stale and abs(season.level - healthy) < min(
        abs(season.level - reference), episode.tolerance
    ):
        baseline.copy(state.usual.baseline, episode.reference)
        reference = healthy
    return float(way * (season.level - reference))


@subroutine
def _count_peak(state: Record, score: float, ended: bool) -> None:
    """One that is soon over was a burst, and counts in full towards the limit."""
    way = side(state.episode)
    up = int(way > 0)
    if state.limits.peak[up]:
        state.limits.peak[up] = max(state.limits.peak[up], way * score)
        lasting = state.episode.incident.age > tuning.BURST
        if lasting or ended:
            limits.count_peak(state.limits, up, lasting)


@subroutine
def _review(
    state: Record,
    row: Record,
    rule: Record,
    meaning: Record,
    season: Record,
    at: int,
    reports: list[Report],
) -> None:
    """Report it again if its severity has changed or it has got worse. A routine then is none."""
    episode, limit = state.episode, state.limits.scores[int(side(state.episode) > 0)]
    routine = episode.severity == Grade.ROUTINE.value
    changed = not routine and severity.changes(
        state, row.value, row.step, rule, meaning.signed, season
    )
    gap = severity.gap(episode, row.value, season)
    worse = severity.worsens(episode, gap, limit, rule) and not (
        episode.changing or episode.unseasoned
    )
    if (
        changed
        or worse
        or (routine and episode.held > episode.excused and not episode.incident.calm)
    ):
        episode.severity = max(episode.severity, Grade.WARNING.value)
        episode.gap = episode.reported_gap = gap
        episode.held = episode.worse = 0
        report(
            episode,
            Transition.OPENED if routine else Transition.UPDATED,
            row.value,
            season,
            at,
            reports,
        )


@subroutine
def _recover(state: Record, row: Record, season: Record, at: int, reports: list[Report]) -> None:
    """If it has gone right through to the other side, that is then found as a change of its own."""
    episode = state.episode
    reference = baseline.level(episode.reference, season)
    lately = (state.levels.levels[0] + state.levels.levels[1]) / 2
    short = side(episode) * (lately - reference) > 0 and episode.fault != Fault.OUTAGE.value
    slow = baseline.level(state.usual.baseline, season)
    levels.return_to(state.levels, lately if short else reference, slow)
    report(episode, Transition.RECOVERED, row.value, season, at, reports)


@subroutine
def _settle(state: Record, season: Record, at: int, reports: list[Report]) -> None:
    episode, former = state.episode, state.former
    if former.fault != episode.fault:  # after two falls, the level to return to is the first
        baseline.copy(episode.reference, former.reference)
        former.fault, former.severity = episode.fault, episode.severity
        former.incident.since = episode.incident.since
    former.held = 0
    baseline.place(state.usual.baseline, state.levels.medium, season)
    report(
        episode, Transition.SETTLED, expand(state.levels.medium, season.unit), season, at, reports
    )


@subroutine
def _in_outage(
    state: Record, meaning: Record, season: Record, at: int, reports: list[Report]
) -> None:
    episode = state.episode
    if episode.fault == Fault.SURGE.value or (episode.fault and not is_reported(episode)):
        report(episode, Transition.RECOVERED, 0.0, season, at, reports)
    transition = Transition.UPDATED if episode.fault else Transition.OPENED
    if transition == Transition.OPENED:
        baseline.place(episode.reference, state.levels.medium, season)
        episode.incident.since, episode.unseasoned, episode.held = (
            meaning.since,
            not season.known,
            0,
        )
        episode.severity = Grade.WARNING.value
    lifecycle.begin(episode.incident)
    if episode.held >= tuning.REFERENCE_MEMORY and state.usual.samples > tuning.WARM_UP:
        baseline.copy(state.usual.baseline, episode.reference)
    certain = meaning.certain and episode.severity != Grade.CRITICAL.value
    if episode.fault != Fault.OUTAGE.value or certain:
        episode.fault = Fault.OUTAGE.value
        episode.severity = Grade.CRITICAL.value if certain else episode.severity
        report(episode, transition, 0.0, season, at, reports)


@subroutine
def _after_outage(
    state: Record,
    row: Record,
    rule: Record,
    meaning: Record,
    season: Record,
    at: int,
    reports: list[Report],
) -> None:
    episode = state.episode
    flows = row.value != 0 and not meaning.flapping
    if lifecycle.advance(episode.incident, flows, tuning.FEWEST_BACK, False) == Transition.NONE:
        return
    missing, was = baseline.level(episode.reference, season) - season.level, episode.severity
    if missing > max(-np.log(rule.critical_ratio), state.limits.scores[0] * state.levels.noise):
        _begin(state, -1, missing, state.levels.noise, rule, season)  # a trickle is no recovery
        episode.severity, episode.size = was, missing
        episode.gap = episode.reported_gap = severity.gap(episode, row.value, season)
        report(episode, Transition.UPDATED, row.value, season, at, reports)
    else:
        _recover(state, row, season, at, reports)
