import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.daemon.engine.samples import Samples, SampleStatus
from tests.streams import START, STEP, engine_with, feed, traffic


def statuses(output):
    return [SampleStatus(sample_status).name for sample_status in output.statuses]


def slots_forecast(output):
    return ((output.forecasts.records["time"] - START) / STEP).tolist()


def test_the_first_sample_gets_a_forecast_for_the_next_step():
    row = feed(engine_with(), [7.5]).forecasts.frame().row(0, named=True)
    assert row["time"].timestamp() * 1000 == START + STEP
    assert (row["observed"], row["forecast"], row["status"]) == (7.5, 7.5, "warming")
    assert row["strength"] is row["focus"] is row["top_lags"] is None


def test_a_series_is_ready_from_the_sample_that_fills_its_window():
    status = feed(engine_with(), traffic(301)).forecasts.frame()["status"]
    assert status.to_list() == ["warming"] * 299 + ["ready"] * 2


def test_jitter_snaps_to_the_nearest_slot():
    assert slots_forecast(feed(engine_with(), [1, 2, 3], [0, 1.3, 1.6])) == [1, 2, 3]


def test_zero_is_a_measurement_and_null_is_a_gap():
    engine = engine_with()
    output = feed(engine, [5, 0, np.nan, 6])
    assert statuses(output) == ["NEW", "NEW", "MISSING", "NEW"]
    assert engine.explain(0).window.tolist() == [5, 0, 0, 6]
    assert engine.view.scores["scored"][0] == 1


def test_the_first_of_a_repeat_stands():
    engine = engine_with()
    output = feed(engine, [1, 2, 2, 9, 1, 3], [0, 1, 1, 1, 0, 2])
    assert statuses(output) == ["NEW", "NEW", "DUPLICATE", "CONFLICT", "DUPLICATE", "NEW"]
    assert engine.explain(0).window.tolist() == [1, 2, 3]


def test_a_late_sample_replaces_the_fill_for_later_forecasts_only():
    engine = engine_with()
    output = feed(engine, [10, 12, 11, 13], [0, 2, 1, 3])
    assert statuses(output) == ["NEW", "NEW", "LATE", "NEW"]
    assert slots_forecast(output) == [1, 3, 4]
    explanation = engine.explain(0)
    assert explanation.window.tolist() == [10, 11, 12, 13]
    assert explanation.discounted == {}


def test_a_sample_older_than_the_window_is_too_late():
    output = feed(engine_with(window=8), [1] * 5, [8, 9, 10, 3, 2])
    assert statuses(output)[3:] == ["LATE", "TOO_LATE"]


def test_a_gap_longer_than_the_window_warms_again_but_keeps_what_was_learned():
    engine = engine_with()
    feed(engine, traffic(1000))
    weights = engine._pipeline.online.series["weights"][0].copy()
    assert feed(engine, [900], [1400]).forecasts.frame()["status"].item() == "warming"
    assert engine.explain(0).window.tolist() == [900]
    assert (engine._pipeline.online.series["weights"][0] == weights).all()


@pytest.mark.parametrize("before", [0, 20])
@pytest.mark.parametrize("future", [[10**6], [10**6, 10**6 + 1], [10**6, 10**7]])
def test_samples_from_the_far_future_do_not_lock_a_series_out(before, future):
    slots = [*range(before), *future, *range(20, 30)]
    assert statuses(feed(engine_with(), np.ones(len(slots)), slots))[-8:] == ["NEW"] * 8


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300])
def test_a_value_too_large_to_compute_with_is_rejected(value):
    assert statuses(feed(engine_with(), [1, value, 1])) == ["NEW", "OUT_OF_RANGE", "NEW"]


@pytest.mark.parametrize("cadence", [1 / 3, 5 / 3, 5])
def test_another_cadence_is_rejected_when_the_step_is_set(cadence):
    output = feed(engine_with(step="3m"), traffic(50), np.arange(50) * cadence)
    assert set(statuses(output)[4:]) == {"WRONG_STEP"}
    assert output.events == []


def test_a_series_that_returns_to_the_step_is_accepted_again():
    slots = [*range(0, 50, 5), 46, 47]
    assert statuses(feed(engine_with(step="3m"), np.ones(12), slots))[-3:] == [
        "WRONG_STEP",
        "NEW",
        "NEW",
    ]


def test_a_sparse_series_on_the_step_is_not_taken_for_another_cadence():
    slots = np.flatnonzero(np.random.default_rng(0).random(5000) < 0.3)
    assert set(statuses(feed(engine_with(step="3m"), traffic(len(slots)), slots))) == {"NEW"}


def test_series_past_the_limit_are_rejected_and_a_retired_one_makes_room():
    engine = engine_with(max_series=1)
    series = engine.admit([("A", "v"), ("B", "v"), ("A", "v")])
    output = engine.step(Samples(series, START + np.arange(3) * STEP, np.ones(3)))
    assert statuses(output) == ["NEW", "TOO_MANY_SERIES", "NEW"]
    engine.retire(series[:1], "evicted")
    assert feed(engine, [4], station="B").forecasts.frame()["forecast"].item() == 4


@given(st.lists(st.tuples(st.integers(-9, 11), st.integers(0, 2)), min_size=1, max_size=12))
def test_statuses_and_windows_match_a_plain_dictionary(moves):
    """Between the odd samples come six in order, so that no clock or habit is suspected."""
    engine, measured, newest = engine_with(window=8), {}, 0
    for odd, value in moves:
        for move in (
            1,
            1,
            1,
            1,
            1,
            1,
            odd,
        ):
            slot = newest + move
            if not measured or move > 8:
                expected, measured = "NEW", {}
            elif move > 0:
                expected = "NEW"
            elif move <= -8:
                expected = "TOO_LATE"
            elif slot in measured:
                expected = "DUPLICATE" if measured[slot] == value else "CONFLICT"
            else:
                expected = "LATE"
            if expected in ("NEW", "LATE"):
                measured[slot], newest = value, max(slot, newest)
            assert statuses(feed(engine, [value], [slot])) == [expected]
            _, times, values = engine.view.samples(np.array([0]))
            window = {slot: measured[slot] for slot in sorted(measured) if slot > newest - 8}
            assert dict(zip((times - START) // STEP, values, strict=True)) == window


def test_a_first_sample_off_the_series_rhythm_does_not_cost_samples_for_ever():
    slots = np.arange(500) + np.random.default_rng(0).uniform(-0.03, 0.03, 500)
    slots[0] = 0.49
    assert set(statuses(feed(engine_with(), traffic(500), slots))[6:]) == {"NEW"}


def test_heavy_jitter_alone_never_moves_the_grid():
    slots = np.r_[0, np.arange(1, 5000) + np.random.default_rng(0).uniform(-0.45, 0.45, 4999)]
    assert slots_forecast(feed(engine_with(), traffic(5000), slots)) == list(range(1, 5001))


def test_the_recent_error_forgets_a_wild_value_within_480_samples():
    def relative_error(glitch):
        engine, values = engine_with(), traffic(1500)
        values[1000] *= glitch
        feed(engine, values[:1485])
        (score,) = engine.view.scores
        return score["recent_error"] / score["recent_baseline_error"]

    assert relative_error(1.8e16) == pytest.approx(relative_error(1), abs=0.02)


def test_a_series_in_order_soon_has_no_pending_samples_which_are_slow():
    engine = engine_with()
    for slots in (range(25), range(30, 55)):
        feed(engine, traffic(25), slots)
        assert engine.dump()[1]["grid.series"]["pending"] == 0
