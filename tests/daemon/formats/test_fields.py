import logging

import pytest

from gafcast.daemon.inputs.formats import decoder as decoding
from gafcast.daemon.inputs.formats.paths import Pattern
from tests.daemon.formats.decoding import TIME, as_record, decode, decoder_with, reasons, samples

HEAD = {"station": "A", "time": TIME}
METRIC = {
    "fields": {"users": 3, "L.Thrp.bits.DL": 5, "state": "up"},
    "name": "lte",
    "tags": {"cell": "A", "band": "n78"},
    "timestamp": TIME // 1000,
}


def kpis(message, **options):
    return {kpi: value for (_, kpi), value in samples(decode(message, **options)).items()}


@pytest.mark.parametrize("message", [METRIC, {"metrics": [METRIC]}])
@pytest.mark.parametrize("input_format", [None, "json", "telegraf"])
def test_a_path_reaches_a_key_with_dots_in_it(message, input_format):
    decoded = decode(
        message,
        record={"timestamp": TIME + 5000},
        input_format=input_format,
        time_field="timestamp",
        station_field="tags.cell",
        value_field=["fields.users", "dl=fields.L.Thrp.bits.DL"],
    )
    assert decoded.rows == [(TIME, ("A", "fields.users"), 3, 0), (TIME, ("A", "dl"), 5, 0)]


def test_a_known_format_takes_its_own_short_names():
    decoded = decode(METRIC, station_field="cell", value_field=["n=users", "L.*"])
    assert samples(decoded) == {("A", "n"): 3, ("A", "lte.L.Thrp.bits.DL"): 5}
    assert kpis(METRIC, value_field="lte.users") == {"lte.users": 3}


def test_a_collectors_message_with_none_of_the_wanted_fields_is_no_fault():
    assert samples(decode(METRIC, value_field="other")) == {}
    assert reasons(decode(METRIC, value_field="state")) == ["bad_value"]


@pytest.mark.parametrize("field", ["x=values", "x=values.0", "x=values[0]", "x=pm.list[1].n"])
def test_a_path_reaches_into_an_array(field):
    message = HEAD | {"values": [7], "pm": {"list": [{"n": 1}, {"n": 7}]}}
    assert kpis(message, value_field=field) == {"x": 7}


def test_an_array_of_several_numbers_is_not_one_value():
    assert reasons(decode(HEAD | {"v": [1, 2]}, value_field="v")) == ["bad_value"]


@pytest.mark.parametrize("path", ["data.cells", "data.cells[]"])
def test_each_object_of_an_array_is_read_with_the_fields_around_it(path):
    cells = [{"id": 1, "dl": 5}, {"id": 2, "dl": 6}, {"id": 3}]
    message = {"ts": TIME, "site": "BCN", "data": {"cells": cells}}
    decoded = decode(
        message, time_field="ts", station_field=["site", f"{path}.id"], value_field=f"dl={path}.dl"
    )
    assert [row[1:3] for row in decoded.rows] == [(("BCN/1", "dl"), 5), (("BCN/2", "dl"), 6)]
    assert reasons(decoded) == ["no_value"]


def test_a_batchs_items_share_the_fields_beside_it():
    batch = HEAD | {"metrics": [{"kpi": "up", "value": 1}, {"kpi": "down", "value": 2}]}
    assert kpis(batch) == {"up": 1, "down": 2}
    assert kpis(batch, kpi_field="metrics.kpi", value_field="metrics.value") == {"up": 1, "down": 2}


@pytest.mark.parametrize(
    ("field", "found"),
    [
        ("pm.*", {"pm.a.b": 1, "pm.gap": None, "pm.dl.bytes": 2, "pm.bins.0": 3, "pm.bins.1": 4}),
        ("*=pm.dl.*", {"bytes": 2}),
        ("dl_*=pm.dl.*", {"dl_bytes": 2}),
        ("bin=pm.bins[*]", {"bin.0": 3, "bin.1": 4}),
        ("*.b*s", {"pm.dl.bytes": 2}),
        ("t*", {"total": 9}),  # and not the time
    ],
)
def test_a_pattern_picks_every_number_that_it_matches(field, found):
    counters = {"a.b": 1, "vendor": "acme", "gap": "NIL", "dl": {"bytes": "2"}, "bins": [3, 4]}
    assert kpis(HEAD | {"pm": counters, "total": 9}, value_field=field) == found


def test_a_pattern_does_not_pass_over_a_number_that_it_cannot_read():
    assert reasons(decode(HEAD | {"pm": {"a": "1,234"}}, value_field="pm.*")) == ["bad_value"]


def test_a_pattern_of_many_stars_does_not_backtrack():
    assert Pattern("x", "*a" * 30 + "*b*").kpi_of("a" * 10_000) is None


def test_the_kpi_field_keeps_several_value_fields_apart():
    options = {"kpi_field": "qci", "value_field": ["dl", "ul"]}
    message = HEAD | {"qci": 9, "dl": 1, "ul": 2}
    assert kpis(message, **options) == {"9/dl": 1, "9/ul": 2}  # as in a trace
    assert kpis(message, kpi_field="qci", value_field="dl") == {"9": 1}
    tagged = decode(METRIC, kpi_field="band", value_field=["users", "dl=L.Thrp.bits.DL"])
    assert samples(tagged) == {("A", "n78/users"): 3, ("A", "n78/dl"): 5}


def test_a_field_that_never_matches_is_logged_once(caplog):
    caplog.set_level(logging.INFO)
    decoder = decoder_with(time_field="ts", value_field=["dl", "ul", "pm.*"])

    def after(message):
        decoder.decode([as_record(message)], TIME)
        decoder.report_unmatched()
        return dict(decoder.unmatched)

    assert after(HEAD | {"kpi": "dl", "value": 1}) == {}  # `feed` wrote it, so it shows nothing
    missing = {"ts": "--time-field", "ul": "--value-field", "pm.*": "--value-field"}
    assert after(HEAD | {"dl": 1}) == after(HEAD | {"dl": 2}) == missing
    assert after(HEAD | {"ts": TIME, "pm": {"x": 1}}) == {"ul": "--value-field"}
    assert caplog.text.count("No message so far has the field ul, which --value-field") == 1
    assert "The field pm.* has now turned up" in caplog.text


def test_a_message_of_too_many_values_is_cut_short(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_VALUES", 10)
    decoded = decode([HEAD | {"value": 1}] * 100)
    assert (len(decoded), reasons(decoded)) == (11, ["too_large"])


def test_a_name_that_is_too_long_costs_only_its_own_value():
    decoded = decode(METRIC | {"fields": {"x" * 300: 1, "users": 2}})
    assert (decoded.value.tolist(), reasons(decoded)) == ([2], ["name_too_long"])


def test_an_object_of_values_needs_no_options_but_obeys_them():
    message = HEAD | {"values": {"down": 1, "up": 2}}
    assert kpis(message) == {"down": 1, "up": 2}
    assert kpis(message, value_field="dl=values.down") == {"dl": 1}


@pytest.mark.parametrize(
    "others", [{"metrics": ["dl"]}, {"subscription-name": "s"}, {"name": "n", "labels": {}}]
)
def test_a_plain_message_may_have_a_collectors_words_in_it(others):
    assert kpis({"timestamp": TIME, "dl": 5} | others, value_field="dl") == {"dl": 5}


@pytest.mark.parametrize(
    "others",
    [{"values": {"dl": 9}}, {"kpi": "dl", "value": 9}, {"fields": {"dl": 9}, "timestamp": TIME}],
)
def test_a_field_of_that_very_name_wins_over_what_a_format_calls_so(others):
    assert samples(decode({"dl": 1} | others, value_field="dl")) == {("key", "dl"): 1}


def test_a_program_s_own_message_is_not_taken_for_prometheus_s():
    message = {"cell": "A", "value": 1, "name": "n", "timestamp": TIME, "labels": {"x": "y"}}
    assert samples(decode(message, station_field="cell")) == {("A", "value"): 1}


def test_an_array_may_lie_under_a_key_with_dots():
    message = {"pm.v1": {"nr.cells": [{"id": 7, "dl": 1}, {"id": 8, "dl": 2}]}}
    options = {"station_field": "pm.v1.nr.cells.id", "value_field": "dl=pm.v1.nr.cells.dl"}
    assert samples(decode(message, **options)) == {("7", "dl"): 1, ("8", "dl"): 2}
