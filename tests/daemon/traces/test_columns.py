import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon.settings.traces import TraceSettings


def table(header, *patterns, slots=12):
    """Each pattern once a slot, with {t} for its time and {n} for its number."""
    times = [f"2026-01-20 10:{3 * n:02}" for n in range(slots)]
    lines = [pattern.format(t=t, n=n) for n, t in enumerate(times) for pattern in patterns]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("content", "options", "keys"),
    [
        (table("t,where,load", "{t},A,{n}", "{t},B,2{n}"), {}, ["A load", "B load"]),
        (table("t,unit,load", "{t},007,{n}.5", "{t},008,2{n}.5"), {}, ["007 load", "008 load"]),
        (table("t,shift,load", "{t},day{n},{n}", "{t},day{n},{n}"), {}, ["cell load"]),
        (table("t,id,load", "{t},A,{n}", "{t},B,2{n}"), {}, ["A load", "B load"]),
        (table("t,remark,load", "{t},r{n},{n}"), {}, ["cell load"]),
        (table("time,station,vendor,value,rank", "{t},A,x,{n},4"), {}, ["A value"]),
        (table("time,station,kpi,value", "{t},A,up,{n}", "{t},A,dn,7"), {}, ["A dn", "A up"]),
        (table("time,cell,Counter,n", "{t},A,up,{n}", "{t},A,dn,7"), {}, ["A dn", "A up"]),
        (
            table("time,what,n", "{t},up,1", "{t},dn,7"),
            {"kpi_field": "what"},
            ["cell dn", "cell up"],
        ),
        (
            table(
                "Start Time,End Time,Period(min),NE Name,LocalCell Id,Cell Name,Integrity,Users",
                "{t},2026-01-21 00:30,3,N1,1,N1_A,100%,{n}",
                "{t},2026-01-21 00:30,3,N1,2,N1_B,100%,2{n}",
            ),
            {},
            ["N1_A Users", "N1_B Users"],
        ),
        (
            table("Time,BS,Cell,Load,Mode", "{t},B0,C0,{n},0", "{t},B1,C0,7,0"),
            {"station_field": ["bs", "cell"], "value_field": ["use=load", "Mode"]},
            ["B0/C0 Mode", "B0/C0 use", "B1/C0 Mode", "B1/C0 use"],
        ),
        (table("t,PRB (QCI=9),b", "{t},1,2"), {"value_field": "PRB (QCI=9)"}, ["cell PRB (QCI=9)"]),
        (table("t,0042,Site,", "{t},1,{n},"), {"wide": "stations"}, ["0042 value", "Site value"]),
        (
            table("t,up,down,new", "{t},1,{n},"),
            {"wide": "kpis"},
            ["cell down", "cell new", "cell up"],
        ),
        (table("t,up,up", "{t},1,{n}"), {"wide": "kpis"}, ["cell up", "cell up (2)"]),
        (table("t,cell,up,dn", "{t},7,1,{n}"), {"wide": "kpis"}, ["7 dn", "7 up"]),
        (table("t,station,value", "{t},Gra\u0300cia,1", "{t}, Gràcia ,1"), {}, ["Gràcia value"]),
    ],
)
def test_columns_are_found_where_there_is_one_sensible_choice(read, content, options, keys):
    assert [" ".join(key) for key in read(content, **options).keys] == keys


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table("t,up,down", "{t},1,2"), {}, "'up', 'down'.*--value-field.*--wide stations"),
        (table("t,down", "{t},1"), {"value_field": "dwn"}, "Did you mean 'down'"),
        (table("seen,sent,y", "{t},{t},1"), {}, "'seen', 'sent'.*--time-field"),
        ("a,b\nx,1\ny,2\n", {}, "'a', 'b'.*--time-field"),
        (table("t,a,b,y", "{t},p,u,1", "{t},q,v,2"), {}, "--station-field.*'a', 'b'"),
        (
            table("t,site,sector,y", "{t},A,1,1", "{t},A,2,2", "{t},B,1,3"),
            {},
            "--station-field.*'sector', 'site'",
        ),
        (table("t,station,band,y", "{t},A,L8,1", "{t},A,L18,2"), {}, "--station-field.*'band'"),
        (
            table("t,site,no,y", "{t},A,1,{n}.1", "{t},A,2,{n}.2"),
            {"value_field": "y"},
            "--station-field.*'site', 'no'",
        ),
        (
            table("t,site,cell,y", "{t},X,c0,0.5", *(f"{{t}},Y,c{c},{c}.7" for c in range(30))),
            {},
            "'c0'.*--station-field.*'cell', 'site'",
        ),
        (table("t,a,t,b", "{t},1,2026-02-{n}1,2"), {"wide": "kpis"}, "side by side"),
        (table("t,up,y", "{t},1,2") + "\nt,y,up", {"value_field": "y"}, "line 14 starts a table"),
        ("cell,2026-01-20,2026-01-21" + "\nA,1,2" * 5, {}, "transpose"),
        (table("date,time,y", "2026-01-20,{n}80,1.5"), {}, "'time' as times of day"),
        (table("date,slot,y", "2026-01-20,{n},1.{n}"), {}, "'slot' as times of day"),
        ("time,y\n10:00,1", {}, "'time' holds times of day"),
        (table("t,y", "{t},1", "{t},2"), {}, "no column tells them apart"),
        (table("t,a,b", "{t},1 kB/s,2 B/s"), {"wide": "stations"}, "'1 kB/s' is not a number"),
    ],
)
def test_otherwise_the_message_lists_the_candidates_and_the_option(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_sectors_of_one_number_in_different_files_are_not_merged(read, tmp_path):
    for site in "AB":
        content = table(
            "t,site,sector,y", f"{{t}},{site},1,{ord(site)}", f"{{t}},{site},2,{ord(site)}.5"
        )
        (tmp_path / f"{site}.csv").write_text(content)
    with pytest.raises(InputError, match=r"--station-field.*'site'"):
        read(tmp_path)
    assert len(read(tmp_path, station_field=["site", "sector"]).keys) == 4


@pytest.mark.parametrize("torn", ["2026-01-20 11:00,B", "2026-01-20 11:00,12.5,3", '2026-01-20,"B'])
def test_a_row_with_too_few_cells_makes_no_station(read, torn):
    content = table("t,station,y,note", "{t},A,{n}", '{t},"B, 2",7,ok') + "\n2026-01-20 11:00,C,1,"
    trace = read(f"{content}\n{torn}", value_field="y")
    assert [station for station, _ in trace.keys] == ["A", "B, 2", "C"]
    assert trace.rejected == {"bad_row": 1}


def test_a_wide_tables_values_stay_under_their_names(read, rows):
    trace = read(
        "t,B,A\n2026-01-20 10:00,1,2\n2026-01-20 10:03,,x\n2026-01-20 10:06,3,4", wide="stations"
    )
    assert [row[1:] for row in rows(trace)] == [("B", 1), ("A", 2), ("B", None), ("B", 3), ("A", 4)]
    assert trace.rejected == {"bad_value": 1}


@pytest.mark.parametrize(
    ("separator", "cells", "options", "values"),
    [
        (",", ["1.234", "5.678"], {}, [1.234, 5.678]),
        (",", ["1.234", "5.678"], {"decimal": "comma"}, [1234, 5678]),
        (";", ["1.234", "0.567"], {"decimal": "comma"}, [1.234, 0.567]),
        (";", ["1.234", "1.234.567"], {}, [1234, 1234567]),
        (";", ["1.234", "7,5"], {}, [1234, 7.5]),
        (";", ["1,234", "7,5"], {}, [1.234, 7.5]),
        (";", ["1,234", "12,34,567"], {}, [1234, 1234567]),
        (
            ";",
            ["1'234.5", "1 234,5", "−2", "99.5 %", "1,5E+03"],
            {},
            [1234.5, 1234.5, -2, 99.5, 1500],
        ),
        (";", ["#DIV/0!", "NULL", " ", "n.a.", "--", "NaN", "0"], {}, [None] * 6 + [0]),
    ],
)
def test_numbers_are_read_as_the_file_spells_them(read, rows, separator, cells, options, values):
    lines = [f"2026-01-20 10:0{n}{separator}{cell}" for n, cell in enumerate(cells)]
    trace = read("\n".join([f"time{separator}value", *lines]), **options)
    assert [value for _, _, value in rows(trace)] == values


@pytest.mark.parametrize("cells", [";1.234", ";1,234", ',"1,234"', ",1.234\n2026-01-21,987"])
def test_a_mark_that_could_be_either_is_asked_about(read, cells):
    with pytest.raises(InputError, match=r"line 2: .*1.234.*--decimal"):
        read(f"time{cells[0]}value\n2026-01-20{cells}\n")


def test_another_column_may_show_the_decimal_mark(read, rows):
    trace = read("time;users;load\n2026-01-20;1.234;0,5\n", value_field="users")
    assert rows(trace)[0][2] == 1234


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "Madrid"},
        {"value_field": ["a=x", "a=y"]},
        {"value_field": "=x"},
        {"encoding": "zip"},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}".replace("_", "-")):
        TraceSettings.of(**options)


@pytest.mark.parametrize("kind", [pl.Int8, pl.Decimal(20, 0), pl.Float64, pl.Categorical])
def test_stations_of_any_type_are_named_by_their_text(read, kind):
    stations = pl.Series(["1", "2", None, "1"]).cast(kind)
    times = ["2026-01-20 00:00"] * 3 + ["2026-01-20 00:03"]
    frame = pl.DataFrame({"time": times, "station": stations, "value": [1, 2, 3, 4]})
    assert read(frame).rejected == {"no_station": 1}
    assert read(frame.drop_nulls()).keys == [("1", "value"), ("2", "value")]
