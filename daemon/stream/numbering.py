"""Finds each sample's series, with one look-up for all the KPIs that a station sends together."""

from array import array
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import Decoded

FEWEST_KPIS = 4  # in a group, for remembering it to pay


class Numbering:
    def __init__(self, numbers: Mapping[SeriesKey, int]) -> None:
        self._numbers = numbers
        self._groups: dict[SeriesKey, tuple[tuple[str, ...], array[int]]] = {}  # by first series

    def forget(self) -> None:
        """Series have left, and their numbers will be used again."""
        self._groups.clear()

    def of(self, decoded: Decoded) -> NDArray[np.int32]:
        """-1 for a series that is not here yet."""
        found, number, known = array("i"), self._numbers.get, self._groups
        for group in decoded.groups:
            station, kpis = group.station, group.kpis
            if len(kpis) < FEWEST_KPIS:
                for kpi in kpis:
                    found.append(number((station, kpi), -1))
                continue
            layout, series = known.get((station, kpis[0]), ((), found))
            if layout != kpis:
                series = array("i", [number((station, kpi), -1) for kpi in kpis])
                if -1 not in series:
                    known[station, kpis[0]] = kpis, series
            found += series
        return np.array(found, np.int32)
