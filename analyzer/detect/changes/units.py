"""Values as *levels*, `asinh(value / unit)`: logarithms for traffic, and linear around zero.

Each series chooses its own unit. The state is part of its levels record.
"""

import numpy as np

from gafcast.models.runtime.arrays import Floats, Record
from gafcast.models.runtime.compiled import subroutine

SEED = 5  # first samples, whose median starts the levels: one of them may be a glitch
LOG_UNIT = 0.02  # share of the typical value; levels are logarithms down to about there
LINEAR_CROSSINGS = 0.1  # a sample; the unit rises to the typical value as they near this
TINY = 1e-280  # keeps the unit a normal number
MEMORY = 1000  # samples that the unit is chosen from: two days at 3 minutes


@subroutine
def level_of(value: float, unit: float) -> float:
    """asinh, by one logarithm."""
    ratio = value / unit
    size = min(abs(ratio), 1e150)
    return float(np.copysign(np.log(size + np.sqrt(size * size + 1)), ratio))


@subroutine
def value_of(level: float, unit: float) -> float:
    return float(np.sinh(np.float64(level)) * unit)


@subroutine
def choose(state: Record, value: float) -> None:
    """Far below the values of a series that keeps its sign, and near those of one that does not."""
    sign = int(value > 0) - int(value < 0)
    crossed = state.count > 1 and sign != state.sign
    if crossed or state.crossings > 1e-6:
        state.crossings += (crossed - state.crossings) / min(state.count, MEMORY)
    state.sign = sign
    if value == 0:
        return
    if state.typical == 0:
        state.typical = max(abs(value), TINY)
    # A median by small steps towards each value: no glitch can drag it.
    stride = 1.002 if state.count > MEMORY else 1 + 2 / state.count**0.75
    state.typical = max(
        state.typical * (stride if abs(value) > state.typical else 1 / stride), TINY
    )
    unit = _unit(state)
    if state.unit == 0:
        state.unit = unit
    elif not state.unit / 3 < unit < 3 * state.unit:
        _change_unit(state, unit)


@subroutine
def _unit(state: Record) -> float:
    return float(state.typical * min(LOG_UNIT + state.crossings / LINEAR_CROSSINGS, 1.0))


@subroutine
def _change_unit(state: Record, unit: float) -> None:
    """Restate every stored level. Rare: the unit changes only when it is three times off."""
    ratio = state.unit / unit
    for ring in (state.levels, state.expected, state.before):
        for lag in range(len(ring)):
            ring[lag] = _restated(ring[lag], ratio)
    for slot in range(len(state.profile)):
        state.profile[slot] = _restated(state.profile[slot] + state.offset, ratio)
    for back in range(2):
        state.visit_level[back] = _restated(state.visit_level[back] + state.offset, ratio)
    anchored = _restated(state.place + state.anchor, ratio)
    state.place = _restated(state.place + state.offset, ratio)
    state.anchor = anchored - state.place
    state.fast, state.medium = _restated(state.fast, ratio), _restated(state.medium, ratio)
    state.offset, state.unit = 0, unit


@subroutine
def _restated(level: float, ratio: float) -> float:
    return level_of(value_of(level, ratio), 1.0)


@subroutine
def seed(state: Record, value: float) -> None:
    """Take one of a series' first values, and start its levels from their median."""
    state.seed[state.count - 1] = value
    if state.count < SEED or state.unit == 0:
        state.fast = state.medium = level_of(value, state.unit) if value else 0.0
        return
    centre = _median(state.seed)
    for at in range(SEED):
        state.seed[at] = abs(state.seed[at] - centre)
    spread = _median(state.seed)
    state.typical = max(abs(centre), spread, TINY) if centre or spread else state.typical
    state.unit = _unit(state)
    state.fast = state.medium = level_of(centre, state.unit)
    state.noise = state.local_noise = level_of(abs(centre) + spread, state.unit) - abs(state.fast)


@subroutine
def _median(few: Floats) -> float:
    """numpy's takes seconds to compile."""
    for value in few:
        below = above = 0
        for other in few:
            below, above = below + (other < value), above + (other > value)
        if 2 * max(below, above) < len(few):
            break
    return float(value)
