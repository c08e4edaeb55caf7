"""Every released snapshot format still opens, and goes on where it left off."""

import json
from pathlib import Path

import pytest

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.state.snapshot import read_snapshot
from gafcast.daemon.stream.recovery import restore
from tests.daemon.state import golden

RELEASED = sorted(Path(__file__).parent.glob("format_*"))


@pytest.mark.parametrize("folder", [None, *RELEASED], ids=lambda f: f.name if f else "fresh")
def test_a_snapshot_resumes_with_its_windows_and_its_open_incident(folder, tmp_path):
    if folder is None:
        golden.write(folder := tmp_path)
    snapshot, engine = read_snapshot(folder / "0.snapshot"), Engine(golden.SETTINGS)
    sequel = json.loads((folder / "sequel.json").read_text())
    progress = restore(engine, snapshot)
    assert (snapshot.header.source, progress.offset) == (golden.SOURCE, snapshot.header.offset)
    assert progress.held[sequel["id"]][0].kind == "outage"

    output = golden.play(engine, golden.SAVED, sequel["values"])
    assert set(output.forecasts.frame()["status"]) == {"ready"}
    # Another CPU rounds otherwise, and a later release may forecast a little better.
    assert output.forecasts.records["forecast"] == pytest.approx(sequel["forecasts"], 0.05, 1)
    assert (sequel["id"], "recovered") in [(event.id, event.reason) for event in output.events]
