"""Data that is already in memory: data frames and series of polars and pandas, and records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from io import IOBase
from typing import Any

import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import categories
from gafcast.daemon.inputs.traces.tables.table import (
    Rows,
    Table,
    column_names,
    flattened,
    rows_in_a_part,
)

_NO_TABLES = (pl.Series, IOBase, bytes)  # though they can be iterated over


def paths_or_frame(source: Any) -> list[str | os.PathLike[str]] | pl.DataFrame:
    if isinstance(source, str | os.PathLike):
        return [source]
    try:
        found = _as_frame(source)
        if found is None and isinstance(source, Iterable) and not isinstance(source, _NO_TABLES):
            found = _gathered(list(source))
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        raise InputError(f"cannot make a table of it: {str(error).splitlines()[0]}") from None
    if found is None:
        raise InputError(
            f"cannot read this {type(source).__name__}; give paths, data frames, a pandas series "
            "indexed by time, or dictionaries with a time and a value"
        )
    return found


def _gathered(items: list[Any]) -> Any:
    if all(isinstance(item, str | os.PathLike) for item in items):
        return items
    if all(isinstance(item, Mapping) for item in items):
        names = dict.fromkeys(name for item in items for name in item)
        return _as_frame({name: [item.get(name) for item in items] for name in names})
    frames = [
        frame.cast({pl.Categorical: pl.String})
        for frame in map(_as_frame, items)
        if frame is not None
    ]
    return pl.concat(frames, how="diagonal_relaxed") if len(frames) == len(items) else None


def is_pandas(data: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(data).__mro__)


def frame_table(frame: pl.DataFrame) -> Table:
    def parts() -> Iterator[Rows]:
        cells = flattened(frame)
        size = rows_in_a_part(cells.width)
        for start in range(0, max(cells.height, 1), size):
            yield Rows.whole(cells.slice(start, size), start + 1)

    return Table("a data frame", parts, unit="row")


def _as_frame(data: Any) -> pl.DataFrame | None:
    """None for what is not one table."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if isinstance(data, Mapping):
        return pl.DataFrame({str(name): cells for name, cells in data.items()}, strict=False)
    if is_pandas(data) and hasattr(data, "reset_index"):
        if data.ndim == 1:
            data = data.to_frame("value" if data.name is None else data.name)
        return _from_pandas(data)
    return None


def _from_pandas(frame: Any) -> pl.DataFrame:
    """By way of numpy, since polars' own conversion fails on a column of mixed types."""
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
