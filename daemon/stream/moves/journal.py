"""One partition's releases and adoptions, carried out in the order of the topic."""

from collections import deque
from collections.abc import Sequence

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.stream.moves.log import MoveLog, Place
from gafcast.daemon.stream.moves.messages import Adoption, Change, Message, Release
from gafcast.daemon.stream.moves.transfer import Transfer
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.topic_watcher import TopicWatcher


class Journal:
    def __init__(
        self,
        number: int,
        progress: Progress,
        transfer: Transfer,
        log: MoveLog,
        watcher: TopicWatcher,
    ) -> None:
        self._input = watcher
        self._number, self._progress, self._transfer, self._log = number, progress, transfer, log
        self._changes: deque[tuple[Release | Adoption, Place]] = deque()  # not yet carried out
        self._offered: deque[tuple[Release, Place]] = deque()  # to this partition
        self._latest = progress.moves.changed  # of those heard
        self.writing = False  # a change has yet to be read back, and no record may pass it

    @property
    def settled(self) -> bool:
        """Whether a new change may be made."""
        return not (self.writing or self._changes)

    @property
    def next_offset(self) -> int | None:
        """Of the input, where something is to be done."""
        if self._changes:
            return self._changes[0][0].offset
        return self._offered[0][0].wanted_at if self._offered else None

    @property
    def pending(self) -> list[Place]:
        return [queue[0][1] for queue in (self._changes, self._offered) if queue]

    def hear(self, message: Message, place: Place) -> None:
        if isinstance(message, Change) and message.partition == self._number:
            if message.after >= self._latest:
                self._changes.append((message, place))
                self._latest, self.writing = place.last, False
        elif isinstance(message, Release) and message.to == self._number:
            new = place.last > self._progress.moves.adopted
            self._offered += [(message, place)] if new else []

    def start_over(self) -> None:
        moves = self._progress.moves
        moves.changed = moves.adopted = self._latest = -1
        self._changes.clear()
        self._offered.clear()
        self.writing = False

    def carry_out(self) -> None:
        """Whatever has been written for this offset."""
        moves = self._progress.moves
        while self._changes and self._is_due(self._changes[0][0].offset):
            change, (_, moves.changed) = self._changes.popleft()
            if isinstance(change, Release):
                self._transfer.release(change)
                continue
            while self._offered and self._offered[0][1].last <= change.through:
                self._transfer.adopt(self._offered.popleft()[0])
            moves.adopted = change.through

    def adopt(self) -> None:
        """Whatever has been released to the partition for this offset."""
        offset, through = self._progress.offset, None
        for release, place in self._offered:
            if not self._is_due(release.wanted_at):
                break
            through = place.last
        if through is not None:
            self._write(Adoption(self._number, offset, self._latest, through))

    def release(
        self, keys: Sequence[SeriesKey], to: int, wanted_at: int, heard_at: int | None
    ) -> None:
        start = self._number, self._progress.offset, self._latest
        packed = self._transfer.pack(keys, heard_at)
        self._write(Release(*start, to, wanted_at, list(keys), *packed))

    def _is_due(self, offset: int) -> bool:
        """One past the input's end is from records that the broker has lost."""
        return offset <= self._progress.offset or not self._input.has_reached(self._number, offset)

    def _write(self, change: Release | Adoption) -> None:
        self._log.send(change)
        self.writing = True
