import socket
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from gafcast import InputError
from gafcast.daemon.metrics import status
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.web import connections
from gafcast.daemon.web.server import serve
from tests.daemon.metrics.rig import Rig, Scrape

ANY_PORT = ServingSettings(listen="127.0.0.1:0")


@pytest.fixture
def monitor():
    with serve(ANY_PORT) as monitor:
        yield monitor


@pytest.fixture
def client(monitor):
    with httpx.Client(base_url=monitor.url, trust_env=False, timeout=30) as client:
        yield client


def answer(client, path):
    response = client.get(path)
    return response.status_code, response.text.strip()


def test_readiness_follows_the_stream_and_health_does_not(monitor, client):
    assert answer(client, "/readyz") == (503, "starting")
    monitor.status.ready(True, "")
    assert answer(client, "/readyz") == (200, "ready")
    monitor.status.ready(False, "no broker")
    Rig(monitor)
    assert answer(client, "/readyz") == (503, "no broker")
    assert answer(client, "/healthz") == (200, "ok")
    assert Scrape(monitor).value("ready") == 0


def test_a_stuck_loop_fails_both_probes_until_it_turns(monitor, client, monkeypatch):
    monitor.status.ready(True, "")
    monitor.status.beat()
    later = time.monotonic() + status.STUCK_SECONDS + 1
    monkeypatch.setattr(status, "time", SimpleNamespace(monotonic=lambda: later))
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [503, 503]
    monitor.status.beat()
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_scrape_succeeds_while_the_engine_holds_its_lock(monitor, client):
    rig = Rig(monitor)
    rig.send({"A": 5})
    with rig.shard.lock:
        response = client.get("/metrics")
    assert 'gafcast_observed{station="A",kpi="down"} 5.0\n' in response.text
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert response.headers["content-encoding"] == "gzip"


def test_links_use_the_scraped_address_unless_there_is_a_public_one(client):
    text = client.get("/metrics", headers={"Host": "node-7:9480"}).text
    assert 'gafcast_page_info{page="http://node-7:9480"} 1' in text
    settings = ServingSettings(listen="127.0.0.1:0", public_url="https://noc.example.net/gafcast/")
    with serve(settings) as monitor:
        text = httpx.get(f"{monitor.url}/metrics", trust_env=False).text
    assert 'gafcast_page_info{page="https://noc.example.net/gafcast"} 1' in text


def test_the_id_in_the_metrics_opens_the_incident_on_the_page(monitor, client):
    rig = Rig(monitor)
    rig.run(["A"], 200)
    rig.run(["A"], 6, dark="A")
    (sample,) = Scrape(monitor).all("event_since_timestamp_seconds", kind="outage")
    assert client.get("/", params={"event": sample.labels["id"]}).status_code == 200
    assert "outage" in client.get(f"/api/events/{sample.labels['id']}").raise_for_status().text


def connect(monitor):
    host, port = monitor.url.removeprefix("http://").split(":")
    return socket.create_connection((host, port), timeout=30)


def test_past_the_cap_the_longest_idle_connections_make_room(monitor, client, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 600)
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(monitor)) for _ in range(30)]
        assert answer(client, "/healthz") == (200, "ok")
        assert {each.recv(1) for each in idle[:23]} == {b""}
        idle[-1].sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert idle[-1].recv(12).endswith(b" 200")


@pytest.mark.parametrize("sent", [b"", b"GET /hea", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGE"])
def test_a_connection_that_never_finishes_a_request_is_closed(monitor, monkeypatch, sent):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.1)
    with connect(monitor) as slow:
        slow.sendall(sent)
        slow.settimeout(4)  # under uvicorn's own keep-alive
        assert b"".join(iter(lambda: slow.recv(1000), b"")).count(b"200 OK") == sent.count(b"Host")


def test_an_answer_may_take_longer_than_a_connection_may_idle(monitor, client, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(monitor, "exposition", lambda _: time.sleep(0.5) or b"slow")
    assert answer(client, "/metrics") == (200, "slow")


def test_nothing_can_be_written(client):
    for path in ("/metrics", "/healthz", "/readyz", "/"):
        assert client.post(path).status_code == 405


def test_a_busy_port_is_named_and_is_free_again_after_the_server():
    with serve(ANY_PORT) as first:
        taken = ServingSettings(listen=first.url.removeprefix("http://"))
        httpx.get(f"{first.url}/healthz", trust_env=False)
        with (
            pytest.raises(InputError, match=f"{taken.listen}: Address already in use"),
            serve(taken),
        ):
            pass
    with serve(taken) as second:
        assert second.url == first.url


@pytest.mark.parametrize(
    "options",
    [
        {"listen": "9480"},
        {"listen": ":9480"},
        {"listen": "localhost:http"},
        {"listen": "127.0.0.1:70000"},
        {"listen": "http://127.0.0.1:9480"},
        {"public_url": "gafcast.example.net"},
        {"public_url": "javascript://x/%0aalert(1)"},
        {"public_url": "https://user:secret@gafcast.example.net"},
    ],
)
def test_a_wrong_address_names_its_option_and_no_secret(options):
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}: ") as raised:
        ServingSettings.of(**options)
    assert "secret" not in str(raised.value)
