import json

import pytest

from gafcast import InputError
from gafcast.daemon.inputs.formats import files, influx, json_stream
from tests import collectors
from tests.daemon.formats.decoding import TIME, decode, decode_file, reasons

READINGS = [collectors.Reading(station, TIME, {"down": 1.5}) for station in "AÑB"]
ROWS = [(TIME, (station, "ran.down"), 1.5) for station in "AÑB"]
METRICS = list(map(collectors.telegraf, READINGS))
LINES = [json.dumps(metric, ensure_ascii=False) for metric in METRICS]
INDENTED = [json.dumps(metric, indent=2) for metric in METRICS]


@pytest.mark.parametrize("piece", [7, 100, 10_000])
@pytest.mark.parametrize(
    "content",
    [
        "\r\n".join(LINES).encode("utf-16"),
        ("# from the topic\n" + "".join(LINES)).encode("utf-8-sig"),
        "\n".join(["```json", *INDENTED, "```"]).encode(),
        json.dumps(METRICS, indent=2).encode(),
        json.dumps({"metrics": METRICS}).encode(),
        b"".join(map(collectors.influx, READINGS)).decode().replace("\n", "\r").encode("utf-16"),
    ],
    ids=lambda _: "",
)
def test_a_file_is_read_however_it_is_laid_out(content, piece, monkeypatch):
    monkeypatch.setattr(json_stream, "PIECE", piece)
    assert decode_file(content) == (ROWS, [])


@pytest.mark.parametrize(("texts", "line"), [(LINES, 2), (INDENTED, 12)])
@pytest.mark.parametrize("piece", [7, 10_000])
def test_a_torn_message_costs_only_itself(texts, line, piece, monkeypatch):
    monkeypatch.setattr(json_stream, "PIECE", piece)
    content = "\n".join([texts[0], texts[1][:-20], *texts[1:]]).encode()
    assert decode_file(content) == (ROWS, [(line, "bad_json")])


@pytest.mark.parametrize(
    "content",
    [
        b"Report period=15\ntime,value\n2026-11-03,1\n2026-11-04,2\n",
        b"\n\n\ntime value\n2026-11-03 1\n",
        b'{"station": "A", "time": 1793693700, "value": 1}\n',
        b'[{"metric": {"job": "a"}, "values": [[1793693700, "1"]]}]',
        "time,value\n".encode("utf-16-be"),
        b'{"metrics": [{"ts": 1793693700, "cell": "A", "down": 1}]}',
        b"",
    ],
)
def test_a_table_is_left_to_the_table_reader(content):
    assert decode_file(content) is None


def test_plain_json_with_arrays_is_read_as_from_kafka():
    content = json.dumps({"time": TIME, "cells": [{"id": "A", "dl": [4]}]}).encode()
    rows, _ = decode_file(content, station_field="cells.id", value_field="dl=cells.dl[0]")
    assert rows == [(TIME, ("A", "dl"), 4)]


def test_plain_batches_one_a_line_are_read_as_from_kafka():
    line = json.dumps({"metrics": [{"station": "A", "time": TIME, "value": 4}]}).encode()
    assert decode_file(line + b"\n" + line) == ([(TIME, ("A", "value"), 4)] * 2, [])


@pytest.mark.parametrize("form", ["32.435", "otlp protobuf", "avro"])
def test_a_cut_off_document_stops_the_read(form, tmp_path):
    with pytest.raises(InputError, match="cut off"):
        decode_file(collectors.write_file(form, READINGS, tmp_path).read_bytes()[:-20])


@pytest.mark.parametrize("piece", [7, 10_000])
def test_a_string_of_line_protocol_may_hold_line_feeds(piece, monkeypatch):
    monkeypatch.setattr(files, "PIECE", piece)
    monkeypatch.setattr(influx, "MAX_STRING", 40)
    sound = 'ran,cell=%s note="a \\"\nran,cell=X down=9\n",down=1.5 ' + f"{TIME}\n"
    content = (sound % "A" + 'ran,cell=T note="torn\n' + sound % "Ñ" + sound % "B").encode()
    top = b"".join(map(collectors.influx, READINGS))
    assert decode_file(top + content) == (ROWS * 2, [(7, "bad_message")])
    decoded = decode(content)
    assert ([row[:3] for row in decoded.rows], reasons(decoded)) == (ROWS, ["bad_message"])
