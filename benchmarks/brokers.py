"""Runs the daemon on releases of Apache Kafka: through each login, and while brokers fail.

python -m benchmarks.brokers [VERSION...] [--only logins|failures]

Without their repeats, the outputs must equal an undisturbed run's, byte for byte. Releases before
3.3 run with ZooKeeper.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

from confluent_kafka import Consumer, KafkaException, TopicPartition

from deploy.local_kafka import HOST, LocalKafka, UnavailableError, free_port, java
from tests import logins
from tests.chaos import Record, differences, load, outputs
from tests.kafka_rig import Daemon, Found, Topic, until

VERSIONS = ("2.8.2", "3.6.2", "4.1.2", "4.4.0")
PARTITIONS = 4
TOKEN_SECONDS = 6  # so that sessions are renewed during a run
REPLICATED = {"min.insync.replicas": "2"}
PIECE, PAUSE_SECONDS = 50, 0.03  # records sent at a time, while brokers fail
# For the feeding client, which would otherwise wait a minute for a frozen broker.
IMPATIENT = {"socket.timeout.ms": 2000, "topic.metadata.refresh.interval.ms": 1000}
BOTH_SECONDS = 20  # with two brokers away: longer than a group's session


@contextmanager
def nodes(folder: Path, version: str, count: int) -> Iterator[list[LocalKafka]]:
    """Of one cluster, yet to be started."""
    brokers = [LocalKafka(folder / f"node-{n}", version=version) for n in range(count)]
    voters = ",".join(
        f"{number}@{str(broker.properties['controller.quorum.voters']).partition('@')[2]}"
        for number, broker in enumerate(brokers)
    )
    for number, broker in enumerate(brokers):
        broker.cluster_id = brokers[0].cluster_id
        broker.properties |= {
            "node.id": number,
            "controller.quorum.voters": voters,
            "offsets.topic.replication.factor": count,
        }
    with ExitStack() as stack:
        if tuple(map(int, version.split("."))) < (3, 3):
            zookeeper = stack.enter_context(_zookeeper(folder, version))
            for number, broker in enumerate(brokers):
                for key in ("process.roles", "node.id", "controller.listener.names"):
                    del broker.properties[key]
                del broker.properties["controller.quorum.voters"]
                broker.properties |= {"broker.id": number, "zookeeper.connect": zookeeper}
                broker.properties["listeners"] = f"PLAINTEXT://{broker.address}"
        for broker in brokers:
            stack.callback(broker.stop, kill=True)
        yield brokers


@contextmanager
def _zookeeper(folder: Path, version: str) -> Iterator[str]:
    port, config = free_port(), folder / "zookeeper.properties"
    config.write_text(
        f"dataDir={folder / 'zookeeper'}\nclientPortAddress={HOST}\nclientPort={port}\n"
        "admin.enableServer=false\n"
    )
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    with java(version, main, [str(config)], folder / "zookeeper.log") as process:
        try:
            yield f"{HOST}:{port}"
        finally:
            process.kill()


def undisturbed(address: str, folder: Path, records: list[Record]) -> dict[str, list[bytes]]:
    with Topic(address, PARTITIONS) as topic:
        topic.send(records)
        with Daemon(topic, folder / "undisturbed") as daemon:
            daemon.drain()
        return outputs(topic)


def report(subject: str, expected: dict[str, list[bytes]], topic: Topic) -> bool:
    counts = differences(expected, outputs(topic)).values()
    totals = {name: sum(each[name] for each in counts) for name in next(iter(counts))}
    print(f"{subject:28}", ", ".join(f"{n:,} {name}" for name, n in totals.items()), flush=True)
    return not (totals["missing"] or totals["extra"])


def log_in(folder: Path, version: str) -> bool:
    records, good = load(2, 0), True
    with nodes(folder, version, 1) as (kafka,), logins.secured(kafka, TOKEN_SECONDS) as secured:
        expected = undisturbed(kafka.address, folder, records)
        for name in logins.LOGINS:
            flags, env = secured.login(name)
            with (
                Topic(kafka.address, PARTITIONS) as topic,
                Daemon(topic, folder / name, *flags, "--log-level=debug", env=env) as daemon,
            ):
                daemon.ready()
                time.sleep(2 * TOKEN_SECONDS if name == "OAUTHBEARER" else 0)
                topic.send(records)
                stopped = daemon.drain().stop() == 0
                secrets = logins.PASSWORD, *secured.endpoint.issued, logins.AWS["AWS_SESSION_TOKEN"]
                clean = not any(text in daemon.log for text in (*secrets, " ERROR "))
                if not (stopped and clean):
                    print(daemon.log)
                good &= report(f"{version} {name}", expected, topic) and stopped and clean
    return good


def fail_brokers(folder: Path, version: str) -> bool:
    """Three brokers. Each fault hits the group's coordinator, which also leads partitions."""
    records, sent, done = load(40, 0), 0, Event()
    with ExitStack() as stack:
        brokers = stack.enter_context(nodes(folder, version, 3))
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(done.set)
        list(threads.map(LocalKafka.start, brokers))
        address = ",".join(broker.address for broker in brokers)
        expected = undisturbed(address, folder, records)
        topic = stack.enter_context(Topic(address, PARTITIONS, REPLICATED, replicas=3))

        def trickle() -> None:
            nonlocal sent
            producer = topic.new_producer(**IMPATIENT)
            while not done.wait(PAUSE_SECONDS):
                topic.send(records[sent : sent + PIECE], producer)
                sent += PIECE

        def start() -> Daemon:
            started = stack.enter_context(Daemon(topic, folder / "state", "--snapshot-every=10s"))
            stack.push(lambda failure, *_: failure and print(started.log))
            return started

        def coordinator() -> LocalKafka:
            offsets = topic.admin.list_topics(timeout=60).topics["__consumer_offsets"]
            return brokers[offsets.partitions[0].leader]

        def send(broker: LocalKafka, number: signal.Signals) -> None:
            assert broker.process
            broker.process.send_signal(number)

        def await_output(after: str) -> None:
            """Until every partition's commit has moved on from the first that can be read."""
            began, committed = time.monotonic(), partial(_committed, topic)
            first = _retried(committed, "the commits")

            def moved() -> bool:
                daemon.check_alive()
                return all(now > then for now, then in zip(committed(), first, strict=True))

            _retried(moved, f"output after {after}")
            print(f"{version} {after}: output again after {time.monotonic() - began:.0f} s")

        def await_replicas() -> None:
            def whole() -> bool:
                known = topic.admin.list_topics(timeout=60).topics.values()
                partitions = [each for found in known for each in found.partitions.values()]
                return all(len(each.isrs) == len(each.replicas) for each in partitions)

            until(whole, "every replica to catch up")

        daemon, feeding = start().ready(), threads.submit(trickle)
        await_output("the start")
        (killed := coordinator()).stop(kill=True)
        await_output("one killed")
        _retried(lambda: killed.start() or True, "a restart")
        await_replicas()

        send(frozen := coordinator(), signal.SIGSTOP)
        await_output("one frozen")
        send(frozen, signal.SIGCONT)
        await_replicas()

        send(frozen := coordinator(), signal.SIGSTOP)
        daemon.kill()
        daemon = start()
        await_output("a start with one frozen")
        (killed := next(broker for broker in brokers if broker is not frozen)).stop(kill=True)
        time.sleep(BOTH_SECONDS)
        send(frozen, signal.SIGCONT)
        await_output("one killed and one frozen, then thawed")

        done.set()
        feeding.result()
        print(f"{version}: {sent:,} of {len(records):,} records were sent during the failures")
        topic.send(records[sent:])
        ends = topic.ends()
        _retried(lambda: daemon.check_alive() or _committed(topic) == ends, "the last commits")
        return report(f"{version} three brokers", expected, topic)


def _committed(topic: Topic) -> list[int]:
    """Through a new client, since an old one keeps asking a frozen coordinator."""
    places = [TopicPartition(topic.name, number) for number in range(PARTITIONS)]
    consumer = Consumer({**topic.client, "group.id": topic.group})
    return [place.offset for place in consumer.committed(places, timeout=0.5)]


def _retried(attempt: Callable[[], Found], what: str) -> Found:
    """The observer loses brokers too, and ZooKeeper refuses one until its last session is over."""

    def tolerantly() -> Found | None:
        with suppress(KafkaException, UnavailableError):
            return attempt()
        return None

    return until(tolerantly, what)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    trials = {"logins": log_in, "failures": fail_brokers}
    parser.add_argument("versions", nargs="*", default=VERSIONS, metavar="VERSION")
    parser.add_argument("--only", choices=trials)
    options, good = parser.parse_args(), True
    for version in options.versions:
        for name in [options.only] if options.only else trials:
            with tempfile.TemporaryDirectory() as folder:
                good &= trials[name](Path(folder), version)
    raise SystemExit(not good)


if __name__ == "__main__":
    main()
