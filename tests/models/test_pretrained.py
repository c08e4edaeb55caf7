import json
import os

import numpy as np
import pytest
import torch
from chronos import BaseChronosPipeline

from gafcast import InputError
from gafcast.models.registry import file_of, open_model
from tests.commands import gafcast
from tests.networks import traffic, windows_of
from tests.pretrained import FAMILIES, save
from tests.streams import trace_of

WINDOWS = windows_of(traffic(length=100))[0][::14]


@pytest.mark.parametrize("family", FAMILIES)
def test_its_path_is_the_median_that_the_makers_package_gives(family, tmp_path):
    model = open_model(str(save(family, tmp_path)))
    pipeline = BaseChronosPipeline.from_pretrained(tmp_path)
    medians = pipeline.predict_quantiles(list(torch.tensor(WINDOWS).float()), 4, [0.5])[1]
    theirs = np.array([median.numpy().ravel() for median in medians])
    np.testing.assert_allclose(model.path(WINDOWS, 4), theirs, rtol=1e-4)
    np.testing.assert_allclose(model.path(1e-40 * WINDOWS, 4), 1e-40 * theirs, rtol=1e-4)
    assert model.path(WINDOWS, 70).shape == (len(WINDOWS), 70)


def test_code_that_a_folder_names_is_not_run_and_pickles_are_not_read(tmp_path):
    folder, mark = save("chronos-bolt", tmp_path / "bolt"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert not hasattr(open_model(str(folder)).forecaster.network.config, "auto_map")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"model\.safetensors"):
        open_model(str(folder))
    assert not mark.exists()


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="neither a Chronos-2 nor a Chronos-Bolt"):
        open_model(str(tmp_path))


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").mkdir()
    assert all(map(file_of, ["kept/lstm", "lost/lstm.safetensors", "lstm", "/a/b", "a/b/c"]))
    assert file_of("amazon/chronos-2") is None


@pytest.mark.skipif(not os.environ.get("GAFCAST_TEST_HUB"), reason="set GAFCAST_TEST_HUB=1")
def test_a_model_from_the_hub_beats_the_last_value(tmp_path):
    trace_of({"A": traffic(length=400)}).write_csv(path := tmp_path / "t.csv")
    options = "--window", 64, "--baseline", "last-value", "--explain-every", 200, "--json"
    printed = gafcast("evaluate", path, "--model", "amazon/chronos-bolt-tiny", *options).stdout
    (found,) = json.loads(printed)["models"]
    assert found["name"] == "amazon/chronos-bolt-tiny"
    assert found["relative_mae"] < 0.95
