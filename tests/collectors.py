"""Writes the same readings as each collector would, and a schema registry for the Avro ones.

Every format gives the station its name, and the KPI `down` the name `ran.down`, with no options.
"""

import gzip
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple, Self
from xml.sax.saxutils import escape, quoteattr

import fastavro
import polars as pl
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

PERIOD = 900_000  # ms, of the 3GPP formats
NAMESPACES = {
    "32.435": "http://www.3gpp.org/ftp/specs/archive/32_series/32.435#measCollec",
    "28.532": "http://www.3gpp.org/ftp/specs/archive/28_series/28.532#measData",
}


class Reading(NamedTuple):
    station: str
    time: int  # ms, in whole seconds
    values: dict[str, float]

    @property
    def named(self) -> dict[str, float]:
        return {f"ran.{kpi}": value for kpi, value in self.values.items()}


def readings_of(frame: pl.DataFrame) -> list[Reading]:
    """From the simulator's rows, which are in time order."""
    rows = frame.with_columns(pl.col("time").dt.epoch("ms")).drop_nulls().drop_nans("value")
    grouped = rows.group_by("time", "station", maintain_order=True).agg("kpi", "value")
    return [
        Reading(station, time, dict(zip(kpis, values, strict=True)))
        for time, station, kpis, values in grouped.iter_rows()
    ]


def iso(time: int) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).isoformat().replace("+00:00", "Z")


def as_json(message: object) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def plain(reading: Reading) -> dict[str, Any]:
    return {"station": reading.station, "time": iso(reading.time), "values": reading.named}


def telegraf(reading: Reading) -> dict[str, Any]:
    tags = {"cell": reading.station, "host": "collector-1"}
    return {
        "fields": reading.values,
        "name": "ran",
        "tags": tags,
        "timestamp": reading.time // 1000,
    }


def influx(reading: Reading) -> bytes:
    def escaped(name: str) -> str:
        return name.translate({ord(mark): f"\\{mark}" for mark in ", ="})

    fields = ",".join(f"{escaped(kpi)}={value!r}" for kpi, value in reading.values.items())
    tags = f"cell={escaped(reading.station)},host=collector-1"
    return f"ran,{tags} {fields} {reading.time}000000\n".encode()


def gnmic(reading: Reading) -> list[dict[str, Any]]:
    tags = {"source": reading.station, "subscription-name": "pm"}
    return [
        {"name": "pm", "timestamp": reading.time * 10**6, "tags": tags, "values": reading.named}
    ]


def prometheus(reading: Reading) -> list[dict[str, Any]]:
    labels = {"cell": reading.station, "instance": "exporter:9100", "job": "ran"}
    return [
        {"labels": {"__name__": name} | labels, "name": name}
        | {"timestamp": iso(reading.time), "value": repr(value)}
        for name, value in reading.named.items()
    ]


def collectd(reading: Reading) -> list[dict[str, Any]]:
    values = {"values": list(reading.values.values()), "dsnames": list(reading.values)}
    return [values | {"time": reading.time / 1000, "host": reading.station, "plugin": "ran"}]


def otlp(reading: Reading) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    part = request.resource_metrics.add()
    for key, text in {"service.name": "ran-pm", "cell": reading.station}.items():
        part.resource.attributes.add(key=key).value.string_value = text
    scope = part.scope_metrics.add()
    for name, value in reading.named.items():
        points = scope.metrics.add(name=name).gauge.data_points
        points.add(time_unix_nano=reading.time * 10**6, as_double=value)
    return request


def otlp_json(request: ExportMetricsServiceRequest) -> bytes:
    return as_json(MessageToDict(request, use_integers_for_enums=True))


def ves(reading: Reading) -> dict[str, Any]:
    results = [
        {"p": p, "sValue": repr(value)} for p, value in enumerate(reading.values.values(), 1)
    ]
    info = {
        "measTypes": {"sMeasTypesList": list(reading.named)},
        "measValuesList": [{"measObjInstId": "", "suspectFlag": "false", "measResults": results}],
    }
    collection = {"granularityPeriod": PERIOD // 1000, "measuredEntityDn": reading.station}
    header = {"domain": "perf3gpp", "startEpochMicrosec": reading.time * 1000}
    header["lastEpochMicrosec"] = (reading.time + PERIOD) * 1000
    fields = {"measDataCollection": collection | {"measInfoList": [info]}}
    return {"event": {"commonEventHeader": header, "perf3gppFields": fields}}


def xml(readings: Sequence[Reading], standard: str = "32.435", listed: bool = False) -> bytes:
    """`listed` writes measTypes and measResults, in place of an element for each."""

    def each(name: str, plural: str, texts: Iterable[str]) -> str:
        if listed:
            return f"<{plural}>{escape(' '.join(texts))}</{plural}>\n"
        return "".join(f'<{name} p="{p}">{escape(t)}</{name}>\n' for p, t in enumerate(texts, 1))

    root = "measCollecFile" if standard == "32.435" else "measDataFile"
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root} xmlns="{NAMESPACES[standard]}">\n'
    text += f'<fileHeader fileFormatVersion="{standard} V16.0"/>\n<measData>\n'
    for (time, names), alike in groupby(readings, lambda r: (r.time, list(r.named))):
        text += f'<measInfo>\n<granPeriod duration="PT900S" endTime="{iso(time + PERIOD)}"/>\n'
        text += each("measType", "measTypes", names)
        for reading in alike:
            text += f"<measValue measObjLdn={quoteattr(reading.station)}>\n"
            text += each("r", "measResults", map(repr, reading.values.values())) + "</measValue>\n"
        text += "</measInfo>\n"
    return f"{text}</measData>\n</{root}>\n".encode()


def zipped(*contents: bytes) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for number, content in enumerate(contents):
            writer.writestr(f"A{number}.xml", content)
    return archive.getvalue()


AVRO_SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "station", "type": "string"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "values", "type": {"type": "map", "values": ["null", "double"]}},
    ],
}


def avro_record(reading: Reading) -> dict[str, Any]:
    return plain(reading) | {"time": reading.time}


def avro(reading: Reading, registry: "Registry") -> bytes:
    return registry.serializer(json.dumps(AVRO_SCHEMA))(avro_record(reading))


def _one(write: Callable[[Reading], Any]) -> Callable[[Reading, "Registry"], list[bytes]]:
    def messages(reading: Reading, _: "Registry") -> list[bytes]:
        message = write(reading)
        return [message if isinstance(message, bytes) else as_json(message)]

    return messages


# The messages of one reading, by the name of the form.
FORMS: dict[str, Callable[[Reading, "Registry"], list[bytes]]] = {
    "json": _one(plain),
    "framed json": _one(lambda reading: b"\0\0\0\0\7" + as_json(plain(reading))),
    "telegraf": _one(telegraf),
    "telegraf batch": _one(lambda reading: {"metrics": [telegraf(reading)]}),
    "influx": _one(influx),
    "gnmic": _one(gnmic),
    "prometheus": lambda reading, _: list(map(as_json, prometheus(reading))),
    "collectd": _one(collectd),
    "otlp json": _one(lambda reading: otlp_json(otlp(reading))),
    "otlp protobuf": _one(lambda reading: otlp(reading).SerializeToString()),
    "ves": _one(ves),
    "32.435": _one(lambda reading: xml([reading])),
    "28.532 gzipped": _one(lambda reading: gzip.compress(xml([reading], "28.532"), mtime=0)),
    "32.435 zipped": _one(lambda reading: zipped(xml([reading], listed=True))),
    "avro": lambda reading, registry: [avro(reading, registry)],
}
FILE_FORMS = [form for form in FORMS if form != "framed json"]


def write_file(form: str, readings: Sequence[Reading], folder: Path) -> Path:
    """As that collector writes a file."""
    if form == "avro":
        stream = io.BytesIO()
        fastavro.writer(stream, AVRO_SCHEMA, map(avro_record, readings), "deflate")
        suffix, content = "avro", stream.getvalue()
    elif form == "32.435":
        suffix, content = "xml", xml(readings)
    elif form == "28.532 gzipped":
        suffix, content = "xml.gz", gzip.compress(xml(readings, "28.532"))
    elif form == "32.435 zipped":
        half = len(readings) // 2
        suffix, content = "zip", zipped(xml(readings[:half], listed=True), xml(readings[half:]))
    else:
        messages = [each for reading in readings for each in FORMS[form](reading, None)]
        if form == "otlp protobuf":
            suffix, content = "pb", b"".join(len(each).to_bytes(4) + each for each in messages)
        else:
            suffix = "lp" if form == "influx" else "jsonl"
            content = b"".join(each.rstrip() + b"\n" for each in messages)
    path = folder / f"{form.replace(' ', '_').replace('.', '')}.{suffix}"
    path.write_bytes(content)
    return path


class Registry:
    """As much of Confluent's schema registry as its serializer and gafcast ask for."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []  # by id, from 1
        self.status: int | None = None  # given to every request, if set
        self.login: str | None = None  # the Authorization header that it wants
        self.requests = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.serializer = cache(self._serializer)

    def __enter__(self) -> Self:
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add(self, entry: dict[str, Any]) -> int:
        self.entries.append({"id": len(self.entries) + 1, "version": 1} | entry)
        return len(self.entries)

    def _serializer(self, schema: str) -> Callable[[dict[str, Any]], bytes]:
        from confluent_kafka.schema_registry import SchemaRegistryClient
        from confluent_kafka.schema_registry.avro import AvroSerializer
        from confluent_kafka.serialization import MessageField, SerializationContext

        serializer = AvroSerializer(SchemaRegistryClient({"url": self.url}), schema)
        context = SerializationContext("samples", MessageField.VALUE)
        return lambda record: serializer(record, context)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, registry: Registry, *arguments: Any) -> None:
        self._registry = registry
        super().__init__(*arguments)

    def do_POST(self) -> None:
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        number = self._registry.add(entry | {"subject": self.path.split("/")[2]})
        self._answer(200, self._registry.entries[number - 1])

    def do_GET(self) -> None:
        registry, path = self._registry, self.path.partition("?")[0]
        registry.requests += 1
        if registry.status or self.headers["Authorization"] != registry.login:
            return self._answer(registry.status or 401, {"error_code": registry.status or 401})
        for entry in registry.entries:
            by_subject = f"/subjects/{entry.get('subject')}/versions/{entry['version']}"
            if path in (f"/schemas/ids/{entry['id']}", by_subject):
                return self._answer(200, entry)
        return self._answer(404, {"error_code": 40403 if path.startswith("/schemas/") else 404})

    def _answer(self, status: int, body: dict[str, Any]) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(as_json(body))))
        self.end_headers()
        self.wfile.write(as_json(body))

    def log_message(self, *_: Any) -> None:
        pass
