"""The history that the charts show: a ring of entries for each of a capped number of series."""

from collections.abc import Callable
from threading import Lock

import numpy as np

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.web.timeline import ENTRY
from gafcast.models.runtime.arrays import Floats, Ints, Records
from gafcast.models.runtime.compiled import compiled
from gafcast.models.runtime.durations import DAY

FEWEST_STEPS = 480  # a series: a day at 3 minutes, and still a full chart at coarser steps
MOST_STEPS = 2880  # a series: a day at 30 seconds; finer steps get less than a day
SEEDED_AT_ONCE = 100  # series, whose entries then stay in the cache
SMALL_FLEET_ENTRIES = 1_000_000  # 48 MB, which a small fleet may spend on looking further back
SMALL_FLEET_STEPS = 14_400  # a series: 30 days at 3 minutes, about 2 MB of JSON

# Past the cap, the highest priorities hold the rings. An incident's priority is its time in
# seconds, and for a critical one a day more, so that a day of warnings cannot push it out.
_VACANT, _ORDINARY, _WATCHED = -np.inf, -1e18, np.inf
_BONUS_SECONDS = {"warning": 0, "critical": DAY // 1000}

_UNSEEN, _NONE = -2, -1  # in place of a series' ring


class HistoryRings:
    """`past` gives the entries that a series begins with, when it comes with a window."""

    def __init__(
        self,
        cap: int,
        watched: Callable[[str], object],
        past: Callable[[EngineView, Ints], Records],
    ) -> None:
        self._cap, self._watched, self._past = cap, watched, past
        self._lock = Lock()
        self._ring_of: dict[Shard, Ints] = {}  # by series
        self._rings = np.zeros((0, 1), ENTRY)
        self._written = np.zeros(0, np.int64)  # entries, ever; this and the next two are by ring
        self._priorities = np.zeros(0)
        self._holders: dict[int, tuple[Shard, int]] = {}

    def attach(self, shard: Shard) -> None:
        with self._lock:
            self._ring_of[shard] = np.full(shard.engine.view.capacity, _UNSEEN, np.int32)
            restored = np.flatnonzero(shard.engine.view.filled)
            self._seed(shard, self._register(shard, restored))
            self._follow(shard, shard.engine.view.incidents())

    def add(self, shard: Shard, entries: Records, events: list[Event]) -> None:
        with self._lock:
            rings, needed = self._ring_of[shard], shard.engine.view.capacity
            if needed > len(rings):
                rings = np.pad(rings, (0, needed - len(rings)), constant_values=_UNSEEN)
                self._ring_of[shard] = rings
            series = entries["series"]
            held = rings[series]
            self._register(shard, np.unique(series[held == _UNSEEN]))
            _append(entries, rings, self._rings, self._written)
            if len(self._holders) < self._cap:  # others have left
                self._seed(shard, self._register(shard, np.unique(series[held == _NONE])))
            self._follow(shard, events)

    def forget(self, shard: Shard, series: Ints) -> None:
        with self._lock:
            rings = self._ring_of[shard]
            series = series[series < len(rings)]
            self._vacate(rings[series])
            rings[series] = _UNSEEN

    def detach(self, shard: Shard) -> None:
        with self._lock:
            self._vacate(self._ring_of.pop(shard))

    def read(self, shard: Shard, series: int) -> Records | None:
        """In arrival order. None for a series past the cap."""
        with self._lock:
            rings = self._ring_of.get(shard, ())
            if series >= len(rings) or rings[series] < 0:
                return None
            return self._unrolled(rings[series])

    def _register(self, shard: Shard, series: Ints) -> list[int]:
        if not len(series):
            return []
        self._ring_of[shard][series] = _NONE
        watched = [bool(self._watched(shard.engine.view.key(one)[0])) for one in series.tolist()]
        return self._compete(shard, series, np.where(watched, _WATCHED, _ORDINARY))

    def _follow(self, shard: Shard, events: list[Event]) -> None:
        numbers, priorities = shard.engine.view.numbers, dict[int, float]()
        for event in events:
            series = numbers.get((event.station, event.kpi))
            if series is not None and event.severity in _BONUS_SECONDS:
                priority = event.time.timestamp() + _BONUS_SECONDS[event.severity]
                priorities[series] = max(priority, priorities.get(series, priority))
        if priorities:
            won = self._compete(
                shard, np.array(list(priorities)), np.array(list(priorities.values()))
            )
            self._seed(shard, won)

    def _compete(self, shard: Shard, series: Ints, priorities: Floats) -> list[int]:
        """Returns the series that won a ring, which is then empty."""
        ring_of = self._ring_of[shard]
        held = ring_of[series] >= 0
        np.maximum.at(self._priorities, ring_of[series[held]], priorities[held])
        strongest = np.flatnonzero(~held)[np.argsort(-priorities[~held], kind="stable")][
            : self._cap
        ]
        if not len(strongest):
            return []
        series, priorities = series[strongest], priorities[strongest]
        if len(self._rings) < min(len(self._holders) + len(series), self._cap):
            self._grow(shard, series)
        rings = np.argsort(self._priorities, kind="stable")[: len(series)]
        won = priorities > self._priorities[rings]
        series, rings = series[won], rings[won]
        for ring, winner in zip(rings.tolist(), series.tolist(), strict=True):
            if loser := self._holders.get(ring):
                self._ring_of[loser[0]][loser[1]] = _NONE
            self._holders[ring] = shard, winner
        ring_of[series], self._priorities[rings], self._written[rings] = rings, priorities[won], 0
        winners: list[int] = series.tolist()
        return winners

    def _seed(self, shard: Shard, series: list[int]) -> None:
        """A series with a past begins with its window, which the heat map's first columns need."""
        for start in range(0, len(series), SEEDED_AT_ONCE):
            entries = self._past(shard.engine.view, np.array(series[start:][:SEEDED_AT_ONCE]))
            _append(entries, self._ring_of[shard], self._rings, self._written)

    def _grow(self, shard: Shard, series: Ints) -> None:
        # Fourfold, since growing copies every ring, and untouched memory costs nothing.
        count = min(max(len(self._holders) + len(series), 4 * len(self._rings)), self._cap)
        step = int(np.median(shard.engine.view.steps[series]))
        day = min(max(DAY // step, FEWEST_STEPS), MOST_STEPS) + shard.engine.view.window
        length = max(day, min(SMALL_FLEET_ENTRIES // count, SMALL_FLEET_STEPS))
        rings, written = np.zeros((count, length), ENTRY), np.zeros(count, np.int64)
        for ring in self._holders:
            entries = self._unrolled(ring)[-length:]
            rings[ring, : len(entries)], written[ring] = entries, len(entries)
        self._priorities = np.pad(
            self._priorities, (0, count - len(self._priorities)), constant_values=_VACANT
        )
        self._rings, self._written = rings, written

    def _vacate(self, rings: Ints) -> None:
        for ring in rings[rings >= 0].tolist():
            self._priorities[ring] = _VACANT
            del self._holders[ring]

    def _unrolled(self, ring: int) -> Records:
        written, length = self._written[ring], self._rings.shape[1]
        places = np.arange(max(written - length, 0), written) % length
        entries: Records = self._rings[ring].take(places)
        return entries


@compiled
def _append(entries: Records, ring_of: Ints, rings: Records, written: Ints) -> None:
    for i in range(len(entries)):
        ring = ring_of[entries[i].series]
        if ring >= 0:
            rings[ring, written[ring] % rings.shape[1]] = entries[i]
            written[ring] += 1
