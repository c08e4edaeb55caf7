"""One partition's side of the exchange: it asks, waits, and answers."""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import Decoded
from gafcast.daemon.stream.broker import Record
from gafcast.daemon.stream.moves import doubts
from gafcast.daemon.stream.moves.journal import Journal
from gafcast.daemon.stream.moves.log import MoveLog, Place
from gafcast.daemon.stream.moves.messages import Answer, Ask, Message
from gafcast.daemon.stream.moves.transfer import Transfer
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.publisher import Publisher
from gafcast.daemon.stream.services import Services
from gafcast.models.runtime.arrays import Ints

log = logging.getLogger(__name__)

WAIT_SECONDS = 60  # for an answer: a lost daemon's partitions are taken up well within it
MOST_KEYS = 2000  # in one ask, and so 20 MB of state in one release
MOST_STOPS = 20  # in one poll's records; past that its new series are asked for all at once
GROWTH_SECONDS = 3600  # after partitions are added, in which that explains a move

_BY_PRODUCER = (
    "a producer has another partitioner or other keys. librdkafka needs "
    "partitioner=murmur2_random to agree with Java's client and `gafcast feed`. "
    "If series keep moving, use --rekey"
)


@dataclass(slots=True)
class _Waiting:
    ask: Ask
    unanswered: set[int]
    since: float | None = None  # once the ask has been read back, and so has reached the others


class Mover:
    def __init__(
        self, publisher: Publisher, progress: Progress, services: Services, log: MoveLog
    ) -> None:
        self._number, self._engine = publisher.shard.partition, publisher.shard.engine
        self._publisher, self._progress, self._services = publisher, progress, services
        self._log = log
        self._journal = Journal(
            self._number,
            progress,
            Transfer(publisher, progress, services),
            log,
            services.topic_watcher,
        )
        self.heard = progress.moves.read
        self._asks: dict[int, tuple[Ask, Place]] = {}  # to answer: each partition's latest
        self._waiting: _Waiting | None = None
        self._doubt: doubts.Doubt | None = None  # with the series that are yet to be asked for
        self._doubt_at = 0  # its offset
        self._elsewhere: dict[int, list[SeriesKey]] = {}  # silent here, and heard there
        self._cleared: dict[SeriesKey, int] = {}  # asked for, up to these times
        self._reached = self._engine.view.clock
        self._stops = self._stopped_at = 0
        self._silences_due = True  # a release or a rebuild may have left series here that moved

    @property
    def blocked(self) -> bool:
        """Whether records must wait."""
        due = self._journal.next_offset
        return bool(
            not self._log.current
            or self._journal.writing
            or (self._waiting or self._doubt or self._elsewhere)
            or (due is not None and due <= self._progress.offset and not self._repeating)
        )

    @property
    def next_offset(self) -> int | None:
        """No step may take records from both sides of it."""
        due = self._journal.next_offset
        return due if due is not None and due > self._progress.offset else None

    @property
    def _repeating(self) -> bool:
        """Whether it is reading what was decided before a restart."""
        return self._publisher.repeating or not self._journal.settled

    def hear(self, message: Message, place: Place) -> None:
        waiting = self._waiting
        if isinstance(message, Ask):
            if waiting and message.id == waiting.ask.id:
                waiting.since = time.monotonic()
            elif self._number in message.ends:
                self._asks[message.partition] = message, place
        elif isinstance(message, Answer):
            if message.partition == self._number:
                self._asks = {n: a for n, a in self._asks.items() if a[0].id != message.ask}
            elif waiting and message.ask == waiting.ask.id:
                waiting.unanswered.discard(message.partition)
                if message.heard:
                    self._elsewhere[message.partition] = message.heard
        else:
            self._journal.hear(message, place)

    def start_over(self) -> None:
        self._journal.start_over()
        self.heard, self._waiting = 0, None
        self._asks.clear()

    def passable(self, records: Sequence[Record], decoded: Decoded, series: Ints) -> int:
        """How many of the records may be taken before the others have been asked.

        `series` is -1 for a sample of a new series.
        """
        if self._repeating or not len(decoded) or self._progress.partitions == 1:
            return decoded.records
        engine, hurried = self._engine, self._stops >= MOST_STOPS
        found = [
            doubts.first_strangers(engine, decoded, series, self._cleared, hurried),
            None if hurried else doubts.mass_stop(engine, decoded, series, self._stopped_at),
        ]
        doubt = min(filter(None, found), key=lambda doubt: doubt.record, default=None)
        if doubt is None:
            return decoded.records
        self._doubt, self._doubt_at = doubt, records[doubt.record].offset
        self._stops += 1
        self._stopped_at = self._stopped_at if doubt.wanted else doubt.through
        return doubt.record

    def took(self, times: Ints, drained: bool) -> None:
        self._reached = doubts.time_reached(times) if len(times) else self._reached
        if drained:
            self._stops, self._cleared = 0, {}

    def turn(self) -> None:
        """After the topic has been read, and after each step."""
        if self._log.current:
            journal, progress = self._journal, self._progress
            journal.carry_out()
            if not self._repeating:
                journal.adopt()
            while not self._repeating and self._go_on():
                pass
            for ask, _ in list(self._asks.values()):
                if not self._repeating and self._has_reached(ask):
                    self._answer(ask)
            pending = [*journal.pending, *(place for _, place in self._asks.values())]
            firsts = [place.first for place in pending] + self._log.unfinished
            progress.moves.read = min([self.heard, *firsts])

    def _go_on(self) -> bool:
        """Finish with the ask that is out, or make the next. False if there is nothing to do."""
        if self._waiting and not self._answered(self._waiting):
            return False
        if self._elsewhere:
            to, keys = self._elsewhere.popitem()
            doubted = {(event.station, event.kpi) for event in self._progress.doubted}
            keys = [key for key in keys if key in self._engine.view.numbers or key in doubted]
            if keys:  # or they were asked for meanwhile
                self._release(keys[:MOST_KEYS], to, 0, None)
            if keys[MOST_KEYS:]:
                self._elsewhere[to] = keys[MOST_KEYS:]
        elif self._waiting:
            if self._waiting.ask.silent:
                self._publisher.confirm_silences()
            self._waiting = None
        elif self._progress.doubted or self._silences_due:
            when, silent = self._publisher.silences(everything=self._silences_due)
            self._silences_due = False
            if silent:
                self._ask(self._progress.offset, when, [], silent)
            else:
                self._publisher.confirm_silences()
        elif self._doubt:
            _, when, wanted, through = self._doubt
            rest = wanted[MOST_KEYS:]
            self._doubt = self._doubt._replace(wanted=rest) if rest else None
            self._cleared |= dict.fromkeys(wanted[:MOST_KEYS], through)
            self._ask(self._doubt_at, when, wanted[:MOST_KEYS], {})
        else:
            return False
        return True

    def _ask(
        self, offset: int, when: int, wanted: list[SeriesKey], silent: dict[SeriesKey, int]
    ) -> None:
        view = self._services.topic_watcher.look()
        ends = {n: end for n, end in enumerate(view.ends) if end and n != self._number}
        name = secrets.randbits(63)
        ask = Ask(self._number, name, offset, when, ends, wanted, list(silent.items()))
        self._waiting = _Waiting(ask, set(ends))
        self._reached = max(self._reached, when)  # so the earliest of all asks is always answered
        if ends:
            self._log.send(ask)

    def _answered(self, waiting: _Waiting) -> bool:
        late = waiting.unanswered - self._log.absent
        if late and waiting.since and time.monotonic() - waiting.since > WAIT_SECONDS:
            log.warning(
                "Partition %d goes on with no answer from partition %s, which is far behind or "
                "has no daemon. A series that comes from there starts cold until it catches up.",
                *(self._number, ", ".join(map(str, sorted(late)))),
            )
            self._log.absent |= late
            return True
        return not late

    def _has_reached(self, ask: Ask) -> bool:
        return self._reached >= ask.time or self._progress.offset >= ask.ends[self._number]

    def _answer(self, ask: Ask) -> None:
        view = self._engine.view
        if wanted := [key for key in ask.wanted if key in view.numbers]:
            self._release(wanted, ask.partition, ask.offset, ask.time)
        heard = [
            key
            for key, since in ask.silent
            if key in view.numbers and view.newest[view.numbers[key]] >= since
        ]
        self._log.send(Answer(self._number, ask.id, heard))
        del self._asks[ask.partition]

    def _release(
        self, keys: list[SeriesKey], to: int, wanted_at: int, heard_at: int | None
    ) -> None:
        keys = list(dict.fromkeys(keys + self._engine.related(keys)))
        self._journal.release(keys, to, wanted_at, heard_at)
        progress = self._progress
        progress.see(self._services.topic_watcher.look(), self._number)
        grown = time.time() - progress.moves.grown_at < GROWTH_SECONDS
        cause = (
            f"the topic has grown to {progress.partitions} partitions" if grown else _BY_PRODUCER
        )
        self._services.monitor.status.moved("partitions_added" if grown else "producer", len(keys))
        log.log(
            logging.INFO if grown else logging.WARNING,
            "%d series moved from partition %d to %d with their state, such as %s: %s.",
            *(len(keys), self._number, to, " ".join(keys[0]), cause),
            extra={"kind": "moved"},
        )
