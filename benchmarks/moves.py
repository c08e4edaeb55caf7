"""Kills and rebalances daemons while series change partition, and compares what came out.

python -m benchmarks.moves [--kills N] [--rebalances N] [--stations N] [--seed N]

In one run the producer changes its partitioner again and again. In the other it sends no keys, and
the daemons have `--rekey`. Both must give the forecasts and events of an undisturbed, keyed feed.
A `silent` is timed by its partition's other series, so its times and its id are not compared.
"""

import json
import random
from collections.abc import Iterable
from itertools import count
from typing import Any

from tests.chaos import BAD_EVERY, SETTINGS, differences, disturb, load, outputs
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench

CHANGE_EVERY = 25  # sends, of which there are 20 for each kill or rebalance


class Fickle(Topic):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._producers = self.producer, self.new_producer(partitioner="murmur2")
        self._sends = count()

    def send(self, messages: Iterable[Any], *_: Any, **record: Any) -> None:
        super().send(messages, self._producers[next(self._sends) // CHANGE_EVERY % 2])


class Keyless(Topic):
    def send(self, messages: Iterable[Any], *_: Any, **record: Any) -> None:
        super().send((None, value) for _, value in messages)


def comparable(topic: Topic) -> dict[str, list[bytes]]:
    def untimed(value: bytes) -> bytes:
        event = json.loads(value)
        gist = [event[name] for name in ("station", "kpi", "state", "reason")]
        return json.dumps(gist).encode() if event["kind"] == "silent" else value

    found = outputs(topic)
    return found | {"events": list(map(untimed, found["events"]))}


def measure(
    kafka: str | None = None,
    kills: int = 20,
    rebalances: int = 5,
    stations: int = 20,
    seed: int = 0,
) -> dict[str, dict[str, dict[str, int]]]:
    records = [record for at, record in enumerate(load(stations, seed)) if at % BAD_EVERY]
    chance, acts, figures = random.Random(seed), ["kill"] * kills + ["rebalance"] * rebalances, {}
    with workbench(kafka) as (address, folder):
        with Topic(address) as calm:
            calm.send(records)
            with Daemon(calm, folder / "calm", *SETTINGS) as daemon:
                daemon.drain(1800)
            expected = comparable(calm)
            calm.delete()
        for kind, options in ((Fickle, SETTINGS), (Keyless, (*SETTINGS, "--rekey"))):
            chance.shuffle(acts)
            with kind(address) as rough:
                disturb(rough, folder / rough.name, records, acts, chance, options)
                figures[kind.__name__.lower()] = differences(expected, comparable(rough))
                rough.delete()
    return figures


def main() -> None:
    wrong = 0
    for run, figures in from_command_line(measure, __doc__).items():
        for kind, counts in figures.items():
            print(f"{run:8} {kind:10}", ", ".join(f"{n:,} {name}" for name, n in counts.items()))
            wrong += counts["missing"] + counts["extra"]
    raise SystemExit(wrong > 0)


if __name__ == "__main__":
    main()
