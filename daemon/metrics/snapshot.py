"""A copy of what one shard's engine last said, which a scrape reads in the engine's place.

The engine may hold its own lock for seconds. This one is held for the time of a copy.
"""

import time
from collections.abc import Callable, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.silence import SPARE_STEPS
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.shadow import COMPARED
from gafcast.daemon.metrics.figures import FIGURES, copy_figures
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Ints, Records, fields
from gafcast.models.runtime.compiled import allocating
from gafcast.models.runtime.durations import HOUR, MINUTE

LEAST_PATIENCE = 15 * MINUTE  # with a quiet feed, however short its step: a broker may restart
LINGER = HOUR  # a series keeps its metrics this long after an incident, to show the recovery

ENTRY = fields(
    latest=FIGURES,
    patience="i8",  # how long the whole feed may be quiet before `latest` is out of date
    lingers="i8",  # until the shard's clock passes this
    known="?",  # it has a key
    watched="?",
    silent="?",
    gap="?",  # its newest delivery had no usable value
)
_BYTES = np.dtype((np.void, ENTRY.itemsize))  # numpy copies these whole, and records field by field


def _optional(durations: int, shadowed: bool) -> np.dtype[np.void]:
    """What `--ahead`, `--limit` and `--shadow` add to an entry."""
    return fields(ahead=("f8", (durations, 3)), chance="f8", compared=(COMPARED, (int(shadowed),)))


class View(NamedTuple):
    """A partition at one moment, for the scrape to keep."""

    names: pl.DataFrame  # null where a series has left
    entries: Records
    incidents: list[Event]
    troubled: list[int | None]  # each incident's series
    clock: int
    quiet: float  # milliseconds since the last forecast was made
    optional: Records = np.zeros(0, _optional(0, False))
    lead_names: tuple[str, ...] = ()
    shadow: Model | None = None

    def current(self, live: bool) -> Bools:
        """Which series have a value that still stands."""
        entries = self.entries
        current: Bools = (entries["latest"]["filled"] > 0) & ~entries["silent"] & ~entries["gap"]
        return current & (entries["patience"] > self.quiet) if live else current


class MetricsSnapshot:
    """`view` is for any thread; the rest is for the one that runs the engine."""

    def __init__(self, engine: Engine, watched: Callable[[str], object]) -> None:
        self.engine = engine
        self._watched = watched
        self._lock = Lock()
        self._entries = np.zeros(0, ENTRY)
        settings, durations = engine.settings, len(engine.view.leads.durations)
        self._has_optional = bool(durations or settings.limit or settings.shadow)
        self._optional = np.zeros(0, _optional(durations, bool(settings.shadow)))
        self.names = engine.view.names()  # replaced, never changed
        self._incidents: dict[str, tuple[Event, int | None]] = {}
        self._clock = 0
        self._heard = time.monotonic()
        everyone = np.fromiter(engine.view.numbers.values(), np.int32)
        self.update(everyone, engine.view.incidents(), heard=True)

    def update(self, series: Ints, events: Sequence[Event], heard: bool) -> None:
        engine, count = self.engine, len(self.engine.view.keys)
        view, deliveries = engine.view, engine.view.deliveries
        with self._lock:
            self._follow_names()
            for new in _copy(series, view.latest, view.scores, deliveries, self._entries):
                if self._watched(view.key(new)[0]):
                    self._entries["watched"][new] = True
            if self._has_optional:
                self._copy_optional(series[series >= 0])
            # Series fall silent only as the clock moves, which it does twice a round of samples.
            if self._clock != engine.view.clock:
                self._clock = engine.view.clock
                self._entries["silent"][:count] = view.silent[:count]
            if heard:
                self._heard = time.monotonic()
            self._record(events)

    def forget(self, series: Ints, events: Sequence[Event]) -> None:
        with self._lock:
            self._follow_names()
            self._record(events)
            self._entries[series] = np.zeros((), ENTRY)
            self._optional["compared"][series] = np.zeros((), COMPARED)

    def view(self) -> View:
        with self._lock:
            entries = self._entries[: len(self.names)].view(_BYTES).copy().view(ENTRY)
            optional = self._optional[: len(self.names)].copy()
            names, incidents = self.names, list(self._incidents.values())
            clock, quiet = self._clock, 1000 * (time.monotonic() - self._heard)
        events, troubled = [pair[0] for pair in incidents], [pair[1] for pair in incidents]
        leads, shadow = self.engine.view.leads.names, self.engine.view.shadow
        return View(names, entries, events, troubled, clock, quiet, optional, leads, shadow)

    def _copy_optional(self, series: Ints) -> None:
        view, optional = self.engine.view, self._optional
        optional["ahead"][series], optional["chance"][series] = (
            view.ahead(series),
            view.chance(series),
        )
        if view.shadow:
            optional["compared"][series, 0] = view.compared(series)

    def _follow_names(self) -> None:
        self.names = self.engine.view.names()
        if (count := len(self.names)) > len(self._entries):
            grown = np.zeros(max(count, len(self._entries) * 3 // 2), ENTRY)
            grown.view(_BYTES)[: len(self._entries)] = self._entries.view(_BYTES)
            self._entries, kept = grown, self._optional
            self._optional = np.zeros(len(grown), kept.dtype)
            self._optional["chance"] = np.nan
            self._optional[: len(kept)] = kept

    def _record(self, events: Sequence[Event]) -> None:
        for event in events:
            series = self.engine.view.numbers.get((event.station, event.kpi))
            if event.state != "close":
                self._incidents[event.id] = event, series
                continue
            self._incidents.pop(event.id, None)
            if series is not None and event.severity != "info":
                self._entries["lingers"][series] = int(event.time.timestamp() * 1000) + LINGER


@allocating
def _copy(
    series: Ints, latest: Records, scores: Records, deliveries: Records, entries: Records
) -> list[int]:
    """Returns the series that had not been seen."""
    new = [0 for _ in range(0)]
    for number in series:
        if number < 0:
            continue
        entry, delivery = entries[number], deliveries[number]
        copy_figures(latest[number], scores[number], entry.latest)
        entry.silent = lifecycle.is_open(delivery.incident)
        entry.gap = 2 * (entry.latest.time - delivery.newest) <= delivery.step
        longest_gap = max(int(delivery.normal_gap), delivery.step)
        entry.patience = max(SPARE_STEPS * delivery.step + 2 * longest_gap, LEAST_PATIENCE)
        if not entry.known:
            entry.known = True
            new.append(number)
    return new
