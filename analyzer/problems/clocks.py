"""How far the network can be judged: as far as every partition has got, with a bounded wait."""

import msgspec

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.digest import Digest


class PartitionClock(msgspec.Struct):
    """Of one partition."""

    complete: int = 0
    series: int = 0
    idle_at: int = 0  # by the wall clock: when it last said that it has nothing to read


class Clocks(msgspec.Struct):
    partitions: dict[int, PartitionClock] = {}
    now: int = 0  # the latest wall-clock time in the log
    leads: list[tuple[int, int]] = []  # when the leading partitions reached which time
    complete: int = 0

    def hear(self, digest: Digest) -> None:
        for number in range(len(self.partitions), max(digest.partitions, digest.partition + 1)):
            self.partitions[number] = PartitionClock()
        progress = self.partitions[digest.partition]
        progress.complete, progress.series = max(progress.complete, digest.complete), digest.series
        progress.idle_at = digest.sent if digest.idle else 0
        self.now = max(self.now, digest.sent)

        lead = self._lead()
        if lead > (self.leads[-1][1] if self.leads else 0):
            self.leads.append((self.now, lead))
        while len(self.leads) > 1 and self.leads[1][0] <= self.now - tuning.LAG_WAIT:
            del self.leads[0]
        waited = min(map(self._excused, self.partitions.values()))
        self.complete = max(self.complete, min(waited, lead))

    def known(self, partition: int) -> int:
        """The time up to which the partition has said all that it has to say."""
        progress = self.partitions[partition]
        return max(progress.complete, self._lead_at(progress.idle_at - tuning.IDLE_WAIT))

    def _excused(self, progress: PartitionClock) -> int:
        if progress.idle_at and not progress.series:  # more partitions than stations
            return self.leads[-1][1] if self.leads else 0
        moment = max(progress.idle_at - tuning.IDLE_WAIT, self.now - tuning.LAG_WAIT)
        return max(progress.complete, self._lead_at(moment))

    def _lead(self) -> int:
        ranked = sorted(self.partitions.values(), key=lambda progress: -progress.complete)
        needed = tuning.LEADING_SHARE * sum(progress.series for progress in ranked)
        for progress in ranked:
            if (needed := needed - progress.series) <= 0:
                return progress.complete
        return 0

    def _lead_at(self, moment: int) -> int:
        return next((lead for at, lead in reversed(self.leads) if at <= moment), 0)
