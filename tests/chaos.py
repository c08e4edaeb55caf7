"""Kills daemons and rebalances their group under load, and compares what came out."""

import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import polars as pl

from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.simulator import START, simulate
from tests.kafka_rig import BRISK, Daemon, Topic, client_options, workbench

KINDS = ("forecasts", "events", "rejected")
DAYS = 4
BAD_EVERY = 997  # records
EARLIER = 366 * 86_400_000  # the simulation must lie in the past
SETTINGS = ("--snapshot-every=3s", "--evict-after=2h", *client_options(BRISK))

Record = tuple[bytes, bytes]


def load(stations: int, seed: int) -> list[Record]:
    """A simulated fleet with incidents, a station that leaves for good, and some bad records."""
    fleet = simulate(stations, DAYS, seed, start=START - EARLIER)
    retired = (pl.col("station") == fleet["station"].max()) & (
        pl.col("time") > fleet["time"].median()
    )
    records = list(zip(*as_messages(fleet.filter(~retired)), strict=True))
    for at in range(0, len(records), BAD_EVERY):
        records[at] = records[at][0], records[at][1][:-3]
    return records


def outputs(topic: Topic) -> dict[str, list[bytes]]:
    name = topic.name.encode()
    return {kind: [m.value.replace(name, b"") for m in topic.output(kind)] for kind in KINDS}


def disturb(
    topic: Topic,
    state: Path,
    records: list[Record],
    acts: list[str],
    chance: random.Random,
    options: Sequence[str],
) -> None:
    """Each act falls at a random moment while its share of the records is being fed."""
    share = -(-len(records) // len(acts))
    with ExitStack() as stack, ThreadPoolExecutor(1) as feeder:

        def start() -> Daemon:
            return stack.enter_context(Daemon(topic, state, *options))

        def trickle(part: list[Record], hurry: Event) -> None:
            piece = -(-len(part) // 20)
            for first in range(0, len(part), piece):
                topic.send(part[first : first + piece])
                hurry.wait(0.15)

        daemons = [start()]
        for number, act in enumerate(acts):
            # One kill in five does not wait, and so finds the daemon starting or catching up.
            if act == "rebalance" or number % 5 != 4:
                daemons[-1].ready()
            hurry = Event()
            feeding = feeder.submit(trickle, records[number * share :][:share], hurry)
            time.sleep(chance.uniform(0.2, 3))
            if act == "kill":
                daemons.pop(chance.randrange(len(daemons))).kill()
                daemons.append(start())
            elif len(daemons) == 1:
                daemons.append(start())
                daemons[-1].ready()
            elif (status := daemons.pop(chance.randrange(len(daemons))).stop()) not in (0, -15):
                raise ChildProcessError(f"a daemon stopped with status {status}")
            feeding.result()
            for daemon in daemons:
                daemon.check_alive()
        daemons[-1].drain()


def measure(
    kafka: str | None = None,
    kills: int = 50,
    rebalances: int = 10,
    stations: int = 40,
    seed: int = 0,
) -> dict[str, dict[str, int]]:
    """For each output topic, its records: expected, missing, extra and repeated."""
    chance, records = random.Random(seed), load(stations, seed)
    acts = ["kill"] * kills + ["rebalance"] * rebalances
    chance.shuffle(acts)
    with workbench(kafka) as (address, folder), Topic(address) as calm, Topic(address) as rough:
        calm.send(records)
        with Daemon(calm, folder / "calm", *SETTINGS) as daemon:
            daemon.drain(1800)
        disturb(rough, folder / "rough", records, acts, chance, SETTINGS)
        expected, seen = outputs(calm), outputs(rough)
        calm.delete()
        rough.delete()
    return differences(expected, seen)


def differences(
    expected: dict[str, list[bytes]], seen: dict[str, list[bytes]]
) -> dict[str, dict[str, int]]:
    return {
        kind: {
            "expected": len(expected[kind]),
            "missing": len(set(expected[kind]) - set(seen[kind])),
            "extra": len(set(seen[kind]) - set(expected[kind])),
            "repeated": len(seen[kind]) - len(set(seen[kind])),
        }
        for kind in KINDS
    }
