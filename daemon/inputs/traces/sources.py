"""Turns what the user named into files to read, each with the name of its station."""

import gzip
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

from gafcast import InputError
from gafcast.daemon.process.terminal import printable

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"}
_SUFFIXES |= {".xlsx", ".xlsm", ".xls", ".ods"}

# Hidden files, Excel's lock files and Spark's markers.
_IGNORED = (".", "~$", "_SUCCESS", "_temporary", "__MACOSX")


class Source(NamedTuple):
    path: Path
    station: str  # for a table that names none
    in_folder: bool = False  # found, not named: it may be no trace at all
    copy: IO[bytes] | None = None  # of a pipe, which can be read only once

    @property
    def label(self) -> str:
        return "standard input" if str(self.path) == "-" else printable(str(self.path))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked. Readers may nest: each leaves a pipe's copy as it found it."""
        with ExitStack() as stack:
            stream = self.copy or stack.enter_context(self.path.open("rb"))
            stack.callback(stream.seek, stream.tell())
            stream.seek(0)
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")) if packed else stream


def find_sources(paths: Sequence[str | os.PathLike[str]], stack: ExitStack) -> list[Source]:
    """In the order given, a folder's files by name. Copies of pipes last as long as `stack`."""
    if not paths:
        raise InputError("name a trace: a file, a folder, or - for standard input")
    found: dict[Path, Source] = {}
    for path in map(Path, paths):
        try:
            for source in _sources_at(path, stack):
                found.setdefault(Path(os.path.realpath(source.path)), source)
        except OSError as error:
            raise InputError(f"{printable(str(path))}: {error.strerror}") from None
    return _named_apart(list(found.values()))


def _sources_at(path: Path, stack: ExitStack) -> Iterator[Source]:
    if str(path) == "-":
        yield Source(path, "stdin", copy=_copied(sys.stdin.buffer, stack))
    elif path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("*"))
            if _unpacked(file).suffix.lower() in _SUFFIXES
            and not any(part.startswith(_IGNORED) for part in file.relative_to(path).parts)
            and file.is_file()
        ]
        if not files:
            kinds = " ".join(sorted(_SUFFIXES))
            raise InputError(f"{printable(str(path))}: no file in this folder ends in {kinds}")
        yield from (Source(file, _unpacked(file).stem, in_folder=True) for file in files)
    elif path.is_file():
        yield Source(path, _unpacked(path).stem)
    else:
        with path.open("rb") as pipe:
            yield Source(path, path.stem, copy=_copied(pipe, stack))


def _copied(pipe: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)
    return copy


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _named_apart(sources: list[Source]) -> list[Source]:
    """Files of one name in different folders are different stations: `north/cell`, `south/cell`."""
    folders = defaultdict(set)
    for source in sources:
        folders[source.station].add(source.path.parent.resolve())
    shared = {station: os.path.commonpath(list(found)) for station, found in folders.items()}

    def station(source: Source) -> str:
        folder = source.path.parent.resolve().relative_to(shared[source.station])
        return os.fsencode((folder / source.station).as_posix()).decode(errors="replace")

    return [source._replace(station=station(source)) for source in sources]
