"""A replay's forecast and event files. Each is written as it comes, so memory stays flat."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Full, Queue
from typing import BinaryIO, TypeAlias

import msgspec
import polars as pl
from polars.io.plugins import register_io_source

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.observer import Observer, Shard

Write: TypeAlias = Callable[[pl.DataFrame], None]

# Names that a spreadsheet would run as a formula, or turn into another number, a date or a truth.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_KEPT_AS_TEXT = (
    rf"(?i)^[\s=+\-@']|^(true|false|{_MONTH}[ ./-]?\d+|\d+[ ./-]?{_MONTH}[\d ./-]*"
    r"|[$€£(]?[\d.,][\d.,:/ e+%)-]*)$"
)
_PLAIN_INTEGER = r"^[1-9]\d{0,10}$"  # shown as it was written


class EventFile(Observer):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._encoder = file, msgspec.json.Encoder()

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._file.write(self._encoder.encode_lines(output.events))


@contextmanager
def parquet_writer(path: Path) -> Iterator[Write]:
    """polars streams a file only from a source that it pulls, so it pulls from a thread."""
    frames: Queue[pl.DataFrame | None] = Queue(maxsize=2)

    def pull(frame: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
        while frame is not None:
            yield frame
            frame = frames.get()

    def drain() -> None:
        if (first := frames.get()) is not None:
            source = register_io_source(lambda *_: pull(first), schema=first.schema)
            source.sink_parquet(path, compression="lz4")  # forecasts are noise; zstd gains little

    def put(frame: pl.DataFrame | None) -> None:
        while not draining.done():
            with suppress(Full):
                return frames.put(frame, timeout=0.1)
        return draining.result()  # it failed: raise its error here

    with ThreadPoolExecutor(1) as pool:
        draining = pool.submit(drain)
        try:
            yield put
        finally:
            put(None)
        draining.result()


@contextmanager
def csv_writer(path: Path, ascii_only: bool) -> Iterator[Write]:
    """Excel needs a byte order mark to read UTF-8, and other readers trip over a needless one."""
    with path.open("wb") as file:

        def write(frame: pl.DataFrame) -> None:
            first = file.tell() == 0
            _for_spreadsheets(frame).write_csv(
                file,
                include_header=first,
                include_bom=first and not ascii_only,
                datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
            )

        yield write


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    def as_text(name: pl.Expr) -> pl.Expr:
        risky = name.str.contains(_NOT_KEPT_AS_TEXT) & ~name.str.contains(_PLAIN_INTEGER)
        return pl.when(risky).then("'" + name).otherwise(name)

    return frame.with_columns(
        **{name: as_text(pl.col(name)) for name in ("station", "kpi")},
        **{name: _as_json(name) for name, kind in frame.schema.items() if kind.is_nested()},
    )


def _as_json(name: str) -> pl.Expr:
    encoded = pl.struct(v=name).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(pl.col(name).is_not_null()).then(encoded)
