"""The network stage, from samples."""

import json
import re

import numpy as np
import pytest

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.backlog import Backlog
from gafcast.analyzer.problems.clocks import Clocks
from gafcast.analyzer.problems.digest import Digest, IncidentEvent
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.network import NetworkStage
from tests.network_rig import digests_of, through_network
from tests.streams import DAY_STEPS, START, STEP, traffic

STATIONS = [f"C{n}" for n in range(24)]
KEYS = [(station, kpi) for station in STATIONS for kpi in ("downlink", "users")]
INVENTORY = {
    station: {"area": f"A{n // 8}", "site": f"S{n // 2}"} for n, station in enumerate(STATIONS)
}
FAULT = 3 * DAY_STEPS
QUIET = {"inventory": INVENTORY, "warnings_per_week": 0.01}


@pytest.fixture(scope="module")
def healthy():
    return np.array([traffic(FAULT + 90, seed, noise=0.15) for seed in range(len(KEYS))]).T


@pytest.fixture
def values(healthy):
    return healthy.copy()


@pytest.fixture
def eventful(values):
    values[FAULT : FAULT + 30, :4] = 0
    values[FAULT + 5 : FAULT + 50, 16:32] *= 0.75
    values[FAULT + 20 : FAULT + 60, 40] *= 0.15
    values[FAULT + 40 : FAULT + 60, 44:] = np.nan
    return values


def test_problems_depend_neither_on_batches_nor_on_partitions(eventful):
    whole = through_network(KEYS, eventful, inventory=INVENTORY)
    assert {"site": "S0"} in [problem.scope for problem in whole.opened("critical")]
    for partitions, batch in ((1, 997), (4, 2311), (30, 20_000)):
        assert through_network(KEYS, eventful, partitions, batch, INVENTORY) == whole


def test_a_snapshot_or_a_repeat_of_any_digest_changes_nothing(eventful):
    digests, _ = digests_of(KEYS, eventful, 2, 700, INVENTORY)
    plain, restarted = NetworkStage(STEP, INVENTORY), NetworkStage(STEP, INVENTORY)
    for at, digest in enumerate(digests):
        expected = plain.take(digest)
        if at > len(digests) - 30:
            facts, arrays = restarted.dump()
            restarted = NetworkStage(STEP, INVENTORY)
            restarted.restore(json.loads(json.dumps(facts)), arrays)
        assert restarted.take(digest) == expected
        assert restarted.take(digest) == ([], [])


@pytest.mark.parametrize(("struck", "scope"), [(slice(16, 32), {"area": "A1"}), (slice(None), {})])
def test_a_loss_that_no_cell_shows_is_found_by_pooling(values, struck, scope):
    values[FAULT : FAULT + 30, struck] *= 0.75
    told = through_network(KEYS, values, **QUIET)
    assert not [event for event in told.events if event.kind == "drop"]
    opened, *_, closed = told.problems
    assert (opened.scope, closed.id, closed.reason) == (scope, opened.id, "recovered")
    assert len(told.opened()) == 1
    assert opened.time.timestamp() * 1000 < START + (FAULT + 6) * STEP
    lost = re.search(r"Taken together they have lost (\d+)%", opened.summary)
    assert 17 <= int(lost[1]) <= 33


@pytest.mark.parametrize(("kpi", "scopes"), [("calls", [{"area": "A0"}]), ("dropped_calls", [])])
def test_a_loss_of_small_counts_is_found_by_their_sum_unless_they_are_faults(kpi, scopes):
    keys = [(f"C{n}", kpi) for n in range(300)]
    means = np.full((FAULT + 10, 300), 2.0)
    means[FAULT:, :100] *= 0.6
    inventory = {station: {"area": f"A{n // 100}"} for n, (station, _) in enumerate(keys)}
    counts = np.random.default_rng(0).poisson(means).astype(float)
    told = through_network(keys, counts, inventory=inventory, warnings_per_week=0.01)
    assert [p.scope for p in told.opened() if "station" not in p.scope] == scopes


def test_one_cell_out_or_an_area_under_maintenance_is_no_pooled_loss(values):
    values[FAULT:, :2] = values[FAULT:, 16:32] = 0
    windows = [MaintenanceWindow(s, START + FAULT * STEP, 2**50) for s in STATIONS[8:16]]
    told = through_network(KEYS, values, windows=windows, **QUIET)
    assert [problem.scope for problem in told.opened()] == [{"station": "C0"}]


def test_a_sleeping_cell_pages_after_an_hour(values):
    values[FAULT:, 0] *= 0.15
    problems = through_network(KEYS, values, inventory=INVENTORY).problems
    page = next(problem for problem in problems if problem.severity == "critical")
    assert page.summary.startswith("Sleeping cell at C0")
    assert page.summary.endswith("Still normal: users.")
    assert 19 <= (page.time.timestamp() * 1000 - START) / STEP - FAULT <= 21


@pytest.mark.parametrize("stopped", [12, 22])
def test_a_collector_that_stops_is_one_page_in_minutes_however_large_its_share(values, stopped):
    values = values[:120]
    values[60:100, : 2 * stopped] = np.nan
    whole = through_network(KEYS, values, warnings_per_week=0.01)
    (problem,) = whole.opened()
    assert (problem.kinds, problem.stations, problem.state) == (["silent"], stopped, "close")
    assert whole.problems[0].severity == "critical"
    assert whole.problems[0].time.timestamp() * 1000 == START + 64 * STEP
    assert through_network(KEYS, values, 1, 31, warnings_per_week=0.01) == whole
    for partitions in (2, 5):
        spread = through_network(KEYS, values, partitions, warnings_per_week=0.01)
        assert spread.problems == whole.problems


def test_a_whole_feed_that_pauses_raises_nothing(values):
    values[60:100] = np.nan
    assert not through_network(KEYS, values[:120], 3, warnings_per_week=0.01).problems


def test_a_first_start_tells_only_what_outlasts_its_history(values):
    values[FAULT - 100 : FAULT - 80, :2] = values[FAULT:, 46:] = 0
    digests, _ = digests_of(KEYS, values, 1, 5000, **QUIET)
    stage, told = NetworkStage(STEP, INVENTORY), []
    for digest in digests:
        digest.learning = not digest.idle
        told += [update.problem for update in stage.take(digest).problems]
    assert [(p.state, p.scope) for p in told] == [("open", {"station": "C23"})]


def test_a_series_that_has_long_stopped_is_forgotten(values):
    values[60:, 46:] = np.nan
    values[FAULT:, 44:46] = 0
    stage, told = NetworkStage(STEP, INVENTORY, evict_after=0), []
    for digest in digests_of(KEYS, values, 1, 5000, **QUIET)[0]:
        told += [update.problem for update in stage.take(digest).problems]
    assert "C23" not in stage.dump()[0]["series"]["stations"]
    assert (told[-1].scope, told[-1].severity) == ({"station": "C22"}, "critical")


def hear(clocks, partition, complete, sent, idle=False, series=10):
    clocks.hear(
        Digest(
            partition=partition,
            partitions=2,
            complete=complete,
            sent=sent,
            idle=idle,
            series=series,
        )
    )
    return clocks.complete


def test_a_lagging_partition_is_waited_for_long_and_an_idle_one_briefly():
    clocks = Clocks()
    assert hear(clocks, 0, 900, 1000) == 0
    assert hear(clocks, 1, 100, 2000) == 100
    assert hear(clocks, 0, 900, 999 + tuning.LAG_WAIT, idle=True) == 100
    assert hear(clocks, 0, 950, 1000 + tuning.LAG_WAIT) == 900
    assert hear(clocks, 1, 100, 999 + tuning.LAG_WAIT + tuning.IDLE_WAIT, idle=True) == 900
    assert hear(clocks, 1, 100, 1000 + tuning.LAG_WAIT + tuning.IDLE_WAIT, idle=True) == 950


def test_a_small_partition_with_a_fast_clock_does_not_lead():
    clocks = Clocks()
    hear(clocks, 0, 100, 1000, series=50)
    hear(clocks, 1, 900, 1000, series=1)
    assert hear(clocks, 0, 100, 10 * tuning.LAG_WAIT, idle=True, series=50) == 100


@pytest.mark.parametrize(("clocks", "due"), [([10], 6), ([10, 0], 15)])
def test_a_fast_clock_does_not_delay_its_stations_page_until_it_is_put_right(clocks, due):
    def event(kind, state, slot):
        time = START + slot * STEP
        return IncidentEvent(kind, "C0", "downlink", kind, state, None, "critical", time, time)

    backlog, first = Backlog(STEP), START // STEP
    for ahead in clocks:
        told = [event("clock", state, ahead) for state in ("open", "close")]
        backlog.add_events(told, START, first - 1, 0)
    backlog.add_events([event("outage", "open", 15)], START + 5 * STEP, first - 1, 0)
    _, events = backlog.take(first + due, first)
    assert [event.kind for event in events[first + due]] == ["outage"]


def test_the_stage_learns_from_a_partition_what_a_lost_snapshot_hid_from_it():
    stage = NetworkStage(STEP, {})

    def restated(slot, *stations):
        digest = Digest(clock=START + slot * STEP, complete=START + (slot + 3) * STEP, series=9)
        digest.numbers, digest.stations, digest.kpis = [0, 1], ["A", "B"], ["users"] * 2
        digest.active = [
            IncidentEvent(name, name, "users", "outage", "open", None, "critical", time, time)
            for name, time in stations
        ]
        return [(p.scope["station"], p.state) for p, _ in stage.take(digest).problems]

    assert restated(10, ("A", START)) == [("A", "open")]
    assert restated(110, ("A", START)) == []
    assert restated(210, ("B", START + 150 * STEP)) == [("B", "open"), ("A", "close")]
