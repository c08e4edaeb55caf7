"""Files that change under a running daemon, and a daemon that cannot keep up."""

import re
import time

import pytest

from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.outputs import topics
from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.stream import lag_advisor, loop
from tests.daemon.stream.daemons import START, fleet, story, undisturbed, with_outage
from tests.networks import WINDOW, trained
from tests.streams import STEP


def reloads(daemon, outcome, count):
    daemon.until(lambda: daemon.metric("gafcast_reloads_total", outcome=outcome) == count, outcome)


def test_a_new_model_keeps_the_windows_and_a_bad_one_is_refused(topic, run, tmp_path, caplog):
    path, sent = tmp_path / "model.safetensors", fleet("A", 80)
    trained("dlinear").save(path)
    topic.send(sent[:50])
    daemon = run(topic, model=str(path), window=WINDOW).drain()

    trained("transformer").save(path)
    reloads(daemon, "done", 1)
    topic.send(sent[50:60])
    daemon.drain()
    path.write_bytes(path.read_bytes()[:-9])
    reloads(daemon, "refused", 1)
    trained("dlinear", window=16).save(path)
    reloads(daemon, "refused", 2)
    assert daemon.metric("gafcast_last_reload_successful") == 0
    assert "trained with a window of 16" in caplog.text
    topic.send(sent[60:70])
    daemon.drain().crash()

    trained("transformer").save(path)
    topic.send(sent[70:])
    run(topic, model=str(path), window=WINDOW).drain()
    forecasts = topic.read("forecasts")
    before, after = (
        undisturbed(sent, trained(n), window=WINDOW) for n in ("dlinear", "transformer")
    )
    assert forecasts[:50] == before[:50]
    assert [each["forecast"] for each in forecasts[50:]] == [f["forecast"] for f in after[50:]]
    shifts = [each["shift"] for each in forecasts[50:]]
    assert shifts == [None] + [each["shift"] for each in after[51:]]  # a new model is no shift


def test_maintenance_windows_reload_without_waiting_for_a_sample(topic, run, tmp_path):
    path, header = tmp_path / "maintenance.csv", "station,from,until\n"
    path.write_text(header)
    topic.send(fleet("A", 600, {"A": with_outage(580)}))
    daemon = run(topic, maintenance=path).drain()

    def told():
        return story(topic.read("events"), "A")[-1]

    start, until = (as_datetime(START + slot * STEP) for slot in (590, 700))
    path.write_text(f"{header}A,{start},{until}\n")
    daemon.until(lambda: told() == ("outage", "close", "muted"), "the muting")
    path.write_text(f"{header}A,tomorrow,{until}\n")
    reloads(daemon, "refused", 1)
    assert daemon.metric("gafcast_event_active", kind="outage") is None
    path.write_text(header)
    daemon.until(lambda: told() == ("outage", "open", None), "the outage to be told again")


def test_a_daemon_that_falls_behind_says_so(topic, run, monkeypatch, caplog):
    def slowly(frame):
        time.sleep(0.02 * len(frame))
        return as_messages(frame)

    monkeypatch.setitem(topics._ENCODINGS, "series", slowly)
    monkeypatch.setattr(lag_advisor, "PERIOD", 0.5)
    monkeypatch.setattr(loop, "TURN_SECONDS", 0.2)
    monkeypatch.setattr(loop, "CHUNK_SAMPLES", 5)
    stations = [f"S{number}" for number in range(100)]  # at a step of 1s, twice what it handles
    topic.send(
        {"station": name, "time": 1_700_000_000 + slot, "value": 1}
        for slot in range(10)
        for name in stations
    )
    daemon = run(topic, step="1s")
    daemon.until(lambda: "Falling behind" in caplog.text, "the warning")
    assert "No --explain-every would fit" in caplog.text


@pytest.mark.parametrize("every", [1, 3])
def test_the_k_that_is_named_fits_and_the_one_below_does_not(every):
    rate, forecast, explanation = 500, 0.0004, 0.011
    explained = 3000 // every
    work = lag_advisor.Work(3000 * forecast + explained * explanation, 3000, 3000, explained)
    named = int(
        re.search(r"--explain-every (\d+) would", lag_advisor.advice(work, rate, explanation))[1]
    )
    loads = [rate * (forecast + explanation / k) for k in (named - 1, named)]
    assert loads[0] > lag_advisor.FITS - 1e-9
    assert loads[1] <= lag_advisor.FITS + 1e-9
