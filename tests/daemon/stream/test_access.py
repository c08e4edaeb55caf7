"""Settings for the broker, `gafcast check`, and keeping secrets."""

import json
import logging
import tomllib
from unittest.mock import Mock

import pytest
from kafka.errors import KafkaTimeoutError

from deploy.local_kafka import free_port
from gafcast import InputError
from gafcast.daemon.process import logs
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker import Access, BrokerError
from gafcast.daemon.stream.broker import access as access_module
from tests.commands import gafcast
from tests.daemon.stream.daemons import fleet, sample
from tests.kafka_rig import client_options
from tests.manual import ROOT, blocks

SECRET = "hunter2-secret"


def settings(**options):
    return BrokerSettings.of(**{"kafka": "127.0.0.1:1", "topic": "t"} | options)


def check(broker, topic, *options, status=0):
    flags = "--kafka", topic.address, "--topic", topic.name, *broker.flags
    return gafcast("check", *flags, *options, status=status).output


def test_a_password_travels_over_tls_unless_asked_otherwise():
    login = {"sasl_username": "u", "sasl_password": SECRET}
    assert settings().protocol == "PLAINTEXT"
    assert settings(tls_ca="ca.pem").protocol == "SSL"
    assert settings(**login).protocol == "SASL_SSL"
    assert settings(**login, security_protocol="sasl_plaintext").protocol == "SASL_PLAINTEXT"
    oauth = {"oauth_token_url": "https://sso.test/token", "tls_ca": "ca.pem", **login}
    assert (settings(**oauth).protocol, settings(**oauth).mechanism) == ("SASL_SSL", "OAUTHBEARER")
    assert settings(**oauth, security_protocol="sasl_plaintext").tls_ca  # for the endpoint
    assert SECRET not in repr(settings(**login, kafka_option=f"ssl_password={SECRET}"))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"kafka": f"user:{SECRET}@127.0.0.1:1"}, "expected HOST:PORT"),
        ({"topic": "../x"}, "letters, digits"),
        ({"sasl_password": SECRET}, "needs --sasl-username"),
        ({"sasl_username": "u", "sasl_password_file": SECRET}, "No such file"),
        ({"sasl_password": SECRET, "security_protocol": "ssl"}, "does not log in"),
        ({"tls_ca": "ca.pem", "security_protocol": "plaintext"}, "would not use the TLS files"),
        ({"tls_ca": "absent.pem"}, "Cannot use --tls-ca absent.pem"),
        ({"sasl_mechanism": "oauthbearer"}, "needs --oauth-token-url"),
        ({"oauth_token_url": f"https://u:{SECRET}@sso.test/"}, "no user or password"),
        ({"oauth_token_url": "http://sso.test/token"}, "unencrypted"),
        ({"oauth_token_url": "https://sso.test/token"}, "OAUTHBEARER needs --sasl-username"),
        ({"oauth_scope": "kafka"}, "would not use the --oauth"),
        ({"oauth_extension": "a_b=c"}, "a name of letters"),
        ({"sasl_mechanism": "aws_msk_iam", "security_protocol": "ssl"}, "needs .* SASL_SSL"),
        ({"kafka_option": f"ssl_password {SECRET}"}, "expected NAME=VALUE"),
        ({"kafka_option": f"ssl_pasword={SECRET}"}, "did you mean ssl_password"),
        ({"kafka_option": f"sasl_plain_password={SECRET}"}, "GAFCAST_SASL_PASSWORD"),
        ({"kafka_option": f"linger.ms={SECRET}"}, "takes a value such as 0"),
        ({"kafka_option": "enable_auto_commit=true"}, "gafcast depends on it"),
        ({"kafka_option": "acks=0"}, "gafcast depends on it"),
        ({"kafka_option": "value_deserializer=x"}, "gafcast depends on it"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(options, problem):
    with pytest.raises(InputError, match=problem) as refusal:
        Access(settings(**options))
    assert SECRET not in str(refusal.value)


def test_the_manuals_settings_for_event_hubs_suit_every_client(broker, topic):
    (example,) = blocks(ROOT / "docs/kafka.md", "toml")
    given = tomllib.loads(example)
    assert settings(**given, sasl_password=SECRET).protocol == "SASL_SSL"
    options = client_options(f"{name}={value}" for name, value in given["kafka_option"].items())
    assert "No fault" in check(broker, topic, *options)


def test_a_broker_that_is_not_there_is_one_clear_message():
    address, brief = f"127.0.0.1:{free_port()}", "--kafka-option=bootstrap_timeout_ms=300"
    output = gafcast("check", "--kafka", address, "--topic", "t", brief, status=2).output
    assert f"Cannot connect to Kafka at {address}" in output
    assert "refused" in output.lower()


def test_check_shows_how_messages_are_read_and_changes_nothing(broker, topic, state):
    topic.send([sample("A\x1b[2J", 0, 5.5), ("A", b"{"), *fleet("AB", 5)], partition=0)
    topics = set(topic.admin.list_topics().topics)
    output = check(broker, topic, "--state", state)
    assert "KPI 'value', 2023-11-14T22:15:00Z: 5.5" in output
    assert "rejected as bad_json" in output
    assert "a sample every 3m" in output
    assert "\x1b" not in output
    assert not state.exists()
    assert {name for name in topic.admin.list_topics().topics if topic.name in name} <= topics
    assert sum(topic.committed()) == 0


def test_check_names_the_option_that_would_make_messages_readable(broker, topic):
    topic.send({"station": "A", "time": 1_700_000_000 + 900 * n, "down": 1} for n in range(5))
    assert "no field value; see --value-field" in check(broker, topic, status=2)
    assert "--step 15m" in check(broker, topic, "--value-field=down", status=2)
    assert "No fault" in check(broker, topic, "--value-field=down", "--step=15m")


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_input_is_refused(broker, new_topic, run, policy):
    topic = new_topic(**{"cleanup.policy": policy})
    assert "is compacted" in check(broker, topic, status=2)
    with pytest.raises(InputError, match=r"Set its cleanup\.policy to delete"):
        run(topic).ready()


def test_a_compacted_output_is_named(broker, topic, run, caplog):
    broker.needs("compact a topic")
    topic.create(f"{topic.name}.events", 1, {"cleanup.policy": "compact"})
    told = f"last record in {topic.name}.events"
    assert told in check(broker, topic)
    run(topic).ready()
    assert told in caplog.text


def test_at_the_start_a_failed_request_is_tried_again_and_later_it_is_not(monkeypatch):
    monkeypatch.setattr(access_module, "RETRY_SECONDS", 0)
    access, timeout = Access(settings(kafka_option="request_timeout_ms=200")), KafkaTimeoutError()
    with access.starting():
        assert access.ask(Mock(side_effect=[timeout, "an answer"])) == "an answer"
    with pytest.raises(InputError, match="did not answer"), access.starting():
        access.ask(Mock(side_effect=timeout))
    with pytest.raises(BrokerError):
        access.ask(Mock(side_effect=[timeout, "an answer"]))


def logged(message, *arguments, name="gafcast.stream", **extra):
    record = logging.LogRecord(name, logging.WARNING, "file.py", 1, message, arguments, None)
    record.__dict__.update(extra)
    return record


@pytest.mark.parametrize("as_json", [False, True])
def test_a_log_line_is_one_line_with_no_secret(as_json):
    line = logs.Lines(as_json, [SECRET], 1).format(logged("%s: %s", "A\nERROR \x1b[2J", SECRET))
    assert line.isprintable()
    assert SECRET not in line
    assert (json.loads(line)["message"] if as_json else line).endswith("***")


def test_a_flood_is_cut_short_and_then_counted(monkeypatch):
    limit, clock = logs.RateLimit(), [0.0]
    monkeypatch.setattr(logs.time, "monotonic", lambda: clock[0])
    passed = [limit.filter(logged("rejected", kind="bad_json")) for _ in range(1000)]
    assert sum(passed) == logs.REPEATING_LINES
    assert limit.filter(logged("rejected", kind="future"))
    clock[0] += logs.PERIOD
    assert limit.filter(later := logged("rejected", kind="bad_json"))
    assert later.suppressed == 1000 - logs.REPEATING_LINES
