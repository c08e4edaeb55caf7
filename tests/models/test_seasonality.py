from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from gafcast.models.seasonality.calendar import Calendar
from tests.analyzer.detector import START, Detector, at, rows_of, story, traffic

QUARTER, MADRID = 15 * MINUTE, ZoneInfo("Europe/Madrid")


def usual(values, step=QUARTER, leads=(), **settings):
    """What is usual in each slot, or so many steps after it, in the input's units."""
    detector = Detector(**settings)
    detector.update(rows_of(values, step), leads=leads)
    seasons, ahead = detector.seasons
    levels = ahead[:, 0, 1] if leads else seasons["present"]
    return seasons["unit"] * np.sinh(levels.astype(float))


def offices(days, step=QUARTER, weekend=(6, 7), zone="UTC", closed=(), noise=0.08):
    """Twelve times as busy from 08:00 to 18:00 of a working day."""
    times = pl.Series(START + np.arange(0, days * DAY, step)).cast(pl.Datetime("ms", "UTC"))
    local = times.dt.convert_time_zone(zone).dt
    hours = (local.hour() + local.minute() / 60).to_numpy()
    works = ~(local.weekday().is_in(weekend) | local.date().is_in(list(closed))).to_numpy()
    busy = works / (1 + np.exp((np.abs(hours - 13) - 5) / 0.4))
    return 100 * np.exp(2.5 * busy + np.random.default_rng(0).normal(0, noise, len(hours)))


def later(values, day, step=QUARTER, **settings):
    found = Detector(**settings).update(rows_of(values, step)).notices
    return [(n.kind, n.severity) for n in found if n.row >= at(day, 0, step) and n.state != "close"]


@pytest.mark.parametrize("zone", ["Europe/Madrid", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_local_times_are_those_of_polars(zone):
    rows = rows_of(np.ones(40_000), 20 * MINUTE)
    rows["time"][100] -= 20_000 * DAY
    calendar = Calendar()
    calendar.grow(1)
    calendar.configure(np.arange(1), [ZoneInfo(zone)])
    times = pl.Series(rows["time"]).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    oracle = times.dt.replace_time_zone(None).dt.epoch("ms")
    assert calendar.update(rows)["time"].tolist() == oracle.to_list()


@pytest.mark.parametrize("step", [QUARTER, HOUR])
def test_the_first_days_profile_is_the_plain_mean_of_each_time_of_day(step):
    values = traffic(5, 0.05, step)
    days = np.log(values).reshape(5, -1)
    found = np.log(usual(values, step)).reshape(5, -1)
    assert np.isnan(found[0]).all()
    assert np.abs(found[4] - days[:4].mean(0)).mean() < 0.015


@pytest.mark.parametrize("step", [5 * MINUTE, QUARTER, HOUR])
@pytest.mark.parametrize("weekend", [(6, 7), (5, 6), (1, 2), (3,)])
def test_any_weekend_is_known_by_the_third_week(step, weekend):
    values, third = offices(28, step, weekend), at(14, 0, step)
    truth = offices(28, step, weekend, noise=0)
    assert np.quantile(np.abs(np.log(usual(values, step) / truth))[third:], 0.95) < 0.3
    assert later(values, 14, step) == []


@pytest.mark.parametrize("step", [3 * MINUTE, QUARTER, HOUR])
@pytest.mark.parametrize(("day", "hours", "factor"), [(5, 48, 0.3), (1, 2, 5), (6, 3, 0.05)])
def test_a_step_that_comes_every_week_is_routine_from_the_third(step, day, hours, factor):
    values = traffic(35, step=step)
    for week in range(5):
        values[at(7 * week + day, 0, step) : at(7 * week + day, hours, step)] *= factor
    assert later(values, 15, step) == []


def test_a_quiet_weekend_does_not_hide_a_working_days_fault():
    values = offices(24)
    values[at(21, 11, QUARTER) : at(21, 15, QUARTER)] /= 12
    assert later(values, 14)[0] == ("drop", "warning")


def test_a_clock_change_raises_nothing_in_local_time():
    values = offices(35, zone="Europe/Madrid")  # it is on the 28th day
    assert later(values, 14, zone=MADRID) == []
    assert later(values, 14, zone=UTC) != []


def test_a_holiday_is_a_sunday_also_when_looking_ahead():
    holiday = [date(2026, 3, 19)]
    values, noon = offices(21, closed=holiday), at(17, 12, QUARTER)
    assert later(values, 14, holidays=holiday) == []
    assert set(later(values, 14)) == {("drop", "warning")}
    assert usual(values, leads=[96], holidays=holiday)[noon - 96] == pytest.approx(100, rel=0.2)
    assert usual(values, leads=[96])[noon - 96] == pytest.approx(1200, rel=0.2)


def test_a_cell_that_is_off_at_weekends_may_be_off_on_a_holiday():
    values = traffic(27, step=QUARTER)
    for day in (5, 6, 12, 13, 19, 20, 23):
        values[at(day, 0, QUARTER) : at(day + 1, 0, QUARTER)] = 0
    assert later(values, 14, holidays=[date(2026, 3, 25)]) == []
    assert later(values, 14) == [("outage", "critical")]


def test_a_series_that_is_given_another_zone_keeps_its_profile():
    rows, detector = rows_of(offices(21), QUARTER), Detector()
    detector.update(rows[: at(15, 0, QUARTER)])
    detector.stages[0].configure(np.arange(1), [ZoneInfo("Asia/Tokyo")])
    assert detector.update(rows[at(15, 0, QUARTER) :]).notices == []


def test_what_happens_once_teaches_nothing():
    clean, values = traffic(24, step=QUARTER), traffic(24, step=QUARTER)
    values[at(15, 9, QUARTER) : at(16, 15, QUARTER)] *= 0.2
    values[at(18, 3, QUARTER)] = 1e19
    assert usual(values)[100:] == pytest.approx(usual(clean)[100:], rel=0.1)


@pytest.mark.parametrize(("factor", "hours"), [(0.3, 64), (1e-6, 2), (1e9, 2)])
def test_a_lasting_level_is_adopted_with_its_shape(factor, hours):
    values, truth = traffic(20, step=QUARTER), traffic(20, 0, QUARTER)
    values[at(12, 10, QUARTER) :] *= factor
    then = at(12, 10 + hours, QUARTER)
    assert usual(values)[then:] == pytest.approx(factor * truth[then:], rel=0.15)


@pytest.mark.parametrize("years", [-30, 40])
def test_one_wild_time_erases_nothing(years):
    values = offices(24)
    values[at(22, 11, QUARTER) : at(22, 13, QUARTER)] = 0
    rows = rows_of(values, QUARTER)
    rows["time"][at(16, 9, QUARTER)] += years * 365 * DAY
    found = [n for n in Detector().update(rows).notices if n.row > at(14, 0, QUARTER)]
    assert [(n.kind, n.severity) for n in found] == 2 * [("outage", "critical")]
    assert datetime.fromtimestamp(found[0].since / 1000, UTC).day == 24


def test_weekly_and_monthly_samples_are_judged_too():
    values = 100 + np.random.default_rng(0).normal(0, 3, 80)
    values[60:64] *= 0.3
    for step in (7 * DAY, 30 * DAY):
        assert [entry[:2] for entry in story(values, step=step)] == [
            ("drop", "open"),
            ("drop", "recovered"),
        ]
