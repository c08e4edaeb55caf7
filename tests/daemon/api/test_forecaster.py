import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, evaluate, metrics

from gafcast import InputError
from gafcast.daemon import Forecaster, replay
from gafcast.daemon.api import forecaster

START = datetime(2026, 3, 2, tzinfo=UTC)
COUNT = 700
TIMES = [START + timedelta(minutes=15 * n) for n in range(COUNT)]
NOISE = np.random.default_rng(4).normal(0, 8, COUNT)
VALUES = (500 + 300 * np.sin(np.arange(COUNT) * 2 * np.pi / 96) + NOISE).tolist()


def taught(values, **options):
    model = Forecaster(**options)
    for value in values:
        model.learn_one(value)
    return model


def test_it_passes_rivers_checks():
    checks.check_estimator(Forecaster(step="15m"))


def test_it_runs_in_rivers_evaluate_and_beats_the_last_value():
    dataset = [({"time": time}, value) for time, value in zip(TIMES, VALUES, strict=True)]
    errors = evaluate.evaluate(dataset, Forecaster(), metrics.MAE(), horizon=4).get()
    values = np.array(VALUES)
    assert errors[3] < 0.7 * np.abs(values[5:] - values[:-5]).mean()


def test_its_forecasts_are_the_engines_through_a_gap_and_an_outage():
    values = [*VALUES[:400], None, None, *VALUES[402:500], *[0.0] * 30, *VALUES[530:]]
    model, paths = Forecaster(horizon=3), []
    for time, value in zip(TIMES, values, strict=True):
        model.learn_one(value, {"time": time})
        paths.append(model.forecast(3))
    expected = replay(pl.DataFrame({"time": TIMES, "value": values}), horizon=3).forecasts
    assert paths[1:400] + paths[402:] == expected["path"].to_list()[1:]
    assert paths[400][:2] == paths[399][1:]


def test_a_longer_horizon_is_as_if_it_had_been_asked_for_at_first():
    model = taught(VALUES)
    first = model.forecast(1)
    assert model.forecast(12) == taught(VALUES, horizon=12).forecast(12)
    assert model.forecast(1) == first


@pytest.mark.parametrize("spell", [str, datetime.timestamp, lambda t: np.datetime64(f"{t:%FT%R}")])
def test_a_time_may_be_spelled_as_in_a_message(spell):
    model = Forecaster()
    for time in TIMES[:3]:
        model.learn_one(1, {"time": spell(time)})
    assert model.explain().time == TIMES[3].timestamp() * 1000
    with pytest.raises(InputError, match="'soon'"):
        model.learn_one(1, {"time": "soon"})


def test_it_keeps_only_so_many_samples(monkeypatch):
    expected = taught(VALUES).forecast(1)
    monkeypatch.setattr(forecaster, "KEPT", 60)
    monkeypatch.setattr(forecaster, "BLOCK", 20)
    model = taught(VALUES)
    assert model.forecast(1) == expected
    assert len(model._values) <= 140


def test_a_rising_series_is_forecast_in_its_own_units():
    assert taught(range(1000, 1400)).forecast(1)[0] == pytest.approx(1400, abs=10)


def test_the_explanation_adds_up_to_the_forecast():
    model = taught(VALUES)
    found = model.explain()
    assert found.forecast == model.forecast(1)[0]
    assert found.window.tolist() == VALUES[-300:]
    total = found.base + found.attributions.sum() + sum(found.other.values())
    assert total == pytest.approx(found.output)


def test_a_pickled_one_goes_on_where_it_was():
    model = taught(VALUES[:-1])
    model.forecast(1)
    copy = pickle.loads(pickle.dumps(model))
    copy.learn_one(VALUES[-1])
    assert copy.forecast(1) == taught(VALUES).forecast(1)


def test_it_starts_at_zero_and_refuses_what_is_no_number():
    model = Forecaster()
    assert (model.forecast(2), model.explain()) == ([0, 0], None)
    with pytest.raises(InputError, match="'many', and not a number"):
        model.learn_one("many")


def test_pandas_gap_is_a_gap_and_its_missing_time_is_refused():
    model = taught([5, pd.NA, 7])
    assert model.forecast(1) == taught([5, None, 7]).forecast(1)
    with pytest.raises(InputError, match="NaT"):
        model.learn_one(1, {"time": pd.NaT})
