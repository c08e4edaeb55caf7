"""An incident lasts as long as its fault, and nothing in a series' past leaves it blind."""

import numpy as np
import pytest

from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from tests.analyzer.detector import (
    PER_DAY,
    START,
    STEP,
    Detector,
    at,
    notices,
    rows_of,
    story,
    traffic,
)
from tests.streams import engine_with, feed

STEPS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR]
SUCCESS = {"bad": "low", "share": True, "critical_ratio": 0.9}


def after(day, values, step=STEP, **settings):
    found = notices(values, step, **settings)
    return [(n.kind, n.reason or n.state, n.severity) for n in found if n.row >= at(day, 0, step)]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("hours", [4, 20])
@pytest.mark.parametrize(("factor", "kind"), [(0.5, "drop"), (2, "surge")])
def test_a_fault_of_hours_is_one_incident_that_recovers(step, hours, factor, kind):
    values = traffic(12, step=step)
    values[at(9, 10, step) : at(9, 10 + hours, step)] *= factor
    opened, closed = (n for n in notices(values, step) if n.row >= at(2, 0, step))
    assert (opened.kind, opened.since, closed.reason) == (
        kind,
        START + 9 * DAY + 10 * HOUR,
        "recovered",
    )
    assert opened.row <= at(9, 10, step) + 2
    assert closed.row == at(9, 10 + hours, step) + (2 if step < HOUR else 1)


def test_a_change_opens_where_its_plain_trimmed_mean_is_furthest_from_the_level_before():
    random = np.random.default_rng(3)
    for first in random.integers(3 * PER_DAY, 4 * PER_DAY, 5):
        values = 100 * random.lognormal(0, 0.05, 5 * PER_DAY)
        values[first:] *= 0.6
        opened = notices(values)[0]
        changed = np.sort(np.log(values[first : opened.row + 1]))[1:]
        assert opened.since == START + first * STEP
        assert opened.observed == pytest.approx(np.exp(changed.mean()), rel=0.02)
        assert opened.expected == pytest.approx(np.median(values[first - 50 : first]), rel=0.05)


@pytest.mark.parametrize("step", [STEP, HOUR])
def test_a_critical_drop_stands_for_seven_days_and_its_repair_is_a_recovery(step):
    values = traffic(22, step=step)
    values[at(9, 10, step) : at(19, 10, step)] *= 0.03
    found = [n for n in notices(values, step) if n.row >= at(2, 0, step)]
    assert [(n.kind, n.reason or n.state, n.severity) for n in found] == [
        ("drop", "open", "warning"),
        ("drop", "update", "critical"),
        ("drop", "new_normal", "critical"),
        ("drop", "open", "info"),
        ("drop", "recovered", "info"),
    ]
    assert found[2].time - found[1].time == 7 * DAY


def test_usual_does_not_follow_a_standing_fault():
    values = traffic(16)
    values[at(9, 10) :] *= 0.03
    standings = Detector().update(rows_of(values)).standings[at(9, 11) :]
    assert standings["usual"] == pytest.approx(traffic(16, 0)[at(9, 11) :], rel=0.15)


def test_a_critical_drop_that_is_half_repaired_is_a_warning_again():
    values = traffic(8)
    values[at(4, 10) : at(4, 14)] *= 0.03
    values[at(4, 14) :] *= 0.5
    assert [entry[1:] for entry in story(values)][1:] == [
        ("update", "critical"),
        ("update", "warning"),
        ("new_normal", "warning"),
    ]


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_drop_is_told_two_days_after_a_change_of_unit(unit):
    values = traffic(10)
    values[at(5, 10) :] *= unit
    values[at(7, 10) : at(7, 12)] *= 0.3
    assert after(7, values)[0][:2] == ("drop", "update" if unit < 1 else "open")


@pytest.mark.parametrize("first", [1.8e19, 1e-9, -1])
def test_a_bad_start_is_forgotten(first):
    values = traffic(5)
    values[:3] = first
    values[at(3, 10) : at(3, 12)] *= 0.3
    assert story(values) == [("drop", "open", "warning"), ("drop", "recovered", "warning")]


@pytest.mark.parametrize("mark", [-1, -9999, 2**32 - 1])
def test_an_outage_pages_after_hours_of_a_mark_for_no_data(mark):
    values = traffic(8)
    values[at(4, 18) : at(5, 4)] = mark
    values[at(6, 10) : at(6, 12)] = 0
    values[at(7, 10) : at(7, 12)] *= 0.3
    assert [entry for entry in after(6, values) if entry[1] == "open"] == [
        ("outage", "open", "critical"),
        ("drop", "open", "warning"),
    ]


@pytest.mark.parametrize("mean", [0.3, 0.8, 3])
def test_small_counts_never_page(mean):
    for seed in range(40):
        values = np.random.default_rng(seed).poisson(mean, 300).astype(float)
        assert "critical" not in {severity for *_, severity in story(values, step=15 * MINUTE)}


@pytest.mark.parametrize(
    ("count", "then", "told"), [(40, 41, False), (12, 11, False), (40, 48, True), (2, 1, True)]
)
def test_a_steady_count_that_moves_by_one_is_no_change_unless_that_is_much(count, then, told):
    assert bool(story(np.repeat([count, then], 3 * PER_DAY))) == told


def success(days, step=15 * MINUTE):
    return 100 - np.random.default_rng(0).gamma(4, 0.1, days * DAY // step)


@pytest.mark.parametrize(("then", "worst"), [(96, "warning"), (70, "critical"), (20, "critical")])
def test_a_success_rate_is_judged_by_its_own_rules(then, worst):
    values, first = success(9), 5 * 96
    values[first:] *= then / 99.6
    found = notices(values, 15 * MINUTE, **SUCCESS)
    assert (found[0].kind, found[0].row) == ("drop", first + 1)
    assert [n.severity for n in found if n.row < first + 6][-1] == worst
    assert (found[-1].state == "close") == (worst == "warning")


def test_a_success_rate_that_erodes_is_a_drop_before_it_gets_there():
    values = success(9)
    values[5 * 96 :] -= np.minimum(np.arange(4 * 96) / (3 * 96), 1) * 3.6
    assert 5 * 96 < notices(values, 15 * MINUTE, **SUCCESS)[0].row < 8 * 96


@pytest.mark.parametrize("low", [0, 30])
def test_one_hour_under_half_of_a_success_rate_is_an_incident(low):
    values = success(9, HOUR)
    values[100] = low
    assert notices(values, HOUR, **SUCCESS)[0].row == 100


def test_inconclusive_rows_count_for_nothing():
    values = success(9)
    values[500:520] = 0
    assert notices(values, 15 * MINUTE, **SUCCESS, inconclusive=values == 0) == []


@pytest.mark.parametrize(
    ("first", "last", "factor"), [(0, 3, 1e16), (PER_DAY, None, 1e-6), (PER_DAY, None, 1e6)]
)
def test_forecasts_are_as_good_soon_after_a_bad_start_or_a_change_of_unit(first, last, factor):
    def error(values):
        records = feed(engine_with(), values).forecasts.records[2 * PER_DAY :]
        return np.abs(records["expected"] / records["observed"] - 1).mean()

    values = traffic(4, 0.1)
    values[first:last] *= factor
    assert error(values) < 1.03 * error(traffic(4, 0.1))
