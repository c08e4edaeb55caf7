import copy
import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gafcast.analyzer.detect.drift import findings, traits
from gafcast.analyzer.detect.drift.causes import verdict
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.simulator import planted, simulate
from gafcast.models.runtime.durations import DAY, HOUR
from tests.networks import trained
from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

CHANGE = 12 * DAY_STEPS


def smoothed(values, start=CHANGE, stop=None):
    values = values.copy()
    values[start:stop] = np.convolve(values, np.ones(10) / 10)[: len(values)][start:stop]
    return values


def drifts(output):
    return [event for event in output.events if event.kind == "drift"]


def day_of(time):
    return (time.timestamp() * 1000 - START) / DAY


def test_steady_traffic_is_scored_after_its_baseline_and_never_drifts():
    output = feed(engine_with(), traffic(40 * DAY_STEPS))
    scores = output.forecasts.records["drift"]
    assert np.isnan(scores[: 7 * DAY_STEPS]).all()
    assert (scores[11 * DAY_STEPS :] < 1).all()
    assert not drifts(output)


def stationary(noise, days, seed):
    """A daily sine with white noise: Poisson counts, or log-normal of that σ."""
    random = np.random.default_rng(seed)
    mean = 30 * traffic(days * DAY_STEPS, noise=0, swing=0.6)
    return random.poisson(mean) if noise == "counts" else random.lognormal(np.log(mean), noise)


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.3, "counts"])
def test_a_stationary_series_does_not_drift_as_the_weights_wander(noise):
    outputs = [feed(engine_with(), stationary(noise, 40, seed)) for seed in range(6)]
    for output in outputs:
        assert np.isfinite(output.forecasts.records["drift"]).sum() > 20 * DAY_STEPS
    # Six scored months, in which one chance drift is allowed.
    assert sum(event.state == "open" for output in outputs for event in drifts(output)) <= 1


def test_white_noise_that_grows_still_drifts():
    values = stationary(0.1, 14, seed=0)
    values[CHANGE:] *= np.random.default_rng(1).lognormal(0, 0.4, 2 * DAY_STEPS)
    (opened,) = drifts(feed(engine_with(), values))
    assert day_of(opened.time) > 12


def test_lone_spikes_in_white_noise_are_no_drift():
    events = []
    for seed in range(6):
        values = stationary(0.1, 40, seed)
        values[12 * DAY_STEPS :: 4400] *= 8
        events += drifts(feed(engine_with(), values))
    assert sum(event.state == "open" for event in events) <= 1


@pytest.mark.parametrize("factor", [0.3, 3])
def test_a_new_level_in_white_noise_causes_no_drift(factor):
    for seed in range(6):
        values = stationary(0.1, 18, seed)
        values[CHANGE + 80 * seed :] *= factor
        assert not drifts(feed(engine_with(), values))


def with_hourly_job(days):
    slots = np.arange(days * DAY_STEPS)
    return traffic(len(slots)) * np.exp(0.12 * np.sin(2 * np.pi * slots / 5))


def test_a_pattern_within_the_hour_that_ends_is_named():
    values = np.r_[with_hourly_job(12), traffic(2 * DAY_STEPS, seed=1)]
    (opened,) = drifts(feed(engine_with(), values))
    assert (opened.details["trait"], day_of(opened.time) > 12) == ("hourly", True)
    assert "the pattern that repeats each hour has faded" in opened.summary


def test_a_pattern_within_the_hour_that_lasts_is_no_drift():
    assert not drifts(feed(engine_with(), with_hourly_job(30)))


def test_a_closer_match_to_what_is_usual_does_not_count():
    rises = np.ones(traits.COUNT)
    assert np.flatnonzero(traits.counted(rises) == 0).tolist() == [traits.HOURLY, traits.RHYTHM]
    assert (traits.counted(-rises) == -1).all()


@pytest.mark.parametrize(
    ("trait", "usual", "today", "clause"),
    [
        (traits.LEAD, 0.94, 0.8, "matters most in 80% of the forecasts, down from 94%"),
        (traits.JITTER, 0.4, 0.2, "effect on the forecast is 75% less jumpy than usual"),
        (traits.JITTER, 0.4, 0.48, "effect on the forecast is 44% more jumpy than usual"),
        (traits.ZIGZAG, 0.7, 0.4, "zigzags less: 40% of its movement is soon undone, down from"),
        (traits.HOURLY, 0.5, 0.1, "has faded to 20% of its usual strength"),
        (traits.RHYTHM, 0.9, -0.3, "its usual daily cycle by only 0%, down from 90%"),
    ],
)
def test_each_trait_is_told_in_plain_words(trait, usual, today, clause):
    assert clause in findings.moved(trait, usual, today)


@pytest.mark.parametrize("every", [1, 5])
def test_smoothed_traffic_drifts_within_two_days_and_says_what_moved(every):
    output = feed(engine_with(explain_every=every), smoothed(traffic(14 * DAY_STEPS)))
    (opened,) = drifts(output)
    assert (opened.state, opened.severity) == ("open", "warning")
    assert 11.5 < day_of(opened.since) < day_of(opened.time)
    assert opened.details["score"] >= 1
    assert "zigzags less" in opened.summary or "less jumpy" in opened.summary
    assert opened.observed < opened.expected


def test_a_daily_cycle_that_turns_over_is_named():
    values = traffic(14 * DAY_STEPS)
    values[CHANGE:] = traffic(14 * DAY_STEPS, swing=-0.5)[CHANGE:]
    assert "daily cycle" in drifts(feed(engine_with(), values))[0].summary


def test_a_lasting_drift_becomes_the_new_normal_and_the_baseline_starts_again():
    output = feed(engine_with(), smoothed(traffic(32 * DAY_STEPS)))
    opened, closed = drifts(output)
    assert (closed.id, closed.reason) == (opened.id, "new_normal")
    scores = output.forecasts.records["drift"][round(day_of(closed.time) * DAY_STEPS) :]
    assert np.isnan(scores[: 5 * DAY_STEPS]).all()
    assert scores[-1] < 1


def test_a_passing_drift_recovers():
    values = smoothed(traffic(20 * DAY_STEPS), stop=CHANGE + DAY_STEPS)
    engine = engine_with(trained("dlinear"), window=32)  # `online` would take days to unlearn it
    assert [event.reason for event in drifts(feed(engine, values))] == [None, "recovered"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("factor", "samples"),
    [(0, 20), (0, 200), (0, 1500), (0.1, 50), (8, 150), (0.3, None), (3, None)],
)
def test_a_traffic_incident_causes_no_drift(factor, samples, seed):
    values = traffic(20 * DAY_STEPS, seed)[: CHANGE + 6 * DAY_STEPS]
    values[CHANGE + 100 * seed :][:samples] *= factor
    output = feed(engine_with(), values)
    assert {"outage", "drop", "surge"} & {event.kind for event in output.events}
    assert not drifts(output)


def test_an_outage_while_the_baseline_is_learned_does_not_hide_a_later_drift():
    values = smoothed(traffic(16 * DAY_STEPS), 14 * DAY_STEPS)
    values[5 * DAY_STEPS :][:240] = 0
    (opened,) = drifts(feed(engine_with(), values))
    assert day_of(opened.time) > 14


def test_a_series_that_sticks_loses_its_score():
    values = np.r_[traffic(CHANGE), np.full(3 * DAY_STEPS, 1000.0)]
    scores = feed(engine_with(), values).forecasts.records["drift"]
    assert np.isfinite(scores[CHANGE])
    assert np.isnan(scores[-1])


def test_a_gap_of_days_withholds_the_score_and_keeps_the_baseline():
    slots = np.r_[:CHANGE, CHANGE + 5 * DAY_STEPS : CHANGE + 8 * DAY_STEPS]
    output = feed(engine_with(), traffic(20 * DAY_STEPS)[slots], slots)
    scores = output.forecasts.records["drift"]
    assert np.isnan(scores[CHANGE])
    assert scores[-1] < 1
    assert not drifts(output)


@pytest.mark.parametrize(
    ("step", "count", "change"), [(20_000, 60_000, 52_000), (HOUR, 900, 700), (DAY, 900, 700)]
)
def test_drift_is_found_at_steps_from_seconds_to_days(step, count, change):
    engine = engine_with(window=48)
    series = engine.admit([("A", "value")], np.array([step])).repeat(count)
    values = smoothed(traffic(count, swing=0, noise=0.2), change)
    opened = drifts(engine.step(Samples(series, START + step * np.arange(count), values)))[0]
    assert opened.time.timestamp() * 1000 > START + step * change


def test_another_model_closes_the_incident_and_restarts_the_baseline():
    engine, values = engine_with(window=32), smoothed(traffic(14 * DAY_STEPS + 5))
    (opened,) = drifts(feed(engine, values[:-5]))
    engine.use(engine.view.model)  # the same model changes nothing
    assert not drifts(feed(engine, values[-5:-4], [len(values) - 5]))
    engine.use(trained("dlinear"))
    output = feed(engine, values[-4:], len(values) - 4 + np.arange(4))
    assert [(event.id, event.reason) for event in drifts(output)] == [(opened.id, "new_normal")]
    assert np.isnan(output.forecasts.records["drift"]).all()


def test_a_trained_model_drifts_when_the_traffic_does():
    engine = engine_with(trained("dlinear"), window=32)
    (opened,) = drifts(feed(engine, smoothed(traffic(14 * DAY_STEPS))))
    assert day_of(opened.time) > 12


def test_weights_that_cannot_wander_are_judged_more_strictly():
    def score(wanders):
        engine = engine_with(trained("dlinear"), window=32)
        update = engine._pipeline.drift.update
        engine._pipeline.drift.update = lambda *given: update(*given[:-1], wanders)
        return feed(engine, smoothed(traffic(CHANGE + 200))).forecasts.records["drift"][-1]

    assert score(wanders=False) > score(wanders=True)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 19 * DAY_STEPS - 1), min_size=1, max_size=12, unique=True))
def test_scores_and_events_survive_any_batching_and_restarts(cuts):
    values = smoothed(traffic(19 * DAY_STEPS))
    values[11 * DAY_STEPS :][:30] = 0
    whole, engine, parts = feed(engine_with(), values), engine_with(), []
    for slots in np.split(np.arange(len(values)), sorted(cuts)):
        parts.append(feed(engine, values[slots], slots))
        facts, arrays = engine.dump()
        engine = engine_with()
        engine.restore(json.loads(json.dumps(facts)), copy.deepcopy(arrays))
    scores = np.concatenate([part.forecasts.records["drift"] for part in parts])
    assert scores.tobytes() == whole.forecasts.records["drift"].tobytes()
    assert [event for part in parts for event in part.events] == whole.events
    assert {"drift", "shift", "outage"} <= {event.kind for event in whole.events}


def test_the_score_does_not_depend_on_the_units():
    small, large = (
        feed(engine_with(), k * traffic(CHANGE)).forecasts.records for k in (1e-9, 1e12)
    )
    assert math.isclose(small["drift"][-1], large["drift"][-1], abs_tol=0.02)


@pytest.mark.parametrize("kind", ["shift", "drift"])
def test_what_the_simulator_plants_is_caught(kind):
    (incident,) = [each for each in planted(24, 16) if each.kind == kind]
    frame = simulate(7, 16, seed=0).filter(station=incident.station, kpi="downlink")
    slots = (frame["time"].dt.epoch("ms").to_numpy() - START) / STEP
    events = feed(engine_with(), frame["value"].to_numpy(), slots).events
    times = [e.time.timestamp() * 1000 for e in events if (e.kind, e.state) == (kind, "open")]
    assert any(incident.start <= time < incident.until for time in times)


def changed(cause):
    values, random = traffic(14 * DAY_STEPS), np.random.default_rng(0)
    later = {
        "smoothed": np.repeat(values[CHANGE::8], 8),
        "noisier": values[CHANGE:] * random.lognormal(0, 0.4, 2 * DAY_STEPS),
        "no_daily_cycle": traffic(2 * DAY_STEPS, swing=0),
    }
    return np.r_[values[:CHANGE], later[cause]]


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("smoothed", "Forecasts have got better.* repeats a value"),
        ("noisier", "Forecasts have got worse.* interference"),
        ("no_daily_cycle", "lost its daily cycle.* as accurate as before"),
    ],
)
def test_a_drift_names_its_cause_its_effect_and_what_to_do(cause, words):
    opened = drifts(feed(engine_with(), changed(cause)))[0]
    assert opened.details["cause"] == cause
    assert re.search(words, opened.summary)


def test_the_error_ratio_is_that_of_the_plain_relative_errors():
    output = feed(engine_with(), changed("noisier"))
    opened, records = drifts(output)[0], output.forecasts.records
    errors, now = (
        np.abs(records["observed"] / records["expected"] - 1),
        int(day_of(opened.time) * DAY_STEPS),
    )
    parts = errors[now - DAY_STEPS : now].reshape(8, -1).mean(1)
    oracle = np.exp(np.log(parts).mean()) / errors[3 * DAY_STEPS : CHANGE].mean()
    assert opened.details["error_ratio"] == pytest.approx(oracle, rel=0.1)


def test_the_days_traits_are_plain_means_of_its_readings():
    values, engine = traffic(CHANGE), engine_with()
    ended = int(np.flatnonzero(np.diff((START + np.arange(CHANGE) * STEP) // (3 * HOUR)))[-1]) + 1
    output = feed(engine, values[: ended + 1])
    readings, today = output.forecasts.records["reading"][-DAY_STEPS - 1 : -1], np.zeros(7, "f4")
    traits.measure(engine.dump()[1]["drift.days"].view(np.recarray)[0], today)
    oracle = (
        np.log(readings["strength"]),
        np.log(readings["focus"]),
        readings["top_lags"][:, 0] == 0,
    )
    assert today[:3] == pytest.approx(np.mean(oracle, 1), abs=0.01)


def test_only_a_trained_model_goes_stale_and_only_if_the_samples_do_not_explain_it():
    assert verdict(np.array([0.02, 0.4, 0]), learns=False).cause == "stale_model"
    assert verdict(np.array([0.02, 0.4, 0]), learns=True).cause == "unknown"
    assert verdict(np.array([0.4, 0.45, 0]), learns=False).cause == "noisier"


def test_one_wild_time_does_not_restart_the_baseline():
    engine, values = engine_with(), traffic(CHANGE + DAY_STEPS + 60)
    slots = np.arange(len(values), dtype=float)
    slots[CHANGE] += 6 * 20
    assert np.isfinite(feed(engine, values, slots).forecasts.records["drift"][-1])
