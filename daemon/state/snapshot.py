"""The snapshot file: an uncompressed zip of JSON and NumPy arrays, each with its CRC-32.

`unzip -p FILE header.json` shows what one is. Reading it runs no code.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from numpy.lib import format as npy
from numpy.typing import NDArray

from gafcast import InputError

FORMAT_VERSION = 2

_HEADER, _FACTS = "header.json", "facts.json"
_LONGEST_DTYPE = 1 << 20  # bytes that describe one array; NumPy's own limit is 10,000


class Source(msgspec.Struct, frozen=True):
    """What a snapshot's offsets and windows mean. State from another source is of no use."""

    cluster: str
    topic: str
    topic_id: str | None
    group: str
    window: int
    step: str


class Header(msgspec.Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    source: Source
    partition: int
    offset: int  # of the next record to read
    series: int
    written: float  # seconds since the epoch
    model: str  # `online`, or the hash of the model's file
    settings: dict[str, Any]  # those that change results, but leave the state usable
    confirmed: bool = True  # that the samples keep the step; until then, another may be given


class Snapshot(NamedTuple):
    header: Header
    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


class DamagedError(Exception):
    """The file is torn or corrupt."""


def write_snapshot(file: IO[bytes], snapshot: Snapshot) -> None:
    """Arrays are streamed in pieces, so a snapshot needs no second copy of the state."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, msgspec.json.encode(snapshot.header))
        contents = {"facts": snapshot.facts, "arrays": list(snapshot.arrays)}
        archive.writestr(_FACTS, msgspec.json.encode(contents))
        for name, array in snapshot.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def read_header(path: Path) -> Header:
    with _opened(path) as archive:
        return _header(archive, path)


def read_snapshot(source: Path | bytes) -> Snapshot:
    with _opened(source) as archive:
        header = _header(archive, source if isinstance(source, Path) else "The state")
        # The zip's own list of members has no checksum, so the names come from here.
        contents = msgspec.json.decode(archive.read(_FACTS))
        arrays = {}
        for name in contents["arrays"]:
            with archive.open(f"{name}.npy") as member:
                arrays[name] = npy.read_array(member, False, max_header_size=_LONGEST_DTYPE)
                if member.read(1):  # the checksum is compared only at a member's end
                    raise ValueError(f"{name} is longer than it says")
        return Snapshot(header, contents["facts"], arrays)


def _header(archive: zipfile.ZipFile, path: Path | str) -> Header:
    fields = msgspec.json.decode(archive.read(_HEADER))
    if fields["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {fields['version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade gafcast, or give another --state."
        )
    return msgspec.convert(fields, Header)


@contextmanager
def _opened(source: Path | bytes) -> Iterator[zipfile.ZipFile]:
    """A file that cannot be opened raises OSError: it may be sound, and must not be set aside."""
    with source.open("rb") if isinstance(source, Path) else BytesIO(source) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except (InputError, MemoryError):
            raise
        except Exception as error:  # on a changed byte, zipfile and NumPy raise almost anything
            raise DamagedError(str(error)[:200] or type(error).__name__) from None
