"""The checks that every registered network passes, under each kind of scaling."""

import numpy as np
import pytest
import torch

from gafcast import InputError
from gafcast.models import load_model
from gafcast.models.networks import NETWORKS
from gafcast.models.training.trainer import train
from tests.networks import STEP, WINDOW, quick, series, traffic, trained, windows_of

WINDOWS, TARGETS = windows_of(traffic(seed=1, length=400))
LEVELS = (0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999)

RAMP = np.linspace(1, 2, WINDOW)
AWKWARD = np.array(
    [0 * RAMP, 0 * RAMP + 7, -RAMP, RAMP - 1.5, 1e-30 * RAMP, 1e-310 * RAMP, 1e30 * RAMP,
     np.r_[np.zeros(WINDOW - 1), 1e30], np.r_[1e30, RAMP[1:]], 1e12 + RAMP]
)  # fmt: skip


@pytest.fixture(params=NETWORKS)
def network(request):
    return request.param


@pytest.fixture(params=["default", "poster"])
def model(request, network):
    return trained(network, request.param, quantile_head=True, learning_rate=5e-3)


def share_of_last_value(model, scale=1.0):
    error = np.abs(model.predict(scale * WINDOWS) / scale - TARGETS).mean()
    return error / np.abs(WINDOWS[:, -1] - TARGETS).mean()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_unseen_station_of_any_scale_beats_the_last_value(model, scale):
    assert share_of_last_value(model, scale) < 1


def test_random_walk_is_forecast_nearly_as_well_as_by_the_last_value(network):
    walk = np.random.default_rng(0).normal(size=900).cumsum()
    model = train([series(walk)], network, quick(network)).model
    windows, targets = windows_of(walk[700:])
    assert np.abs(model.predict(windows) - targets).mean() < 1.2 * np.abs(np.diff(targets)).mean()


def test_row_is_the_same_bit_for_bit_in_any_batch(model):
    windows, levels = WINDOWS[:70], WINDOWS[:70].mean(1)
    for serve in (
        lambda rows: model.predict(windows[rows]),
        lambda rows: model.path(windows[rows], 6),
        lambda rows: model.quantiles(windows[rows], LEVELS),
        lambda rows: model.shap_values(windows[rows], levels[rows]).values,
    ):
        whole = serve(np.arange(70))
        for rows in ([69], [31], np.random.default_rng(0).permutation(70)[:45]):
            np.testing.assert_array_equal(serve(rows), whole[rows])


def test_thread_count_changes_nothing_and_is_left_as_found(model):
    before, expected = torch.get_num_threads(), model.predict(WINDOWS)
    torch.set_num_threads(2)
    try:
        np.testing.assert_array_equal(model.predict(WINDOWS), expected)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_awkward_windows_give_finite_results(model):
    assert np.isfinite(model.path(AWKWARD, 9)).all()
    assert np.isfinite(model.quantiles(AWKWARD, LEVELS)).all()
    for levels in (AWKWARD[:, 0], AWKWARD.mean(1), np.zeros(len(AWKWARD))):
        assert np.isfinite(model.shap_values(AWKWARD, levels).values).all()


def test_flat_window_forecasts_itself(network):
    model = trained(network, "default", quantile_head=True, learning_rate=5e-3)
    levels = np.array([0.0, -3.0, 99.9, 1e30])
    found = model.predict(np.repeat(levels[:, None], WINDOW, 1))
    np.testing.assert_allclose(found, levels, rtol=1e-6, atol=1e-100)


def test_no_windows_give_no_forecasts(model):
    assert model.predict(WINDOWS[:0]).shape == (0,)
    assert model.path(WINDOWS[:0], 3).shape == (0, 3)
    assert model.shap_values(WINDOWS[:0], np.empty(0)).values.shape == (0, WINDOW)


def test_path_starts_with_the_forecast_and_runs_past_the_trained_horizon(model):
    path = model.path(WINDOWS[:40], 11)
    np.testing.assert_array_equal(path[:, 0], model.predict(WINDOWS[:40]))
    np.testing.assert_allclose(path[:, :3], model.path(WINDOWS[:40], 3), rtol=1e-5)
    assert np.abs(np.log(path / WINDOWS[:40].mean(1, keepdims=True))).max() < 1


def test_quantiles_never_cross_and_roughly_cover(model):
    quantiles = model.quantiles(WINDOWS, LEVELS)
    assert (np.diff(quantiles) >= 0).all()
    inside = (quantiles[:, 1] < TARGETS) & (quantiles[:, -2] > TARGETS)
    assert 0.7 < inside.mean() < 0.995


def test_module_is_differentiable_in_the_inputs_units(model):
    windows = torch.tensor(WINDOWS[:8], requires_grad=True)
    path = model.forecaster(windows, 6)
    np.testing.assert_allclose(path.detach(), model.path(WINDOWS[:8], 6), rtol=1e-5)
    gradient = torch.autograd.grad(path.sum(), windows)[0].numpy()
    move = 0.1 * np.sign(gradient)
    change = model.path(WINDOWS[:8] + move, 6) - model.path(WINDOWS[:8] - move, 6)
    np.testing.assert_allclose(change.sum(1) / 2, (gradient * move).sum(1), rtol=0.05)


def test_saved_model_loads_as_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert (loaded.description, loaded.digest) == (model.description, model.digest)
    np.testing.assert_array_equal(loaded.path(WINDOWS, 5), model.path(WINDOWS, 5))


def test_other_window_or_step_is_refused(model):
    model.check_fits(WINDOW, STEP)
    with pytest.raises(InputError, match=f"window of {WINDOW}, not 31"):
        model.predict(WINDOWS[:, 1:])
    with pytest.raises(InputError, match=r"step of 0:03:00.*step of 0:05:00"):
        model.check_fits(WINDOW, 300_000)


def test_training_repeats_by_seed_and_ignores_the_last_fifth(network):
    values = traffic(length=200)
    other_ending = np.r_[values[:160], 50 * values[160:]]
    recipe = quick(network, epochs=1, noise=0.1, dropout=0.1)
    first, same, reseeded = (
        train([series(each)], network, recipe, seed=seed).model.digest
        for each, seed in ((values, 3), (other_ending, 3), (values, 4))
    )
    assert first == same != reseeded


@pytest.mark.parametrize("window", [8, 27])
def test_shortest_and_odd_windows_train_and_treat_every_row_alike(network, window):
    recipe = quick(network, window=window, epochs=1)
    model = train([series(traffic(length=90))], network, recipe).model
    copies = np.repeat(WINDOWS[:10, :window], 16, axis=0)
    for found in (model.path(copies, 12), model.gradients(copies)):
        np.testing.assert_array_equal(found, np.repeat(found[::16], 16, axis=0))
        assert np.isfinite(found).all()
