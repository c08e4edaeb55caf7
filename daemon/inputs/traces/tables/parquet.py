"""Parquet files. pyarrow reads them, because polars aborts the process on some damaged ones."""

import io
import os
from collections.abc import Iterator
from types import SimpleNamespace
from urllib.parse import unquote

# pyarrow's own allocator sets a gigabyte aside, which a limit on the process may not allow.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import categories
from gafcast.daemon.inputs.traces.tables.files import TraceFile
from gafcast.daemon.inputs.traces.tables.table import Rows, Table, flattened, rows_in_a_part
from gafcast.daemon.inputs.traces.tables.text import whole_content
from gafcast.daemon.process.prefetch import prefetched

_TEXTS = pa.string(), pa.large_string()
_POLARS_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException


def parquet_table(file: TraceFile) -> Table:
    def parts() -> Iterator[Rows]:
        try:
            yield from prefetched(_parts(file))
        except (pa.ArrowException, *_POLARS_ERRORS, OSError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"is a damaged Parquet file: {cause!r:.200}") from None

    return Table("Parquet", parts, unit="row")


def _parts(file: TraceFile) -> Iterator[Rows]:
    with file.open() as stream:
        on_disk = isinstance(stream, io.BufferedReader)
    content = pa.OSFile(bytes(file.path)) if on_disk else pa.BufferReader(whole_content(file))
    with content:
        schema = parquet.read_schema(content)
        # Parquet numbers the texts that repeat. Read as categories, they need no numbering again.
        texts = [field.name for field in schema if field.type in _TEXTS]
        reader = parquet.ParquetFile(content, read_dictionary=texts, pre_buffer=False)
        # Folders such as station=0042/ hold a column of a partitioned data set.
        stated = (folder.partition("=") for folder in file.path.absolute().parent.parts)
        extra = {
            k: pl.lit(unquote(text)) for k, _, text in stated if text and k not in schema.names
        }
        row = 1
        for batches in _batches(reader, rows_in_a_part(len(schema))):
            kind = categories()
            cells = pl.concat(_frame(batch, kind) for batch in batches).rechunk()
            yield Rows.whole(flattened(cells.with_columns(**extra)), row)
            row += cells.height
        if row == 1:
            yield Rows.whole(pl.DataFrame(schema=schema.names))


def _batches(reader: parquet.ParquetFile, rows: int) -> Iterator[list[pa.RecordBatch]]:
    """Of about so many rows. pyarrow ends a batch with each row group, and some are small."""
    held, count = [], 0
    for batch in reader.iter_batches(rows // 2 + 1, use_threads=False):
        held.append(batch)
        if (count := count + len(batch)) > rows * 2 // 3:
            yield held
            held, count = [], 0
    if held:
        yield held


def _frame(batch: pa.RecordBatch, kind: pl.Categorical) -> pl.DataFrame:
    batch.validate(full=True)  # polars trusts what it is handed
    columns = []
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_dictionary(cells.type) and cells.type.value_type in _TEXTS:
            texts = _series(name, cells.dictionary).cast(kind)
            columns.append(texts.gather(_series(name, cells.indices)))
        elif pa.types.is_decimal256(cells.type):  # which polars lacks
            columns.append(_series(name, cells.cast(pa.string())))
        else:
            columns.append(_series(name, cells))
    return pl.DataFrame(columns)


def _series(name: str, cells: pa.Array) -> pl.Series:
    """By Arrow's own interface. Given a pyarrow array, polars imports pyarrow's slowest module."""
    return pl.Series(SimpleNamespace(__arrow_c_array__=cells.__arrow_c_array__)).alias(name)
