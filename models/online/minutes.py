"""The pattern that `online`'s errors have within the hour. The state is part of its record."""

from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import HOUR

HOUR_BINS = 30  # counters and batch jobs leave a pattern within the hour
HOUR_RATE = 0.03  # an hour: that pattern is small and stable
HOUR_PRIOR = 10  # hours of evidence that there is none
HOUR_CLIP = 3.0  # mean errors that one sample may pull it by


@subroutine
def hour_bin(time: int, step: int) -> int:
    return int(time % HOUR * min(HOUR_BINS, max(int(HOUR / step), 1)) // HOUR)


@subroutine
def learn_hour(state: Record, time: int, step: int, unexplained: float) -> None:
    if 2 * step > HOUR:
        return
    place = hour_bin(time, step)
    known = state.hour[place]
    limit = HOUR_CLIP * state.error + abs(known)
    state.hour_evidence[place] = min(state.hour_evidence[place] + 1, 255)
    rate = max(HOUR_RATE, 1 / (state.hour_evidence[place] + HOUR_PRIOR))
    state.hour[place] += rate * (min(max(unexplained, -limit), limit) - known)
