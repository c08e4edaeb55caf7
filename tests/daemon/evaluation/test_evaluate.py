from typing import get_args

import numpy as np
import polars as pl
import pytest

from gafcast.daemon import replay
from gafcast.daemon.evaluation import scoring
from gafcast.daemon.settings.evaluate import Baseline
from gafcast.models.baselines import BASELINES
from tests.commands import gafcast
from tests.daemon.web.rig import parts_of, read
from tests.networks import WINDOW
from tests.streams import traffic

VALUES = traffic(1000)
QUICK = "--baseline", "last-value"


def test_the_option_names_every_baseline():
    assert get_args(Baseline) == tuple(BASELINES)


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_scores_are_those_of_a_replay(saved, as_json, model_file, smoothing):
    values = VALUES.copy()
    values[[850, 900]] = np.nan, 50_000  # a gap, and a glitch for the guard
    path, models = saved(A=values), ("online", str(model_file))
    options = "--window", WINDOW, "--smoothing", smoothing, "--explain-every", 100, *QUICK
    found = as_json("evaluate", path, "--model", models[0], "--model", models[1], *options)
    assert (found["points"], found["left_out"]) == (198, {"after_gap": 1})
    for model, result in zip(models, found["models"], strict=True):
        made = replay(path, model=model, window=WINDOW, smoothing=smoothing, explain_every=999)
        errors = made.forecasts[799:].select(pl.col("forecast") - pl.col("actual")).drop_nulls()
        assert result["overall"]["mae"] == pytest.approx(errors.to_series().abs().mean())
    assert made.forecasts["model"][-1] == ("lstm-smoothed" if smoothing else "lstm")


@pytest.mark.parametrize("bad", ["low", "high"])
def test_onlines_error_and_coverage_are_a_replays_whichever_direction_is_bad(saved, as_json, bad):
    path = saved(A=np.r_[VALUES[:760], np.zeros(60), VALUES[820:]])
    found = as_json("evaluate", path, "--bad", bad, *QUICK)["models"][0]["overall"]
    made = replay(path, bad=bad).forecasts[799:999]
    assert found["mae"] == pytest.approx((made["forecast"] - made["actual"]).abs().mean())
    assert found["coverage"] == made["actual"].is_between(made["lower"], made["upper"]).mean()


def test_a_series_scores_the_same_among_others_and_in_any_group(saved, as_json, monkeypatch):
    alone = as_json("evaluate", saved(B=VALUES[:700]), *QUICK)["models"][0]["series"]
    fleet = saved(A=1e6 * VALUES, B=VALUES[:700], C=VALUES[::-1])
    together = as_json("evaluate", fleet, *QUICK)
    monkeypatch.setattr(scoring, "GROUP_SLOTS", 1)
    assert together["models"][0]["series"][1:2] == alone
    assert as_json("evaluate", fleet, *QUICK) == together


@pytest.mark.parametrize("station", ["A", "renamed"])
def test_points_that_a_model_was_trained_on_are_scored_for_none(
    saved, as_json, model_file, station
):
    models = "--model", "online", "--model", model_file, "--explain-every", 100
    found = as_json("evaluate", saved(**{station: VALUES[:900]}), *models, *QUICK)
    assert found["left_out"] == {"trained_on": 80}
    assert {each["overall"]["points"] for each in found["models"] + found["baselines"]} == {100}
    refusal = gafcast("evaluate", saved(**{station: VALUES[:800]}), *models, status=2).stderr
    assert "a model was trained on" in refusal


def test_an_unseen_station_is_scored_within_the_training_period_and_a_copy_is_not(
    saved, as_json, model_file
):
    copy = np.r_[np.full(300, np.nan), (VALUES[300:700] / 8).round()]
    copy[[400, 450, 500]] = np.nan, 0, 1e6
    path = saved(other=traffic(700, seed=1), copy=copy, flat=np.ones(700), A=traffic(700, seed=2))
    found = as_json("evaluate", path, "--model", model_file, "--explain-every", 100, *QUICK)
    assert [(each["station"], each["points"]) for each in found["series"]] == [("other", 140)]


def test_flat_and_dead_series_do_not_decide_the_verdict(saved, as_json, model_file):
    options = "--model", model_file, "--explain-every", 100, *QUICK
    dying = np.r_[traffic(1190, seed=1), np.full(310, 5.0)]
    alone, fleet = (
        as_json("evaluate", saved(A=VALUES, **others), *options)["models"][0]
        for others in ({}, {"dying": dying, "flat": np.full(1500, 7.0)})
    )
    assert fleet["relative_mae"] == alone["relative_mae"]
    assert [each["mae"] > 0 for each in fleet["series"]] == [True, True, False]


def test_a_named_network_is_trained_and_scored_on_series_of_unequal_length(saved):
    path = saved(A=VALUES, B=traffic(400, seed=1))
    result = gafcast("evaluate", path, "--model", "DLinear", "--window", 16, "--epochs", 1, *QUICK)
    assert "Training dlinear on the first 80%" in result.stderr
    assert "the same 280 points" in result.stdout


def test_other_steps_and_warming_windows_are_not_scored_as_the_networks(saved, as_json, model_file):
    values = np.r_[VALUES, VALUES[:200]]
    values[1000:1100] = np.nan
    options = "--model", model_file, "--explain-every", 100, *QUICK
    found = as_json("evaluate", saved(A=values), saved(every=2, slow=VALUES), *options)
    assert found["left_out"] == {"after_gap": 1, "warming": WINDOW - 1, "other_step": 200}


def test_losing_to_a_baseline_is_said_plainly(saved, as_json):
    path = saved(A=np.tile(traffic(480, noise=0.5), 3))
    assert "online LOSES to yesterday" in gafcast("evaluate", path).stdout
    assert "yesterday" in as_json("evaluate", path)["models"][0]["loses_to"]
    assert "online beats every baseline" in gafcast("evaluate", saved(A=VALUES), *QUICK).stdout


def test_a_baseline_repeats_the_last_value_in_its_gaps_or_is_left_out(saved, as_json):
    values = VALUES.copy()
    values[400:410] = np.nan
    found = as_json("evaluate", saved(A=values))
    assert found["unusable_baselines"] == ["last-week"]
    assert {each["name"]: each["stand_ins"] for each in found["baselines"]}["yesterday"] == 10


def test_flat_short_and_absurd_series_give_nulls_and_never_nan(saved, as_json):
    absurd = np.r_[VALUES[:90], 1e300, VALUES[:9]]
    path = saved(flat=np.full(50, 0.1), huge=absurd, short=np.array([1.0, 2]), zero=np.zeros(50))
    flat, huge, short, zero = as_json("evaluate", path)["models"][0]["series"]
    assert (flat["mae"], flat["mase"], flat["scaled"]["mae"]) == (0, None, None)
    assert (short["points"], short["mae"], zero["mae"], huge["points"]) == (1, 1, 0, 18)
    printed = gafcast("evaluate", path).stdout
    assert "MASE leaves out 3 series" in printed
    assert "O1: no scored forecast has a correlation" in printed


def test_a_sudden_change_is_measured_however_rarely_steps_are_explained(saved, as_json):
    path = saved(A=np.r_[VALUES[:900], 5 * VALUES[900:]])
    always, rarely = (
        as_json("evaluate", path, "--explain-every", every, *QUICK)["models"][0]
        for every in (1, 70)
    )
    assert always["o2"]["changes"] == always["o2"]["followed"] == 1
    assert rarely["o2"] == always["o2"]
    assert rarely["o1"]["explained"] < 20 < always["o1"]["explained"]
    assert always["diagnoses"]["unlearned"] >= 1


def test_names_stay_text_in_tables_and_the_plot(saved, tmp_path, model_file):
    named = tmp_path / "_$\\frac$[red].safetensors"
    named.write_bytes(model_file.read_bytes())
    options = "--model", named, "--explain-every", 100, "--plot", tmp_path / "plot.svg", *QUICK
    printed = gafcast("evaluate", saved(**{"[bold]\x1b[2J": VALUES}), *options).stdout
    assert "[bold]\\x1b[2J" in printed
    assert named.stem in printed
    assert named.stem in (tmp_path / "plot.svg").read_text()


def test_the_report_says_which_model_is_better(saved, as_json, model_file, tmp_path):
    models = "--model", "online", "--model", model_file, "--window", WINDOW, "--explain-every", 100
    found = as_json("evaluate", saved(A=VALUES), *models, *QUICK, "--report", tmp_path / "a.html")
    (low, best), (high, other) = sorted((m["overall"]["mae"], m["name"]) for m in found["models"])
    verdict = read(parts_of(tmp_path / "a.html")["index"])["verdict"]
    assert verdict == f"{best} has {1 - low / high:.1%} less error than {other}."


def test_the_report_has_the_printed_scores_and_the_scored_span(saved, tmp_path):
    path = saved(A=VALUES)
    gafcast("evaluate", path, *QUICK, "--report", tmp_path / "models.html")
    parts = parts_of(tmp_path / "models.html")
    headings, online, last_value = read(parts["index"])["scores"]
    printed = gafcast("evaluate", path, *QUICK).stdout.splitlines()
    assert online[: headings.index("Strength")] in [line.split() for line in printed]
    assert last_value[-1] == "–"
    assert read(parts["timeline-0"])["count"] == 200 + 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "lsmt"], "OWNER/NAME, or one of online, dlinear"),
        (["--plot", "plot.csv"], "ends in .png"),
        (["--report", "nowhere/page.html"], "not a folder"),
        (["--baseline", "mean"], "--baseline"),
        (["--model", "MINE", "--window", 300], "trained with a window of 32"),
        (["--bad", "up"], "--bad: Input should be 'low'"),
        (["--warnings-per-week", 0], "--warnings-per-week: Input should be greater"),
        (["--model", "MINE"], "trained at a step of 0:03:00"),
    ],
)
def test_wrong_settings_are_refused_by_name(saved, model_file, options, message):
    options = [model_file if word == "MINE" else word for word in options]
    assert message in gafcast("evaluate", saved(every=2, A=VALUES), *options, status=2).stderr


def test_a_horizon_scores_each_step_of_a_replays_path(saved, as_json):
    path = saved(A=VALUES)
    (model,) = as_json("evaluate", path, "--horizon", 4, *QUICK)["models"]
    fourth = replay(path, horizon=4).forecasts["path"].list.last().to_numpy()
    error, last = (np.abs(made[799:996] - VALUES[803:]).sum() for made in (fourth, VALUES))
    assert model["relative_mae_by_step"][::3] == pytest.approx(
        [model["relative_mae"], error / last]
    )
    assert "by steps ahead" in gafcast("evaluate", path, "--horizon", 4, *QUICK).stdout


def test_later_steps_face_yesterday_and_last_week_as_they_were_known_at_the_origin(saved, as_json):
    values = traffic(20 * 1000)[::20]  # hourly
    path = saved(every=20, A=values)
    (model,) = as_json("evaluate", path, "--horizon", 30)["models"]
    made = replay(path, horizon=30).forecasts[799:970]
    last, lower, upper = (
        made[n].list.last().to_numpy() for n in ("path", "path_lower", "path_upper")
    )
    actual, by_step = values[829:], model["by_step"]
    for name, lag in (("yesterday", 48), ("last-week", 168)):
        ratio = np.abs(last - actual).sum() / np.abs(values[829 - lag : -lag] - actual).sum()
        assert by_step["relative_mae"][name][-1] == pytest.approx(ratio)
    assert by_step["coverage"][-1] == pytest.approx(((lower <= actual) & (actual <= upper)).mean())


def test_a_win_at_the_first_step_does_not_hide_a_loss_further_ahead(saved, as_json, model_file):
    path = saved(B=traffic(3000, seed=5, noise=0.03)[::-1], every=1)
    options = "--model", model_file, "--horizon", 120, "--explain-every", 999
    options += "--baseline", "yesterday"
    (model,) = as_json("evaluate", path, *options)["models"]
    assert "yesterday" in model["loses_to"]
    assert model["steps_lost"]["yesterday"][-1] == 120
    printed = gafcast("evaluate", path, *options).stdout
    assert "LOSES to yesterday at steps" in printed
    assert "beats every baseline" not in printed


@pytest.mark.parametrize("options", [(), ("--kind", "value=counter")])
def test_a_counter_is_scored_and_trained_on_by_its_increases(saved, as_json, tmp_path, options):
    increases, counter = saved(A=VALUES.round()), saved(A=VALUES.round().cumsum())
    plain = as_json("evaluate", increases, *QUICK)["models"][0]["overall"]["mae"]
    counted = as_json("evaluate", counter, *QUICK, *options)["models"][0]["overall"]["mae"]
    assert counted == pytest.approx(plain, rel=0.02)
    training = "--model", "dlinear", "--window", 16, "--epochs", 1, "--out", tmp_path / "model"
    assert "took the increases of 1 series" in gafcast("train", counter, *training, *options).stderr
