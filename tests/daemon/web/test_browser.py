"""One fleet, in a live page behind a path prefix and in a report."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from gafcast.daemon.web.page import Page
from gafcast.daemon.web.report import Report
from tests.daemon.web.firefox import walk
from tests.daemon.web.rig import MARKUP, WINDOW, Stream, problem_of, served, with_outage
from tests.daemon.web.tabs import milliseconds
from tests.streams import START, STEP, traffic

INVENTORY = {
    MARKUP: {"site": MARKUP, "hub": "H7"},
    "*": {"hub": "H7"},
    "S20": {"region": "North-East"},
    "S2": {"region": "North East"},
    "S21": {"region": "North"},
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    path = tmp_path_factory.mktemp("web") / "report.html"
    page, writer = Page(None, 200, [], INVENTORY), Report(path)
    stream = Stream(page, writer)
    stream.engine.use_inventory(INVENTORY)
    page.attach_problems([])
    gappy = traffic(400, 3)
    gappy[[300, 301, 340]] = np.nan
    stream.send(
        {
            MARKUP: with_outage(),
            "*": with_outage(start=372),
            "gappy": gappy,
            "flat": [5] * 400,
            "quiet": traffic(380),
            "nulls": np.r_[traffic(340), [np.nan] * 60],
            "rate": 99.9 + traffic(400) / 1e5,
            **{f"S{n}": traffic(400, 1) for n in range(60)},
        }
    )
    stream.send({"warming": traffic(5), "empty": [np.nan] * 5}, 395)
    stream.send_rows([(398, ("gappy", "other"), 1), (401, ("gappy", "value"), 990)])
    stream.send_rows([(400, ("gappy", "value"), 5000), (402, ("gappy", "value"), 1010)])
    outages = [stream.opened("outage", name) for name in (MARKUP, "*")]
    drift = replace(
        outages[1],
        **{"id": "d" * 16, "kind": "drift", "severity": "warning", "size": None, "direction": None},
        observed=0.21,
        expected=0.35,
        details={"scope": "fleet", "trait": "strength", "cause": "noisier", "error_ratio": 1.4},
    )
    blips = [
        replace(outages[0], id=f"{n:016x}", station=name, state="close", reason="recovered")
        for n, name in enumerate(["S1"] * 13 + ["S10"])
    ]
    pooled = problem_of(
        outages, {"hub": "H7"}, id="a" * 16, severity="warning", incident_count=0, summary="Drop"
    )
    stream.tell(pooled._replace(incidents=[]))
    stream.tell(problem := problem_of(outages, {"hub": "H7"}), events=[drift, *blips])
    writer.close({"samples": 1, "rejected": {"missing": 8}})
    with served(page, prefix="/behind/a/proxy") as client:
        yield SimpleNamespace(
            live=str(client.base_url),
            report=path.as_uri(),
            path=path,
            api=client,
            outage=outages[0],
            problem=problem.problem,
        )


@pytest.fixture(scope="module", params=["live", "report"])
def either(request, fleet):
    return getattr(fleet, request.param)


def test_problem_to_incident_to_station_and_back_with_a_name_of_markup(tab, either, fleet):
    assert "2 stations are out" in tab.show(either)
    assert tab.inner_text("#bar [aria-current=page]") == "Problems"
    text = tab.follow("tbody a")
    assert tab.place() == {"problem": fleet.problem.id}
    assert "2 of 3" in text
    assert "as the incident opened" in text
    assert tab.drawn(".spread", "data[0].y") == [0, 1, 2, 2]
    assert tab.drawn(".timeline", "layout.annotations[0].name") == fleet.outage.id
    assert tab.drawn(".shap", "data[0].y.at(-1)") == 0

    assert "Part of a problem: Outage in hub=H7" in tab.follow("tbody >> text='Outage'")
    assert tab.place() == {"event": fleet.outage.id}
    assert "Drift score" in tab.follow("h1 a")
    assert tab.inner_text("h1") == MARKUP
    assert tab.locator("main img, main b").count() == 0
    tab.follow("a.tag >> nth=0")
    assert tab.column(".name a") == [MARKUP]
    tab.go_back()
    assert "See why" in tab.settled(".banner")


def test_a_problem_without_incidents_charts_its_stations_total(tab, either):
    assert "Total value of its 2 stations" in tab.show(either, problem="a" * 16)
    usual, actual = tab.drawn(".pooled", "data.map(({y}) => y)")
    both = with_outage() + with_outage(start=372)
    assert actual == pytest.approx(both[-len(actual) :])
    assert usual[-1] > 500


def test_the_charts_show_the_engines_figures_at_their_own_times(tab, either, fleet):
    api, query = fleet.api, {"station": "gappy", "kpi": "value"}
    tab.show(either, **query)

    expected = api.get("api/series/correlation", params=query).json()
    times, cells = tab.drawn(".timeline", "[data.at(-1).x, data.at(-1).z]")
    columns = [list(map(milliseconds, times)).index(time) for time in expected["time"]]
    heat = np.array(cells, float)[::-1, columns].T
    np.testing.assert_allclose(heat, expected["correlation"], atol=3e-3)

    found = api.get("api/series", params=query).json()
    why = found["explanation"]
    times, forecasts, actual, usual = tab.drawn(
        ".timeline", "[data[1].x, data[1].y, data[2].y, data[4].y]"
    )
    assert milliseconds(times[-1]) == why["time"]
    assert (forecasts[-1], actual[-1]) == (pytest.approx(why["forecast"], rel=1e-3), None)
    assert usual[-2] == pytest.approx(found["latest"]["usual"], rel=1e-3)
    by_slot = {(milliseconds(t) - START) // STEP: v for t, v in zip(times, actual, strict=True)}
    assert (by_slot[300], by_slot[400]) == (None, 5000)  # a gap, and a late sample

    # No error is known on either side of 402, so a line alone would not show it.
    assert tab.drawn(".timeline", "data[3].marker.size.at(-2)") > 0

    field = api.get("api/series/field", params=query).json()["field"]
    np.testing.assert_allclose(tab.drawn(".field", "data[0].z"), field, atol=0.006)


def test_on_a_phone_each_odd_series_says_what_it_is(tab, either, fleet):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    for place, phrase in (
        ({"view": "problems"}, "Outage in hub=H7"),
        ({"station": "empty"}, "every value so far was missing"),
        ({"station": "warming"}, f"Warming: 5 of {WINDOW} samples"),
        ({"station": "nulls"}, "last value 3 h 9 min ago"),
        ({"station": "quiet"}, "Silence at quiet"),
        ({"station": "flat"}, "The window is flat, so it has no field"),
    ):
        text = tab.show(either, **place)
        assert phrase in text
        assert not {"NaN", "undefined", "null", "false"} & set(text.split())
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    low, high = tab.drawn(".shap", "layout.yaxis.range")
    assert low < 0 < 5 < high  # and not the rounding error between 5 and its baseline


def test_a_search_puts_exact_matches_first_and_links_are_exact(tab, either):
    def found(query):
        tab.show(either, view="fleet", sort="station", q=query)
        return tab.column(".name a")

    assert found("north") == ["S21", "S2", "S20"]
    assert found("North East") == ["S2", "S20"]
    assert found("region=North") == found("station=s21") == ["S21"]
    assert found('region="North East"') == ["S2"]
    assert found("s2 east") == ["S2", "S20"]
    assert found("b=#") == [MARKUP]  # no label is called b
    tab.fill("input", "<IMG")
    tab.wait_for_function("() => location.href.includes('IMG')")

    tab.show(either, station="S1")
    tab.follow("a:text-matches('All \\\\d+ incidents')")
    assert set(tab.column(".name")) == {"S1"}


def test_figures_are_named_for_what_they_are_with_the_digits_that_they_need(tab, either):
    tab.show(either, view="fleet", q="station=*")
    latest, usual = tab.column(".number")[:2]
    assert (latest, 400 < float(usual) < 900) == ("0", True)
    tab.show(either, view="fleet", q="rate")
    assert all(figure.startswith("99.90") for figure in tab.column(".number")[:2])

    assert "Drift" not in tab.show(either, station="*").replace("Drift score", "")
    tab.show(either, view="incidents", q="station=*")
    assert sorted(tab.column(".name")) == ["*", "Whole fleet"]
    assert "strength 0.21, usually 0.35" in tab.column(".seen")
    text = tab.follow("text='Drift' >> visible=true")
    assert "Correlation drift across the fleet" in text
    assert "Likely cause\nNoisier\nforecast error 1.40× the usual" in text


def test_a_bad_address_gets_a_plain_message(tab, either):
    for place, message in (
        ({"view": "constructor"}, "view must be one of problems, incidents, fleet"),
        ({"view": "incidents", "kind": "fire"}, "kind must be one of outage, drop"),
        ({"view": "fleet", "sort": "best"}, "sort must be one of worst"),
        ({"view": "fleet", "offset": "x"}, "offset must be a whole number"),
        ({"station": "flat", "at": "noon"}, "at must be a time"),
        ({"problem": "none"}, "Not found"),
    ):
        assert message in tab.show(either, **place)


def test_the_address_holds_the_span_through_a_zoom_and_another_kpi(tab, either):
    tab.show(either, station="gappy", kpi="value")
    whole, box = np.ptp(tab.span()), tab.locator(".timeline .nsewdrag").first.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=3)
    tab.mouse.up()
    tab.wait_for_function("() => location.href.includes('until')")
    assert np.ptp(tab.span()) == pytest.approx(whole / 4, rel=0.02)
    tab.click("[aria-label='Zoom in']")  # which a finger can do too
    zoomed, place = tab.span(), tab.place()
    assert np.ptp(zoomed) == pytest.approx(whole / 8, rel=0.02)

    assert "Nothing is kept of" in tab.follow("nav >> text=other")
    assert tab.place() == place | {"kpi": "other"}
    tab.show(either, **place)
    assert tab.span() == zoomed
    text = tab.show(either, station="gappy", kpi="value", at="2026-01-05T04:00+02:00")
    assert "Nothing is kept of 2026-01-05 02:00 UTC" in text


def test_back_and_a_refresh_keep_the_page_the_place_and_the_focus(tab, either):
    focused = "document.activeElement.textContent"
    tab.set_viewport_size({"width": 1200, "height": 400})
    tab.show(either, view="fleet", sort="station")
    tab.click("text=Next")
    tab.wait_for_selector("text=51–70 of 70 series")
    tab.locator("tbody >> text=quiet").scroll_into_view_if_needed()
    top = tab.evaluate("scrollY")
    tab.follow("tbody >> text=quiet")
    tab.go_back()
    tab.settled("text=51–70 of 70 series")
    assert (tab.evaluate("scrollY"), tab.evaluate(focused)) == (top, "quiet")
    assert top > 300
    if either.startswith("http"):
        row = tab.query_selector("tbody tr")
        tab.poll()
        row.wait_for_element_state("hidden")
        assert (tab.evaluate("scrollY"), tab.evaluate(focused)) == (top, "quiet")


def test_the_theme_button_repaints_the_charts(tab, fleet):
    tab.show(fleet.report, station="flat")
    light = tab.drawn(".timeline", "data[2].line.color")
    tab.click(".theme")
    assert tab.drawn(".timeline", "data[2].line.color") != light
    tab.evaluate("localStorage.clear()")


def test_the_report_works_in_firefox(fleet, tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("no firefox")
    seen = walk(firefox, fleet.path, ["Outage in hub=H7", "Fleet", "gappy"], tmp_path)
    first, problem, table, station = seen["views"]
    assert seen["faults"] == []
    assert "2 stations are out" in first["text"]
    assert problem["charts"] == ["spread", "timeline", "shap", "field"]
    assert "1–50 of 70 series" in table["text"]
    assert "Drift score" in station["text"]
