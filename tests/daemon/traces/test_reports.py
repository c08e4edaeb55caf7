"""Exports laid out for people to read give the clean file's samples, or say what is wrong."""

import io
from datetime import UTC, datetime, timedelta
from itertools import cycle

import pytest
import xlsxwriter

from gafcast import InputError

TIMES = [f"2026-01-20 10:{minute:02}" for minute in range(0, 18, 3)]
CLEAN = [(time, cell, 10.0 * n + len(cell)) for n, time in enumerate(TIMES) for cell in ("A", "B2")]


def csv(*table):
    return "".join(",".join(map(str, row)) + "\n" for row in table)


def workbook(table, merges=(), left=0):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("R&D")
        for column, first, last in merges:
            sheet.merge_range(first, left + column, last, left + column, "")
        for place, row in enumerate(table):
            sheet.write_row(place, left, row)
    return content.getvalue()


@pytest.mark.parametrize(
    ("heading", "zone", "utc"),
    [
        ("Time Zone", "Europe/Madrid", "09:00"),
        ("tz", "CET", "09:00"),
        ("UTC offset", "-5", "15:00"),
        ("UTC offset", "5.5", "04:30"),
        ("utc_offset", "3600", "09:00"),
        ("UTC offset (min)", "120", "08:00"),
        ("offset", "+0530", "04:30"),
        ("huso", "UTC-03:30", "13:30"),
        ("zone", "WEST", "10:00"),
        ("offset", "7", "10:00"),
        ("timezone", "", "10:00"),
    ],
)
def test_a_zone_column_places_local_times(read, rows, heading, zone, utc):
    trace = read(csv(["time", heading, "value"], *([time, zone, 1] for time in TIMES)))
    assert (rows(trace)[0], trace.size) == ((f"2026-01-20 {utc}", "cell", 1), 6)


@pytest.mark.parametrize("zones", [["+02:00", "+01:00"], ["Europe/Madrid"] * 2])
def test_a_zone_column_carries_a_trace_through_the_repeated_hour(read, rows, zones):
    table = [[f"2026-10-25 02:{m}", zone, m] for zone in zones for m in ("00", "30")]
    found = rows(read(csv(["time", "tz", "value"], *table)))
    assert [time[11:] for time, _, _ in found] == ["00:00", "00:30", "01:00", "01:30"]


def test_an_unknown_zone_asks_for_one_unless_the_time_needs_none(read, rows):
    content = "time,timezone,value\n2026-01-20 10:00,IST,1\n"
    with pytest.raises(InputError, match=r"'IST' is not a known time zone.*--timezone"):
        read(content)
    assert rows(read(content, timezone="Asia/Kolkata"))[0][0] == "2026-01-20 04:30"
    assert rows(read(content.replace(":00", ":00Z")))[0][0] == "2026-01-20 10:00"


@pytest.mark.parametrize("word", ["Total", "SUM", "Grand total:"])
def test_totals_with_a_time_are_not_a_station(read, rows, word):
    totals = [(time, word, 99) for time in TIMES]
    trace = read(csv(["time", "cell", "value"], *totals, *CLEAN))
    assert (rows(trace), trace.rejected, trace.steps.tolist()) == (CLEAN, {}, [180_000] * 2)
    assert any(word in note for note in trace.notes)
    assert rows(read(csv(["time", "cell", "value"], *totals))) == totals


def test_a_station_whose_name_starts_as_a_total_stays(read):
    trace = read(csv(["time", "cell", "value"], *CLEAN, [TIMES[0], "Total-2", 1]))
    assert trace.keys[-1][0] == "Total-2"


@pytest.mark.parametrize("left", [0, 2])
@pytest.mark.parametrize(("column", "span"), [(0, 2), (1, 6)], ids=["times", "stations"])
def test_a_merged_cell_stands_in_each_of_its_rows(read, rows, column, span, left):
    table = [list(row) for row in sorted(CLEAN, key=lambda row: row[column])]
    for place, row in enumerate(table):
        row[column] = None if place % span else row[column]
    merges = [(column, 3 + first, 2 + first + span) for first in range(0, 12, span)]
    top = [[], ["Report"], ["time", "cell", "value"]]
    trace = read(workbook([*top, *table, [None, None, 5]], merges, left))
    assert (rows(trace), trace.rejected) == (CLEAN, {"bad_time": 1})


@pytest.mark.parametrize(
    ("header", "end", "values"),
    [
        ("value,", ",", ["987", "1,234", "2,001.5"]),
        ("value,Comment", ",", ["1,987", "1,234", "2,001"]),
        ("value,Comment", "", ["987", "1,234", "2,001"]),
        ("value,alarm", ",", ["987", "1,234", "2,001"]),
        ("value,users,alarm,ticket", ",7,,", ["987", "1,234", "2,001"]),
    ],
)
def test_thousands_that_spill_into_an_empty_column_are_refused(read, header, end, values):
    lines = (f"{time},{value}{end}\n" for time, value in zip(TIMES, values * 2, strict=True))
    with pytest.raises(InputError, match="without thousands separators"):
        read(f"time,{header}\n" + "".join(lines))


def many(header, row, numbers, count=60):
    """`row` has {} for a number. The numbers come round again until there are `count` rows."""
    times = (datetime(2026, 1, 20, tzinfo=UTC) + timedelta(minutes=3 * n) for n in range(count))
    lines = (f"{time},{row.format(n)}\n" for time, n in zip(times, cycle(numbers)))
    return f"time,{header}\n" + "".join(lines)


SPREAD = [1000 + 137 * n for n in range(60)]
NARROW = [1200 + 7 * n for n in range(60)]


@pytest.mark.parametrize(
    ("header", "row", "numbers", "count"),
    [
        ("value,alarm", "{:,},", SPREAD, 60),
        ("value,alarm", "{:,},", NARROW, 60),
        ("value,alarm", "{:,.1f},", SPREAD[1:], 4),
        ("value,alarm", "{:,}", SPREAD, 60),
        ("value,alarm", "{:,}", [987, *SPREAD], 6),
        ("value,,", "{:,},", NARROW, 60),
        ("value,users,alarm", "{:,},7,", SPREAD, 60),
        ("value,alarm,ticket", "{:,},,", [1234 * n for n in SPREAD], 60),
        ("value", "{:,}", SPREAD, 60),
    ],
)
def test_thousands_that_spill_in_every_row_are_refused(read, header, row, numbers, count):
    with pytest.raises(InputError, match=r"thousands separators|1,234 needs quotes"):
        read(many(header, row, numbers, count))


@pytest.mark.parametrize(
    ("header", "row", "pairs"),
    [
        ("value,users", "{}", [f"{1 + n % 9},{100 + 13 * n}" for n in range(60)]),
        ("value,users", "{},", [f"{1 + n % 9},{100 + 13 * n}" for n in range(60)]),
        ("value,availability", "{},", [f"{1 + n},100.00" for n in range(60)]),
        ("value,mnc", "{},", [f"{1 + n},0{n % 3}1" for n in range(60)]),
        ("value,pci", "{}", [f"{1 + n},{7 * n:03}" for n in range(60)]),
        ("value,users", "{},", [f'"{n // 1000}","{n % 1000:03}"' for n in SPREAD]),
    ],
)
def test_a_count_beside_a_count_or_a_code_is_not_one_number(read, rows, header, row, pairs):
    values = [value for _, _, value in rows(read(many(header, row, pairs)))]
    assert values == [int(pair.split(",")[0].strip('"')) for pair in pairs]


@pytest.mark.parametrize(
    ("header", "row"),
    [("cell,value", "12,{},"), ("cell,value,comment", "12,{}"), ("period,value", "180,{},")],
)
def test_a_station_or_a_period_is_not_the_thousands_of_the_value_after_it(read, rows, header, row):
    numbers = [100.5 + 13 * n for n in range(60)]
    assert [value for _, _, value in rows(read(many(header, row, numbers)))] == numbers


@pytest.mark.parametrize("end", ["", ","])
def test_small_numbers_side_by_side_are_not_thousands(read, rows, end):
    lines = (f"{time},12,{'' if time == TIMES[2] else 345}{end}\n" for time in TIMES)
    trace = read("time,value,users\n" + "".join(lines))
    assert rows(trace) == [(time, "cell", 12) for time in TIMES]


def sections(*titles):
    """Each goes on where the one before ends, so that no time repeats."""
    start = datetime.fromisoformat("2026-01-20")
    for part, title in enumerate(titles):
        yield from (["Traffic report"], title, ["time", "value"])
        for n in range(30 * part, 30 * part + 30):
            yield [f"{start + timedelta(minutes=3 * n):%Y-%m-%d %H:%M}", part]
        yield from (["Total", 30 * part], [])


@pytest.mark.parametrize("form", ["csv", "blocks", "xlsx"])
@pytest.mark.parametrize("label", ["Cell: {}", "Station {}", "Site name,{}"])
def test_sections_are_the_stations_that_their_titles_name(read, rows, request, form, label):
    if form == "blocks":
        request.getfixturevalue("little_memory")
    cells = ["0042", "0043", "0042"]
    table = list(sections(*(label.format(cell).split(",") for cell in cells)))
    trace = read(workbook(table) if form == "xlsx" else csv(*table))
    expected = [(cell, part) for part, cell in enumerate(cells) for _ in range(30)]
    assert ([row[1:] for row in rows(trace)], trace.rejected) == (expected, {})


def test_sections_under_other_titles_are_refused(read):
    with pytest.raises(InputError, match=r"titled 'BCN-2', after one titled 'BCN-1'.*station col"):
        read(csv(*sections(["BCN-1"], ["BCN-2"])))


@pytest.mark.parametrize(
    "titles",
    [
        ("Page 1 of 2", "Page 2 of 2"),
        ("Saved 2026-01-20T10:00:00Z", "Saved 2026-01-21T11:30:00Z"),
        ("January 2026", "February 2026"),
        ("Cell: A", "Cell: A"),
    ],
)
def test_pages_of_one_station_stay_one(read, titles):
    trace = read(csv(*sections(*([title] for title in titles))))
    assert (trace.keys, trace.size) == ([("cell", "value")], 60)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize(("days", "swapped"), [(20, True), (365, True), (20, False)])
def test_dates_that_a_spreadsheet_half_converted_are_restored(read, rows, spelling, days, swapped):
    def cell(time):
        if time.day > 12:
            return time.strftime(spelling)
        return time.replace(month=time.day, day=time.month) if swapped else time

    times = [datetime.fromisoformat("2026-01-01 10:00") + timedelta(n) for n in range(days)]
    trace = read(workbook([["time", "value"], *([cell(t), n] for n, t in enumerate(times))]))
    assert rows(trace) == [(f"{t:%Y-%m-%d %H:%M}", "cell", n) for n, t in enumerate(times)]
