from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from gafcast import InputError
from gafcast.daemon.inputs.traces import parse_time
from gafcast.daemon.settings.traces import TraceSettings

EVENING = int(datetime(2026, 10, 24, 23, tzinfo=UTC).timestamp() * 1000)
MADRID = TraceSettings(timezone="europe/madrid")


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-10-24T23:00:00Z",
        "2026-10-24t23:00z",
        "2026-10-25T04:30:00.000+05:30",
        "2026-10-24 18:00-0500",
        "2026-10-25 01:00:00+02",
        "2026-10-25 01:00 CEST",
        "2026-10-25 07:00 UTC+8",
        "2026/10/24 23:00",
        "2026-10-25T01:00+02:00[Europe/Madrid]",
        "2026-10-24 23:00:00 +0000 UTC",
        "2026-10-24 23",
        "24.10.2026 23:00:00",
        "24.10.2026 23.00.00",
        "10.24.2026 23:00",
        "10/24/2026 11:00:00 PM",
        "10/24/2026, 11:00 p.m.",
        "10/24/2026 11 PM",
        "24/10/2026 11:00:00 p. m.",
        "24-OCT-26 11.00.00.000000 PM",
        "24 October 2026 23:00",
        "Oct 24, 2026 @ 23:00:00.000",
        "October 24th, 2026 at 11:00 PM",
        "Sat Oct 24 23:00:00 UTC 2026",
        "Sat, 24 Oct 2026 23:00:00 GMT",
        "23:00 24/10/2026",
        "24/Oct/2026:23:00:00 +0000",
        "2026年10月24日 23:00",
        "20261024T230000Z",
        "20261025.0100+0200",
        "20261024230000",
        "202610242300",
        "2026102423",
        "20261024 23:00",
        "2026-10-24_23-00-00",
        "10/24/2026 23:00 DST",
        "2026-10-24 23:00:00,000",
        "1792882800",
        "1792882800000",
        "1792882800.0",
        "1792882800000000",
        "1792882800000000000",
        "46319.9583333",
        "46319,9583333",
        "2026-10-24 23:00 - 00:00",
        "2026-10-24 18:00-05:00",
    ],
)
def test_usual_spellings_of_one_instant(read, spelling):
    trace = read(f"time\tvalue\n{spelling}\t1\n")
    assert next(trace.batches()).time.tolist() == [EVENING]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date,Time", "24/10/2026,23:15"),
        ("Time,Day", "11:15 PM,2026-10-24"),
        ("DATE_ID,HOUR_ID,MIN_ID", "2026-10-24 00:00:00,23,15"),
        ("date,hour,minute", "20261024,23,15"),
        ("Date,Start,End", "2026-10-24,23:15,23:30"),
        ("Date,Period", "2026-10-24,23:15-23:30"),
        ("day,stamp", "2026-10-24,2026-10-24 23:15"),
    ],
)
def test_a_time_spread_over_columns(read, rows, header, cells):
    assert rows(read(f"{header},load\n{cells},1\n")) == [("2026-10-24 23:15", "cell", 1)]


@pytest.mark.parametrize("other", ["00:15", "2026-11-05 10:00"])
def test_a_duration_or_an_export_time_is_not_taken_for_the_time(read, rows, other):
    assert rows(read(f"date,load,other\n2026-10-24,1,{other}\n")) == [
        ("2026-10-24 00:00", "cell", 1)
    ]


@pytest.mark.parametrize("field", ["date", "time"])
def test_naming_half_of_a_split_time_brings_the_other(read, rows, field):
    trace = read("date,time,y\n2026-10-24,24:00,1\n", time_field=field)
    assert rows(trace) == [("2026-10-25 00:00", "cell", 1)]


@pytest.mark.parametrize("dates", [["01/02/2026"], ["24.10.26"], ["13/02/2026", "02/14/2026"]])
def test_an_open_date_order_is_asked_about(read, dates):
    with pytest.raises(InputError, match=rf"line 2: '{dates[0]}'.*--date-order dmy or"):
        read("\n".join(["date,y", *(f"{date},1" for date in dates)]))


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("MDY", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_the_date_order_option_settles_it(read, rows, order, day):
    assert rows(read("date,y\n01/02/03,1\n", date_order=order))[0][0] == f"{day} 00:00"


def test_a_date_order_that_the_file_contradicts_is_refused(read):
    with pytest.raises(InputError, match="order dmy, not mdy"):
        read("date,y\n12/02/2026,1\n13/02/2026,1\n", date_order="mdy")


def test_one_daily_file_shows_the_date_order_for_the_others(read, rows, tmp_path):
    for day in (11, 12, 13):
        (tmp_path / f"{day}.csv").write_text(f"time,cell,y\n{day}/02/2026 10:00,A,1\n")
    assert [time[:10] for time, _, _ in rows(read(tmp_path))] == [
        f"2026-02-{d}" for d in (11, 12, 13)
    ]


def night(minutes, first=-120, last=240):
    """Madrid's clock as it goes back; the value is the minutes since 00:00 UTC."""
    zone, change = ZoneInfo("Europe/Madrid"), datetime(2026, 10, 25, tzinfo=UTC)
    return [
        f"{(change + timedelta(minutes=n)).astimezone(zone):%Y-%m-%d %H:%M},A,{n}"
        for n in range(first, last, minutes)
    ]


@pytest.mark.parametrize(
    "lines",
    [
        night(15),
        night(60),
        night(15)[::-1],
        night(60)[::-1],
        sorted(night(15), key=lambda line: line[:16]),
        [line for line in night(15) if not line.endswith((",0", ",15"))],
        night(15, first=75),
        night(15, last=45),
        night(15)[:14] + night(15)[13:],
    ],
    ids=[
        "plain",
        "hourly",
        "newest-first",
        "hourly-newest-first",
        "sorted",
        "gaps",
        "starts-in",
        "ends-in",
        "repeat",
    ],
)
def test_file_order_tells_the_two_hours_apart(read, lines):
    trace = read("\n".join(["time,station,value", *lines]), timezone="Europe/Madrid")
    _, time, value = next(trace.batches())
    assert (time == EVENING + (60 + value) * 60_000).all()
    assert len(time) == len(lines)


@pytest.mark.parametrize(
    "files", [[night(15)] * 2, [night(15, n, n + 60) for n in range(-60, 180, 60)]]
)
def test_the_repeated_hour_may_span_files_or_be_in_two(read, tmp_path, files):
    for number, lines in enumerate(files):
        (tmp_path / f"{number}.csv").write_text("\n".join(["time,station,value", *lines]))
    _, time, value = next(read(tmp_path, timezone="Europe/Madrid").batches())
    assert (time == EVENING + (60 + value) * 60_000).all()
    assert len(time) == sum(map(len, files))


def test_shuffled_rows_of_the_repeated_hour_are_left_out_not_guessed(read):
    lines = night(15)[::2] + night(15)[1::2]
    trace = read("\n".join(["time,station,value", *lines]), timezone="Europe/Madrid")
    assert trace.rejected == {"ambiguous_time": 8}


def test_a_time_that_the_clocks_skip_is_rejected(read):
    trace = read("t,y\n2026-03-29 01:30,1\n2026-03-29 02:30,2\n2026-03-29 03:30,3", timezone="CET")
    assert (trace.size, trace.rejected) == (2, {"bad_time": 1})


def test_without_a_zone_the_repeated_hour_and_the_option_are_named(read):
    path = Path(__file__).parent / "forms/madrid_local_time.csv"
    with pytest.raises(InputError, match=r"2026-10-25 02:00.*--timezone"):
        read(path)
    assert read(path, timezone="UTC").size == 120


def test_from_is_included_and_until_is_not(read, rows):
    options = {
        "from": "2026-10-25 01:00",
        "until": "2026-10-25T00:00Z",
        "timezone": "Europe/Madrid",
    }
    trace = read("\n".join(["time,station,value", *night(30)]), **options)
    assert [value for _, _, value in rows(trace)] == [-60, -30]
    assert trace.rejected == {"outside_period": 10}


def test_a_typed_time_is_local_unless_it_states_its_offset():
    typed = ["2026-10-25 01:00", "25/10/2026 1:00", "2026-10-24T23:00Z", "1792882800"]
    assert {parse_time(text, MADRID, "--at") for text in typed} == {EVENING}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("noon", "not a time"),
        ("2026", "not a time"),
        ("", "not a time"),
        ("2026-10-25 02:30", "comes twice"),
        ("2026-03-29 02:30", "skipped"),
        ("01/02/2026", "--date-order"),
    ],
)
def test_a_typed_time_that_is_unclear_is_refused(text, cause):
    with pytest.raises(InputError, match=f"--at: .*{cause}"):
        parse_time(text, MADRID, "--at")


@pytest.mark.parametrize(
    ("header", "first", "second", "options"),
    [
        ("Date,Time", "20261020,0015", "20261020,2300", {}),
        ("Date,Time", "2026-10-20,1500", "2026-10-20,230000", {}),
        ("Date,Time,", "2026-10-20,12:15,AM", "2026-10-20,11:00,PM", {}),
        ("time_utc", "2026-10-20 00:15", "2026-10-20 23:00", {"timezone": "Europe/Madrid"}),
        ("Time (UTC-03:30)", "2026-10-19 20:45", "2026-10-20 19:30", {}),
        ("Time (UTC+1)", "2026-10-20 02:15", "2026-10-21 01:00", {"timezone": "Europe/Madrid"}),
    ],
)
def test_a_time_is_read_with_its_heading_and_the_columns_beside_it(
    read, rows, header, first, second, options
):
    trace = read(f"{header},y\n{first},1.5\n{second},2.5\n", value_field="y", **options)
    assert rows(trace) == [("2026-10-20 00:15", "cell", 1.5), ("2026-10-20 23:00", "cell", 2.5)]


@pytest.mark.parametrize("hours", [("1 AM", "1 PM"), ("1h", "13h")])
def test_a_spelled_hour_is_no_station(read, rows, hours):
    trace = read("Date,Hour,y\n2026-10-20,{},1\n2026-10-20,{},2\n".format(*hours))
    assert rows(trace) == [("2026-10-20 01:00", "cell", 1), ("2026-10-20 13:00", "cell", 2)]
