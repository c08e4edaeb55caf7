import numpy as np
import pytest
from scipy.stats import pearsonr

from gafcast.analyzer.diagnose.diagnosis import ERRATIC, ORDINARY, UNLEARNED
from gafcast.analyzer.diagnose.observations import (
    Run,
    diagnoses,
    factors,
    o1,
    o2,
    sudden_changes,
    verdicts,
)
from tests.streams import engine_with, feed, traffic

AT = 1500


def run_of(values, last=1):
    """The forecast is the mean of the `last` samples."""
    forecast = np.convolve(values, np.ones(last) / last)[: len(values)]
    slots = np.arange(len(values))
    return Run(values, forecast, slots / 10_000, slots + 1.0, np.full(len(values), 0.01))


def stepped(factor=0.2, samples=None):
    values = traffic(AT + 200, noise=0.03)
    values[AT:][:samples] *= factor
    return values


def test_o1_pools_the_explained_steps():
    random = np.random.default_rng(0)
    strength, focus = random.random(50), 1 + random.random(50)
    strength[::5] = np.nan
    runs = [Run(*[strength[part]] * 3, focus[part], focus[part]) for part in (np.s_[:9], np.s_[9:])]
    known = np.isfinite(strength)
    oracle = pearsonr(strength[known], np.log(focus[known])).statistic
    assert o1(runs) == pytest.approx((40, strength[known].mean(), np.median(focus[known]), oracle))


@pytest.mark.parametrize("factor", [0, 0.2, 5])
@pytest.mark.parametrize(("last", "steps"), [(1, 1), (2, 2), (6, 5)])
def test_o2_counts_the_steps_to_three_quarters_of_the_way(factor, last, steps):
    found = o2([run_of(stepped(factor), last)])
    assert (found.changes, found.followed, found.steps) == (1, 1, steps)
    assert (found.focus_before, found.focus_after) == (AT, AT + steps)


def test_a_model_that_never_follows_is_not_left_out_of_o2():
    assert o2([run_of(stepped(), last=200)])[:3] == (1, 0, 30)


def test_neither_a_spike_nor_a_ramp_is_a_sudden_change():
    ramp = stepped(1) * np.interp(np.arange(AT + 200), [AT, AT + 30], [1, 5])
    assert len(sudden_changes(stepped(9, 2))) == len(sudden_changes(ramp)) == 0
    assert sudden_changes(stepped(5, 50)).tolist() == [AT, AT + 50]


def test_a_step_is_unlearned_for_as_long_as_the_model_lags():
    run = run_of(stepped(), last=4)
    assert verdicts(run)[AT - 1 : AT + 6].tolist() == [ORDINARY, *[UNLEARNED] * 4, 0, 0]
    assert factors(run, verdicts(run) == UNLEARNED)[-1] == pytest.approx(0.2, rel=0.15)


def test_a_spike_is_one_erratic_error():
    assert verdicts(run_of(stepped(5, 1)))[AT : AT + 2].tolist() == [ERRATIC, ORDINARY]


def test_the_same_error_is_erratic_if_the_errors_before_it_were_already_large():
    values = stepped(1.3)
    assert verdicts(run_of(values))[AT] == UNLEARNED
    values[AT - 22 : AT - 2] *= np.resize([0.95, 1.05], 20)
    assert verdicts(run_of(values))[AT] == ERRATIC


def test_nothing_is_scored_across_a_gap():
    values = stepped()
    values[AT - 3 : AT] = np.nan
    found = diagnoses([run_of(values)])
    assert found.scored == len(values) - 5
    assert verdicts(run_of(values))[AT] == ORDINARY


@pytest.mark.parametrize("values", [[], [1], [0] * 100, [7] * 100, [np.nan] * 100])
def test_series_with_nothing_to_measure_give_no_figures(values):
    values = np.array(values, float)
    runs = [Run(values, values, *[np.full(len(values), np.nan)] * 3)]
    assert (o1(runs).explained, o2(runs).changes, sum(diagnoses(runs)[1:])) == (0, 0, 0)


@pytest.mark.parametrize("every", [1, 7])
def test_an_outage_carries_its_diagnosis_and_its_close_carries_o2(every):
    output = feed(engine_with(explain_every=every), stepped(0, 40))
    opened, *_, closed = [event for event in output.events if event.kind == "outage"]
    assert opened.details["diagnosis"] == closed.details["diagnosis"] == "unlearned"
    assert 0 < opened.details["strength"] < 1 <= opened.details["focus"]
    assert "had not learned" in opened.summary

    run = Run.of(output.forecasts.records)
    steps = 1 + np.argmax(run.forecast[AT:] < 0.25 * opened.expected)
    assert (
        closed.details["steps_to_follow"] == steps == o2([Run(*(c[: AT + 30] for c in run))]).steps
    )
    assert f"followed it in {steps} step" in closed.summary
    before = run.strength[:AT][np.isfinite(run.strength[:AT])][-1]
    assert closed.details["strength_before"] == pytest.approx(before, abs=1e-4)
