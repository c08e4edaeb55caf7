"""collectd's JSON, as its `write_kafka` and `write_http` plugins send it."""

from typing import Any

import msgspec

from gafcast.daemon.inputs.formats.point import Point, Points, malformed, shaped


class _ValueList(msgspec.Struct):
    values: list[Any]
    dsnames: tuple[str, ...]
    host: str = ""
    plugin: str = ""
    plugin_instance: str = ""
    type: str = ""
    type_instance: str = ""


def matches(message: dict[str, Any]) -> bool:
    return "dsnames" in message and "values" in message


def read(message: dict[str, Any]) -> Points:
    found = shaped(message, _ValueList, "collectd")
    if len(found.values) != len(found.dsnames):
        raise malformed("`values` and `dsnames` differ in length")
    parts = dict.fromkeys((found.plugin, found.type, found.type_instance))
    name = ".".join(filter(None, parts))
    station = "/".join(filter(None, (found.host, found.plugin_instance)))
    # `dstypes` is not used: it still says `derive` when StoreRates has made rates of the values.
    time = message.get("time")
    return (Point("collectd", time, found.dsnames, found.values, name, None, station, message),)
