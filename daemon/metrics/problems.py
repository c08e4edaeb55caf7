"""The metrics of the open problems. Only the daemon that runs the network stage has any."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from threading import Lock

import polars as pl

from gafcast.analyzer.problems.records import Problem, ProblemUpdate, scope_name
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.metrics import definitions as metrics
from gafcast.daemon.metrics.scrape import counts, text

LEAST_SHOWN = 1000  # problems, whatever --metrics-cap is: alerts depend on them


class OpenProblems:
    def __init__(self, active: Sequence[ProblemUpdate]) -> None:
        self._problems = {update.problem.id: update.problem for update in active}
        self._incidents: dict[str, Event] = {}
        self._lock = Lock()

    def update(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        with self._lock:
            for problem, _ in updates:
                self._problems[problem.id] = problem
                if problem.state == "close":
                    del self._problems[problem.id]
            for event in events:
                self._incidents[event.id] = event
                if event.state == "close":
                    del self._incidents[event.id]

    def incidents(self) -> list[Event]:
        """Those of the network stage itself."""
        with self._lock:
            return list(self._incidents.values())

    def scrape(self, cap: int, page: str) -> Iterator[bytes]:
        """Past the cap, the critical and the widest stay."""
        with self._lock:
            problems = list(self._problems.values())
        severities = Counter({"warning": 0, "critical": 0})
        severities.update(problem.severity for problem in problems)
        yield from counts(metrics.PROBLEMS, severities)
        shown = nsmallest(
            max(cap, LEAST_SHOWN),
            problems,
            key=lambda problem: (problem.severity != "critical", -problem.stations, problem.id),
        )
        table = problem_table(shown, page)
        for group in (metrics.PROBLEM_ACTIVE, metrics.PROBLEM, metrics.PROBLEM_INFO):
            yield from text(group, table)


def problem_table(problems: Sequence[Problem], page: str) -> pl.DataFrame:
    texts = "id", "scope", "severity", "page", "summary", "region", "site"
    rows = [
        (
            *(p.id, scope_name(p.scope), p.severity, page, headline(p)),
            *(p.labels.get("region"), p.labels.get("site"), p.stations, p.since.timestamp()),
        )
        for p in problems
    ]
    schema = dict.fromkeys(texts, pl.String) | dict.fromkeys(("stations", "since"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def headline(problem: Problem) -> str:
    """Up to the figures, which would make a new series of every update."""
    return problem.summary.partition(" UTC")[0] + " UTC"
