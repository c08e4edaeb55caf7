"""Reads each series' step from the intervals between its samples."""

import numpy as np

from gafcast.models.runtime.arrays import Bools, Floats, Ints
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

DEFAULT_STEP = 3 * MINUTE

_SECOND = 1000
_LIMITS = _SECOND, 31 * DAY  # as for --step
_ENOUGH = 5  # intervals of one length, for a series to tell its own step
_SURE = 0.8  # share of a series' intervals that its own step must account for
_COMMON, _UNCOMMON = 0.5, 0.2  # how common the step must be, beside the commonest interval
_EXACT = 2 / 3  # share of one-step intervals that, being equal, are the step as they stand
_ROUND_STEPS = np.array(
    [_SECOND * n for n in (1, 2, 5, 10, 15, 20, 30)]
    + [MINUTE * n for n in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)]
    + [HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)


def infer_steps(series: Ints, intervals: Ints, count: int) -> Ints:
    """The step of each of `count` series, from a sample of their positive intervals, in ms."""
    steps = np.full(count, DEFAULT_STEP)
    if not len(series):
        return steps
    # One sorted key serves every series: a series' intervals lie side by side, shortest first.
    span = 1 << 38  # ms; over eight years
    keys = np.sort(series.astype(np.int64) * span + np.minimum(intervals, span // 2))
    starts = np.flatnonzero(np.diff(keys // span, prepend=-1))
    step, sure = _series_steps(keys, keys % span, starts, _COMMON)
    if not sure.all():  # where most samples are missing, longer intervals outnumber the step
        shorter, fits = _series_steps(keys, keys % span, starts, _UNCOMMON)
        step, sure = np.where(fits & ~sure, shorter, step), sure | fits
    lengths, votes = np.unique(step[sure] if sure.any() else step, return_counts=True)
    steps[:] = lengths[votes.argmax()]
    steps[keys[starts[sure]] // span] = step[sure]
    return steps


def shown_step(series: Ints, time: Ints, sure: bool = True) -> int | None:
    """The step of most of these samples' series. If `sure`, it takes several intervals to show."""
    order = np.lexsort((time, series))
    intervals = np.diff(time[order])
    kept = (np.diff(series[order]) == 0) & (intervals > 0)
    owners = series[order][1:][kept]
    if np.bincount(owners).max(initial=0) < (_ENOUGH if sure else 1):
        return None
    steps, votes = np.unique(
        infer_steps(owners, intervals[kept], owners.max() + 1), return_counts=True
    )
    return int(steps[votes.argmax()])


def _series_steps(keys: Ints, intervals: Ints, starts: Ints, share: float) -> tuple[Ints, Bools]:
    sizes = np.diff(starts, append=len(keys))

    def total(terms: Floats | Bools) -> Floats:
        return np.add.reduceat(terms.astype(float), starts)

    # Gaps are multiples of the step and near repeats are rare, so the step is the shortest
    # interval that is about as common as any.
    places = np.arange(len(keys))
    alike = np.searchsorted(keys, keys + intervals // 2, "right") - places
    common = alike >= share * np.repeat(np.maximum.reduceat(alike, starts), sizes)
    shortest = np.minimum.reduceat(np.where(common, places, len(keys)), starts)
    median = intervals[shortest + (alike[shortest] - 1) // 2]

    mean = median.astype(float)
    for _ in range(3):  # with jitter, the shortest common interval is short of the middle
        ratio = intervals / np.repeat(mean, sizes)
        single = (ratio > 0.5) & (ratio < 1.5)
        singles = np.maximum(total(single), 1)
        mean = np.maximum(total(intervals * single) / singles, 1)
    spread = np.sqrt(total((intervals - np.repeat(mean, sizes)) ** 2 * single) / singles)
    exact = total(intervals == np.repeat(median, sizes)) >= np.maximum(_EXACT * singles, 2)
    rounded = _rounded(mean, np.maximum(3 * spread / np.sqrt(singles), 0.01 * mean))
    step = np.clip(np.where(exact, median, rounded), *_LIMITS)

    on_grid = total(np.abs(ratio - np.maximum(ratio.round(), 1)) < 0.25)
    return step, (singles >= _ENOUGH) & (np.maximum(on_grid, singles) >= _SURE * sizes)


def _rounded(mean: Floats, error: Floats) -> Ints:
    """Collectors run at round intervals, and a step that is slightly off drifts across slots."""
    usual = _ROUND_STEPS[np.searchsorted((_ROUND_STEPS[1:] + _ROUND_STEPS[:-1]) / 2, mean)]
    minutes, seconds = ((mean / unit).round() * unit for unit in (MINUTE, _SECOND))
    close = [np.abs(usual - mean) <= error, np.abs(minutes - mean) <= error]
    return np.select(close, [usual, minutes], seconds).astype(np.int64)
