"""How often this network's stations have an onset with no shared cause."""

from math import exp

import msgspec

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.scope import Chance


class OnsetRate(msgspec.Struct):
    """Of one nature. The counts fade."""

    slot: int  # of the latest onset
    slots: float = 0.0
    weak: float = 0.0  # onsets for each station
    strong: float = 0.0

    def count(self, slot: int, step: int, weak: int, strong: int, stations: int) -> None:
        memory = max(tuning.RATE_MEMORY / step, 50)  # slots
        kept = exp((self.slot - slot) / memory)
        self.slot, self.slots = slot, self.slots * kept + memory * (1 - kept)
        self.weak = self.weak * kept + min(weak / stations, tuning.MOST_BY_CHANCE)
        self.strong = self.strong * kept + min(strong / stations, tuning.MOST_BY_CHANCE)

    def chance(self, step: int, together: int, stations: int, series: int) -> Chance:
        def within(onsets: float, every: float) -> float:
            seen = onsets * stations + tuning.PRIOR_ONSETS
            watched = self.slots * step * stations + tuning.PRIOR_ONSETS * every
            return min(max(seen / watched, 1 / (10 * every)) * together, 0.5)

        strong = within(self.strong, tuning.STRONG_EVERY)
        weak = within(self.weak, tuning.WEAK_EVERY * stations / max(series, 1))
        return Chance(max(weak, strong), strong)
