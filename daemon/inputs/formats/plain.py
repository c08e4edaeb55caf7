"""JSON of no collector's: gafcast's own messages, and any that the field options describe."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.formats.paths import dotted
from gafcast.daemon.inputs.formats.point import VALUE, Point
from gafcast.daemon.inputs.parse.values import UnreadableError

MAX_COPIED = 20_000_000  # fields, in all the copies that one array of objects makes of its message

_SEVERAL = ("values", "cumulative")  # objects of KPIs
_STANDARD = (  # as `feed` and `--rekey` write them
    {"station", "kpi", "time", VALUE},
    *({"station", "time", "gafcast", several} for several in _SEVERAL),
)

Keys = tuple[str, ...]


class Sample(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The commonest message, with nothing odd in it."""

    station: str
    time: str | int
    value: float
    kpi: str | None = None


parse_sample = msgspec.json.Decoder(Sample).decode


def read(message: dict[str, Any]) -> Sequence[Point]:
    time, station = message.get("time"), message.get("station")
    if VALUE in message:
        kpi = message.get("kpi")
        return (Point("json", time, (VALUE,), [message[VALUE]], kpi, None, station, message),)
    points = []
    for name in _SEVERAL:
        if type(kpis := message.get(name)) is dict:
            point = Point("json", time, tuple(kpis), [*kpis.values()], None, None, station, message)
            point.cumulative = name == "cumulative"
            points.append(point)
    return points or (Point("json", time, (), [], None, None, station, message),)


def write(station: str, time: int, values: list[tuple[str, float]], cumulative: bool) -> bytes:
    """A message that is read the same whatever the options say."""
    head = {"station": station, "time": as_datetime(time), "gafcast": 1}
    field = "cumulative" if cumulative else "values"
    if len(named := dict(values)) == len(values):
        return msgspec.json.encode(head | {field: named})
    # A KPI comes twice, which is for the engine to judge.
    return msgspec.json.encode([head | {field: dict([pair])} for pair in values])


def is_standard(point: Point) -> bool:
    """Whether gafcast wrote it, so that no option applies."""
    source = point.source
    return bool(source and "station" in source and point.names and source.keys() in _STANDARD)


def array_paths(fields: Sequence[str]) -> list[Keys]:
    """Where these paths could meet an array without saying which of its items they mean."""
    found = []
    for field in fields:
        keys = dotted(field).split(".")
        for end in range(1, len(keys)):
            is_index = keys[end].isdecimal() or (keys[end] == "*" and end + 1 < len(keys))
            if not is_index:
                found.append(tuple(keys[:end]))
    return sorted(set(found), key=lambda keys: (len(keys), keys))


def array_at(message: dict[str, Any], paths: Sequence[Keys]) -> tuple[Keys, list[Any]] | None:
    """The first array of objects on these paths."""
    for keys in paths:
        if found := _array_under(message, keys):
            return found
    return None


def _array_under(node: dict[str, Any], keys: Keys) -> tuple[Keys, list[Any]] | None:
    """Several of `keys` may be one key with dots in it. Those returned are the message's."""
    for end in range(len(keys), 0, -1):
        inner = node.get(key := ".".join(keys[:end]))
        if end == len(keys):
            if type(inner) is list and inner and type(inner[0]) is dict:
                return (key,), inner
        elif type(inner) is dict and (found := _array_under(inner, keys[end:])):
            return (key, *found[0]), found[1]
    return None


def unnested(message: dict[str, Any], paths: Sequence[Keys]) -> Iterator[dict[str, Any]]:
    """A copy of the message for each item of such arrays, with the item in its array's place."""
    waiting, copied = [message], 0
    while waiting:
        message = waiting.pop()
        found = array_at(message, paths)
        if found is None:
            yield message
            continue
        keys, items = found
        parents = [message]
        for key in keys[:-1]:
            parents.append(parents[-1][key])
        copied += len(items) * sum(map(len, parents))
        if copied > MAX_COPIED:
            raise UnreadableError("too_large", "the message has too many fields beside its arrays")
        for item in reversed(items):
            for parent, key in zip(reversed(parents), reversed(keys), strict=True):
                item = parent | {key: item}
            waiting.append(item)
