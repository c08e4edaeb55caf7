"""Reads what is pushed into a `Stream`: messages as `run` reads them, tables as `replay` does."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import date
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.inputs.parse.times import LATEST
from gafcast.daemon.inputs.traces.planning.columns import Columns
from gafcast.daemon.inputs.traces.planning.planner import Planner
from gafcast.daemon.inputs.traces.reading.collector import Collector, Tally
from gafcast.daemon.inputs.traces.reading.reader import read_parts
from gafcast.daemon.inputs.traces.reading.series import SeriesNumbers
from gafcast.daemon.inputs.traces.sorter import joined
from gafcast.daemon.inputs.traces.tables.frames import is_pandas
from gafcast.daemon.settings.traces import TraceSettings

_Bytes = bytes | bytearray | memoryview


class Pushed(NamedTuple):
    keys: list[SeriesKey]
    samples: Samples  # `series` indexes `keys`
    counters: set[SeriesKey]  # cumulative, as their messages state
    rejected: Counter[str]
    examples: dict[str, str]  # of the reasons


class _Record(NamedTuple):
    value: bytes | None
    key: bytes | None
    timestamp: int
    offset: int = 0


class PushReader:
    def __init__(self, settings: TraceSettings) -> None:
        self._settings, self._decoder = settings, Decoder(settings)
        # A few rows cannot show which column is the station, so the first table's plan stands.
        self._columns: dict[tuple[str, ...], Columns] = {}

    def read(self, data: Any) -> Pushed:
        if _is_a_row(data):
            data = data.to_frame().T.reset_index(drop=True).infer_objects()
        if isinstance(data, pl.DataFrame | pl.LazyFrame) or is_pandas(data) or _has_columns(data):
            return self._read_table(data)
        if isinstance(data, Mapping) and all(isinstance(key, tuple) for key in data):
            data = chain.from_iterable(data.values())  # kafka-python's `poll`, by partition
        elif isinstance(data, Mapping | str | _Bytes) or hasattr(data, "value"):
            data = [data]
        if not isinstance(data, Iterable):
            raise InputError(
                f"cannot push this {type(data).__name__}; give messages or a data frame"
            )
        now = time.time_ns() // 10**6
        decoded = self._decoder.decode([_as_record(message, now) for message in data], LATEST)
        self._decoder.report_unmatched()
        series = SeriesNumbers(columns_are_stations=False)
        samples = Samples(series.of_groups(decoded.groups), decoded.time, decoded.value)
        rejected = Counter(reject.reason for reject in decoded.rejects)
        examples = {reject.reason: reject.detail for reject in decoded.rejects}
        return Pushed(list(series.keys), samples, series.counters, rejected, examples)

    def _read_table(self, data: Any) -> Pushed:
        collector, tally = Collector(self._settings), Tally()
        planner = Planner(data, self._settings, ExitStack())
        planner.columns = self._columns
        for (table,) in planner.tables.by_file():
            read_parts(table, table.station, planner, collector, tally)
        collector.settle()
        samples, rejected = joined(collector.samples.blocks()), tally.bad + collector.rejected
        examples = {reason: f"row {example}" for reason, example in tally.examples.items()}
        return Pushed(list(collector.series.keys), samples, set(), rejected, examples)


def _is_a_row(data: Any) -> bool:
    """As pandas' `iterrows` gives one: a series of mixed types, with its fields' names as index."""
    is_series = is_pandas(data) and data.ndim == 1 and hasattr(data, "index")
    return is_series and data.dtype == object and all(str(key)[:1].isalpha() for key in data.index)


def _has_columns(data: Any) -> bool:
    columns = data.values() if isinstance(data, Mapping) else ()
    return (
        len(columns) > 1
        and isinstance(next(iter(data)), str)
        and all(isinstance(each, list | np.ndarray) for each in columns)
    )


def _as_record(message: Any, now: int) -> _Record:
    """A consumer's record has attributes in kafka-python, and methods in confluent-kafka."""
    if not hasattr(message, "value"):
        return _Record(_as_bytes(message), None, now)
    parts = (getattr(message, name, None) for name in _Record._fields[:3])
    value, key, stamp = (part() if callable(part) else part for part in parts)
    stamp = stamp[1] if isinstance(stamp, tuple) else stamp
    return _Record(_as_bytes(value), _as_bytes(key), stamp if isinstance(stamp, int) else now)


def _as_bytes(message: Any) -> bytes | None:
    if message is None or isinstance(message, _Bytes):
        return None if message is None else bytes(message)
    if isinstance(message, str):
        return message.encode(errors="replace")
    try:
        return _ENCODER.encode(message)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return b""  # which is no message, and is counted so


def _as_plain(value: Any) -> Any:
    """The times and numbers of numpy and pandas."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        return value.item()
    return dict(value) if isinstance(value, Mapping) else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_as_plain)
