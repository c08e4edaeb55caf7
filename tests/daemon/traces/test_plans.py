"""The plan that is printed is the one that is followed, and each of its keys overrides a guess."""

import tomllib
from pathlib import Path

import pytest

from gafcast import InputError
from gafcast.daemon.inputs.traces import plan_trace
from gafcast.daemon.settings.traces import TraceSettings
from tests.commands import gafcast

FORMS = Path(__file__).parent / "forms"
REPORT = "Informe\n\nInicio;Celda;Tráfico\n13/01/2026 10:00;A;1.234\n13/01/2026 10:03;A;7,5\n"


def test_the_command_prints_the_plan_as_a_config_file(tmp_path):
    (tmp_path / "a.csv").write_bytes(REPORT.encode("cp1252"))
    (tmp_path / "b.csv").write_bytes(REPORT.encode("cp1252"))
    printed = gafcast("replay", tmp_path, "--plan").stdout
    assert "a.csv, and 1 more" in printed
    assert tomllib.loads(printed) == {
        "encoding": "cp1252",
        "separator": ";",
        "header_row": 3,
        "time_field": "Inicio",
        "station_field": ["Celda"],
        "value_field": ["Tráfico"],
        "date_order": "dmy",
        "decimal": "comma",
    }


@pytest.mark.parametrize("form", ["messages.jsonl", "titled.csv", "unicode_text.txt"])
def test_a_plan_given_back_as_options_reads_the_same(read, rows, form):
    options = tomllib.loads(plan_trace(FORMS / form, TraceSettings()))
    found, again = read(FORMS / form), read(FORMS / form, **options)
    assert (again.keys, rows(again)) == (found.keys, rows(found))


@pytest.mark.parametrize(
    ("content", "options", "key", "time"),
    [
        ("t~y\n2026-01-20 10:00~1\n", {"separator": "~"}, "y", "10:00"),
        ("time,value\nt,y\n2026-01-20 10:00,1\n", {"header_row": 2}, "y", "10:00"),
        ("time,value\n2026-01-20 10:00,1\n", {"header_row": 0}, "column 2", "10:00"),
        ("t,tz,y\n2026-01-20 10:00,CET,1\n", {"zone_field": ""}, "y", "10:00"),
        ("t,east,y\n2026-01-20 10:00,2,1\n", {"zone_field": "east"}, "y", "08:00"),
    ],
)
def test_an_option_overrides_a_guess(read, rows, content, options, key, time):
    trace = read(content, **options)
    assert (trace.keys, rows(trace)) == ([("cell", key)], [(f"2026-01-20 {time}", "cell", 1)])


def test_a_later_part_that_needs_the_decimal_mark_adds_it_to_the_plan(read, rows, little_memory):
    cells = ["7"] * 30 + ["1.234"] * 29 + ["0,5"]
    trace = read("t;y\n" + "".join(f"2026-01-20 10:{n:02};{c}\n" for n, c in enumerate(cells)))
    assert {value for _, _, value in rows(trace)} == {7, 1234, 0.5}


def test_a_pattern_picks_columns_of_numbers(read):
    content = "time,cell,pm.dl,pm.ul,pm.unit,rank\n2026-01-20 10:00,7,1,2,MB,3\n"
    assert read(content, value_field="pm.*").keys == [("7", "pm.dl"), ("7", "pm.ul")]
    assert [kpi for _, kpi in read(content, value_field="*").keys] == ["pm.dl", "pm.ul", "rank"]
    with pytest.raises(InputError, match=r"no column matches 'px\.\*'"):
        read(content, value_field="px.*")
