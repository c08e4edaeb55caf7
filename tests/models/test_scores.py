import numpy as np
import pytest
from scipy.stats import norm

from gafcast.models.baselines import BASELINES
from gafcast.models.runtime.durations import DAY, HOUR
from gafcast.models.scores import LEVELS, Spread, pinball, pooled, relative_error, score
from tests.streams import STEP, traffic

PAST = np.array([0.0, 4.0, np.nan, 4.0, 0.0])  # deviation 2; the last value errs by 4


def test_errors_match_a_worked_example():
    scores = score(PAST, np.array([10.0, 10.0]), np.array([11.0, 7.0]))
    assert (scores["raw"]["mae"], scores["raw"]["mse"], scores["mase"]) == (2, 5, 0.5)
    assert (scores["scaled"]["mae"], scores["scaled"]["mse"]) == (1, 1.25)
    assert np.isnan([scores["coverage"], scores["raw"]["crps"]]).all()


def test_pinball_charges_a_high_quantile_most_for_being_too_low():
    losses = pinball(np.array([10.0]), np.array([[8.0, 12.0]]), np.array([0.9, 0.9]))
    assert losses == pytest.approx([1.8, 0.2])


def test_a_true_normal_forecast_is_calibrated_and_has_the_known_crps():
    actual = 3 * norm.ppf((np.arange(5000) + 0.5) / 5000)
    quantiles = np.tile(3 * norm.ppf(LEVELS), (len(actual), 1))
    scores = score(PAST, actual, 0 * actual, Spread(quantiles[:, 1], quantiles[:, -2], quantiles))
    assert scores["raw"]["crps"] == pytest.approx(3 / np.sqrt(np.pi), rel=0.01)
    assert scores["below"] == pytest.approx(LEVELS, abs=1e-3)
    assert scores["coverage"] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("past", [[0.1] * 7, [], [np.nan, 3.0]])
def test_a_flat_or_empty_past_has_no_scaled_scores_and_does_not_spoil_the_pool(past):
    flat = score(np.array(past), np.zeros(3), np.full(3, 8.0))
    total = pooled(np.array([flat, score(PAST, np.zeros(1), np.full(1, 4.0))]))
    assert np.isnan([flat["mase"], flat["scaled"]["mae"]]).all()
    assert (total["points"], total["raw"]["mae"], total["mase"]) == (4, 7, 1)


@pytest.mark.parametrize(("value", "rounded"), [(7.0, 7 + 1e-9), (0.0, 1e-160)])
def test_rounding_on_a_constant_series_is_no_error(value, rounded):
    actual = np.full(5, value)
    assert score(actual, actual, np.full(5, rounded))["raw"]["mae"] == 0


def test_relative_error_is_a_geometric_mean_that_survives_exact_forecasts():
    def erring(*errors):
        return np.array([score(PAST, np.zeros(1), np.array([error])) for error in errors])

    assert relative_error(erring(1e9, 1.0, 0.0), erring(8e9, 1.0, 0.0)) == pytest.approx(0.5)
    assert relative_error(erring(1.0), erring(0.0)) == pytest.approx(100)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_reads_only_earlier_samples_and_ignores_units(name):
    values = traffic(400)
    forecasts = BASELINES[name](values, HOUR, 300)
    changed = np.r_[values[:350], 9 * values[350:]]
    assert np.array_equal(BASELINES[name](changed, HOUR, 300)[:51], forecasts[:51])
    assert BASELINES[name](1e12 * values, HOUR, 300) == pytest.approx(1e12 * forecasts)


def test_seasonal_baselines_look_one_period_back_or_not_at_all():
    days = np.arange(10.0)
    assert BASELINES["last-week"](days, DAY, 6) == pytest.approx([np.nan, 0, 1, 2], nan_ok=True)
    assert np.isnan(BASELINES["yesterday"](days, DAY, 6)).all()
    assert BASELINES["yesterday"](np.arange(30.0), HOUR, 28).tolist() == [4, 5]


def test_snarimax_does_not_diverge_on_bursts():
    values = traffic(2000, noise=0.3)
    values[::97] *= 300
    errors = BASELINES["snarimax"](values, STEP, 1600) - values[1600:]
    assert np.abs(errors).mean() < 1.2 * np.abs(np.diff(values[1599:])).mean()
