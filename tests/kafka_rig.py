"""Topics and daemons for the Kafka benchmarks and tests.

Records are written and read with librdkafka, so that gafcast meets a client other than its own.
"""

import argparse
import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.local_kafka import HOST, LocalKafka, free_port
from gafcast.daemon.outputs.wire import as_messages

PATIENCE = 180  # seconds; a first start compiles, perhaps on a busy machine
QUIET = {"log_level": 0}
GAFCAST = (sys.executable, "-m", "gafcast.daemon")

# A killed daemon's partitions move after this long; tests cannot wait the default 10 s.
BRISK = ("session_timeout_ms=4000", "heartbeat_interval_ms=250", "metadata_max_age_ms=1000")

Found = TypeVar("Found")


def until(reached: Callable[[], Found], what: str, seconds: float = PATIENCE) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := reached()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return found


def from_command_line(measure: Callable[..., Found], description: str) -> Found:
    """Calls it with an option for each parameter: `kafka`, `data`, `release` and whole numbers."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, parameter in inspect.signature(measure).parameters.items():
        if name == "kafka":
            parser.add_argument("--kafka", help="HOST:PORT of a broker; by default one is started")
        elif name == "data":
            parser.add_argument("--data", type=Path, required=True, help="the folder of traces")
        elif name == "release":
            parser.add_argument("--release", type=Path, required=True, help="a release's source")
        else:
            parser.add_argument(
                f"--{name}", type=int, default=parameter.default, help="%(default)s"
            )
    return measure(**vars(parser.parse_args()))


def memory_of(pid: int, field: str = "VmRSS") -> int:
    """Bytes, on Linux. VmHWM is the peak."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


@contextmanager
def workbench(address: str | None) -> Iterator[tuple[str, Path]]:
    """A broker's address, and a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        if address:
            yield address, Path(folder)
        else:
            with LocalKafka(Path(folder, "broker")) as broker:
                yield broker.address, Path(folder)


class Message(NamedTuple):
    key: bytes | None
    value: bytes
    arrived: float  # when it was read, in seconds since the epoch


class Topic:
    """A new input topic. With `partitions=None`, the broker makes it when first asked about it."""

    def __init__(
        self,
        address: str,
        partitions: int | None = 4,
        config: Mapping[str, str] = {},
        replicas: int = -1,
    ) -> None:
        self._replicas = replicas
        self.address, self.name = address, f"samples-{uuid.uuid4().hex[:8]}"
        self.group = f"gafcast.{self.name}"
        self.client = {"bootstrap.servers": address, **QUIET}
        self.admin = AdminClient(self.client)
        self.producer = self.new_producer(**{"allow.auto.create.topics": partitions is None})
        self._tails: dict[str, tuple[Consumer, list[Message], dict[int, int]]] = {}
        self._onlooker = Consumer({**self.client, "group.id": self.group})  # it never joins
        self.create(self.name, partitions, config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for consumer in (self._onlooker, *(tail[0] for tail in self._tails.values())):
            consumer.close()

    def create(self, name: str, partitions: int | None, config: Mapping[str, str] = {}) -> None:
        if partitions:
            wanted = NewTopic(name, partitions, self._replicas, config=dict(config))
            self.admin.create_topics([wanted])[name].result()
        until(lambda: self.partitions(name), f"the topic {name}")

    def delete(self) -> None:
        """With its outputs."""
        names = [name for name in self.admin.list_topics().topics if name.startswith(self.name)]
        for deletion in self.admin.delete_topics(names).values():
            deletion.result()

    def partitions(self, name: str | None = None) -> int:
        name = name or self.name
        return len(self.producer.list_topics(name, PATIENCE).topics[name].partitions)

    def new_producer(self, **config: Any) -> Producer:
        return Producer({**self.client, "enable.idempotence": True, **config})

    def send(
        self, messages: Iterable[Any], producer: Producer | None = None, **record: Any
    ) -> None:
        """Each is a JSON value, keyed by its station, or a pair of key and value as they are."""
        producer = self.producer if producer is None else producer
        failures = []
        for message in messages:
            if not isinstance(message, tuple):
                station = (message[0] if isinstance(message, list) else message)["station"]
                message = station, json.dumps(message)
            key, value = message
            if len(producer) > 50_000:
                producer.flush()
            producer.produce(
                self.name, value, key, on_delivery=lambda e, _: e and failures.append(e), **record
            )
        if producer.flush(PATIENCE) or failures:
            raise OSError(f"not delivered: {failures[:1]}")

    def send_frame(self, frame: pl.DataFrame, **record: Any) -> None:
        self.send(zip(*as_messages(frame), strict=True), **record)

    def feed(self, *arguments: object) -> None:
        """`gafcast feed`, as a process."""
        command = [*GAFCAST, "feed", *map(str, arguments)]
        command += ["--kafka", self.address, "--topic", self.name]
        subprocess.run(command, check=True, capture_output=True)

    def ends(self, name: str | None = None) -> list[int]:
        name = name or self.name

        def ask() -> list[int]:
            self._onlooker.list_topics(name, PATIENCE)  # it may have gained partitions
            places = [TopicPartition(name, number) for number in range(self.partitions(name))]
            try:
                return [self._onlooker.get_watermark_offsets(place, 5)[1] for place in places]
            except (KafkaException, TypeError):  # a new partition has no leader yet
                return []

        return until(ask, f"the offsets of {name}")

    def committed(self, name: str | None = None) -> list[int]:
        places = [TopicPartition(name or self.name, n) for n in range(self.partitions(name))]
        return [max(place.offset, 0) for place in self._onlooker.committed(places, PATIENCE)]

    def follow(self, kind: str, seconds: float) -> list[Message]:
        """All of an output topic that has been read so far, after waiting for a little more."""
        name = f"{self.name}.{kind}"
        if kind not in self._tails:
            quick = {"enable.auto.commit": False, "fetch.wait.max.ms": 50}
            consumer = Consumer({**self.client, "group.id": name, **quick})
            numbers = range(self.partitions(name))
            consumer.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in numbers])
            self._tails[kind] = consumer, [], {}
        consumer, messages, reached = self._tails[kind]
        first = consumer.poll(seconds)
        for record in [] if first is None else [first, *consumer.consume(10_000, 0)]:
            if not record.error():
                messages.append(Message(record.key(), record.value(), time.time()))
                reached[record.partition()] = record.offset() + 1
        return messages

    def output(self, kind: str) -> list[Message]:
        """All that the topic of forecasts, events or rejected holds now."""
        ends, deadline = self.ends(f"{self.name}.{kind}"), time.monotonic() + PATIENCE
        messages, reached = self.follow(kind, 0), self._tails[kind][2]
        while any(reached.get(number, 0) < end for number, end in enumerate(ends)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"reading {kind}")
            self.follow(kind, 0.1)
        return list(messages)

    def read(self, kind: str) -> list[dict[str, Any]]:
        return [json.loads(message.value) for message in self.output(kind)]


class Served:
    """What a running daemon shows over HTTP."""

    def __init__(self, topic: Topic, port: int | None = None) -> None:
        self.topic, self.port = topic, port or free_port()

    def check_alive(self) -> None:
        """Raises if it has ended."""

    def get(self, path: str, worker: int = 0) -> str:
        """Empty while nothing listens."""
        url = f"http://{HOST}:{self.port + worker}{path}"
        try:
            with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE) as response:
                return str(response.read().decode())
        except HTTPError as refusal:
            return refusal.read().decode()
        except OSError:
            return ""

    def metric(self, name: str, worker: int = 0, **labels: object) -> float | None:
        """The sum over the series with these labels, or None if there are none."""
        values = [
            float(line.rpartition(" ")[2])
            for line in self.get("/metrics", worker).splitlines()
            if line.startswith((f"{name} ", f"{name}{{"))
            and all(f'{label}="{value}"' in line for label, value in labels.items())
        ]
        return sum(values) if values else None

    def until(self, reached: Callable[[], Found], what: str, seconds: float = PATIENCE) -> Found:
        return until(lambda: reached() or self.check_alive(), what, seconds)

    def ready(self, worker: int = 0) -> Self:
        self.until(lambda: self.get("/readyz", worker) == "ready\n", "the daemon to be ready")
        return self

    def drain(self, seconds: float = PATIENCE) -> Self:
        """Until the group has published all that the topic holds."""
        topic, rekeyed = self.topic, f"{self.topic.name}.samples"
        for name in (topic.name, rekeyed):
            if name == topic.name or name in topic.admin.list_topics(timeout=seconds).topics:
                ends = topic.ends(name)
                self.until(
                    lambda n=name, e=ends: topic.committed(n) == e, f"commits up to {ends}", seconds
                )
        return self


class Daemon(Served):
    """`gafcast run`, as a process."""

    def __init__(
        self,
        topic: Topic,
        state: Path,
        *options: object,
        port: int | None = None,
        env: Mapping[str, str] = {},
    ) -> None:
        super().__init__(topic, port)
        given = ["--kafka", topic.address, "--topic", topic.name, "--state", state]
        given += ["--listen", f"{HOST}:{self.port}", *options]
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*GAFCAST, "run", *map(str, given)],
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env={**os.environ, **env},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._log.close()

    @property
    def log(self) -> str:
        return Path(self._log.name).read_text()

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise ChildProcessError(f"exit status {self.process.returncode}:\n{self.log}")

    def stop(self) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def cpu(self) -> float:
        """Seconds so far, on Linux."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def client_options(options: Iterable[str]) -> list[str]:
    return [f"--kafka-option={option}" for option in options]
