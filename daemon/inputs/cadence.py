"""Finds the step that most series keep now, from the times of each one's latest samples."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gafcast.daemon.engine.grid.cadence import JITTER, OFF_STEP_NEW

TELLING = OFF_STEP_NEW + 1  # samples of a series, as many as the grid rejects one by
MOST_SERIES = 2000  # of each partition; a poll of so many is right to a few percent


class _Series(NamedTuple):
    times: list[int]  # the latest, in order: one more than it takes to tell, at most
    interval: float | None  # ms: `--step` if it has kept that once, or else what it always keeps


class Cadence:
    """Steps are in ms. `partitions` narrows an answer to their series."""

    def __init__(self, step: int) -> None:
        self.samples = 0  # heard so far
        self._step = step
        self._series: dict[int, dict[Hashable, _Series]] = defaultdict(dict)  # by partition

    def __len__(self) -> int:
        return len(self._of(None))

    def hear(self, series: Iterable[Hashable], times: Iterable[int], partition: int = 0) -> None:
        """In any order, and any number of times."""
        known = self._series[partition]
        heard: dict[Hashable, set[int]] = {}
        for name, time in zip(series, times, strict=True):
            self.samples += 1
            if name not in known and len(known) < MOST_SERIES:
                known[name] = _Series([], None)
            if name in known:
                heard.setdefault(name, set()).add(time)
        for name, new in heard.items():
            latest = sorted(new.union(known[name].times))[-TELLING - 1 :]
            known[name] = _Series(latest, self._interval(latest[-TELLING:]))

    def step(self, partitions: Collection[int] | None = None) -> int | None:
        """What most series keep. None if they are too short or too irregular to tell."""
        series = self._of(partitions)
        others = [i for times, i in series if i and i != self._step and len(times) >= TELLING]
        if len(others) > len(series) / 2:
            return _to_the_second(median(others))
        on_step = sum(interval == self._step for _, interval in series)
        return self._step if on_step and on_step >= len(series) / 2 else None

    def other_step(self, partitions: Collection[int] | None = None) -> int | None:
        """The step that the samples point to so far, if that is not `--step`.

        Series that all missed the same slots look like this too, until their next samples. So it
        is a reason to wait, and it lapses once any series has had more than it takes to tell.
        """
        if seen := self.step(partitions):
            return None if seen == self._step else seen
        series = [each for each in self._of(partitions) if len(each.times) > 1]
        others = [interval for _, interval in series if interval and interval != self._step]
        if not others or any(len(times) > TELLING for times, _ in series):
            return None
        usual = median(others)
        most = sum(self._alike(interval, usual) for interval in others) > len(series) / 2
        return _to_the_second(usual) if most else None

    def _of(self, partitions: Collection[int] | None) -> list[_Series]:
        numbers = list(self._series) if partitions is None else partitions
        return [series for number in numbers for series in self._series[number].values()]

    def _interval(self, times: list[int]) -> float | None:
        intervals = [later - earlier for earlier, later in pairwise(times)]
        if any(abs(interval - self._step) <= JITTER * self._step for interval in intervals):
            return self._step
        steady = intervals and all(self._alike(*pair) for pair in pairwise(intervals))
        return median(intervals) if steady else None

    def _alike(self, one: float, other: float) -> bool:
        return abs(other - one) <= JITTER * min(other, self._step)


def _to_the_second(interval: float) -> int:
    return max(round(interval / 1000), 1) * 1000
