"""Suggests field options for JSON of no known format, from the names and values of its fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

from gafcast.daemon.inputs.formats import Message
from gafcast.daemon.inputs.formats.nesting import MAX_DEPTH
from gafcast.daemon.inputs.formats.point import Point
from gafcast.daemon.inputs.formats.reader import MessageReader
from gafcast.daemon.inputs.parse.values import UnreadableError, read_time, read_value
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.settings.traces import TraceSettings

SAMPLED = 200  # messages, and items of one array
MOST_LISTED = 8  # value fields of one object; more are given as a pattern


def guess_fields(records: Sequence[Message], settings: TraceSettings) -> dict[str, Any]:
    """Only for options that were not given, and roles that no standard field has."""
    seen: dict[str, list[Any]] = defaultdict(list)
    for message in islice(_plain_messages(records, MessageReader(settings)), SAMPLED):
        for path, value in _leaves(message, "", 0):
            if path.isprintable() and value is not None:
                seen[path].append(value)
    paths, guess = list(seen), dict[str, Any]()

    times = [
        path for path in headings.suited(paths, headings.TIME) if _are_times(seen[path], settings)
    ]
    if times and not settings.time_field and "time" not in seen:
        guess["time_field"] = times[0]
    stations = headings.suited(paths, headings.STATION)
    if stations and not settings.station_field and "station" not in seen:
        # Cell 7 is a cell of many sites.
        first, *others = stations
        is_number = all(str(value).isdigit() for value in seen[first])
        guess["station_field"] = [*others[: int(is_number)], first]
    kpis = [path for path in headings.suited(paths, headings.KPI) if type(seen[path][0]) is str]
    if kpis and not settings.kpi_field and "kpi" not in seen:
        guess["kpi_field"] = kpis[0]
    if not settings.value_field and "value" not in seen:
        other_roles = {*times, *stations, *kpis, *headings.suited(paths, headings.BOOKKEEPING)}
        other_roles.update([settings.time_field or "", *settings.station_field])
        values = [path for path in paths if path not in other_roles and _are_numbers(seen[path])]
        if values and not all(path.startswith(("values.", "cumulative.")) for path in values):
            guess["value_field"] = _shortened(values)
    return guess


def _plain_messages(records: Sequence[Message], reader: MessageReader) -> Iterator[dict[str, Any]]:
    for record in records[:SAMPLED]:
        with suppress(UnreadableError):
            for point in reader.read(record.value or b""):
                if type(point) is Point and point.format == "json" and point.source:
                    yield point.source


def _leaves(node: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if type(node) is dict and depth < MAX_DEPTH:
        for key, inner in node.items():
            yield from _leaves(inner, f"{path}.{key}" if path else key, depth + 1)
    elif type(node) is list and depth < MAX_DEPTH:
        for place, inner in enumerate(node[:SAMPLED]):
            yield from _leaves(inner, path if type(inner) is dict else f"{path}.{place}", depth + 1)
    else:
        yield path, node


def _are_times(values: list[Any], settings: TraceSettings) -> bool:
    try:
        read_time(values[0], settings.zone, 0, settings.date_order)
    except UnreadableError:
        return False
    return True


def _are_numbers(values: list[Any]) -> bool:
    for value in values[:5]:
        with suppress(UnreadableError):
            if (number := read_value(value, None)) == number:
                return True
    return False


def _shortened(paths: list[str]) -> list[str]:
    by_object = defaultdict(list)
    for path in paths:
        by_object[path.partition(".")[0] if "." in path else ""].append(path)
    return [
        field
        for name, inside in by_object.items()
        for field in ([_pattern(inside)] if name and len(inside) > MOST_LISTED else inside)
    ]


def _pattern(paths: list[str]) -> str:
    levels = zip(*(path.split(".")[:-1] for path in paths), strict=False)
    shared = takewhile(lambda keys: len(set(keys)) == 1, levels)
    return "".join(f"{keys[0]}." for keys in shared) + "*"
