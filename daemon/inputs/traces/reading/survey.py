"""One pass over a trace in time order, for the series' steps and for samples that clash."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.parse.times import LATEST, NO_TIME
from gafcast.daemon.inputs.traces.reading.steps import infer_steps
from gafcast.models.runtime.arrays import Ints, stable_order
from gafcast.models.runtime.durations import HOUR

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
    latest = Samples(
        np.arange(len(counts), dtype=np.int32), np.full(len(counts), NO_TIME), np.zeros(len(counts))
    )
    clashing, first_clash = np.zeros(len(counts), np.int64), np.full(len(counts), LATEST)
    owners, intervals = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    conflicts: Counter[int] = Counter()
    for batch in batches:
        now, before = _with_previous(batch, latest)
        again = np.flatnonzero(now.time == before.time)
        clashes = now.take(again[now.value[again] != before.value[again]])
        hours, numbers = np.unique(clashes.time // HOUR * HOUR, return_counts=True)
        conflicts.update(dict(zip(hours.tolist(), numbers.tolist(), strict=True)))
        np.add.at(clashing, clashes.series, 1)
        np.minimum.at(first_clash, clashes.series, clashes.time)
        drawn = np.flatnonzero(random.random(len(now.time), np.float32) < chance.take(now.series))
        drawn = drawn[(before.time[drawn] != NO_TIME) & (before.time[drawn] < now.time[drawn])]
        owners.append(now.series[drawn])
        intervals.append(now.time[drawn] - before.time[drawn])
    steps = infer_steps(np.concatenate(owners), np.concatenate(intervals), len(counts))
    worst = int((clashing / counts).argmax())
    return Survey(
        steps, conflicts, clashing, (worst, int(first_clash[worst])) if conflicts else None
    )


def _with_previous(batch: Samples, latest: Samples) -> tuple[Samples, Samples]:
    """The samples by series, and the one before each. `latest` holds each series' last so far."""
    # An empty cell of a wide table marks another series' time, and says nothing of this one's.
    if (empty := np.isnan(batch.value)).any():
        batch = batch.take(~empty)
    now = batch.take(stable_order(batch.series))
    before = Samples(now.series, np.roll(now.time, 1), np.roll(now.value, 1))
    firsts = np.flatnonzero(np.diff(now.series, prepend=np.int32(-1)))
    series, lasts = now.series[firsts], np.roll(firsts, -1) - 1
    before.time[firsts], before.value[firsts] = latest.time[series], latest.value[series]
    latest.time[series], latest.value[series] = now.time[lasts], now.value[lasts]
    return now, before
