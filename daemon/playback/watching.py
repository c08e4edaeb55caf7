"""Serves the page and `/metrics` during a replay, and on after it until the user stops it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import sleep

from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.process.terminal import out
from gafcast.daemon.settings.serving import ServingSettings


@contextmanager
def watched(settings: ServingSettings, wanted: bool, trace: Trace) -> Iterator[list[Observer]]:
    """Yields the observers that serve: none unless it is `wanted`."""
    if not wanted:
        yield []
        return
    from gafcast.daemon.web.server import serve

    with serve(settings) as monitor:
        monitor.status.ready(True, "replaying")
        for reason, count in trace.rejected.items():
            monitor.status.reject(reason, count)
        out.print(f"The page is at {monitor.url}")
        yield [monitor]
        with suppress(KeyboardInterrupt):
            still = f"Still serving the page and /metrics at {monitor.url}"
            out.print(f"{still}\nCtrl-C stops it.", soft_wrap=True)
            while True:  # polars' own handler keeps Ctrl-C from ending a wait on a lock
                sleep(1)
