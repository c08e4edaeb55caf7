"""Finds the step that a topic keeps now, from its latest records."""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from gafcast import InputError
from gafcast.daemon.engine.grid import JITTER, OFF_STEP_NEW
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, peek
from gafcast.daemon.stream.messages import Decoder, Row

# Records in all, from so many of the longest partitions. Each look is taken only if the one before
# cannot tell, and the last holds five steps of a partition with 40,000 series.
LOOKS = ((2_000, None), (20_000, None), (200_000, 1))
ENOUGH = 10_000  # samples; fewer may be one station's backlog
SECONDS = 10  # for one look; a slow broker must not hold up the start


def latest_step(access: Access, settings: StreamSettings, ends: Sequence[int]) -> int | None:
    """In ms. None if the topic is too short or too irregular to tell."""
    longest = sorted((n for n, end in enumerate(ends) if end), key=lambda n: -ends[n])
    decoder, seen = Decoder(settings), None
    for records, most in LOOKS if longest else ():
        numbers = longest[:most]
        each = records // len(numbers) + 1
        tails = {number: range(ends[number] - each, ends[number]) for number in numbers}
        found = peek(access, settings.topic, tails, SECONDS, each * len(tails))
        rows = decoder.decode(found, int(time.time() * 1000)).rows
        seen = step_of(rows, milliseconds(settings.step))
        if each >= max(ends) or (seen and len(rows) >= ENOUGH):
            break
    return seen


def step_of(rows: Sequence[Row], step: int) -> int | None:
    """What most series keep in their last few intervals, by the rules that the grid rejects by."""
    times: dict[SeriesKey, set[int]] = defaultdict(set)
    for when, key, _, _ in rows:
        times[key].add(when)
    on_step, others = 0, []
    for own in times.values():
        intervals = [b - a for a, b in pairwise(sorted(own)[-OFF_STEP_NEW - 1 :])]
        if any(abs(interval - step) <= JITTER * step for interval in intervals):
            on_step += 1
        elif len(intervals) == OFF_STEP_NEW and all(
            abs(b - a) <= JITTER * min(b, step) for a, b in pairwise(intervals)
        ):
            others.append(median(intervals))
    if len(others) > len(times) / 2:
        return max(round(median(others) / 1000), 1) * 1000
    return step if on_step and on_step >= len(times) / 2 else None


def confirms(seen: int | None, settings: StreamSettings) -> bool:
    """Whether the step that was seen is `--step`. Raises `InputError` if it is another."""
    step = milliseconds(settings.step)
    if seen and seen != step:
        raise InputError(
            f"Most series on {settings.topic} come every {spell(seen)}, but the step is "
            f"{spell(step)}. Run with --step {spell(seen)}."
        )
    return seen == step
