"""Prometheus and its companions, for the tests that need the real ones."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from deploy.local_kafka import HOST, free_port
from tests.kafka_rig import until

DEPLOY = Path(__file__).parents[2] / "deploy"


def program(*names):
    """Debian gives some of them another name."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        f"{names[0]} is not installed"
    )


def run(name, *arguments, **options):
    done = subprocess.run(
        [program(name), *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def server(executable, folder, *arguments):
    """Yields a client of it, once it is ready."""
    address, log = f"{HOST}:{free_port()}", folder / "server.log"
    command = [executable, f"--web.listen-address={address}", *arguments]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stderr=output) as process,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client,
    ):

        def ready():
            assert process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return client.get("/-/ready").is_success

        try:
            until(ready, executable)
            yield client
        finally:
            process.kill()
