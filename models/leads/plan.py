"""Which lead times are forecast. Their state exists only while they are asked for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Ints
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.stage import Stage

SPARE_PLACES = 1.382  # in a ring; no round number, so that kept forecasts meet every minute


@dataclass(frozen=True, slots=True)
class Leads:
    """As one number, a *lead* is so many steps or, if negative, so many milliseconds."""

    horizon: int = 1
    durations: tuple[int, ...] = ()
    names: tuple[str, ...] = ()  # of the durations, as the user wrote them

    @property
    def width(self) -> int:
        return self.horizon + len(self.durations)

    @property
    def columns(self) -> Ints:
        """The lead of each column of a row's forecasts: its path, and then the durations."""
        return np.array([*range(1, self.horizon + 1), *(-d for d in self.durations)], np.int64)

    @property
    def learned(self) -> Ints:
        """The columns with state of their own. A path's other steps lie between two of them."""
        doublings = range(1, (self.horizon - 1).bit_length() + 1)
        path = [min(2**n, self.horizon) - 1 for n in doublings]
        return np.array([*path, *range(self.horizon, self.width)], np.int64)

    def steps(self, step: int) -> Ints:
        """Of each column, for a series at this step."""
        return np.array([steps_of(lead, step) for lead in self.columns.tolist()])


@subroutine
def steps_of(lead: int, step: int) -> int:
    """A duration is the nearest whole number of steps, and at least one."""
    return lead if lead > 0 else max(int(0.5 - lead / step), 1)


@subroutine
def ring_place(slot: int, steps: int, places: int) -> int:
    """Where the forecast for a slot waits for its sample, or -1 if it is not kept.

    A long lead keeps an even share of its forecasts, so its state does not grow with its length.
    """
    share = min((places - SPARE_PLACES) / steps, 1.0)
    count = math.floor(slot * share)
    return count % places if count != math.floor((slot - 1) * share) else -1


class KeyedStage(Stage):
    """Its arrays are [series, keys], and a record in use holds its column's `key`.

    A restart with other options keeps the columns that both runs have.
    """

    keys: dict[str, Ints]  # of each array's columns

    def restore(self, part: str, saved: NDArray[Any] | None, count: int) -> None:
        if saved is not None:
            arranged = np.zeros((count, len(self.keys[part])), saved.dtype)
            for column, key in enumerate(self.keys[part]):
                for old in np.flatnonzero((saved["key"] == key).any(0)):
                    arranged[:, column] = saved[:, old]
            saved = arranged
        super().restore(part, saved, count)
