"""In headless Chromium, whose clock is not in UTC. The `tab` fixture fails on any console error."""

from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from gafcast.daemon.inputs.traces import History
from gafcast.daemon.web.comparison import Comparison
from gafcast.daemon.web.page import Page
from gafcast.daemon.web.plot import plot_explanation
from gafcast.daemon.web.report import Report, observer
from tests.daemon.web.rig import MARKUP, WINDOW, Stream, served, with_outage
from tests.streams import DAY_STEPS, START, STEP, traffic

SETTLED = """() => document.querySelector('.card, .failure')
    && !document.querySelector('[aria-busy], .chart:not([data-drawn])')"""


def settled(tab, selector=".card"):
    tab.wait_for_selector(selector)
    tab.wait_for_function(SETTLED)
    return tab.inner_text("main")


def drawn(tab, chart, expression):
    return tab.locator(chart).first.evaluate(f"({{data, layout}}) => {expression}")


def milliseconds(stamp):
    return round(datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp() * 1000)


def visit(tab, station):
    tab.click("#bar >> text=Fleet")
    tab.get_by_role("link", name=station, exact=True).click()
    return settled(tab, ".tiles.six")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One stream, shown by a live page behind a path prefix and by a report."""
    path = tmp_path_factory.mktemp("web") / "report.html"
    page, writer = Page(None, 100, [], {MARKUP: {"site": MARKUP}}), Report(path)
    stream = Stream(page, writer)
    values = traffic(400, 3)
    values[[300, 301, 340]] = np.nan
    stream.send({MARKUP: with_outage(), "gappy": values, "flat": [5] * 400, "quiet": traffic(380)})
    stream.send({"warming": traffic(5), "empty": [np.nan] * 5}, 395)
    stream.send_rows([(398, ("gappy", "other"), 1), (401, ("gappy", "value"), 990)])
    stream.send_rows([(400, ("gappy", "value"), 5000), (402, ("gappy", "value"), 1010)])
    writer.close({"samples": 1, "rejected": {"missing": 8}})
    with served(page, prefix="/behind/a/proxy") as client:
        yield {
            "live": str(client.base_url),
            "report": path.as_uri(),
            "api": client,
            "stream": stream,
        }


@pytest.mark.parametrize("where", ["live", "report"])
def test_fleet_to_station_to_explanation_with_a_name_of_markup(tab, fleet, where):
    tab.goto(fleet[where])
    settled(tab)
    assert tab.inner_text("#bar [aria-current=page]") == (
        "Fleet" if where == "live" else "Incidents"
    )
    if where == "report":
        tab.click("#bar >> text=Fleet")
    settled(tab, "th >> text=Strength")
    assert tab.locator("tbody a").first.inner_text() == MARKUP
    tab.fill("input", "<IMG")
    tab.wait_for_function("() => document.querySelectorAll('tbody tr').length === 1")
    tab.click("tbody a")
    settled(tab, ".banner")
    assert tab.inner_text("h1") == MARKUP

    tab.click(".banner")
    text = settled(tab, ".lead")
    outage = fleet["stream"].opened("outage")
    assert outage.id in tab.url
    assert "as the incident opened" in text
    assert drawn(tab, ".timeline", "layout.annotations[0].name") == outage.id
    assert drawn(tab, ".shap", "data[0].y.at(-1)") == 0
    assert tab.locator("main img, main b").count() == 0
    tab.reload()
    assert settled(tab, ".lead") == text
    tab.go_back()
    assert "Drift score" in settled(tab, ".banner")


@pytest.mark.parametrize("where", ["live", "report"])
def test_the_charts_show_the_engines_figures_at_their_own_times(tab, fleet, where):
    tab.goto(fleet[where] + {"live": "?", "report": "#"}[where] + "station=gappy&kpi=value")
    settled(tab, ".field")
    api, query = fleet["api"], {"station": "gappy", "kpi": "value"}

    expected = api.get("api/series/correlation", params=query).json()
    times, cells = drawn(tab, ".timeline", "[data.at(-1).x, data.at(-1).z]")
    columns = [list(map(milliseconds, times)).index(time) for time in expected["time"]]
    heat = np.array(cells, float)[::-1, columns].T
    np.testing.assert_allclose(heat, expected["correlation"], atol=3e-3)

    why = api.get("api/series", params=query).json()["explanation"]
    times, forecasts, actual = drawn(tab, ".timeline", "[data[1].x, data[1].y, data[2].y]")
    assert milliseconds(times[-1]) == why["time"]
    assert (forecasts[-1], actual[-1]) == (pytest.approx(why["forecast"], rel=1e-3), None)
    by_slot = {(milliseconds(t) - START) // STEP: v for t, v in zip(times, actual, strict=True)}
    assert (by_slot[300], by_slot[400]) == (None, 5000)  # a gap, and a late sample

    # No error is known on either side of 402, so a line alone would not show it.
    assert drawn(tab, ".timeline", "data[3].marker.size.at(-2)") > 0

    field = api.get("api/series/field", params=query).json()["field"]
    np.testing.assert_allclose(drawn(tab, ".field", "data[0].z"), field, atol=0.006)


@pytest.mark.parametrize("where", ["live", "report"])
def test_empty_warming_flat_and_silent_series_say_what_they_are(tab, fleet, where):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    tab.goto(fleet[where])
    for station, phrase in (
        ("empty", "every value so far was missing"),
        ("warming", f"Warming: 5 of {WINDOW} samples"),
        ("flat", "The window is flat, so it has no field"),
        (MARKUP, "See why"),
        ("quiet", "Silence at quiet"),
    ):
        text = visit(tab, station)
        assert phrase in text
        assert not {"NaN", "undefined", "null"} & set(text.split())
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    tab.click(".banner")
    assert "No sample opened this incident" in settled(tab, ".lead")
    visit(tab, "flat")
    settled(tab, ".shap")
    low, high = drawn(tab, ".shap", "layout.yaxis.range")
    assert low < 0 < 5 < high  # and not the rounding error between 5 and its baseline


def test_dragging_zooms_and_the_theme_button_repaints(tab, fleet):
    tab.goto(fleet["live"] + "?station=gappy&kpi=value")
    settled(tab, ".timeline")
    span = lambda: np.diff([*map(milliseconds, drawn(tab, ".timeline", "layout.xaxis.range"))])[0]  # noqa: E731
    whole, box = span(), tab.locator(".timeline .nsewdrag").first.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=3)
    tab.mouse.up()
    tab.wait_for_selector(".choice >> button[aria-pressed=true]", state="detached")
    assert span() == pytest.approx(whole / 4, rel=0.02)
    tab.click("button >> text=All")
    assert span() == whole

    light = drawn(tab, ".timeline", "data[2].line.color")
    tab.click(".theme")
    assert drawn(tab, ".timeline", "data[2].line.color") != light


def test_a_time_in_the_address_is_utc_unless_it_names_a_zone(tab, tmp_path):
    Stream(writer := Report(tmp_path / "report.html")).send({"A": traffic(3 * DAY_STEPS)})
    writer.close({})
    for at in "2026-09-23T02:00", "2026-09-23 02:00Z", "2026-09-23T04:00%2B02:00":
        tab.goto("about:blank")
        tab.goto(f"{(tmp_path / 'report.html').as_uri()}#station=A&at={at}")
        settled(tab, ".timeline")
        span = map(milliseconds, drawn(tab, ".timeline", "layout.xaxis.range"))
        assert sum(span) / 2 == milliseconds("2026-09-23T02:00")


def test_an_open_page_follows_the_stream_and_says_when_the_daemon_is_gone(tab):
    page = Page(None, 10, [], {})
    poll = "document.dispatchEvent(new Event('visibilitychange'))"
    with served(page) as client:
        tab.goto(str(client.base_url))
        assert "No series yet" in settled(tab)
        tab.goto(f"{client.base_url}?station=A")
        assert "No such series" in settled(tab, ".failure")
        stream = Stream(page)
        for first in (0, 60):
            stream.send({"A": [first + 1] * 60}, first)
            tab.evaluate(poll)
            tab.wait_for_selector(f".tile:first-child >> text='{first + 1}'")
        settled(tab)
    tab.evaluate(poll)
    tab.wait_for_selector("text=No answer")
    tab.faults[:] = [fault for fault in tab.faults if "Failed to load resource" not in fault]


def test_a_report_names_an_outage_and_a_slow_crowd_and_says_what_it_left_out(
    tab, tmp_path, monkeypatch
):
    monkeypatch.setattr(observer, "MOST_CHARTED", 1)
    values = with_outage(7 * DAY_STEPS, 2500, 2600)
    values[1000:1200] *= 1 + 1.5 * np.hanning(200)
    writer = Report(tmp_path / "report.html")
    Stream(writer).send({"A": values, "B": [1] * len(values)})
    writer.close({})
    tab.goto((tmp_path / "report.html").as_uri())
    assert "charts 1 of 2 series" in settled(tab, ".chart.strip")
    names = dict(drawn(tab, ".chart.strip", "layout.annotations.map(({text, x}) => [text, x])"))
    assert milliseconds(names["Outage"]) == pytest.approx(START + 2550 * STEP, abs=5 * STEP)
    (crowd,) = (milliseconds(at) for text, at in names.items() if text.endswith("× usual"))
    assert START + 1000 * STEP < crowd < START + 1200 * STEP
    tab.click(".chart.strip")
    settled(tab, ".timeline")
    assert tab.inner_text(".choice >> button[aria-pressed=true]") == "24 h"


def test_an_incident_of_the_whole_fleet_has_a_page_without_a_station(tab, fleet, site):
    page, client = site()
    drift = replace(fleet["stream"].opened("outage"), station="*", kind="drift", size=None)
    page.forget(Stream(page).shard, np.zeros(0, int), [drift])
    tab.goto(f"{client.base_url}?view=incidents")
    assert "Whole fleet" in settled(tab)
    tab.click("tbody a")
    assert "Correlation drift across the fleet" in settled(tab, ".lead")


def test_a_report_of_nothing_opens(tab, tmp_path):
    Stream(writer := Report(tmp_path / "report.html"))
    writer.close({})
    tab.goto((tmp_path / "report.html").as_uri())
    assert "No incidents" in settled(tab)


def test_models_stand_side_by_side_and_one_forecast_stands_alone(tab, tmp_path):
    values = traffic(300)
    values[250:] *= 3
    stream, comparison = Stream(), Comparison()
    records = stream.send({MARKUP: values}).forecasts.records[200:-1]
    for name in "online", MARKUP:
        for kpi in "value", "other":
            comparison.add(name, WINDOW, History((MARKUP, kpi), START, STEP, values), records)
    comparison.write(tmp_path / "models.html", [["", "MAE"], ["last value", "2"]], [])
    tab.goto((tmp_path / "models.html").as_uri())
    assert "last value\t2" in settled(tab, ".timeline")
    assert tab.locator(".models h3").all_inner_texts() == ["online", MARKUP]
    assert None not in drawn(tab, ".timeline", "data.at(-1).z[0]")[:99]
    tab.select_option("select", label=f"{MARKUP} other")
    tab.wait_for_selector("option[value='1'][selected]", state="attached")

    plot_explanation(stream.engine.explain(0), (MARKUP, "value"), tmp_path / "why.html")
    tab.goto((tmp_path / "why.html").as_uri())
    assert MARKUP in settled(tab, ".field")
