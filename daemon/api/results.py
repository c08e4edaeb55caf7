"""Events and problems as data frames, in the library that the caller uses."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, TypeAlias, get_args

import msgspec
import polars as pl

from gafcast import InputError
from gafcast.analyzer.problems.records import Problem, ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples

Library: TypeAlias = Literal["polars", "pandas"]
Frame: TypeAlias = Any  # of either; pandas need not be installed

_TYPES: dict[type, pl.DataType] = {
    msgspec.inspect.DateTimeType: pl.Datetime("ms", "UTC"),
    msgspec.inspect.FloatType: pl.Float64(),
    msgspec.inspect.IntType: pl.Int64(),
    msgspec.inspect.ListType: pl.List(pl.String),
}


class Collected(Observer):
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._problems: list[Problem] = []

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._events += output.events

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        self._problems += [update.problem for update in updates]
        self._events += events

    def take(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events and the problems since the last call."""
        frames = _frame(Event, self._events), _frame(Problem, self._problems)
        self._events, self._problems = [], []
        return frames


def check_library(library: str | None) -> None:
    if library is not None and library not in get_args(Library):
        raise InputError("frames: expected 'polars' or 'pandas'")


def in_library(frame: pl.DataFrame, library: Library) -> Frame:
    return frame.to_pandas() if library == "pandas" else frame


def _frame(kind: type[msgspec.Struct], records: Sequence[Any]) -> pl.DataFrame:
    """`details` become columns of their own, and labels and scopes a struct each."""
    schema = _schema(kind)
    if not records:
        return _empty(kind).clone()
    frame = pl.DataFrame([msgspec.structs.asdict(record) for record in records], schema)
    for name in kind.__struct_fields__:
        if name not in schema and any(maps := [getattr(record, name) for record in records]):
            columns = pl.DataFrame(maps, infer_schema_length=None)
            frame = frame.hstack(columns if name == "details" else [columns.to_struct(name)])
    return frame


@cache
def _empty(kind: type[msgspec.Struct]) -> pl.DataFrame:
    return pl.DataFrame(schema=_schema(kind))


@cache
def _schema(kind: type[msgspec.Struct]) -> dict[str, pl.DataType]:
    """Of the fields that every record has alike, which a dictionary is not."""
    described: Any = msgspec.inspect.type_info(kind)
    types = {
        field.name: getattr(field.type, "types", [field.type])[0] for field in described.fields
    }
    return {
        name: _TYPES.get(type(found), pl.String())
        for name, found in types.items()
        if not isinstance(found, msgspec.inspect.DictType)
    }
