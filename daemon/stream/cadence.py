"""Finds the step that a topic keeps now, from the times of each series' latest samples."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gafcast import InputError
from gafcast.daemon.engine.grid import JITTER, OFF_STEP_NEW, to_the_second
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, Record, peek
from gafcast.daemon.stream.messages import Decoder

# Records in all, from so many of the longest partitions. Each look is taken only if the one before
# cannot tell, and the last holds five steps of a partition with 40,000 series.
LOOKS = ((2_000, None), (20_000, None), (200_000, 1))
LOOK_SECONDS = 10  # a slow broker must not hold up the start
ENOUGH = 10_000  # samples; fewer may be one station's backlog
TELLING = OFF_STEP_NEW + 1  # samples of a series, as many as the grid rejects one by


class _Series(NamedTuple):
    times: list[int]  # the latest, in order: one more than it takes to tell, at most
    interval: float | None  # ms: `--step` if it has kept that once, or else what it always keeps


class Cadence:
    """Steps are in ms. `partitions` narrows an answer to their series."""

    def __init__(self, settings: StreamSettings) -> None:
        self.samples = 0  # heard so far
        self._decoder, self._step = Decoder(settings), milliseconds(settings.step)
        self._max_series = settings.max_series
        self._series: dict[int, dict[SeriesKey, _Series]] = defaultdict(dict)  # by partition

    def hear(self, records: Sequence[Record]) -> None:
        """In any order, and any number of times."""
        rows = self._decoder.decode(records, int(time.time() * 1000)).rows
        self.samples += len(rows)
        heard: dict[tuple[int, SeriesKey], set[int]] = defaultdict(set)
        for when, key, _, at in rows:
            heard[records[at].partition, key].add(when)
        for (partition, key), new in heard.items():
            known = self._series[partition]
            if key in known or len(known) < self._max_series:
                times = sorted(new.union(known[key].times if key in known else ()))[-TELLING - 1 :]
                known[key] = _Series(times, self._interval(times[-TELLING:]))

    def step(self, partitions: Collection[int] | None = None) -> int | None:
        """What most series keep. None if they are too short or too irregular to tell."""
        series = self._of(partitions)
        others = [i for times, i in series if i and i != self._step and len(times) >= TELLING]
        if len(others) > len(series) / 2:
            return to_the_second(median(others))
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
        others = [(i, len(times) - 1) for times, i in series if i and i != self._step]
        if not others or any(len(times) > TELLING for times, _ in series):
            return None
        usual = median(interval for interval, _ in others)
        counts = [count for interval, count in others if self._alike(interval, usual)]
        most = len(counts) > len(series) / 2 and sum(counts) >= OFF_STEP_NEW
        return to_the_second(usual) if most else None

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


def latest_cadence(access: Access, settings: StreamSettings, ends: Sequence[int]) -> Cadence:
    """From the last records of the partitions, which end at these offsets."""
    longest = sorted((n for n, end in enumerate(ends) if end), key=lambda n: -ends[n])
    cadence = Cadence(settings)
    for records, most in LOOKS if longest else ():
        numbers = longest[:most]
        each = records // len(numbers) + 1
        tails = {number: range(ends[number] - each, ends[number]) for number in numbers}
        cadence = Cadence(settings)
        cadence.hear(peek(access, settings.topic, tails, LOOK_SECONDS, each * len(tails)))
        if each >= max(ends) or (cadence.step() and cadence.samples >= ENOUGH):
            break
    return cadence


def confirms(seen: int | None, settings: StreamSettings) -> bool:
    """Whether the step that was seen is `--step`. Raises `InputError` if it is another."""
    step = milliseconds(settings.step)
    if seen and seen != step:
        raise InputError(
            f"Most series on {settings.topic} come every {spell(seen)}, but the step is "
            f"{spell(step)}. Run with --step {spell(seen)}."
        )
    return seen == step
