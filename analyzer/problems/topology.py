"""The stations that have been heard so far, their KPIs, and the groups that labels make of them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from gafcast.analyzer.problems.records import NETWORK, Group, Inventory


class Topology:
    def __init__(self, inventory: Inventory) -> None:
        self.kpis: dict[str, list[str]] = {}  # by station
        self.series = 0
        self.use_inventory(inventory)

    def use_inventory(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.sizes: Counter[Group] = Counter()
        self.values: Counter[str] = Counter()  # that each label has
        self._overlaps: dict[tuple[str, str], Counter[tuple[str | None, str | None]]] = {}
        for station in self.kpis:
            self._count(station, 1)

    def add(self, station: str, kpi: str) -> None:
        if station not in self.kpis:
            self.kpis[station] = []
            self._count(station, 1)
        self.kpis[station].append(kpi)
        self.series += 1

    def remove(self, station: str, kpi: str) -> None:
        self.kpis[station].remove(kpi)
        self.series -= 1
        if not self.kpis[station]:
            del self.kpis[station]
            self._count(station, -1)

    def labels(self, station: str) -> Mapping[str, str]:
        return self._inventory.get(station, {})

    def smallest(self, groups: Iterable[Group]) -> Group:
        """Of equal ones, the whole network; then the label that cuts the network finest."""
        return min(groups, key=lambda g: (self.sizes[g], g != NETWORK, -self.values[g[0]], g))

    def overlap(self, one: Group, other: Group) -> int:
        """The stations that are in both."""
        if NETWORK in (one, other):
            return min(self.sizes[one], self.sizes[other])
        labels = one[0], other[0]
        if labels not in self._overlaps:
            self._overlaps[labels] = Counter(
                (own.get(one[0]), own.get(other[0])) for own in map(self.labels, self.kpis)
            )
        return self._overlaps[labels][one[1], other[1]]

    def _count(self, station: str, change: int) -> None:
        self._overlaps.clear()
        for group in groups_of(self.labels(station)):
            before = self.sizes[group]
            self.sizes[group] = before + change
            self.values[group[0]] += (before + change > 0) - (before > 0)


def groups_of(labels: Mapping[str, str]) -> list[Group]:
    return [*labels.items(), NETWORK]
