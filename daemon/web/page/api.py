"""The JSON API. Lists are merged across workers, and any one thing is sought among them."""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import TypeAlias

import msgspec
import polars as pl

from gafcast.analyzer.problems.records import Problem
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.shadow import Verdict
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.web import fleet, shadow
from gafcast.daemon.web.encoding import Answer
from gafcast.daemon.web.field import field_of
from gafcast.daemon.web.incidents import Told, priority
from gafcast.daemon.web.page.local_incidents import LocalIncidents
from gafcast.daemon.web.page.local_series import LocalSeries
from gafcast.daemon.web.page.memory import Memory
from gafcast.daemon.web.page.peers import Replies
from gafcast.daemon.web.page.queries import (
    EventQuery,
    EventsQuery,
    FleetQuery,
    ListQuery,
    ProblemQuery,
    ProblemsQuery,
    Query,
    SeriesQuery,
)

Ask: TypeAlias = Callable[[], Replies]  # puts the same question to the peers

_NO_SERIES = "No such series has been seen."
_NOT_KEPT = "Nothing is kept of this {}. Evidence lasts seven days."


class Api:
    """An answer with an `error` is a 404."""

    def __init__(self, memory: Memory, status: Status) -> None:
        self._series, self._incidents = LocalSeries(memory, status), LocalIncidents(memory)

    def status(self, query: Query, ask: Ask) -> Answer:
        own, replies = self._series.status(), ask()
        answers = own, *replies.answers.values()
        counts = "series", "ready", "overdue", "scored", "lag", "evidence_lost"
        whole = own | {name: sum(answer[name] for answer in answers) for name in counts}
        for name in ("open", "problems", "states"):
            whole[name] = sum((Counter(answer[name]) for answer in answers), Counter())
        for name in ("models", "faults", "partitions"):
            whole[name] = sorted({one for answer in answers for one in answer[name]})
        for name in ("newest", "partition_count", "grouping", "limited", "evidence_fault"):
            whole[name] = max((a[name] for a in answers if a[name] is not None), default=None)
        if shares := [(a, a["scored"] / whole["scored"]) for a in answers if a["scored"]]:
            whole["error_ratio"] = prod(a["error_ratio"] ** share for a, share in shares)
            whole["coverage"] = sum(a["coverage"] * share for a, share in shares)
        if compared := [answer["shadow"] for answer in answers if answer["shadow"]]:
            verdict = sum((msgspec.convert(one["verdict"], Verdict) for one in compared), Verdict())
            whole["shadow"] = shadow.comparison(compared[0]["models"], verdict)
        return whole | {"workers": len(answers), "unreachable": replies.unreachable}

    def fleet(self, query: FleetQuery, ask: Ask) -> Answer:
        replies = ask()
        own = self._series.fleet(query, _start(query, replies))
        if not replies.answers:
            return own | {"unreachable": replies.unreachable}
        answers = own, *replies.answers.values()
        rows = [row for answer in answers for row in answer["rows"]]
        columns = "station", "kpi", "exactness", *fleet.order_keys(query.sort)
        keys = pl.DataFrame({name: [row[name] for row in rows] for name in columns}, strict=False)
        places = fleet.first(keys.with_row_index(), query.sort, query.stop)["index"]
        return {
            "total": sum(answer["total"] for answer in answers),
            "rows": [rows[place] for place in places[query.offset :]],
            "unreachable": replies.unreachable,
        }

    def problems(self, query: ProblemsQuery, ask: Ask) -> Answer:
        replies = ask()
        return _merged(
            self._incidents.problems(query, _start(query, replies)), replies, query, Problem
        )

    def events(self, query: EventsQuery, ask: Ask) -> Answer:
        replies = ask()
        return _merged(self._incidents.events(query, _start(query, replies)), replies, query, Event)

    def problem(self, query: ProblemQuery, ask: Ask) -> Answer:
        return _most_current(self._incidents.problem(query), ask, _NOT_KEPT.format("problem"))

    def event(self, query: EventQuery, ask: Ask) -> Answer:
        return _most_current(self._incidents.event(query.id), ask, _NOT_KEPT.format("incident"))

    def event_field(self, query: EventQuery, ask: Ask) -> Answer:
        found = self._incidents.event(query.id)
        return _field(found) if found else _elsewhere(ask(), _NOT_KEPT.format("incident"))

    def series(self, query: SeriesQuery, ask: Ask) -> Answer:
        return self._series.series(query.station, query.kpi) or _elsewhere(ask(), _NO_SERIES)

    def correlation(self, query: SeriesQuery, ask: Ask) -> Answer:
        return self._series.correlation(query.station, query.kpi) or _elsewhere(ask(), _NO_SERIES)

    def series_field(self, query: SeriesQuery, ask: Ask) -> Answer:
        found = self._series.series(query.station, query.kpi)
        return _field(found) if found else _elsewhere(ask(), _NO_SERIES)


def _start(query: ListQuery, replies: Replies) -> int:
    """Which rows fall within a page of a merged list is known only from all those above it."""
    return 0 if query.merging or replies.answers else query.offset


def _merged(own: Answer, replies: Replies, query: ListQuery, kind: type[Told]) -> Answer:
    """Workers that share a state folder have recalled the same closed ones, which count once."""
    if query.merging:
        return own
    total, rows = own["total"], own["rows"]
    if replies.answers:
        answers = own, *replies.answers.values()
        ranked = [
            (exactness, msgspec.convert(row, kind))
            for answer in answers
            for exactness, row in zip(answer["exactness"], answer["rows"], strict=True)
        ]
        ranked.sort(key=lambda r: (r[1].state != "close", r[1].time))  # open, where it has moved to
        latest = {one.id: (rank, one) for rank, one in ranked}
        ranked = sorted(latest.values(), key=lambda r: (r[0], priority(r[1])), reverse=True)
        total = len(set().union(*(answer["ids"] for answer in answers)))
        rows = [one for _, one in ranked[query.offset : query.stop]]
    return {"total": total, "rows": rows, "unreachable": replies.unreachable}


def _most_current(own: Answer | None, ask: Ask, error: str) -> Answer:
    """A shared folder's file may be behind the worker that follows what it tells of."""
    if own and own["current"]:
        return own
    replies = ask()
    for url, answer in replies.answers.items():
        if answer["current"]:
            return answer | {"worker": url}
    return own or _elsewhere(replies, error)


def _elsewhere(replies: Replies, error: str) -> Answer:
    for url, answer in replies.answers.items():
        return answer | {"worker": url}
    return {"error": error, "unreachable": replies.unreachable}


def _field(found: Answer) -> Answer:
    """Of the explanation in a series' or an event's answer."""
    explanation = found["explanation"] or {}
    cells = field_of(explanation["window"]) if explanation else None
    return {"time": explanation.get("time"), "field": None if cells is None else cells.round(2)}
