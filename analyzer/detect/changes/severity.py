"""When a drop or a surge is *grave*: worth a page. The state is part of the episode record."""

import numpy as np

from gafcast.analyzer.detect.changes.units import value_of
from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, HOUR

GRAVE = 10.0  # a change by this factor can be critical
GRAVE_LIMITS = 1.5  # if it is also this far out for its series
GRAVE_LOSS = 1.0  # and, for a drop, this far in level under the last few days: about a third
GRAVE_SAMPLES, GRAVE_TIME = 5, 2 * HOUR  # and holds for either


@subroutine
def is_critical(state: Record, up: int, level: float, value: float, reading: Record) -> bool:
    """Whether the value is worth a page, where this level was expected."""
    if state.exposure <= DAY:  # on the first day, it may yet prove routine
        return False
    expected = value_of(level, reading.unit)
    if up:  # more traffic wakes nobody; more of a KPI that is bad only when high does
        typical = reading.typical if state.values else 0.0  # if only faults have set it, it is none
        large = not state.low_is_bad and value > GRAVE * max(expected, typical)
    else:
        # A crowd that goes home leaves a tenth too, but that is the level of the days before.
        lost = not reading.known or reading.level < reading.anchored - GRAVE_LOSS
        large = state.low_is_bad and lost and 0 < value < expected / GRAVE
    far = abs(reading.level - level) > GRAVE_LIMITS * state.limits[up] * reading.noise
    return bool(large and far)


@subroutine
def is_critically_astray(state: Record, value: float, reading: Record) -> bool:
    if not (reading.astray and state.steady and state.exposure > 2 * DAY):
        return False
    return is_critical(state, int(reading.astray > 0), np.float64(reading.anchored), value, reading)


@subroutine
def holds(state: Record, critical_samples: bool, step: int) -> bool:
    """Count this sample, and say whether it has now been grave for long enough."""
    state.critical_samples = (
        min(state.critical_samples + 1, GRAVE_SAMPLES) if critical_samples else 0
    )
    return bool(
        state.critical_samples == GRAVE_SAMPLES or state.critical_samples * step >= GRAVE_TIME
    )
