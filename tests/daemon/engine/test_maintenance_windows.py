"""Maintenance through the whole engine, where the detectors and the book of incidents meet."""

import copy
import json
import re

import msgspec
import numpy as np
import pytest

from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.engine.samples import Samples
from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

FIRST, UNTIL = 4 * DAY_STEPS, 4 * DAY_STEPS + 40
NIGHTS = [(FIRST + day * DAY_STEPS, UNTIL + day * DAY_STEPS) for day in range(2)]


def muted_engine(spans):
    engine = engine_with(window=16)
    engine.mute(
        [
            MaintenanceWindow("A", START + first * STEP, START + until * STEP)
            for first, until in spans
        ]
    )
    return engine


def events_of(values, spans, cuts=()):
    """The engine is restarted at every cut."""
    engine, events = muted_engine(spans), []
    for slots in np.split(np.arange(len(values)), cuts):
        events += feed(engine, values[slots], slots).events
        facts, arrays = engine.dump()
        engine = muted_engine(spans)
        engine.restore(json.loads(json.dumps(facts)), copy.deepcopy(arrays))
    return [event for event in events if event.kind in ("outage", "drop", "surge")]


def story(events):
    return [((e.time.timestamp() * 1000 - START) // STEP, e.reason or e.state) for e in events]


def failed(factor, *spans):
    values = traffic(8 * DAY_STEPS, noise=0.03)
    for first, until in spans:
        values[first:until] *= factor
    return values


@pytest.mark.parametrize("cuts", [(), range(UNTIL - 2, UNTIL + 6)])
@pytest.mark.parametrize("factor", [0, 0.3])
class TestTheEndOfAWindow:
    def test_a_healthy_sample_opens_nothing(self, factor, cuts):
        assert events_of(failed(factor, (FIRST + 2, UNTIL)), NIGHTS, cuts) == []

    def test_a_bad_sample_opens_the_incident(self, factor, cuts):
        events = events_of(failed(factor, (FIRST + 2, UNTIL + 10)), NIGHTS, cuts)
        assert [entry for _, entry in story(events)] == ["open", "recovered"]
        assert story(events)[0] == (UNTIL, "open")

    def test_one_healthy_sample_only_delays_it(self, factor, cuts):
        values = failed(factor, (FIRST + 2, UNTIL), (UNTIL + 1, UNTIL + 10))
        assert story(events_of(values, NIGHTS, cuts))[0] == (UNTIL + 1, "open")


def test_an_outage_at_the_hour_of_two_maintenance_nights_pages():
    unplanned = FIRST + 3 * DAY_STEPS, UNTIL + 3 * DAY_STEPS
    values = failed(0, *NIGHTS, unplanned)
    events = events_of(values, NIGHTS)
    assert (story(events)[0], events[0].severity) == ((unplanned[0] + 1, "open"), "critical")
    assert events_of(values, NIGHTS, range(FIRST - 50, len(values), 37)) == events


def test_a_series_does_not_inherit_the_windows_of_the_one_whose_number_it_takes():
    engine = muted_engine([(0, 9 * DAY_STEPS)])
    feed(engine, [1, 2])
    engine.retire(np.array([0]), "evicted")
    sleeps = [(FIRST + day * DAY_STEPS, UNTIL + day * DAY_STEPS) for day in range(4)]
    events = feed(engine, failed(0, *sleeps), station="B").events
    assert engine.view.numbers == {("B", "value"): 0}
    assert sum((event.kind, event.state) == ("outage", "open") for event in events) == 2


def test_a_silence_that_ends_with_its_window_opens_nothing():
    engine, events = muted_engine([(100, 140)]), []
    series = engine.admit([(station, "value") for station in "BCDEA"])
    for slot in range(150):
        for number in series[: 4 if 100 <= slot < 140 else 5]:
            sample = np.array([number]), np.array([START + slot * STEP]), np.ones(1)
            events += engine.step(Samples(*sample)).events
        assert engine._silence.silent(series)[4] or not 135 <= slot < 140
    assert events == []


def test_an_event_is_the_same_bytes_after_a_restart():
    engine, restored = engine_with(), engine_with()
    values = failed(0.4, (FIRST, UNTIL))
    values[FIRST + 15 :] *= 0.3
    feed(engine, values[:UNTIL])
    restored._incidents.restore(json.loads(json.dumps(engine._incidents.dump())))
    before, after = (msgspec.json.encode(each.view.incidents()) for each in (engine, restored))
    assert re.search(rb'"steps_to_follow":\d+,', before)
    assert before == after
