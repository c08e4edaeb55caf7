import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gafcast import InputError
from gafcast.analyzer import correlate
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.web.page import Page, feed_clock, history
from gafcast.daemon.web.timeline import Timeline, entries_of
from tests.daemon.web.rig import MARKUP, WINDOW, Stream, address, listener, problem_of, with_outage
from tests.streams import START, STEP, engine_with, traffic


def series(client, station, **more):
    return client.get("api/series", params={"station": station, **more}).json()


def stations(client, **query):
    return [row["station"] for row in client.get("api/fleet", params=query).json()["rows"]]


def restored(engine):
    copy = engine_with(window=WINDOW)
    facts, arrays = engine.dump()
    copy.restore(facts, {name: array.copy() for name, array in arrays.items()})
    return copy


def test_before_any_sample_every_list_is_empty(site):
    page, client = site()
    for _ in ("no shard", "an empty shard"):
        assert client.get("api/status").json()["series"] == 0
        assert client.get("api/fleet?q=a").json()["rows"] == []
        assert client.get("api/events").json()["rows"] == []
        assert client.get("api/series?station=A").status_code == 404
        Stream(page)


def test_the_fleet_is_worst_first_and_searched_by_words_and_labels(site):
    page, client = site(inventory={"B.1": {"site": "Harbour"}})
    Stream(page).send({"A": traffic(400, 1), "B.1": traffic(400, 2), "C": with_outage()})
    worst = client.get("api/fleet?limit=1").json()
    assert worst["total"] == 3
    assert [(r["station"], r["kind"], r["spark"][-1]) for r in worst["rows"]] == [
        ("C", "outage", 0)
    ]
    assert stations(client, sort="station") == ["A", "B.1", "C"]
    assert stations(client, q="harb VALUE") == stations(client, q=".") == ["B.1"]


def test_a_series_that_is_not_well_has_a_state_of_its_own(site):
    page, client = site()
    stream = Stream(page)
    stream.engine.mute([MaintenanceWindow("muted", START + 360 * STEP, START + 999 * STEP)])
    nulls = np.r_[traffic(340), [np.nan] * 60]
    stream.send(
        {"well": traffic(400, 1), "out": with_outage(), "muted": with_outage(), "nulls": nulls}
    )
    stream.send({"settled": np.r_[traffic(380, 2), 0.15 * traffic(400, 2)[380:]], "new": []})
    stream.send({"new": [1, 2]}, 398)
    drop = stream.opened("drop", "settled")
    page.forget(stream.shard, np.zeros(0, int), [replace(drop, state="close", reason="new_normal")])

    rows = {row["station"]: row for row in client.get("api/fleet").json()["rows"]}
    assert {name: row["state"] for name, row in rows.items()} == {
        "out": "incident",
        "muted": "maintenance",
        "nulls": "no_values",
        "settled": "new_normal",
        "new": "warming",
        "well": "normal",
    }
    assert (next(iter(rows)), set(list(rows)[-2:])) == ("out", {"new", "well"})
    assert rows["settled"]["settled_size"] == pytest.approx(-0.85, abs=0.1)
    assert rows["out"]["observed"] == 0
    assert rows["out"]["usual"] == pytest.approx(traffic(400)[-1], rel=0.4)
    assert stations(client, state="maintenance") == ["muted"]
    stream.send({"settled": traffic(401, 2)[400:]}, 400)
    assert series(client, "settled")["latest"]["state"] != "new_normal"


@pytest.mark.parametrize(
    ("late", "quiet", "state"), [(50, 20, "normal"), (5, 45, "no_data"), (480, 0, "no_data")]
)
def test_a_live_feed_may_come_late_but_may_not_stop(site, monkeypatch, late, quiet, state):
    """In minutes: how long its last sample took to arrive, and how long ago that was."""
    now = START + 99 * STEP + late * 60_000
    monkeypatch.setattr(feed_clock, "wall_time", lambda: now)
    (status := Status()).beat()
    page, client = site(status=status)
    Stream(page).send({"A": traffic(100)})
    now += quiet * 60_000
    assert client.get("api/status").json()["states"] == {state: 1}


def test_problems_are_listed_and_opened_from_any_worker(site):
    bound = [listener(), listener()]
    urls = list(map(address, bound))
    (_, client), (grouping, _) = (site(peers=urls, bound=one) for one in bound)
    assert not client.get("api/status").json()["grouping"]
    stream = Stream(grouping)
    stream.send({name: with_outage(start=370 + 2 * n) for n, name in enumerate("ABCD")})
    outages = [stream.opened("outage", name) for name in "ABCD"]
    hub, alone = problem_of(outages[:3], {"hub": "H7"}), problem_of(outages[3:], {"station": "D"})
    grouping.attach_problems([hub])
    stream.tell(alone, problem_of(outages[3:], {"station": "D"}, "close"))

    def listed(**query):
        return [row["scope"] for row in client.get("api/problems", params=query).json()["rows"]]

    assert listed() == [{"hub": "H7"}, {"station": "D"}]
    assert (
        listed(q="hub=h7")
        == listed(state="open")
        == listed(incident=outages[2].id)
        == [{"hub": "H7"}]
    )
    assert listed(q="hub=H") == listed(kind="surge") == []
    status = client.get("api/status").json()
    assert (status["problems"], status["grouping"]) == ({"critical": 1}, True)
    found = client.get(f"api/problems/{hub.problem.id}").json()
    assert found["problem"]["incidents"] == [
        one.id for one in outages[:3]
    ]  # all, past the record's
    assert (found["affected"]["stations"], found["worker"]) == ([1, 2, 3], urls[1])
    part = problem_of(
        outages[:1], {"station": "A"}, "close", id="e" * 16, merged_into=hub.problem.id
    )
    stream.tell(part)
    assert listed(incident=outages[0].id) == [{"hub": "H7"}]
    assert client.get(f"api/problems/{'e' * 16}").json()["problem"]["merged_into"] == hub.problem.id
    grouping.detach_problems()
    assert listed() == [{"station": "D"}]
    assert client.get("api/problems/unknown").status_code == 404


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("api/fleet?limit=1001", "limit must be a whole number from 1 to 1,000"),
        ("api/fleet?sort=best", "sort must be one of chance, drift"),
        ("api/events?kind=fire", "kind must be one of clock, drift, drop"),
        ("api/series", "needs a station"),
    ],
)
def test_a_wrong_query_is_refused_by_name(site, path, cause):
    answer = site()[1].get(path)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_a_series_gives_the_forecasts_that_were_made(site):
    page, client = site()
    made = Stream(page).send({MARKUP: 1e9 + traffic(200)}).forecasts.records
    found = series(client, MARKUP)
    assert found["timeline"]["time"] == (made["time"] - STEP).tolist()
    assert found["timeline"]["observed"] == made["observed"].tolist()
    for name in ("forecast", "lower", "upper"):
        np.testing.assert_allclose(found["timeline"][name][20:], made[name][20:], rtol=0, atol=2)
    why = found["explanation"]
    terms = why["base"] + sum(why["attributions"]) + sum(why["other"].values())
    assert terms == pytest.approx(why["output"])
    rows = client.get("api/series/correlation", params={"station": MARKUP}).json()
    assert rows["time"][-1] == why["time"]
    np.testing.assert_allclose(rows["correlation"][-1], why["correlation"], atol=2e-4)


@given(st.lists(st.tuples(st.integers(1, 120), st.integers(1, 70) | st.none()), max_size=12))
def test_the_redrawn_heat_map_is_the_engines_through_gaps_and_late_samples(delays):
    """A slot's sample comes that many slots late, or never."""
    values, delays, entries = traffic(130), dict(delays), []

    class Recorder:
        def attach(self, shard): ...
        def observe(self, shard, samples, output):
            entries.append(entries_of(samples, output))

    slots = [slot for slot in range(130) if delays.get(slot, 0) is not None]
    stream, expected = Stream(Recorder()), {}
    for slot in sorted(slots, key=lambda slot: slot + delays.get(slot, 0)):
        if len(stream.send_rows([(slot, ("A", "value"), values[slot])]).forecasts):
            why = stream.engine.explain(0)
            expected = {time: r for time, r in expected.items() if time < why.time}  # taken back
            if len(why.window) == WINDOW:
                expected[why.time - STEP] = correlate(why.window[None], why.attributions[None])[0]
    timeline = Timeline.of([np.concatenate(entries)], STEP, WINDOW)
    rows = np.searchsorted(timeline.entries["time"], list(expected))
    np.testing.assert_allclose(timeline.correlation(rows), list(expected.values()), atol=1e-3)


def test_a_sample_from_a_wrong_clock_leaves_the_chart_once_it_is_disowned(site):
    page, client = site()
    slots = [*range(60), 10**6, *range(60, 70)]
    Stream(page).send_rows([(slot, ("A", "value"), 100 + slot % 7) for slot in slots])
    times = series(client, "A")["timeline"]["time"]
    assert times == sorted(set(times))
    assert times[-1] == START + 69 * STEP


def test_history_keeps_a_day_and_a_window_through_growth(site, monkeypatch):
    monkeypatch.setattr(history, "SMALL_FLEET_ENTRIES", 600)
    page, client = site()
    stream, values = Stream(page), traffic(1000)
    stream.send({"A": values[:900]})
    stream.send({"A": values[900:], **{str(n): traffic(100, n) for n in range(9)}}, 900)
    timeline = series(client, "A")["timeline"]
    assert timeline["observed"] == values[-480 - WINDOW :].tolist()
    assert None not in timeline["cos_loading"][-480:]


def test_past_the_cap_and_after_a_restore_the_window_and_explanation_remain(site):
    page, client = site(cap=0)
    stream, values = Stream(page), traffic(100)
    stream.send({"A": values})
    later, later_client = site()
    resumed = Stream(later, engine=restored(stream.engine))
    for found in series(client, "A"), series(later_client, "A"):
        assert found["timeline"]["observed"] == values[-WINDOW:].tolist()
        assert found["timeline"]["forecast"][-1] == pytest.approx(found["explanation"]["forecast"])
    assert not series(client, "A")["history"]
    resumed.send({"A": [900]}, 100)
    assert series(later_client, "A")["timeline"]["cos_loading"][-1] is not None


def test_past_the_cap_history_goes_to_watched_stations_then_to_incidents(site):
    page, client = site(cap=2, watched=lambda station: station == "W")
    stream = Stream(page)
    fleet = {"A": traffic(400), "B": traffic(400), "C": with_outage(), "W": traffic(400)}
    stream.send({name: values[:20] for name, values in fleet.items()})
    assert [name for name in fleet if series(client, name)["history"]] == ["A", "W"]
    stream.send({name: values[20:] for name, values in fleet.items()}, 20)
    assert [name for name in fleet if series(client, name)["history"]] == ["C", "W"]
    assert series(client, "C")["timeline"]["observed"] == fleet["C"][-WINDOW:].tolist()


def test_a_retired_series_leaves_nothing_to_the_one_that_takes_its_number(site):
    page, client = site(cap=1)
    stream = Stream(page)
    stream.send({"old": with_outage()})
    stream.retire("old")
    stream.send({"new": [1, 2, 3]}, 400)
    assert stations(client) == ["new"]
    assert series(client, "new")["timeline"]["observed"] == [1, 2, 3]
    assert series(client, "new")["history"]
    assert client.get("api/events?kind=outage").json()["rows"][0]["reason"] == "evicted"


def test_a_detached_shard_takes_its_series_and_open_incidents_along(site):
    page, client = site()
    leaving = Stream(page)
    leaving.send({"A": with_outage()})
    Stream(page, partition=1).send({"B": traffic(9)})
    page.detach(leaving.shard)
    assert stations(client) == ["B"]
    assert client.get("api/events?state=open").json()["total"] == 0


def test_a_closed_incident_is_listed_with_its_peak_not_its_recovery(site):
    page, client = site()
    Stream(page).send({"A": with_outage(until=385)})
    (listed,) = client.get("api/events?kind=outage&state=closed").json()["rows"]
    assert (listed["observed"], listed["size"], listed["reason"]) == (0, -1, "recovered")


def test_a_series_lists_its_open_incident_before_a_closed_one(site):
    page, client = site()
    values = with_outage(800, 770)
    values[400:430] = 0
    Stream(page).send({"A": values})
    listed = [one["state"] for one in series(client, "A")["incidents"] if one["kind"] == "outage"]
    assert (listed[0] != "close", listed[1:]) == (True, ["close"])


def test_any_worker_shows_the_whole_fleet_and_names_one_that_is_down(site):
    bound = [listener() for _ in range(3)]
    urls = list(map(address, bound))
    (first, client), (second, _) = (site(peers=urls, bound=one) for one in bound[:2])
    bound[2].close()
    Stream(first).send({"A": traffic(400, 1)})
    elsewhere = Stream(second)
    elsewhere.send({MARKUP: with_outage()})

    assert stations(client) == [MARKUP, "A"]
    assert stations(client, sort="drift", limit=1) == [MARKUP]
    assert stations(client, offset=1) == ["A"]
    assert stations(client, local="true") == ["A"]
    status = client.get("api/status").json()
    assert (status["series"], status["workers"], status["unreachable"]) == (2, 2, urls[2:])
    ratios = [row["error_ratio"] for row in client.get("api/fleet").json()["rows"]]
    assert status["error_ratio"] == pytest.approx(np.sqrt(np.prod(ratios)))
    assert series(client, MARKUP)["worker"] == urls[1]
    outage = elsewhere.opened("outage").id
    assert client.get("api/events").json()["rows"][0]["id"] == outage
    assert client.get(f"api/events/{outage}").json()["worker"] == urls[1]
    assert series(client, "nobody")["unreachable"] == urls[2:]


@pytest.mark.parametrize("url", ["worker-2:9480", "file:///tmp", "http://me:secret@worker-2"])
def test_a_peer_that_is_no_plain_url_is_refused_without_repeating_it(url):
    with pytest.raises(InputError, match="A peer is a URL") as refusal:
        Page(None, 1, [url], {})
    assert "secret" not in str(refusal.value)


def test_the_page_allows_only_its_own_scripts_and_serves_only_its_own_files(site):
    client = site()[1]
    policy = client.get("").headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert client.get("static/..%2Fpage.py").status_code == 404
    assert client.post("api/fleet").status_code == 405
    tag = client.head("static/plotly.min.js").headers["ETag"]
    assert client.get("static/plotly.min.js", headers={"If-None-Match": tag}).status_code == 304


def test_the_page_and_the_report_load_no_drawing_library():
    code = (
        "import sys, gafcast.daemon.web.report; assert 'starlette' not in sys.modules;"
        "import gafcast.daemon.web.page;"
        "assert not {'pyts', 'plotly', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
