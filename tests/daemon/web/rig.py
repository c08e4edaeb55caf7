"""An engine with observers, a server for a page, and a reader of a file's parts."""

import json
import re
import socket
import time
import zlib
from base64 import b64decode
from contextlib import contextmanager
from threading import Thread

import httpx
import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from gafcast.analyzer.problems.records import Problem, ProblemIncident, ProblemUpdate, scope_name
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.samples import Samples, as_time
from gafcast.daemon.metrics.status import Status
from tests.streams import START, STEP, engine_with, traffic

WINDOW = 48
MARKUP = '<img src=x onerror="alert(1)"></script><b>a&b=#?/$x$'


class Stream:
    def __init__(self, *observers, engine=None, partition=0):
        self.engine = engine or engine_with(window=WINDOW)
        self.shard, self.observers, self.events = Shard(partition, self.engine), observers, []
        for observer in observers:
            observer.attach(self.shard)

    def send(self, stations, first=0, kpi="value"):
        """Each station's values from slot `first` on, as one batch in time order."""
        rows = [
            (slot, (name, kpi), value)
            for name, values in stations.items()
            for slot, value in enumerate(values, first)
        ]
        return self.send_rows(sorted(rows, key=lambda row: row[0]))

    def send_rows(self, rows):
        slots, keys, values = zip(*rows, strict=True)
        times = START + np.array(slots, np.int64) * STEP
        samples = Samples(self.engine.admit(keys), times, np.array(values, np.float64))
        output = self.engine.step(samples)
        self.events += output.events
        for observer in self.observers:
            observer.observe(self.shard, samples, output)
        return output

    def retire(self, station):
        series = np.array([self.engine.view.numbers[station, "value"]])
        events = self.engine.retire(series, "evicted")
        for observer in self.observers:
            observer.forget(self.shard, series, events)

    def tell(self, *updates, events=()):
        for observer in self.observers:
            observer.observe_problems(updates, events)

    def opened(self, kind, station=None):
        return next(
            event
            for event in self.events
            if (event.kind, event.state) == (kind, "open") and station in (None, event.station)
        )


def with_outage(count=400, start=370, until=None, seed=0):
    values = traffic(count, seed)
    values[start:until] = 0
    return values


def problem_of(events, scope, state="open", **changes):
    """As the network stage would tell it, of the incidents that these events opened."""
    incidents = [
        ProblemIncident(one.id, one.station, one.kpi, one.kind, one.severity, as_time(one.since))
        for one in events
    ]
    stations = len({one.station for one in events})
    facts = {
        "id": events[0].id[::-1],
        "state": state,
        "reason": "recovered" if state == "close" else None,
        "severity": "critical",
        "time": max(one.time for one in events),
        "since": min(one.since for one in events),
        "scope": scope,
        "stations": stations,
        "of": stations + 1,
        "kpis": sorted({one.kpi for one in events}),
        "kinds": [events[0].kind],
        "summary": f"Outage in {scope_name(scope)} since 2026-09-22: {stations} stations are out.",
        "incidents": [one.id for one in events[:2]],
        "incident_count": len(events),
    }
    return ProblemUpdate(Problem(**facts | changes), incidents)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def parts_of(path):
    found = re.findall(r'id="part-([\w-]+)">([^<]*)', path.read_text("utf-8"))
    return {name: b64decode(text) for name, text in found}


def read(part):
    return json.loads(zlib.decompress(part).partition(b"\n")[0])


def listener():
    return socket.create_server(("127.0.0.1", 0))


def address(bound):
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


@contextmanager
def served(page, bound=None, prefix="", status=None):
    """A client whose base URL is the page's. Closes the page."""
    bound = bound or listener()
    if status is None:
        (status := Status()).ready(True, "replaying")
    application = Starlette(routes=[Mount(prefix, routes=page.routes(status))])
    server = uvicorn.Server(uvicorn.Config(application, log_config=None, lifespan="off", ws="none"))
    thread = Thread(target=server.run, args=([bound],))
    url = f"{address(bound)}{prefix}/"
    thread.start()
    try:
        with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
        page.close()
