"""An open page, while what is behind it changes or fails."""

import json
import time

import numpy as np
import pytest

from deploy.local_kafka import LocalKafka, UnavailableError, free_port, jars
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.stream import loop, topic_watcher
from gafcast.daemon.web.page import Page, feed_clock, local_series
from tests.daemon.stream.daemons import Broker, Running
from tests.daemon.web.rig import WINDOW, Stream, served, soon, with_outage
from tests.kafka_rig import Topic
from tests.streams import START, STEP, engine_with, traffic

HOUR = 3_600_000


def until_shown(tab, selector):
    def shown():
        tab.poll()
        tab.wait_for_timeout(300)
        return tab.locator(selector).count()

    soon(shown)


def held(daemon):
    return json.loads(daemon.get("/api/status?local=true") or "{}").get("partitions", ())


def test_a_page_follows_the_stream_and_says_when_it_stops_or_the_daemon_freezes(tab, monkeypatch):
    now = START + 119 * STEP
    for module in feed_clock, local_series:
        monkeypatch.setattr(module, "wall_time", lambda: now)
    page, status = Page(None, 10, [], {}), Status()
    status.beat()
    status.ready(True)
    page.attach_problems([])
    with served(page, status=status) as client:
        site = str(client.base_url)
        assert "all quiet" not in tab.show(site)
        assert "No such series" in tab.show(site, station="A")
        stream = Stream(page)
        for first in (0, 60):
            stream.send({"A": np.r_[traffic(59) / 10, 100 + first / 20]}, first)
            until_shown(tab, f".tile:first-child >> text='{100 + first // 20}'")
        assert "all quiet" in tab.show(site)
        assert tab.inner_text(".pulse.good").startswith("Live")

        now += 8 * HOUR
        until_shown(tab, "#alerts >> text=the newest is 8 h old")
        assert "all quiet" not in tab.show(site)
        assert "No data\nlast value 8 h ago" in tab.show(site, view="fleet")

        # The page's patience is cut short, and the engine's thread hangs with its lock held.
        tab.evaluate(
            "() => { const wait = AbortSignal.timeout;"
            "AbortSignal.timeout = () => wait.call(AbortSignal, 200) }"
        )
        with stream.shard.lock:
            until_shown(tab, "#alerts >> text=The daemon does not answer. What you see is from")


def test_after_a_restart_an_incident_in_the_window_has_its_timeline(tab, site):
    stream = Stream()
    stream.send({"A": with_outage()})
    page, client = site()
    (engine := engine_with(window=WINDOW)).restore(*stream.engine.dump())
    Stream(page, engine=engine)
    tab.show(str(client.base_url), event=stream.opened("outage").id)
    assert tab.drawn(".timeline", "data[2].y.filter((value) => value === 0).length") == 30


def test_two_daemons_show_one_fleet_until_one_stops_and_then_the_broker(tab, tmp_path, monkeypatch):
    try:
        jars()
    except UnavailableError:
        pytest.skip("Apache Kafka cannot be started here")
    monkeypatch.setattr(loop, "CHORE_SECONDS", 0.2)
    monkeypatch.setattr(topic_watcher, "PERIOD", 0.5)
    names, start = [f"S{n}" for n in range(12)], round(time.time() * 1000) - 20 * STEP
    with LocalKafka(tmp_path / "kafka") as kafka, Topic(kafka.address, 2) as topic:
        ports = free_port(), free_port()
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        options = {"state": tmp_path / "state", "peer": urls}
        first, second = (
            Running(topic, Broker(kafka.address, False), listen=f"127.0.0.1:{port}", **options)
            for port in ports
        )
        first.port, second.port = ports
        with first:
            with second:
                soon(lambda: len(held(first)) == len(held(second)) == 1)
                topic.send(
                    {"station": name, "time": start + slot * STEP, "value": value}
                    for slot, value in enumerate(traffic(20).tolist())
                    for name in names
                )
                tab.show(f"{urls[0]}/", view="fleet")
                until_shown(tab, "footer >> text='12 series'")
                until_shown(tab, ".pulse.good")
                # A rebalance waits for this daemon too, which holds the gap open to be seen.
                with monkeypatch.context() as patch:
                    patch.setattr(loop.Loop, "_take_up", lambda self: None)
                    second.stop()
                    tab.show(f"{urls[0]}/", station="S0")
                    until_shown(
                        tab,
                        f"#alerts >> text=1 of 2 partitions are missing from this page. "
                        f"No answer from {urls[1]}",
                    )
            tab.show(f"{urls[0]}/", view="fleet")
            until_shown(tab, ".pulse.good")
            assert tab.inner_text("#alerts") == ""
            until_shown(tab, "footer >> text='12 series'")

            kafka.stop(kill=True)
            until_shown(tab, "#alerts >> text=Kafka cannot be reached")
            assert "all quiet" not in tab.show(f"{urls[0]}/")
            first.crash()  # a stop would wait to commit
