"""A daemon inside the test's process, and messages for it."""

import json
import os
from threading import Thread
from typing import NamedTuple

import pytest

from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.settings.run import RunSettings
from gafcast.daemon.stream.broker import Access, BrokerError, Reader
from gafcast.daemon.stream.service import run_daemon
from gafcast.daemon.stream.signals import Signals
from tests import streams
from tests.kafka_rig import BRISK, PATIENCE, Served, client_options
from tests.streams import STEP, engine_with, feed, traffic

START = 1_700_000_100_000  # in the past, whenever the tests run


class Broker(NamedTuple):
    address: str
    mock: bool

    @property
    def options(self):
        return [*BRISK, "api_version=2.3"] if self.mock else list(BRISK)

    @property
    def flags(self):
        return client_options(self.options)

    def needs(self, ability):
        if self.mock:
            test = os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0]
            pytest.skip(f"{test}: the mock cluster cannot {ability}")


class CrashError(Exception):
    """Ends a daemon with no checkpoint, as SIGKILL would."""


class _Switches(Signals):
    crashed = False

    def __getattribute__(self, name):
        if name == "stop" and self.crashed:
            raise CrashError
        return super().__getattribute__(name)


class Running(Served):
    def __init__(self, topic, broker, kafka_option=(), **options):
        super().__init__(topic)
        given = {"kafka": topic.address, "topic": topic.name, "listen": f"127.0.0.1:{self.port}"}
        self.settings = RunSettings.of(
            **given | options, kafka_option=[*broker.options, *kafka_option]
        )
        self.signals, self.error = _Switches(), None
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signals.stop = True
        self._thread.join(PATIENCE)

    def _run(self):
        try:
            run_daemon(self.settings, Access(self.settings), self.signals)
        except Exception as error:
            self.error = error

    def check_alive(self):
        if not self._thread.is_alive():
            raise self.error or AssertionError("the daemon has stopped")

    def stop(self):
        self.__exit__()
        assert not self._thread.is_alive()
        if self.error:
            raise self.error

    def crash(self):
        self.signals.crashed = True
        self._thread.join(PATIENCE)
        assert isinstance(self.error, CrashError), self.error


def refuse_commits(monkeypatch):
    def refuse(*_):
        raise BrokerError("no commit")

    monkeypatch.setattr(Reader, "commit", refuse)


def sample(station, slot, value=1.0, **more):
    return {"station": station, "time": START + round(slot * STEP), "value": value, **more}


def fleet(stations, slots, values=None):
    """In time order. `values` replaces the traffic of some stations; None there is no sample."""
    slots = range(slots) if isinstance(slots, int) else slots
    levels = {name: traffic(2000, seed=sum(name.encode())).tolist() for name in stations}
    levels |= values or {}
    return [
        sample(name, slot, levels[name][slot])
        for slot in slots
        for name in stations
        if levels[name][slot] is not None
    ]


def undisturbed(messages, model=None, **options):
    """The forecasts that the engine alone gives these messages, in one order."""
    engine, forecasts = engine_with(model, step="3m", **options), []
    for station in sorted({message["station"] for message in messages}):
        own = [message for message in messages if message["station"] == station]
        slots = [(message["time"] - streams.START) / STEP for message in own]
        output = feed(engine, [message["value"] for message in own], slots, station)
        forecasts += map(json.loads, as_messages(output.forecasts.frame())[1])
    return ordered(forecasts)


def ordered(records):
    return sorted(records, key=lambda record: (record["station"], record["kpi"], record["time"]))


def distinct(records):
    """Without identical repeats. One that differs from its original stays, and shows."""
    return ordered({json.dumps(record): record for record in records}.values())


def story(events, station):
    """Of its traffic and its silence."""
    return [
        (event["kind"], event["state"], event["reason"])
        for event in events
        if event["station"] == station and event["kind"] not in ("shift", "drift")
    ]


def with_outage(first, last=2000, seed=0):
    values = traffic(2000, seed)
    values[first:last] = 0
    return values.tolist()


def leaving(first, last=2000):
    return [None if first <= slot < last else value for slot, value in enumerate(traffic(2000))]
