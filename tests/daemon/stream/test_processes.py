"""What needs real processes: signals, workers, and a broker that is killed."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.daemon.stream.daemons import distinct, fleet, undisturbed
from tests.kafka_rig import Daemon, until

SIGNAL_ON_IMPORT = """
import os, signal, sys

def hear(event, details):
    if event == "import" and details[0] in ("click", "pydantic"):
        print("SIGHUP sent", file=sys.stderr)
        os.kill(os.getpid(), signal.SIGHUP)

sys.addaudithook(hear)
"""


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


def test_a_reload_asked_for_during_the_imports_does_not_kill(broker, topic, state, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SIGNAL_ON_IMPORT)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    options = "--workers=2", "--topic=absent", *broker.flags
    with Daemon(topic, state, *options, env={"PYTHONPATH": path}) as daemon:
        assert daemon.process.wait(180) == 2
        assert daemon.log.count("SIGHUP sent") > 2  # to a worker too
        assert "ended with status" not in daemon.log
