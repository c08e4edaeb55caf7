"""JSON: one message a line, one array of messages, or a Prometheus response."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.traces.tables.prometheus import is_range_result, range_frame
from gafcast.daemon.inputs.traces.tables.table import (
    MAX_COLUMNS,
    EmptyError,
    NoTableError,
    Rows,
    Table,
    flattened,
    rows_in_a_part,
)
from gafcast.daemon.inputs.traces.tables.text import (
    MAX_LINE_BYTES,
    Text,
    count_of,
    in_parts,
    joined,
)
from gafcast.models.runtime.arrays import Ints

_DEPTH = 8  # levels of nesting that become columns
_SAMPLED_LINES = 300  # read to learn the fields: this many from the top, as many from further on
_FEW_OBJECTS = 1_000_000  # in one block of text, whatever they hold
_LEAST_SAMPLE_BYTES = 12  # the tersest sample, [1792882800,"1"], takes 17
_FEW_VALUES = 5_000_000  # in the arrays of one document or line, whatever they hold
_BYTES_A_BARE_VALUE = 24  # at least, in a larger one; the commas in a cell's DN count as values
_OPENING = re.compile(rb'(?m)^[ \t]*(\{\s*"|\[\s*\{|\[\s*\]\s*$)')
_REMARK = re.compile(rb"(?m)^[ \t]*(//|#|```).*")

Record = dict[str, Any]


def is_json(first: bytes) -> bool:
    """Whether an object opens at the top, perhaps below a comment or a torn line."""
    opening = _OPENING.search(first, 0, 4096)
    return opening is not None and first[: opening.start()].strip().count(b"\n") < 2


def json_table(text: Text) -> Table:
    def blocks() -> Iterator[bytes]:
        return map(_unless_hollow, text.blocks())

    first = _unless_hollow(text.first)
    lines = first.split(b"\n", _SAMPLED_LINES)[:-1]
    top = [_messages(line) for line in lines if line.strip() and not _REMARK.match(line)]
    whole = sum(map(bool, top))
    if whole < 2 and (len(top) == 1 or not whole or first.lstrip().startswith(b"[")):
        return _document(blocks())
    records = [record for messages in top for record in messages]
    if is_range_result(records):
        return _range_table([r for line in _joined(blocks()).split(b"\n") for r in _messages(line)])
    for start in range(0, len(first), max(len(first) // _SAMPLED_LINES, 4096)):
        start = first.find(b"\n", start) + 1
        records += _messages(first[start : first.find(b"\n", start)])
    schema = _schema(records)
    width = len(list(_columns([], schema)))

    def parts() -> Iterator[Rows]:
        line = 1
        for block in blocks():
            for part, numbers in in_parts(block, line, width, ""):
                yield _rows(part, numbers, schema)
            line += count_of("\n", block)

    return Table("JSON Lines", parts)


def _document(blocks: Iterable[bytes]) -> Table:
    text = _REMARK.sub(b"", _unless_bare(_joined(blocks))).decode(errors="replace")
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error}") from None
    except (ValueError, RecursionError):
        raise InputError("is JSON that nests too deeply, or has an endless number") from None
    if isinstance(found, dict) and found.get("status") == "error":
        raise InputError(f"holds a failed query: {found.get('error')!r:.200}")
    records = _unwrapped(found)
    if not records:
        raise EmptyError("is empty")
    if is_range_result(records):
        return _range_table(records)
    schema = _schema(records)
    size = rows_in_a_part(len(list(_columns([], schema))))

    def parts() -> Iterator[Rows]:
        for start in range(0, len(records), size):
            yield _record_rows(list(enumerate(records[start : start + size], start + 1)), schema)

    return Table("JSON", parts, unit="record")


def _unless_hollow(text: bytes) -> bytes:
    """Python takes some 70 bytes for each object or array, be it only `{}`."""
    count = count_of("{", text) + count_of("[", text)
    if count > max(_FEW_OBJECTS, len(text) // _LEAST_SAMPLE_BYTES):
        raise InputError(f"is JSON of {count:,} objects that are too short to be samples")
    return text


def _unless_bare(text: bytes) -> bytes:
    """Python takes over 30 bytes for each value, and one with no name or time is no sample."""
    count = count_of(",", text) - count_of(":", text) - 2 * count_of("[", text)
    if count > max(_FEW_VALUES, len(text) // _BYTES_A_BARE_VALUE):
        raise InputError(f"is JSON with about {count:,} values in arrays, which are not samples")
    return text


def _range_table(results: list[Any]) -> Table:
    rows = Rows.whole(range_frame(results))
    return Table("a Prometheus range query", lambda: iter([rows]), unit="sample")


def _joined(blocks: Iterable[bytes]) -> bytes:
    return joined(blocks, MAX_LINE_BYTES, "split this JSON document, or write one message a line")


def _unwrapped(found: Any) -> list[Any]:
    """The records of a document, which an API may have wrapped in an envelope."""
    if not isinstance(found, dict):
        return found if isinstance(found, list) else []
    data = found.get("data")
    inner = data if isinstance(data, dict) and "result" in data else found
    lists = [v for v in inner.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else [] if inner is data else [found]


def _messages(line: bytes) -> list[Record]:
    if len(line) > _FEW_VALUES:
        _unless_bare(line)
    try:
        found = json.loads(line.decode(errors="replace").rstrip().removesuffix(","))
    except (ValueError, RecursionError):
        return []
    messages = found if isinstance(found, list) else [found]
    return messages if all(isinstance(message, dict) for message in messages) else []


def _schema(records: list[Any], depth: int = 0) -> dict[str, Any]:
    """Every field as text, so that one odd message cannot change how the others are read."""
    values: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items() if isinstance(record, dict) else ():
            values.setdefault(name, []).append(value)
    if "value" in values and not depth:
        values.setdefault("kpi", [])  # optional, so it may first appear anywhere
    schema = {}
    for name, seen in values.items():
        nested = depth < _DEPTH and sum(isinstance(value, dict) for value in seen) * 2 > len(seen)
        inner = _schema(seen, depth + 1) if nested else None
        if name.isprintable():
            schema[name] = pl.Struct(inner) if inner else pl.String
    if len(schema) > MAX_COLUMNS:
        raise InputError(f"has over {MAX_COLUMNS:,} fields, which is the limit")
    if not schema and not depth:
        raise NoTableError("holds no JSON objects with fields")
    return schema


def _rows(block: bytes, lines: Ints, schema: dict[str, Any]) -> Rows:
    try:
        cells = pl.read_ndjson(block, schema=schema)
        if cells.height == len(lines):
            return Rows.whole(flattened(cells))._replace(lines=lines)
    except pl.exceptions.PolarsError:
        pass  # polars stops at a bad line, or at an array of messages
    numbered = [
        (place, message)
        for place, text in zip(lines.tolist(), block.split(b"\n"), strict=False)
        if text.strip() not in (b"", b"[", b"]", b"[]") and not _REMARK.match(text)
        for message in cast(list[Any], _messages(text)) or [None]
    ]
    return _record_rows(numbered, schema)


def _record_rows(numbered: list[tuple[int, Any]], schema: dict[str, Any]) -> Rows:
    records = [record for _, record in numbered]
    return Rows(
        flattened(pl.DataFrame(list(_columns(records, schema)))),
        np.array([place for place, _ in numbered], np.int64),
        np.array([not isinstance(record, dict) for record in records], bool),
        "it is not a JSON message",
    )


def _columns(records: list[Any], schema: dict[str, Any], prefix: str = "") -> Iterator[pl.Series]:
    for name, kind in schema.items():
        values = [record.get(name) if isinstance(record, dict) else None for record in records]
        if isinstance(kind, pl.Struct):
            yield from _columns(values, dict(kind.to_schema()), f"{prefix}{name}.")
        else:
            yield pl.Series(prefix + name, list(map(_text, values)), pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")  # as polars writes it
    if isinstance(value, list | dict):
        return "[...]"
    return None if value is None else str(value).lower()
