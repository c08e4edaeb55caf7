"""gNMIc's `event` format: one object for each set of keys in a gNMI notification."""

from typing import Any

from gafcast.daemon.inputs.formats.point import Point, Points, malformed


def matches(message: dict[str, Any]) -> bool:
    is_event = type(message.get("values")) is dict or "deletes" in message
    return "subscription-name" in message or (is_event and message.keys() >= {"tags", "timestamp"})


def read(message: dict[str, Any]) -> Points:
    values, tags = message.get("values") or {}, message.get("tags")
    if "updates" in message:
        raise malformed("this is gNMIc's `json` format; set `format: event` in its output")
    if "subscription-name" in message:
        return ()  # a sync response
    if type(values) is not dict or type(tags) is not dict:
        raise malformed("a gNMIc event has the objects `values` and `tags`")
    # `name` is the subscription's, and a value's path says all that there is to say of it.
    time, names = message.get("timestamp"), tuple(values)
    return (
        Point("gnmic", time, names, [*values.values()], None, tags, None, message, has_text=True),
    )
