"""Telegraf's `json` output. `MessageReader` opens the `metrics` array of a batch."""

from typing import Any

from gafcast.daemon.inputs.formats.point import VALUE, Point, Points, malformed


def matches(message: dict[str, Any]) -> bool:
    return type(message.get("fields")) is dict and "timestamp" in message and VALUE not in message


def read(message: dict[str, Any]) -> Points:
    fields, tags = message.get("fields"), message.get("tags") or {}
    if type(fields) is not dict or type(tags) is not dict:
        raise malformed("a Telegraf metric has the objects `fields` and `tags`")
    time, name = message.get("timestamp"), message.get("name")
    values = [*fields.values()]
    return (
        Point("telegraf", time, tuple(fields), values, name, tags, None, message, has_text=True),
    )
