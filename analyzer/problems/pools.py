"""Finds a loss that is too small to see in any one station, by pooling an area's.

A pool's level is the mean of its samples over their usual values, each weighted by its inverse
variance. For small counts that is the area's sum. The level of the rest of the network is taken
off, since weather and holidays move both. The whole network is a pool too, with nothing taken off.
"""

from math import exp, log

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.digest import RATIO_UNITS
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine

SPAN = tuning.POOL_SAMPLES
MOST_RATIO = int(tuning.POOL_MOST_RATIO * RATIO_UNITS)

POOL = fields(
    # This slot's sums. They are whole numbers, so that the order of the rows cannot matter.
    weighted="i8",
    weight="i8",
    count="i4",
    network="i4",  # the pool of the whole network, for the same KPI
    finding="i4",  # one past the place of this slot's new loss, among the findings
    samples="i4",
    last="u4",  # slot
    opened="u4",  # slot; 0 with no loss
    calm="i4",
    reference="f4",  # the level before the loss
    loss="f4",  # in logarithms
    own="f4",  # the running level, with nothing taken off
    levels=("f4", SPAN),  # the newest first
    before=("f4", SPAN),  # the running level, as it was before each of those
    noises=("f4", SPAN),  # the mean absolute change, by the length of the stretch
)
NOTHING, RECOVERED, SETTLED = 0, -1, -2  # a positive verdict is the length of a new loss

_SIGMA = 1.25  # of a normal distribution, over its mean absolute deviation
_OUTLIER = 4  # mean absolute changes that one sample may add to the noise
_FLOOR = 0.02  # of the usual level: a logarithm needs one


def margin_for(warnings_per_week: float) -> float:
    """Noises to add to the limits, for a user who wants fewer warnings than the default."""
    return tuning.POOL_MARGIN * min(max(log(tuning.DEFAULT_WARNINGS / warnings_per_week), 0), 3)


@subroutine
def own_level(pool: Record) -> float:
    return log(max(pool.weighted / (pool.weight * RATIO_UNITS), _FLOOR))


@subroutine
def judge(pool: Record, network: Record, slot: int, step: int, margin: float) -> int:
    """Take this slot's sums. The caller confirms a new loss, by setting `opened`."""
    own = level = own_level(pool)
    relative = network.count - pool.count >= max(tuning.POOL_STATIONS, pool.count // 4)
    if relative:
        rest = (network.weighted - pool.weighted) / ((network.weight - pool.weight) * RATIO_UNITS)
        level -= log(max(rest, _FLOOR))
    elapsed = int(slot - pool.last) * step if pool.samples else step
    running = level
    if pool.samples:
        running = pool.before[0] + tuning.POOL_RATE * (pool.levels[0] - pool.before[0])
    else:
        pool.own = own
    for age in range(SPAN - 1, 0, -1):
        pool.levels[age], pool.before[age] = pool.levels[age - 1], pool.before[age - 1]
    pool.levels[0], pool.before[0], pool.last = level, running, slot
    pool.samples += 1
    fall = pool.own - own
    pool.own += tuning.POOL_RATE / 3 * (own - pool.own)
    if pool.opened:
        return _follow(pool, slot, step)
    limit = margin + (tuning.POOL_LIMIT if relative else tuning.NETWORK_LIMIT)
    length = _test(pool, limit, elapsed)
    return length if fall > pool.loss * tuning.POOL_OWN_SHARE else NOTHING


@subroutine
def _test(pool: Record, limit: float, elapsed: int) -> int:
    """The length of the stretch that is furthest under what came before, if one is too far."""
    ready = pool.samples >= max(tuning.POOL_LEARNING_SAMPLES, tuning.POOL_LEARNING // elapsed)
    rate = max(1 / max(pool.samples - SPAN, 1), min(elapsed / tuning.POOL_MEMORY, 0.02))
    total, furthest, length = float(pool.levels[0]), limit, NOTHING
    for age in range(1, SPAN if pool.samples > SPAN else 0):
        total += pool.levels[age]
        loss, noise = pool.before[age] - total / (age + 1), pool.noises[age]
        # The newest two must show it, so that one glitch is no loss.
        lasting = max(pool.levels[0], pool.levels[1]) < pool.before[age] - loss / 3
        material = 1 - exp(-loss) > tuning.POOL_LEAST_LOSS
        if ready and lasting and material and loss > furthest * _SIGMA * noise:
            furthest, length = loss / (_SIGMA * max(noise, 1e-3)), age + 1
            pool.reference, pool.loss = pool.before[age], loss
        size = min(abs(loss), _OUTLIER * noise + 0.01) if ready else abs(loss)
        pool.noises[age] += rate * (size - noise)
    return length


@subroutine
def _follow(pool: Record, slot: int, step: int) -> int:
    pool.calm = pool.calm + 1 if pool.levels[0] > pool.reference - pool.loss / 2 else 0
    if pool.calm < tuning.POOL_CALM and (slot - pool.opened) * step < tuning.POOL_SETTLES:
        return NOTHING
    # A repair is a step up. Without one, it is the usual levels that have come down.
    repaired = pool.calm and pool.levels[0] - pool.before[SPAN - 1] > pool.loss / 4
    pool.opened = pool.calm = 0
    pool.before[:] = pool.levels[0]
    return RECOVERED if repaired else SETTLED
