"""One pass over a trace in time order, for the series' steps and for samples that clash."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.traces.steps import infer_steps
from gafcast.daemon.traces.times import NO_TIME
from gafcast.models.arrays import Ints, stable_order
from gafcast.models.stage import HOUR

# Intervals kept for each series: enough to average out jitter, and fewer in a very large fleet.
_INTERVALS, _FEWEST_INTERVALS, _FLEET_INTERVALS = 200, 12, 1_000_000


class Survey(NamedTuple):
    steps: Ints
    conflicts: Counter[int]  # by hour: samples that repeat a series' time with another value
    clashing: Ints  # the same, by series
    example: tuple[int, int] | None  # the series that has most for its size, and a time


def survey(batches: Iterable[Samples], counts: Ints) -> Survey:
    """`counts` is how many samples each series has."""
    quota = np.clip(_FLEET_INTERVALS // len(counts), _FEWEST_INTERVALS, _INTERVALS)
    chance = (quota / counts).astype(np.float32)
    random = np.random.default_rng(0)  # a fixed stride could keep time with a pattern of gaps
    last_time, last_value = np.full(len(counts), NO_TIME), np.zeros(len(counts))
    owners, intervals = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    conflicts: Counter[int] = Counter()
    clashing, clashed_at = np.zeros((2, len(counts)), np.int64)
    for batch in batches:
        # An empty cell of a wide table marks another series' time, and says nothing of this one's.
        missing = np.isnan(batch.value)
        known = batch.take(~missing) if missing.any() else batch
        if not len(known.time):
            continue
        series, time, value = known.take(stable_order(known.series))
        starts = np.flatnonzero(np.diff(series, prepend=np.int32(-1)))
        ends, present = np.append(starts[1:], len(series)) - 1, series[starts]
        interval = np.diff(time, prepend=0)
        interval[starts] = np.where(
            last_time[present] == NO_TIME, -1, time[starts] - last_time[present]
        )
        if not interval.all():
            before = np.roll(value, 1)
            before[starts] = last_value[present]
            clashes = np.flatnonzero((interval == 0) & (value != before))
            hours, numbers = np.unique(time[clashes] // HOUR * HOUR, return_counts=True)
            conflicts.update(dict(zip(hours.tolist(), numbers.tolist(), strict=True)))
            owner, first, numbers = np.unique(
                series[clashes], return_index=True, return_counts=True
            )
            clashed_at[owner] = np.where(clashing[owner], clashed_at[owner], time[clashes[first]])
            clashing[owner] += numbers
        last_time[present], last_value[present] = time[ends], value[ends]
        odds = np.repeat(chance[present], ends - starts + 1)
        kept = np.flatnonzero((random.random(len(odds), np.float32) < odds) & (interval > 0))
        owners.append(series[kept])
        intervals.append(interval[kept])
    steps = infer_steps(np.concatenate(owners), np.concatenate(intervals), len(counts))
    worst = int((clashing / counts).argmax())
    example = (worst, int(clashed_at[worst])) if conflicts else None
    return Survey(steps, conflicts, clashing, example)
