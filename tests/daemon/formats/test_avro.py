import io
import json
from decimal import Decimal

import fastavro
import pytest
import zstandard

from gafcast import InputError
from gafcast.daemon.inputs.formats import RegistryDownError
from gafcast.daemon.inputs.formats import avro as container
from gafcast.daemon.inputs.formats import registry as client
from tests.collectors import Reading, Registry, avro
from tests.daemon.formats.decoding import (
    TIME,
    as_record,
    decode,
    decode_file,
    decoder_with,
    reasons,
    samples,
)

READING = Reading("A", TIME, {"down": 1.5})
SAMPLES = {("A", "ran.down"): 1.5}


def record_of(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def framed(number, body):
    return b"\0" + number.to_bytes(4) + body


def test_a_record_is_read_by_the_field_options_with_its_logical_types(registry):
    schema = record_of(
        "Pm",
        ts={"type": "long", "logicalType": "timestamp-micros"},
        ne=record_of("Ne", cell="string"),
        dl={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        ul=["null", "long"],
    )
    record = {"ts": TIME * 1000, "ne": {"cell": "A"}, "dl": Decimal("12.25"), "ul": None}
    decoded = decode(
        registry.serializer(json.dumps(schema))(record),
        record={"timestamp": TIME + 1},
        schema_registry=registry.url,
        time_field="ts",
        station_field="ne.cell",
        value_field=["dl", "ul"],
    )
    assert samples(decoded) == {("A", "dl"): 12.25, ("A", "ul"): None}
    assert set(decoded.time) == {TIME}


def test_a_schema_may_refer_to_others(registry):
    registry.add({"subject": "inner", "schema": json.dumps(record_of("Inner", down="long"))})
    references = [{"name": "Inner", "subject": "inner", "version": 1}]
    schema = json.dumps(record_of("Outer", values="Inner"))
    number = registry.add({"schema": schema, "references": references})
    assert samples(decode(framed(number, b"\6"), schema_registry=registry.url)) == {
        ("key", "down"): 3
    }


def test_each_schema_is_asked_for_once_and_an_unknown_one_is_a_reject(registry):
    good, registry.requests = avro(READING, registry), 0
    records = map(as_record, [good, framed(99, b"\0"), good[:-3], good + b"\0"] * 2)
    decoded = decoder_with(schema_registry=registry.url).decode(list(records), TIME)
    assert reasons(decoded) == ["no_schema", "bad_message", "bad_message"] * 2
    assert (len(decoded), registry.requests) == (2, 2)


def test_avro_without_a_registry_names_the_option(registry):
    (reject,) = decode(avro(READING, registry)).rejects
    assert "--schema-registry" in reject.detail


@pytest.mark.parametrize("status", [401, 404, 500, 200])
def test_a_registry_that_gives_no_true_answer_rejects_nothing(registry, status, monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0)
    decoder, records = (
        decoder_with(schema_registry=registry.url),
        [as_record(avro(READING, registry))],
    )
    registry.status = status
    with pytest.raises(RegistryDownError):
        decoder.decode(records, TIME)
    registry.status = None
    assert samples(decoder.decode(records, TIME)) == SAMPLES


def test_the_login_is_sent_and_never_shown():
    with Registry() as registry:
        message, registry.login = avro(READING, registry), "Basic bm9jOnMzL2NyZXQ="
        url = registry.url.replace("//", "//noc:s3%2Fcret@")
        assert samples(decode(message, schema_registry=url)) == SAMPLES
    with pytest.raises(RegistryDownError, match=f"at {registry.url} cannot be reached"):
        decode(message, schema_registry=url)
    with pytest.raises(InputError, match="percent-encoded") as refusal:
        decode(message, schema_registry=url.replace("%2F", "/"))
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "entry",
    [
        {"schema": json.dumps(record_of("Loop", next=["null", "Loop"]))},
        {"schema": json.dumps(record_of("Void", items={"type": "array", "items": "null"}))},
        {"schema": "{"},
        {"schema": "syntax = 'proto3';", "schemaType": "PROTOBUF"},
    ],
)
def test_a_schema_that_cannot_be_read_safely_is_refused(registry, entry):
    message = framed(registry.add(entry), b"\xfe" * 8 + b"\1")
    assert reasons(decode(message, schema_registry=registry.url)) == ["no_schema"]


@pytest.mark.parametrize(
    ("schema", "key", "station"),
    [
        ("string", "BCN-7", "BCN-7"),
        (record_of("Key", site="string", cell="int"), {"site": "BCN", "cell": 7}, "BCN/7"),
    ],
)
def test_a_framed_key_names_the_station(registry, schema, key, station):
    for framed_key in (
        registry.serializer(json.dumps(schema))(key),
        framed(9, json.dumps(key).encode()),
    ):
        decoded = decode({"value": 1}, record={"key": framed_key}, schema_registry=registry.url)
        assert samples(decoded) == {(station, "value"): 1}


def container_of(codec, notes):
    """One block, of a record for each note."""
    schema = record_of("Row", station="string", time="long", value="double", note="string")
    rows = [{"station": "A", "time": TIME, "value": n, "note": it} for n, it in enumerate(notes)]
    stream = io.BytesIO()
    if codec != "zstandard":
        fastavro.writer(stream, schema, rows, codec, sync_interval=1 << 30)
        return stream.getvalue()
    # fastavro writes this one only with a library that gafcast does without.
    block = io.BytesIO()
    for row in rows:
        fastavro.schemaless_writer(block, schema, row)
    header = {"avro.schema": json.dumps(schema).encode(), "avro.codec": b"zstandard"}
    stream.write(container.CONTAINER)
    fastavro.schemaless_writer(stream, {"type": "map", "values": "bytes"}, header)
    stream.write(b"s" * 16)
    fastavro.schemaless_writer(stream, "long", len(rows))
    fastavro.schemaless_writer(stream, "bytes", zstandard.compress(block.getvalue()))
    return stream.getvalue() + b"s" * 16


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_a_file_is_read_in_each_codec_up_to_the_limits(codec, monkeypatch):
    for name, size in {"MAX_BLOCK": 9000, "MAX_RECORD": 1000, "_SLIDE": 300}.items():
        monkeypatch.setattr(container, name, size)
    content = container_of(codec, ["", "x" * 900] * 8)
    assert decode_file(content) == ([(TIME, ("A", "value"), n) for n in range(16)], [])
    with pytest.raises(InputError, match="cut off"):
        decode_file(content[:-20])
    for notes in (["x" * 900] * 11, ["x" * 2000]):
        with pytest.raises(InputError, match="a block over"):
            decode_file(container_of(codec, notes))
