"""Finds a point's station, time and KPIs: by the field options, or as its format names them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from gafcast.daemon.inputs.formats import plain
from gafcast.daemon.inputs.formats.memo import Memo
from gafcast.daemon.inputs.formats.nesting import MAX_DEPTH
from gafcast.daemon.inputs.formats.paths import ABSENT, Pattern, dotted, find
from gafcast.daemon.inputs.formats.point import VALUE, Point
from gafcast.daemon.inputs.formats.tags import station_of
from gafcast.daemon.inputs.parse.values import UnreadableError, read_name
from gafcast.daemon.settings.traces import TraceSettings

MAX_PATH = 512  # characters

_CONTAINERS = frozenset((dict, list))


class Picked(msgspec.Struct, gc=False):
    station: str
    time: object
    kpis: tuple[str, ...]
    values: list[Any]
    optional: Collection[str]  # the KPIs that may turn out to be text
    faults: Sequence[UnreadableError]  # of the values that were left out for their names


class _Choice(NamedTuple):
    """What is taken from every message of one layout."""

    kpis: tuple[str, ...]
    places: list[int] | None  # among the values; None for all of them
    optional: frozenset[str]
    faults: list[UnreadableError]


# A point's measurement, `--kpi-field`'s text, `has_text` and names. Then, for each object and
# array of the message that the options reach into, its path and its keys.
_Layout = tuple[Any, ...]


class Fields:
    def __init__(self, settings: TraceSettings, station_in: Callable[[bytes], object]) -> None:
        """`station_in` reads a record's key."""
        self._station_in = station_in
        self._time, self._stations = settings.time_field, settings.station_field
        self._kpi = settings.kpi_field
        self._values = [Pattern(*pair) for pair in settings.kpi_fields.items()]
        self.named = {
            **dict.fromkeys(filter(None, [self._time]), "--time-field"),
            **dict.fromkeys(self._stations, "--station-field"),
            **dict.fromkeys(filter(None, [self._kpi]), "--kpi-field"),
        }
        self._paths = {field: dotted(field) for field in self.named}
        self._not_values = {"station", "time", "kpi", *self._paths.values()}
        self.named |= {pattern.field: "--value-field" for pattern in self._values}
        self._unmatched = dict(self.named)
        self._tried = self._placed = False  # whether values, and stations, have been looked for
        self.searched = 0  # fields, which a caller may limit
        self._as_named = Memo[_Layout, _Choice](lambda layout: self._choose(layout, []))
        self._by_options = Memo[_Layout, _Choice](lambda layout: self._choose(layout, self._values))
        self._leads_into = Memo[str, bool](
            lambda path: (
                len(path) <= MAX_PATH and any(each.leads_into(path) for each in self._values)
            )
        )

    def unmatched(self) -> dict[str, str]:
        return {
            field: option
            for field, option in self._unmatched.items()
            if self._placed or (self._tried and option == "--value-field")
        }

    def pick(self, point: Point, key: bytes | None) -> Picked | None:
        """None if it holds nothing that is wanted, as most of a collector's messages may not."""
        measurement = point.measurement
        if type(measurement) is not str:
            measurement = read_name(measurement, "kpi")
        layout = measurement, "", point.has_text, point.names
        station, time, values = "", point.time, point.values
        # The options may have been given for a trace: `feed`'s, in a shared config file, or a
        # history. So where a field that they name is absent, the standard one still counts.
        if not self.named or plain.is_standard(point):
            choice = self._as_named[layout]
        else:
            self._tried = True
            choice, values = self._chosen(point, layout)
            if choice.kpis or point.format == "json":
                self._placed = True
                station = self._named_station(point)
            if self._time and (given := self._look_up(point, self._time)) is not None:
                time = given
        if not choice.kpis:
            if choice.faults:
                raise UnreadableError(choice.faults[0].reason, choice.faults[0].detail)
            if point.format != "json":
                return None
            wanted = " or ".join(pattern.field for pattern in self._values) or VALUE
            raise UnreadableError("no_value", f"there is no field {wanted:.200}; see --value-field")
        if choice.places is not None:
            values = [values[place] for place in choice.places]
        station = station or self._own_station(point, key)
        return Picked(station, time, choice.kpis, values, choice.optional, choice.faults)

    def _chosen(self, point: Point, layout: _Layout) -> tuple[_Choice, list[Any]]:
        parts, values = list(layout), point.values
        if self._kpi:
            parts[1] = read_name(self._look_up(point, self._kpi), "kpi")
        if self._values and point.source:
            values = values.copy()
            self._flatten(point.source, "", parts, values, 0)
            self.searched += len(values)
        return self._by_options[tuple(parts)], values

    def _flatten(
        self, node: Any, path: str, layout: list[Any], values: list[Any], depth: int
    ) -> None:
        keys = tuple(node) if type(node) is dict else range(len(node))
        inner = list(node.values()) if type(node) is dict else node
        layout += path, keys
        values += inner
        if depth < MAX_DEPTH and not _CONTAINERS.isdisjoint(map(type, inner)):
            for key, value in zip(keys, inner, strict=True):
                if type(value) in _CONTAINERS and self._leads_into[below := f"{path}{key}."]:
                    self._flatten(value, below, layout, values, depth + 1)

    def _choose(self, layout: _Layout, patterns: list[Pattern]) -> _Choice:
        measurement, label, has_text, names, *nested = layout
        measurement = read_name(measurement, "kpi")
        own = [_joined(measurement, ".", name) for name in names]
        if not patterns:
            kpis = (_joined(label, "/", *pair) for pair in zip(names, own, strict=True))
            choice = _choice((kpi, place, has_text) for place, kpi in enumerate(kpis))
            return choice if choice.faults else choice._replace(places=None)

        paths = [
            f"{path}{key}"
            for path, keys in zip(nested[::2], nested[1::2], strict=True)
            for key in keys
        ]
        chosen: dict[str, tuple[str, int, bool]] = {}
        for pattern in patterns:
            found = self._match(pattern, names, own, paths)
            if found:
                self._unmatched.pop(pattern.field, None)
            elif pattern.kpi == VALUE and VALUE in names:
                found = [(own[names.index(VALUE)], names.index(VALUE))]
            alone = len(patterns) == 1 and not pattern.is_wild
            for kpi, place in found:
                if label:
                    kpi = label if alone else f"{label}/{kpi}"
                chosen.setdefault(kpi, (kpi, place, pattern.is_wild))
        return _choice(chosen.values())

    def _match(
        self, pattern: Pattern, names: tuple[str, ...], own: list[str], paths: list[str]
    ) -> list[tuple[str, int]]:
        """KPIs and their places. A field at that very path wins, then the format's own names."""
        if pattern.field != VALUE and not pattern.is_wild and pattern.path in paths:
            return [(pattern.kpi, len(names) + paths.index(pattern.path))]
        found = []
        for place, (name, kpi) in enumerate(zip(names, own, strict=True)):
            if name == pattern.field == VALUE != kpi:  # the message says what its value is
                found.append((kpi, place))
            elif named := pattern.kpi_of(kpi) or pattern.kpi_of(name):
                as_it_is = pattern.is_wild and pattern.kpi == pattern.field
                found.append((kpi if as_it_is else named, place))
        return found or [
            (named, place)
            for place, path in enumerate(paths, len(names))
            if not (pattern.is_wild and path in self._not_values)
            and (named := pattern.kpi_of(path))
        ]

    def _look_up(self, point: Point, field: str) -> Any:
        found = point.tags.get(field, ABSENT) if point.tags else ABSENT
        if found is ABSENT and point.source:
            found = point.source.get(field, ABSENT)
            if found is ABSENT:
                found = find(point.source, self._paths[field])
        if found is ABSENT:
            return None
        if self._unmatched:
            self._unmatched.pop(field, None)
        return found

    def _named_station(self, point: Point) -> str:
        if len(self._stations) == 1:
            return read_name(self._look_up(point, self._stations[0]), "station")
        parts = [read_name(self._look_up(point, field), "station") for field in self._stations]
        if any(parts) and not all(parts):
            raise UnreadableError("no_station", f"{self._stations[parts.index('')]} is missing")
        return read_name("/".join(parts), "station") if any(parts) else ""

    def _own_station(self, point: Point, key: bytes | None) -> str:
        station = point.station
        if station is None and point.tags:
            station = station_of(point.tags, self._kpi)
        name = read_name(station, "station")
        if not name and key:
            name = read_name(self._station_in(key), "station")
        if not name:
            raise UnreadableError("no_station", "no field names the station; see --station-field")
        return name


def _joined(prefix: str, mark: str, name: str, spelled: str | None = None) -> str:
    if not prefix:
        return spelled or name
    return prefix if name == VALUE else f"{prefix}{mark}{spelled or name}"


def _choice(found: Iterable[tuple[str, int, bool]]) -> _Choice:
    """From each KPI, its place, and whether it is optional."""
    kpis, places, optional, faults = [], [], set(), []
    for given, place, is_optional in found:
        try:
            kpis.append(read_name(given, "kpi") or VALUE)
        except UnreadableError as error:
            faults.append(error.with_traceback(None))
            continue
        places.append(place)
        if is_optional:
            optional.add(kpis[-1])
    return _Choice(tuple(kpis), places, frozenset(optional), faults)
