import numpy as np
import pytest

from gafcast.daemon.evaluation.holdout import hold_out
from gafcast.daemon.evaluation.what_if import Scenario, WhatIf
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models import load_model
from gafcast.models.registry import open_model
from tests.commands import gafcast
from tests.networks import WINDOW, trained
from tests.streams import START, STEP, engine_with, feed, traffic

VALUES = traffic(1000)
POINTS = np.array([850, 860, 990])
SMALL = "--window", WINDOW, "--points", 4, "--eta", "0.1,1", "--rho", "-0.9,0,9"


def what_if_on(values, guarded, horizon=1):
    (held,), _ = hold_out([History(("A", "value"), START, STEP, values)], [])
    cases = [Scenario(held, point) for point in POINTS]
    return WhatIf(cases, EngineSettings(window=WINDOW, horizon=horizon), guarded), np.array(
        [case.values(-WINDOW, 0) for case in cases]
    )


@pytest.mark.parametrize("network", [None, "lstm"])
def test_a_changed_window_gives_what_a_whole_replay_of_it_would(network):
    values, model = VALUES.copy(), trained(network) if network else open_model("online")
    values[840:843] = np.nan
    what_if, windows = what_if_on(values, guarded=True, horizon=1 if network else 3)
    windows *= np.random.default_rng(0).choice([0.1, 1, 1, 1, 5], windows.shape)
    paths, _ = what_if.run(model, np.arange(3), windows, 3)
    for point, window, found in zip(POINTS, windows, paths, strict=True):
        engine = engine_with(model, window=WINDOW, horizon=3, explain_every=999)
        whole = feed(engine, np.r_[values[: point - WINDOW], window])
        assert np.array_equal(found, whole.forecasts.paths[-1])


def test_without_the_guard_a_model_reads_the_raw_window():
    values, model = VALUES.copy(), trained("lstm")
    values[[845, 858]] = np.nan, 90_000
    what_if, windows = what_if_on(values, guarded=False)
    paths, engine = what_if.run(model, np.arange(3), windows, 1)
    assert engine.view.windows(np.arange(3))[1].max() == 90_000
    assert paths[:, 0] == pytest.approx(model.predict(engine.view.windows(np.arange(3))))


@pytest.mark.parametrize("step", [1, 4])
def test_onlines_slopes_predict_what_the_engine_then_does(step):
    what_if, windows = what_if_on(VALUES, guarded=False, horizon=step)
    clean, engine = what_if.run(open_model("online"), np.arange(3), windows, step)
    slopes = engine.view.model.slopes(engine.view.inputs(np.arange(3)), clean, [step])
    changed = windows * np.linspace(1, 1.05, WINDOW)
    forecasts, gradient = slopes(changed, clean[:, -1:])
    moved = forecasts[:, 0] - clean[:, -1]
    really = what_if.run(open_model("online"), np.arange(3), changed, step)[0][:, -1] - clean[:, -1]
    assert moved == pytest.approx(really, rel=0.2)
    assert (gradient * (changed - windows)).sum(1) == pytest.approx(moved**2, rel=0.02)


def test_attack_beats_noise_and_the_guard_tames_a_wild_new_sample(saved, as_json):
    bare, guarded = as_json("stress", saved(A=VALUES), *SMALL)["results"]
    for each in (bare, guarded):
        clean, (small, large) = each["unperturbed"], each["attacked"]
        assert clean < small < large
        assert large - clean > 2 * (each["noise"][1] - clean) > 0
    assert bare["inconsistency"][2] > 3 * guarded["inconsistency"][2]
    assert bare["inconsistency"][1] < 0.1


def test_clean_nd_is_the_error_that_evaluate_finds(saved, as_json):
    path = saved(A=VALUES[:300])
    mae = as_json("evaluate", path, "--window", WINDOW)["models"][0]["overall"]["mae"]
    guarded = as_json("stress", path, *SMALL)["results"][1]
    assert guarded["clean"] == pytest.approx(mae / VALUES[240:300].mean())


def test_each_model_gets_the_defences_that_can_change_it(saved, as_json):
    options = "--model", "dlinear", "--model", "deepar", "--epochs", 1, "--noise", 0.5
    options += "--window", 16, "--points", 1, "--eta", 1, "--rho", 1, "--horizon", 1
    results = as_json("stress", saved(A=VALUES[:200]), *options)["results"]
    assert [(each["model"], each["defence"]) for each in results if each["guard"]] == [
        ("dlinear", "none"),
        ("dlinear", "noise 0.5"),
        *(("deepar", defence) for defence in ("none", "future 0.25", "smoothing 0.25")),
        *(("deepar", f"noise 0.5{more}") for more in ("", " + future 0.25", " + smoothing 0.25")),
    ]


def test_tables_and_plot_name_every_variant(saved, tmp_path, model_file):
    options = "--model", "online", "--model", model_file, "--attack-step", "1,3", *SMALL
    printed = gafcast("stress", saved(A=VALUES), *options, "--plot", tmp_path / "plot.svg").stdout
    assert printed.count("mine + smoothing 0.25 + guard") == 3
    assert "leaves a linear model's mean unchanged, so it is not run for online" in printed
    assert "defence: smoothing 0.25" in (tmp_path / "plot.svg").read_text()


def test_zeros_have_no_nd_and_a_short_trace_is_refused(saved, as_json):
    bare, _ = as_json("stress", saved(A=np.zeros(100)), *SMALL)["results"]
    assert (bare["clean"], bare["attacked"]) == (None, [None, None])
    assert "smaller --window" in gafcast("stress", saved(A=VALUES[:100]), status=2).stderr


def test_a_smoothed_model_is_explained_and_a_linear_one_is_told_apart(saved, as_json, model_file):
    asked = "explain", saved(A=VALUES[:50]), "--at", START + 45 * STEP, "--window", WINDOW
    found = as_json(*asked, "--model", model_file, "--smoothing", 0.3)
    assert found["base"] + sum(found["attributions"]) == pytest.approx(found["forecast"])
    assert found["forecast"] != pytest.approx(load_model(model_file).predict([found["window"]])[0])
    assert "mean unchanged" in gafcast(*asked, "--smoothing", 0.3).stderr
