"""What each collector's format states, and what is made of it."""

import pytest

from tests import collectors
from tests.daemon.formats.decoding import TIME, decode, reasons, samples

NANOSECONDS = TIME * 10**6


@pytest.mark.parametrize(
    ("tags", "station"),
    [
        ({"host": "r1"}, "r1"),
        ({"interface": "eth0", "host": "r1"}, "r1/eth0"),
        ({"host": "poller", "agent_host": "10.0.0.1", "ifName": "xe-0"}, "10.0.0.1/xe-0"),
        ({"host": "poller", "cell": "BCN-7"}, "BCN-7"),
        ({"host": "gnb1", "cell": "1"}, "gnb1/1"),
        ({"cell": "1", "band": "n78", "site": "BCN", "job": "pm"}, "BCN/1/n78"),
        ({"service.name": "du", "process.pid": "77", "telemetry.sdk.name": "x"}, "du"),
        ({"site": "BCN", "host": "r1"}, "r1/BCN"),
        ({"site": "BCN", "cell": "1", "host": "poller"}, "BCN/1"),
        ({"source": "cache", "instance": "du:9100"}, "du:9100/cache"),
        ({}, "key"),
    ],
)
def test_tags_name_the_station_without_what_describes_the_collector(tags, station):
    message = {"name": "ran", "tags": tags, "fields": {"value": 1}, "timestamp": TIME}
    assert samples(decode(message)) == {(station, "ran"): 1}


def test_line_protocol_has_types_escapes_and_comments():
    lines = [
        "# a comment",
        rf'ran\ pm,cell=A\,1\ x f=1.5e3,i=-2i,u=18446744073709551615u,b=t,s="a ,c=1" {NANOSECONDS}',
        "",
        "ran,cell=B f=2,tiny=2.9e-314\r",  # with the record's time
        f"ran,cell=C f=3 {TIME // 1000}",  # at a precision of seconds
    ]
    decoded = decode("\n".join(lines).encode())
    first = {
        ("A,1 x", f"ran pm.{kpi}"): n for kpi, n in zip("fiub", (1500, -2, 2**64, 1), strict=True)
    }
    assert samples(decoded) == first | {("B", "ran.f"): 2, ("B", "ran.tiny"): 0, ("C", "ran.f"): 3}
    assert set(decoded.time) == {TIME}


def test_one_bad_line_spoils_no_other():
    decoded = decode(b"m,host=a f=1\nm,host=b f=1,5\nm,host=\xff f=1\nm,host=c f=2")
    assert (decoded.value.tolist(), reasons(decoded)) == ([1, 2], ["bad_message"] * 2)


def test_gnmic_gives_numbers_in_quotes_and_events_without_any():
    event = {"name": "s", "timestamp": NANOSECONDS, "tags": {"source": "r1:57400", "if_name": "e1"}}
    values = {"/if/in-octets": "12345678901234", "/if/oper-state": "UP", "/if/list": [1, 2]}
    decoded = decode([event | {"values": values}, event | {"deletes": ["/if"]}])
    assert samples(decoded) == {("r1:57400/e1", "/if/in-octets"): 12345678901234}


def test_gnmics_other_format_is_refused_with_its_remedy():
    (reject,) = decode({"source": "r1", "subscription-name": "s", "updates": []}).rejects
    assert "format: event" in reject.detail


@pytest.mark.parametrize(
    ("name", "labels", "value", "kpi", "read", "is_counter"),
    [
        ("ue_count", {}, "7.5", "ue_count", 7.5, False),
        ("bytes_total", {}, "7", "bytes_total", 7, True),
        ("delay_bucket", {"le": "0.5"}, "7", "delay_bucket[0.5]", 7, True),
        ("stale", {}, "NaN", "stale", None, False),
    ],
)
def test_prometheus_names_say_what_is_a_counter(name, labels, value, kpi, read, is_counter):
    labels = {"__name__": name, "job": "ran", "instance": "du:9100"} | labels
    message = {"timestamp": "2026-11-03T08:15:00Z", "value": value, "name": name, "labels": labels}
    decoded = decode(message, decimal="comma")  # which is for plain JSON and traces
    assert samples(decoded) == {("du:9100", kpi): read}
    assert decoded.cumulative.tolist() == [is_counter]


def test_collectd_names_each_of_its_values():
    message = {"values": [1, None], "dstypes": ["derive"] * 2, "dsnames": ["rx", "tx"]}
    message |= {"time": TIME / 1000, "host": "r1", "plugin": "interface", "plugin_instance": "eth0"}
    assert samples(decode([message | {"type": "if_octets", "type_instance": ""}])) == {
        ("r1/eth0", "interface.if_octets.rx"): 1,
        ("r1/eth0", "interface.if_octets.tx"): None,
    }


@pytest.mark.parametrize("write", [collectors.otlp_json, lambda each: each.SerializeToString()])
def test_otlp_states_what_is_a_counter_and_what_is_a_gap(write):
    request = collectors.otlp(collectors.Reading("A", TIME, {"zero": 0.0}))
    metrics = request.resource_metrics[0].scope_metrics[0].metrics

    def add(name, kind, temporality=None, monotonic=None, **point):
        data = getattr(metrics.add(name=name), kind)
        if temporality:
            data.aggregation_temporality = temporality
        if monotonic:
            data.is_monotonic = True
        return data.data_points.add(time_unix_nano=NANOSECONDS, **point)

    add("counter", "sum", 2, True, as_int=2**40)
    add("delta", "sum", 1, True, as_double=2)
    add("level", "sum", 2, as_int=3)
    add("lost", "gauge", as_double=4, flags=1)
    add("empty", "gauge")
    add("delay", "histogram", 2, count=5, sum=6)
    add("size", "exponential_histogram", 1, count=7)
    add("wait", "summary", count=8)
    add("ran.zero", "gauge", as_int=9).attributes.add(key="qci").value.int_value = 0
    decoded = decode(write(request))
    values = {"ran.zero": 0, "counter": 2**40, "delta": 2, "level": 3, "lost": None, "empty": None}
    values |= {"delay.count": 5, "delay.sum": 6, "size.count": 7, "wait.count": 8, "wait.sum": 0}
    assert samples(decoded) == {("A", kpi): n for kpi, n in values.items()} | {
        ("A/0", "ran.zero"): 9
    }
    counters = {
        kpi for (_, kpi), flag in zip(decoded.keys, decoded.cumulative, strict=True) if flag
    }
    assert counters == {"counter", "delay.count", "delay.sum", "wait.count", "wait.sum"}


def test_ves_results_come_in_any_order_and_of_any_type():
    event = collectors.ves(collectors.Reading("ME=1", TIME, dict.fromkeys("abcd", 0)))["event"]
    (info,) = event["perf3gppFields"]["measDataCollection"]["measInfoList"]
    results = [{"p": 4, "iValue": 0}, {"p": 2, "rValue": 2.5}, {"p": 1, "isNull": "true"}]
    info["measValuesList"] = [
        {"measObjInstId": "ME=1,Cell=1", "measResults": [*results, {"p": 3, "sValue": "7,8"}]},
        {"measObjInstId": "Cell=2", "suspectFlag": True, "measResults": results[:1]},
    ]
    heartbeat = {"commonEventHeader": {"domain": "heartbeat"}}
    decoded = decode({"eventList": [heartbeat, event]})
    first = {"ran.d": 0, "ran.b": 2.5, "ran.a": None, "ran.c[0]": 7, "ran.c[1]": 8}
    second = {("ME=1,Cell=2", "ran.d"): None}
    assert samples(decoded) == {("ME=1,Cell=1", kpi): n for kpi, n in first.items()} | second
    assert set(decoded.time) == {TIME}
    info["measValuesList"][0]["measResults"][0] = {"p": 5, "iValue": 1}
    assert reasons(decode({"event": event})) == ["bad_message"]


@pytest.mark.parametrize("input_format", ["telegraf", "influx", "otlp", "gnmic", "ves", "3gpp"])
def test_a_named_format_refuses_any_other(input_format):
    (message, *_) = collectors.prometheus(collectors.Reading("A", TIME, {"a": 1}))
    assert reasons(decode(message, input_format=input_format)) == ["bad_message"]


def _read_alone_and_in_an_array(message):
    """Only a message that stands alone, with no spaces, is parsed straight into its types."""
    alone, listed = (decode(collectors.as_json(each)) for each in (message, [message]))
    assert (alone.groups, alone.rejects) == (listed.groups, listed.rejects)
    assert alone.numbers.tobytes() == listed.numbers.tobytes()
    return alone


def test_the_shortcut_for_prometheus_changes_nothing():
    (sound,) = collectors.prometheus(collectors.Reading("A", TIME, {"rx_total": 1.5}))
    assert _read_alone_and_in_an_array(sound).cumulative.all()
    labels = [{}, {"le": "5", "cell": "7", "instance": "du"}, {"cell": 7}, {"cell": "x" * 300}]
    for field in sound:
        for odd in [*labels, "", " a ", "NaN", "+Inf", "2027-01-01T00:00:00Z", 7, None]:
            _read_alone_and_in_an_array(sound | {field: odd})


def test_the_shortcut_for_ves_changes_nothing():
    event = collectors.ves(collectors.Reading("A", TIME, {"down": 1.5}))["event"]
    assert len(_read_alone_and_in_an_array({"eventList": [event, event]})) == 2
    for odd in (event, {"commonEventHeader": {}}, {}, None, []):
        for others in ({}, {"station": "B", "value": 2}):
            _read_alone_and_in_an_array({"event": odd} | others)
            _read_alone_and_in_an_array({"eventList": odd} | others)
