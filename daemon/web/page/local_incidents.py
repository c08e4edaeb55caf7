"""The API's answers about the incidents and problems that this worker knows of."""

from collections.abc import Iterator, Sequence

import polars as pl

from gafcast.analyzer.problems.records import Problem
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web import evidence
from gafcast.daemon.web.encoding import Answer
from gafcast.daemon.web.incidents import overview, priority
from gafcast.daemon.web.page.memory import Memory
from gafcast.daemon.web.page.queries import (
    EventsQuery,
    ListQuery,
    ProblemQuery,
    ProblemsQuery,
)
from gafcast.daemon.web.search import searched, terms_of


class LocalIncidents:
    """A list's answer has its rows from `start` on, and what merging it with others needs."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def events(self, query: EventsQuery, start: int) -> Answer:
        overviews, table = self._memory.incidents.listed()
        for name in ("kind", "severity", "station", "kpi"):
            if value := getattr(query, name):
                table = table.filter(pl.col(name) == value)
        if query.state:
            table = table.filter(open=query.state == "open")
        table = self._memory.searched(table, query.q, "kpi", "kind", "id")
        return _listed(table, overviews, start, query)

    def problems(self, query: ProblemsQuery, start: int) -> Answer:
        index = self._memory.problems
        records = [] if query.state == "closed" else index.open()
        records += [] if query.state == "open" else index.closed()
        if query.incident:
            records = [r for r in records if any(one.id == query.incident for one in r.incidents)]
        overviews = [
            one
            for one in (record.overview() for record in records)
            if query.severity in (None, one.severity) and query.kind in (None, *one.kinds)
        ]
        columns = {"open": pl.Boolean, "rank": pl.Int8, "since": pl.Datetime, "id": pl.String}
        table = pl.DataFrame(list(map(priority, overviews)), columns, orient="row")
        terms = terms_of(term for one in overviews if query.q for term in _terms(one))
        table = searched(table.with_row_index("place"), query.q, id=terms)
        return _listed(table, overviews, start, query)

    def problem(self, query: ProblemQuery) -> Answer | None:
        stored = self._memory.problem_archive.get(query.id)
        known = self._memory.problems.find(query.id)
        record = stored.followed_by(known) if stored and known else stored or known
        if record is None:
            return None
        stop = None if query.limit is None else query.offset + query.limit
        return record.shown(query.offset, stop) | {"current": _current(record.overview(), known)}

    def event(self, incident: str) -> Answer | None:
        memory = self._memory
        record = memory.incident_archive.get(incident) or memory.spike_archive.get(incident)
        latest = memory.incidents.find(incident)
        events = list(record.events) if record else []
        # Its file may be behind or lost, or end with the close that only moved it to this worker.
        if latest and (not events or latest.time > events[-1].time or latest.state != "close"):
            events = [*(event for event in events if event != latest), latest]
        if not events:
            return None
        return {
            "incident": overview(events),
            "events": events,
            "labels": memory.labels_of(events[0].station),
            "explanation": evidence.unpack(record.evidence) if record and record.evidence else None,
            "current": _current(events[-1], latest),
        }


def _listed(
    table: pl.DataFrame, overviews: Sequence[Event | Problem], start: int, query: ListQuery
) -> Answer:
    by = "exactness", "open", "rank", "since", "id"  # as `priority` has it
    shown = table.lazy().sort(by, descending=True).slice(start, query.stop - start).collect()
    return {
        "total": len(table),
        "rows": [overviews[place] for place in shown["place"]],
        "exactness": shown["exactness"].to_list(),
        "ids": table["id"].to_list(),
    }


def _current(latest: Event | Problem, indexed: object) -> bool:
    """False for what has not ended as far as this worker knows, yet is not followed here."""
    return latest.reason != "moved" and (latest.state == "close" or indexed is not None)


def _terms(problem: Problem) -> Iterator[tuple[str, str, str]]:
    named = (
        *(problem.labels | problem.scope).items(),
        *(("kpi", kpi) for kpi in problem.kpis),
        *(("kind", kind) for kind in problem.kinds),
        ("id", problem.id),
    )
    return ((problem.id, *pair) for pair in named)
