"""OpenTelemetry metrics: an `ExportMetricsServiceRequest`, in Protobuf or in its JSON form."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from gafcast.daemon.inputs.formats.point import NAME_CUT, Point, Points, malformed, shaped

JSON_OPENING = b'{"resourceMetrics"'
CUMULATIVE = (2, "AGGREGATION_TEMPORALITY_CUMULATIVE")
NO_RECORDED_VALUE = 1  # a flag of a data point
MAX_ATTRIBUTES = 128  # of a resource or a data point, as in OpenTelemetry's own SDKs
DISTRIBUTIONS = ("histogram", "exponential_histogram", "summary")  # read as a count and a sum

_OPENING = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]")  # a length, and a field in it


class _Struct(msgspec.Struct, rename="camel", gc=False):
    pass


class _Attribute(_Struct):
    key: str = ""
    value: dict[str, Any] = {}


class _DataPoint(_Struct):
    time_unix_nano: int = 0
    attributes: list[_Attribute] = []
    as_double: float | None = None
    as_int: int | None = None
    count: int = 0
    sum: float | None = None
    flags: int = 0


class _Data(_Struct):
    data_points: list[_DataPoint] = []
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Struct):
    name: str = ""
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Scope(_Struct):
    metrics: list[_Metric] = []


class _Resource(_Struct):
    attributes: list[_Attribute] = []


class _ResourceMetrics(_Struct):
    resource: _Resource = msgspec.field(default_factory=_Resource)
    scope_metrics: list[_Scope] = []


class _Request(_Struct):
    resource_metrics: list[_ResourceMetrics]


_parse = msgspec.json.Decoder(_Request, strict=False).decode


def matches(message: dict[str, Any]) -> bool:
    return "resourceMetrics" in message


def read(message: dict[str, Any]) -> Points:
    return _json_points(shaped(message, _Request, "OTLP metrics"))


def read_json(payload: bytes) -> Points:
    """Twice as fast as parsing and then `read`. Raises `ValueError` where that may still work."""
    return _json_points(_parse(payload))


def _json_points(request: _Request) -> Points:
    for part in request.resource_metrics:
        points = _Points(_json_tags(part.resource.attributes))
        for scope in part.scope_metrics:
            for metric in scope.metrics:
                name = metric.name[:NAME_CUT]
                if data := metric.gauge or metric.sum:
                    is_counter = data.is_monotonic and _is_counter(data)
                    for each in data.data_points:
                        value = each.as_int if each.as_double is None else each.as_double
                        tags = _json_tags(each.attributes) if each.attributes else ()
                        points.add(name, value, each, tags, is_counter)
                    continue
                for kind in DISTRIBUTIONS:
                    data = getattr(metric, kind)
                    for each in data.data_points if data else ():
                        tags = _json_tags(each.attributes)
                        points.add_distribution(name, kind, data, each, each.sum, tags)
        yield from points


def is_protobuf(payload: bytes) -> bool:
    """A request's first byte is a line feed, but text has no byte that begins a list of metrics."""
    return _OPENING.match(payload) is not None and b"\x12" in payload


def read_protobuf(payload: bytes) -> Points:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

    try:
        request = MetricsData.FromString(payload)  # on the wire, the same as the request
    except DecodeError:
        raise malformed("the message is not OTLP metrics in Protobuf") from None
    return _protobuf_points(request)


def _protobuf_points(request: Any) -> Points:
    for part in request.resource_metrics:
        points = _Points(_protobuf_tags(part.resource.attributes))
        for scope in part.scope_metrics:
            for metric in scope.metrics:
                if not (kind := metric.WhichOneof("data")):
                    continue
                data, name = getattr(metric, kind), metric.name[:NAME_CUT]
                is_counter = kind == "sum" and _is_counter(data)
                for each in data.data_points[:]:
                    tags = _protobuf_tags(found) if (found := each.attributes) else ()
                    if kind in DISTRIBUTIONS:
                        total = each.sum if kind == "summary" or each.HasField("sum") else None
                        points.add_distribution(name, kind, data, each, total, tags)
                    else:
                        value = (
                            each.as_double
                            or each.as_int
                            or (0 if each.WhichOneof("value") else None)
                        )
                        points.add(name, value, each, tags, is_counter)
        yield from points


_Tags = tuple[tuple[str, Any], ...]


class _Points:
    """Gathers one resource's data points, which come metric by metric, by attributes and time."""

    def __init__(self, resource: _Tags) -> None:
        self._resource = resource
        self._found: dict[tuple[_Tags, int, bool], tuple[list[str], list[Any]]] = {}

    def add(self, name: str, value: Any, point: Any, tags: _Tags, cumulative: bool) -> None:
        key = tags, point.time_unix_nano, cumulative
        names, values = self._found.get(key) or self._found.setdefault(key, ([], []))
        names.append(name)
        values.append(None if point.flags & NO_RECORDED_VALUE else value)

    def add_distribution(
        self, name: str, kind: str, data: Any, point: Any, total: float | None, tags: _Tags
    ) -> None:
        cumulative = kind == "summary" or data.aggregation_temporality in CUMULATIVE
        self.add(f"{name}.count", point.count, point, tags, cumulative)
        if total is not None or kind == "summary":  # whose JSON leaves out a sum of 0
            self.add(f"{name}.sum", total or 0, point, tags, cumulative)

    def __iter__(self) -> Iterator[Point]:
        for (tags, time, cumulative), (names, values) in self._found.items():
            both = dict(self._resource + tags)
            yield Point(
                "otlp", time or None, tuple(names), values, None, both, cumulative=cumulative
            )


def _is_counter(data: Any) -> bool:
    """A cumulative sum that can fall, such as users connected, is a level."""
    return bool(data.is_monotonic) and data.aggregation_temporality in CUMULATIVE


def _json_tags(attributes: list[_Attribute]) -> _Tags:
    return tuple(
        [
            (each.key, _text(value))
            for each in attributes[:MAX_ATTRIBUTES]
            for value in each.value.values()
        ]
    )


def _protobuf_tags(attributes: Any) -> _Tags:
    return tuple(
        [
            (each.key, each.value.string_value[:NAME_CUT] or _protobuf_text(each.value))
            for each in attributes[:MAX_ATTRIBUTES]
        ]
    )


def _protobuf_text(value: Any) -> str:
    kind = value.WhichOneof("value")
    return _text(getattr(value, kind)) if kind else ""


def _text(value: object) -> str:
    """Arrays, maps and bytes name nothing."""
    if isinstance(value, str):
        return value[:NAME_CUT]
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else ""
