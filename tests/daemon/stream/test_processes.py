"""What needs real processes: signals, workers, and a broker that is killed."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from deploy.local_kafka import HOST, LocalKafka, free_port
from tests.commands import gafcast
from tests.daemon.stream.daemons import distinct, fleet, undisturbed
from tests.kafka_rig import BRISK, Daemon, Topic, client_options, until

PASSWORD = "correct-horse-battery"


def children_of(daemon):
    listed = subprocess.run(
        ["ps", "-ww", "-o", "pid=,args=", "--ppid", str(daemon.process.pid)],
        capture_output=True,
        text=True,
    )
    return [int(line.split()[0]) for line in listed.stdout.splitlines() if "spawn_main" in line]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds the workers with Linux's ps")
def test_workers_share_the_topic_outlive_a_death_and_end_with_their_parent(broker, topic, state):
    sent = fleet([f"S{number}" for number in range(8)], 40)
    with Daemon(topic, state, "--workers=2", "--log-format=json", *broker.flags) as daemon:
        topic.send(sent[:160])
        daemon.ready(0).ready(1).drain()

        def shares():
            return [daemon.metric("gafcast_series", worker) or 0 for worker in (0, 1)]

        daemon.until(lambda: all(shares()) and sum(shares()) == 8, "both to have series")
        daemon.process.send_signal(signal.SIGHUP)
        for worker in (0, 1):
            daemon.until(lambda n=worker: daemon.metric("gafcast_reloads_total", n), "a reload")

        os.kill(children_of(daemon)[0], signal.SIGKILL)
        topic.send(sent[160:])
        daemon.drain().until(lambda: len(children_of(daemon)) == 2, "a new worker")
        assert distinct(topic.read("forecasts")) == undisturbed(sent)
        assert {json.loads(line).get("worker") for line in daemon.log.splitlines()} == {None, 0, 1}
        daemon.ready(0).ready(1).kill()
        until(lambda: not daemon.get("/healthz", 0) + daemon.get("/healthz", 1), "no orphans")


def test_an_owner_that_stalls_and_wakes_up_spoils_nothing(broker, topic, state, run):
    sent = fleet([f"S{number}" for number in range(8)], 90)
    with Daemon(topic, state, *broker.flags) as stalled:
        topic.send(sent[:240])
        stalled.drain().process.send_signal(signal.SIGSTOP)
        topic.send(sent[240:480])
        run(topic).drain().stop()
        stalled.process.send_signal(signal.SIGCONT)
        topic.send(sent[480:])
        assert stalled.drain().stop() == 0
    assert distinct(topic.read("forecasts")) == undisturbed(sent)


def test_wrong_settings_in_a_worker_end_the_run_with_one_message(broker, topic, state):
    with Daemon(topic, state, "--workers=2", "--topic=absent", *broker.flags) as daemon:
        assert daemon.process.wait(180) == 2
        assert daemon.log.count("There is no topic absent") == 1
        assert "Traceback" not in daemon.log


@pytest.fixture(scope="module")
def secured(why_no_apache, tmp_path_factory):
    """A broker of its own, with SASL_SSL beside a plain listener for the test's eyes."""
    if why_no_apache:
        pytest.skip(f"only Apache Kafka can be secured and restarted: {why_no_apache}")
    folder = tmp_path_factory.mktemp("secured")
    key, certificate, both = folder / "key.pem", folder / "ca.pem", folder / "broker.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=broker"
    names = "-addext", f"subjectAltName=IP:{HOST}"
    subprocess.run(
        [*request.split(), *names, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    both.write_text(key.read_text() + certificate.read_text())
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common."
        "security.scram.ScramLoginModule required;",
    }
    with LocalKafka(folder, None, free_port(), properties, {"noc": PASSWORD}) as kafka:
        yield kafka


def login(kafka):
    return ["--kafka", f"{HOST}:{kafka.secure_port}", "--sasl-username=noc"]


def test_over_tls_with_scram_a_broker_restart_loses_nothing(secured, state):
    options = *login(secured), f"--tls-ca={secured.folder / 'ca.pem'}", *client_options(BRISK)
    sent, password = fleet("ABC", 2000), {"GAFCAST_SASL_PASSWORD": PASSWORD}
    with (
        Topic(secured.address) as topic,
        Daemon(topic, state, *options, "--log-level=debug", env=password) as daemon,
    ):
        daemon.ready()
        topic.send(sent[:5000])
        secured.stop(kill=True)  # with forecasts on their way
        daemon.until(lambda: daemon.get("/readyz") != "ready\n", "it to notice")
        assert daemon.get("/healthz") == "ok\n"
        secured.start()
        topic.send(sent[5000:])
        daemon.drain().ready()
        assert distinct(topic.read("forecasts")) == undisturbed(sent)
        assert PASSWORD not in daemon.get("/metrics")
        assert daemon.stop() == 0
        assert PASSWORD not in daemon.log


def test_check_tells_a_wrong_password_from_an_unknown_authority(secured):
    def check(*options, password):
        arguments = "--topic=t", *options
        env = {"GAFCAST_SASL_PASSWORD": password}
        output = gafcast("check", *login(secured), *arguments, status=2, env=env).output
        assert password not in output
        return output

    authority = f"--tls-ca={secured.folder / 'ca.pem'}"
    assert "Check --sasl-username, the password" in check(authority, password="not-the-one")
    assert "with --tls-ca" in check("--kafka-option=bootstrap_timeout_ms=3000", password=PASSWORD)
    assert "There is no topic t" in check(authority, password=PASSWORD)
