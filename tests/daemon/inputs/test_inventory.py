import pytest

from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.inputs.maintenance import read_maintenance, unknown_places
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.reloads import Reloads

INVENTORY = {
    "A1": {"site": "A", "hub": "H7", "sector": "1"},
    "A2": {"site": "A", "hub": "H8", "sector": "2"},
    "B1": {"site": "B", "hub": "H7", "sector": "1"},
}


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total,,61\n"),
        ("", ",Grand total,61\nTotal: 2 cells,,\n"),
        (",,m\n", "```\n"),
        ("(name),text,[m]\n", "station,site,height\n"),
    ],
)
def test_totals_and_units_are_no_stations(tmp_path, above, below):
    path = tmp_path / "cells.csv"
    path.write_text(f"station,site,height\n{above}Total-2,A,30\nSum Hill,B,31\n{below}")
    assert read_inventory(path) == {
        "Total-2": {"site": "A", "height": "30"},
        "Sum Hill": {"site": "B", "height": "31"},
    }


@pytest.mark.parametrize(
    ("heading", "name", "muted", "is_known"),
    [
        ("Site", "a", {"A1", "A2"}, True),
        ("station", "B", {"B1"}, True),
        ("hub", "H7", {"A1", "B1"}, True),
        ("hub", "H*", {"A1", "A2", "B1"}, True),
        ("station", "New", set(), True),
        ("station", "1", set(), False),
        ("site", "C*", set(), False),
    ],
)
def test_maintenance_covers_a_site_or_says_that_it_covers_nothing(
    tmp_path, heading, name, muted, is_known
):
    path = tmp_path / "works.csv"
    path.write_text(f"{heading},from,until\n{name},2026-11-13,2026-11-14\n")
    assert {window.station for window in read_maintenance(path, "UTC", INVENTORY)} == {name, *muted}
    notes = unknown_places(path, "UTC", INVENTORY, ["new"])
    assert notes == ([] if is_known else [f"{path}: no known station or site is called '{name}'"])


def test_the_daemon_mutes_a_site_and_logs_a_row_that_mutes_nothing(tmp_path, caplog):
    cells, works = tmp_path / "cells.csv", tmp_path / "works.csv"
    cells.write_text("station,site\nA1,A\n")
    works.write_text("site,from,until\nA,2026-11-13,2026-11-14\nZ,2026-11-13,2026-11-14\n")
    files = {"inventory": cells, "maintenance": works}
    reloads = Reloads(StreamSettings.of(kafka="127.0.0.1:1", topic="t", **files))
    assert "A1" in [window.station for window in reloads.windows]
    assert "no known station or site is called 'Z'" in caplog.text
    caplog.clear()
    reloads.changes(forced=True, stations=["Z"])
    assert "'Z'" not in caplog.text
