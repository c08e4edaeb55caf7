"""The JSON API. Lists are merged across workers, and a station or incident is sought among them."""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import polars as pl

from gafcast.analyzer.detect.notices import Kind, Severity
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web import fleet
from gafcast.daemon.web.field import field_of
from gafcast.daemon.web.incidents import priority
from gafcast.daemon.web.page.local_api import Answer, LocalApi
from gafcast.daemon.web.page.peers import Replies

MOST_ROWS = 1000  # in one answer; past that, search

Ask: TypeAlias = Callable[[], Replies]  # puts the same question to the peers


class Query(msgspec.Struct):
    local: bool = False  # do not ask the other workers


class ListQuery(Query):
    q: Annotated[str, msgspec.Meta(max_length=200)] = ""
    limit: Annotated[int, msgspec.Meta(ge=1, le=MOST_ROWS)] = 50


class FleetQuery(ListQuery):
    sort: str = "worst"

    def __post_init__(self) -> None:
        if self.sort not in fleet.ORDERS:
            raise ValueError(f"sort is one of {', '.join(fleet.ORDERS)}")


class EventsQuery(ListQuery):
    state: Literal["open", "closed"] | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    station: str | None = None


class SeriesQuery(Query, kw_only=True):
    station: str
    kpi: str | None = None


class EventQuery(Query, kw_only=True):
    id: str


class Api:
    """An answer with an `error` is a 404."""

    def __init__(self, local: LocalApi) -> None:
        self._local = local

    def status(self, query: Query, ask: Ask) -> Answer:
        own, replies = self._local.status(), ask()
        answers = own, *replies.answers.values()
        counts = "series", "ready", "scored", "evidence_lost"
        whole = own | {name: sum(answer[name] for answer in answers) for name in counts}
        if shares := [(a, a["scored"] / whole["scored"]) for a in answers if a["scored"]]:
            whole["error_ratio"] = prod(a["error_ratio"] ** share for a, share in shares)
            whole["coverage"] = sum(a["coverage"] * share for a, share in shares)
        return whole | {
            "models": sorted({model for answer in answers for model in answer["models"]}),
            "newest": max((a["newest"] for a in answers if a["newest"] is not None), default=None),
            "open": sum((Counter(answer["open"]) for answer in answers), Counter()),
            "evidence_fault": next(filter(None, (a["evidence_fault"] for a in answers)), None),
            "workers": len(answers),
            "unreachable": replies.unreachable,
        }

    def fleet(self, query: FleetQuery, ask: Ask) -> Answer:
        own = self._local.fleet(query.q.lower().split(), query.sort, query.limit)
        answer = _joined(own, ask())
        if len(rows := answer["rows"]) > len(own["rows"]):
            columns = "station", "kpi", *fleet.ORDERS[query.sort]
            keys = pl.DataFrame({name: [row[name] for row in rows] for name in columns})
            first = fleet.first(keys.with_row_index(), query.sort, query.limit)
            answer["rows"] = [rows[place] for place in first["index"]]
        return answer

    def events(self, query: EventsQuery, ask: Ask) -> Answer:
        filters = {name: value for name, value in msgspec.structs.asdict(query).items() if value}
        own = self._local.events(query.q.lower().split(), filters, query.limit)
        answer = _joined(own, ask())
        # Workers that share a state folder have recalled the same closed incidents.
        events = {event.id: event for event in msgspec.convert(answer["rows"], list[Event])}
        return answer | {
            "total": answer["total"] - len(answer["rows"]) + len(events),
            "rows": sorted(events.values(), key=priority, reverse=True)[: query.limit],
        }

    def event(self, query: EventQuery, ask: Ask) -> Answer:
        return self._local.event(query.id) or _elsewhere(query, ask())

    def event_field(self, query: EventQuery, ask: Ask) -> Answer:
        found = self._local.event(query.id)
        return _field(found) if found else _elsewhere(query, ask())

    def series(self, query: SeriesQuery, ask: Ask) -> Answer:
        if found := self._local.series(query.station, query.kpi):
            return found | {"timeline": found["timeline"].columns()}
        return _elsewhere(query, ask())

    def correlation(self, query: SeriesQuery, ask: Ask) -> Answer:
        found = self._local.correlation(query.station, query.kpi)
        return found or _elsewhere(query, ask())

    def series_field(self, query: SeriesQuery, ask: Ask) -> Answer:
        found = self._local.series(query.station, query.kpi)
        return _field(found) if found else _elsewhere(query, ask())


def _field(found: Answer) -> Answer:
    """Of the explanation in a series' or an event's answer."""
    explanation = found["explanation"] or {}
    cells = field_of(explanation["window"]) if explanation else None
    return {"time": explanation.get("time"), "field": None if cells is None else cells.round(2)}


def _elsewhere(query: Query, replies: Replies) -> Answer:
    for url, answer in replies.answers.items():
        return answer | {"worker": url}
    if isinstance(query, EventQuery):
        error = "Nothing is kept of this incident. Evidence lasts seven days."
    else:
        error = "No such series has been seen."
    return {"error": error, "unreachable": replies.unreachable}


def _joined(own: Answer, replies: Replies) -> dict[str, Any]:
    answers = own, *replies.answers.values()
    return {
        "total": sum(answer["total"] for answer in answers),
        "rows": [row for answer in answers for row in answer["rows"]],
        "unreachable": replies.unreachable,
    }
