"""Keeps each record of an incident or a problem for seven days, a file each.

Workers share the folder without locks: a record has one owner at a time, and a file is replaced
whole. Ids are hashes, so the files spread evenly over 256 folders, each pruned on its own.

A storm's files take long to write, so its records are first saved in a few large batches. Those are
deleted once the files are written, by this worker or, if it stops first, by the next to find them.
"""

# For each record, pathlib would take half as long as the writing.
# ruff: noqa: PTH103, PTH105, PTH112, PTH120, PTH123

import heapq
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from threading import Condition, Thread
from typing import Generic, Protocol, Self, TypeVar
from uuid import uuid4

import msgspec

KEPT_SECONDS = 7 * 86_400  # after a record's latest change
FOLDERS = 256
FOLDER_BYTES = 16 * 2**20  # 4 GiB in all, or 500,000 incidents: a week of 100,000 series
BLOCK_BYTES = 4096  # a file takes whole blocks
PRUNE_SECONDS = 10.0  # between folders, so that each has its turn within the hour
BATCH = 1024  # records in a batch, and files written between two prunings
ABANDONED_SECONDS = 60.0  # after which another worker's batch is taken over; a storm is over sooner
WAITING_BYTES = 384 * 2**20  # room for a storm of 60,000 incidents
STALLED_BYTES = 64 * 2**20  # while nothing can be written, which may last for days
RESERVE_BYTES = 128 * 2**20  # of the disk, left to snapshots, which matter more
RETRY_SECONDS = 30.0  # after a failed write
CLOSING_SECONDS = 20.0  # for a disk that hangs; supervisors kill a process after about 30
RECALL_SECONDS = 2.0  # after `recall_again`, so that one rebalance costs one reading of the folder
VERSION = 1  # of the files

_BATCHES = "batches"  # their folder
_ID = re.compile(r"[0-9a-f]{16}")
_log = logging.getLogger(__name__)


class Record(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def version(self) -> int: ...
    def size(self) -> int: ...
    def followed_by(self, later: Self) -> Self: ...


R = TypeVar("R", bound=Record)


class Archive(Generic[R]):
    """`add` never waits for the disk. `recall` is given the latest `recalled` records found.

    It may take a `share` of the usual room on the disk.
    """

    def __init__(
        self,
        folder: Path,
        kind: type[R],
        recalled: int,
        recall: Callable[[Iterable[R]], None],
        share: float = 1,
    ) -> None:
        self.folder, self._kind, self._recalled, self._recall = folder, kind, recalled, recall
        self._share = share
        self._recall_at, self._recalled_until = 0.0, 0.0  # by the monotonic clock, and the files'
        self.fault: str | None = None  # why nothing is being written
        self.lost = 0  # events for which there was no room to wait
        self._waiting: dict[str, R] = {}
        self._waiting_bytes = 0
        self._unsaved: set[str] = set()  # of the waiting, those that no batch holds
        self._batches: set[Path] = set()  # whose records are all waiting or written
        self._changed = Condition()
        self._closing = False
        self._draft = f"draft-{uuid4().hex}"
        self._writer = Thread(target=self._run, name="archive", daemon=True)
        self._writer.start()

    def add(self, records: Iterable[R]) -> None:
        with self._changed:
            for record in records:
                name = record.id
                if earlier := self._waiting.get(name):
                    self._waiting_bytes -= earlier.size()
                    record = earlier.followed_by(record)
                elif self._waiting_bytes >= (STALLED_BYTES if self.fault else WAITING_BYTES):
                    self.lost += 1
                    continue
                self._waiting[name] = record
                self._waiting_bytes += record.size()
                self._unsaved.add(name)
            self._changed.notify()

    def get(self, name: str) -> R | None:
        if not _ID.fullmatch(name):
            return None
        waiting = self._waiting.get(name)  # first: it is written before it stops waiting
        stored = self._read(self._path(name))
        return stored.followed_by(waiting) if stored and waiting else stored or waiting

    def recall_again(self) -> None:
        """For what another worker wrote before its partitions came here."""
        with self._changed:
            self._recall_at = time.monotonic() + RECALL_SECONDS

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._writer.join(CLOSING_SECONDS)
        if self._unsaved:
            _log.warning(
                "The evidence of %d incidents or problems was not saved.", len(self._unsaved)
            )

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name[:2]}/{name}"

    def _run(self) -> None:
        self._adopt_batches(older_than=0)
        turn = int(time.time() / PRUNE_SECONDS)  # so that restarts do not starve the last folders
        next_pruning, closing = 0.0, False
        while not closing:
            if time.monotonic() >= self._recall_at:
                self._recall_at = math.inf
                self._recall_newest()
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._waiting, RECALL_SECONDS)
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
                    _log.warning("Evidence waits in memory. %s: %s", self.folder, error)
                self.fault = error.strerror or str(error)
                with self._changed:
                    self._changed.wait_for(lambda: self._closing, RETRY_SECONDS)

    def _recall_newest(self) -> None:
        since, self._recalled_until = self._recalled_until, time.time() - ABANDONED_SECONDS
        files = (file for folder in range(FOLDERS) for file in self._files(f"{folder:02x}"))
        newest = heapq.nlargest(self._recalled, (file for file in files if file[0] >= since))
        names = [Path(path).name for *_, path in reversed(newest)] + list(self._waiting)
        self._recall(filter(None, map(self.get, dict.fromkeys(names))))

    def _save(self) -> None:
        """Gets every waiting record onto the disk, and up to `BATCH` into their own files."""
        with self._changed:
            due = list(islice(self._waiting.values(), BATCH))
            storm = len(self._waiting) > BATCH
            unsaved = [self._waiting[name] for name in self._unsaved] if storm else []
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

    def _write_batch(self, records: list[R]) -> None:
        self._batches.add(path := self.folder / _BATCHES / uuid4().hex)
        self._replace(str(path), records)
        with self._changed:
            self._unsaved -= {one.id for one in records if self._waiting[one.id] is one}

    def _write_file(self, record: R) -> None:
        stored = self._read(path := self._path(record.id))
        self._replace(path, stored.followed_by(record) if stored else record)
        with self._changed:
            if self._waiting[record.id] is record:
                self._waiting_bytes -= self._waiting.pop(record.id).size()
                self._unsaved.discard(record.id)

    def _replace(self, path: str, content: object) -> None:
        if not os.path.isdir(folder := os.path.dirname(path)):
            os.makedirs(folder, exist_ok=True)
        with open(draft := f"{folder}/{self._draft}", "wb", BLOCK_BYTES) as file:
            file.write(msgspec.msgpack.encode(content))
        os.replace(draft, path)

    def _adopt_batches(self, older_than: float) -> None:
        batch = list[self._kind]  # type: ignore[name-defined]
        for written, _, file in sorted(self._files(_BATCHES)):
            path = Path(file)
            crowded = self._waiting_bytes > (STALLED_BYTES if self.fault else WAITING_BYTES) / 2
            if crowded or path in self._batches or time.time() - written < older_than:
                continue
            self._batches.add(path)
            with suppress(OSError, msgspec.DecodeError):
                records = msgspec.msgpack.decode(path.read_bytes(), type=batch)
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
        expiry, room = time.time() - KEPT_SECONDS, self._share * FOLDER_BYTES
        for written, size, path in sorted(self._files(f"{folder:02x}"), reverse=True):
            room -= size + -size % BLOCK_BYTES
            if room < 0 or written < expiry:
                with suppress(OSError):
                    Path(path).unlink()

    def _read(self, path: str) -> R | None:
        try:
            with open(path, "rb", 0) as file:
                record = msgspec.msgpack.decode(file.read(), type=self._kind)
        except (OSError, msgspec.DecodeError):
            return None
        return record if record.version == VERSION else None
