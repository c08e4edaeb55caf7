import json

import numpy as np
import pytest

from gafcast.daemon import replay
from tests.commands import gafcast
from tests.streams import trace_of, traffic

AT = "2026-09-22 14:15"  # slot 480
VALUES = traffic(600)
VALUES[477] *= 20


@pytest.fixture
def path(tmp_path):
    trace_of({"0042": VALUES, "[red]B": traffic(600, 1)}).write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def explained(path, *options, at=AT):
    return json.loads(
        gafcast("explain", path, "--at", at, "--station", "0042", "--json", *options).stdout
    )


def test_it_explains_the_forecast_that_replay_made_for_that_time(path):
    found = explained(path)
    record = replay(path).forecasts.filter(station="0042").row(479, named=True)
    for name in ("forecast", "lower", "upper", "actual", "strength", "shift", "focus", "top_lags"):
        assert found[name] == record[name]
    assert found["time"] == "2026-09-22T14:15:00Z"
    assert found["window"] == VALUES[180:480].tolist()
    assert len(found["baseline"]) == len(found["attributions"]) == len(found["correlation"]) == 300
    total = found["base"] + sum(found["attributions"]) + sum(found["other"].values())
    assert total == pytest.approx(found["output"], abs=1e-12)
    assert list(found["discounted"]) == ["2"]


def test_the_reference_is_the_shap_library_and_agrees(path):
    ours, theirs = explained(path), explained(path, "--reference")
    assert (ours["method"], theirs["method"]) == ("exact", "shap.PermutationExplainer")
    np.testing.assert_allclose(ours["attributions"], theirs["attributions"], atol=1e-10)
    assert theirs["disagreement"] < 1e-8
    np.testing.assert_allclose(ours["correlation"], theirs["correlation"], atol=1e-4)
    assert 0 < theirs["correlation_disagreement"] < 1e-4


def test_a_warming_window_is_explained_without_a_correlation(path):
    found = explained(path, at="2026-09-21 14:30")
    assert (found["status"], len(found["window"]), found["correlation"]) == ("warming", 5, None)


def test_the_text_says_what_was_discounted_and_shows_names_as_they_are(path):
    assert (
        "lag 2 was discounted" in gafcast("explain", path, "--at", AT, "--station", "0042").stdout
    )
    assert "[red]B (value)" in gafcast("explain", path, "--at", AT, "--station", "[red]B").stdout


def test_large_values_are_printed_in_full(tmp_path):
    trace_of({"A": np.full(9, 57_528_012.0)}).write_csv(path := tmp_path / "t.csv")
    printed = gafcast("explain", path, "--at", "2026-09-21 14:30").stdout
    assert "It came to 57,528,012." in printed
    assert "e+" not in printed


def test_it_draws_a_plot(path, tmp_path):
    explained(path, "--plot", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--at", AT], "--station is needed. Choose from '0042', '[red]B'"),
        (["--at", AT, "--station", "042"], "not in the trace. Choose from '0042'"),
        (["--at", "2020-01-01", "--station", "0042"], "Nearest: 2026-09-21T14:18:00Z"),
        (["--at", "2030-01-01", "--station", "0042"], "Nearest: 2026-09-22T20:15:00Z"),
        (["--at", "teatime"], "--at"),
        (["--at", AT, "--plot", "why.csv"], "ends in .png, .svg, .pdf, .html or .htm"),
    ],
)
def test_a_wrong_choice_is_answered_with_the_right_ones(path, options, message):
    assert message in gafcast("explain", path, *options, status=2).stderr


def test_the_shift_after_a_gap_is_the_one_that_replay_gives(tmp_path):
    values = traffic(600)
    values[470:479] = np.nan
    trace_of({"0042": values}).write_csv(path := tmp_path / "t.csv")
    assert explained(path)["shift"] == replay(path).forecasts["shift"][470] > 0
