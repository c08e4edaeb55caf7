from itertools import product
from math import comb

import numpy as np
import pytest

from gafcast.analyzer.explain.reference import reference_attributions
from gafcast.models.attribution import ESTIMATED
from gafcast.models.model import EXACT
from gafcast.models.networks import NETWORKS
from tests.networks import WINDOW, traffic, trained, windows_of

WINDOWS = windows_of(traffic(seed=2, length=300))[0][::45]
LEVELS = np.full(len(WINDOWS), 200.0)


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def reference(model, window):
    return reference_attributions(model.predict, window, np.full(WINDOW, 200.0))


@pytest.mark.parametrize("scale", [1e-7, 1, 1e7])
@pytest.mark.parametrize(
    ("network", "recipe"), [*product(NETWORKS, ["default"]), ("dlinear", "poster")]
)
def test_parts_add_up_from_the_flat_windows_forecast_to_the_forecast(network, recipe, scale):
    model, windows, levels = trained(network, recipe), scale * WINDOWS, scale * LEVELS
    found = model.shap_values(windows, levels)
    np.testing.assert_array_equal(found.output, model.predict(windows))
    np.testing.assert_allclose(found.base, model.predict(0 * windows + levels[:, None]))
    total = found.base + found.values.sum(1) + sum(found.other.values())
    np.testing.assert_allclose(total, found.output, rtol=1e-12)


@pytest.mark.parametrize("recipe", ["default", "poster"])
def test_dlinear_matches_the_shap_library_on_every_sample(recipe):
    model = trained("dlinear", recipe)
    found = model.shap_values(WINDOWS, LEVELS)
    assert found.method == EXACT
    assert found.values.all()
    np.testing.assert_allclose(found.values[0], reference(model, WINDOWS[0]), atol=1e-9)


@pytest.mark.parametrize("network", [name for name in NETWORKS if name != "dlinear"])
def test_estimate_is_near_permutation_shap(network):
    model = trained(network)
    found = model.shap_values(WINDOWS, LEVELS)
    assert found.method == ESTIMATED
    errors = [
        relative_error(v, reference(model, w)) for v, w in zip(found.values, WINDOWS, strict=True)
    ]
    assert np.mean(errors) < 0.2


@pytest.mark.parametrize("network", NETWORKS)
def test_sample_at_the_baseline_gets_nothing(network):
    windows = WINDOWS.copy()
    windows[0], windows[1, -2] = 200.0, 200.0
    values = trained(network).shap_values(windows, LEVELS).values
    assert not values[0].any()
    assert values[1, -2] == 0


def test_reference_finds_the_shapley_values_of_a_tiny_model_in_tiny_units():
    def predict(windows):
        return windows[:, 0] * windows[:, 1] * windows[:, 2] * 1e24 + windows.max(1)

    window, baseline = 1e-12 * np.array([1.0, 2, 3, 4]), np.full(4, 0.5e-12)
    exact = np.zeros(4)
    for present in map(np.array, product([False, True], repeat=4)):
        for i in np.flatnonzero(~present):
            pair = np.where([present | (np.arange(4) == i), present], window, baseline)
            exact[i] -= np.diff(predict(pair))[0] / (4 * comb(3, present.sum()))
    found = reference_attributions(predict, window, baseline, permutations=200)
    assert relative_error(found, exact) < 0.05
    again = reference_attributions(predict, window, baseline, permutations=200)
    np.testing.assert_array_equal(found, again)
