import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from safetensors.numpy import save_file

from gafcast import InputError
from gafcast.models import load_model, networks
from gafcast.models.trained import model_file
from gafcast.models.trained.model_file import read_model_file, write_model_file
from tests.networks import traffic, windows_of

# Written by format version 1. Never regenerate them: every later release must read them.
FILES = Path(__file__).parent / "format_1"
FORECASTS = json.loads((FILES / "forecasts.json").read_text())
SAMPLE = FILES / "patchtst.safetensors"


@pytest.mark.parametrize("name", FORECASTS)
def test_file_of_format_version_1_gives_the_forecasts_it_always_gave(name):
    model = load_model(FILES / f"{name}.safetensors")
    window = 100 + 50 * np.sin(np.arange(model.window)[None] ** 2)
    np.testing.assert_allclose(model.path(window, 6)[0], FORECASTS[name]["path"], rtol=1e-4)
    quantiles = model.quantiles(window, [0.1, 0.9])[0]
    np.testing.assert_allclose(quantiles, FORECASTS[name]["quantiles"], rtol=1e-4)


@given(st.integers(0, SAMPLE.stat().st_size - 1), st.integers(1, 255), st.booleans())
def test_torn_or_altered_file_is_refused_or_unchanged(tmp_path, place, bits, torn):
    content = bytearray(SAMPLE.read_bytes())
    content[place] ^= bits
    (tmp_path / "model").write_bytes(content[:place] if torn else content)
    try:
        model = load_model(tmp_path / "model")
    except InputError:
        return
    windows = windows_of(traffic(length=40), model.window)[0]
    np.testing.assert_array_equal(model.predict(windows), load_model(SAMPLE).predict(windows))


def test_pickle_is_refused_without_running_it(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(InputError, match="not a usable gafcast model file"):
        load_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_missing_foreign_and_oversized_files_each_name_the_cause(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(InputError, match="no model file"):
        load_model(path)
    save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(InputError, match="not written by `gafcast train`"):
        load_model(path)
    with path.open("wb") as file:
        file.truncate(model_file.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than"):
        load_model(path)


def test_file_of_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    description, weights, _ = read_model_file(SAMPLE)
    with monkeypatch.context() as later:
        later.setattr(model_file, "FORMAT_VERSION", "2")
        write_model_file(tmp_path / "model", description, weights)
    with pytest.raises(InputError, match=r"version is 2.*Upgrade"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    "change",
    [
        {"network": "os.system"},
        {"network": "lstm"},
        {"window": 10**9},
        {"window": 4096},
        {"window": 2},
        {"levels": (0.5,) * 13},
        {"sizes": {"layers": 4096}},
        {"sizes": {"width": 4096, "feed_forward": 4096, "layers": 32}},
        {"sizes": {"heads": 3}},
        {"sizes": {"stride": 0}},
        {"sizes": {"\x1b[2J": 1}},
    ],
)
def test_description_that_does_not_fit_the_weights_is_refused(tmp_path, change):
    description, weights, _ = read_model_file(SAMPLE)
    sizes = description.architecture.sizes | change.get("sizes", {})
    architecture = replace(description.architecture, **change | {"sizes": sizes})
    write_model_file(tmp_path / "model", replace(description, architecture=architecture), weights)
    with pytest.raises(InputError, match="not a usable") as refusal:
        load_model(tmp_path / "model")
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize("spoil", [lambda w: w * np.nan, lambda w: w.astype(np.float64)])
def test_weights_that_are_not_finite_floats_are_refused(tmp_path, spoil):
    description, weights, _ = read_model_file(SAMPLE)
    spoilt = weights | {"head.weight": spoil(weights["head.weight"])}
    write_model_file(tmp_path / "model", description, spoilt)
    with pytest.raises(InputError, match="not a usable"):
        load_model(tmp_path / "model")


def test_missing_torch_names_the_extra(monkeypatch):
    monkeypatch.setattr(networks, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"gafcast\[torch\]"):
        load_model(SAMPLE)


def test_importing_the_packages_does_not_import_torch():
    code = (
        "import sys, gafcast.models, gafcast.models.window_model,"
        "gafcast.analyzer.explain.reference;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
