import json
import shutil
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace

from gafcast import InputError
from gafcast.daemon.state import Header, Snapshot, Source, Store
from gafcast.daemon.state.snapshot import DamagedError, read_snapshot

SOURCE = Source("cluster", "samples", "id-1", "group", 300, "3m")
RECORDS = np.array([(1, True), (2, False)], np.dtype([("a", "i8"), ("b", "?")], align=True))


def snapshot(offset, partition=0, series=2):
    header = Header(
        source=SOURCE,
        partition=partition,
        offset=offset,
        series=series,
        written=0,
        model="online",
        settings={},
    )
    return Snapshot(header, {"offset": offset}, {"records": RECORDS, "grid": np.eye(2) * offset})


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "state", SOURCE)
    store.prepare()
    return store


def files(store):
    return sorted(store.folder.iterdir())


def test_a_deleted_folder_is_made_again(store):
    store.save(snapshot(5))
    assert store.holds(0, 5)
    shutil.rmtree(store.folder)
    assert not store.holds(0, 5)
    store.note_horizons(0, {7: 1000})
    assert store.horizons(0) == {7: 1000}
    shutil.rmtree(store.folder)
    store.save(snapshot(9))
    assert store.load(0).header.offset == 9


def test_the_two_highest_are_kept_whatever_a_stalled_owner_writes(store):
    for offset in (5, 100, 20, 9):
        store.save(snapshot(offset))
    store.save(snapshot(1, partition=10))
    assert sorted(header.offset for header in store.headers()) == [1, 20, 100]
    loaded = store.load(0)
    assert (loaded.facts, loaded.arrays["grid"][0, 0]) == ({"offset": 100}, 100)
    assert (loaded.arrays["records"] == RECORDS).all()
    assert loaded.arrays["grid"].flags.writeable
    assert (store.load(0, above=100), store.load(1)) == (None, None)


def test_no_changed_or_missing_byte_gives_other_contents(store):
    store.save(snapshot(7))
    (path,) = files(store)
    whole, sound = path.read_bytes(), repr(read_snapshot(path))
    refused = 0
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert repr(read_snapshot(path)) == sound
            except DamagedError:
                refused += 1
    assert refused > len(whole) / 2


def test_a_damaged_snapshot_is_set_aside_and_a_killed_writers_remains_go(store):
    store.save(snapshot(1))
    store.save(snapshot(2))
    newest = files(store)[-1]
    newest.write_bytes(b"")
    newest.with_suffix(".partial").write_bytes(b"half")
    assert store.load(0).header.offset == 1
    assert sorted(path.suffix for path in files(store)) == [".damaged", ".snapshot"]


def test_a_pickle_is_never_loaded(store):
    store.save(snapshot(1))
    (path,) = files(store)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in ("header.json", "facts.json")}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        with archive.open("records.npy", "w") as member:
            np.save(member, np.array([{}], object))
    with pytest.raises(DamagedError, match="allow_pickle"):
        read_snapshot(path)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"cluster": "other"}, "cluster cluster, not other"),
        ({"topic_id": "id-2"}, "earlier topic of the same name"),
        ({"window": 100}, "--window 300, not 100"),
        ({"step": "2m"}, "--step 3m, not 2m"),
    ],
)
def test_state_from_another_source_is_refused_and_left_alone(store, change, problem):
    store.save(snapshot(1))
    other = Store(store.folder, replace(SOURCE, **change))
    for use in (other.prepare, lambda: other.load(0)):
        with pytest.raises(InputError, match=problem):
            use()
    assert store.load(0).header.offset == 1


def test_a_snapshot_with_no_series_stands_in_nobodys_way(store):
    store.save(snapshot(0, series=0))
    other = Store(store.folder, replace(SOURCE, window=100))
    other.prepare()
    assert other.load(0) is None


@pytest.mark.parametrize("change", [{"topic": "other"}, {"group": "../group"}, {"group": "Group"}])
def test_another_topics_or_groups_state_is_mentioned_and_not_used(store, change, caplog):
    store.save(snapshot(1))
    other = Store(store.folder, replace(SOURCE, **change))
    other.prepare()
    assert other.load(0) is None
    assert "which is not used: samples+group" in caplog.text
    other.save(snapshot(1))
    assert len(files(store)) == 2


def test_a_later_format_asks_for_an_upgrade_and_is_not_taken_for_damage(store):
    store.save(snapshot(1))
    (path,) = files(store)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps({"version": 99}))
    with pytest.raises(InputError, match="Upgrade gafcast"):
        store.load(0)
    assert files(store) == [path]


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--state: cannot use"):
        Store(tmp_path / "file", SOURCE).prepare()


def test_horizons_last_as_long_as_a_snapshot_that_needs_them(store):
    store.note_horizons(0, {3: 1000, 15: 2000})
    with files(store)[0].open("a") as journal:
        journal.write("[16 20")  # torn
    store.note_horizons(0, {25: 3000})
    assert store.horizons(0) == {3: 1000, 15: 2000, 25: 3000}
    store.save(snapshot(10))
    store.save(snapshot(20))
    assert store.horizons(0) == {15: 2000, 25: 3000}
