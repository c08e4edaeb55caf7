"""What each endpoint may be asked, and plain words for what it may not."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import inspect

from gafcast import InputError
from gafcast.analyzer.detect.notices import Kind, Severity
from gafcast.daemon.web import fleet

MOST_ROWS = 1000  # in one answer
DEEPEST_ROW = 25_000  # of a list, since every worker must give all its rows down to there

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class Query(msgspec.Struct):
    local: bool = False  # do not ask the other workers


class ListQuery(Query):
    q: Annotated[str, msgspec.Meta(max_length=200)] = ""
    offset: Annotated[int, msgspec.Meta(ge=0, le=DEEPEST_ROW - 1)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=MOST_ROWS)] = 50
    merging: bool = False  # from another worker, which needs the rows before `offset` too

    @property
    def stop(self) -> int:
        return self.offset + self.limit


class FleetQuery(ListQuery):
    sort: fleet.Order = "worst"
    state: fleet.State | None = None


class _HistoryQuery(ListQuery):
    state: Literal["open", "closed"] | None = None
    kind: Kind | None = None
    severity: Severity | None = None


class EventsQuery(_HistoryQuery):
    station: str | None = None
    kpi: str | None = None


class ProblemsQuery(_HistoryQuery):
    incident: str | None = None


class SeriesQuery(Query, kw_only=True):
    station: str
    kpi: str | None = None


class EventQuery(Query, kw_only=True):
    id: str


class ProblemQuery(Query, kw_only=True):
    id: str
    offset: _Count = 0
    limit: _Count | None = None


Q = TypeVar("Q", bound=Query)


def parse(given: Mapping[str, str], kind: type[Q]) -> Q:
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in given:
            raise InputError(f"The address needs a {field.name}.")
        try:
            if field.name in given:
                msgspec.convert(given[field.name], field.type, strict=False)
        except msgspec.ValidationError:
            allowed = _allowed(inspect.type_info(field.type))
            raise InputError(f"In the address, {field.name} must be {allowed}.") from None
    return msgspec.convert(given, kind, strict=False)


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=(first, *_)):
            return _allowed(first)
        case inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case inspect.IntType(ge=least, le=most):
            return f"a whole number from {least:,} to {most:,}"
        case inspect.StrType(max_length=longest):
            return f"at most {longest} characters"
    return "true or false"
