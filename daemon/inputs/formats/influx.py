"""InfluxDB's line protocol, which is what Telegraf writes to Kafka by default."""

import re
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from gafcast.daemon.inputs.formats.point import Point, Points, malformed

MAX_STRING = 1 << 16  # bytes of a field's text, in InfluxDB

# Past any comments: a measurement and its tags, a space, and the start of a field.
_OPENING = re.compile(
    rb'(?:\s*+#[^\n]*+)*+\s*+[^\s,"{\[<](?:[^\s\\]|\\.)*+ ++(?:[^\s,=\\]|\\.)++=[-+.\d"tTfF]'
)
# A sound line, whose strings may hold line feeds; or else all up to the next one.
_LINE = re.compile(
    rb"([ \t]*+(?!#)(?:[^\s\\]++|\\.)++ ++"
    rb'(?:(?:[^\s,=\\]++|\\.)++=(?:"(?:[^"\\]++|\\[\s\S])*+"(?![^\s,])|[^\s,"]++),?)++'
    rb"(?: ++-?\d++)?[ \t\r]*+|.*+)(?:\n|\Z)"
)
_TINY = re.compile(rb"=-?(?:0\.0{300,}+\d*+|[\d.]++[eE]-3\d\d)(?=[, ]|$)")


def matches(payload: bytes) -> bool:
    return _OPENING.match(payload) is not None


def lines(payload: bytes) -> list[bytes]:
    """A string that is never closed spoils only its own line."""
    if b'="' in payload and b"\n" in payload.rstrip():
        return _LINE.findall(payload)
    return payload.split(b"\n")


def read(payload: bytes) -> Points:
    for line in lines(payload):
        try:
            found = _parsed(line) if (line := line.strip()) else None
        except (LineFormatError, UnicodeError):
            yield malformed("a line is not InfluxDB line protocol in UTF-8")
            continue
        if found:  # not a comment
            fields = found["fields"]
            names, values = tuple(fields), [*fields.values()]
            time, name, tags = found["time"], found["measurement"], found["tags"]
            yield Point("influx", time, names, values, name, tags, has_text=True)


def _parsed(line: bytes) -> Any:
    try:
        return parse_line(line)
    except LineFormatError:  # it refuses a subnormal number, which a decaying rate comes to
        return parse_line(_TINY.sub(b"=0", line))
