"""How often this network's stations have an onset with no shared cause."""

from math import exp
from typing import Self

import msgspec

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.scope import Chance


class OnsetRate(msgspec.Struct):
    """Of one nature. Old onsets fade."""

    slot: int  # of the latest onset
    weak: float  # onsets in a slot, for each station
    strong: float
    slots: float  # that those are means over

    @classmethod
    def guess(cls, slot: int, step: int, kpis: float) -> Self:
        weak, strong = kpis * step / tuning.WEAK_EVERY, step / tuning.STRONG_EVERY
        return cls(slot, weak, strong, _memory(step) * tuning.GUESS_WEIGHT)

    def count(self, slot: int, step: int, weak: float, strong: float) -> None:
        """The shares of the stations that had an onset in this slot."""
        memory = _memory(step)
        kept = exp((self.slot - slot) / memory)
        past = self.slots * kept
        self.slot, self.slots = slot, past + memory * (1 - kept)
        self.weak = (self.weak * past + min(weak, tuning.MOST_BY_CHANCE)) / self.slots
        self.strong = (self.strong * past + min(strong, tuning.MOST_BY_CHANCE)) / self.slots

    def chance(self, step: int, together: int) -> Chance:
        strong = max(self.strong / step, 1 / tuning.STRONG_EVERY) * together
        weak = max(self.weak / step * together, strong)
        return Chance(min(weak, 0.5), min(strong, 0.5))


def _memory(step: int) -> float:
    return max(tuning.RATE_MEMORY / step, tuning.RATE_SLOTS)
