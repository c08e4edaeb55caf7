"""Decodes one message, as the daemon would."""

import io
import json
from datetime import datetime
from typing import NamedTuple

from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.inputs.formats.files import read_file, recognise
from gafcast.daemon.settings.traces import TraceSettings


def at(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


TIME = at("2026-11-03T08:15:00Z")
MINUTE = 60_000


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = b"key"
    timestamp: int = TIME
    offset: int = 0


def as_record(message, **record):
    payload = message if isinstance(message, bytes | None) else json.dumps(message).encode()
    return Record(payload, **record)


def decoder_with(**options):
    return Decoder(TraceSettings.of(step="3m", **options))


def decode(message, now=TIME, keyed_from=None, record=(), **options):
    records = [as_record(message, **dict(record))]
    return decoder_with(**options).decode(records, now, keyed_from).without_early()


def reasons(decoded):
    return [reject.reason for reject in decoded.rejects]


def samples(decoded):
    """Each series' value, with None for a gap. Nothing may have been rejected."""
    assert not decoded.rejects
    assert len(set(decoded.keys)) == len(decoded)
    return {key: value if value == value else None for _, key, value, _ in decoded.rows}


def decode_file(content, **options):
    """Rows of time, series and value, and the rejects' places and reasons. None for a table."""
    settings = TraceSettings.of(**options)
    if not (found := recognise(content[:65_536], settings)):
        return None
    parts = list(read_file(io.BytesIO(content), found, settings))
    rejects = [(reject.record, reject.reason) for part in parts for reject in part.rejects]
    return [row[:3] for part in parts for row in part.rows], rejects
