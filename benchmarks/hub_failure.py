"""A hub of 300 cells and one other cell fail together. Who is paged, and what does a kill change?

Two daemons, Prometheus and Alertmanager run with the shipped rules and routes, and every receiver
is a webhook. The daemon with the network stage is killed while the problems are opening. It waits
for the alerts in real time, and takes about ten minutes.

python -m benchmarks.hub_failure [--cells 60000]
"""

import json
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import msgspec
import numpy as np
import polars as pl
import yaml

from benchmarks.problems import Fleet, Network, inventory_of
from deploy.local_kafka import HOST
from gafcast.daemon.simulator import START, STEP, simulate
from gafcast.models.runtime.durations import HOUR
from tests.deploy.programs import DEPLOY, program, server
from tests.kafka_rig import Daemon, Topic, from_command_line, until, workbench

KPIS = ("downlink", "uplink", "users")
FAULT, REPAIR, SLOTS = 62, 68, 73  # zeros in a series' first 3 hours might be its nightly sleep
SIMULATED = 600  # cells; the rest repeat their traffic, with noise of their own
OPTIONS = {"window": 32}
SETTLING = 90  # seconds after the second notification, for any more to come
PATIENCE = 1200  # seconds


def _fleet(inventory, failed) -> Fleet:
    start = START + 6 * HOUR
    frame = simulate(SIMULATED, SLOTS / 480, 0, False, start, kpis=KPIS)
    values = Fleet.of(frame, STEP).values
    values = np.tile(values, -(-len(inventory) // SIMULATED))[:, : len(KPIS) * len(inventory)]
    values = np.round(values * np.random.default_rng(0).lognormal(0, 0.05, values.shape))
    fleet = Fleet([(station, kpi) for station in inventory for kpi in KPIS], values, start, STEP)
    values[FAULT:REPAIR, fleet.columns(failed)] = 0
    return fleet


def _send(topic: Topic, fleet: Fleet, slots: range) -> None:
    stations = [station for station, _ in fleet.keys[:: len(KPIS)]]
    for slot in slots:
        frame = pl.DataFrame(fleet.values[slot].reshape(-1, len(KPIS)), list(KPIS), orient="row")
        time = pl.lit(fleet.start + slot * STEP).cast(pl.Datetime("ms", "UTC"))
        topic.send_frame(frame.with_columns(station=pl.Series(stations), time=time))


@contextmanager
def _webhook(notifications: list):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as listener:
        Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://{HOST}:{listener.server_port}"
        listener.shutdown()


@contextmanager
def _alerting(folder, daemons, webhook: str):
    routes = yaml.safe_load((DEPLOY / "prometheus/alertmanager.yml").read_text())
    for receiver in routes["receivers"]:
        receiver["webhook_configs"] = [{"url": webhook, "send_resolved": False}]
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["rule_files"] = [str(DEPLOY / "prometheus/gafcast.rules.yml")]
    targets = [f"{HOST}:{daemon.port}" for daemon in daemons]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]

    def started(name, settings, *flags):
        (folder / name).mkdir()
        (folder / name / "config.yml").write_text(yaml.safe_dump(settings))
        executable = program(name, f"prometheus-{name}")
        return server(executable, folder / name, "--config.file=config.yml", *flags)

    with started("alertmanager", routes, "--storage.path=.", "--cluster.listen-address=") as client:
        address = f"{HOST}:{client.base_url.port}"
        config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": [address]}]}]
        with started("prometheus", config, "--storage.tsdb.path=data"):
            yield


def measure(kafka: str | None = None, cells: int = 60_000, partitions: int = 6) -> None:
    inventory = inventory_of(4, cells // 1200, 100)
    hub = [station for station, labels in inventory.items() if labels["hub"] == "H1"]
    fleet, notifications = _fleet(inventory, [*hub, list(inventory)[-1]]), []
    reference = Network(fleet, inventory, **OPTIONS)
    updates = reference.play(SLOTS) + reference.stage.finish().problems
    expected = {msgspec.json.encode(update.problem) for update in updates}
    del reference

    with ExitStack() as stack:
        address, folder = stack.enter_context(workbench(kafka))
        rows = [{"station": station, **labels} for station, labels in inventory.items()]
        pl.DataFrame(rows).write_csv(folder / "inventory.csv")
        options = [f"--value-field={kpi}" for kpi in KPIS] + ["--publish=none"]
        options += [f"--inventory={folder / 'inventory.csv'}", f"--window={OPTIONS['window']}"]
        topic = stack.enter_context(Topic(address, partitions))
        daemons = [stack.enter_context(Daemon(topic, folder / "state", *options)) for _ in "ab"]
        for daemon in daemons:
            daemon.until(lambda d=daemon: d.get("/readyz") == "ready\n", "readiness", PATIENCE)
        stack.enter_context(
            _alerting(folder, daemons, stack.enter_context(_webhook(notifications)))
        )

        _send(topic, fleet, range(FAULT))
        daemons[0].drain(PATIENCE)
        (holder,) = [d for d in daemons if d.metric("gafcast_problems") is not None]
        (other,) = [daemon for daemon in daemons if daemon is not holder]
        _send(topic, fleet, range(FAULT, FAULT + 3))
        until(
            lambda: b"critical" in b"".join(m.value for m in topic.output("problems")),
            "a page",
            PATIENCE,
        )
        holder.kill()
        _send(topic, fleet, range(FAULT + 3, REPAIR))
        other.until(lambda: len(notifications) >= 2, "two notifications", PATIENCE)
        time.sleep(SETTLING)
        _send(topic, fleet, range(REPAIR, SLOTS))
        other.drain(PATIENCE)
        time.sleep(15)
        published = [message.value for message in topic.output("problems")]
        incidents = [event for event in topic.read("events") if event["severity"] == "critical"]

    print(f"{len(inventory):,} cells; {len({e['id'] for e in incidents}):,} critical incidents.")
    print(f"{len(notifications)} notifications:")
    for notification in notifications:
        for alert in notification["alerts"]:
            print(f"  {notification['receiver']}: {alert['annotations']['summary']}")
    print(
        f"{len(expected):,} records of problems in one engine with no Kafka. Through it, "
        f"{len(expected - set(published))} are missing, {len(set(published) - expected)} differ, "
        f"and {len(published) - len(set(published))} are exact repeats."
    )
    for record in sorted(expected ^ set(published))[:10]:
        print("  missing:" if record in expected else "  differs:", record.decode()[:700])


if __name__ == "__main__":
    from_command_line(measure, __doc__)
