import numpy as np
import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon.simulator import START, planted, simulate
from gafcast.models.runtime.durations import DAY


def values(frame, station, start=0, until=2**62):
    during = pl.col("time").dt.epoch("ms").is_between(start, until, "left")
    return frame.filter(during, station=station, kpi="downlink")["value"].to_numpy()


def test_a_fleet_is_sorted_complete_and_the_same_in_pieces():
    whole = simulate(4, 1, seed=1, incidents=False)
    assert dict(whole.schema) == {
        "time": pl.Datetime("ms", "UTC"),
        "station": pl.String,
        "kpi": pl.String,
        "value": pl.Float64,
    }
    assert whole.height == 4 * 2 * 480
    assert whole["time"].is_sorted()
    piece = simulate(2, 1, seed=1, incidents=False, first=2)
    assert piece.equals(whole.filter(pl.col("station") > "SIM-0002"))
    assert not whole.equals(simulate(4, 1, seed=2, incidents=False))


def test_traffic_has_a_daily_cycle_and_heavy_tailed_noise_with_memory():
    days = np.log(values(simulate(1, 28, seed=0, incidents=False), "SIM-0001")).reshape(28, 480)
    assert days[:, 240:400].mean() - days[:, 60:100].mean() > 0.7
    noise = (days - days.mean(axis=0)).ravel()
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] > 0.5
    assert np.mean(np.diff(noise) ** 4) / np.var(np.diff(noise)) ** 2 > 4


def test_one_station_in_twelve_sleeps_at_night():
    zeros = simulate(24, 2, seed=0, incidents=False).filter(value=0)
    assert set(zeros["station"]) == {"SIM-0012", "SIM-0024"}
    assert zeros["time"].dt.hour().max() < 6


def test_the_planted_incidents_are_all_that_differs_from_the_healthy_fleet():
    healthy, eventful = simulate(8, 16, seed=0, incidents=False), simulate(8, 16, seed=0)
    incidents = planted(8, 16)
    assert {i.kind for i in incidents} == {"outage", "drop", "surge", "silent", "shift", "drift"}
    touched = 0
    for kind, *place in incidents:
        before, after = values(healthy, *place), values(eventful, *place)
        touched += 2 * len(before)
        assert len(after) == (0 if kind == "silent" else len(before))
        if factor := {"drop": 0.2, "surge": 5}.get(kind):
            assert after == pytest.approx(factor * before, rel=1e-4)
    changed = healthy.join(eventful, on=healthy.columns, how="anti").height
    assert 0.99 * touched < changed <= touched


@pytest.mark.parametrize(("stations", "days"), [(1, 0.1), (1, 1), (3, 2.5), (24, 16)])
def test_incidents_fit_any_run(stations, days):
    assert all(START < i.start < i.until <= START + days * DAY for i in planted(stations, days))
    assert simulate(stations, days, seed=0)["value"].min() == 0


def test_an_unknown_kpi_is_named():
    with pytest.raises(InputError, match="no KPI 'volume'"):
        simulate(1, 1, seed=0, kpis=["volume"])


def test_offices_empty_at_weekends_and_rates_and_counters_keep_their_ranges():
    kpis = ["users", "setup_success", "drop_rate", "downlink", "downlink_total"]
    fleet = simulate(1, 7, seed=0, incidents=False, kpis=kpis, first=8)
    users, success, drops, downlink, total = (
        fleet.filter(kpi=kpi)["value"].to_numpy() for kpi in kpis
    )
    noons = users.reshape(7, 480)[:, 200:280].mean(1)
    assert noons[5:].max() < noons[:5].min() / 4
    assert 99 < success.mean() < success.max() <= 100
    assert 0 <= drops.min() < drops.mean() < 1
    assert np.mean(np.diff(total) == downlink[1:]) > 0.999
