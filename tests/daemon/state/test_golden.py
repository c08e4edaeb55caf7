"""Every released snapshot format still opens, whole, and goes on where it left off."""

import json
from pathlib import Path

import numpy as np
import pytest

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.state.migrations import migrated
from gafcast.daemon.state.snapshot import read_snapshot
from gafcast.daemon.stream.snapshots import restore
from tests.daemon.state import golden
from tests.streams import START, STEP

FORMAT_1 = Path(__file__).with_name("format_1")
STAGES_1 = sorted({name.split(".")[0] for name in read_snapshot(FORMAT_1 / "0.snapshot").arrays})


def resume(folder, lost=None):
    """The engine, the sequel that was recorded, and what comes of its values now."""
    snapshot, engine = read_snapshot(folder / "mature.snapshot"), Engine(golden.SETTINGS)
    for name, array in snapshot.arrays.items():
        if name.split(".")[0] == lost:
            kept = array["step"].copy() if name == "grid.series" else None
            array[:] = np.zeros((), array.dtype)
            if kept is not None:  # nothing runs with a step of zero
                array["step"] = kept
    restore(engine, snapshot)
    sequel = json.loads((folder / "mature.json").read_text())
    return engine, sequel, golden.play(engine, golden.SAVED, np.array(sequel["values"], float))


@pytest.mark.parametrize("folder", [None, FORMAT_1], ids=["fresh", "format_1"])
def test_a_snapshot_resumes_with_what_it_had_learned_and_its_open_incidents(folder, tmp_path):
    if folder is None:
        golden.write(folder := tmp_path)
    _, sequel, output = resume(folder)

    assert set(output.forecasts.frame()["status"]) == {"ready"}
    # Another CPU rounds otherwise, and a later release may forecast a little better.
    for name in ("forecast", "lower", "upper"):
        then, now = np.array(sequel[name]), output.forecasts.records[name][: len(sequel[name])]
        assert np.abs(now - then).sum() < 0.03 * np.abs(then).sum(), name
    assert np.isfinite(output.forecasts.records["drift"][:7]).any()  # it takes nine days to learn

    for name in ("failed outage", "dropped drop", "silent silent"):
        story = [event for event in output.events if f"{event.station} {event.kind}" == name]
        assert {event.id for event in story} == {sequel["open"][name]}
        assert (story[-1].state, story[-1].reason) == ("close", "recovered")
    opened = {(event.station, event.kind) for event in output.events if event.state == "open"}
    assert {("fails later", "drop"), ("stops later", "silent")} <= opened
    assert not [event for event in output.events if event.station == "steady"]


@pytest.mark.parametrize("stage", STAGES_1)
def test_every_stage_of_format_1_has_a_say_in_what_follows(stage):
    """Were a migration to lose a stage, emptying it in the file would change nothing."""

    def outcome(lost):
        engine, sequel, output = resume(FORMAT_1, lost)
        again = np.array(sequel["values"], float)[:-90:-1]  # by which the open shift has closed
        output.events.extend(golden.play(engine, golden.SAVED + golden.LATER, again).events)
        figures = output.forecasts.records["drift"], engine.view.scores["scored"]
        return output.forecasts.frame().rows(), output.events, [repr(f.tolist()) for f in figures]

    assert outcome(None) == outcome(None)
    assert outcome(stage) != outcome(None)


def test_a_young_snapshot_of_format_1_keeps_its_progress_and_its_outage():
    snapshot = read_snapshot(FORMAT_1 / "0.snapshot")
    engine = Engine(golden.SETTINGS.model_copy(update={"window": 32, "explain_every": 1}))
    sequel = json.loads((FORMAT_1 / "sequel.json").read_text())
    progress = restore(engine, snapshot)
    assert (progress.offset, progress.held[sequel["id"]][0].kind) == (1200, "outage")

    values = np.array(sequel["values"])
    series = np.tile(engine.admit([("steady", "value"), ("failed", "value")]), len(values))
    times = np.repeat(START + (600 + np.arange(len(values))) * STEP, 2)
    output = engine.step(Samples(series, times, values.ravel()))
    assert output.forecasts.records["forecast"] == pytest.approx(sequel["forecasts"], 0.05, 1)
    assert (sequel["id"], "recovered") in [(event.id, event.reason) for event in output.events]


def test_state_with_no_place_is_refused_and_never_dropped():
    snapshot = migrated(read_snapshot(FORMAT_1 / "mature.snapshot"))
    facts, count = snapshot.facts["engine"], snapshot.header.series
    with pytest.raises(ValueError, match=r"no place for its later\.stage"):
        Engine(golden.SETTINGS).restore(facts, snapshot.arrays | {"later.stage": np.zeros(count)})
    unknown = {"grid.series": np.zeros(count, [("later", "i8")])}
    with pytest.raises(ValueError, match=r"grid\.series has an unknown field, later"):
        Engine(golden.SETTINGS).restore(facts, snapshot.arrays | unknown)
