import json
import sys

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from gafcast.analyzer.detect.drift import REVIEW
from gafcast.analyzer.detect.drift.fleet import FleetDrift
from gafcast.analyzer.detect.drift.traits import COUNT, FOCUS, RHYTHM
from gafcast.analyzer.problems.digest import Digest
from gafcast.daemon.engine.incidents import Incidents
from gafcast.daemon.network import Digester, NetworkStage
from gafcast.models.runtime.durations import DAY, HOUR
from tests.network_rig import through_network
from tests.streams import DAY_STEPS, STEP, engine_with, traffic

PART = 3 * HOUR
KEYS = [(f"S{number}", kpi) for kpi in ("down", "users") for number in range(30)]


def watch(fleet, days, departure, moving=30, first=0, trait=FOCUS):
    """`departure(day)` is that of the trait, in the first `moving` series of `down`."""
    notices = []
    for part in range(8 * first, 8 * days):
        reviews = np.zeros(len(KEYS), REVIEW)
        reviews["series"], reviews["time"], reviews["span"] = range(60), (part + 1) * PART, PART
        reviews["departures"] = np.random.default_rng(part).normal(size=(60, COUNT))
        reviews["departures"][:moving, trait] += departure(part / 8)
        reviews["usual"][:, FOCUS], reviews["today"][:, FOCUS] = np.log(9), np.log(2)
        fleet.add(reviews, KEYS)
        notices += fleet.update((part + 1) * PART)
    return notices


def from_day_ten(day):
    return -2.0 * (day >= 10)


def test_a_change_too_small_for_one_series_opens_for_its_kpi_alone():
    ((kpi, notice),) = watch(FleetDrift(), 12, from_day_ten)
    assert (kpi, notice.state, notice.details["trait"]) == ("down", "open", "focus")
    assert notice.remarks[-1].endswith("the forecast now rests on 2 samples, down from 9")
    assert 9.5 * DAY <= notice.since <= 10 * DAY < notice.time


@pytest.mark.parametrize(("until", "reason"), [(12, "recovered"), (99, "new_normal")])
def test_it_closes_once(until, reason):
    notices = watch(FleetDrift(), 30, lambda day: -2.0 * (10 <= day < until))
    assert [notice.reason for _, notice in notices] == [None, reason]


def test_a_steady_fleet_never_needs_river(monkeypatch):
    monkeypatch.setitem(sys.modules, "river.drift", None)
    assert not watch(FleetDrift(), 40, lambda day: 0)


def test_a_few_series_however_far_out_are_not_the_fleet():
    assert not watch(FleetDrift(), 20, lambda day: 50.0 * (day >= 10), moving=3)


def test_shared_weekends_are_no_drift():
    assert not watch(FleetDrift(), 40, lambda day: 2.2 * (day % 7 >= 5))


def test_shared_weekends_are_no_drift_after_days_without_reviews():
    fleet, weekends = FleetDrift(), lambda day: 2.2 * (day % 7 >= 5)
    assert not watch(fleet, 15, weekends) + watch(fleet, 40, weekends, first=18)


def test_a_fleet_that_keeps_closer_to_its_daily_cycle_is_no_drift():
    assert watch(FleetDrift(), 12, from_day_ten, trait=RHYTHM)
    assert not watch(FleetDrift(), 12, lambda day: -from_day_ten(day), trait=RHYTHM)


def test_a_restored_fleet_goes_on_as_the_original_does():
    original, restored = FleetDrift(), FleetDrift()
    watch(original, 10, from_day_ten)
    restored.restore(json.loads(json.dumps(original.dump())))
    first, second = (watch(fleet, 16, from_day_ten, first=10) for fleet in (original, restored))
    assert first == second != []


def test_it_closes_when_no_series_is_reviewed_any_more():
    fleet = FleetDrift()
    watch(fleet, 12, from_day_ten)
    assert [notice.reason for _, notice in fleet.update(20 * DAY)] == ["new_normal"]


def test_another_model_closes_it():
    fleet = FleetDrift()
    watch(fleet, 12, from_day_ten)
    fleet.restart()
    assert [notice.state for _, notice in fleet.update(12 * DAY)] == ["close"]


def test_the_network_tells_it_though_no_partition_has_enough_series():
    count = 14 * DAY_STEPS
    values = np.array([traffic(count, seed) for seed in range(20)]).T
    values[12 * DAY_STEPS :] = np.array(
        [values[12 * DAY_STEPS - k : count - k] for k in range(8)]
    ).mean(0)
    whole, spread = (through_network(KEYS[:20], values, n, 2000, window=60) for n in (1, 3))
    (opened,) = [event for event in spread.events if event.station == "*"]
    assert opened.summary.startswith("Correlation drift across the fleet (down)")
    assert opened.details["scope"] == "fleet"
    assert [problem.scope for problem in spread.problems if opened.id in problem.incidents][
        -1
    ] == {}
    assert spread == whole


def test_after_an_upgrade_one_partitions_drift_goes_on_and_the_others_close():
    """In format 1, each partition had judged the fleet and had an incident of its own."""
    stage, ids, told = NetworkStage(STEP, {}), [], []
    for partition in range(2):
        engine, fleet, book = engine_with(), FleetDrift(), Incidents()
        ((kpi, notice),) = watch(fleet, 12, from_day_ten)
        ids.append(book.record(replace(notice, time=notice.time + partition), ("*", kpi), None).id)
        facts, arrays = engine.dump()
        engine.restore(facts | {"fleet": fleet.dump(), "incidents": book.dump()}, arrays)
        digest = Digest(partition=partition, clock=12 * DAY, complete=12 * DAY - 1, series=1)
        Digester(engine, STEP).restate(digest)
        told += stage.take(
            msgspec.msgpack.decode(msgspec.msgpack.encode(digest), type=Digest)
        ).events
        assert not engine.view.incidents()
    assert [update.problem.incidents for update in stage.active()] == [ids[:1]]
    for partition in range(2):
        told += stage.take(Digest(partition=partition, complete=20 * DAY, series=1)).events
    assert [(event.id, event.reason) for event in told] == [
        (ids[1], "moved"),
        (ids[0], "new_normal"),
    ]
    assert not stage.active()
