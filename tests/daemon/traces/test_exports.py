"""Exports of particular systems, archives, files of messages, and data in memory."""

import gzip
import io
import re
import tracemalloc
import zipfile
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from gafcast import InputError
from tests.daemon.traces.test_formats import CLEAN, TWO, at, workbook

DATA = [
    ["Period start time", "LNCEL name", "DL volume"],
    [at("10:00"), "A", 1],
    [at("10:03"), "A", 2],
]
GLOSSARY = [
    ["KPI", "Title", "No."],
    ["Period start time", "Start", "1st"],
    ["DL volume", "MB", "2nd"],
]


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.mark.parametrize(
    "options", [{}, {"value_field": "DL volume"}, {"station_field": "LNCEL name"}]
)
@pytest.mark.parametrize("glossary", [GLOSSARY, list(zip(*GLOSSARY, strict=True))])
def test_a_glossary_sheet_is_passed_over(read, glossary, options):
    trace = read(workbook(Documentation=glossary, Data=DATA), **options)
    assert (trace.keys, trace.size) == ([("A", "DL volume")], 2)
    assert any("skipped" in note and "Documentation" in note for note in trace.notes)


def test_a_sheet_of_samples_that_lacks_a_named_column_is_not_passed_over(read):
    other = [["Period start time", "LNCEL name", "UL volume"], *DATA[1:]]
    with pytest.raises(InputError, match="sheet 'Up': has no column 'DL volume'"):
        read(workbook(Down=DATA, Up=other), value_field="DL volume")


def test_sheets_can_be_named(read):
    content = workbook(Hourly=DATA, Daily=[DATA[0], [at("00:00"), "B", 3]])
    assert read(content, sheet="daily").keys == [("B", "DL volume")]
    with pytest.raises(InputError, match=r"no sheet 'Weekly' \(--sheet\), only 'Hourly', 'Daily'"):
        read(content, sheet=["Daily", "Weekly"])


def staggered(header, *patterns):
    """Each pattern's rows are stamped 5 s after those of the one before."""
    return header + "".join(
        pattern.format(t=f"2026-01-20T10:{minute:02}:{5 * n:02}Z", y=minute + n / 2)
        for n, pattern in enumerate(patterns)
        for minute in range(30)
    )


def test_the_fields_of_an_influxdb_export_are_kpis(read):
    header = (
        "#group,false,false,true,false,false,true,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n"
        "#default,_result,,,,,,,\n,result,table,_start,_time,_value,_field,_measurement,host\n"
    )
    row = ",,0,2026-01-20T10:00:00Z,{{t}},{{y}},{},net,r1\n".format
    trace = read(staggered(header, row("rx"), row("tx")))
    assert (trace.keys, trace.steps.tolist()) == ([("r1", "rx"), ("r1", "tx")], [60_000] * 2)


@pytest.mark.parametrize("ports", [("eth0", "eth1"), (7, 8)])
def test_series_that_take_turns_under_any_heading_are_not_merged(read, ports):
    content = staggered("time,host,port,value\n", *(f"{{t}},r1,{port},{{y}}\n" for port in ports))
    with pytest.raises(InputError, match=r"'port' tells apart.*--station-field"):
        read(content)
    assert read(content, station_field=["host", "port"]).steps.tolist() == [60_000] * 2


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("浦东_1", "gbk"), ("东7", "gbk"), ("Тверь", "cp1251"), ("부산", "euc_kr")],
)
def test_another_script_is_never_garbled(read, name, encoding):
    content = f"time,station,value\n2026-01-20 10:00,{name},1\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).keys == [(name, "value")]


@pytest.mark.parametrize("name", ["Conceição", "Größe", "Jyväskylä «Länsi»", "Å 1 – °C"])
def test_western_accents_side_by_side_need_no_option(read, name):
    content = f"time,station,value\n2026-01-20 10:00,{name},1\n".encode("cp1252")
    assert read(content).keys == [(name, "value")]


def test_a_value_that_never_moves_beside_three_digits_that_do_is_one_number(read):
    lines = "".join(f"2026-01-20 10:{n:02},12,{300 + 7 * n}\n" for n in range(40))
    with pytest.raises(InputError, match="'12,300', that spills"):
        read("time,value,users\n" + lines)
    assert read("time,limit,users\n" + lines, value_field="users").size == 40


def test_an_archive_is_read_as_a_folder(read):
    files = {"n/a.csv": TWO, "s/a.csv": TWO, "b.csv.gz": gzip.compress(TWO.encode()), "x.txt": "Hi"}
    assert [station for station, _ in read(zipped(files)).keys] == ["b", "n/a", "s/a"]
    with pytest.raises(InputError, match=r"cell\.csv/a\.csv: is a damaged"):
        read(zipped({"a.csv": TWO * 99}).replace(b"a.csv", b"b.csv", 1))


def test_a_file_of_messages_is_a_trace(read, rows):
    lines = [f"pm,cell=A dl={n},ul=7i {1_768_903_200 + 180 * n}000000000\n" for n in range(4)]
    content = zipped({"1.lp": "".join(lines[:2]), "2.lp": "".join([*lines[2:], "pm,cell=A dl=\n"])})
    trace = read(content, until="2026-01-20 10:09")
    assert (trace.keys, trace.steps.tolist()) == ([("A", "pm.dl"), ("A", "pm.ul")], [180_000] * 2)
    assert sorted(rows(trace))[2] == ("2026-01-20 10:03", "A", 1)
    assert trace.rejected == {"bad_message": 1, "outside_period": 2}
    with pytest.raises(InputError, match=r"field 'dk' \(--value-field\)"):
        read(content, value_field=["ul", "dk"])


def test_blank_lines_under_a_wide_header_cost_nothing_and_keep_their_numbers(read):
    header = "time," + ",".join(f"c{n}" for n in range(200))
    rows = [f"2026-01-20 10:0{n}" + f",{n or 'x'}" * 200 for n in (1, 2, 0)]
    trace = read("\n".join([header, *rows[:2], *["", ",,,"] * 100_000, rows[2]]), wide="kpis")
    assert trace.size == 400
    assert "line 200004: 'x'" in trace.notes[-1]


@pytest.mark.parametrize(
    ("opening", "item", "count", "end"),
    [(b"[", b"{},", 2_000_000, b"{}]"), (b'{"a": [', b"1.5,", 5_100_000, b"1]}")],
)
def test_json_of_millions_of_things_that_are_no_samples_is_refused_before_it_is_parsed(
    read, opening, item, count, end
):
    content = opening + item * count + end
    tracemalloc.start()
    with pytest.raises(InputError, match=r"(too short to be|are not) samples"):
        read(content)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 64 * 2_000_000  # what the objects alone would take


@pytest.mark.parametrize("corner", [b"XFD1048576", b"CV1000000"])
def test_a_far_cell_is_refused_though_the_sheet_declares_no_size(read, corner):
    with zipfile.ZipFile(io.BytesIO(workbook(A=DATA))) as book:
        parts = {name: re.sub(b"<dimension.*?>", b"", book.read(name)) for name in book.namelist()}
    with pytest.raises(InputError, match="spans over"):
        read(
            zipped({name: part.replace(b'"C3"', b'"%s"' % corner) for name, part in parts.items()})
        )


def test_a_sheet_is_sized_though_its_cells_state_no_place(read):
    with zipfile.ZipFile(io.BytesIO(workbook(A=DATA))) as book:
        parts = {name: re.sub(rb'<c r="\w+"', b"<c", book.read(name)) for name in book.namelist()}
    assert read(zipped(parts)).size == read(workbook(A=DATA)).size
    end = b"</sheetData>"
    far = b'<row r="1000000">' + b"<c/>" * 99 + b"<c><v>1</v></c></row>" + end
    with pytest.raises(InputError, match="spans over"):
        read(zipped({name: part.replace(end, far) for name, part in parts.items()}))


def test_parquet_columns_of_rare_types_are_no_obstacle(read):
    columns = {
        "time": [at("10:00")],
        "value": pa.array([Decimal("1.5")], pa.decimal256(50, 2)),
        "blob": pa.array([b"\xff"]).dictionary_encode(),
        "extra": pa.array(["{}"], pa.json_()),
    }
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    assert next(read(content.getvalue()).batches()).value.tolist() == [1.5]


def test_a_series_and_generators_are_read(read, rows):
    table = pd.read_csv(CLEAN, dtype={"station": str}, parse_dates=["time"])
    sources = [
        table.set_index(["time", "station"])["value"].rename(None),
        (record for record in table.to_dict("records")),
        (table[start : start + 50] for start in range(0, 150, 50)),
        Path(CLEAN.parent).glob("clean.*"),
    ]
    for source in sources:
        assert rows(read(source)) == rows(read(CLEAN))


@pytest.mark.parametrize(
    "source", [None, 7, iter([1.5]), [(1, 2)], pl.Series(["a"]), pd.Series([1.5]), io.StringIO(TWO)]
)
def test_other_objects_are_refused(read, source):
    with pytest.raises(InputError, match=r"cannot read this|no column holds times"):
        read(source)
