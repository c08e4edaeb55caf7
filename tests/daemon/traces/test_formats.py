import gzip
import io
import json
import os
import subprocess
import sys
from datetime import datetime, time
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from gafcast import InputError
from gafcast.daemon.inputs.traces.tables.opening import read_table
from gafcast.daemon.simulator import simulate
from tests.damaged_traces import try_one

FORMS = Path(__file__).parent / "forms"
CLEAN = FORMS / "clean.csv"
TWO = "time,value\n2026-01-20 10:00,1\n2026-01-20 10:03,2\n"


def at(clock):
    return datetime.fromisoformat(f"2026-01-20 {clock}")


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(table):
                sheet.write_row(place, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(
    "form",
    ["messages.jsonl", "semicolons.csv", "titled.csv", "unicode_text.txt", "madrid_local_time.csv"],
)
def test_every_form_gives_the_clean_samples(read, rows, request, form, in_blocks):
    expected = sorted(rows(read(CLEAN)))
    assert expected[0] == ("2026-10-24 23:00", "0042", 1858.7)
    if in_blocks:
        request.getfixturevalue("little_memory")
    trace = read(FORMS / form, timezone="Europe/Madrid" if "madrid" in form else "UTC")
    assert sorted(rows(trace)) == expected
    assert (trace.size, trace.rejected, trace.steps.tolist()) == (120, {}, [180_000] * 2)


def test_vendors_marks_are_gaps_not_zeros(read, rows):
    values = [value for _, _, value in rows(read(FORMS / "holes.csv"))]
    assert (len(values), values.count(None), values.count(0)) == (120, 5, 0)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_generated_files_read_exactly_and_damaged_ones_never_crash(tmp_path, first):
    outcomes = {try_one(seed, tmp_path / "trace") for seed in range(first, first + 100)}
    assert len(outcomes) == 3


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\ntime;value\n2026-01-20 10:00;1\n2026-01-20 10:03;2",
        "Report,Traffic\nFrom,2026-01-20 10:00\nTo,2026-01-20 10:03\nBy,ops\n\n" + TWO,
        "Period,Downlink\nStart,Volume\n(UTC),MB\n2026-01-20 10:00,1\n2026-01-20 10:03,2\n",
        "PERIOD_START_TIME;Volume\n;LTE_5212a\n01.20.2026 10:00:00;1\n01.20.2026 10:03:00;2\n",
        TWO + "Total,3\n",
        TWO + "Average of 2 rows,1.5\n,\n",
        "\ufefftime,value\n2026-01-20 10:00,1\n\ufefftime,value\n2026-01-20 10:03,2\n",
        "2026-01-20 10:00,1\n2026-01-20 10:03,2\n",
        ",time,load\n0,2026-01-20 10:00,1\n1,2026-01-20 10:03,2\n",
        ",load\n2026-01-20 10:00,1\n2026-01-20 10:03,2\n",
        'time, value\n"2026-01-20 10:00", "1"\n"2026-01-20 10:03", "2"\n',
        "time   value\n2026-01-20T10:00  1\n2026-01-20T10:03  2\n",
        'time,"DL\nvolume"\n2026-01-20 10:00,1\n2026-01-20 10:03,2\n',
        "time,^.*$\n2026-01-20 10:00,1\n2026-01-20 10:03,2\n",
        TWO.encode("utf-16-be"),
        gzip.compress(TWO.encode("utf-16")),
        '[{"time": "2026-01-20 10:00", "value": 1},\n{"time": "2026-01-20 10:03", "value": 2}]',
        '[{"time": "2026-01-20 10:00", "value": 1}]\n{"time": "2026-01-20 10:03", "value": "2"}',
        '{"rows": [{"t": "2026-01-20 10:00", "y": 1}, {"t": "2026-01-20 10:03", "y": 2}]}',
    ],
)
def test_a_file_as_people_save_it_gives_its_two_samples(read, rows, content):
    trace = read(content)
    assert rows(trace) == [("2026-01-20 10:00", "cell", 1), ("2026-01-20 10:03", "cell", 2)]
    assert not trace.rejected


def test_each_bad_value_is_counted_once_and_its_line_is_named(read, rows):
    trace = read(
        "time,station,value\n"
        "2026-01-20 10:00,A,1\n"
        "2026-01-20 10:03,A,2,5\n"
        '2026-01-20 10:06,A,"3\n'
        "yesterday,A,4\n"
        "2026-02-30 10:09,,oops\n"
        "1970-01-01 00:00,A,4\n"
        "2026-01-20 10:12,,5\n"
        "2026-01-20 10:15,A,about 6\n"
        "2026-01-20 10:18,A,1e999\n"
        f"2026-01-20 10:21,{'A' * 300},7\n"
        '2026-01-20 10:24,A,8"\n'
        "2026-01-20 10:27,A,9\n"
    )
    assert [value for _, _, value in rows(trace)] == [1, 3, 9]
    reasons = {"bad_row": 1, "bad_time": 3, "no_station": 1, "bad_value": 2}
    assert trace.rejected == reasons | {"out_of_range": 1, "long_name": 1}
    assert any("line 9: 'about 6' is not a number" in note for note in trace.notes)


def test_a_torn_message_spoils_only_itself(read):
    good = [json.dumps({"time": 1_792_882_800 + 60 * n, "value": n}) for n in range(4)]
    trace = read("\n".join([good[0][9:], *good[:2], '{"time": 17', "[" * 5000, *good[2:]]))
    assert (trace.size, trace.rejected) == (4, {"bad_row": 3})


def test_nested_fields_and_a_kpi_that_first_appears_late(read, little_memory):
    messages = [{"at": 1_792_882_800 + n, "cell": {"id": "007"}, "value": n} for n in range(30)]
    messages[-1]["kpi"] = "drops"
    trace = read("\n".join(map(json.dumps, messages)), time_field="at", station_field="cell.id")
    assert trace.keys == [("007", "drops"), ("007", "value")]


def test_an_accent_far_down_a_windows_file_is_kept(read, little_memory):
    lines = [f"2026-01-20 10:{n:02},{'Grècia' if n > 50 else 'Sants'},1" for n in range(60)]
    trace = read("\n".join(["time,station,value", *lines]).encode("cp1252"))
    assert [station for station, _ in trace.keys] == ["Grècia", "Sants"]


def test_another_encoding_can_be_named(read):
    content = "time,station,value\n2026-01-20 10:00,Тверь,1\n".encode("cp1251")
    assert read(content, encoding="cp1251").keys == [("Тверь", "value")]


def test_a_cell_of_several_lines_survives_the_edge_of_a_block(read, little_memory):
    lines = [f'2026-01-20 10:{n:02},{n},"checked\r\nby ops"' for n in range(60)]
    trace = read("\r\n".join(["time,value,remark", *lines]))
    assert (trace.size, trace.rejected) == (60, {})


def test_sheets_that_continue_each_other_are_one_station(read, rows):
    content = workbook(
        notes=[["Exported by ops"]],
        early=[["Drop rate"], [], ["DT", "Drops"], [at("10:00"), 1.234567891234e-7]],
        late=[["dt", "DROPS"], [at("10:03"), "#DIV/0!"], [at("10:06"), 1.234]],
    )
    trace = read(content, decimal="comma")
    assert trace.keys == [("cell", "Drops")]
    assert [value for _, _, value in rows(trace)] == [1.234567891234e-7, None, 1.234]


def test_sheets_over_the_same_period_are_different_stations(read):
    table = [["time", "value"], [at("10:00"), 1], [at("10:03"), 2]]
    assert read(workbook(A=table, B=table)).keys == [("cell/A", "value"), ("cell/B", "value")]


def test_a_workbook_may_hold_date_and_time_in_two_cells(read, rows):
    table = [["Date", "Time", "Cell", "Load"], [at("00:00"), time(10, 3), 42, 5]]
    table += [[at("00:00"), time(0, 0), 42, 4]]
    assert rows(read(workbook(A=table))) == [
        ("2026-01-20 00:00", "42", 4),
        ("2026-01-20 10:03", "42", 5),
    ]


def test_prometheus_stations_come_from_the_labels_that_tell_series_apart(read):
    values = [[1_792_882_800.5, "1.234"], [1_792_882_860.5, "NaN"]]
    labels = [{"instance": "r1", "job": "snmp", "port": port} for port in ("eth0", "eth1")]
    result = [{"metric": {"__name__": "bits"} | own, "values": values} for own in labels]
    content = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
    assert read(content).keys == [("r1/eth0", "bits"), ("r1/eth1", "bits")]
    assert read(content, station_field="port").keys == [("eth0", "bits"), ("eth1", "bits")]


def test_frames_and_parquet_give_the_clean_samples(read, rows, tmp_path):
    frame = pl.read_csv(CLEAN, schema_overrides={"station": pl.Categorical}, try_parse_dates=True)
    frame.with_columns(tags=[1, 2]).write_parquet(tmp_path / "a[1].parquet")
    table = pd.read_csv(CLEAN, dtype={"station": str}, parse_dates=["time"], index_col="time")
    sources = [frame, frame.lazy(), tmp_path / "a[1].parquet", table.tz_convert("Asia/Tokyo")]
    sources += [table.tz_localize(None).reset_index().convert_dtypes(), table.astype(object)]
    for source in sources:
        assert rows(read(source)) == rows(read(CLEAN))


def test_a_partitioned_parquet_folder_names_its_stations(read, tmp_path):
    frame = pl.read_csv(CLEAN, schema_overrides={"station": pl.String})
    frame.write_parquet(tmp_path / "set", partition_by="station")
    for path in (tmp_path / "set").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).drop("station").write_parquet(path)
    assert read(tmp_path / "set").keys == read(CLEAN).keys


def test_a_folder_skips_what_is_no_trace_and_keeps_namesakes_apart(read, tmp_path):
    files = {"north/cell.csv": TWO, "south/cell.CSV": TWO, "mast.tsv": TWO, ".hidden.csv": TWO}
    for name, content in (files | {"LICENSE.txt": "Free, to all", "failed.csv": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    trace = read([tmp_path, tmp_path / "mast.tsv"])
    assert [station for station, _ in trace.keys] == ["mast", "north/cell", "south/cell"]
    assert (trace.size, sum(note.startswith("skipped") for note in trace.notes)) == (6, 2)


def test_standard_input_is_read_without_the_heavy_libraries():
    script = (
        "import sys; from gafcast.daemon.settings.traces import TraceSettings as S;"
        "from gafcast.daemon.inputs.traces import read_trace; print(read_trace(['-'], S()).keys,"
        "{'fastexcel', 'chardet', 'numba', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=gzip.compress(TWO.encode()), capture_output=True
    )
    assert done.stdout.decode().strip() == "[('stdin', 'value')] set()"


def test_a_pipe_can_be_searched_for_its_date_order(read, little_memory):
    out, into = os.pipe()
    os.write(
        into, "".join(f"{1 + n // 20:02}/02/2026 {n % 20}:00,1\n" for n in range(280)).encode()
    )
    os.close(into)
    trace = read([f"/dev/fd/{out}"])
    os.close(out)
    assert (trace.size, trace.rejected) == (280, {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("time,value\n", "no rows"),
        (gzip.compress(TWO.encode())[:-9], "cut-off gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"BZh91AY", "bzip2"),
        ('[{"time": 1,\n"value" 2}]', "line 2"),
        ('[{"metric": {}, "value": [1, "2"]}]', "query_range"),
        ('{"status": "error", "error": "timed out"}', "timed out"),
        ("time,value\n2026-01-20 10:00,1,5\n2026-01-20 10:03,2,5\n", "bad_row.*line 2"),
        ("time,value\n2026-01-20 10:00,1.2 kB/s\n2026-01-20 10:03,900 B/s\n", "1.2 kB/s"),
        ("time,value\n1.79288E+12,1\n1.79288E+12,2\n", "1.79288E"),
        (",".join(["a"] * 60_000), "limit"),
    ],
    ids=lambda part: repr(part)[:20],
)
def test_an_unreadable_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"cell\.csv: .*{cause}"):
        read(content)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_before_it_is_allocated(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="spans over"):
        read(content.getvalue())


def test_a_missing_file_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    "content",
    [
        'Inventory\nBy;ops\n\nStation ;Site\n="0042";Gràcia\n\n B7 ;\n'.encode("cp1252"),
        workbook(
            notes=[["read me"]],
            cells=[["Inventory"], [], [], ["Station", "Site"], ["0042", "Gràcia"], [], ["B7"]],
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_a_small_table_is_read_as_text_with_its_lines(tmp_path, content):
    (tmp_path / "inventory").write_bytes(content)
    cells, lines, *_ = read_table(tmp_path / "inventory", ["station"])
    assert cells.to_dict(as_series=False) == {"Station": ["0042", "B7"], "Site": ["Gràcia", ""]}
    assert lines.tolist() == [5, 7]


def test_damaged_parquet_gives_a_message_and_prints_no_panic(read, capfd):
    content = io.BytesIO()
    pl.DataFrame({"time": range(1000), "value": range(1000)}).write_parquet(content)
    whole = content.getvalue()
    footer = int.from_bytes(whole[-8:-4], "little") + 8
    with pytest.raises(InputError, match="damaged Parquet"):  # its columns lie past its end
        read(whole[:4] + whole[-footer:])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("wild", [10**15 // 2, 10**17])
def test_a_time_in_a_year_that_cannot_be_written_is_a_bad_time(read, wild):
    times = pl.Series([1_769_000_000_000, 1_769_000_180_000, wild]).cast(pl.Datetime("ms"))
    assert read(pl.DataFrame({"time": times, "value": [1, 2, 3]})).rejected == {"bad_time": 1}


def test_a_long_parquet_file_gives_the_samples_of_its_data_frame(read, tmp_path, monkeypatch):
    """Long enough that its names are read as categories, here in several parts."""
    monkeypatch.setattr("gafcast.daemon.inputs.traces.tables.table.PART_CELLS", 70_000)
    frame = simulate(stations=60, days=1, seed=0).sample(fraction=1, shuffle=True, seed=0)
    frame = frame.with_columns(pl.col("station").replace("SIM-0007", None))
    frame.write_parquet(tmp_path / "long.parquet")
    trace = read([tmp_path / "long.parquet"])
    found = pl.DataFrame(next(trace.batches())._asdict())
    names = pl.DataFrame(trace.keys, ["station", "kpi"], orient="row")[found["series"]]
    named = frame.drop_nulls().sort("time", maintain_order=True)
    assert names.with_columns(found["value"]).equals(named.drop("time"))
    assert trace.rejected == {"no_station": frame.height - named.height}
