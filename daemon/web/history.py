"""The last day of entries, in a ring for each of a capped number of series."""

from threading import Lock

import numpy as np

from gafcast.daemon.observer import Shard
from gafcast.daemon.web.timeline import ENTRY, window_entries
from gafcast.models.arrays import Ints, Records
from gafcast.models.compiled import compiled
from gafcast.models.stage import DAY

FEWEST_STEPS = 480  # a series: a day at 3 minutes, and still a full chart at coarser steps
MOST_STEPS = 2880  # a series: a day at 30 seconds; finer steps get less than a day
SMALL_FLEET_ENTRIES = 1_000_000  # 40 MB, which a small fleet may spend on looking further back
SMALL_FLEET_STEPS = 14_400  # a series: 30 days at 3 minutes, about 2 MB of JSON

_NONE = -1


class History:
    """The first `cap` series to appear get a ring. One that leaves hands it to a newcomer."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._lock = Lock()
        self._rings = np.zeros((0, 1), ENTRY)
        self._written = np.zeros(0, np.int64)  # by ring, ever
        self._vacant: list[int] = []
        self._ring_of: dict[Shard, Ints] = {}  # by series

    def attach(self, shard: Shard) -> None:
        """Restored series begin with their windows, which the heat map's first columns need."""
        engine = shard.engine
        with self._lock:
            self._ring_of[shard] = np.full(len(engine.registry.keys), _NONE, np.int32)
            for series in self._enrol(shard, np.flatnonzero(engine.grid.series["filled"])):
                entries = window_entries(engine, series)
                _append(entries, self._ring_of[shard], self._rings, self._written)

    def add(self, shard: Shard, entries: Records) -> None:
        with self._lock:
            rings, needed = self._ring_of[shard], len(shard.engine.grid.series)
            if needed > len(rings):
                rings = np.pad(rings, (0, needed - len(rings)), constant_values=_NONE)
                self._ring_of[shard] = rings
            if self._vacant or len(self._rings) < self._cap:
                series = entries["series"]
                self._enrol(shard, np.unique(series[rings[series] == _NONE]))
            _append(entries, rings, self._rings, self._written)

    def forget(self, shard: Shard, series: Ints) -> None:
        with self._lock:
            rings = self._ring_of[shard]
            series = series[series < len(rings)]
            self._vacate(rings[series])
            rings[series] = _NONE

    def detach(self, shard: Shard) -> None:
        with self._lock:
            self._vacate(self._ring_of.pop(shard))

    def read(self, shard: Shard, series: int) -> Records | None:
        """In arrival order. None for a series past the cap."""
        with self._lock:
            rings = self._ring_of.get(shard, ())
            if series >= len(rings) or rings[series] == _NONE:
                return None
            return self._unrolled(rings[series])

    def _enrol(self, shard: Shard, series: Ints) -> list[int]:
        lacking = min(len(series) - len(self._vacant), self._cap - len(self._rings))
        if lacking > 0:
            step = int(np.median(shard.engine.grid.series["step"][series]))
            steps = min(max(DAY // step, FEWEST_STEPS), MOST_STEPS)
            # Fourfold, since growing copies every ring, and untouched memory costs nothing.
            count = min(max(len(self._rings) + lacking, 4 * len(self._rings)), self._cap)
            self._grow(count, steps + shard.engine.settings.window)
        chosen: list[int] = series[: len(self._vacant)].tolist()
        self._ring_of[shard][chosen] = [self._vacant.pop() for _ in chosen]
        return chosen

    def _grow(self, count: int, length: int) -> None:
        length = max(length, min(SMALL_FLEET_ENTRIES // count, SMALL_FLEET_STEPS))
        rings, written = np.zeros((count, length), ENTRY), np.zeros(count, np.int64)
        for ring in range(len(self._rings)):
            entries = self._unrolled(ring)[-length:]
            rings[ring, : len(entries)], written[ring] = entries, len(entries)
        self._vacant[:0] = range(count - 1, len(self._rings) - 1, -1)
        self._rings, self._written = rings, written

    def _vacate(self, rings: Ints) -> None:
        rings = rings[rings != _NONE]
        self._written[rings] = 0
        self._vacant += rings.tolist()

    def _unrolled(self, ring: int) -> Records:
        written, length = self._written[ring], self._rings.shape[1]
        entries: Records = self._rings[ring].take(
            np.arange(max(written - length, 0), written), mode="wrap"
        )
        return entries


@compiled
def _append(entries: Records, ring_of: Ints, rings: Records, written: Ints) -> None:
    for i in range(len(entries)):
        ring = ring_of[entries[i].series]
        if ring != _NONE:
            rings[ring, written[ring] % rings.shape[1]] = entries[i]
            written[ring] += 1
