"""Reports that must leave things out, and the other pages that are files."""

import numpy as np
import pytest

from gafcast.daemon.inputs.traces import History
from gafcast.daemon.web.comparison import Comparison
from gafcast.daemon.web.plot import plot_explanation
from gafcast.daemon.web.report import Report, observer, top_incidents
from tests.daemon.engine.test_shadow import Scaled, shadowed
from tests.daemon.web.rig import MARKUP, WINDOW, Stream, problem_of, with_outage
from tests.daemon.web.tabs import milliseconds
from tests.streams import DAY_STEPS, START, STEP, engine_with, traffic

LINKS = "() => [...document.querySelectorAll('main a')].map((a) => a.getAttribute('href'))"


def test_a_report_names_an_outage_and_a_slow_crowd_and_opens_at_a_time(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "MOST_CHARTED", 1)
    values = with_outage(7 * DAY_STEPS, 2500, 2600)
    values[1000:1200] *= 1 + 1.5 * np.hanning(200)
    Stream(writer := Report(path := tmp_path / "report.html")).send(
        {"A": values, "B": [1] * len(values)}
    )
    writer.close({})
    assert "charts 1 of 2 series" in tab.show(path.as_uri())
    names = dict(tab.drawn(".chart.strip", "layout.annotations.map(({text, x}) => [text, x])"))
    assert milliseconds(names["Outage"]) == pytest.approx(START + 2550 * STEP, abs=5 * STEP)
    (crowd,) = (milliseconds(at) for text, at in names.items() if text.endswith("× usual"))
    assert START + 1000 * STEP < crowd < START + 1200 * STEP
    tab.follow(".chart.strip")
    assert tab.inner_text(".choice >> button[aria-pressed=true]") == "24 h"

    for at in "2026-09-23T02:00", "2026-09-23T04:00+02:00":  # UTC, unless it names a zone
        tab.show(path.as_uri(), station="A", at=at)
        assert sum(tab.span()) / 2 == milliseconds("2026-09-23T02:00")


def test_a_cut_report_has_no_dead_link_and_says_where_it_is_cut(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(top_incidents, "MOST_INCIDENTS", 3)
    monkeypatch.setattr(observer, "MOST_ROWS", 5)
    stream = Stream(writer := Report(path := tmp_path / "report.html"))
    twice = with_outage()
    twice[100:300] = 0
    stream.send({"A": twice, **{name: with_outage(start=380) for name in "BCDEFG"}})
    stream.tell(problem := problem_of([stream.opened("outage", n) for n in "GFEDCB"], {}))
    writer.close({})
    site, links = path.as_uri(), set()
    for place, cut in (
        ({"view": "fleet"}, "the worst 5 of 7 series"),
        ({"view": "incidents", "kind": "surge"}, "the worst 3 of "),
        ({"station": "A"}, "room for 1 of this series' "),
        ({"problem": problem.problem.id}, "as the incident opened"),
    ):
        assert cut in tab.show(site, **place)
        links.update(tab.evaluate(LINKS))
    events = {link for link in links if link.startswith("#event=")}
    assert len(events) == 3
    stations = {link for link in links if link.startswith("#station=")}
    tab.show(site, view="fleet")
    assert stations <= set(tab.evaluate(LINKS))
    tab.show(site, view="incidents")
    assert events <= set(tab.evaluate(LINKS))


def test_a_report_of_nothing_opens(tab, tmp_path):
    Stream(writer := Report(path := tmp_path / "report.html"))
    writer.close({})
    assert "No problems" in tab.show(path.as_uri())


def test_a_shadow_stands_beside_the_model_in_service_with_a_verdict(tab, tmp_path, site):
    (page, client), writer = site(), Report(path := tmp_path / "report.html")
    stream = Stream(page, writer, engine=shadowed(Scaled(1.5), Scaled(1.01)))
    stream.send({"A": traffic(300, 1), "B": traffic(300, 2, noise=0.3)})
    writer.close({})
    for address in str(client.base_url), path.as_uri():
        tab.show(address)
        assert "The shadow is better" in tab.follow("#bar >> text=Shadow")
        assert tab.column(".name a") == ["B", "A"]  # on noise, a small bias gains least
        tab.follow("tbody >> text='A'")
        charts = tab.locator(".timeline").evaluate_all(
            "(all) => all.map(({data}) => [data[1].y, data[2].y])"
        )
        ratios = [forecast[-2] / actual[-3] for forecast, actual in charts]
        assert ratios == pytest.approx([1.5, 1.01], rel=1e-3)


def test_forecasts_ahead_and_the_chance_of_a_limit_are_the_engines(tab, tmp_path, site):
    (page, client), writer = site(), Report(path := tmp_path / "report.html")
    engine = engine_with(window=WINDOW, ahead="1h,6h", limit=["value>1100.5"])
    made = Stream(page, writer, engine=engine).send({"A": traffic(2 * DAY_STEPS)}).forecasts
    writer.close({})
    last = made.frame().row(-1, named=True)
    for address in str(client.base_url), path.as_uri():
        text = tab.show(address, station="A")
        assert f"Chance within 1 h\n{last['chance']:.0%}\nof going over 1100.5" in text
        assert "read asvolume" in text
        assert any(", limit 1.1" in seen for seen in tab.column(".seen"))
        times, forecasts, bounds = tab.drawn(".ahead", "[data[2].x, data[2].y, data[1].y]")
        newest = START + (2 * DAY_STEPS - 1) * STEP
        assert [(milliseconds(time) - newest) // STEP for time in times] == [20, 120]
        assert forecasts == pytest.approx(
            [last["ahead"][lead]["forecast"] for lead in ("1h", "6h")]
        )
        assert bounds[:2] == pytest.approx([last["ahead"]["1h"][end] for end in ("lower", "upper")])


def test_models_stand_side_by_side_and_one_forecast_stands_alone(tab, tmp_path):
    values = traffic(300)
    values[250:] *= 3
    stream, comparison = Stream(), Comparison()
    records = stream.send({MARKUP: values}).forecasts.records[200:-1]
    for name in "online", MARKUP:
        for kpi in "value", "other":
            comparison.add(name, WINDOW, History((MARKUP, kpi), START, STEP, values), records)
    scores = [["", "MAE"], ["last value", "2"]]
    comparison.write(path := tmp_path / "models.html", scores, "They tie.", [])
    text = tab.show(path.as_uri())
    assert all(part in text for part in ("last value\t2", "They tie.", "Strength: ", "Focus: "))
    assert tab.locator(".models h3").all_inner_texts() == ["online", MARKUP]
    assert None not in tab.drawn(".timeline", "data.at(-1).z[0]")[:99]
    tab.select_option("select", label=f"{MARKUP} other")
    tab.wait_for_selector("option[value='1'][selected]", state="attached")
    assert tab.place() == {"series": "1"}

    plot_explanation(stream.engine.explain(0), (MARKUP, "value"), path := tmp_path / "why.html")
    assert MARKUP in tab.show(path.as_uri())
