"""When a drop or a surge pages, when it no longer does, and when it has got worse."""

import math

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.changes import baseline, usual
from gafcast.analyzer.detect.changes.episode import Grade, side
from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, HOUR


@subroutine
def gap(episode: Record, value: float, season: Record) -> float:
    """How far the value is past the reference. A ratio shows a fall that levels near 0 do not."""
    deep = episode.severity == Grade.CRITICAL.value and side(episode) < 0
    if value > 0 and (deep or episode.reference.unit != season.unit):
        expected = baseline.value(episode.reference, season)
        if expected > 0:
            return side(episode) * (math.log(value) - math.log(expected))
    return float(side(episode) * (season.level - baseline.level(episode.reference, season)))


@subroutine
def is_collapse(state: Record, value: float, step: int, rule: Record, season: Record) -> bool:
    """Whether one sample of a success rate is an incident by itself."""
    if not (rule.share and rule.low_is_bad and step >= HOUR):
        return False
    return bool(value < tuning.COLLAPSE * baseline.value(state.usual.baseline, season))


@subroutine
def changes(
    state: Record, value: float, step: int, rule: Record, signed: bool, season: Record
) -> bool:
    """Count this sample, and change the severity once that has been called for long enough."""
    episode = state.episode
    if episode.severity == Grade.CRITICAL.value:
        called = _has_eased(episode, value, rule, season)
        episode.changing = episode.changing + 1 if called else 0
        due = (
            episode.changing * step >= tuning.EASED_TIME
            and episode.changing >= tuning.CRITICAL_SAMPLES
        )
    else:
        # On the first day it may yet prove routine.
        called = state.limits.exposure > DAY and _is_critical(state, value, rule, signed, season)
        episode.changing = episode.changing + 1 if called else 0
        # A success rate of few attempts dips now and then, and must then stay down for longer.
        held = episode.changing / (1 + min(state.dips, tuning.MOST_DIPS) * rule.share)
        due = held >= tuning.CRITICAL_SAMPLES or held * step >= tuning.CRITICAL_TIME
    if due:
        eased = episode.severity == Grade.CRITICAL.value
        episode.severity = Grade.WARNING.value if eased else Grade.CRITICAL.value
        episode.changing = 0
    return bool(due)


@subroutine
def _is_critical(state: Record, value: float, rule: Record, signed: bool, season: Record) -> bool:
    episode, up = state.episode, side(state.episode) > 0
    if up and not math.isnan(rule.critical_above):
        return bool(value >= rule.critical_above)
    expected = baseline.value(episode.reference, season)
    if up:  # more traffic wakes nobody; more of a KPI that is bad only when high does
        typical = season.typical if state.usual.nonzero else 0.0  # none, if only faults have set it
        large = not rule.low_is_bad and value > tuning.CRITICAL_FACTOR * max(expected, typical)
        least = math.log(tuning.CRITICAL_FACTOR)
    else:
        # A crowd that goes home leaves a tenth too, but that is the level of the days before.
        lately = baseline.value(state.usual.baseline, season) * max(
            rule.critical_ratio, tuning.CRITICAL_LOSS
        )
        line = min(expected * rule.critical_ratio, lately)
        large = (
            value < line and line > 0 and (value > 0 or (value < 0 and not signed) or rule.share)
        )
        least = -math.log(rule.critical_ratio)
    # A day that only stays at the level of the night is a holiday.
    beyond = usual.beyond_profile(state.usual, season) * side(episode)
    noise = 0 if rule.share else tuning.NOISE_CLIP * state.usual.spread
    real = episode.size > tuning.SUDDEN_SHARE * least or beyond > max(least / 4, noise)
    departure = side(episode) * (season.level - baseline.level(episode.reference, season))
    limit = state.limits.scores[int(up)] * episode.noise
    return bool(large and real and (departure > tuning.CRITICAL_LIMITS * limit or rule.share))


@subroutine
def _has_eased(episode: Record, value: float, rule: Record, season: Record) -> bool:
    """To half the ratio, in logarithms, that made it critical."""
    expected = baseline.value(episode.reference, season)
    if side(episode) < 0:
        return bool(value > expected * math.sqrt(rule.critical_ratio))
    if not math.isnan(rule.critical_above):
        return bool(value < (expected + rule.critical_above) / 2)
    return bool(value < expected * math.sqrt(tuning.CRITICAL_FACTOR))


@subroutine
def worsens(episode: Record, present_gap: float, limit: float, rule: Record) -> bool:
    """Whether it has gone twice as far as was last reported, and stayed there."""
    doubled = max(episode.reported_gap, tuning.MATERIAL_SHARE) if rule.share else tuning.WORSE
    further = max(min(doubled, tuning.WORSE), limit * episode.noise)
    episode.gap += tuning.GAP_RATE * (present_gap - episode.gap)
    if episode.gap < episode.reported_gap - further / 2:  # so that a second fall is told as well
        episode.reported_gap = episode.gap
    episode.worse = episode.worse + 1 if present_gap > episode.reported_gap + further else 0
    return bool(episode.worse >= tuning.WORSE_SAMPLES)
