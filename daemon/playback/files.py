"""A replay's forecast files. Each is written as it comes, so memory stays flat."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from gafcast.daemon.playback.actuals import as_text

# Names that a spreadsheet would run as a formula, or turn into another number, a date or a truth.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_KEPT_AS_TEXT = (
    rf"(?i)^[\s=+\-@']|^(true|false|{_MONTH}[ ./-]?\d+|\d+[ ./-]?{_MONTH}[\d ./-]*"
    r"|[$€£(]?[\d.,][\d.,:/ e+%)-]*)$"
)
_PLAIN_INTEGER = r"^[1-9]\d{0,10}$"  # shown as it was written


def write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    first = next(frames)
    source = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
    # Categories are written faster than text, and as the same bytes, but for this entry.
    as_text(first.clear()).write_parquet(empty := BytesIO())
    schema = {"ARROW:schema": pl.read_parquet_metadata(BytesIO(empty.getvalue()))["ARROW:schema"]}
    # Forecasts are noise, so zstd gains little.
    source.sink_parquet(path, compression="lz4", metadata=schema)


def write_csv(path: Path, ascii_only: bool, frames: Iterator[pl.DataFrame]) -> None:
    """Excel needs a byte order mark to read UTF-8, and other readers trip over a needless one."""
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            _for_spreadsheets(as_text(frame)).write_csv(
                file,
                include_header=number == 0,
                include_bom=number == 0 and not ascii_only,
                datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
            )


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    def kept_as_text(name: pl.Expr) -> pl.Expr:
        risky = name.str.contains(_NOT_KEPT_AS_TEXT) & ~name.str.contains(_PLAIN_INTEGER)
        return pl.when(risky).then("'" + name).otherwise(name)

    return frame.with_columns(
        **{name: kept_as_text(pl.col(name)) for name in ("station", "kpi")},
        **{name: _as_json(name) for name, kind in frame.schema.items() if kind.is_nested()},
    )


def _as_json(name: str) -> pl.Expr:
    encoded = pl.struct(v=name).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(pl.col(name).is_not_null()).then(encoded)
