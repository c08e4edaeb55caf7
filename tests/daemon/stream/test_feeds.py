"""Collectors' messages through a broker: `run`, and what `check` says of them."""

import json
import tomllib

import pytest

from gafcast.daemon.inputs.formats import registry as client
from tests import collectors, damaged_messages
from tests.collectors import FORMS, Reading, Registry
from tests.commands import gafcast
from tests.daemon.stream.daemons import START, fleet

SECRET = "hunter2"


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


@pytest.fixture
def check(broker, topic):
    def output(*options, status=0):
        flags = "--kafka", topic.address, "--topic", topic.name, *broker.flags
        return gafcast("check", *flags, *options, status=status)

    return output


def readings(station, slots):
    own = fleet("A", slots)
    return [Reading(station, each["time"], {"down": each["value"], "up": 7.0}) for each in own]


def config_in(result):
    return tomllib.loads(result.stdout[result.stdout.index("# gafcast.toml") :])


def test_every_format_gives_the_same_forecasts(topic, run, registry):
    for form, write in FORMS.items():
        topic.send((form, m) for reading in readings(form, 40) for m in write(reading, registry))
    run(topic, schema_registry=registry.url, window=32).drain()
    forecasts = {form: {} for form in FORMS}
    for record in topic.read("forecasts"):
        forecasts[record.pop("station")][record["kpi"], record["time"]] = record
    assert len(forecasts["json"]) == 80
    assert [form for form in FORMS if forecasts[form] != forecasts["json"]] == []


def test_a_registry_that_is_down_pauses_the_reading_and_loses_nothing(
    topic, run, registry, monkeypatch
):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.1)
    sent = readings("A", 12)
    topic.send(("A", collectors.as_json(collectors.plain(each))) for each in sent[:6])
    daemon = run(topic, schema_registry=registry.url).drain()
    later = [("A", collectors.avro(each, registry)) for each in sent[6:]]
    registry.status = 503
    topic.send(later)
    daemon.until(lambda: "schema registry" in daemon.get("/readyz"), "the pause")
    assert len(topic.read("forecasts")) == 12
    registry.status = None
    daemon.drain().ready()
    assert (len(topic.read("forecasts")), topic.read("rejected")) == (24, [])


def test_a_field_that_never_matches_is_reported(topic, run, check, caplog):
    topic.send(("A", collectors.influx(each)) for each in readings("A", 6))
    result = check("--value-field=down", "--value-field=dwon", status=2)
    assert "No message has the field dwon, which --value-field names" in result.output
    daemon = run(topic, value_field=["down", "dwon"]).drain()
    daemon.until(lambda: daemon.metric("gafcast_field_unmatched", field="dwon"), "the metric")
    assert daemon.metric("gafcast_field_unmatched", field="down") == 0
    assert "has the field dwon" in caplog.text


def test_check_names_the_format_and_keeps_secrets_out_of_its_config(topic, check, registry):
    topic.send(("A", collectors.avro(each, registry)) for each in readings("A", 6))
    shown = check("--schema-registry", registry.url, "--bad=ran.up=high")
    assert "Format       Avro" in shown.output
    assert config_in(shown)["schema_registry"] == registry.url
    assert config_in(shown)["bad"] == ["ran.up=high"]

    registry.login = "Basic bm9jOmh1bnRlcjI="
    url = registry.url.replace("//", f"//noc:{SECRET}@")
    hidden = check("--schema-registry", url, f"--kafka-option=ssl_password={SECRET}")
    assert SECRET not in hidden.output
    assert "Set GAFCAST_SCHEMA_REGISTRY" in hidden.output


def test_check_writes_a_config_that_reads_a_feed_of_no_known_format(topic, check, tmp_path):
    counters = {f"L.Counter.{number}": number for number in range(10)}
    for slot in range(6):
        cells = [{"cell": number, "pm": counters} for number in (1, 2)]
        message = {"ts": START + slot * 900_000, "site": "BCN", "cells": cells}
        topic.send([("BCN", json.dumps(message))])
    saved = tmp_path / "gafcast.toml"
    assert config_in(check("--save-config", saved, status=2)) == tomllib.loads(saved.read_text())
    output = gafcast("check", "--config", saved).output
    assert "120 samples of 20 series" in output
    assert "station 'BCN/1', KPI 'cells.pm.L.Counter.0', 2023-11-14T22:15:00Z" in output
    assert (
        "File exists"
        in gafcast("check", "--config", saved, "--save-config", saved, status=2).output
    )


@pytest.mark.parametrize("key", [None, "random"])
def test_check_asks_for_rekey_when_a_station_has_no_partition_of_its_own(topic, check, key):
    for slot, reading in enumerate(readings("A", 6)):
        topic.send([(key, collectors.influx(reading))], partition=slot % 2)
    result = check(status=2)
    assert "--rekey" in result.output
    assert config_in(result)["rekey"] is True
    assert "No fault found" in check("--rekey").output


def test_damaged_messages_never_stop_the_daemon_or_spoil_its_output(topic, run):
    topic.send(
        (key, value and value[:2000]) for key, value in damaged_messages.records(4000, seed=1)
    )
    daemon = run(topic, window=damaged_messages.WINDOW).drain()
    for kind in ("forecasts", "events", "rejected"):
        assert topic.output(kind)
        assert not [
            f for m in topic.output(kind) for f in damaged_messages.faults_in(kind, m.value)
        ]
    assert daemon.metric("gafcast_samples_total") + daemon.metric("gafcast_rejected_total") >= 4000


def test_feed_passes_on_that_a_files_kpi_is_a_counter(broker, topic, check, tmp_path):
    sent = [Reading("A", START + n * 180_000, {"bytes_total": n, "users": 5}) for n in range(6)]
    trace = collectors.write_file("prometheus", sent, tmp_path)
    gafcast("feed", trace, "--kafka", topic.address, "--topic", topic.name, *broker.flags)
    output = check().output
    assert "12 samples of 2 series" in output
    assert "Counters     1: 'ran.bytes_total'" in output
