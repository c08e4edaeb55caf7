import numpy as np
import pytest

from tests.streams import columns_of, forecasts_of, traffic

random = np.random.default_rng(0)
SERIES = {
    "traffic": traffic(5000),
    "heavy tails": 100 + random.standard_t(2, 5000),
    "skewed": random.lognormal(0, 1.5, 5000),
    "signed": random.normal(0, 1, 5000),
    "noise that grows": 100 + random.normal(0, 1, 5000) * np.repeat([1, 8], 2500),
}


@pytest.mark.parametrize("name", SERIES)
def test_the_interval_covers_nine_samples_in_ten(name):
    values = SERIES[name]
    lower, upper = columns_of(values, "lower", "upper")
    inside = (lower[:-1] <= values[1:]) & (values[1:] <= upper[:-1])
    assert inside[1000:].mean() == pytest.approx(0.9, abs=0.015)


def test_a_series_that_was_never_negative_gets_no_negative_bound():
    counts = np.random.default_rng(1).poisson(0.5, 2000)
    assert columns_of(counts, "lower")[0].min() == 0
    assert columns_of(np.r_[-1, counts], "lower")[0].min() < 0


def test_quantiles_are_calibrated_never_cross_and_agree_with_the_interval():
    levels, values = (0.001, 0.05, 0.25, 0.5, 0.9, 0.95, 0.999), SERIES["traffic"]
    frame = forecasts_of(values, quantiles=levels)
    quantiles = frame["quantiles"].struct.unnest()
    assert (np.diff(quantiles.to_numpy()) >= 0).all()
    assert (quantiles["0.05"] == frame["lower"]).all()
    assert (quantiles["0.95"] == frame["upper"]).all()
    below = values[1001:, None] <= quantiles.to_numpy()[1000:-1]
    np.testing.assert_allclose(below.mean(0), levels, atol=0.015)
