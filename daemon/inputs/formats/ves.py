"""VES events of the domain `perf3gpp`, as ONAP's PM Mapper and O-RAN's RAN PM send them."""

from typing import Any

import msgspec

from gafcast.daemon.inputs.formats.measurements import MAX_DN, MAX_PERIOD, measured
from gafcast.daemon.inputs.formats.point import NAME_CUT, Points, malformed, shaped

JSON_OPENING = b'{"event'


class _Struct(msgspec.Struct, rename="camel", gc=False):
    pass


class _Result(_Struct):
    p: int = 0  # its type's place, from 1; if absent, its own place
    s_value: Any = None
    i_value: Any = None
    r_value: Any = None


class _Object(_Struct):
    meas_obj_inst_id: str = ""
    meas_results: list[_Result] = []
    suspect_flag: bool = False


class _Types(_Struct):
    s_meas_types_list: tuple[str, ...] = ()
    i_meas_types_list: tuple[int, ...] = ()


class _Info(_Struct):
    meas_types: _Types
    meas_values_list: list[_Object] = []


class _Collection(_Struct):
    meas_info_list: list[_Info] = []
    measured_entity_dn: str = ""
    granularity_period: Any = None  # seconds


class _Fields(_Struct):
    meas_data_collection: _Collection


class _Header(_Struct):
    domain: str = "perf3gpp"
    source_name: str = ""
    start_epoch_microsec: int | float | None = None
    last_epoch_microsec: int | float | None = None


class _Event(_Struct):
    common_event_header: _Header
    fields: _Fields | None = msgspec.field(default=None, name="perf3gppFields")


class _Message(_Struct, forbid_unknown_fields=True):
    event: _Event | None = None
    event_list: list[_Event] = []


_parse = msgspec.json.Decoder(_Message, strict=False).decode


def matches(message: dict[str, Any]) -> bool:
    event = message.get("event", message)
    return "eventList" in message or (type(event) is dict and "commonEventHeader" in event)


def read(message: dict[str, Any]) -> Points:
    events = message.get("eventList") or [message.get("event", message)]
    yield from _of_events(shaped(events, list[_Event], "a VES event"))


def read_json(payload: bytes) -> Points:
    """Twice as fast as parsing and then `read`. Raises `ValueError` where that may still work."""
    message = _parse(payload)
    if not (events := message.event_list or (message.event and [message.event])):
        raise ValueError
    return _of_events(events)


def _of_events(events: list[_Event]) -> Points:
    for event in events:
        if event.fields:
            yield from _points(event.common_event_header, event.fields.meas_data_collection)
        elif event.common_event_header.domain == "perf3gpp":  # heartbeats may share the topic
            yield malformed("the event has no perf3gppFields")


def _points(header: _Header, collection: _Collection) -> Points:
    element = "", (collection.measured_entity_dn or header.source_name)[:MAX_DN]
    time, period, seconds = header.start_epoch_microsec, 0, collection.granularity_period
    if not time and type(seconds) is int and 0 < seconds * 1000 <= MAX_PERIOD:
        time, period = header.last_epoch_microsec, seconds * 1000
    for info in collection.meas_info_list:
        types = info.meas_types
        names = tuple(
            [str(n)[:NAME_CUT] for n in types.s_meas_types_list or types.i_meas_types_list]
        )
        usual = list(range(1, len(names) + 1))
        for each in info.meas_values_list:
            results, own = each.meas_results, names
            places = [result.p for result in results]
            if places != usual:
                places = [given or place for place, given in enumerate(places, 1)]
                if not all(0 < place <= len(names) for place in places):
                    yield malformed("a result's `p` has no type in measTypes")
                    continue
                own = tuple(names[place - 1] for place in places)
            values = [result.s_value or _number(result) for result in results]
            name = each.meas_obj_inst_id
            yield measured("ves", element, name, time, own, values, each.suspect_flag, period)


def _number(result: _Result) -> Any:
    """None with `isNull`."""
    return next(
        (v for v in (result.i_value, result.r_value, result.s_value) if v is not None), None
    )
