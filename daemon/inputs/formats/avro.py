"""Avro: records behind Confluent's frame, and container files. Each is then read as JSON is."""

import bz2
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import IO, Any

import cramjam
import fastavro
import zstandard

from gafcast.daemon.inputs.formats.point import malformed
from gafcast.daemon.inputs.parse.values import UnreadableError

CONTAINER = b"Obj\x01"  # how a file begins
MAX_BLOCK = 32 << 20  # bytes of a file's block, unpacked; writers end one at about 64 KB
MAX_RECORD = 3 << 20  # bytes of a file's record, or of its header

_SYNC = 16  # bytes of the marker that follows the header and each block
_SLIDE = 1 << 20  # bytes of a block that are read between two copies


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
    """fastavro's own reader unpacks a block whole, whatever it comes to."""
    try:
        head = BytesIO(stream.read(MAX_RECORD))
        header = fastavro.reader(head)
        names: dict[str, Any] = {}
        schema = fastavro.parse_schema(json.loads(header.metadata["avro.schema"]), names)
        _check_bounded({"type": "array", "items": schema}, names)
        if header.codec not in _CODECS:
            raise malformed(f"the Avro file's codec is none of {', '.join(_CODECS)}")
        stream.seek(head.tell() - _SYNC)
        sync = stream.read(_SYNC)
        for count, block in _blocks(stream, sync, _CODECS[header.codec]):
            yield from _records(block, count, schema)
    except UnreadableError:
        raise
    except Exception:
        raise malformed("the Avro file is damaged or cut off") from None


def _blocks(
    stream: IO[bytes], sync: bytes, unpack: Callable[[bytes], bytes]
) -> Iterator[tuple[int, bytes]]:
    """Each one's count of records, and its bytes."""
    while True:
        try:
            count: Any = fastavro.schemaless_reader(stream, "long", None)
        except EOFError:
            return
        size: Any = fastavro.schemaless_reader(stream, "long", None)
        if not 0 <= size <= MAX_BLOCK:
            raise _too_large()
        packed = stream.read(size)
        if count < 0 or stream.read(_SYNC) != sync:
            raise ValueError
        if len(block := unpack(packed)) > MAX_BLOCK:
            raise _too_large()
        yield count, block


def _records(block: bytes, count: int, schema: Any) -> Iterator[Any]:
    """Each byte can become an object, so the reader sees little more than one record may take."""
    start, window = 0, BytesIO(block[: MAX_RECORD + _SLIDE])
    for _ in range(count):
        if window.tell() > _SLIDE:
            start += window.tell()
            window = BytesIO(block[start : start + MAX_RECORD + _SLIDE])
        try:
            yield fastavro.schemaless_reader(window, schema, None)
        except (EOFError, IndexError):
            if start + window.tell() < len(block):
                raise _too_large() from None
            raise


def _snappy(packed: bytes) -> bytes:
    raw = packed[:-4]  # a checksum follows
    if cramjam.snappy.decompress_raw_len(raw) > MAX_BLOCK:
        raise _too_large()
    return bytes(cramjam.snappy.decompress_raw(raw))


def _too_large() -> UnreadableError:
    limits = f"a block over {MAX_BLOCK >> 20} MiB or a record over {MAX_RECORD >> 20} MiB"
    return UnreadableError("too_large", f"the Avro file is damaged, or has {limits}")


# Those of the specification. Each stops just past the limit.
_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda packed: zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, MAX_BLOCK + 1),
    "snappy": _snappy,
    "zstandard": lambda packed: zstandard.open(BytesIO(packed)).read(MAX_BLOCK + 1),
    "bzip2": lambda packed: bz2.BZ2Decompressor().decompress(packed, MAX_BLOCK + 1),
    "xz": lambda packed: lzma.LZMADecompressor().decompress(packed, MAX_BLOCK + 1),
}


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
