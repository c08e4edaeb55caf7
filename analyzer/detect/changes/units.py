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
def choose(own: Record, value: float) -> None:
    """Far below the values of a series that keeps its sign, and near those of one that does not."""
    sign = (value > 0) - (value < 0)
    crossed = own.count > 1 and sign != own.sign
    if crossed or own.crossings > 1e-6:
        own.crossings += (crossed - own.crossings) / min(own.count, MEMORY)
    own.sign = sign
    if value == 0:
        return
    if own.typical == 0:
        own.typical = max(abs(value), TINY)
    # A median by small steps towards each value: no glitch can drag it.
    stride = 1.002 if own.count > MEMORY else 1 + 2 / own.count**0.75
    own.typical = max(own.typical * (stride if abs(value) > own.typical else 1 / stride), TINY)
    unit = _unit(own)
    if own.unit == 0:
        own.unit = unit
    elif not own.unit / 3 < unit < 3 * own.unit:
        _change_unit(own, unit)


@subroutine
def _unit(own: Record) -> float:
    return float(own.typical * min(LOG_UNIT + own.crossings / LINEAR_CROSSINGS, 1.0))


@subroutine
def _change_unit(own: Record, unit: float) -> None:
    """Restate every stored level. Rare: the unit changes only when it is three times off."""
    ratio = own.unit / unit
    for ring in (own.levels, own.expected, own.before):
        for lag in range(len(ring)):
            ring[lag] = _restated(ring[lag], ratio)
    for slot in range(len(own.profile)):
        own.profile[slot] = _restated(own.profile[slot] + own.offset, ratio)
    for back in range(2):
        own.visit_level[back] = _restated(own.visit_level[back] + own.offset, ratio)
    anchored = _restated(own.place + own.anchor, ratio)
    own.place = _restated(own.place + own.offset, ratio)
    own.anchor = anchored - own.place
    own.fast, own.medium = _restated(own.fast, ratio), _restated(own.medium, ratio)
    own.offset, own.unit = 0, unit


@subroutine
def _restated(level: float, ratio: float) -> float:
    return level_of(value_of(level, ratio), 1.0)


@subroutine
def seed(own: Record, value: float) -> None:
    """Take one of a series' first values, and start its levels from their median."""
    own.seed[own.count - 1] = value
    if own.count < SEED or own.unit == 0:
        own.fast = own.medium = level_of(value, own.unit) if value else 0.0
        return
    centre = _median(own.seed)
    for at in range(SEED):
        own.seed[at] = abs(own.seed[at] - centre)
    spread = _median(own.seed)
    own.typical = max(abs(centre), spread, TINY) if centre or spread else own.typical
    own.unit = _unit(own)
    own.fast = own.medium = level_of(centre, own.unit)
    own.noise = own.local_noise = level_of(abs(centre) + spread, own.unit) - abs(own.fast)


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
