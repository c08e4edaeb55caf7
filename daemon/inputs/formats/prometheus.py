"""prometheus-kafka-adapter's JSON: one sample of a remote write."""

from typing import Any

from gafcast.daemon.inputs.formats.point import VALUE, Point, Points, malformed

_FIELDS = frozenset(("name", "timestamp", VALUE))
_COUNTER = ("_total", "_bucket")  # the endings that Prometheus keeps for counters
_PARTS = ("le", "quantile")  # labels that name a part of a histogram or summary, not a place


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
    cumulative = name.endswith(_COUNTER)
    for part in _PARTS:
        if part in labels:
            labels = labels.copy()
            name = f"{name}[{labels.pop(part)}]"
    time, values = message.get("timestamp"), [message[VALUE]]
    return (
        Point("prometheus", time, (VALUE,), values, name, labels, None, message, 0, cumulative),
    )
