"""What the page and the report cost with a large simulated fleet: `python -m benchmarks.page`."""

import argparse
import asyncio
import resource
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from starlette.applications import Starlette

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.simulator import START, STEP, simulate, station_name
from gafcast.daemon.web.page import Page
from gafcast.daemon.web.report import Report

SHAPES = 200  # simulated series, which the fleet repeats at different levels
KPIS = 20  # of a station
WINDOW = EngineSettings.of().window
STORM = 50_000  # series that go dark at once
BATCH = 3000  # samples, as the daemon takes them from Kafka
REPORT_BATCH = 260_000  # samples at most: whole steps of the fleet
DAY_STEPS = 480
TIMED_STEPS = 5  # once the windows are full
TRIES = 5  # of each request
VIEW_TARGET_MS, REPORT_TARGET_MB = 300, 15


class Fleet:
    def __init__(self, size: int, steps: int, observer: Observer, window: int = WINDOW) -> None:
        settings = EngineSettings.of(step="3m", window=window, max_series=size)
        self.shard, self._observer = Shard(0, Engine(settings)), observer
        keys = [(station_name(n // KPIS), f"kpi_{n % KPIS}") for n in range(size)]
        self._series = self.shard.engine.admit(keys)
        self._levels = np.random.default_rng(0).lognormal(size=size)
        shapes = simulate(SHAPES // 2, steps / DAY_STEPS, 0, incidents=False)["value"]
        self._shapes, self._steps = shapes.to_numpy().reshape(-1, SHAPES), 0
        self.engine_seconds = self.observer_seconds = 0.0
        observer.attach(self.shard)

    def advance(self, steps: int, dark: int = 0, batch: int = BATCH) -> None:
        """The first `dark` series are zero."""
        series = np.tile(self._series, steps)
        slots = np.repeat(np.arange(self._steps, self._steps + steps), len(self._series))
        values = self._shapes[slots, series % SHAPES] * self._levels[series]
        values[series < dark] = 0
        samples, self._steps = Samples(series, START + slots * STEP, values), self._steps + steps
        for start in range(0, len(series), batch):
            piece = samples.take(slice(start, start + batch))
            began = time.thread_time()
            output = self.shard.engine.step(piece)
            stepped = time.thread_time()
            self._observer.observe(self.shard, piece, output)
            self.engine_seconds += stepped - began
            self.observer_seconds += time.thread_time() - stepped


async def time_views(page: Page) -> None:
    """CPU time of the whole process, so it includes the client's."""
    transport = httpx.ASGITransport(Starlette(routes=page.routes(Status())))
    async with httpx.AsyncClient(transport=transport, base_url="http://page/api/") as client:
        incidents = (await client.get("events")).json()["rows"][:1]
        for path in (
            "status",
            "fleet",
            "fleet?q=sim-12+kpi_7",
            "fleet?sort=station",
            "events",
            f"series?station={station_name(0)}",
            *(f"events/{incident['id']}" for incident in incidents),
        ):
            spent = []
            for _ in range(TRIES):
                began = time.process_time()
                (await client.get(path)).raise_for_status()
                spent.append(1000 * (time.process_time() - began))
            verdict = "met" if max(spent) < VIEW_TARGET_MS else "MISSED"
            print(f"  {path:32} median {median(spent):4.0f} ms, worst {max(spent):4.0f}: {verdict}")


def live(size: int, window: int, folder: Path) -> None:
    page = Page(folder, ServingSettings.of().metrics_cap, [], {})
    fleet = Fleet(size, DAY_STEPS, page, window)
    stride = max(REPORT_BATCH * 4 // size, 1)
    for _ in range(-(-window // stride)):
        fleet.advance(stride, batch=REPORT_BATCH * 4)
    fleet.engine_seconds = fleet.observer_seconds = 0
    for _ in range(TIMED_STEPS):
        fleet.advance(1)
    millions = size * TIMED_STEPS / 1e6
    engine, own = fleet.engine_seconds / millions, fleet.observer_seconds / millions
    print(f"{size:,} series: observing takes {own:.2f} µs a sample, and the engine {engine:.2f}")
    wait_for_the_disk()
    asyncio.run(time_views(page))

    fleet.engine_seconds = fleet.observer_seconds = 0
    began = time.process_time() - time.thread_time()
    for _ in range(4):
        fleet.advance(1, dark=STORM)
    wait_for_the_disk()
    writing = time.process_time() - time.thread_time() - began
    print(
        f"A storm that leaves {len(fleet.shard.engine.view.incidents()):,} incidents open: "
        f"observing takes {fleet.observer_seconds:.1f} s, the engine {fleet.engine_seconds:.1f} s, "
        f"and saving them {writing:.1f} s on another thread"
    )
    asyncio.run(time_views(page))
    page.close()


def wait_for_the_disk() -> None:
    """Until no other thread has used the CPU for a second."""
    others = -1.0
    while (now := time.process_time() - time.thread_time()) > others + 0.01:
        others = now
        time.sleep(1)


def report(size: int, steps: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "report.html"
    writer = Report(path)
    fleet, stride = Fleet(size, steps, writer), min(max(REPORT_BATCH // size, 1), steps)
    for _ in range(steps // stride):
        fleet.advance(stride, batch=size * stride)
    began = time.process_time()
    writer.close({"samples": size * (steps // stride) * stride})
    own, megabytes = fleet.observer_seconds + time.process_time() - began, path.stat().st_size / 1e6
    verdict = "met" if megabytes < REPORT_TARGET_MB else "MISSED"
    print(
        f"A report on {size:,} series of {steps:,} steps: {megabytes:.1f} MB ({verdict}), "
        f"in {own:.1f} s against the engine's {fleet.engine_seconds:.1f} s; "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000, help="for the page; 0 skips it")
    parser.add_argument("--window", type=int, default=WINDOW, help="a short one saves memory")
    parser.add_argument("--report-series", type=int, default=10_000, help="0 skips the report")
    parser.add_argument("--report-steps", type=int, default=960)
    parser.add_argument("--keep", type=Path, help="a folder to leave the report in")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if options.report_series:
            report(options.report_series, options.report_steps, options.keep or Path(folder))
        if options.series:
            live(options.series, options.window, Path(folder))


if __name__ == "__main__":
    main()
