import numpy as np
import pytest

from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

AT = 6 * DAY_STEPS


def spikes(values, **options):
    events = feed(engine_with(**options), values).events
    return [e for e in events if e.kind == "spike" and e.state == "open"]


def scores(values):
    return feed(engine_with(), values).forecasts.frame()["score"].to_numpy()


def test_the_score_is_near_a_plain_error_over_its_99th_percentile():
    values = traffic(12 * DAY_STEPS, swing=0)
    records = feed(engine_with(), values).forecasts.records[AT:]
    errors = np.abs(records["observed"] - records["expected"])
    oracle = errors / np.quantile(errors, 0.99)
    assert np.corrcoef(records["score"], oracle)[0, 1] > 0.8
    assert records["score"][oracle > 1] == pytest.approx(oracle[oracle > 1], rel=0.3)
    assert 0.002 < np.mean(records["score"] > 1) < 0.02


def test_every_sample_has_a_score_and_an_outage_is_never_normal():
    values = traffic(AT + 400)
    values[AT : AT + 200], values[AT + 300] = 0, 1e29
    found = scores(values)
    assert np.isfinite(found).all()
    assert found.min() >= 0
    assert found[AT + 1 : AT + 200].min() >= 2


@pytest.mark.parametrize(("factor", "direction"), [(4, "up"), (0, "down")])
def test_one_far_sample_is_one_spike_that_opens_and_closes_at_once(factor, direction):
    values = traffic(AT + 100, noise=0.04)
    values[AT] *= factor
    opened, closed = (e for e in feed(engine_with(), values).events if e.kind != "shift")
    assert (opened.kind, opened.severity, opened.direction) == ("spike", "info", direction)
    assert (opened.since.timestamp() * 1000, opened.observed) == (START + AT * STEP, values[AT])
    assert (closed.id, closed.reason, closed.time) == (opened.id, "recovered", opened.time)


def test_neither_the_start_of_an_incident_nor_its_end_is_a_spike():
    values = traffic(AT + 400, noise=0.04)
    values[AT : AT + 40] *= 4
    values[AT + 200 : AT + 240] = 0
    assert [e for e in spikes(values) if e.since.timestamp() * 1000 > START + (AT - 5) * STEP] == []


def test_a_harmless_spike_is_not_told_and_a_daily_one_only_twice():
    values = traffic(12 * DAY_STEPS, noise=0.04)
    values[3 * DAY_STEPS :: DAY_STEPS] *= 4
    assert (len(spikes(values)), spikes(values, bad="low")) == (2, [])


def test_a_steady_count_that_moves_by_one_is_within_the_edge():
    values = np.repeat([40.0, 41, 40], [AT, 1, 50])
    assert scores(values).max() < 1
    assert feed(engine_with(), values).events == []


def test_a_change_of_unit_does_not_blunt_the_score():
    values = traffic(AT + DAY_STEPS, noise=0.04)
    values[AT:] *= 1e-6
    values[AT + 400] *= 4
    assert scores(values)[AT + 400] > 3
