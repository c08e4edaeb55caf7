"""The rows and events that have come, and wait for their slot to be complete."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.digest import ROW, SIGN_OF_LIFE, Digest, IncidentEvent
from gafcast.analyzer.problems.series import AllSeries
from gafcast.models.runtime.arrays import Ints, Records
from gafcast.models.runtime.compiled import compiled
from gafcast.models.runtime.durations import HOUR

MOST_LATENESS = 3 * HOUR  # that is taken for a collector's habit
_BYTES = np.dtype((np.void, ROW.itemsize))  # numpy copies these many times faster than records
_series_of = attrgetter("station", "kpi")


class _Piece(NamedTuple):
    first: int  # slot
    rows: Records  # in order of slot


class _Events(msgspec.Struct):
    due: dict[int, list[IncidentEvent]] = {}  # by slot
    late: list[IncidentEvent] = []  # their slots had been judged
    late_since: int = 0  # by the wall clock
    wrong_clocks: set[str] = set()  # stations


class Backlog:
    def __init__(self, step: int) -> None:
        self._step, self._events = step, _Events()
        self._far = max(tuning.FAR_AHEAD // step, tuning.FAR_AHEAD_STEPS)
        self._pieces: list[_Piece] = []
        self._numbers: dict[int, Ints] = {}  # each partition's numbers, to the stage's or -1

    def add(self, digest: Digest, series: AllSeries, judged: int, now: int) -> int:
        """Returns by how many slots its rows were late. Those count only as signs of life."""
        numbers = self._name(digest, series)
        self.add_events(digest.events, digest.clock, judged, now)
        given = np.frombuffer(digest.rows, ROW)
        rows, latest = np.empty(len(given), ROW), digest.clock // self._step + self._far
        count, lateness, ordered = _admit(
            given, numbers, series.tables, digest.partition, judged, latest, rows
        )
        if count:
            rows = rows[:count] if ordered else _by_slot(rows[:count])
            self._pieces.append(_Piece(int(rows["slot"][0]), rows))
        return min(lateness, MOST_LATENESS // self._step)

    def add_events(
        self, events: Iterable[IncidentEvent], clock: int, judged: int, now: int
    ) -> None:
        waiting, reached = self._events, clock // self._step
        for event in events:
            slot = event.time // self._step
            if event.kind == "clock":  # it closes at once, and the clock stays as it is
                waiting.wrong_clocks.discard(event.station)
                if slot > reached + 1:
                    waiting.wrong_clocks.add(event.station)
            if slot > reached + 1 and (
                event.station in waiting.wrong_clocks or slot > reached + self._far
            ):
                # A fast clock must not delay its station's page.
                slot, ahead = reached + 1, (slot - reached - 1) * self._step
                event = replace(event, time=event.time - ahead, since=event.since - ahead)
            if slot > judged:
                waiting.due.setdefault(slot, []).append(event)
            else:
                waiting.late_since = waiting.late_since if waiting.late else now
                waiting.late.append(event)

    def take(self, until: int, first: int) -> tuple[Records, dict[int, list[IncidentEvent]]]:
        """All up to a slot. Late events go with the `first` that has not been judged."""
        taken, left = [], []
        for piece in self._pieces:
            cut = _cut(piece.rows, until) if piece.first <= until else 0
            if cut:
                taken.append(piece.rows[:cut].view(_BYTES))
            if cut < len(piece.rows):
                rest = piece.rows[cut:]
                left.append(_Piece(int(rest["slot"][0]), rest) if cut else piece)
        self._pieces = left
        rows = np.concatenate([np.zeros(0, _BYTES), *taken]).view(ROW)

        due, events = self._events.due, defaultdict(list)
        if self._events.late:
            events[first] = self.take_late()
        for slot in [slot for slot in due if slot <= until]:
            events[slot] += sorted(due.pop(slot), key=_series_of)
        return rows if _is_ordered(rows) else _by_slot(rows), events

    def is_overdue(self, now: int) -> bool:
        return bool(self._events.late) and now - self._events.late_since >= tuning.IDLE_WAIT

    def take_late(self) -> list[IncidentEvent]:
        late, self._events.late = self._events.late, []
        return sorted(late, key=_series_of)

    def last_slot(self) -> int:
        ends = (int(piece.rows["slot"][-1]) for piece in self._pieces)
        return max((*ends, *self._events.due), default=0)

    def renumber(self, numbers: Ints) -> None:
        """Each series' new number, or -1."""
        numbers = np.append(numbers, np.int32(-1))  # so that -1 stays -1
        self._numbers = {partition: numbers[old] for partition, old in self._numbers.items()}
        pieces, self._pieces = self._pieces, []
        for _, rows in pieces:
            rows["series"] = numbers[rows["series"]]
            if len(rows := rows[rows["series"] >= 0]):
                self._pieces.append(_Piece(int(rows["slot"][0]), rows))

    def dump(self) -> tuple[Any, dict[str, NDArray[Any]]]:
        rows = np.concatenate([np.zeros(0, _BYTES), *(p.rows.view(_BYTES) for p in self._pieces)])
        arrays = {f"numbers.{partition}": numbers for partition, numbers in self._numbers.items()}
        return msgspec.to_builtins(self._events, str_keys=True), arrays | {"rows": rows.view(ROW)}

    def restore(self, events: Any, arrays: dict[str, NDArray[Any]]) -> None:
        self._events = msgspec.convert(events, _Events, str_keys=True)
        rows = _by_slot(arrays["rows"].astype(ROW))
        self._pieces = [_Piece(int(rows["slot"][0]), rows)] if len(rows) else []
        for name, numbers in arrays.items():
            if name.startswith("numbers."):
                self._numbers[int(name.partition(".")[2])] = numbers

    def _name(self, digest: Digest, series: AllSeries) -> Ints:
        numbers = self._numbers.get(digest.partition, np.zeros(0, np.int32))
        if digest.numbers:
            if (short := max(digest.numbers) + 1 - len(numbers)) > 0:
                numbers = np.pad(numbers, (0, max(short, len(numbers) // 2)), constant_values=-1)
            numbers[digest.numbers] = series.admit(digest.stations, digest.kpis)
            self._numbers[digest.partition] = numbers
        return numbers


def _by_slot(rows: Records) -> Records:
    slots = rows["slot"] - rows["slot"].min(initial=2**32 - 1)
    order = np.argsort(
        slots.astype(np.uint16) if slots.max(initial=0) < 2**16 else slots, kind="stable"
    )
    return rows.view(_BYTES).take(order).view(ROW)


def _cut(rows: Records, until: int) -> int:
    return bisect_right(rows["slot"], until)


def _is_ordered(rows: Records) -> bool:
    return bool((rows["slot"][1:] >= rows["slot"][:-1]).all())


@compiled
def _admit(
    given: Records,
    numbers: Ints,
    tables: Any,
    partition: int,
    judged: int,
    latest: int,
    rows: Records,
) -> tuple[int, int, bool]:
    """Copy the rows that are still to be judged, under the stage's numbers."""
    count, lateness, ordered = 0, 0, True
    for row in given:
        series = numbers[row.series] if 0 <= row.series < len(numbers) else -1
        if series < 0 or row.slot > latest:  # retention has deleted its name; or a wrong time
            continue
        state = tables.series[series]
        state.partition = partition
        if row.slot > judged:
            ordered &= count == 0 or rows[count - 1].slot <= row.slot
            rows[count] = row
            rows[count].series = series
        else:
            lateness = max(lateness, judged + 1 - row.slot)
            rows[count].series, rows[count].patience = series, row.patience
            rows[count].slot = judged + 1
            rows[count].ratio = SIGN_OF_LIFE
            ordered = False
        count += 1
    return count, lateness, ordered
