"""What a series usually does at this time of day and minute of the hour, for the `online` model.

The state is part of that model's record.
"""

from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, HOUR, WEEK

DAY_BINS = 96  # quarter hours; steps of half a day or more spread them over the week
DAY_RATE = 0.2  # a day: the profile remembers about five days
HOUR_BINS = 30  # counters and batch jobs leave a pattern within the hour
HOUR_RATE = 0.03  # an hour: that pattern is small and stable
HOUR_PRIOR = 10  # hours of evidence that there is none
HOUR_CLIP = 3.0  # mean errors that one sample may pull it by


@subroutine
def _day_place(time: int, step: int) -> tuple[int, int, float]:
    """The two bins that `time` lies between, and how far it is towards the second."""
    place = time % DAY * (DAY_BINS / DAY) if 2 * step < DAY else time % WEEK * (DAY_BINS / WEEK)
    first = min(int(place), DAY_BINS - 1)
    return first, first + 1 if first + 1 < DAY_BINS else 0, place - first


@subroutine
def usual(state: Record, time: int, step: int) -> float:
    first, second, towards = _day_place(time, step)
    value: float = state.day[first] * (1 - towards) + state.day[second] * towards
    return value


@subroutine
def learn_day(state: Record, time: int, step: int, above_typical: float) -> None:
    first, second, towards = _day_place(time, step)
    surprise = above_typical - usual(state, time, step)
    rate = DAY_RATE * min(step * (DAY_BINS / DAY), 1.0)
    for place, share in ((first, 1 - towards), (second, towards)):
        state.day_evidence[place] += share
        state.day[place] += share * max(rate, 1 / (state.day_evidence[place] + 1)) * surprise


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
