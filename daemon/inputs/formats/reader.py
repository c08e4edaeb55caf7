"""Tells a message's format from its framing and its shape, and reads its points."""

import codecs
import json
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any, Protocol

import msgspec

from gafcast.daemon.inputs.formats import (
    avro,
    collectd,
    gnmic,
    influx,
    otlp,
    packed,
    plain,
    prometheus,
    telegraf,
    ves,
    xml_3gpp,
)
from gafcast.daemon.inputs.formats.nesting import MAX_DEPTH, nests_over
from gafcast.daemon.inputs.formats.paths import dotted
from gafcast.daemon.inputs.formats.point import VALUE, Points, malformed
from gafcast.daemon.inputs.formats.registry import SchemaRegistry
from gafcast.daemon.inputs.parse.values import UnreadableError, read_name
from gafcast.daemon.settings.traces import TraceSettings

FRAME = 5  # bytes that Confluent's serializers put first: a zero, then the schema's id
BATCH = "metrics"  # the array that holds a batch, as in Telegraf's
MAX_SHARED = 2000  # characters of the fields beside a batch's array, for its items to share them


class Shape(Protocol):
    """A format that is JSON."""

    def matches(self, message: dict[str, Any]) -> bool: ...
    def read(self, message: dict[str, Any]) -> Points: ...


SHAPES: dict[str, Shape] = {
    "telegraf": telegraf,
    "prometheus": prometheus,
    "gnmic": gnmic,
    "otlp": otlp,
    "ves": ves,
    "collectd": collectd,
}
# Every message of those shapes has one of these, so a plain one is known at a glance.
_TELLING = frozenset(
    {"fields", "labels", "tags", "subscription-name", "resourceMetrics", "dsnames"}
    | {"event", "eventList", "commonEventHeader"}
)
# Deeply nested shapes, which are parsed straight into their types if they open as usual.
_TYPED = {"otlp": (otlp.JSON_OPENING, otlp.read_json), "ves": (ves.JSON_OPENING, ves.read_json)}
_NOT_JSON = ("influx", "3gpp")

_parse = msgspec.json.Decoder().decode
_parse_lines = msgspec.json.Decoder().decode_lines


class MessageReader:
    def __init__(self, settings: TraceSettings) -> None:
        self._format = settings.input_format
        self._typed = [each for name, each in _TYPED.items() if self._format in (None, name)]
        self._arrays = plain.array_paths(list(settings.kpi_fields.values()))
        # With one of these, a message holds its values itself, and is no batch.
        fields = [VALUE, *map(dotted, settings.kpi_fields.values())]
        self._holders = {*fields, *(field.partition(".")[0] for field in fields)}
        self._registry = (
            SchemaRegistry(settings, avro.parse_schema) if settings.schema_registry else None
        )

    def read(self, payload: bytes) -> Points:
        """It may raise `UnreadableError` at once, or when some points have been taken."""
        if payload.startswith((b"{", b"[")):
            for opening, read_json in self._typed:
                if payload.startswith(opening):
                    with suppress(ValueError, RecursionError):
                        return read_json(payload)
            return self.read_value(parse_json(payload))
        if packed.matches(payload):
            return (point for each in packed.contents(payload) for point in self.read(each))
        if payload.startswith(avro.CONTAINER):
            raise malformed("an Avro file is read as a trace; in a topic, send framed records")
        if payload[:1] == b"\0" and len(payload) > FRAME:
            return self.read_value(self._framed(payload))
        expected, payload = self._format, payload.removeprefix(codecs.BOM_UTF8)
        if expected in (None, "influx") and (expected or influx.matches(payload)):
            return influx.read(payload)
        if expected in (None, "3gpp") and (expected or xml_3gpp.matches(payload)):
            return xml_3gpp.read(BytesIO(payload))
        try:
            return self.read_value(parse_json(payload))
        except UnreadableError:
            if expected == "otlp" or (expected is None and otlp.is_protobuf(payload)):
                return otlp.read_protobuf(payload)
            raise

    def read_value(self, message: Any) -> Points:
        """Of parsed JSON, or an Avro record."""
        if type(message) is not dict:
            return self._items(message or [{}] if type(message) is list else [message])
        if type(message.get(BATCH)) is list and self._holders.isdisjoint(message):
            shared = {name: field for name, field in message.items() if name != BATCH}
            with suppress(RecursionError, ValueError):
                if not shared or len(repr(shared)) <= MAX_SHARED:
                    return self._items(message[BATCH], shared)
            return self._items(message[BATCH], {})
        return self._shape_of(message)(message)

    def station_in(self, key: bytes) -> object:
        """What a record's key names. A framed record's fields join, as station fields do."""
        is_json = key[FRAME : FRAME + 1] in (b"{", b'"')
        if key[0] or len(key) <= FRAME or not (is_json or self._registry):
            return key.decode(errors="surrogateescape")
        found = self._framed(key, b'{"')
        parts = found.values() if type(found) is dict else [found]
        return "/".join(filter(None, [read_name(part, "station") for part in parts]))

    def _shape_of(self, message: dict[str, Any]) -> Callable[[dict[str, Any]], Points]:
        expected = self._format
        if "station" not in message and expected != "json":
            if expected in SHAPES:
                return SHAPES[expected].read
            if expected in _NOT_JSON:
                raise malformed(f"the message is JSON, but --input-format is {expected}")
            if name := named_shape(message):
                return SHAPES[name].read
        if self._arrays and plain.array_at(message, self._arrays):
            return self._unnest
        return plain.read

    def _unnest(self, message: dict[str, Any]) -> Points:
        for each in plain.unnested(message, self._arrays):
            yield from plain.read(each)

    def _items(self, items: list[Any], shared: dict[str, Any] | None = None) -> Points:
        """An array's; or a batch's, which has `shared` fields and holds no other batch."""
        for item in items:
            try:
                if type(item) is not dict:
                    raise UnreadableError(
                        "not_an_object", "expected an object, or an array of them"
                    )
                if shared is None:
                    yield from self.read_value(item)
                else:
                    yield from self._shape_of(item := shared | item)(item)
            except UnreadableError as error:
                yield error

    def _framed(self, payload: bytes, json_openings: bytes = b"{[") -> Any:
        if self._format != "avro" and payload[FRAME] in json_openings:
            with suppress(UnreadableError):  # an Avro record can begin with any byte
                return parse_json(payload[FRAME:])
        if self._registry is None:
            raise UnreadableError("no_schema", "the message may be Avro; give --schema-registry")
        schema = self._registry.schema(int.from_bytes(payload[1:FRAME]))
        return avro.read_record(payload, FRAME, schema)


def named_shape(message: dict[str, Any]) -> str | None:
    if "station" not in message and not _TELLING.isdisjoint(message):
        for name, shape in SHAPES.items():
            if shape.matches(message):
                return name
    return None


def parse_json(payload: bytes) -> Any:
    """Several messages, one a line, are an array of them."""
    if nests_over(payload, MAX_DEPTH):
        raise _too_deep()
    try:
        try:
            return _parse(payload)
        except ValueError:
            pass
        with suppress(ValueError):  # Python's own encoder writes NaN
            return json.loads(payload.decode())
        with suppress(ValueError):
            if lines := _parse_lines(payload):
                return [item for line in lines for item in (line if type(line) is list else [line])]
    except RecursionError:
        raise _too_deep() from None
    raise UnreadableError(
        "bad_json", "the message is not JSON in UTF-8, nor in another known format"
    )


def _too_deep() -> UnreadableError:
    return UnreadableError("too_deep", f"the message nests over {MAX_DEPTH} levels")
