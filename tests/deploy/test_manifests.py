"""What can be known of the deployment files without an engine or a cluster."""

import re
import sys

import pytest
import yaml
from click.testing import CliRunner

from deploy import simulated_feed
from gafcast.daemon.cli import COMMANDS
from gafcast.daemon.cli.options import build_command, options_of
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.simulator import station_name
from tests.deploy.programs import DEPLOY, run

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load((DEPLOY / "compose.yml").read_text())["services"]


def settings(*arguments, **variables):
    """What `gafcast run` is given in the image."""
    copied = {
        to: str(DEPLOY.parent / at) for at, to in re.findall(r" (deploy/\S+) (/\S+)", DOCKERFILE)
    }
    image = {name: copied[path] for name, path in re.findall(r"(GAFCAST_\w+)=(\S+)", DOCKERFILE)}
    found = []
    command = build_command("run", COMMANDS, found.append)
    result = CliRunner().invoke(command, list(map(str, arguments)), env=image | variables)
    assert found, result.output
    return found[0]


def test_a_config_file_overrides_the_images_defaults(tmp_path):
    config = tmp_path / "gafcast.toml"
    config.write_text('kafka = "k:9092"\ntopic = "t"\nstate = "/data"')
    given = settings("--config", config)
    assert (str(given.state), given.listen) == ("/data", "0.0.0.0:9480")
    assert str(settings("--config", config, GAFCAST_STATE="/other").state) == "/other"


def test_compose_gives_the_daemon_valid_settings_and_prometheus_its_address():
    given = settings(**SERVICES["gafcast"]["environment"])
    assert given.topic in SERVICES["topic"]["command"]
    assert f"//{given.kafka}" in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    (job,) = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"gafcast:{given.address[1]}"]


def test_compose_mounts_files_that_exist_and_publishes_on_loopback_only():
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", ())]
    sources = [mount.split(":")[0] for mount in mounts if mount.startswith(".")]
    assert sources
    assert [source for source in sources if not (DEPLOY / source).exists()] == []
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_inventory_covers_the_simulated_feed():
    stations = map(station_name, range(simulated_feed.STATIONS))
    assert list(read_inventory(DEPLOY / "inventory.csv")) == list(stations)


def test_everything_that_the_image_is_built_from_exists():
    kept = re.findall(r"(?m)^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text())
    assert [path for path in kept if not (DEPLOY.parent / path).exists()] == []
    assert set(re.findall(r" (deploy/\S+\.(?:py|sh|toml)|\S+\.txt)", DOCKERFILE)) <= set(kept)


def test_the_pod_runs_as_the_images_user_with_its_state_and_probes_where_the_daemon_has_them():
    given = settings("--config", DEPLOY / "kubernetes/gafcast.toml")
    deployment = yaml.safe_load((DEPLOY / "kubernetes/deployment.yml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    assert {"name": "state", "mountPath": str(given.state)} in container["volumeMounts"]
    assert container["ports"] == [{"name": "http", "containerPort": given.address[1]}]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("liveness", "readiness")]
    assert paths == ["/healthz", "/readyz"]


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_systemd_accepts_the_unit_and_the_daemon_its_flags(tmp_path):
    unit = (DEPLOY / "systemd/gafcast.service").read_text()
    flags = set(re.findall(r" --(\w+)", re.search(r"ExecStart=.*", unit)[0]))
    assert flags - options_of("run").keys() == {"config"}
    here = tmp_path / "gafcast.service"
    here.write_text(unit.replace("/opt/gafcast/bin/gafcast", sys.executable))
    assert here.name not in run("systemd-analyze", "verify", "--man=no", here)
