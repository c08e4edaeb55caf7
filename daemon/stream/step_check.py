"""A first start's trial of `--step`, which lasts until the samples confirm or refute it.

A first sample says nothing of the step, so its forecast is published regardless. Records that
point to another step are only looked at: they stay in the topic, and nothing comes of them.
"""

import logging
from collections.abc import Mapping, Sequence

from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.stream.broker import Access, Record
from gafcast.daemon.stream.cadence import ENOUGH, Cadence, confirms, latest_cadence
from gafcast.daemon.stream.checkpoint import Checkpoint
from gafcast.daemon.stream.partition import Partition

log = logging.getLogger(__name__)


class StepCheck:
    """A step that is refuted raises `InputError`."""

    def __init__(self, access: Access, settings: StreamSettings, checkpoint: Checkpoint) -> None:
        self._access, self._settings, self._checkpoint = access, settings, checkpoint
        self._cadence: Cadence | None = None  # while any partition is on trial
        self._looked = False  # at the topic's latest records, with nothing heard since
        self.holding = False  # whether records are being left in the topic

    def begin(self, partition: Partition, ends: Sequence[int]) -> None:
        """For a partition that is taken up. The topic's latest records mostly settle it at once."""
        if not partition.progress.confirmed:
            if self._cadence is None or not self._looked:
                self._cadence = latest_cadence(self._access, self._settings, ends)
                self._looked = True
            self._judge(self._cadence.step(), [partition])

    def hear(self, polled: Mapping[int, Sequence[Record]], active: Sequence[Partition]) -> None:
        """Sets `holding`. Call it after each poll, before the records are taken."""
        self._looked = False
        if self._cadence is None or (active and not _on_trial(active)):
            self._cadence, self.holding = None, False
        elif polled:
            for records in polled.values():
                self._cadence.hear(records)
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
                self._checkpoint.follow(partition.number, None)  # so that it is recorded soon


def _on_trial(partitions: Sequence[Partition]) -> list[Partition]:
    return [partition for partition in partitions if not partition.progress.confirmed]
