"""The report and `explain --plot`, as files. test_browser.py opens them."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gafcast import InputError
from gafcast.daemon.web.plot import plot_explanation
from gafcast.daemon.web.report import Report, observer, top_incidents
from gafcast.daemon.web.report.spans import Extent, choose
from tests.daemon.web.rig import MARKUP, WINDOW, Stream, parts_of, read, with_outage
from tests.streams import STEP, traffic


def test_a_short_replay_is_reported_whole_with_the_worst_incident_first(tmp_path):
    writer = Report(tmp_path / "report.html")
    stream = Stream(writer)
    fleet = {"A": traffic(400, 1), "B": with_outage(start=200, until=260), "C": traffic(400, 2)}
    for start in range(0, 400, 100):
        stream.send({name: values[start : start + 100] for name, values in fleet.items()}, start)
    stream.send({"new": traffic(7)}, 400)
    writer.close({"samples": 1207, "overall": {"relative_mae": 0.8, "coverage": 0.9}})

    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    parts = parts_of(tmp_path / "report.html")
    first = read(parts["incidents"])[0]["incident"]
    assert (first["station"], first["kind"]) == ("B", "outage")
    assert len(read(parts[f"evidence-{first['id']}"])["attributions"]) == WINDOW
    assert read(parts["fleet"])["station"][0] == "B"
    assert read(parts["index"]).items() >= {"error_ratio": 0.8, "coverage": 0.9}.items()
    lengths = {
        station: (read(parts[part])["count"], whole)
        for station, _, part, whole in read(parts["index"])["charted"]
    }
    assert lengths.items() >= {"A": (400, True), "B": (400, True), "new": (7, True)}.items()


def test_a_long_replay_keeps_to_its_size_and_spends_it_on_the_incidents(tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "PARTS_BYTES", 120_000)
    monkeypatch.setattr(observer, "EXPLANATION_BYTES", 5000)
    monkeypatch.setattr(top_incidents, "MOST_INCIDENTS", 3)
    writer = Report(tmp_path / "report.html")
    stream = Stream(writer)
    fleet = {str(n): with_outage(6000, 1000, 1030 + n, n) for n in range(8)}
    stream.send(fleet)
    writer.close({})

    parts = parts_of(tmp_path / "report.html")
    index = read(parts.pop("index"))
    assert sum(map(len, parts.values())) <= 120_000
    assert [one["incident"]["station"] for one in read(parts["incidents"])] == ["7", "6", "5"]
    assert [(chart[0], chart[-1]) for chart in index["charted"][:3]] == [(n, False) for n in "765"]
    assert [station for station, *_ in index["highlights"]][:3] == list("765")
    assert read(parts["outline-0"])["step"] * read(parts["outline-0"])["count"] >= 5990 * STEP
    assert sum(count for *_, count in index["onsets"]["counts"]) == len(
        {e.id for e in stream.events}
    )


def test_one_trace_too_long_for_the_report_fills_it_with_its_newest_part(tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "PARTS_BYTES", 100_000)
    monkeypatch.setattr(observer, "EXPLANATION_BYTES", 0)
    writer = Report(tmp_path / "report.html")
    Stream(writer).send({"A": traffic(10_000, noise=0.01)})
    writer.close({})
    assert 40_000 < len(parts_of(tmp_path / "report.html")["timeline-0"]) < 100_000


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 9000)), min_size=1, max_size=6),
    st.integers(0, 20_000),
)
def test_chosen_spans_fit_the_room_and_are_whole_when_all_fit(shapes, room):
    extents = {
        n: Extent(first, first + size - 1, 1, size) for n, (first, size) in enumerate(shapes)
    }
    chosen = choose(extents, [], room, WINDOW)
    assert sum(last - first + 1 for spans in chosen.values() for first, last in spans) <= room
    if sum(size for _, size in shapes) <= room:
        assert chosen == {n: [(extent.first, extent.last)] for n, extent in extents.items()}


def explained(values):
    stream = Stream()
    stream.send({"A": values})
    return stream.engine.explain(0)


def test_a_forecast_is_drawn_with_its_field(tmp_path):
    plot_explanation(explained(traffic(100)), ("基地局 $a^$", "value"), tmp_path / "why.PNG")
    image = Image.open(tmp_path / "why.PNG").convert("RGB")
    field = image.crop(
        (0.7 * image.width, 0.3 * image.height, 0.9 * image.width, 0.7 * image.height)
    )
    assert len(field.getcolors(10**6)) > 100


@pytest.mark.parametrize(
    ("values", "name", "start"), [([5] * 60, "flat.svg", b"<?xml"), ([5], "first.pdf", b"%PDF")]
)
def test_a_flat_or_new_series_is_drawn_too(tmp_path, values, name, start):
    plot_explanation(explained(values), (MARKUP, "value"), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["why.html", "why.svg"])
def test_a_plot_that_cannot_be_written_names_the_cause(tmp_path, name):
    with pytest.raises(InputError, match="No such"):
        plot_explanation(explained([5] * 60), ("A", "value"), tmp_path / "gone" / name)


def test_a_name_that_no_font_has_is_warned_of_and_arabic_is_not(tmp_path, capsys):
    plot_explanation(explained([5] * 60), ("برج", "value"), tmp_path / "a.svg")
    assert capsys.readouterr().err == ""
    plot_explanation(explained([5] * 60), ("a\U00013000", "value"), tmp_path / "a.svg")
    assert "No installed font has \U00013000" in capsys.readouterr().err


def test_the_ticks_of_a_kpi_near_its_top_differ(tmp_path):
    plot_explanation(explained(99.9 + traffic(60) / 1e5), ("A", "value"), tmp_path / "a.svg")
    ticks = re.findall(r"<!-- (99\.[\d]+) -->", (tmp_path / "a.svg").read_text("utf-8"))
    assert len(set(ticks)) == len(ticks) > 2


def test_a_long_name_keeps_its_end_in_the_title(tmp_path):
    plot_explanation(explained([5] * 60), ("region/" * 15 + "cell-7", "value"), tmp_path / "a.svg")
    assert "region/cell-7 -->" in (tmp_path / "a.svg").read_text("utf-8")
