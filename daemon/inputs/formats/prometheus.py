"""prometheus-kafka-adapter's JSON: one sample of a remote write."""

from typing import Any

import msgspec

from gafcast.daemon.inputs.formats.point import VALUE, Point, Points, malformed

OPENING = b'{"labels":{'  # the adapter sorts its keys

_FIELDS = frozenset(("name", "timestamp", VALUE))
_COUNTER = ("_total", "_bucket")  # the endings that Prometheus keeps for counters
_PARTS = ("le", "quantile")  # labels that name a part of a histogram or summary, not a place


class Sample(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A message with nothing odd in it."""

    labels: dict[str, str]
    name: str
    timestamp: str
    value: str


parse_sample = msgspec.json.Decoder(Sample).decode


def matches(message: dict[str, Any]) -> bool:
    """A program's own message may have these fields too, among others."""
    labels = message.get("labels")
    if type(labels) is not dict or not message.keys() >= _FIELDS:
        return False
    return "__name__" in labels or len(message) == len(_FIELDS) + 1


def read(message: dict[str, Any]) -> Points:
    name, labels = message.get("name"), message.get("labels")
    if type(name) is not str or type(labels) is not dict or VALUE not in message:
        raise malformed("a prometheus-kafka-adapter message has `name`, `labels` and `value`")
    kpi, labels, cumulative = series_of(name, labels)
    time, values = message.get("timestamp"), [message[VALUE]]
    return (Point("prometheus", time, (VALUE,), values, kpi, labels, None, message, 0, cumulative),)


def series_of(name: str, labels: dict[str, Any]) -> tuple[str, dict[str, Any], bool]:
    """The KPI, the labels that name the station, and whether it is a counter."""
    cumulative = name.endswith(_COUNTER)
    for part in _PARTS:
        if part in labels:
            labels = labels.copy()
            name = f"{name}[{labels.pop(part)}]"
    return name, labels, cumulative
