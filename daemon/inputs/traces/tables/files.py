"""Turns what the user named into files to read, each with the name of its station."""

import gzip
import os
import shutil
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, NamedTuple, TypeAlias, cast

from gafcast import InputError
from gafcast.daemon.process.terminal import printable

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"}
_SUFFIXES |= {".xlsx", ".xlsm", ".xls", ".ods", ".xml", ".lp", ".avro", ".pb", ".binpb", ".zip"}
# Hidden files, Excel's lock files and Spark's markers.
_IGNORED = (".", "~$", "_SUCCESS", "_temporary", "__MACOSX")
_IN_WORKBOOKS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_STREAMED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the other methods unpack without limit

Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]


class TraceFile(NamedTuple):
    path: Path
    station: str  # for a table that names none
    open_packed: Opener
    in_folder: bool = False  # found, not named: it may be no trace at all

    @property
    def label(self) -> str:
        return "standard input" if str(self.path) == "-" else printable(str(self.path))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content from its start, with any gzip undone."""
        with self.open_packed() as stream:
            packed = stream.read(2) == GZIP
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")) if packed else stream

    def members(self) -> Iterator["TraceFile"]:
        """The files of a zip archive, as those of a folder. Any other file is its own member."""
        with self.open_packed() as stream:
            if stream.read(4) == ZIP and zipfile.is_zipfile(stream):
                archive = zipfile.ZipFile(stream)
                if _IN_WORKBOOKS.isdisjoint(archive.namelist()):
                    yield from self._members_of(archive)
                    return
        yield self

    def _members_of(self, archive: zipfile.ZipFile) -> Iterator["TraceFile"]:
        entries = [entry for entry in archive.infolist() if _may_be_trace(PurePath(entry.filename))]
        if not entries:
            raise InputError(f"no file in this archive ends in {' '.join(sorted(_SUFFIXES))}")
        if any(entry.flag_bits & 1 or entry.compress_type not in _STREAMED for entry in entries):
            raise InputError("is encrypted, or packed by a method other than deflate; unpack it")
        entries.sort(key=lambda entry: entry.filename)
        paths = (Path(f"{self.path}/{entry.filename}") for entry in entries)
        files = [
            TraceFile(path, _unpacked(path).stem, partial(archive.open, entry), in_folder=True)
            for path, entry in zip(paths, entries, strict=True)
        ]
        return iter(_named_apart(files))


def find_files(paths: Sequence[str | os.PathLike[str]], stack: ExitStack) -> list[TraceFile]:
    """In the order given, a folder's files by name. Copies of pipes last as long as `stack`."""
    if not paths:
        raise InputError("name a trace: a file, a folder, or - for standard input")
    found: dict[str, TraceFile] = {}
    for path in map(Path, paths):
        try:
            for file in _files_at(path, stack):
                found.setdefault(os.path.realpath(file.path), file)
        except OSError as error:
            raise InputError(f"{printable(str(path))}: {error.strerror}") from None
    return _named_apart(list(found.values()))


def _files_at(path: Path, stack: ExitStack) -> Iterator[TraceFile]:
    if str(path) == "-":
        yield TraceFile(path, "stdin", _copied(sys.stdin.buffer, stack))
    elif path.is_dir():
        found = [each for each in sorted(path.rglob("*")) if _may_be_trace(each.relative_to(path))]
        if not (found := [each for each in found if each.is_file()]):
            kinds = " ".join(sorted(_SUFFIXES))
            raise InputError(f"{printable(str(path))}: no file in this folder ends in {kinds}")
        for each in found:
            yield TraceFile(each, _unpacked(each).stem, _opener(each), in_folder=True)
    elif path.is_file():
        yield TraceFile(path, _unpacked(path).stem, _opener(path))
    else:
        with path.open("rb") as pipe:
            yield TraceFile(path, path.stem, _copied(pipe, stack))


def _may_be_trace(path: PurePath) -> bool:
    hidden = any(part.startswith(_IGNORED) for part in path.parts)
    return bool(path.name) and not hidden and _unpacked(path).suffix.lower() in _SUFFIXES


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _copied(pipe: IO[bytes], stack: ExitStack) -> Opener:
    """A pipe can be read only once. The copy has no name, so even a kill leaves nothing behind."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)

    @contextmanager
    def rewound() -> Iterator[IO[bytes]]:
        place = copy.tell()  # readers may nest
        copy.seek(0)
        try:
            yield copy
        finally:
            if not copy.closed:
                copy.seek(place)

    return rewound


def _unpacked(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _named_apart(files: list[TraceFile]) -> list[TraceFile]:
    """Files of one name in different folders are different stations: `north/cell`, `south/cell`."""
    folders = defaultdict(set)
    for file in files:
        folders[file.station].add(file.path.parent.resolve())
    shared = {station: os.path.commonpath(list(found)) for station, found in folders.items()}

    def station(file: TraceFile) -> str:
        folder = file.path.parent.resolve().relative_to(shared[file.station])
        return os.fsencode((folder / file.station).as_posix()).decode(errors="replace")

    return [file._replace(station=station(file)) for file in files]
