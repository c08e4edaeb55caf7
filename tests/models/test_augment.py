import numpy as np
import pytest
import torch
from click.testing import CliRunner

from gafcast.daemon.cli import main
from gafcast.daemon.evaluation.misses import unlearned_factors
from gafcast.models import load_model
from gafcast.models.training.augment import OLDEST, SHARE, Augmentation
from gafcast.models.training.examples import Batch
from tests.networks import START, STEP, WINDOW, series, traffic, trained, windows_of


def with_drops(starts, length=1500):
    values = traffic(length=length)
    for start in starts:
        values[start:][:40] *= 0.1
    return values


def test_a_planted_step_runs_from_the_window_on_into_the_targets():
    torch.manual_seed(0)
    plain = Batch(*(torch.ones(2000, width, dtype=torch.float64) for width in (64, 3, 3, 1)))
    batch = Augmentation(np.array([0.25]))(plain)
    newest = batch.windows[:, -1:]
    assert set(newest.ravel().tolist()) == {0.25, 1, 4}
    assert (newest != 1).double().mean() == pytest.approx(SHARE, abs=0.04)
    assert (batch.targets == newest).all()
    assert (batch.windows.diff() != 0).sum(1).max() == 1
    assert (batch.windows[:, :-OLDEST] == 1).all()
    assert (plain.windows == 1).all()


def test_missed_changes_are_taken_from_the_training_part_alone():
    early, late = (
        unlearned_factors(trained("dlinear"), [series(with_drops([start]))])
        for start in (600, 1300)
    )
    assert early.min() < 0.2 < late.min(initial=1)


def train_on(values, folder, *options):
    lines = (f"{np.datetime64(START + n * STEP, 'ms')},{value}" for n, value in enumerate(values))
    (folder / "cell.csv").write_text("\n".join(["time,value", *lines]))
    fixed = f"--model dlinear --window {WINDOW} --epochs 6".split()
    paths = str(folder / "cell.csv"), "--out", str(folder / "model.safetensors")
    result = CliRunner().invoke(main, ["train", *paths, *fixed, *options])
    assert result.exit_code == 0, result.output
    return load_model(paths[-1]), result.output


def test_an_augmented_model_errs_less_after_a_drop(tmp_path):
    plain, _ = train_on(with_drops([600]), tmp_path)
    augmented, told = train_on(with_drops([600]), tmp_path, "--augment")
    assert "had not learned" in told
    windows, actual = windows_of(with_drops(range(200, 3000, 100), 3000))
    after = np.isin((np.arange(len(actual)) + WINDOW) % 100, range(1, 11))
    before, now = (np.abs(m.predict(windows) - actual)[after].mean() for m in (plain, augmented))
    assert now < 0.9 * before


def test_with_nothing_missed_the_plain_model_is_kept_and_that_is_said(tmp_path):
    assert "nothing was added" in train_on(np.full(400, 5.0), tmp_path, "--augment")[1]
