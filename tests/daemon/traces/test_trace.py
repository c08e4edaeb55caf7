import tempfile
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces import sorter

START, STEP = 1_792_882_800_000, 180_000


def fleet(**times):
    """Each station's sample times, as ms after START. Values count the rows."""
    parts = [pl.DataFrame({"time": np.int64(t) + START, "station": s}) for s, t in times.items()]
    return pl.concat(parts).with_row_index("value")


@given(st.lists(st.lists(st.integers(0, 9), max_size=30), max_size=9), st.integers(1, 99))
def test_the_sort_is_stable_whatever_fits_in_memory(parts, memory_rows):
    times, by_time = [time for part in parts for time in part], sorter.Sorter("time")
    with patch.object(sorter, "MEMORY_ROWS", memory_rows):
        added = 0
        for part in parts:
            places = np.arange(added, added := added + len(part), dtype=float)
            by_time.add(Samples(np.zeros(len(part), np.int32), np.array(part, np.int64), places))
        for _ in range(2):
            found = sorter.joined(by_time.blocks()).value.tolist()
            assert found == sorted(range(len(times)), key=times.__getitem__)


def test_files_merge_by_time_and_the_first_file_wins_a_tie(read, rows, tmp_path):
    (tmp_path / "b.csv").write_text("t,cell,y\n2026-01-20 10:03,A,1\n2026-01-20 10:00,A,2\n")
    (tmp_path / "a.csv").write_text("t,cell,y\n2026-01-20 10:03,A,3\n2026-01-20 09:57,A,4\n")
    trace = read([tmp_path / "b.csv", tmp_path / "a.csv"])
    assert [value for _, _, value in rows(trace)] == [4, 2, 1, 3]
    assert next(trace.histories()).values.tolist() == [4, 2, 1]


def test_a_trace_on_disk_reads_the_same_and_leaves_no_file(
    read, rows, request, tmp_path, monkeypatch
):
    frame = fleet(B=np.arange(50) * STEP, A=np.arange(70) * STEP)
    expected = read(frame)
    request.getfixturevalue("little_memory")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    trace = read(frame)
    assert [len(batch.time) for batch in trace.batches(50)] == [50, 50, 20]
    assert rows(trace) == rows(expected)
    assert [h.values.tolist() for h in trace.histories()] == [[*range(50, 120)], [*range(50)]]
    assert not list(tmp_path.iterdir())


def test_changing_a_batch_leaves_the_trace_alone(read):
    trace = read(fleet(A=[0, STEP]))
    next(trace.batches()).value[:] = 9
    assert next(trace.batches()).value.tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("step", [20_000, STEP, 420_000, 3_600_000])
@pytest.mark.parametrize(("jitter", "kept"), [(0, 1), (0, 0.3), (0.02, 0.6), (0.2, 0.95)])
def test_the_step_survives_jitter_gaps_and_repeats(read, seed, step, jitter, kept):
    rng = np.random.default_rng(seed)
    slots = np.flatnonzero(rng.random(400) < kept)
    times = (slots + rng.uniform(-jitter, jitter, len(slots))) * step
    times = np.concatenate([times, times[::9], times[::20] + 1000])
    assert read(fleet(A=times)).steps.tolist() == [step]


def test_each_series_has_its_step_unless_it_is_too_short_or_sparse_to_tell(read):
    slots = np.arange(50) * 60_000
    frame = fleet(A=slots, B=slots, hourly=slots * 60, lone=[0], sparse=slots[[0, 7, 18, 23, 49]])
    assert read(frame).steps.tolist() == [60_000, 60_000, 3_600_000, 60_000, 60_000]
    assert set(read(frame, step="5m").steps) == {300_000}
    assert read(fleet(A=[0])).steps.tolist() == [STEP]


def test_a_history_snaps_to_its_grid_and_keeps_gaps(read):
    (history,) = read(
        fleet(A=[7, STEP - 50_000, STEP + 7, 3 * STEP + 80_000]), step="3m"
    ).histories()
    assert (history.key, history.start, history.step) == (("A", "value"), START + 7, STEP)
    np.testing.assert_array_equal(history.values, [0, 1, np.nan, 3])


@pytest.mark.parametrize("stray", [-START, -START // 2, START])
@pytest.mark.parametrize("count", [2, 500])
def test_a_stray_timestamp_does_not_stretch_a_history(read, stray, count):
    trace = read(fleet(A=[*np.arange(count) * 1000, stray]), step="1s")
    (history,) = trace.histories()
    assert (history.start, len(history.values)) == (START, count)
    assert any("left out" in note for note in trace.notes)


def test_a_selection_keeps_its_samples_and_steps(read, rows):
    trace = read(fleet(A=np.arange(9) * 60_000, B=[0], C=np.arange(9) * 60_000))
    part = trace.select([("C", "value"), ("B", "value")])
    assert (part.keys, part.size, part.steps.tolist()) == (trace.keys[1:], 10, [60_000] * 2)
    assert rows(part) == [row for row in rows(trace) if row[1] != "A"]
    assert list(trace.select([]).histories()) == []


def test_a_sort_with_nowhere_to_spill_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setattr(sorter, "MEMORY_ROWS", 4)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    by_time = sorter.Sorter("time")
    by_time.add(Samples(np.zeros(5, np.int32), np.arange(5), np.zeros(5)))
    with pytest.raises(InputError, match="set TMPDIR to a folder with room for 20 bytes"):
        list(by_time.blocks())
