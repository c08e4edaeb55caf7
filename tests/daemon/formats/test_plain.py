import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.daemon.inputs.formats import REASONS
from gafcast.daemon.inputs.formats.decoder import MAX_BYTES
from tests.daemon.formats.decoding import MINUTE, TIME, as_record, at, decode, decoder_with, reasons
from tests.damaged_messages import ODD

GOOD = {"station": "BCN-0042", "time": "2026-11-03T08:15:00Z", "value": 1234.5}
ROW = (TIME, ("BCN-0042", "value"), 1234.5, 0)


def without(name):
    return {key: value for key, value in GOOD.items() if key != name}


@pytest.mark.parametrize(
    "time",
    [
        *("2026-11-03T09:15:00+01:00", "2026-11-03 08:15", "2026-11-03t08:15:00.000000000z"),
        *("20261103T081500Z", TIME, TIME // 1000, TIME / 1000, TIME * 1000, TIME * 10**6),
        *(str(TIME), str(TIME // 1000), None),
    ],
)
def test_every_spelling_of_a_time_is_the_same_instant(time):
    assert decode(GOOD | {"time": time}).rows == [ROW]


@pytest.mark.parametrize(
    "time",
    [
        *("03/11/2026 08:15", "202611030815", 202611030815, 20261103081500, 20261103, 20261103.0),
        *(0, -1, True, "", [1]),
    ],
)
def test_a_time_that_would_be_a_guess_is_rejected(time):
    assert reasons(decode(GOOD | {"time": time})) == ["bad_time"]


def test_the_record_tells_apart_the_two_passes_of_a_repeated_hour():
    def read(local, stamped):
        message, record = GOOD | {"time": local}, {"timestamp": at(stamped)}
        decoded = decode(message, record=record, timezone="Europe/Madrid")
        return decoded.rows[0][0] if decoded.rows else reasons(decoded)

    assert read("2026-10-25 02:30", "2026-10-25T00:34Z") == at("2026-10-25T00:30Z")
    assert read("2026-10-25 02:30", "2026-10-25T01:34Z") == at("2026-10-25T01:30Z")
    assert read("2026-10-25 02:30", "2026-10-26T12:00Z") == ["bad_time"]
    assert read("2026-03-29 02:30", "2026-03-29T01:34Z") == ["bad_time"]  # it never came
    assert read("2026-07-01 12:00", "2026-07-01T10:00Z") == at("2026-07-01T10:00Z")


def test_a_sample_is_future_by_its_record_or_by_the_clock():
    assert decode(GOOD, record={"timestamp": TIME - 6 * MINUTE}).rows == [ROW]
    by_record = decode(GOOD, record={"timestamp": TIME - 6 * MINUTE - 1})
    assert (reasons(by_record), by_record.horizons) == (["future"], {})
    assert decode(GOOD, now=TIME - 10 * MINUTE).rows == [ROW]
    by_clock = decode(GOOD, now=TIME - 11 * MINUTE)
    assert (reasons(by_clock), by_clock.horizons) == (["future"], {0: TIME - MINUTE})
    assert reasons(decode(without("time"), record={"timestamp": 2**62})) == ["future"]
    assert reasons(decode(without("time"), record={"timestamp": -1})) == ["bad_time"]


def test_the_key_names_a_station_and_kpi_names_its_value():
    (row,) = decode(without("station") | {"kpi": "down", "unknown": [1]}).rows
    assert row[1] == ("key", "down")
    assert decode(GOOD | {"station": 42}).rows[0][1][0] == "42"
    assert decode(GOOD | {"station": " Estacio\u0301 "}).rows[0][1][0] == "Estació"


@pytest.mark.parametrize("value", [None, math.nan, "NaN", "NIL", "", "-", "N/A"])
def test_a_missing_value_is_a_gap_and_never_zero(value):
    assert math.isnan(decode(GOOD | {"value": value}).rows[0][2])


def test_numbers_in_quotes_are_read_unless_they_are_ambiguous():
    assert decode(GOOD | {"value": "1234.5"}).rows == [ROW]
    assert decode(GOOD | {"value": "1.234,5"}).rows == [ROW]
    assert reasons(decode(GOOD | {"value": "1,234"})) == ["bad_value"]
    assert decode(GOOD | {"value": "1,234"}, decimal="comma").rows[0][2] == 1.234


def test_nested_fields_join_into_stations_and_several_kpis():
    message = {"ts": TIME, "ne": {"site": "BCN", "cell": 7}, "pm": {"dl": 5}, "pm.ul": "bad"}
    names = {
        "time_field": "ts",
        "station_field": ["ne.site", "ne.cell"],
        "value_field": ["down=pm.dl", "pm.ul", "pm.absent"],
    }
    decoded = decode(message, **names)
    assert decoded.rows == [(TIME, ("BCN/7", "down"), 5.0, 0)]
    assert [(r.reason, r.key) for r in decoded.rejects] == [("bad_value", ("BCN/7", "pm.ul"))]
    assert reasons(decode(message | {"ne": {"site": "BCN"}}, **names)) == ["no_station"]


def test_what_feed_writes_is_read_under_the_config_that_feed_had():
    decoded = decode(GOOD | {"kpi": "down"}, time_field="Period start", value_field="down")
    assert decoded.rows == [(TIME, ("BCN-0042", "down"), 1234.5, 0)]


def test_options_meant_for_a_history_do_not_hide_the_standard_fields():
    options = {"time_field": "Date", "station_field": "Cell", "value_field": "value=Traffic"}
    assert decode(GOOD, record={"timestamp": TIME + MINUTE}, **options).rows == [ROW]
    assert reasons(decode(GOOD, value_field="down")) == ["no_value"]


def test_an_array_is_sorted_by_time_and_one_bad_item_spoils_no_other():
    decoded = decode([GOOD, 7, GOOD | {"time": TIME - MINUTE}, *[GOOD | {"station": "[{"}] * 40])
    assert [row[0] for row in decoded.rows] == [TIME - MINUTE, *[TIME] * 41]
    assert reasons(decoded) == ["not_an_object"]


def test_a_byte_order_mark_is_no_obstacle():
    assert decode(json.dumps(GOOD).encode("utf-8-sig")).rows == [ROW]


@pytest.mark.parametrize(
    ("message", "record", "reason"),
    [
        (None, {}, "tombstone"),
        (b"", {}, "bad_json"),
        (b'{"value": "\xff"}', {}, "bad_json"),
        (b" " * (MAX_BYTES + 1), {}, "too_large"),
        (b"[" * 1_000_000, {}, "too_deep"),
        (b'"' + b'[\\"' * 300_000, {}, "bad_json"),
        ("text", {}, "not_an_object"),
        ([], {}, "no_value"),
        (without("value"), {}, "no_value"),
        (GOOD | {"value": True}, {}, "bad_value"),
        (GOOD | {"station": "x" * 257}, {}, "name_too_long"),
        (GOOD | {"station": 1.5}, {}, "bad_station"),
        (GOOD | {"station": "\ud800"}, {}, "bad_station"),
        (GOOD | {"kpi": []}, {}, "bad_kpi"),
        (without("station"), {"key": None}, "no_station"),
        (without("station"), {"key": b"\xff"}, "bad_station"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_has_its_reason(message, record, reason):
    decoded = decode(message, record=record)
    assert (decoded.rows, reasons(decoded)) == ([], [reason])


def test_a_key_is_needed_from_where_the_topic_had_several_partitions():
    assert decode(GOOD, keyed_from=5, record={"key": None, "offset": 4}).rows == [ROW]
    (reject,) = decode(GOOD, keyed_from=5, record={"key": None, "offset": 5}).rejects
    assert reject.reason == "no_key"
    assert "--rekey" in reject.detail


def test_json_behind_confluents_frame_needs_no_registry():
    assert decode(b"\0\0\0\1\n" + json.dumps(GOOD).encode()).rows == [ROW]


def test_messages_on_several_lines_are_an_array():
    assert decode(b"\n".join([json.dumps(GOOD).encode()] * 2)).rows == [ROW, ROW]


def test_what_rekey_writes_reads_back_exactly_under_any_options():
    values = {"a.b": 0.1 + 0.2, "value": 2.0, "gap": None, "huge": "inf"}
    first = decode({"station": "A", "time": TIME + 1, "values": values, "cumulative": {"c": 1}})
    records = [as_record(message) for _, message in first.messages()]
    options = {"value_field": "x", "station_field": "time", "input_format": "influx"}
    again = decoder_with(**options).decode(records, TIME)
    assert again.keys == first.keys == [("A", kpi) for kpi in (*values, "c")]
    assert again.time.tolist() == [TIME + 1] * 5
    assert again.cumulative.tolist() == [False] * 4 + [True]
    assert (again.value[0], math.isnan(again.value[2]), again.value[3] > 1e300) == (0.1 + 0.2, 1, 1)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from([*GOOD, "kpi", "other"]), inner)
    ),
)


@given(ANY_JSON | st.binary())
def test_any_message_becomes_samples_or_rejects(message):
    decoded = decode(message)
    assert decoded.rows or decoded.rejects
    assert set(reasons(decoded)) <= set(REASONS)


@pytest.mark.parametrize("options", [{}, {"value_field": "x=value", "station_field": "kpi"}])
def test_the_shortcut_for_single_samples_changes_nothing(options):
    decoder, odd = decoder_with(**options), [*ODD, TIME, TIME + 7 * MINUTE, " a ", 7]
    for message in (GOOD | {name: each} for name in (*GOOD, "kpi") for each in odd):
        alone, listed = (decoder.decode([as_record(m)], TIME) for m in (message, [message]))
        assert (alone.groups, alone.rejects) == (listed.groups, listed.rejects)
        assert alone.numbers.tobytes() == listed.numbers.tobytes()


@pytest.mark.parametrize("text", ["", "[{" * 40, "]}" * 40, '\\"]' * 400, "]\\"])
@pytest.mark.parametrize(("levels", "found"), [(32, []), (33, ["too_deep"])])
def test_a_message_may_nest_32_levels_whatever_its_strings_hold(text, levels, found):
    inner = text
    for level in range(levels - 1):
        inner = {text: inner} if level % 2 else [text, inner]
    assert reasons(decode(GOOD | {"extra": inner})) == found
