import json

import pytest

from tests.commands import gafcast
from tests.networks import WINDOW
from tests.streams import trace_of, traffic


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def saved(tmp_path):
    def save(every=1, **stations):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        trace_of(stations, every).write_parquet(path)
        return path

    return save


@pytest.fixture
def as_json():
    return lambda *words: json.loads(gafcast(*words, "--json").stdout, parse_constant=_refuse)


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """An LSTM, trained on the first 800 samples of station A."""
    folder = tmp_path_factory.mktemp("model")
    trace_of({"A": traffic(1000)}).write_parquet(folder / "a.parquet")
    options = "--model", "lstm", "--window", WINDOW, "--epochs", 1
    gafcast("train", folder / "a.parquet", *options, "--out", folder / "mine.safetensors")
    return folder / "mine.safetensors"
