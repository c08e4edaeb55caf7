"""Memory over a long run of a large fleet: the engine, metrics and the page, without Kafka."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.kafka_speed import fleet
from benchmarks.scale import GB, MODELS, NOISE
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.web.server import serve
from tests.kafka_rig import from_command_line, memory_of

PARTITIONS, WINDOW, READ_EVERY = 8, 300, 100


def main(series: int = 100_000, steps: int = 1000) -> None:
    """Each series copies a simulated station, with noise of its own."""
    frame, random = fleet(MODELS, WINDOW + steps), np.random.default_rng(0)
    times, values = frame["time"].dt.epoch("ms").to_numpy(), frame["value"].to_numpy()
    shards = [Shard(n, Engine(EngineSettings.of(step="3m"))) for n in range(PARTITIONS)]
    numbers = np.arange(series // PARTITIONS, dtype=np.int32)
    settings = ServingSettings.of(listen="127.0.0.1:0")
    with TemporaryDirectory() as state, serve(settings, Path(state)) as monitor:
        for shard in shards:
            shard.engine.admit([(f"CELL-{shard.partition}-{n}", "downlink") for n in numbers])
            monitor.attach(shard)
        for step in range(-WINDOW, steps):
            rows = MODELS * (WINDOW + step) + numbers % MODELS
            for shard in shards:
                noise = random.lognormal(0, NOISE, len(rows))
                samples = Samples(numbers, times[rows], values[rows] * noise)
                with shard.lock:
                    output = shard.engine.step(samples)
                monitor.observe(shard, samples, output)
            if step >= 0 and (step + 1) % READ_EVERY == 0:
                httpx.get(f"{monitor.url}/metrics", trust_env=False, timeout=60).raise_for_status()
                resident = memory_of(os.getpid()) / GB
                print(f"{step + 1:5} steps with full windows: {resident:.3f} GB", flush=True)


if __name__ == "__main__":
    from_command_line(main, __doc__)
