import numpy as np
import pytest
from click.testing import CliRunner

from gafcast.daemon.cli import main
from gafcast.models import load_model
from tests.networks import START, STEP, traffic


@pytest.fixture
def trace(tmp_path):
    """Two stations that can be trained on, one that is too short, and one at another step."""
    stations = {"big": (1e6, 200, 1), "small": (1e-3, 200, 1), "new": (1, 9, 1), "slow": (1, 99, 5)}
    lines = [
        f"{station},{np.datetime64(START + slot * steps * STEP, 'ms')},{value}"
        for station, (scale, length, steps) in stations.items()
        for slot, value in enumerate(traffic(length=length, scale=scale))
    ]
    path = tmp_path / "trace.csv"
    path.write_text("\n".join(["station,time,value", *lines]))
    return path


def gafcast_train(trace, options, out=None):
    out = out or trace.with_name("models") / "model.safetensors"
    arguments = ["train", str(trace), "--out", str(out), "--epochs", "1", *options.split()]
    return CliRunner().invoke(main, arguments), out


def test_one_model_is_written_and_what_was_left_out_is_said(trace):
    result, out = gafcast_train(trace, "--model lstm --window 16 --quantile-head --horizon 70")
    assert result.exit_code == 0, result.output
    assert "1 series whose step is not 3m" in result.output
    assert "1 series with too few samples" in result.output
    model = load_model(out)
    assert (model.name, model.window, model.step) == ("lstm", 16, STEP)
    assert [each.station for each in model.trained_on] == ["big", "small"]
    assert model.description.architecture.horizon == 70
    assert model.quantiles(np.ones((1, 16)), [0.5]) is not None


def test_article_recipe_sets_the_window_and_sizes(trace):
    result, out = gafcast_train(trace, "--model lstm --recipe article")
    assert "need --window 30" in result.output
    architecture = load_model(out).description.architecture
    assert (architecture.window, architecture.sizes) == (30, {"cells": 32, "stride": 1})


def test_same_seed_writes_the_same_bytes(trace):
    first, again, other = (
        gafcast_train(trace, f"--model dlinear --window 16 --seed {seed}")[1].read_bytes()
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model online", "needs no training"),
        ("--model gru", "expected one of dlinear"),
        ("--model lstm --device tpu", "expected cpu, cuda"),
        ("--model lstm", "Too little data"),
    ],
)
def test_wrong_options_exit_2_naming_the_cause_and_write_nothing(trace, options, cause):
    result, out = gafcast_train(trace, options)
    assert result.exit_code == 2
    assert cause in result.output
    assert not out.exists()


def test_trace_is_never_overwritten(trace):
    before = trace.read_bytes()
    result, _ = gafcast_train(trace, "--model dlinear --window 16", out=trace)
    assert result.exit_code == 2
    assert trace.read_bytes() == before


@pytest.mark.parametrize("name", ["b.csv", "foreign.safetensors"])
def test_out_replaces_a_model_but_no_other_file(trace, name):
    options, other, model = "--model dlinear --window 16", *map(trace.with_name, (name, "m"))
    other.write_bytes(trace.read_bytes())
    assert "no model" in gafcast_train(trace, options, out=other)[0].output
    assert other.read_bytes() == trace.read_bytes()
    assert [gafcast_train(trace, options, out=model)[0].exit_code for _ in range(2)] == [0, 0]
