import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.daemon.engine.served_model import reference
from gafcast.models.online import learner
from tests.streams import DAY_STEPS, columns_of, engine_with, feed, forecasts_of, traffic


def relative_error(values, start):
    (forecast,) = columns_of(values, "forecast")
    error = np.abs(forecast[start:-1] - values[start + 1 :]).mean()
    return error / np.abs(np.diff(values[start:])).mean()


@pytest.mark.parametrize("offset", [0, -1100, -5000, 1e12])
def test_it_beats_the_last_value_on_positive_signed_negative_and_offset_series(offset):
    assert relative_error(traffic(3000) + offset, 1000) < 0.9


def test_it_learns_a_pattern_within_the_hour():
    values = traffic(6000, noise=0.02) * np.where(np.arange(6000) % 20 == 0, 1.15, 1)
    assert relative_error(values, 4000) < 0.65


@given(st.integers(0, 1000), st.sampled_from([1e-9, 0.37, 8, 1e12]), st.sampled_from([0, -1000]))
def test_scaling_the_input_scales_the_forecast(seed, factor, offset):
    values = traffic(700, seed) + offset
    names = "forecast", "lower", "upper"
    for plain, scaled in zip(
        columns_of(values, *names), columns_of(values * factor, *names), strict=True
    ):
        np.testing.assert_allclose(scaled / factor, plain, rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize("level", [0.0, 0.1, -3.3, 1e9])
def test_a_flat_series_is_forecast_exactly_and_has_no_correlation(level):
    output = feed(engine_with(), np.full(700, level))
    frame = output.forecasts.frame()
    assert (frame["forecast"] == level).all()
    assert frame["strength"].is_null().all()
    assert frame["upper"][-1] - frame["lower"][-1] <= 1e-6 * abs(level)
    assert output.events == []


def test_a_flat_series_that_turns_noisy_is_soon_followed_and_covered():
    values = np.r_[np.full(1000, 1000.0), traffic(400, swing=0)]
    lower, upper = columns_of(values, "lower", "upper")
    assert ((lower[1100:-1] <= values[1101:]) & (values[1101:] <= upper[1100:-1])).mean() > 0.85
    assert relative_error(values, 1100) < 1


def test_an_outage_is_not_learned_as_normal():
    clean = traffic(2400)
    broken = clean.copy()
    broken[1800:2000] = 0
    names = "forecast", "lower", "upper"
    for usual, after in zip(columns_of(clean, *names), columns_of(broken, *names), strict=True):
        np.testing.assert_allclose(after[2004:2100], usual[2004:2100], rtol=0.15)
    assert columns_of(broken, "forecast")[0][1801:2000].max() == 0


def test_the_path_starts_at_the_forecast_and_follows_the_daily_cycle():
    values = traffic(8 * DAY_STEPS + 60, noise=0.02)
    last = forecasts_of(values[:-60], horizon=60).row(-1, named=True)
    assert last["path"][0] == last["forecast"]
    error = np.abs(np.array(last["path"]) - values[-60:]).mean()
    assert error < 0.5 * np.abs(last["observed"] - values[-60:]).mean()


def test_asking_for_a_path_changes_no_forecast():
    values = traffic(700)
    assert forecasts_of(values, horizon=5).drop("^path.*$").equals(forecasts_of(values))


@pytest.mark.parametrize("count", [1, 5, 299, 1000, 1003, 1040])
def test_shap_values_add_up_and_match_the_shap_library(count):
    values = traffic(1040)
    values[1000:] *= 5  # after a step, only the newest samples are read
    engine = engine_with()
    forecast = feed(engine, values[:count]).forecasts.records["forecast"][-1]
    found = engine.explain(0)
    total = found.base + found.attributions.sum() + sum(found.other.values())
    assert total == pytest.approx(found.output, abs=1e-12)
    assert found.scale * np.sinh(found.output) == pytest.approx(forecast)
    theirs = reference(engine.view.model, engine.view.inputs(np.array([0])))
    np.testing.assert_allclose(found.attributions, theirs, atol=1e-10)


def test_its_weights_are_those_of_a_plain_kalman_filter():
    """Fed the same inputs. The noise of each sample is set so as to minimise absolute error."""
    engine, values = engine_with(), traffic(400, noise=0.05, swing=0.2)
    weights, covariance = learner.PRIOR_WEIGHTS.copy(), np.diag(learner.PRIOR_VARIANCES)
    feed(engine, values[:1])
    mean_error = 0.0
    for count, value in enumerate(values[1:], 1):
        before = engine.view.inputs(np.array([0]))
        inputs, (term,) = before.online.learner.series["inputs"][0].copy(), before.online.terms
        feed(engine, [value], [count])
        error = np.arcsinh(value / (values[0] / 4)) - term["output"]
        mean_error += max(learner.ERROR_RATE, 1 / count) * (abs(error) - mean_error)
        busy = np.sqrt(1 + term["forecast"] / (values[0] / 4))
        noise = 2 * mean_error * max(abs(error), learner.LEAST_ERROR * mean_error) / busy
        gain = covariance @ inputs / (inputs @ covariance @ inputs + noise)
        weights += gain * error
        covariance -= np.outer(gain, inputs @ covariance)
        shrunk = covariance.diagonal() < learner.PRIOR_VARIANCES
        covariance += np.diag(learner.WANDER * learner.PRIOR_VARIANCES * shrunk)
    assert np.abs(weights - learner.PRIOR_WEIGHTS).max() > 0.05
    np.testing.assert_allclose(before.online.learner.series["weights"][0], weights, atol=1e-3)


@pytest.mark.parametrize("a_day", [1, 2, 4])
def test_at_long_steps_it_keeps_the_weekly_pattern_through_holidays(a_day):
    random, days = np.random.default_rng(0), 1400
    week = np.resize([1, 1, 1, 1, 1, 0.65, 0.5], days) * np.exp(
        random.normal(0, 0.02, days).cumsum()
    )
    week[random.random(days) < 0.03] *= 0.4
    week[np.arange(days) % 365 > 355] *= 0.6
    values = week.repeat(a_day) * random.lognormal(7, 0.04, days * a_day)
    slots, lag = np.arange(len(values)) * DAY_STEPS // a_day, 7 * a_day
    made = feed(engine_with(step=f"{24 // a_day}h"), values, slots).forecasts.records["forecast"]
    half = len(values) // 2
    errors = (
        np.abs(f - values[half:]).sum() for f in (made[half - 1 : -1], values[half - lag : -lag])
    )
    assert next(errors) < 0.9 * next(errors)
