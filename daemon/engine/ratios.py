"""`--derive`: KPIs that are the ratio of two others of the same station and slot.

They are made from what the pipeline gave for those two, so a counter is already its increase.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.settings.kpis import Ratio
from gafcast.models.runtime.arrays import Floats, Ints

MOST_WAITING = 60  # samples of one side, for the other's: three hours at 3 minutes

_Side: TypeAlias = tuple[str, str, int]  # a derived series' station and KPI; 0 above the line, or 1


class Derived(NamedTuple):
    keys: list[SeriesKey]
    places: Ints  # of the operands that completed them
    times: NDArray[np.int64]
    values: NDArray[np.float64]  # NaN where there is nothing to divide by
    attempts: Floats  # the denominator, where the ratio is a share of whole things; else 0


class Ratios:
    def __init__(self, ratios: Sequence[Ratio], registry: Registry) -> None:
        self._registry, self.names = registry, {ratio.kpi for ratio in ratios}
        self._roles: dict[str, list[tuple[str, int]]] = {}  # by KPI: each ratio's name, and a side
        for ratio in ratios:
            for side, kpi in enumerate((ratio.numerator, ratio.denominator)):
                self._roles.setdefault(kpi, []).append((ratio.kpi, side))
        self._operands: dict[str, dict[str, None]] = {name: {} for name in self.names}  # as spelled
        self._is_operand = np.zeros(0, np.bool_)  # by series
        self._waiting: dict[_Side, dict[int, float]] = {}  # values by time, oldest first

    def configure(self, series: Ints) -> None:
        if self._roles:
            missing = len(self._registry.keys) - len(self._is_operand)
            self._is_operand = np.pad(self._is_operand, (0, 2 * max(missing, 0)))
            kpis = [self._registry[number][1] for number in series.tolist()]
            self._is_operand[series] = [kpi.casefold() in self._roles for kpi in kpis]
            for kpi in dict.fromkeys(kpis):
                for name, _ in self._roles.get(kpi.casefold(), ()):
                    self._operands[name][kpi] = None

    def forget(self, key: SeriesKey) -> None:
        for name, side in self._roles.get(key[1].casefold(), ()):
            self._waiting.pop((key[0], name, side), None)

    def related(self, key: SeriesKey) -> list[SeriesKey]:
        """The ratios that have this series as an operand, and their operands."""
        names = [name for name, _ in self._roles.get(key[1].casefold(), ())]
        return [(key[0], kpi) for name in names for kpi in (name, *self._operands[name])]

    def copy(self, source: "Ratios", keys: Iterable[SeriesKey]) -> None:
        """These operands' samples that still wait for the other side's."""
        for station, kpi in keys if source._waiting else ():
            for name, side in self._roles.get(kpi.casefold(), ()):
                if waiting := source._waiting.get((station, name, side)):
                    self._waiting[station, name, side] = dict(waiting)

    def derive(self, samples: Samples, steps: Ints) -> Derived:
        """A ratio comes when the second of its operands does. `steps` are by series."""
        places = np.flatnonzero(self._is_operand[samples.series])
        operands = samples.take(places)
        columns = (column.tolist() for column in (places, *operands, steps[operands.series]))
        keys, found = [], []
        for place, series, time, value, step in zip(*columns, strict=True):
            station, kpi = self._registry[series]
            for name, side in self._roles[kpi.casefold()]:
                other = self._take((station, name, 1 - side), time, step)
                if other is None:
                    self._keep((station, name, side), time, value)
                else:
                    keys.append((station, name))
                    found.append((place, time, *((other, value) if side else (value, other))))
        table = np.array(found, "i8, i8, f8, f8")
        above, below = table["f2"], table["f3"]
        is_share = (above % 1 == 0) & (below % 1 == 0) & (above >= 0) & (above <= below)
        with np.errstate(over="ignore"):
            values = above / np.where(below != 0, below, np.nan)
        return Derived(keys, table["f0"], table["f1"].copy(), values, np.where(is_share, below, 0))

    def dump(self) -> Any:
        return [[*side, list(values.items())] for side, values in self._waiting.items()]

    def restore(self, dumped: Any) -> None:
        self._waiting = {(s, kpi, side): dict(v) for s, kpi, side, v in dumped if kpi in self.names}

    def _take(self, side: _Side, time: int, step: int) -> float | None:
        waiting = self._waiting.get(side)
        if not waiting:
            return None
        if time not in waiting:  # the two may be stamped a little apart
            time = next((near for near in waiting if 2 * abs(near - time) < step), time)
        value = waiting.pop(time, None)
        if not waiting:
            del self._waiting[side]
        return value

    def _keep(self, side: _Side, time: int, value: float) -> None:
        waiting = self._waiting.setdefault(side, {})
        waiting[time] = value
        if len(waiting) > MOST_WAITING:
            del waiting[next(iter(waiting))]
