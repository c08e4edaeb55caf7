import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import wasserstein_distance

from gafcast.models.robustness import attack
from gafcast.models.robustness.certificate import certificate
from gafcast.models.robustness.smoothing import SmoothedModel, fixed_noise
from tests.networks import WINDOW, traffic, trained, windows_of

WINDOWS = windows_of(traffic(seed=1, length=200))[0][::4]
EVERY = np.ones_like(WINDOWS)
LEVELS = (0.05, 0.5, 0.95)


def attacked(model, target, budgets, steps=(1,), movable=EVERY):
    clean = model.path(WINDOWS, max(steps))[:, np.array(steps) - 1]
    return attack.descend(model.slopes_of(steps), WINDOWS, movable, clean, target, budgets)


@pytest.mark.parametrize("target", attack.TARGETS)
def test_attack_reaches_the_known_optimum_on_a_linear_model(target):
    model, budgets = trained("dlinear"), (0.1, 0.5, 1.0)
    clean = model.predict(WINDOWS)
    for budget, change in zip(budgets, attacked(model, target, budgets), strict=True):
        most = budget * np.linalg.norm(model.affine.weights * WINDOWS, axis=1)
        moved = np.sign(target - 1) * (model.predict(WINDOWS * (1 + change)) - clean)
        assert moved == pytest.approx(np.minimum(most, clean / 2), rel=0.01)


@pytest.mark.parametrize(("network", "step"), [("lstm", 1), ("deepar", 3)])
def test_attack_keeps_its_limits_and_beats_random_noise(network, step):
    model, movable = trained(network), EVERY * (np.arange(WINDOW) != WINDOW - 2)
    (change,) = attacked(model, 0.5, [1.0], (step,), movable)
    assert np.linalg.norm(change, axis=1).max() <= 1 + 1e-9
    assert change.min() >= -1
    assert not change[:, -2].any()

    def moved(change):
        return np.abs(model.path(WINDOWS * (1 + change), step) - model.path(WINDOWS, step))[:, -1]

    assert moved(change).mean() > 2 * moved(attack.noise(movable, [1.0], 0)[0, 0]).mean()


@given(st.lists(st.floats(-5, 5), min_size=3, max_size=3), st.floats(0.1, 3))
def test_projection_is_the_nearest_allowed_change(wanted, budget):
    (found,) = attack.project(np.array([wanted]), budget)
    best = minimize(
        lambda change: np.square(change - wanted).sum(),
        np.zeros(3),
        bounds=[(-1, None)] * 3,
        constraints={"type": "ineq", "fun": lambda change: budget**2 - change @ change},
    )
    assert found == pytest.approx(best.x, abs=5e-3)


@pytest.mark.parametrize("sigma", [0.01, 100])
def test_certificate_of_a_linear_model_is_the_length_of_its_weights(sigma):
    model = trained("dlinear")
    bound = certificate(model.predict, WINDOWS[0], sigma, draws=20_000)
    assert bound == pytest.approx(np.linalg.norm(model.affine.weights), rel=0.02)


@pytest.mark.parametrize(
    ("predict", "reached"),
    [(lambda x: 1.0 * (x[:, 0] > 0.3), 0.95), (lambda x: np.abs(x).max(1), 0.1)],
)
def test_certificate_bounds_the_measured_movement_and_a_threshold_attains_it(predict, reached):
    window, noise = np.array([0.2, 0.1]), np.random.default_rng(5).normal(0, 0.5, (200_000, 2))
    distance = wasserstein_distance(
        predict(window + noise), predict(window + np.array([0.03, 0]) + noise)
    )
    assert reached < distance / 0.03 / certificate(predict, window, 0.5, draws=50_000) < 1.04


def test_smoothed_forecast_is_the_mean_over_noisy_copies():
    plain = trained("lstm")
    copies = [plain.predict(WINDOWS * (1 + 0.3 * noise)) for noise in fixed_noise(WINDOW)]
    assert SmoothedModel(plain, 0.3, 0.3).predict(WINDOWS) == pytest.approx(np.mean(copies, 0))


def test_smoothed_model_is_the_same_in_any_batch_and_its_explanations_add_up():
    model = SmoothedModel(trained("deepar"), 0.3, 0.3)
    for serve in (lambda w: model.path(w, 2), lambda w: model.quantiles(w, LEVELS)):
        assert np.array_equal(serve(WINDOWS[[35, 2]]), serve(WINDOWS)[[35, 2]])
    assert np.array_equal(model.path(WINDOWS[:2], 2)[:, 0], model.predict(WINDOWS[:2]))
    found = model.shap_values(WINDOWS[:2], WINDOWS[:2].mean(1))
    assert found.base + found.values.sum(1) == pytest.approx(model.predict(WINDOWS[:2]))


def test_pooled_quantiles_are_the_plain_ones_without_noise_and_wider_with_it():
    plain = trained("deepar")
    own = plain.quantiles(WINDOWS, LEVELS)
    assert SmoothedModel(plain, 1e-9, 0).quantiles(WINDOWS, LEVELS) == pytest.approx(own, rel=0.01)
    assert (
        np.diff(SmoothedModel(plain, 0.5, 0).quantiles(WINDOWS, LEVELS)).mean()
        > np.diff(own).mean()
    )


def test_future_smoothing_moves_only_the_later_steps():
    plain = trained("deepar")
    before, after = plain.path(WINDOWS, 3), SmoothedModel(plain, 0, 0.5).path(WINDOWS, 3)
    assert np.array_equal(before[:, 0], after[:, 0])
    assert (before[:, 1:] != after[:, 1:]).all()


def test_linear_model_is_smoothed_for_free_and_each_smoothing_has_its_own_digest():
    assert trained("dlinear").smoothed(0.3, 0.3) is trained("dlinear")
    plain = trained("lstm")
    assert len({plain.digest, *(plain.smoothed(s, s).digest for s in (0.3, 0.4))}) == 3
