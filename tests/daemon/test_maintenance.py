from datetime import datetime

import pytest

from gafcast import InputError
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.inputs.maintenance import read_maintenance


def utc(text):
    return int(datetime.fromisoformat(text + "Z").timestamp() * 1000)


@pytest.fixture
def read(tmp_path):
    def read(text, timezone="UTC"):
        (tmp_path / "works.csv").write_text(text, encoding="utf-8")
        return read_maintenance(tmp_path / "works.csv", timezone)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "station,from,until\n0042,2026-11-13 22:00,2026-11-14 02:00\n",
        "station,from,until\n0042,2026-11-13T23:00:00+01:00,2026-11-14T02:00:00Z",
        "\ufeffWorks\r\n\r\nCell Name;Start Time;End Time\r\n"
        "0042;13.11.2026 22:00;14.11.2026 02:00\r\n;;",
        "Ticket,Site,Start date,Start time,End date,End time\n"
        "A,0042,11/13/2026,22:00,11/14/2026,02:00",
        "until\tkpi\tfrom\tstation\n2026-11-14 02:00\t*\t2026-11-13 22:00\t 0042 \n",
    ],
)
def test_the_ways_that_operators_save_it_give_the_same_window(read, text):
    assert read(text) == [
        MaintenanceWindow("0042", utc("2026-11-13T22:00"), utc("2026-11-14T02:00"))
    ]


def test_a_kpi_narrows_a_window(read):
    rows = "station,from,until,KPI\nBCN-*,2026-11-13,2026-11-14,up\nA,2026-11-13,2026-11-14,\n"
    assert [(w.station, w.kpi) for w in read(rows)] == [("BCN-*", "up"), ("A", None)]


def test_a_heading_that_says_utc_overrides_the_zone(read):
    (window,) = read("site,From (UTC),To (UTC)\nA,2026-11-13 22:00,2026-11-14", "Europe/Madrid")
    assert (window.start, window.until) == (utc("2026-11-13T22:00"), utc("2026-11-14T00:00"))


def test_a_window_in_the_repeated_hour_covers_both_passes(read):
    (window,) = read("station,from,until\nA,2026-10-25 02:15,2026-10-25 02:45", "Europe/Madrid")
    assert (window.start, window.until) == (utc("2026-10-25T00:15"), utc("2026-10-25T01:45"))


@pytest.mark.parametrize("text", ["", "station,from,until\n", "station,from,until\n,,\n"])
def test_a_file_with_no_rows_mutes_nothing(read, text):
    assert read(text) == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",2026-11-13,2026-11-14", "line 3 has no station"),
        ("B,2026-11-13,2026-11-13", "line 3 does not end after it begins"),
        ("B,2026-11-13,", "line 3: '' is not a time"),
        ("B,tonight,2026-11-14", "line 3: 'tonight' is not a time"),
        ("B,01/02/2026,01/03/2026", "line 3: '01/02/2026' could be day first or month first"),
        ("B,2026-03-29 02:30,2026-03-30", "line 3: .* skipped when the clocks of Europe/Madrid"),
    ],
)
def test_a_wrong_row_is_named(read, row, message):
    with pytest.raises(InputError, match=rf"works\.csv: {message}"):
        read(f"station,from,until\nA,2026-11-01,2026-11-02\n{row}\n", "Europe/Madrid")


def test_a_missing_column_or_file_is_named(read, tmp_path):
    with pytest.raises(InputError, match="no column called until"):
        read("station,from\nA,2026-11-01\n")
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_maintenance(tmp_path / "absent.csv", "UTC")
