"""The default limit on series follows the memory that the process may use."""

import gc
import weakref

import pytest

from gafcast.daemon.inputs import startup
from gafcast.daemon.process import memory
from gafcast.daemon.stream.room import Room
from tests.streams import engine_with

GB = 1 << 30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pods/one", {"pods/one/memory.max": "max", "pods/memory.max": GB}),
        ("0::/not/mounted", {"memory.max": GB}),
        ("0::/unit", {"unit/memory.max": 2 * GB, "unit/memory.high": GB}),
        (
            "5:cpu:/a\n4:memory:/b\n0::/",
            {"memory/b/memory.limit_in_bytes": GB, "cpu/a/memory.max": 1},
        ),
    ],
)
def test_the_tightest_control_group_is_shared_by_the_workers(
    membership, files, tmp_path, monkeypatch
):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert (memory.usable_memory(), memory.usable_memory(4)) == (GB, GB // 4)


def test_longer_windows_leave_room_for_fewer_series(monkeypatch):
    monkeypatch.setattr(startup, "usable_memory", lambda processes: 2 * GB)
    usual, long = (startup.series_that_fit(engine_with(window=n)) for n in (300, 3000))
    assert 80_000 < usual < 140_000
    assert long < usual / 3


def test_partitions_share_the_room_unless_each_is_given_a_limit():
    engines = [engine_with(), engine_with()]
    engines[0].admit([(name, "value") for name in "ABC"])
    shared, given = Room(None, 5), Room(4, 5)
    shared.engines = given.engines = set(engines)
    assert [shared.limit(engine) for engine in engines] == [5, 2]
    assert [given.limit(engine) for engine in engines] == [4, 4]


def test_a_daemon_frees_a_cycle_once_it_has_read_enough(monkeypatch):
    class Poll:
        pass

    monkeypatch.setattr(gc, "freeze", lambda: None)
    collector, poll = memory.GarbageCollector(), Poll()
    poll.traceback, alive = poll, weakref.ref(poll)
    del poll
    collector.when_due()
    assert alive()
    collector.read = memory.GARBAGE_BYTES
    collector.when_due()
    assert alive() is None
