"""Turns records into samples. What cannot be read becomes a reject, never an exception."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.parse.values import (
    CLOCK_SLACK,
    UnreadableError,
    read_name,
    read_time,
    read_value,
)
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Record

MAX_BYTES = 4 << 20  # of a message: four times what a broker takes by default
MAX_DEPTH = 32  # of nested objects and arrays
FUTURE_STEPS = 2  # that a sample may be ahead of its record's timestamp
VALUE = "value"

# Each counter starts at 0, so that Prometheus sees its first rise.
REASONS = (
    *("tombstone", "too_large", "bad_json", "too_deep", "not_an_object", "no_key", "no_station"),
    *("bad_station", "bad_kpi", "name_too_long", "bad_time", "future", "no_value", "bad_value"),
)

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_ABSENT: Any = object()


Row = tuple[int, SeriesKey, float, int]  # time, series, value, and its record's place


class Reject(NamedTuple):
    record: int  # its place among those decoded
    reason: str
    detail: str
    key: SeriesKey | None = None
    time: int | None = None


@dataclass(slots=True)
class Decoded:
    rows: list[Row] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    horizons: dict[int, int] = field(default_factory=dict)  # by offset, where the wall clock ruled


class _Names(NamedTuple):
    time: str
    stations: tuple[str, ...]
    values: tuple[tuple[str, str], ...]  # KPI, field
    kpi: str | None


_STANDARD = _Names("time", ("station",), ((VALUE, VALUE),), "kpi")


class Decoder:
    def __init__(self, settings: StreamSettings) -> None:
        values = tuple(settings.kpi_fields.items()) or _STANDARD.values
        names_value = len(values) == 1 and (settings.kpi_field or values[0][1] == VALUE)
        self.names = names = _Names(
            settings.time_field or _STANDARD.time,
            settings.station_field or _STANDARD.stations,
            values,
            (settings.kpi_field or _STANDARD.kpi) if names_value else None,
        )
        given = [names.time, *names.stations, *(name for _, name in values), names.kpi or ""]
        self._nested = [(name, name.split(".")) for name in given if "." in name]
        self._renamed = names != _STANDARD
        self._zone, self._mark = settings.zone, settings.decimal
        self._lead = FUTURE_STEPS * milliseconds(settings.step)
        self._parse = msgspec.json.Decoder().decode

    def decode(
        self,
        records: Sequence[Record],
        now: int,
        keyed_from: int | None = None,
        horizons: Mapping[int, int] = {},
    ) -> Decoded:
        """Records need a key from the offset `keyed_from` on.

        A collector with a wrong clock stamps its records wrongly too, so `now` also limits their
        times, except at the offsets that `horizons` gives the limit of an earlier reading.
        """
        decoded, horizon = Decoded(), now + max(self._lead, CLOCK_SLACK)
        rows = decoded.rows
        for at, record in enumerate(records):
            limit = horizons.get(record.offset, horizon) if horizons else horizon
            try:
                message = self._message(record.value)
                if not record.key and keyed_from is not None and record.offset >= keyed_from:
                    raise UnreadableError("no_key", "a topic with several partitions needs keys")
                if type(message) is not list:
                    self._read(message, record, at, limit, decoded)
                    continue
                first = len(rows)
                for item in message or [{}]:
                    try:
                        self._read(item, record, at, limit, decoded)
                    except UnreadableError as error:
                        decoded.rejects.append(Reject(at, error.reason, error.detail))
                rows[first:] = sorted(rows[first:], key=itemgetter(0))
            except UnreadableError as error:
                decoded.rejects.append(Reject(at, error.reason, error.detail))
        return decoded

    def _message(self, payload: bytes | None) -> Any:
        if payload is None:
            raise UnreadableError("tombstone", "the record has no value")
        if len(payload) > MAX_BYTES:
            raise UnreadableError("too_large", f"the message has over {MAX_BYTES >> 20} MiB")
        brackets = payload.count(b"{") + payload.count(b"[")
        if brackets > MAX_DEPTH and _depth(payload) > MAX_DEPTH:
            raise UnreadableError("too_deep", f"the message nests over {MAX_DEPTH} levels")
        try:
            return self._parse(payload)
        except (ValueError, RecursionError):
            pass
        try:  # Python's own encoder writes NaN, and .NET's may begin with a byte order mark
            return json.loads(payload.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            raise UnreadableError("bad_json", "the message is not JSON in UTF-8") from None

    def _read(self, message: Any, record: Record, at: int, horizon: int, out: Decoded) -> None:
        if type(message) is not dict:
            raise UnreadableError("not_an_object", "expected a JSON object, or an array of them")
        names = self._names_in(message) if self._renamed else _STANDARD
        station = self._station(message, names, record)

        given, stamped = message.get(names.time), record.timestamp
        if given is not None:
            time = read_time(given, self._zone, stamped)
        elif stamped > 0:
            time = stamped
        else:
            raise UnreadableError("bad_time", "the message has no time, and its record none either")
        early = None
        if stamped > 0 and time > stamped + self._lead:
            early = f"the time is over {FUTURE_STEPS} steps after the record's timestamp"
        elif time > horizon:
            early = "the time and the record's timestamp are both ahead of this host's clock"
            out.horizons[record.offset] = horizon

        found = False
        for kpi, name in names.values:
            value = message.get(name, _ABSENT)
            if value is _ABSENT:
                continue
            found = True
            key = station, (read_name(message.get(names.kpi), "kpi") or kpi) if names.kpi else kpi
            try:
                if early:
                    raise UnreadableError("future", early)
                if type(value) is not float:
                    value = read_value(value, self._mark)
                out.rows.append((time, key, value, at))
            except UnreadableError as error:
                shown = time if given is not None else None  # a record's timestamp may be any size
                out.rejects.append(Reject(at, error.reason, error.detail, key, shown))
        if not found:
            fields = " or ".join(name for _, name in names.values)
            raise UnreadableError("no_value", f"there is no field {fields}; see --value-field")

    def _names_in(self, message: dict[str, Any]) -> _Names:
        """Brings nested fields to the top. A name with a dot in it wins over a path."""
        for name, path in self._nested:
            inner: Any = message
            for part in path:
                inner = inner.get(part, _ABSENT) if type(inner) is dict else _ABSENT
            if inner is not _ABSENT:
                message.setdefault(name, inner)
        # The options may have been given for a trace: `feed`'s, in a shared config file, or a
        # history. So where a field that they name is absent, the standard one still counts.
        names, present = self.names, message.keys()
        if present == {"station", "kpi", "time", VALUE}:
            return _STANDARD
        if names.time not in present and "time" in present:
            names = names._replace(time=_STANDARD.time)
        if "station" in present and present.isdisjoint(names.stations):
            names = names._replace(stations=_STANDARD.stations)
        if VALUE in present and dict(names.values).get(VALUE, VALUE) not in present:
            names = names._replace(values=_STANDARD.values, kpi=_STANDARD.kpi)
        return names

    def _station(self, message: dict[str, Any], names: _Names, record: Record) -> str:
        if len(names.stations) == 1:
            station = read_name(message.get(names.stations[0]), "station")
        else:
            parts = [read_name(message.get(name), "station") for name in names.stations]
            if any(parts) and not all(parts):
                raise UnreadableError("no_station", f"{names.stations[parts.index('')]} is missing")
            station = read_name("/".join(parts), "station") if parts[0] else ""
        if not station and record.key:
            station = read_name(record.key.decode(errors="surrogateescape"), "station")
        if not station:
            raise UnreadableError("no_station", "the message has no station, and its record no key")
        return station


def _depth(payload: bytes) -> int:
    brackets = np.frombuffer(_STRING.sub(b"", payload).translate(None, _NOT_BRACKETS), np.uint8)
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.cumsum(np.where(opens, 1, -1)).max(initial=0))
