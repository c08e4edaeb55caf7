"""Keeps each incident's events and evidence for seven days, a file each.

Workers share the folder without locks: an incident has one owner at a time, and a file is replaced
whole. Ids are hashes, so the files spread evenly over 256 folders, each pruned on its own.
"""

import heapq
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Condition, Thread
from uuid import uuid4

import msgspec

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web.incidents import abridged, digest

KEPT_SECONDS = 7 * 86_400  # after an incident's latest event
FOLDERS = 256
FOLDER_BYTES = 16 * 2**20  # 4 GiB in all, or 500,000 incidents: a week of 100,000 series
BLOCK_BYTES = 4096  # a file takes whole blocks
PRUNE_SECONDS = 10.0  # between folders, so that each has its turn within the hour
PRUNE_WRITES = 1024  # between folders in a storm, so that none grows past 1.5 times its share
WAITING_BYTES = 384 * 2**20  # room for a storm of 60,000 incidents
STALLED_BYTES = 64 * 2**20  # while nothing can be written, which may last for days
EVENT_BYTES = 1000  # in memory, roughly
RESERVE_BYTES = 128 * 2**20  # of the disk, left to snapshots, which matter more
RETRY_SECONDS = 30.0  # after a failed write
CLOSING_SECONDS = 10.0  # for what still waits; supervisors kill a process after about 30
VERSION = 1  # of the files

_ID = re.compile(r"[0-9a-f]{16}")
_log = logging.getLogger(__name__)


class IncidentRecord(msgspec.Struct, frozen=True):
    """What is kept of one incident."""

    events: list[Event]
    evidence: bytes | None  # see evidence.pack
    version: int = VERSION

    def size(self) -> int:
        return len(self.evidence or b"") + EVENT_BYTES * len(self.events)

    def followed_by(self, later: "IncidentRecord") -> "IncidentRecord":
        """After a crash the same events come again, and are kept once."""
        events = self.events + [event for event in later.events if event not in self.events]
        return IncidentRecord(abridged(events), self.evidence or later.evidence)


class Archive:
    """`add` never waits for the disk. `recall` is given the latest `recalled` incidents found."""

    def __init__(self, folder: Path, recalled: int, recall: Callable[[list[Event]], None]) -> None:
        self.folder = folder
        self.fault: str | None = None  # why nothing is being written
        self.lost = 0  # events for which there was no room to wait
        self._waiting: dict[str, IncidentRecord] = {}
        self._waiting_bytes = 0
        self._changed = Condition()
        self._deadline: float | None = None
        self._draft = f"draft-{uuid4().hex}"
        self._writer = Thread(
            target=self._run, args=(recalled, recall), name="archive", daemon=True
        )
        self._writer.start()

    def add(self, dossiers: Iterable[IncidentRecord]) -> None:
        with self._changed:
            for dossier in dossiers:
                incident = dossier.events[0].id
                if earlier := self._waiting.get(incident):
                    self._waiting_bytes -= earlier.size()
                    dossier = earlier.followed_by(dossier)
                elif self._waiting_bytes >= (STALLED_BYTES if self.fault else WAITING_BYTES):
                    self.lost += 1
                    continue
                self._waiting[incident] = dossier
                self._waiting_bytes += dossier.size()
            self._changed.notify()

    def get(self, incident: str) -> IncidentRecord | None:
        if not _ID.fullmatch(incident):
            return None
        waiting = self._waiting.get(incident)  # first: it is written before it stops waiting
        stored = _read(self._path(incident))
        return stored.followed_by(waiting) if stored and waiting else stored or waiting

    def close(self, save: bool = True) -> None:
        with self._changed:
            self._deadline = time.monotonic() + (CLOSING_SECONDS if save else 0)
            self._changed.notify()
        self._writer.join(CLOSING_SECONDS + 1)
        if save and self._waiting:
            _log.warning("The evidence of %d incidents was not saved.", len(self._waiting))

    def _path(self, incident: str) -> Path:
        return self.folder / incident[:2] / incident

    def _run(self, recalled: int, recall: Callable[[list[Event]], None]) -> None:
        files = (file for folder in range(FOLDERS) for file in self._files(folder))
        found = (_read(Path(path)) for _, _, path in reversed(heapq.nlargest(recalled, files)))
        recall([digest(dossier.events) for dossier in found if dossier])

        turn = int(time.time() / PRUNE_SECONDS)  # so that restarts do not starve the last folders
        next_pruning = 0.0
        while True:
            with self._changed:
                if self._deadline is None and not self._waiting:
                    self._changed.wait(PRUNE_SECONDS)
                closing = self._deadline is not None
                # In a storm, what pages somebody is saved first.
                due = sorted(
                    self._waiting.values(), key=lambda d: d.events[-1].severity != "critical"
                )
            for start in range(0, max(len(due), 1), PRUNE_WRITES):
                if start or time.monotonic() >= next_pruning:
                    self._prune((turn := turn + 1) % FOLDERS)
                    next_pruning = time.monotonic() + PRUNE_SECONDS
                if not self._save(due[start : start + PRUNE_WRITES]):
                    with self._changed:
                        self._changed.wait_for(lambda: self._deadline, RETRY_SECONDS)
                    break
            if closing:
                return

    def _save(self, dossiers: list[IncidentRecord]) -> bool:
        if not dossiers:
            return True
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
                raise OSError(f"under {RESERVE_BYTES >> 20} MiB of the disk is free")
            for dossier in dossiers:
                if self._deadline and time.monotonic() > self._deadline:
                    return False
                self._write(dossier)
        except OSError as error:
            if self.fault is None:
                _log.warning("Incidents' evidence waits in memory. %s: %s", self.folder, error)
            self.fault = error.strerror or str(error)
            return False
        self.fault = None
        return True

    def _write(self, dossier: IncidentRecord) -> None:
        incident = dossier.events[0].id
        path = self._path(incident)
        stored, draft = _read(path), path.with_name(self._draft)
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(
            msgspec.msgpack.encode(stored.followed_by(dossier) if stored else dossier)
        )
        draft.replace(path)
        with self._changed:
            if self._waiting[incident] is dossier:
                self._waiting_bytes -= self._waiting.pop(incident).size()

    def _files(self, folder: int) -> Iterator[tuple[float, int, str]]:
        """When each was written, its size and its path. Another worker may be pruning them."""
        with suppress(OSError), os.scandir(self.folder / f"{folder:02x}") as files:
            for file in files:
                with suppress(OSError):
                    stat = file.stat()
                    yield stat.st_mtime, stat.st_size, file.path

    def _prune(self, folder: int) -> None:
        expiry, room = time.time() - KEPT_SECONDS, FOLDER_BYTES
        for written, size, path in sorted(self._files(folder), reverse=True):
            room -= size + -size % BLOCK_BYTES
            if room < 0 or written < expiry:
                with suppress(OSError):
                    Path(path).unlink()


def _read(path: Path) -> IncidentRecord | None:
    try:
        dossier = msgspec.msgpack.decode(path.read_bytes(), type=IncidentRecord)
    except (OSError, msgspec.DecodeError):
        return None
    return dossier if dossier.version == VERSION and dossier.events else None
