"""The problems that a report lists, and counts of all the others."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gafcast.analyzer.problems.records import ProblemUpdate
from gafcast.daemon.engine.samples import as_time
from gafcast.daemon.web.incidents import RANKS
from gafcast.daemon.web.problems import ProblemRecord

MOST_PROBLEMS = 500  # listed; problems.jsonl has them all
MOST_MEMBERS = 20_000  # incidents named under all of them together: 500 KB
FEWEST_MEMBERS = 20  # named under any one, whatever the others have taken


class TopProblems:
    def __init__(self) -> None:
        self.examples: set[str] = set()  # the ids of the incidents that explain those kept
        self._open: dict[str, ProblemRecord] = {}
        self._closed: list[ProblemRecord] = []  # the worst so far
        self._closed_counts: Counter[str] = Counter()

    def add(self, updates: Sequence[ProblemUpdate]) -> None:
        for record in map(ProblemRecord.of, updates):
            if earlier := self._open.pop(record.id, None):
                record = earlier.followed_by(record)
            if record.updates[-1].merged_into:  # the wider one tells of it
                continue
            self.examples |= _examples([record])
            if record.updates[-1].state == "close":
                self._closed.append(record)
                self._closed_counts[record.overview().severity] += 1
            else:
                self._open[record.id] = record
        if len(self._closed) >= 2 * MOST_PROBLEMS:
            self._closed = heapq.nlargest(MOST_PROBLEMS, self._closed, _weight)
            self.examples = _examples([*self._open.values(), *self._closed])

    def by_severity(self) -> Counter[str]:
        return self._closed_counts + Counter(one.overview().severity for one in self._open.values())

    def finish(self) -> list[dict[str, Any]]:
        """Those to list, worst first, each as the API would give it."""
        records = heapq.nlargest(MOST_PROBLEMS, [*self._open.values(), *self._closed], _weight)
        self.examples, listed, room = _examples(records), [], MOST_MEMBERS
        for record in records:
            listed.append(record.shown(0, max(room // 4, FEWEST_MEMBERS)))
            room -= len(listed[-1]["incidents"])
        return listed


def _examples(records: list[ProblemRecord]) -> set[str]:
    return {example.id for record in records if (example := record.example())}


def _weight(record: ProblemRecord) -> tuple[int, int, bool, int]:
    """Its severity, then how many stations it reached, then how long it lasted."""
    problem = record.overview()
    lasted = as_time(problem.time) - as_time(problem.since)
    return RANKS[problem.severity], problem.stations, problem.state != "close", lasted
