"""A series' usual course over the last weeks, in the guard's compressed values.

The shared seasonal model has to follow a new routine within days. Hours ahead, an average of some
weeks that pools like days misses by less, so direct forecasts weigh the one against the other.
"""

import math
from typing import NamedTuple

from gafcast.models.runtime.arrays import Bools, Floats, Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, HOUR
from gafcast.models.seasonality.calendar import days_to_sunday

DAY_BINS, WEEKEND_BINS, HOUR_BINS = 96, 24, 30
DAY_RATE, WEEKEND_RATE = 0.05, 0.06  # a day: each remembers about three weeks
HOUR_RATE = 0.01  # an hour: counters and batch jobs leave a small and steady pattern within it
LIKENESS_MEMORY = 6  # weeks, of how far each weekday is like the weekend
LIKENESS_PRIOR = 2.0  # days of evidence for FIRST_LIKENESS, which other weekends soon outweigh
FIRST_LIKENESS = (-0.4, -0.4, 0.8, 1.2, -0.4, -0.4, -0.4)  # from Thursday, as the epoch is
FIRST_VISIT, FIRST_HOURS = 0.3, 10  # days and hours of evidence that there is no pattern

SLOW_PROFILE = fields(
    day=("f4", DAY_BINS),
    day_evidence=("f4", DAY_BINS),
    weekend=("f4", WEEKEND_BINS),  # what a weekend adds to the day
    weekend_evidence=("f4", WEEKEND_BINS),
    likeness=("f4", 7),  # the multiple of that which each weekday adds
    likeness_evidence=("f4", 7),
    hour=("f4", HOUR_BINS),
    hours="f4",  # of evidence
    day_bins="i2",  # in use: none is shorter than a step
    weekend_bins="i2",
    hour_bins="i2",
)


class Moment(NamedTuple):
    of_day: float  # 0 to 1
    weekday: int  # a holiday is a Sunday


@subroutine
def start(profile: Record, step: int) -> None:
    profile.day[:], profile.day_evidence[:] = 0, 0
    profile.weekend[:], profile.weekend_evidence[:] = 0, 0
    for day in range(7):
        profile.likeness[day], profile.likeness_evidence[day] = FIRST_LIKENESS[day], 0
    profile.hour[:], profile.hours = 0, 0
    profile.day_bins = max(min(DAY // step, DAY_BINS), 1)
    profile.weekend_bins = min(profile.day_bins, WEEKEND_BINS)
    profile.hour_bins = max(min(HOUR // step, HOUR_BINS), 1)


@subroutine
def moment(local_time: int, holidays: Bools, skew: int) -> Moment:
    weekday = (local_time // DAY + days_to_sunday(holidays, local_time, skew)) % 7
    return Moment(local_time % DAY / DAY, weekday)


@subroutine
def usual(profile: Record, at: Moment) -> tuple[float, float]:
    """Above the series' level: in all, and the weekday's part of that."""
    weekday = profile.likeness[at.weekday] * _read(profile.weekend, profile.weekend_bins, at)
    day = _read(profile.day, profile.day_bins, at) + profile.hour[_hour_bin(profile, at)]
    return day + weekday, weekday


@subroutine
def learn_day(profile: Record, at: Moment, days: float, error: float) -> None:
    """`days` is the length of the step."""
    first, second, towards = _bins(profile.day_bins, at)
    cover = min(days * profile.day_bins, 1.0)
    for place, share in ((first, cover * (1 - towards)), (second, cover * towards)):
        profile.day_evidence[place] += share
        rate = max(DAY_RATE, 1 / (profile.day_evidence[place] + FIRST_VISIT))
        profile.day[place] += share * rate * error


@subroutine
def learn_weekday(profile: Record, at: Moment, days: float, error: float, spread: float) -> None:
    """The weekend's shape and each day's likeness to it, each by least squares given the other."""
    likeness, shape = profile.likeness[at.weekday], _read(profile.weekend, profile.weekend_bins, at)
    first, second, towards = _bins(profile.weekend_bins, at)
    cover = min(days * profile.weekend_bins, 1.0)
    for place, share in ((first, cover * (1 - towards)), (second, cover * towards)):
        profile.weekend_evidence[place] += share * likeness**2
        rate = max(WEEKEND_RATE, 1 / (profile.weekend_evidence[place] + 1))
        profile.weekend[place] += share * rate * likeness * error
    if spread > 0:
        days, shape = min(days, 1.0), shape / spread
        evidence = profile.likeness_evidence[at.weekday] * (1 - days / LIKENESS_MEMORY)
        profile.likeness_evidence[at.weekday] = evidence = evidence + days * shape**2
        profile.likeness[at.weekday] += days * shape * error / spread / (evidence + LIKENESS_PRIOR)


@subroutine
def learn_hour(profile: Record, at: Moment, days: float, error: float) -> None:
    if profile.hour_bins > 1:
        profile.hours += 24 * days
        rate = max(HOUR_RATE, 1 / (profile.hours + FIRST_HOURS))
        cover = min(24 * days * profile.hour_bins, 1.0)
        profile.hour[_hour_bin(profile, at)] += cover * rate * error


@subroutine
def lower(profile: Record, by: float) -> None:
    """Keep the times of day seen so far where they were, as the level under them rises."""
    for place in range(DAY_BINS):
        profile.day[place] -= by * min(profile.day_evidence[place], 1.0)


@subroutine
def stretch(profile: Record, factor: float) -> None:
    for place in range(DAY_BINS):
        profile.day[place] *= factor
    for place in range(WEEKEND_BINS):
        profile.weekend[place] *= factor
    for place in range(HOUR_BINS):
        profile.hour[place] *= factor


@subroutine
def _read(values: Floats, bins: int, at: Moment) -> float:
    first, second, towards = _bins(bins, at)
    return float(values[first] + towards * (values[second] - values[first]))


@subroutine
def _bins(bins: int, at: Moment) -> tuple[int, int, float]:
    """The two that a moment lies between, and how far it is towards the second."""
    place = at.of_day * bins
    first = int(place)
    return first, first + 1 if first + 1 < bins else 0, place - first


@subroutine
def _hour_bin(profile: Record, at: Moment) -> int:
    hours = at.of_day * 24 + 1e-9  # so that rounding never puts a bin's start in the bin before
    return int((hours - math.floor(hours)) * profile.hour_bins)
