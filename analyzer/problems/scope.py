"""Which faults that began together have one cause.

Every way of telling them has a cost, the surprise of it in nats. A station by itself costs more the
rarer such faults are. A group costs its name, and saying which of its stations are affected, so it
is cheap when nearly all are. Groups are taken cheapest first, for each station that they explain,
wherever they cost less than their parts. Labels need not nest.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush
from math import lgamma, log
from typing import NamedTuple

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.cases import Case
from gafcast.analyzer.problems.records import NETWORK, Group
from gafcast.analyzer.problems.topology import Topology, groups_of


class Chance(NamedTuple):
    """That a station has an onset in the same stretch of time, with no shared cause."""

    weak: float
    strong: float


class _Choice(NamedTuple):
    cost: float  # for each station
    size: int
    group: Group
    parts: list[Case]


class Scopes:
    """`down` counts each group's stations with a strong incident: they cannot fail again."""

    def __init__(self, topology: Topology, down: Mapping[Group, int], chance: Chance) -> None:
        self._topology, self._down, self._chance = topology, down, chance

    def joint(self, cases: Sequence[Case], fresh: Sequence[Case]) -> list[list[Case]]:
        """The sets of cases that are one problem. Only groups with a fresh case are considered."""
        inside: dict[Group, list[Case]] = defaultdict(list)
        wanted = {group for case in fresh for group in groups_of(case.labels)}
        for case in cases:
            for group in groups_of(case.labels):
                if group in wanted:
                    inside[group].append(case)
        choices = [c for g, parts in inside.items() if (c := self._choose(g, parts))]
        heapify(choices)
        taken: set[str] = set()
        joint = []
        while choices:
            best = heappop(choices)
            if not any(part.id in taken for part in best.parts):
                taken.update(part.id for part in best.parts)
                joint.append(best.parts)
                continue
            left = inside[best.group] = [c for c in inside[best.group] if c.id not in taken]
            if choice := self._choose(best.group, left):
                heappush(choices, choice)
        return joint

    def _choose(self, group: Group, parts: list[Case]) -> _Choice | None:
        """Weak onsets are common, so they count only where there are too many for chance."""
        if len(parts) < 2:
            return None
        size = self._topology.sizes[group]
        stations, strong = _count(parts)
        weak = stations - strong
        unusual = weak >= tuning.WEAK_LIFT * self._chance.weak * size and weak >= max(strong / 4, 2)
        most = stations >= tuning.MAJORITY * size and weak >= 2 * self._chance.weak * size
        if not (unusual or most):
            parts = [part for part in parts if part.strong]
        elif (
            strong < stations * tuning.STRONG_STATIONS
        ):  # an outage on a quiet holiday has a cause of its own
            parts = [part for part in parts if not part.paging]
        if len(parts) < 2:
            return None

        stations, strong = _count(parts)
        able = self._able(group, stations, strong)
        cost = self._cost(group, stations, able)
        mostly = (
            len(parts) >= tuning.FEW_STATIONS
            and stations > tuning.MOSTLY * size
            and (strong or stations > len(parts))  # a large network has such sites by chance
            and max(part.stations for part in parts) <= stations / 2
        )
        if mostly or (
            self._is_likely(group, parts, stations, able) and cost < sum(map(self._own, parts))
        ):
            return _Choice(cost / stations, -size, group, parts)
        return None

    def _is_likely(self, group: Group, parts: list[Case], stations: int, able: int) -> bool:
        """However rare faults are, a few of them far apart are not one."""
        share, sizes = stations / able, self._topology.sizes
        if share >= tuning.MAJORITY or stations >= tuning.MANY_STATIONS:
            return True
        if stations >= tuning.FEW_STATIONS and share >= tuning.FEW_SHARE:
            return True
        if group == NETWORK:
            unlabelled = sum(part.stations for part in parts if not part.labels)
            return unlabelled >= tuning.FEW_STATIONS
        coincidence = (sizes[group] / max(sizes[NETWORK], 1)) ** (stations - 1)
        return share >= tuning.LEAST_SHARE and coincidence <= tuning.COINCIDENCE

    def _own(self, case: Case) -> float:
        if case.lone:
            return -log(self._chance.strong if case.strong else self._chance.weak)
        group = self._topology.smallest(groups_of(case.labels))
        return self._cost(group, case.stations, self._able(group, case.stations, len(case.strong)))

    def _able(self, group: Group, stations: int, strong: int) -> int:
        elsewhere = max(self._down.get(group, 0) - strong, 0)
        return max(self._topology.sizes[group] - elsewhere, stations)

    def _cost(self, group: Group, stations: int, able: int) -> float:
        values = self._topology.values
        name = log(max(len(values) * values[group[0]], 1))
        if stations == able:
            return name
        return name + lgamma(able + 2) - lgamma(stations + 1) - lgamma(able - stations + 1)


def _count(parts: Sequence[Case]) -> tuple[int, int]:
    return sum([part.stations for part in parts]), sum([len(part.strong) for part in parts])
