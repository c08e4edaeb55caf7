"""Forecasts beyond t+1, their intervals, and the chance of crossing a limit."""

from copy import deepcopy

import numpy as np
import pytest

from gafcast import InputError
from gafcast.models.leads.plan import ring_place
from gafcast.models.window_model import WindowModel
from tests.streams import engine_with, feed

DAY, EVERY = 96, 5  # samples, and steps of 3 minutes between them


def cell(days, noise=0.1, quiet_days=(), seed=0):
    """Quarter hours. Day 0 begins on a Monday afternoon."""
    slots = np.arange(days * DAY)
    quiet = np.isin((slots + 57) // DAY % 7, quiet_days)
    usual = 1000 * np.exp(0.8 * np.sin(2 * np.pi * slots / DAY)) * np.where(quiet, 0.5, 1)
    return usual * np.random.default_rng(seed).lognormal(0, noise, len(slots))


def started(model=None, **options):
    return engine_with(model, step="15m", window=32, explain_every=999, **options)


def play(engine, values, first=0):
    return feed(engine, values, EVERY * (first + np.arange(len(values)))).forecasts


def against(values, steps, lag, first):
    """MAE over that of the sample `lag` before the target, and the coverage."""
    made = play(started(ahead=f"{15 * steps}m"), values).ahead[first:-steps, 0]
    (forecast, lower, upper), actual = made.T, values[first + steps :]
    ratio = (
        np.abs(forecast - actual).sum() / np.abs(values[first + steps - lag : -lag] - actual).sum()
    )
    return ratio, ((lower <= actual) & (actual <= upper)).mean()


@pytest.mark.parametrize("steps", [4, 24, 96])
@pytest.mark.parametrize("offset", [0, -3000, 1e9])
def test_it_beats_yesterday_and_covers_nine_in_ten(steps, offset):
    ratio, coverage = against(cell(40) + offset, steps, DAY, 14 * DAY)
    assert ratio < 0.8
    assert coverage == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("quiet_days", [(5, 6), (4, 5), (2,)])
def test_it_learns_whichever_days_are_quiet(quiet_days):
    assert against(cell(56, quiet_days=quiet_days), 48, 7 * DAY, 35 * DAY)[0] < 0.9


@pytest.mark.parametrize("steps", [4, 48])
def test_with_no_cycle_it_does_about_as_well_as_the_last_value(steps):
    walk = 1000 * np.exp(np.random.default_rng(1).normal(0, 0.01, 60 * DAY).cumsum())
    assert against(walk, steps, steps, 20 * DAY)[0] < 1.15


@pytest.mark.parametrize("factor", [1e-6, 0.2, 3, 1e6])
def test_a_new_level_is_forecast_within_days(factor):
    values = cell(32)
    values[20 * DAY :] *= factor
    assert against(values, 48, DAY, 24 * DAY)[0] < 1.2


def test_a_day_long_path_stays_near_what_the_series_has_had():
    values = cell(12, noise=0.5) * np.tile([1, 0.1, 3, 0.5], 3 * DAY)
    made = play(started(horizon=DAY), values)
    assert (made.paths.max(1) <= 1.5 * np.maximum.accumulate(values)).all()
    lower, upper = made.path_bounds.swapaxes(0, 1)
    assert ((lower >= 0) & (lower <= made.paths) & (made.paths <= upper)).all()


def test_a_model_that_runs_away_is_held_near_its_window_and_still_covers():
    class Runaway(WindowModel):
        name = "runaway"

        def path(self, windows, horizon):
            return windows[:, -1:] * np.r_[10.0 ** np.arange(horizon - 2), np.inf, np.nan][:horizon]

    values = cell(30)
    made = play(started(Runaway(), horizon=8), values)
    assert made.paths[32:].max() <= 1.5 * values.max()
    lower, upper = made.path_bounds[-1008:-8, :, 3].T
    actual = values[-1004:-4]
    assert ((lower <= actual) & (actual <= upper)).mean() > 0.85


def test_a_lead_time_is_the_same_whatever_else_is_asked_and_is_its_step_of_the_path():
    values = cell(4)
    alone = play(started(ahead="90m"), values).frame()["ahead"].struct["90m"]
    frame = play(started(ahead=["1d", "90m,15m"], horizon=8), values).frame()
    assert frame["ahead"].struct.fields == ["15m", "90m", "1d"]
    assert frame["ahead"].struct["90m"].equals(alone)
    for name, column in (("forecast", "path"), ("lower", "path_lower"), ("upper", "path_upper")):
        assert (alone.struct[name] == frame[column].list.get(5)).all()
        assert (frame["ahead"].struct["15m"].struct[name] == frame[name]).all()


def test_a_restart_with_other_lead_times_keeps_those_that_remain():
    values, first, second = cell(5), started(ahead="1h,6h"), started(ahead="6h,12h")
    play(first, values[:400])
    second.restore(*deepcopy(first.dump()))
    np.testing.assert_array_equal(second.view.ahead([0])[0, 0], first.view.ahead([0])[0, 1])
    kept, whole = (play(engine, values[400:], 400).ahead for engine in (second, first))
    np.testing.assert_array_equal(kept[:, 0], whole[:, 1])
    assert np.isfinite(kept).all()
    started().restore(*first.dump())


@pytest.mark.parametrize("steps", [2, 22, 23, 480, 100_000])
def test_a_waiting_forecast_is_never_overwritten(steps):
    slots = range(10**9, 10**9 + 3 * steps + 50)
    last = {}
    for slot in slots:
        if (place := ring_place(slot, steps, 24)) >= 0:
            assert slot - last.get(place, 0) >= steps
            last[place] = slot
    assert len(last) == 24


@pytest.mark.parametrize("given", ["1", "0s", "8d", "1h,,2h", [f"{n}h" for n in range(1, 18)]])
def test_wrong_lead_times_are_refused(given):
    with pytest.raises(InputError, match="--ahead"):
        started(ahead=given)


@pytest.mark.parametrize(("sign", "limit"), [(">", 2200), ("<", 450)])
def test_the_chance_of_a_limit_is_calibrated_and_beats_the_rate_by_time_of_day(sign, limit):
    spells = np.convolve(np.random.default_rng(2).normal(0, 0.05, 60 * DAY), np.ones(24), "same")
    values = cell(60) * np.exp(spells)
    engine = started(limit=f"value{sign}{limit}")
    chance = play(engine, values).chances[:, 0]
    assert engine.view.chance([0]) == chance[-1]
    past = (values > limit) if sign == ">" else (values < limit)
    crossed = np.convolve(past, np.ones(4))[4 : len(values) + 4 - 1] > 0
    chance, crossed = chance[20 * DAY : 59 * DAY], crossed[20 * DAY : 59 * DAY]
    by_time = np.tile(crossed.reshape(-1, DAY).mean(0), 39)
    assert np.square(chance - crossed).mean() < 0.7 * np.square(by_time - crossed).mean()
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        said = (low <= chance) & (chance < high)
        assert crossed[said].mean() == pytest.approx(chance[said].mean(), abs=0.08)


def test_a_far_limit_has_next_to_no_chance_until_an_outage_crosses_it():
    values = np.r_[cell(5), np.zeros(8)]
    chances = play(started(limit=["value<10", "value>1e5"]), values).chances[:, 0]
    assert chances[3 * DAY : -8].max() < 0.01
    assert chances[-1] > 0.99
    assert play(started(limit="other>5"), values).frame()["chance"].is_null().all()


@pytest.mark.parametrize(("level", "chance"), [(0, 0), (5, 0), (7, 1)])
def test_a_flat_series_is_forecast_exactly(level, chance):
    made = play(started(ahead="6h", limit="value>6"), np.full(3 * DAY, float(level)))
    assert (made.ahead[:, 0, 0] == level).all()
    assert made.chances[-1, 0] == pytest.approx(chance, abs=0.01)
