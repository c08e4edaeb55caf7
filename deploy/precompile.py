"""Fills numba's cache with the daemon's loops, so that an image starts without compiling.

numba keys the cache by the source's content and the CPU's type. On another type it compiles again.
"""

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.simulator import simulate
from gafcast.daemon.web.server import serve


def main() -> None:
    fleet = simulate(stations=8, days=16, seed=0)  # long enough for every kind of incident
    shard = Shard(0, Engine(EngineSettings.of(step="3m")))
    samples = Samples(
        shard.engine.admit(fleet.select("station", "kpi").rows()),
        fleet["time"].dt.epoch("ms").to_numpy(writable=True),
        fleet["value"].to_numpy(writable=True),
    )
    with serve(ServingSettings(listen="127.0.0.1:0")) as monitor:
        monitor.attach(shard)
        monitor.observe(shard, samples, shard.engine.step(samples))


if __name__ == "__main__":
    main()
