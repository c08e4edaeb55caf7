"""Keeps each incident's events and evidence for seven days, a file each.

Workers share the folder without locks: an incident has one owner at a time, and a file is replaced
whole. Ids are hashes, so the files spread evenly over 256 folders, each pruned on its own.

A storm's files take long to write, so its records are first saved in a few large batches. Those are
deleted once the files are written, by this worker or, if it stops first, by the next to find them.
"""

import heapq
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from pathlib import Path
from threading import Condition, Thread
from uuid import uuid4

import msgspec

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web.incidents import overview, trimmed

KEPT_SECONDS = 7 * 86_400  # after an incident's latest event
FOLDERS = 256
FOLDER_BYTES = 16 * 2**20  # 4 GiB in all, or 500,000 incidents: a week of 100,000 series
BLOCK_BYTES = 4096  # a file takes whole blocks
PRUNE_SECONDS = 10.0  # between folders, so that each has its turn within the hour
BATCH = 1024  # records in a batch, and files written between two prunings
ABANDONED_SECONDS = 60.0  # after which another worker's batch is taken over; a storm is over sooner
WAITING_BYTES = 384 * 2**20  # room for a storm of 60,000 incidents
STALLED_BYTES = 64 * 2**20  # while nothing can be written, which may last for days
EVENT_BYTES = 1000  # in memory, roughly
RESERVE_BYTES = 128 * 2**20  # of the disk, left to snapshots, which matter more
RETRY_SECONDS = 30.0  # after a failed write
CLOSING_SECONDS = 20.0  # for a disk that hangs; supervisors kill a process after about 30
VERSION = 1  # of the files

_BATCHES = "batches"  # their folder
_ID = re.compile(r"[0-9a-f]{16}")
_log = logging.getLogger(__name__)


class IncidentRecord(msgspec.Struct, frozen=True):
    """What is kept of one incident."""

    events: list[Event]
    evidence: bytes | None  # see evidence.pack
    version: int = VERSION

    @property
    def id(self) -> str:
        return self.events[0].id

    def size(self) -> int:
        return len(self.evidence or b"") + EVENT_BYTES * len(self.events)

    def followed_by(self, later: "IncidentRecord") -> "IncidentRecord":
        """After a crash the same events come again, and are kept once."""
        events = self.events + [event for event in later.events if event not in self.events]
        events.sort(key=attrgetter("time"))  # a stopped worker's batch may come after later events
        return IncidentRecord(trimmed(events), self.evidence or later.evidence)


class Archive:
    """`add` never waits for the disk. `recall` is given the latest `recalled` incidents found."""

    def __init__(self, folder: Path, recalled: int, recall: Callable[[list[Event]], None]) -> None:
        self.folder = folder
        self.fault: str | None = None  # why nothing is being written
        self.lost = 0  # events for which there was no room to wait
        self._waiting: dict[str, IncidentRecord] = {}
        self._waiting_bytes = 0
        self._unsaved: set[str] = set()  # of the waiting, those that no batch holds
        self._batches: set[Path] = set()  # whose records are all waiting or written
        self._changed = Condition()
        self._closing = False
        self._draft = f"draft-{uuid4().hex}"
        self._writer = Thread(
            target=self._run, args=(recalled, recall), name="archive", daemon=True
        )
        self._writer.start()

    def add(self, records: Iterable[IncidentRecord]) -> None:
        with self._changed:
            for record in records:
                incident = record.id
                if earlier := self._waiting.get(incident):
                    self._waiting_bytes -= earlier.size()
                    record = earlier.followed_by(record)
                elif self._waiting_bytes >= (STALLED_BYTES if self.fault else WAITING_BYTES):
                    self.lost += 1
                    continue
                self._waiting[incident] = record
                self._waiting_bytes += record.size()
                self._unsaved.add(incident)
            self._changed.notify()

    def get(self, incident: str) -> IncidentRecord | None:
        if not _ID.fullmatch(incident):
            return None
        waiting = self._waiting.get(incident)  # first: it is written before it stops waiting
        stored = _read(self._path(incident))
        return stored.followed_by(waiting) if stored and waiting else stored or waiting

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._writer.join(CLOSING_SECONDS)
        if self._unsaved:
            _log.warning("The evidence of %d incidents was not saved.", len(self._unsaved))

    def _path(self, incident: str) -> Path:
        return self.folder / incident[:2] / incident

    def _run(self, recalled: int, recall: Callable[[list[Event]], None]) -> None:
        self._adopt_batches(older_than=0)
        files = (file for folder in range(FOLDERS) for file in self._files(f"{folder:02x}"))
        stored = [Path(path).name for *_, path in reversed(heapq.nlargest(recalled, files))]
        found = map(self.get, dict.fromkeys(stored + list(self._waiting)))
        recall([overview(record.events) for record in found if record])

        turn = int(time.time() / PRUNE_SECONDS)  # so that restarts do not starve the last folders
        next_pruning, closing = 0.0, False
        while not closing:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._waiting, PRUNE_SECONDS)
                closing = self._closing
            if len(self._waiting) >= BATCH or time.monotonic() >= next_pruning:
                self._prune((turn := turn + 1) % FOLDERS)
                self._adopt_batches(ABANDONED_SECONDS)
                next_pruning = time.monotonic() + PRUNE_SECONDS
            try:
                self._save()
                self.fault = None
            except OSError as error:
                if self.fault is None:
                    _log.warning("Incidents' evidence waits in memory. %s: %s", self.folder, error)
                self.fault = error.strerror or str(error)
                with self._changed:
                    self._changed.wait_for(lambda: self._closing, RETRY_SECONDS)

    def _save(self) -> None:
        """Gets every waiting record onto the disk, and up to `BATCH` into their own files."""
        with self._changed:
            due = list(islice(self._waiting.values(), BATCH))
            storm = len(self._waiting) > BATCH
            unsaved = [self._waiting[incident] for incident in self._unsaved] if storm else []
        if not due:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
            raise OSError(f"under {RESERVE_BYTES >> 20} MiB of the disk is free")
        for start in range(0, len(unsaved), BATCH):
            self._write_batch(unsaved[start : start + BATCH])
        for record in due:
            self._write_file(record)
        while self._batches and not self._waiting:
            self._batches.pop().unlink(missing_ok=True)

    def _write_batch(self, records: list[IncidentRecord]) -> None:
        self._batches.add(path := self.folder / _BATCHES / uuid4().hex)
        self._replace(path, records)
        with self._changed:
            self._unsaved -= {one.id for one in records if self._waiting[one.id] is one}

    def _write_file(self, record: IncidentRecord) -> None:
        stored = _read(path := self._path(record.id))
        self._replace(path, stored.followed_by(record) if stored else record)
        with self._changed:
            if self._waiting[record.id] is record:
                self._waiting_bytes -= self._waiting.pop(record.id).size()
                self._unsaved.discard(record.id)

    def _replace(self, path: Path, content: object) -> None:
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(self._draft)
        draft.write_bytes(msgspec.msgpack.encode(content))
        draft.replace(path)

    def _adopt_batches(self, older_than: float) -> None:
        for written, _, name in sorted(self._files(_BATCHES)):
            path = Path(name)
            crowded = self._waiting_bytes > (STALLED_BYTES if self.fault else WAITING_BYTES) / 2
            if crowded or path in self._batches or time.time() - written < older_than:
                continue
            self._batches.add(path)
            with suppress(OSError, msgspec.DecodeError):
                records = msgspec.msgpack.decode(path.read_bytes(), type=list[IncidentRecord])
                with self._changed:
                    saved = {record.id for record in records} - self._unsaved
                    self.add(records)
                    self._unsaved -= saved

    def _files(self, folder: str) -> Iterator[tuple[float, int, str]]:
        """When each was written, its size and its path. Another worker may be pruning them."""
        with suppress(OSError), os.scandir(self.folder / folder) as files:
            for file in files:
                with suppress(OSError):
                    stat = file.stat()
                    yield stat.st_mtime, stat.st_size, file.path

    def _prune(self, folder: int) -> None:
        expiry, room = time.time() - KEPT_SECONDS, FOLDER_BYTES
        for written, size, path in sorted(self._files(f"{folder:02x}"), reverse=True):
            room -= size + -size % BLOCK_BYTES
            if room < 0 or written < expiry:
                with suppress(OSError):
                    Path(path).unlink()


def _read(path: Path) -> IncidentRecord | None:
    try:
        record = msgspec.msgpack.decode(path.read_bytes(), type=IncidentRecord)
    except (OSError, msgspec.DecodeError):
        return None
    return record if record.version == VERSION and record.events else None
