"""Tables whose columns already have types: Parquet files, and polars and pandas data frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import categories
from gafcast.daemon.inputs.traces.panics import without_printed_panic
from gafcast.daemon.inputs.traces.table import Rows, Table, column_names, flattened
from gafcast.daemon.process.prefetch import prefetched

PART_CELLS = 3 << 20  # about 50 MB, and more than a usual row group
_PROBED_ROWS = 50_000  # show which columns of text repeat, in fleets of up to half as many series


def parquet_table(content: Path | bytes) -> Table:
    def parts() -> Iterator[Rows]:
        read_part = partial(next, _parquet_parts(content), None)
        try:
            yield from prefetched(iter(partial(without_printed_panic, read_part), None))
        except pl.exceptions.PanicException:  # its text is about polars, and not about the file
            raise InputError("is a damaged Parquet file; copy or export it again") from None
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"is a damaged Parquet file: {cause!r:.200}") from None

    return Table(parts, unit="row")


def _parquet_parts(content: Path | bytes) -> Iterator[Rows]:
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    names = scan.collect_schema().names()
    # Folders such as station=0042/ hold a column of a partitioned data set.
    folders = content.parent.parts if isinstance(content, Path) else ()
    stated = (folder.partition("=") for folder in folders)
    extra = {key: pl.lit(unquote(text)) for key, _, text in stated if text and key not in names}
    # Parquet numbers the texts that repeat. Read as categories, they need no numbering again.
    height = scan.select(pl.len()).collect().item()
    texts = scan.select(pl.col(pl.String))
    top = texts.head(_PROBED_ROWS).collect() if height > _PROBED_ROWS else pl.DataFrame()
    repeating = [names.index(cells.name) for cells in top if cells.n_unique() * 2 < len(cells)]
    size = max(PART_CELLS // max(len(names), 1), 1)
    for start in range(0, max(height, 1), size):
        numbered = (pl.nth(place).cast(categories()) for place in repeating)
        part = scan.slice(start, size).with_columns(*numbered, **extra).collect()
        yield Rows.whole(flattened(part), start + 1)


def frame_table(frame: Any) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    cells = flattened(frame if isinstance(frame, pl.DataFrame) else _from_pandas(frame))
    size = max(PART_CELLS // max(cells.width, 1), 1)
    starts = range(0, max(cells.height, 1), size)
    return Table(lambda: (Rows.whole(cells.slice(at, size), at + 1) for at in starts), unit="row")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """By way of numpy, since polars' own conversion needs pyarrow."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        repeated = all(name in frame.columns for name in frame.index.names)
        frame = frame.reset_index(drop=repeated, allow_duplicates=True)
    columns = (_from_pandas_column(column) for _, column in frame.items())
    return pl.DataFrame(dict(zip(column_names(frame.columns), columns, strict=True)))


def _from_pandas_column(column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        times = pl.Series(column.to_numpy("datetime64[ms]"))
        return times.dt.replace_time_zone("UTC") if column.dt.tz else times
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy("float64", na_value=float("nan")), nan_to_null=True)
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy())
    try:
        places, cells = column.factorize()
    except TypeError:  # lists or dictionaries
        places, cells = column.astype(str).factorize()
    return pl.Series([None, *map(str, cells)], dtype=categories()).gather(places + 1)
