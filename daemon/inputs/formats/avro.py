"""Avro: records behind Confluent's frame, and container files. Each is then read as JSON is."""

import json
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

import fastavro

from gafcast.daemon.inputs.formats.point import malformed
from gafcast.daemon.inputs.parse.values import UnreadableError

CONTAINER = b"Obj\x01"  # how a file begins


def parse_schema(texts: list[str]) -> Any:
    """The last text is the schema, and may use the names that the others define."""
    names: dict[str, Any] = {}
    try:
        *_, schema = (fastavro.parse_schema(json.loads(text), names) for text in texts)
    except Exception:  # fastavro raises whatever it runs into
        raise UnreadableError("no_schema", "it is not a valid Avro schema") from None
    _check_bounded(schema, names)
    return schema


def read_record(payload: bytes, start: int, schema: Any) -> Any:
    stream = BytesIO(payload)
    stream.seek(start)
    try:
        record = fastavro.schemaless_reader(stream, schema, None)
    except Exception:
        raise malformed("the message does not follow its Avro schema") from None
    if stream.read(1):
        raise malformed("the message is longer than its Avro schema says")
    return record


def read_container(stream: IO[bytes]) -> Iterator[Any]:
    try:
        records = fastavro.reader(stream)
        names: dict[str, Any] = {}
        schema = fastavro.parse_schema(json.loads(records.metadata["avro.schema"]), names)
        _check_bounded({"type": "array", "items": schema}, names)
        yield from records
    except UnreadableError:
        raise
    except Exception:
        raise malformed("the Avro file is damaged or cut off") from None


def _check_bounded(schema: Any, names: dict[str, Any]) -> None:
    """Refuses the schemas under which a few bytes could exhaust the stack or the memory."""
    known: dict[str, bool | None] = {}

    def takes_bytes(node: Any) -> bool:
        if isinstance(node, list):  # a union
            return bool([takes_bytes(each) for each in node])
        if isinstance(node, str):
            if node in names and node not in known:
                known[node] = None
                known[node] = takes_bytes(names[node])
            if (found := known.get(node, node != "null")) is None:
                raise UnreadableError("no_schema", "a record of the schema contains itself")
            return found
        if node["type"] in ("record", "error"):
            return True in [takes_bytes(field["type"]) for field in node["fields"]]
        if node["type"] == "array" and not takes_bytes(node["items"]):
            raise UnreadableError("no_schema", "an array of the schema has empty items")
        if node["type"] == "map":
            takes_bytes(node["values"])
        return bool(node.get("size", 1)) and takes_bytes(node["type"])

    takes_bytes(schema)
