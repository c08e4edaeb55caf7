"""Each way to log in, and what needs a broker of its own to kill or to add to."""

import os
import re
import socket
import ssl
import sys
import time

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ConfigResource,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from kafka import errors

from deploy.local_kafka import HOST, LocalKafka
from gafcast import InputError
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker import Access, Cluster, oauth
from gafcast.daemon.stream.broker.msk import Signer
from tests import logins
from tests.commands import gafcast
from tests.daemon.stream.daemons import distinct, fleet, undisturbed
from tests.kafka_rig import BRISK, Daemon, Topic, client_options, until
from tests.logins import AWS, PASSWORD, USER

BRIEF = "--kafka-option=bootstrap_timeout_ms=1500"


@pytest.fixture(autouse=True)
def no_other_aws_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in AWS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def secured(why_no_apache, tmp_path_factory):
    if why_no_apache:
        pytest.skip(f"only Apache Kafka can be secured and restarted: {why_no_apache}")
    with logins.secured(LocalKafka(tmp_path_factory.mktemp("secured"))) as secured:
        yield secured


@pytest.fixture(scope="module")
def samples(secured):
    with Topic(secured.kafka.address, 1) as topic:
        topic.send(fleet("AB", 6))
        yield topic


def check(secured, topic, name, *options, status=0, **variables):
    flags, env = secured.login(name)
    env |= variables
    arguments = *flags, "--topic", topic.name, *options
    output = " ".join(gafcast("check", *arguments, status=status, env=env).output.split())
    hidden = [value for key, value in env.items() if re.search("PASSWORD|SECRET|TOKEN", key)]
    assert not [text for text in (*hidden, *secured.endpoint.issued) if text and text in output]
    return output


@pytest.mark.parametrize("name", logins.LOGINS)
def test_each_login_reads_the_topic(secured, samples, name):
    assert "hold 12 samples of 2 series" in check(secured, samples, name)


@pytest.mark.parametrize(
    ("name", "wrong", "told"),
    [
        ("PLAIN", "GAFCAST_SASL_PASSWORD", "Check --sasl-username, the password"),
        ("OAUTHBEARER", "GAFCAST_SASL_PASSWORD", "it answered 401, invalid_client not ***"),
        ("AWS_MSK_IAM", "AWS_SECRET_ACCESS_KEY", "Check the AWS credentials"),
    ],
)
def test_a_wrong_secret_is_told_and_not_shown(secured, samples, name, wrong, told):
    assert told in check(secured, samples, name, BRIEF, status=2, **{wrong: "not-the-one"})


@pytest.mark.parametrize(
    ("name", "option", "told"),
    [
        ("PLAIN", "--tls-ca={folder}/stranger.pem", "stranger.pem does not hold the authority"),
        ("certificate", "--tls-cert={folder}/stranger.pem", "--tls-cert"),
        ("OAUTHBEARER", "--oauth-scope=another", "the --oauth-* options"),
    ],
)
def test_a_refusal_names_what_to_change(secured, samples, name, option, told):
    option = option.format(folder=secured.kafka.folder)
    assert told in check(secured, samples, name, option, BRIEF, status=2)


def test_an_authority_with_no_key_usage_is_trusted_on_every_python(secured, samples, monkeypatch):
    def as_from_python_3_13(cafile, made=ssl.create_default_context):
        context = made(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    flags, _ = secured.login("PLAIN")
    port = int(flags[0].rpartition(":")[2])
    strict = as_from_python_3_13(secured.kafka.folder / "ca.pem")
    with (
        strict.wrap_socket(socket.socket(), server_hostname=HOST) as plain,
        pytest.raises(ssl.SSLCertVerificationError, match="key usage"),
    ):
        plain.connect((HOST, port))
    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    assert "No fault" in check(secured, samples, "PLAIN")
    unlisted = f"--kafka=localhost:{port}"
    assert "a host name that the" in check(secured, samples, "PLAIN", unlisted, BRIEF, status=2)


def test_a_user_who_may_not_see_the_topics_settings_is_told_so(secured):
    with Topic(secured.kafka.address, 1) as topic:
        subject = ResourceType.TOPIC, topic.name, ResourcePatternType.LITERAL, f"User:{USER}", "*"
        right = AclBinding(*subject, AclOperation.READ, AclPermissionType.ALLOW)
        topic.admin.create_acls([right])[right].result()
        until(lambda: "DescribeConfigs" in check(secured, topic, "PLAIN"), "the notice", 20)


def test_with_oauth_a_broker_restart_and_new_tokens_lose_nothing(secured, state, monkeypatch):
    (flags, env), kafka, sent = secured.login("OAUTHBEARER"), secured.kafka, fleet("ABC", 2000)
    monkeypatch.setattr(secured.endpoint, "lifetime", 6)
    before, flags = len(secured.endpoint.issued), [*flags, *client_options(BRISK)]
    with (
        Topic(kafka.address) as topic,
        Daemon(topic, state, *flags, "--log-level=debug", env=env) as daemon,
    ):
        daemon.ready()
        topic.send(sent[:5000])
        kafka.stop(kill=True)  # with forecasts on their way
        daemon.until(lambda: daemon.get("/readyz") != "ready\n", "it to notice")
        assert daemon.get("/healthz") == "ok\n"
        kafka.start()
        topic.send(sent[5000:])
        daemon.drain().ready()
        assert distinct(topic.read("forecasts")) == undisturbed(sent)
        shown = daemon.get("/metrics")
        assert daemon.stop() == 0
        assert len(tokens := secured.endpoint.issued[before:]) > 1
        assert not [secret for secret in (PASSWORD, *tokens) if secret in shown + daemon.log]


def test_outputs_are_replicated_as_the_input_is_and_older_ones_are_named(secured, tmp_path):
    first, second = secured.kafka, LocalKafka(tmp_path)
    second.cluster_id = first.cluster_id
    second.properties |= {
        "process.roles": "broker",
        "node.id": 2,
        "controller.quorum.voters": first.properties["controller.quorum.voters"],
        "listeners": f"PLAINTEXT://{second.address}",
    }
    with second, Topic(first.address, 1) as old:
        wanted = NewTopic("safe", 1, 2, config={"min.insync.replicas": "2"})
        old.admin.create_topics([wanted])["safe"].result()
        with Cluster(Access(BrokerSettings.of(kafka=first.address, topic="safe"))) as cluster:
            until(lambda: cluster.exists("safe"), "the input")
            assert cluster.create(["safe.new", old.name], 3) == ["safe.new"]
            few, lax = until(lambda: cluster.weaknesses(["safe.new", old.name]), "both brokers")
        assert f"safe has 2 replicas, but there are fewer of {old.name}:" in few
        assert f"min.insync.replicas=2, as safe has, on {old.name}," in lax
        partitions = old.admin.list_topics("safe.new", 30).topics["safe.new"].partitions
        assert [len(partition.replicas) for partition in partitions.values()] == [2, 2, 2]
        resource = ConfigResource(ResourceType.TOPIC, "safe.new")
        configs = old.admin.describe_configs([resource])[resource].result()
        assert configs["min.insync.replicas"].value == "2"
        old.delete()
        second.stop(kill=True)


@pytest.fixture
def endpoint(tmp_path):
    logins.make_certificates(tmp_path)
    with logins.serving(logins.TokenEndpoint(tmp_path, lifetime=100)) as endpoint:
        given = {"sasl_username": USER, "sasl_password": PASSWORD, "tls_ca": tmp_path / "ca.pem"}
        settings = BrokerSettings.of(
            kafka=f"{HOST}:1", topic="t", oauth_token_url=endpoint.url, **given
        )
        endpoint.tokens = oauth.Tokens(settings, PASSWORD, lambda _: None)
        yield endpoint


def test_a_token_is_reused_renewed_early_and_outlives_a_failing_endpoint(endpoint, monkeypatch):
    began = time.monotonic()

    def token_at(seconds):
        clock = type("Clock", (), {"monotonic": lambda: began + seconds})
        monkeypatch.setattr(oauth, "time", clock)
        return endpoint.tokens.token()

    assert [token_at(0), token_at(49)] == endpoint.issued * 2
    assert token_at(51) == endpoint.issued[1]
    endpoint.override = 503, {}, "busy"
    assert token_at(150) == endpoint.issued[1]
    with pytest.raises(errors.RetriableError, match="it answered 503"):
        token_at(152)
    endpoint.override = None
    assert token_at(156) == endpoint.issued[2]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ((302, {"Location": "/elsewhere"}, {}), "it answered 302"),
        ((200, {}, {"id_token": "x"}), "holds no access_token"),
    ],
)
def test_an_answer_that_is_no_token_is_named_and_never_followed(endpoint, answer, told):
    endpoint.override = answer
    with pytest.raises(errors.RetriableError, match=told):
        endpoint.tokens.token()


def test_msk_is_signed_for_the_brokers_own_region():
    host = "b-1.noc.abc123.c2.kafka.eu-west-1.amazonaws.com"
    payload = Signer(lambda _: None).sign(host)
    assert logins.is_signed(payload, "eu-west-1")
    assert not logins.is_signed(payload)


@pytest.mark.parametrize(
    ("missing", "told"),
    [
        ("AWS_ACCESS_KEY_ID", "Unable to locate credentials"),
        ("AWS_REGION", "set AWS_REGION"),
        ("botocore", r"gafcast\[msk]"),
    ],
)
def test_what_msk_lacks_is_named_before_connecting(missing, told, monkeypatch):
    monkeypatch.delenv(missing, raising=False)
    if missing == "botocore":
        monkeypatch.setitem(sys.modules, "botocore.session", None)
    settings = BrokerSettings.of(kafka=f"{HOST}:1", topic="t", sasl_mechanism="aws_msk_iam")
    with pytest.raises(InputError, match=told):
        Cluster(Access(settings))
