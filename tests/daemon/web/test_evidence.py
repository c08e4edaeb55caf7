import errno
import os
import shutil
import time
from datetime import timedelta
from pathlib import Path
from threading import Event

import msgspec
import numpy as np
import pytest

from gafcast.daemon.web.evidence import IncidentRecord
from gafcast.daemon.web.page import Page, archive, incident_index
from gafcast.daemon.web.page.archive import Archive
from tests.daemon.web.rig import WINDOW, Stream, address, listener, problem_of, soon, with_outage
from tests.streams import traffic


@pytest.fixture(scope="module")
def event():
    stream = Stream()
    stream.send({"A": with_outage()})
    return stream.opened("outage")


def records(event, numbers):
    return [
        IncidentRecord([msgspec.structs.replace(event, id=f"{n:016x}")], b"x" * 1000)
        for n in numbers
    ]


def test_what_paged_at_night_is_read_after_a_restart(tmp_path, site):
    night = Page(tmp_path, 10, [], {})
    stream = Stream(night)
    opened_on = stream.send({"A": with_outage(until=385)}).evidence
    night.close()
    outage = stream.opened("outage").id

    client = site(tmp_path)[1]
    found = client.get(f"api/events/{outage}").json()
    assert [e["state"] for e in found["events"]][:: len(found["events"]) - 1] == ["open", "close"]
    why = opened_on[outage]
    assert found["explanation"]["window"] == why.window.tolist()
    np.testing.assert_allclose(found["explanation"]["attributions"], why.attributions, rtol=1e-6)
    np.testing.assert_allclose(found["explanation"]["correlation"], why.correlation, rtol=1e-6)
    soon(lambda: outage in [row["id"] for row in client.get("api/events").json()["rows"]])


def test_a_problem_is_read_after_a_restart_and_says_if_nobody_follows_it(tmp_path, site, event):
    night = Page(tmp_path, 10, [], {})
    over, going = problem_of([event], {"hub": "H7"}), problem_of([event], {}, id="f" * 16)
    later = event.time + timedelta(hours=1)
    ended = problem_of([event], {"hub": "H7"}, "close", time=later, severity="warning")
    night.observe_problems([over, going, ended], [])
    night.close()

    client = site(tmp_path)[1]
    found = client.get(f"api/problems/{over.problem.id}").json()
    assert [update["state"] for update in found["updates"]] == ["open", "close"]
    assert (found["problem"]["severity"], found["current"]) == ("critical", True)
    assert not client.get(f"api/problems/{going.problem.id}").json()["current"]
    soon(lambda: client.get("api/problems").json()["total"] == 1)


def test_workers_that_share_a_folder_count_a_closed_incident_once(tmp_path, site, monkeypatch):
    monkeypatch.setattr(archive, "RECALL_SECONDS", 0.02)
    bound = [listener(), listener()]
    urls = list(map(address, bound))
    (first, client), (second, other) = (site(tmp_path, peers=urls, bound=one) for one in bound)
    stream = Stream(first)
    stream.send({name: with_outage(until=385) for name in "ABCDE"})
    closed = {event.id for event in stream.events if event.kind == "outage"}
    soon(lambda: all((tmp_path / "evidence" / name[:2] / name).exists() for name in closed))
    Stream(second, partition=1)  # as when it takes a partition over
    soon(lambda: other.get("api/events?kind=outage&local=true").json()["total"] == 5)
    pages = [client.get(f"api/events?kind=outage&limit=2&offset={n}").json() for n in (0, 2, 4)]
    assert [page["total"] for page in pages] == [5, 5, 5]
    assert sorted(row["id"] for page in pages for row in page["rows"]) == sorted(closed)


def test_spikes_push_no_outage_out(tmp_path, site, event, monkeypatch):
    for name in "MOST_CLOSED", "MOST_SPIKES":
        monkeypatch.setattr(incident_index, name, 3)
    page, client = site(tmp_path)
    outage = msgspec.structs.replace(event, state="close")
    spikes = [msgspec.structs.replace(outage, id=f"{n:016x}", kind="spike") for n in range(9)]
    page.observe_problems([], [outage, *spikes])
    assert sorted(row["kind"] for row in client.get("api/events").json()["rows"]) == [
        "outage",
        *["spike"] * 3,
    ]
    assert client.get(f"api/events/{spikes[0].id}").json()["incident"]["kind"] == "spike"
    soon(lambda: len(list(tmp_path.glob("evidence/spikes/??/0*"))) == 9)


def test_events_repeated_after_a_crash_are_kept_once(tmp_path, site):
    for _ in range(2):
        page = Page(tmp_path, 10, [], {})
        stream = Stream(page)
        stream.send({"A": with_outage(until=385)})
        page.close()
    outage = stream.opened("outage").id
    kept = site(tmp_path)[1].get(f"api/events/{outage}").json()["events"]
    assert len(kept) == sum(event.id == outage for event in stream.events)


def test_a_silence_keeps_the_last_window(site):
    page, client = site()
    stream, values = Stream(page), traffic(100)
    stream.send({"quiet": values, **{name: traffic(130) for name in "ABC"}})
    found = client.get(f"api/events/{stream.opened('silent').id}").json()["explanation"]
    assert found["window"] == values[-WINDOW:].tolist()
    assert "attributions" not in found


def test_a_stuck_then_full_disk_stops_nothing_and_is_caught_up_with(tmp_path, site, monkeypatch):
    unstuck = Event()

    def full(path, mode, buffering):
        if mode == "rb":
            return Path(path).open(mode)
        unstuck.wait(60)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(archive, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(archive, "open", full, raising=False)
    page, client = site(tmp_path)
    stream = Stream(page)
    stream.send({"A": with_outage()})
    stream.send({"A": [0]}, 400)
    outage = stream.opened("outage").id
    assert client.get(f"api/events/{outage}").json()["explanation"]["attributions"]

    unstuck.set()
    soon(lambda: client.get("api/status").json()["evidence_fault"] == "No space left on device")
    monkeypatch.delattr(archive, "open")
    soon(lambda: client.get("api/status").json()["evidence_fault"] is None)
    assert (tmp_path / "evidence" / outage[:2] / outage).exists()


def test_a_storm_past_the_room_to_wait_is_counted(tmp_path, event, monkeypatch):
    monkeypatch.setattr(archive, "WAITING_BYTES", 20_000)
    store = Archive(tmp_path, IncidentRecord, 0, list)
    store.add(records(event, range(25)))
    store.close()
    assert (len(list(tmp_path.glob("*/*"))), store.lost) == (10, 15)


def test_a_stop_in_a_storm_saves_all_however_slow_the_files_are(tmp_path, event, monkeypatch):
    monkeypatch.setattr(archive, "BATCH", 10)
    store = Archive(tmp_path, IncidentRecord, 0, list)
    with store._changed:  # so that the writer has had no turn before the stop
        store.add(records(event, range(200)))
        store._closing = True
    store.close()
    assert len(list(tmp_path.glob("??/*"))) == 10

    recalled = []
    later = Archive(tmp_path, IncidentRecord, 1000, recalled.extend)
    soon(lambda: not list(tmp_path.glob("batches/*")))
    later.close()
    assert len(recalled) == len(list(tmp_path.glob("??/*"))) == 200
    assert later.get(f"{199:016x}") == records(event, [199])[0]


def test_evidence_that_the_first_release_wrote_opens(tmp_path, site):
    (written,) = Path(__file__).with_name("evidence_1").iterdir()
    folder = tmp_path / "evidence" / written.name[:2]
    folder.mkdir(parents=True)
    shutil.copyfile(written, folder / written.name)
    found = site(tmp_path)[1].get(f"api/events/{written.name}").json()
    assert (found["incident"]["kind"], found["incident"]["reason"]) == ("outage", "recovered")
    assert len(found["explanation"]["attributions"]) == WINDOW
    assert found["explanation"]["window"][-1] == 0


def test_files_past_seven_days_or_the_quota_go_oldest_first(tmp_path, event, monkeypatch):
    monkeypatch.setattr(archive, "FOLDERS", 1)
    store = Archive(tmp_path, IncidentRecord, 0, list)
    store.add(records(event, range(4)))
    store.close()
    for path, days in zip(sorted(tmp_path.glob("*/*")), (7.1, 6.9, 2, 1), strict=True):
        os.utime(path, (time.time() - days * 86_400,) * 2)
    for blocks, left in (9, [1, 2, 3]), (2, [2, 3]):
        monkeypatch.setattr(archive, "FOLDER_BYTES", blocks * archive.BLOCK_BYTES)
        Archive(tmp_path, IncidentRecord, 0, list).close()
        assert sorted(int(path.name) for path in tmp_path.glob("*/*")) == left


@pytest.mark.parametrize("incident", ["0" * 16, "1" * 16, "..", "%2e%2e%2fsecret"])
def test_a_damaged_file_or_an_unknown_id_is_not_found(tmp_path, site, incident):
    (tmp_path / "evidence/00").mkdir(parents=True)
    (tmp_path / "evidence/00" / ("0" * 16)).write_bytes(b"\x83\xa6even")
    assert site(tmp_path)[1].get(f"api/events/{incident}").status_code == 404
