"""Samples kept on disk, a file to a column. A thread writes them while the next are read."""

import os
import tempfile
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples

_TYPES: list[np.dtype[Any]] = [np.dtype(kind) for kind in (np.int32, np.int64, np.float64)]


class Spill:
    def __init__(self) -> None:
        self._files: list[IO[bytes]] = []
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def append(self, parts: list[Samples]) -> None:
        self._finish_writing()
        self._writing = self._thread.submit(self._write, parts)

    def read(self, rows: range) -> Samples:
        def column(file: IO[bytes], kind: np.dtype[Any]) -> NDArray[Any]:
            raw = os.pread(file.fileno(), len(rows) * kind.itemsize, rows.start * kind.itemsize)
            return np.frombuffer(raw, kind)

        self._finish_writing()
        return Samples(*map(column, self._files, _TYPES))

    def _finish_writing(self) -> None:
        try:
            if self._writing:
                self._writing.result()
        except OSError as error:
            raise InputError(
                f"cannot sort the trace in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR "
                f"to a folder with room for {sum(kind.itemsize for kind in _TYPES)} bytes a sample"
            ) from None

    def _write(self, parts: list[Samples]) -> None:
        while len(self._files) < len(_TYPES):
            # The file has no name, so nothing is left behind even if the process is killed.
            self._files.append(tempfile.TemporaryFile(prefix="gafcast-"))  # noqa: SIM115
            weakref.finalize(self, self._files[-1].close)
        for part in parts:
            for file, column, kind in zip(self._files, part, _TYPES, strict=True):
                file.write(np.ascontiguousarray(column, kind).data)
                file.flush()
