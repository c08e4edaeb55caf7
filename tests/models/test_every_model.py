"""The checks that every model passes, in the engine."""

import numpy as np
import polars as pl
import pytest

from gafcast.analyzer.explain.reference import reference_attributions
from gafcast.models.networks import NETWORKS
from gafcast.models.registry import MODELS, open_model
from gafcast.models.window_model import WindowModel
from tests.networks import WINDOW, traffic, trained
from tests.pretrained import FAMILIES, pretrained
from tests.streams import engine_with, feed

VALUES = traffic(seed=1, length=WINDOW + 40)
FIRST = np.array([0])


class Softened(WindowModel):
    """All that docs/architecture.md asks of a new model."""

    name = "softened"

    def path(self, windows, horizon):
        return np.sqrt(np.square(windows[:, -4:]).mean(1, keepdims=True)).repeat(horizon, 1)


@pytest.fixture(params=[*MODELS, *NETWORKS, *FAMILIES, Softened.name])
def model(request, tmp_path_factory):
    if request.param in FAMILIES:
        return pretrained(request.param, tmp_path_factory.getbasetemp())
    if request.param in NETWORKS:
        return trained(request.param)
    return Softened() if request.param == Softened.name else open_model(request.param)


def served(model, values=VALUES, **options):
    engine = engine_with(model, window=WINDOW, **{"explain_every": 20} | options)
    return engine, feed(engine, values).forecasts


def test_online_stands_in_until_the_window_is_full(model):
    frame = served(model)[1].frame().select("model", "model_version", "space", "status")
    assert set(frame[: WINDOW - 1].rows()) == {("online", None, "asinh(x/s)", "warming")}
    assert set(frame[WINDOW - 1 :].rows()) == {(model.name, model.version, model.space, "ready")}


def test_it_forecasts_about_as_well_as_the_last_value(model):
    forecasts = served(model)[1].records["forecast"][WINDOW:-1]
    error = np.abs(forecasts - VALUES[WINDOW + 1 :]).mean()
    assert error < 1.2 * np.abs(np.diff(VALUES[WINDOW:])).mean()


def test_batches_other_series_and_a_restart_change_nothing(model):
    options = {"window": WINDOW, "explain_every": 20, "horizon": 3, "quantiles": (0.1, 0.9)}
    before, after = engine_with(model, **options), engine_with(model, **options)
    feed(before, VALUES[: WINDOW + 3][::-1], station="other")
    first = feed(before, VALUES[:-9]).forecasts.frame()
    after.restore(*before.dump())
    rest = feed(after, VALUES[-9:], np.arange(len(VALUES))[-9:]).forecasts.frame()
    whole = feed(engine_with(model, **options), VALUES).forecasts.frame()
    assert pl.concat([first, rest]).equals(whole)


def test_its_explanation_adds_up_to_the_forecast_and_agrees_with_the_shap_library(model):
    engine, forecasts = served(model)
    found = engine.explain(0)
    assert found.forecast == forecasts.records["forecast"][-1]
    total = found.base + found.attributions.sum() + sum(found.other.values())
    assert total == pytest.approx(found.output, rel=1e-9)
    assert np.abs(found.correlation).max() <= 1
    # With 4 orders the reference is itself 30% off for a model with kinks, such as a median.
    orders = 4 if model.capabilities.large else 32
    response = model.response(engine.view.inputs(FIRST))
    theirs = reference_attributions(*response, permutations=orders)
    distance = np.linalg.norm(found.attributions - theirs) / np.linalg.norm(theirs)
    assert distance < (1e-6 if model.capabilities.linear else 0.35)


def test_the_path_starts_at_the_forecast(model):
    plain, longer = served(model)[1], served(model, horizon=6)[1]
    np.testing.assert_array_equal(longer.paths[:, 0], plain.records["forecast"])


@pytest.mark.parametrize(
    "ending", [np.zeros(WINDOW), np.full(WINDOW, 7.0), [-1e30, 1e30] * 2, [1e-300] * 4]
)
def test_awkward_samples_give_finite_results(model, ending):
    engine, forecasts = served(model, np.r_[VALUES[:WINDOW], ending], horizon=3)
    assert np.isfinite(forecasts.paths).all()
    assert np.isfinite(engine.explain(0).attributions).all()
    assert (forecasts.paths >= 0).all() or min(ending) < 0


def test_its_slopes_are_those_of_its_forecasts(model):
    engine, forecasts = served(model, horizon=2)
    inputs, paths = engine.view.inputs(FIRST), forecasts.paths[-1:]
    slopes, windows = model.slopes(inputs, paths, [2]), engine.view.windows(FIRST)
    forecast, gradient = slopes(windows, paths[:, 1:] - 1)
    assert forecast.item() == pytest.approx(paths[0, 1], rel=1e-4)
    move = 0.2 * np.sign(gradient)
    higher, lower = (slopes(windows + side * move, forecast)[0].item() for side in (1, -1))
    assert (higher - lower) / 2 == pytest.approx((gradient * move).sum(), rel=0.05)


def test_smoothing_changes_it_only_if_it_says_so(model):
    smoothed = model.smoothed(0.3, 0.3)
    assert (smoothed.digest != model.digest) == model.capabilities.smoothable
