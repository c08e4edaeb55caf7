"""A single-node Apache Kafka on loopback, from its Maven artifacts: `python -m deploy.local_kafka`.

For trying gafcast out and for its tests. It needs Java 17, and Maven until the jars are cached.
"""

import argparse
import base64
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

VERSION = "4.1.2"
CACHE = Path(__file__).resolve().parent.parent / ".kafka"
HOST = "127.0.0.1"
START_SECONDS = 180  # it takes about five on an idle core

# A small heap and only the quick compiler: it starts fast, and leaves the CPU to the daemon.
_JAVA = ["java", "-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_STARTED = r"Kafka Server started|KafkaServer id=\d+] started"  # the second is with ZooKeeper
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>gafcast</groupId><artifactId>local-kafka</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class UnavailableError(Exception):
    """Apache Kafka cannot be run here. The message says why."""


def jars(version: str = VERSION) -> Path:
    """The folder of Kafka's jars, fetched on first use."""
    if not shutil.which("java"):
        raise UnavailableError("Apache Kafka needs Java 17 or later, and `java` is not on PATH.")
    folder = CACHE / f"jars-{version}"
    if folder.is_dir():
        return folder
    if not shutil.which("mvn"):
        raise UnavailableError("Fetching Apache Kafka needs Maven, and `mvn` is not on PATH.")
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        Path(scratch, "pom.xml").write_text(_POM.format(version=version))
        command = ["mvn", "--quiet", "--batch-mode", _COPY, "-DoutputDirectory=jars"]
        fetch = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if fetch.returncode:
            raise UnavailableError(f"Maven could not fetch Apache Kafka:\n{fetch.stdout[:1000]}")
        if not folder.is_dir():
            Path(scratch, "jars").rename(folder)  # whole or not at all
    return folder


def java(version: str, main: str, arguments: Sequence[str], log: Path) -> subprocess.Popen[bytes]:
    """Runs a class from that release's jars."""
    command = [*_JAVA, "-cp", str(jars(version) / "*"), main, *arguments]
    with log.open("wb") as output:
        return subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)


def free_port() -> int:
    """With the next few free too, for workers. Outgoing connections take higher ones."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError):
            for probed in range(port, port + 4):
                socket.create_server((HOST, probed)).close()
            return port


class LocalKafka:
    """Its `properties` may be changed until it starts."""

    def __init__(self, folder: Path, port: int | None = None, version: str = VERSION) -> None:
        self.folder, self.port, self.version = folder, port or free_port(), version
        self.address, controller = f"{HOST}:{self.port}", f"{HOST}:{free_port()}"
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.log = folder / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.properties: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": (folder / "data").resolve().as_posix(),
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,  # the default is a quarter of the heap
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once it takes connections. Topics survive a stop and a start."""
        if self._listening():
            raise UnavailableError(f"Something already listens on {self.address}.")
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        formatted = (self.folder / "data" / "meta.properties").exists()
        if not formatted and "zookeeper.connect" not in self.properties:
            self._format(config)
        self.process = java(self.version, "kafka.Kafka", [str(config)], self.log)
        deadline = time.monotonic() + START_SECONDS
        while not re.search(_STARTED, self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise self._failure()
            time.sleep(0.1)

    def stop(self, kill: bool = False) -> None:
        if self.process is not None:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.stop(kill=True)
            self.process = None

    def _format(self, config: Path) -> None:
        arguments = ["format", f"--cluster-id={self.cluster_id}", f"--config={config}"]
        if java(self.version, "kafka.tools.StorageTool", arguments, self.log).wait():
            raise self._failure()

    def _failure(self) -> UnavailableError:
        tail = self.log.read_text(errors="replace")[-1500:]
        return UnavailableError(f"Apache Kafka did not start. {self.log} ends:\n{tail}")

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a single-node Apache Kafka on loopback.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, default=CACHE / "broker", help="where topics are kept")
    parser.add_argument("--version", default=VERSION, help="3.3 or later; give each its own --data")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker = LocalKafka(options.data, options.port, options.version)
    try:
        broker.start()
        print(f"Apache Kafka {broker.version} is on {broker.address}. Ctrl-C stops it.", flush=True)
        assert broker.process is not None
        sys.exit(f"Apache Kafka exited with status {broker.process.wait()}. See {broker.log}.")
    except UnavailableError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
    finally:
        broker.stop()


if __name__ == "__main__":
    main()
