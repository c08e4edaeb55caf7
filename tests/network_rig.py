"""Engines and a network stage, joined as `run` joins them but with no broker."""

from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from gafcast.analyzer.problems.digest import Digest
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.network import Digester, NetworkStage
from tests.streams import START, STEP, engine_with


class Told(NamedTuple):
    problems: list  # every record
    events: list  # of the engines and the stage, in a fixed order

    def opened(self, severity=None):
        """The last record of each problem that was ever of this severity."""
        ids = {p.id for p in self.problems if severity in (None, p.severity)}
        return list({p.id: p for p in self.problems if p.id in ids}.values())


def digests_of(keys, values, partitions=1, batch=10**9, inventory=None, windows=(), **settings):
    """`values` is [slots, series], with NaN where nothing is sent. Gives digests and events."""
    owner = np.array([crc32(station.encode()) % partitions for station, _ in keys])
    slots, columns = np.nonzero(~np.isnan(values))
    engines = [engine_with(**{"window": 16} | settings) for _ in range(partitions)]
    digesters = [Digester(engine, STEP) for engine in engines]
    numbers = np.zeros(len(keys), np.int32)
    for number, engine in enumerate(engines):
        engine.use_inventory(inventory or {})
        engine.mute(windows)
        own = np.flatnonzero(owner == number)
        numbers[own] = engine.admit([keys[at] for at in own])
    digests, events = [], []
    for start in range(0, len(slots), batch):
        slot, column = slots[start : start + batch], columns[start : start + batch]
        for number, engine in enumerate(engines):
            own = owner[column] == number
            samples = Samples(numbers[column], START + STEP * slot, values[slot, column]).take(own)
            output = engine.step(samples)
            digest = digesters[number].digest(samples, output, output.events)
            digest.partition, digest.partitions = number, partitions
            digests.append(msgspec.msgpack.decode(msgspec.msgpack.encode(digest), type=Digest))
            events += output.events
    # Then every partition has nothing to read, and says so twice.
    for sent in (10_000, 20_000):
        for number, digester in enumerate(digesters):
            rest = digester.report()
            rest.partition, rest.partitions, rest.sent, rest.idle = number, partitions, sent, True
            rest.complete = digester.settled(paused=True)
            digests.append(rest)
    return digests, events


def through_network(
    keys, values, partitions=1, batch=10**9, inventory=None, windows=(), **settings
):
    digests, events = digests_of(keys, values, partitions, batch, inventory, windows, **settings)
    stage, problems = NetworkStage(STEP, inventory or {}), []
    stage.mute(windows)
    for digest in digests:
        output = stage.take(digest)
        problems += [update.problem for update in output.problems]
        events += output.events
    return Told(problems, sorted(events, key=lambda e: (e.time, e.station, e.kpi, e.kind)))
