"""One pass over a trace in time order, for the series' steps and for samples that clash."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces.steps import infer_steps
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records, fields
from gafcast.models.runtime.compiled import compiled
from gafcast.models.runtime.durations import HOUR

# Intervals kept for each series: enough to average out jitter, and fewer in a very large fleet.
_INTERVALS, _FEWEST_INTERVALS, _FLEET_INTERVALS = 200, 12, 1_000_000

_LATEST = fields(time="i8", value="f8", clashes="i8", first_clash="i8", seen="?")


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
    latest = np.zeros(len(counts), _LATEST)
    owners, intervals = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    conflicts: Counter[int] = Counter()
    for batch in batches:
        count = len(batch.time)
        since, clashes = np.zeros(count, np.int64), np.zeros(count, np.bool_)
        _compare(*batch, latest, since, clashes)
        hours, numbers = np.unique(batch.time[clashes] // HOUR * HOUR, return_counts=True)
        conflicts.update(dict(zip(hours.tolist(), numbers.tolist(), strict=True)))
        drawn = random.random(count, np.float32) < chance.take(batch.series)
        kept = np.flatnonzero(drawn & (since > 0))
        owners.append(batch.series[kept])
        intervals.append(since[kept])
    steps = infer_steps(np.concatenate(owners), np.concatenate(intervals), len(counts))
    worst = int((latest["clashes"] / counts).argmax())
    example = (worst, int(latest["first_clash"][worst])) if conflicts else None
    return Survey(steps, conflicts, latest["clashes"], example)


@compiled
def _compare(
    series: Ints, times: Ints, values: Floats, latest: Records, since: Ints, clashes: Bools
) -> None:
    """Each sample with its series' one before: the time `since`, and whether the two clash."""
    for i in range(len(series)):
        # An empty cell of a wide table marks another series' time, and says nothing of this one's.
        if np.isnan(values[i]):
            continue
        own = latest[series[i]]
        if own.seen:
            since[i] = times[i] - own.time
            clashes[i] = since[i] == 0 and values[i] != own.value
        if clashes[i] and not own.clashes:
            own.first_clash = times[i]
        own.time, own.value, own.seen = times[i], values[i], True
        own.clashes += clashes[i]
