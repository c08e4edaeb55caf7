"""Keeps snapshots in a folder that several daemons may share.

A snapshot never changes once it has its name, and the highest offset wins. A former owner that
stalled can therefore add a stale one, but never replace a newer one.
"""

import logging
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO

import msgspec

from gafcast import InputError
from gafcast.daemon.state.snapshot import (
    DamagedError,
    Header,
    Snapshot,
    Source,
    read_header,
    read_snapshot,
    write_snapshot,
)

log = logging.getLogger(__name__)

KEPT = 2  # for each partition: the second stands in if the first is damaged
NAME_PART = 80  # characters of the topic and of the group; a file's name may have 255

_JOURNAL = ".future"
_DIFFERENCES = {
    "cluster": "was written for the Kafka cluster {}, not {}",
    "topic_id": "was written for an earlier topic of the same name (id {}, not {})",
    "window": "was written with --window {}, not {}",
    "step": "was written with --step {}, not {}",
}


class Store:
    def __init__(self, folder: Path, source: Source) -> None:
        self.folder, self.source = folder, source
        names = source.topic, source.group
        # Names become safe for a path, and the hash keeps apart those that then look alike.
        safe = (re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:NAME_PART] for name in names)
        digest = blake2b(msgspec.json.encode(names), digest_size=4).hexdigest()
        self._prefix = "+".join([*safe, digest])

    def prepare(self) -> None:
        """Before joining the group: refuse a folder that cannot be written or does not fit."""
        self.check_writable()
        with self._as_input_error():
            self.folder.mkdir(parents=True, exist_ok=True)
        self.headers()
        if unused := self.unused_names():
            log.warning(
                "%s also holds state of another topic or group, which is not used: %s",
                self.folder,
                ", ".join(unused[:5]),
            )

    def check_writable(self) -> None:
        """The folder or, while it is missing, the one that it will be made in."""
        nearest = next(filter(os.path.lexists, (self.folder, *self.folder.absolute().parents)))
        with self._as_input_error():
            if not nearest.is_dir():
                raise InputError(f"--state: cannot use {nearest}: it is not a folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"--state: cannot write in {nearest}.")

    def headers(self) -> list[Header]:
        """The headers of this topic's and group's snapshots. Changes nothing."""
        headers = []
        with self._as_input_error():
            for path in sorted(self.folder.glob(f"{self._prefix}+*.snapshot")):
                with suppress(DamagedError, FileNotFoundError):
                    header = read_header(path)
                    if self._fits(header, path):
                        headers.append(header)
        return headers

    def unused_names(self) -> list[str]:
        """The other topics and groups that have snapshots in the folder."""
        prefixes = {path.name.rsplit("+", 2)[0] for path in self.folder.glob("*+*+*.snapshot")}
        return sorted(prefix.rpartition("+")[0] for prefix in prefixes - {self._prefix})

    def load(self, partition: int, above: int = -1) -> Snapshot | None:
        """The highest sound snapshot past this offset. A damaged one is set aside."""
        with self._as_input_error():
            for leftover in self.folder.glob(f"{self._stem(partition)}+*.partial"):
                with suppress(OSError):
                    leftover.unlink()
            for offset, path in self._snapshots(partition):
                if offset <= above:
                    break
                try:
                    snapshot = read_snapshot(path)
                    if (snapshot.header.partition, snapshot.header.offset) != (partition, offset):
                        raise DamagedError("its name does not match its contents")
                    if self._fits(snapshot.header, path):
                        return snapshot
                    path.unlink(missing_ok=True)
                except FileNotFoundError:  # its former owner has just replaced it
                    return self.load(partition, above) if not path.is_symlink() else None
                except DamagedError as error:
                    aside = self.folder / f"{self._stem(partition)}.damaged"
                    log.error("%s is damaged (%s), and is now %s.", path, error, aside.name)
                    with suppress(OSError):
                        path.replace(aside)
        return None

    def save(self, snapshot: Snapshot) -> None:
        """It is there whole or not at all. Raises OSError, as on a full disk."""
        partition, offset = snapshot.header.partition, snapshot.header.offset
        with self._atomic_write(partition, f"+{offset:019}.snapshot") as file:
            write_snapshot(file, snapshot)
        self._sync_folder()  # before the older ones go, or a power cut could leave none
        snapshots = self._snapshots(partition)
        for _, stale in snapshots[KEPT:]:
            stale.unlink(missing_ok=True)
        if snapshots:
            self._forget_horizons(partition, before=snapshots[:KEPT][-1][0])

    def holds(self, partition: int, offset: int) -> bool:
        """Whether a snapshot this far is still there, or a later owner's."""
        return any(held >= offset for held, _ in self._snapshots(partition))

    def discard(self, partition: int) -> None:
        with self._as_input_error():
            for _, path in self._snapshots(partition):
                path.unlink(missing_ok=True)
            self._journal(partition).unlink(missing_ok=True)

    def note_horizons(self, partition: int, horizons: Mapping[int, int]) -> None:
        """Remember the latest time that the wall clock allowed these offsets.

        Read again after a crash, a sample that was in the future may no longer be. It must still
        be rejected, or what follows would differ from what has been published.
        """
        with suppress(OSError), self._open(self._journal(partition), "ab") as journal:
            journal.write(_entries(horizons.items()))

    def horizons(self, partition: int) -> dict[int, int]:
        try:
            text = self._journal(partition).read_text(errors="replace")
        except OSError:
            return {}
        return {int(at): int(time) for at, time in re.findall(r"\[(\d{1,19}) (\d{1,19})]", text)}

    def _forget_horizons(self, partition: int, before: int) -> None:
        kept = [entry for entry in self.horizons(partition).items() if entry[0] >= before]
        if not kept:
            self._journal(partition).unlink(missing_ok=True)
            return
        with self._atomic_write(partition, _JOURNAL) as file:
            file.write(_entries(kept))

    @contextmanager
    def _atomic_write(self, partition: int, ending: str) -> Iterator[IO[bytes]]:
        """A file of the partition's, which gets its name once all of it is on the disk."""
        partial = self.folder / f"{self._stem(partition)}+{uuid.uuid4().hex}.partial"
        try:
            with self._open(partial, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / (self._stem(partition) + ending))
        finally:
            with suppress(OSError):
                partial.unlink()

    def _open(self, path: Path, mode: str) -> IO[bytes]:
        self.folder.mkdir(parents=True, exist_ok=True)  # it may have been deleted since the start
        return path.open(mode)

    def _fits(self, header: Header, path: Path) -> bool:
        """State from another source is refused, unless it is empty or its step was on trial."""
        for field, difference in _DIFFERENCES.items():
            theirs, ours = getattr(header.source, field), getattr(self.source, field)
            if theirs != ours and None not in (theirs, ours):
                if header.series == 0 or (field == "step" and not header.confirmed):
                    return False
                raise InputError(
                    f"{path} {difference.format(theirs, ours)}. To start again from the topic, "
                    f"give another --state, or move the snapshots out of {self.folder}."
                )
        return True

    def _snapshots(self, partition: int) -> list[tuple[int, Path]]:
        """With their offsets, the highest first."""
        paths = self.folder.glob(f"{self._stem(partition)}+{'[0-9]' * 19}.snapshot")
        return sorted(((int(path.stem[-19:]), path) for path in paths), reverse=True)

    def _stem(self, partition: int) -> str:
        return f"{self._prefix}+{partition}"

    def _journal(self, partition: int) -> Path:
        return self.folder / (self._stem(partition) + _JOURNAL)

    def _sync_folder(self) -> None:
        with suppress(OSError):  # some network file systems cannot
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            path = error.filename or self.folder
            raise InputError(f"--state: cannot use {path}: {error.strerror}.") from None


def _entries(horizons: Iterable[tuple[int, int]]) -> bytes:
    return b"".join(b"[%d %d]\n" % entry for entry in horizons)  # a torn one lacks its ]
