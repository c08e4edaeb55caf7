"""A first start's trial of `--step`, which lasts until the samples confirm or refute it.

A first sample says nothing of the step, so its forecast is published regardless. Records that
point to another step are only looked at: they stay in the topic, and nothing comes of them.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gafcast import InputError
from gafcast.daemon.inputs.cadence import Cadence
from gafcast.daemon.inputs.formats import Decoder, Group
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, Record, peek
from gafcast.daemon.stream.checkpoint import Checkpoint
from gafcast.daemon.stream.partition import Partition

log = logging.getLogger(__name__)

# Records in all, from so many of the longest partitions. Each look is taken only if the one before
# cannot tell, and the last holds five steps of a partition with 40,000 series.
LOOKS = ((2_000, None), (20_000, None), (200_000, 1))
LOOK_SECONDS = 10  # a slow broker must not hold up the start
MOST_SAMPLES = 1_000_000  # decoded in one look: packed records can hold any number
ENOUGH = 10_000  # samples; fewer may be one station's backlog


class StepCheck:
    """A step that is refuted raises `InputError`."""

    def __init__(self, access: Access, settings: StreamSettings, checkpoint: Checkpoint) -> None:
        self._access, self._settings, self._checkpoint = access, settings, checkpoint
        self._decoder = Decoder(settings)
        self._cadence: Cadence | None = None  # while any partition is on trial
        self._looked = False  # at the topic's latest records, with nothing heard since
        self.holding = False  # whether records are being left in the topic

    def begin(self, partition: Partition, ends: Sequence[int]) -> None:
        """For a partition that is taken up. The topic's latest records mostly settle it at once."""
        if not partition.progress.confirmed:
            if self._cadence is None or not self._looked:
                self._cadence = latest_cadence(
                    self._access, self._settings, ends, self._settings.keyed_topic
                )
                self._looked = True
            self._judge(self._cadence.step(), [partition])

    def hear(self, polled: Mapping[int, Sequence[Record]], active: Sequence[Partition]) -> None:
        """Sets `holding`. Call it after each poll, before the records are taken."""
        self._looked = False
        if self._cadence is None or (active and not _on_trial(active)):
            self._cadence, self.holding = None, False
        elif polled:
            for records in polled.values():
                _hear(self._cadence, self._decoder, records)
            other = self._cadence.other_step([partition.number for partition in active])
            if other and not self.holding:
                log.warning(
                    "The samples so far are %s apart, but the step is %s. Forecasts wait until "
                    "more samples show whether that was a gap. If it was not, run with --step %s.",
                    *(spell(other), spell(milliseconds(self._settings.step)), spell(other)),
                )
            self.holding = bool(other)

    def review(self, active: Sequence[Partition], unread: bool) -> None:
        """Judge by what has been heard, unless that is the start of a backlog."""
        cadence, on_trial = self._cadence, _on_trial(active)
        if cadence and on_trial and (not unread or cadence.samples >= ENOUGH):
            self._judge(cadence.step([partition.number for partition in active]), on_trial)

    def _judge(self, seen: int | None, partitions: Sequence[Partition]) -> None:
        if confirms(seen, self._settings):
            for partition in partitions:
                partition.progress.confirmed = True
                self._checkpoint.follow(partition, None)  # so that it is recorded soon


def _on_trial(partitions: Sequence[Partition]) -> list[Partition]:
    return [partition for partition in partitions if not partition.progress.confirmed]


def latest_cadence(
    access: Access, settings: StreamSettings, ends: Sequence[int], topic: str | None = None
) -> Cadence:
    """From the last records of the partitions, which end at these offsets."""
    longest = sorted((n for n, end in enumerate(ends) if end), key=lambda n: -ends[n])
    decoder, step = Decoder(settings), milliseconds(settings.step)
    cadence = Cadence(step)
    for records, most in LOOKS if longest else ():
        numbers = longest[:most]
        each = records // len(numbers) + 1
        tails = {number: range(ends[number] - each, ends[number]) for number in numbers}
        cadence = Cadence(step)
        latest = peek(access, topic or settings.topic, tails, LOOK_SECONDS, each * len(tails))
        _hear(cadence, decoder, latest)
        if each >= max(ends) or (cadence.step() and cadence.samples >= ENOUGH):
            break
    return cadence


def confirms(seen: int | None, settings: StreamSettings) -> bool:
    """Whether the step that was seen is `--step`. Raises `InputError` if it is another."""
    step = milliseconds(settings.step)
    if seen and seen != step:
        raise InputError(
            f"Most series on {settings.topic} come every {spell(seen)}, but the step is "
            f"{spell(step)}. Run with --step {spell(seen)}."
        )
    return seen == step


def _hear(cadence: Cadence, decoder: Decoder, records: Sequence[Record]) -> None:
    """KPIs that are sent together count once."""
    by_partition: dict[int, list[Group]] = defaultdict(list)
    decoded = decoder.decode(records, int(time.time() * 1000), most=MOST_SAMPLES)
    for group in decoded.without_early().groups:
        by_partition[records[group.record].partition].append(group)
    for partition, groups in by_partition.items():
        names = ((group.station, group.kpis[0]) for group in groups)
        cadence.hear(names, (group.time for group in groups), partition)
