import numpy as np
import pytest

from tests.streams import columns_of, engine_with, feed, traffic


@pytest.mark.parametrize("factor", [0, 0.1, 10, 1e6])
def test_a_lone_glitch_is_discounted_but_still_shown(factor):
    clean = traffic(1010, noise=0.04)
    values = clean.copy()
    values[1000] *= factor
    forecast, observed = columns_of(values, "forecast", "observed")
    np.testing.assert_allclose(forecast[1000:], columns_of(clean, "forecast")[0][1000:], rtol=0.12)
    assert observed[1000] == values[1000]

    engine = engine_with()
    feed(engine, values[:1003])
    explanation = engine.explain(0)
    assert explanation.window[-3] == values[1000]
    assert explanation.discounted == {2: pytest.approx(clean[1000], rel=0.3)}


@pytest.mark.parametrize("factor", [0.3, 3])
def test_a_real_step_is_followed_from_its_second_sample(factor):
    values = 1000 + np.random.default_rng(0).normal(0, 20, 2100)  # noise rewards long averages
    values[2000:] *= factor
    engine = engine_with()
    forecast = feed(engine, values).forecasts.records["forecast"]
    assert forecast[2000] == pytest.approx(1000, rel=0.05)
    np.testing.assert_allclose(forecast[2001:], 1000 * factor, rtol=0.07)
    assert engine.explain(0).discounted == {}


def test_a_return_to_the_former_level_is_followed_at_once():
    values = 1000 + np.random.default_rng(0).normal(0, 20, 1100)
    values[1000:1050] *= 5
    assert columns_of(values, "forecast")[0][1050] == pytest.approx(1000, rel=0.07)


def test_a_change_of_size_by_a_millionfold_is_rescaled_without_a_jolt():
    values = traffic(6000, noise=0.03) * np.geomspace(1, 1e6, 6000)
    (forecast,) = columns_of(values, "forecast")
    assert np.abs(forecast[100:-1] / values[101:] - 1).max() < 0.2


@pytest.mark.parametrize("at", [0, 1, 2, 8])
@pytest.mark.parametrize("wrapped", [2.0**32, 2.0**64])
def test_a_counter_wrap_among_the_first_samples_is_soon_forgotten(at, wrapped):
    clean = traffic(600)
    values = clean.copy()
    values[at] = wrapped
    errors = [
        np.abs(columns_of(v, "forecast")[0][10:-1] - clean[11:]).mean() for v in (clean, values)
    ]
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("gap", [6, 100, 400])
def test_a_glitch_after_a_gap_is_discounted_but_a_new_level_is_taken(gap):
    for after, expected in (([2.0**32], 1000), ([1500], 1500), ([1e6, 1e6], 1e6)):
        engine = engine_with()
        feed(engine, traffic(1000, swing=0))
        forecasts = feed(engine, after, 1000 + gap + np.arange(len(after))).forecasts
        assert forecasts.records["forecast"][-1] == pytest.approx(expected, rel=0.4)


def plain_guard(values, scale):
    """The rules for lone glitches in a series that keeps its level, as docs/models.md has them."""
    read = np.arcsinh(values / scale)
    level, noise = read[0], 0.0
    for count, value in enumerate(read[1:], 1):
        jump, limit = value - level, 6 * noise + 1e-3
        if count >= 10 and abs(jump) > limit:
            read[count] = level + np.sign(jump) * 3 * noise
        else:
            level += 0.4 * jump
        size = abs(jump) if count < 10 else min(abs(jump), limit)
        noise += max(0.03, 1 / count) * (size - noise)
    return scale * np.sinh(read)


@pytest.mark.parametrize("seed", range(3))
def test_the_guard_equals_a_plain_one(seed):
    values = traffic(300, seed, noise=0.03, swing=0)
    values[[40, 42 + seed, 200, 299]] *= 10, 0.1, 3, 0
    engine = engine_with()
    feed(engine, values)
    read = engine.view.inputs(np.array([0])).windows()[0]
    assert (np.abs(read - values) > 100).sum() == 4
    np.testing.assert_allclose(read, plain_guard(values, values[0] / 4), rtol=1e-6)
