import numpy as np
import pytest
import torch

from gafcast import InputError
from gafcast.models.networks import NETWORKS
from gafcast.models.trained.architecture import StandardScaling
from gafcast.models.training.examples import Examples
from gafcast.models.training.trainer import noisy, train
from tests.networks import START, STEP, WINDOW, quick, series, traffic, trained, windows_of


def cut(*values, recipe="default"):
    return Examples.cut([series(each) for each in values], quick("lstm", recipe), "cpu")


def observed_targets(examples, positions):
    batch = examples.batch(positions)
    return set(batch.targets[batch.observed > 0].tolist())


def test_targets_of_training_come_before_those_of_validation_and_both_before_80_percent():
    examples = cut(np.arange(1000.0))
    assert observed_targets(examples, examples.training) == set(range(WINDOW, 700))
    assert observed_targets(examples, examples.validation) == set(range(700, 800))


def test_window_is_the_samples_before_its_target_in_its_own_series():
    examples = cut(np.arange(200.0), 5000 + np.arange(300.0))
    batch = examples.batch(torch.cat([examples.training, examples.validation]))
    assert (torch.cat([batch.windows, batch.targets[:, :1]], 1).diff() == 1).all()


def test_gap_repeats_the_sample_before_it_and_is_never_a_target():
    values = np.arange(1000.0)
    values[100:103] = np.nan
    examples = cut(values)
    batch = examples.batch(examples.training)
    assert batch.windows[batch.targets[:, 0] == 104][0, -6:].tolist() == [98, 99, 99, 99, 99, 103]
    assert batch.observed[batch.targets[:, 0] == 98].tolist() == [[1, 1, 0, 0]]
    assert batch.observed[:, 0].all()


def test_gap_longer_than_the_window_starts_the_window_again():
    values = np.arange(1000.0)
    values[100:200] = np.nan
    examples = cut(values)
    first_targets = examples.batch(examples.training).targets[:, 0]
    assert first_targets[first_targets >= 100].min() == 200 + WINDOW


def test_standard_scaling_is_that_of_the_first_80_percent():
    values = traffic()
    scaling = cut(values, recipe="poster").scaling
    assert scaling.mean == pytest.approx(values[:720].mean())
    assert scaling.deviation == pytest.approx(values[:720].std())
    assert not isinstance(cut(values, 1000 * values, recipe="poster").scaling, StandardScaling)


def test_random_walk_is_centred_on_its_last_value_and_noise_on_a_mean():
    noise = np.random.default_rng(0).normal(size=500)
    assert cut(noise.cumsum(), np.zeros(100)).scaling.recent == 1
    assert cut(noise).scaling.recent == 4


def test_range_trained_on_ends_with_the_last_sample_read():
    model = trained("dlinear")
    (only,) = model.trained_on
    assert (only.station, only.kpi, only.first) == ("cell", "traffic", START)
    assert only.last == START + 719 * STEP


@pytest.mark.parametrize("recipe", ["default", "poster"])
def test_tiny_series_is_learned_as_well_as_a_huge_one_beside_constant_ones(recipe):
    sawtooth = 1e-6 * np.tile([1.0, 2, 3, 4, 9], 100)
    fleet = [traffic(length=500, scale=1e9), sawtooth, np.zeros(100), np.full(100, 5.0)]
    settings = quick("lstm", recipe, learning_rate=1e-2)
    model = train([series(each) for each in fleet], "lstm", settings).model
    windows, targets = windows_of(sawtooth)
    assert np.abs(model.predict(windows) - targets).mean() < 1e-6


@pytest.mark.parametrize("network", ["dlinear", "transformer"])
def test_wrapped_counters_in_the_trace_do_not_spoil_the_model(network):
    values = traffic()
    values[[300, 680]] = 2.0**64
    model = train([series(values)], network, quick(network)).model
    windows, targets = windows_of(traffic(seed=1))
    assert np.abs(model.predict(windows) - targets).mean() < np.abs(np.diff(targets)).mean()


def test_overfitting_stops_early_and_keeps_the_best_epoch():
    noise = np.random.default_rng(0).normal(size=120)
    recipe = quick("lstm", epochs=200, patience=3, weight_decay=0.0)
    training = train([series(noise)], "lstm", recipe)
    assert len(training.epochs) == training.kept.number + 3
    assert training.kept.validation == min(epoch.validation for epoch in training.epochs)


def test_transform_changes_what_is_learned():
    def raised(batch):
        return batch._replace(targets=batch.targets * 1.5)

    model = train([series(traffic())], "lstm", quick("lstm"), transform=raised).model
    windows, targets = windows_of(traffic(seed=1))
    assert np.median(model.predict(windows) / targets) > 1.1


def test_noise_is_in_proportion_to_each_sample():
    torch.manual_seed(0)
    windows = torch.tensor([0.0, -10.0, 1000.0]).double().repeat(20_000, 1)
    np.testing.assert_allclose(noisy(windows, 0.1).std(0), [0, 1, 100], rtol=0.03)


def test_noise_makes_deepar_lean_less_on_the_newest_sample():
    walk = 100 + np.random.default_rng(0).normal(0, 2, 900).cumsum()

    def lean(noise):
        recipe = quick("deepar", horizon=40, noise=noise)
        model = train([series(walk)], "deepar", recipe).model
        return model.gradients(windows_of(walk)[0])[:, -1].mean()

    assert lean(0.1) < 0.35 * lean(0.0)


def test_constant_series_does_not_rule_the_loss_of_noisy_training():
    recipe = quick("dlinear", noise=0.1)
    units = Examples.cut([series(np.full(500, 7.0))], recipe, "cpu").units
    assert (0.1 * 7 / units).max() < 10


def test_too_little_data_names_what_is_needed():
    with pytest.raises(InputError, match=r"at least 49 samples.*spans 40.*--window"):
        train([series(traffic(length=40))], "dlinear", quick("dlinear"))
    train([series(traffic(length=49))], "dlinear", quick("dlinear"))


def test_absent_gpu_is_refused():
    with pytest.raises(InputError, match="no such GPU"):
        train([series(traffic())], "dlinear", quick("dlinear"), device="cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("network", NETWORKS)
def test_model_trained_on_a_gpu_serves_on_the_cpu(network):
    recipe = quick(network, quantile_head=True, noise=0.02)
    model = train([series(traffic())], network, recipe, device="cuda").model
    windows, targets = windows_of(traffic(seed=1))
    assert np.abs(model.predict(windows) - targets).mean() < np.abs(np.diff(targets)).mean()
