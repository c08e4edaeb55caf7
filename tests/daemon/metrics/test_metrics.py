import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics import selection
from gafcast.daemon.metrics import snapshot as board
from gafcast.models.registry import open_model
from tests.daemon.metrics.rig import WINDOW, Rig, Scrape, monitor_with
from tests.networks import trained
from tests.streams import START, STEP, traffic

FLEET = list("ABCDEF")


@pytest.fixture
def monitor():
    return monitor_with()


@pytest.fixture
def rig(monitor):
    return Rig(monitor)


def test_gauges_are_the_newest_forecast_and_the_one_before_it(monitor, rig):
    before, newest = rig.run(["A"], 150).forecasts.frame().tail(2).to_dicts()
    scrape = Scrape(monitor)
    wanted = {
        "observed": newest["observed"],
        "forecast": newest["forecast"],
        "forecast_lower": newest["lower"],
        "forecast_upper": newest["upper"],
        "expected": before["forecast"],
        "expected_lower": before["lower"],
        "expected_upper": before["upper"],
        "correlation_strength": pytest.approx(newest["strength"]),
        "correlation_shift": pytest.approx(newest["shift"]),
        "focus": pytest.approx(newest["focus"]),
    }
    assert {name: scrape.value(name, station="A", kpi="down") for name in wanted} == wanted
    assert scrape.value("last_sample_timestamp_seconds", partition="0") * 1000 == START + 149 * STEP


def test_accuracy_is_the_forecasts_own_and_the_fleets_is_their_mean(monitor, rig):
    frame = rig.run(["A", "B"], 200).forecasts.frame()
    scrape, ratios = Scrape(monitor), []
    for (station,), own in frame.group_by("station"):
        actual, made = own["observed"][1:], own[:-1]
        ratios.append((actual - made["forecast"]).abs().sum() / actual_moves(own))
        covered = ((made["lower"] <= actual) & (actual <= made["upper"])).mean()
        assert scrape.value("relative_error", station=station) == pytest.approx(ratios[-1])
        assert scrape.value("coverage_ratio", station=station) == pytest.approx(covered)
    assert scrape.value("fleet_relative_error") == pytest.approx(np.sqrt(np.prod(ratios)))
    assert scrape.value("fleet_observed") == pytest.approx(frame["observed"].tail(2).sum())


def actual_moves(forecasts):
    return forecasts["observed"].diff().abs().sum()


def test_values_that_do_not_exist_yet_are_absent(monitor, rig):
    assert not Scrape(monitor).all("last_sample_timestamp_seconds")
    rig.send({"A": 5})
    scrape = Scrape(monitor)
    assert scrape.value("forecast") == 5
    for name in ("expected", "correlation_strength", "correlation_drift", "relative_error"):
        assert not scrape.all(name)
    assert not scrape.all("fleet_expected") + scrape.all("explained_ratio")


def test_a_flat_series_has_no_correlation_and_no_part_in_the_fleets_accuracy(monitor, rig):
    rig.send({"A": np.full(150, 7.0)})
    scrape = Scrape(monitor)
    assert scrape.value("observed") == 7
    assert not scrape.all("correlation_strength") + scrape.all("fleet_relative_error")
    assert all(np.isfinite(sample.value) for sample in scrape.samples)


@pytest.mark.parametrize("muted", [False, True])
def test_a_silent_series_loses_its_gauges_until_it_is_back(monitor, rig, muted):
    if muted:
        rig.engine.mute([MaintenanceWindow("A", START, START + 1000 * STEP, None)])
    rig.run(FLEET, 40)
    rig.run(FLEET[1:], 20)
    scrape = Scrape(monitor)
    assert scrape.stations() == scrape.stations("forecast") == set(FLEET[1:])
    assert scrape.value("series", status="silent") == 1
    assert scrape.value("event_active", station="A", kind="silent") == (None if muted else 1)
    rig.run(FLEET, 1)
    assert Scrape(monitor).stations() == set(FLEET)


def test_a_series_that_sends_only_nulls_shows_no_old_value(monitor, rig):
    rig.run(["A", "B"], 5)
    rig.send({"A": np.nan, "B": 900})
    assert Scrape(monitor).stations() == {"B"}


@pytest.mark.parametrize(("live", "left"), [(True, set()), (False, {"A"})])
def test_a_live_feed_gone_quiet_shows_no_old_values_but_a_replay_does(
    monitor, rig, monkeypatch, live, left
):
    if live:
        monitor.status.beat()
    rig.run(["A"], 10)
    now = time.monotonic()
    monkeypatch.setattr(board, "time", SimpleNamespace(monotonic=lambda: now + 600))
    assert Scrape(monitor).stations() == {"A"}
    monkeypatch.setattr(board, "time", SimpleNamespace(monotonic=lambda: now + 1200))
    scrape = Scrape(monitor)
    assert scrape.stations() == left
    assert scrape.all("last_sample_timestamp_seconds")


def test_a_clock_in_the_future_does_not_become_the_newest_sample(monitor, rig):
    rig.run(["A"], 3)
    rig.send({"B": 1}, slot=20_000_000)
    assert Scrape(monitor).value("last_sample_timestamp_seconds") * 1000 == START + 2 * STEP


def test_every_value_is_counted_once_as_accepted_or_rejected(monitor):
    rig = Rig(monitor, max_series=1)
    rig.send({"A": [1, np.nan, 3, np.inf]})
    rig.send({"A": [2, 3]}, slot=1)
    rig.send({"A": 4, "B": 1}, slot=2)
    monitor.status.reject("not_json", 2)
    scrape = Scrape(monitor)
    rejected = {s.labels["reason"]: s.value for s in scrape.all("rejected_total") if s.value}
    assert scrape.value("samples_total") == 3
    assert rejected == {"not_json": 2} | dict.fromkeys(
        ["missing", "out_of_range", "duplicate", "conflict", "too_many_series"], 1
    )


def test_the_share_explained_follows_explain_every(monitor):
    Rig(monitor, explain_every=4).run(FLEET, WINDOW + 199)
    scrape = Scrape(monitor)
    assert scrape.value("explained_ratio") == pytest.approx(0.25, abs=0.02)
    assert scrape.value("forecasts_total", status="ready") == 200 * len(FLEET)


def test_an_incident_is_active_with_its_id_until_it_closes(monitor, rig):
    events = rig.run(["A"], 200).events + rig.run(["A"], 6, dark="A").events
    scrape, outage = Scrape(monitor), events[-1]
    labels = {"station": "A", "kpi": "down", "kind": "outage", "severity": "critical"}
    assert [sample.labels for sample in scrape.all("event_active", kind="outage")] == [labels]
    since = scrape.value("event_since_timestamp_seconds", id=outage.id, page="http://page")
    assert since == outage.since.timestamp()
    assert scrape.value("stations_affected") == 1

    events += rig.run(["A"], 30).events
    scrape = Scrape(monitor)
    assert not scrape.all("event_active", kind="outage") + scrape.all("incidents", kind="outage")
    assert sum(sample.value for sample in scrape.all("events_total")) == len(events)


def test_a_warning_does_not_count_towards_a_wide_failure(monitor, rig):
    rig.run(["A"], 200)
    rig.send({"A": 2 * traffic(6, 0, swing=0)})
    scrape = Scrape(monitor)
    assert scrape.value("incidents", kind="surge", severity="warning") == 1
    assert scrape.value("stations_affected") == 0


def test_a_restored_shard_is_exported_at_once_and_a_detached_one_is_gone(monitor):
    rig = Rig()
    rig.run(["A", "B"], 200)
    rig.run(["A", "B"], 6, dark="A")
    monitor.attach(rig.shard)
    monitor.status.lag(0, 12)
    scrape = Scrape(monitor)
    assert scrape.stations() == {"A", "B"}
    assert scrape.value("event_active", station="A", kind="outage") == 1
    assert scrape.value("samples_total") == 0

    monitor.detach(rig.shard)
    scrape = Scrape(monitor)
    for name in ("observed", "event_active", "consumer_lag_records", "station_info"):
        assert not scrape.all(name)


def test_a_retired_series_leaves_nothing_to_the_one_that_takes_its_number(monitor, rig):
    rig.run(["A"], 200)
    rig.run(["A"], 6, dark="A")
    rig.retire("A")
    assert not [s for s in Scrape(monitor).samples if "station" in s.labels]
    rig.send({"B": 3})
    scrape = Scrape(monitor)
    assert scrape.value("observed", station="B") == 3
    assert not scrape.all("relative_error")


def test_a_series_in_two_partitions_is_exported_once_from_the_newer(monitor):
    Rig(monitor, partition=1).send({"A": [1, 2, 3], "B": [1, 1, 1]})
    Rig(monitor, partition=0).send({"A": [7, 8]})
    scrape = Scrape(monitor)
    assert scrape.value("observed", station="A") == 3
    assert scrape.value("fleet_series") == 2


def test_past_the_cap_the_watched_and_troubled_are_exported_and_totals_cover_all():
    monitor = monitor_with(metrics_cap=4, watch=["F", "VIP (*)"])
    rig, fleet = Rig(monitor, warnings_per_week=0.01), [*FLEET, "VIP (1)", "VIP 2"]
    rig.run(fleet, 200)
    rig.run(fleet, 6, dark="B")
    scrape = Scrape(monitor)
    assert scrape.stations() == scrape.stations("station_info") == {"B", "F", "VIP (1)"}
    assert (scrape.value("series_left_out"), scrape.value("fleet_series")) == (5, 8)

    rig.run(fleet, 12)
    scrape = Scrape(monitor)
    assert not scrape.all("event_active", kind="outage")
    assert "B" in scrape.stations(), "its recovery should be seen"
    rig.run(fleet, 60)
    assert "B" not in Scrape(monitor).stations()


def test_a_storm_of_incidents_is_capped_too_and_counted_in_full(monkeypatch):
    monkeypatch.setattr(selection, "FEWEST_INCIDENTS", 3)
    monitor = monitor_with(metrics_cap=2)
    rig = Rig(monitor, warnings_per_week=0.01)
    rig.run(FLEET, 200)
    rig.run(FLEET, 6, dark=FLEET)
    scrape = Scrape(monitor)
    assert len(scrape.stations()) == 2
    assert len(scrape.all("event_active", kind="outage")) == 3
    total = sum(sample.value for sample in scrape.all("incidents"))
    assert scrape.value("incidents", kind="outage") == 6
    assert scrape.value("incidents_left_out") == total - 3


def test_a_flood_of_kpis_does_not_flood_the_fleets_metrics(monitor, rig, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_KPIS", 2)
    for kpi in "xyz":
        rig.send({"A": 1}, 0, kpi)
    rig.send({"A": 1, "B": 1}, 0, "real")
    assert {s.labels["kpi"] for s in Scrape(monitor).all("fleet_series")} == {"real", "x"}


def test_the_inventory_labels_stations_and_one_that_it_lacks_still_has_a_line():
    monitor = monitor_with({"A": {"site": 'The "Mill"'}, "B": {"region": "n"}, "Z": {"site": "z"}})
    Rig(monitor).run("ABC", 1)
    assert [sample.labels for sample in Scrape(monitor).all("station_info")] == [
        {"station": "A", "site": 'The "Mill"'},
        {"station": "B", "region": "n"},
        {"station": "C"},
    ]


@given(st.text(min_size=1))
@example('a\\"\n} 1\ngafcast_ready{x="\\n')
def test_any_name_comes_back_as_it_was_sent(name):
    monitor = monitor_with()
    Rig(monitor).send({name: 1}, kpi=name)
    assert Scrape(monitor).all("observed")[0].labels == {"station": name, "kpi": name}


def test_scrapes_while_series_come_and_go_never_mix_them_up(monitor, rig):
    stop = threading.Event()

    def churn():
        number = 0
        while not stop.is_set():
            number += 1
            rig.send({str(number): number})
            if number > 5:
                rig.retire(str(number - 5))

    thread, seen = threading.Thread(target=churn), set()
    thread.start()
    try:
        while len(seen) < 25 and thread.is_alive():
            for sample in Scrape(monitor).all("observed"):
                assert sample.value == int(sample.labels["station"])
                seen.add(sample.value)
    finally:
        stop.set()
        thread.join()
    assert len(seen) >= 25


def test_a_shadow_has_its_error_against_the_served_models_and_a_verdict():
    rig = Rig(monitor := monitor_with(), shadow="online")
    rig.engine.use(trained("dlinear", window=WINDOW, epochs=1, learning_rate=0.5))
    rig.engine.use_shadow(open_model("online"))
    rig.run("AB", 400)
    scrape, compared = Scrape(monitor), rig.engine.view.compared()[:2]
    ratios = compared["error"] / compared["served_error"]
    assert scrape.value("shadow_relative_error", station="B") == pytest.approx(ratios[1])
    assert scrape.value("fleet_shadow_relative_error") == pytest.approx(np.sqrt(ratios.prod()))
    assert scrape.value("shadow_info", model="online", outcome="better") == 1


def test_lead_times_and_the_chance_of_a_limit_are_those_of_the_latest_forecast():
    rig = Rig(monitor := monitor_with(), ahead="1h,24h", limit="down>1100")
    last = rig.run("AB", 200).forecasts.frame().row(-1, named=True)
    rig.send({"B": 5}, kpi="users")
    scrape, labels = Scrape(monitor), {"station": "B", "kpi": "down"}
    for lead, figures in last["ahead"].items():
        names = "ahead", "ahead_lower", "ahead_upper"
        assert [scrape.value(name, ahead=lead, **labels) for name in names] == [*figures.values()]
    assert 0 < scrape.value("limit_chance_ratio", **labels) == last["chance"] < 1
    assert scrape.value("limit_chance_ratio", kpi="users") is None
