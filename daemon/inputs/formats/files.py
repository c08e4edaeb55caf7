"""Files of messages: what a collector writes to disk, or what was saved from its topic."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from math import inf
from types import SimpleNamespace
from typing import IO

from gafcast import InputError
from gafcast.daemon.inputs.formats import avro, influx, otlp, plain, xml_3gpp
from gafcast.daemon.inputs.formats.decoded import Decoded
from gafcast.daemon.inputs.formats.decoder import Decoder
from gafcast.daemon.inputs.formats.json_stream import MAX_MESSAGE, PIECE, json_objects
from gafcast.daemon.inputs.formats.paths import dotted
from gafcast.daemon.inputs.formats.point import VALUE, Point, Points
from gafcast.daemon.inputs.formats.reader import BATCH, FRAME, SHAPES, MessageReader, named_shape
from gafcast.daemon.inputs.parse.values import UnreadableError
from gafcast.daemon.settings.traces import TraceSettings

CHUNK = 100_000  # samples and rejects that are handed over at once
SAMPLED = 20  # lines or objects from the top of a file, which tell its format

# A document of these formats may be longer than the top that is looked at.
_MARKS = {'"resourceMetrics"': "otlp", '"commonEventHeader"': "ves"}
_LENGTH = 4  # bytes before each request, as the Collector's file exporter writes Protobuf
_NO_RECORD = SimpleNamespace(offset=0, timestamp=0, key=None, value=None)


def recognise(first: bytes, settings: TraceSettings) -> str | None:
    """What `read_file` should take a file for that starts so. None if it may be a table."""
    expected = settings.input_format
    if first.startswith(avro.CONTAINER):
        return "avro"
    if first[:1] == b"\0" and (settings.schema_registry or first[FRAME : FRAME + 2] == b'{"'):
        return "framed"
    if otlp.is_protobuf(first[_LENGTH:] if first[:1] == b"\0" else first):
        return "protobuf"
    text = first.decode(json.detect_encoding(first), "replace")
    if xml_3gpp.matches(first):
        return "3gpp" if any(root in text for root in xml_3gpp.ROOTS) else None
    if expected in (None, "influx") and _is_influx(text, expected == "influx"):
        return "influx"
    return _json_format(text, settings)


def read_file(
    stream: IO[bytes], format: str, settings: TraceSettings, decoder: Decoder | None = None
) -> Iterator[Decoded]:
    """A reject's `record` is its line, or else its place among the file's records or objects.

    With one `decoder` for all files, its `unmatched` has the fields that none of them had.
    """
    decoder, decoded = decoder or Decoder(settings), Decoded()
    try:
        for place, points in _messages(stream, format, decoder.reader, settings.encoding):
            for point in points:
                decoder.add(point, _NO_RECORD, place, inf, decoded)
                if len(decoded) + len(decoded.rejects) >= CHUNK:
                    yield decoded
                    decoded = Decoded()
    except UnreadableError as error:
        raise InputError(error.detail) from None
    yield decoded


def _messages(
    stream: IO[bytes], format: str, reader: MessageReader, encoding: str | None
) -> Iterator[tuple[int, Points]]:
    if format == "3gpp":
        return enumerate(([point] for point in xml_3gpp.read(stream)), 1)
    if format == "avro":
        return enumerate((reader.read_value([each]) for each in avro.read_container(stream)), 1)
    if format == "framed":
        return enumerate([reader.read(_bounded(stream, MAX_MESSAGE + 1))], 1)
    if format == "protobuf":
        return enumerate(map(otlp.read_protobuf, _requests(stream)), 1)
    return _text_messages(stream, format, reader, encoding)


def _text_messages(
    stream: IO[bytes], format: str, reader: MessageReader, encoding: str | None
) -> Iterator[tuple[int, Points]]:
    encoding = encoding or json.detect_encoding(stream.read(4))
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, "surrogateescape")  # a bad byte costs one message
    try:
        if format == "influx":
            place = 1
            for line in _influx_lines(text):
                yield place, influx.read(line)
                place += line.count(b"\n") + 1
        else:
            for place, found in json_objects(text):
                is_broken = isinstance(found, UnreadableError)
                yield place, [found] if is_broken else reader.read_value([found])
    finally:
        text.detach()


def _influx_lines(text: IO[str]) -> Iterator[bytes]:
    """A piece may end inside a string, so its last lines wait for the next piece."""
    held = b""
    while piece := text.read(PIECE) + text.readline(MAX_MESSAGE):
        held += piece.replace("\ufeff", "").encode(errors="surrogateescape")
        taken = 0
        for line in influx.lines(held):
            if len(held) - taken <= 2 * influx.MAX_STRING:
                break
            taken += len(line) + 1
            yield line
        held = held[taken:]
    yield from influx.lines(held)


def _requests(stream: IO[bytes]) -> Iterator[bytes]:
    is_one = stream.read(1) == b"\n"
    stream.seek(0)
    if is_one:
        yield _bounded(stream, MAX_MESSAGE + 1)
    while length := int.from_bytes(stream.read(_LENGTH)):
        if len(request := _bounded(stream, length)) < length:
            raise InputError("is cut off")
        yield request


def _bounded(stream: IO[bytes], size: int) -> bytes:
    if len(message := stream.read(min(size, MAX_MESSAGE + 1))) > MAX_MESSAGE:
        raise InputError(f"has a message of over {MAX_MESSAGE >> 20} MiB")
    return message


def _is_influx(text: str, expected: bool) -> bool:
    """A table's title may look like a line of it, but most of its rows do not."""
    top = islice(influx.read(text.replace("\r", "\n").encode(errors="replace")), SAMPLED)
    sound = [type(point) is Point for point in top]
    return sum(sound) > (0 if expected else (len(sound) - 1) / 2) and any(sound)


def _json_format(text: str, settings: TraceSettings) -> str | None:
    opening = re.search(r'(?m)^[\s\[]{0,999}\{\s*"', text[:4096])
    if not opening:
        return None
    expected, parser, end = settings.input_format, json.JSONDecoder(), opening.start()
    if expected in SHAPES:
        return expected
    for _ in range(SAMPLED):
        if (start := text.find("{", end)) < 0:
            break
        try:
            message, end = parser.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1  # what lies inside may tell
            continue
        batch = message[BATCH] if type(message.get(BATCH)) is list else ()
        for each in (message, *batch[:1]):
            if expected != "json" and type(each) is dict and (name := named_shape(each)):
                return name
        # Plain JSON is read faster as a table, unless its values lie where a table has no column.
        if batch and (message.keys() & {"station", "time"} or text.find("{", end) > 0):
            return "json"
        if "station" in message and VALUE not in message and plain.read(message)[0].names:
            return "json"
    marked = [name for mark, name in _MARKS.items() if mark in text[:4096] and expected != "json"]
    return marked[0] if marked else "json" if _reaches_an_array(text, settings) else None


def _reaches_an_array(text: str, settings: TraceSettings) -> bool:
    fields = [settings.time_field or "", *settings.station_field, *settings.kpi_fields.values()]
    keys = {key for field in fields for key in dotted(field).split(".") if key}
    return any(re.search(rf'[".]{re.escape(key)}"\s*:\s*\[', text) for key in keys)
