"""gNMIc's `event` format: one object for each set of keys in a gNMI notification."""

from typing import Any

from gafcast.daemon.inputs.formats.point import Point, Points, malformed


def matches(message: dict[str, Any]) -> bool:
    is_event = type(message.get("values")) is dict or "deletes" in message
    is_raw = "subscription-name" in message and "updates" in message
    return is_raw or (is_event and "tags" in message and "timestamp" in message)


def read(message: dict[str, Any]) -> Points:
    values, tags = message.get("values") or {}, message.get("tags")
    if "updates" in message:
        raise malformed("this is gNMIc's `json` format; set `format: event` in its output")
    if type(values) is not dict or type(tags) is not dict:
        raise malformed("a gNMIc event has the objects `values` and `tags`")
    # `name` is the subscription's, and a value's path says all that there is to say of it.
    time, names = message.get("timestamp"), tuple(values)
    return (
        Point("gnmic", time, names, [*values.values()], None, tags, None, message, has_text=True),
    )
