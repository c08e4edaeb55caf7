"""Turns what the detectors found in a batch, and the silences that it reveals, into events."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache

import numpy as np

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.silence import Silence
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine.batch import Outcome
from gafcast.daemon.engine.grid import Grid
from gafcast.daemon.engine.incidents import Event, Incidents, Sighting, Signal
from gafcast.daemon.engine.late import listen, unless_on_time
from gafcast.daemon.engine.ratios import Ratios
from gafcast.daemon.engine.registry import Registry
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.models.runtime.arrays import Ints, Records
from gafcast.models.runtime.stage import ROW


class EventRecorder:
    """It has no state of its own: it advances `silence` and `incidents`, and reads the rest."""

    def __init__(
        self, registry: Registry, ratios: Ratios, grid: Grid, silence: Silence, incidents: Incidents
    ) -> None:
        self._registry, self._ratios, self._grid = registry, ratios, grid
        self._silence, self._incidents = silence, incidents

    def record(self, outcome: Outcome) -> tuple[list[Event], dict[str, Explanation]]:
        """The events by time, and by id the explanation of each forecast that opened one."""
        blocks, steps = outcome.findings, self._grid.series["step"]
        silences, on_time = listen(
            self._silence, outcome.series, outcome.reached, steps, outcome.in_backlog
        )
        told = [
            (unless_on_time(one, on_time), self._registry[one.series], why)
            for found in blocks
            for one, why in found.notices
        ]
        for notice in silences:
            key = self._registry[notice.series]
            # A ratio's silence is that of its operands.
            excused = self._grid.has_wrong_step(notice.series) or key[1] in self._ratios.names
            if notice.state == "close" or not excused:
                told.append((notice, key, None))
        return self._events(told, self._sighting([found.standing for found in blocks]))

    def _sighting(self, standing: list[Records]) -> Sighting:
        @cache
        def by_series() -> tuple[Ints, Ints]:
            rows = np.concatenate([np.zeros(0, ROW), *standing])
            order = np.argsort(rows["series"], kind="stable")
            return rows["series"][order], rows["time"][order]

        def first(key: SeriesKey, start: int) -> int | None:
            (series, times), number = by_series(), self._registry.numbers[key]
            seen = times[slice(*series.searchsorted(np.array([number, number + 1], series.dtype)))]
            return next(iter(seen[seen >= start].tolist()), None)

        return first

    def _events(
        self,
        told: Iterable[tuple[Notice | Signal, SeriesKey, Explanation | None]],
        sighting: Sighting,
    ) -> tuple[list[Event], dict[str, Explanation]]:
        events, evidence = [], {}
        for notice, key, explanation in told:
            if isinstance(notice, Signal):
                events += self._incidents.signal(notice, key, sighting)
            elif event := self._incidents.record(notice, key, explanation, sighting):
                events.append(event)
                if explanation and event.state == "open":
                    evidence[event.id] = explanation
        events += self._incidents.review(self._now_of, sighting)
        return _in_order(events), evidence

    def _now_of(self, key: SeriesKey) -> int:
        series = self._registry.numbers.get(key)
        if series is None:
            return self._silence.clock
        if self._silence.silent(np.array([series]))[0]:  # its sample of this round may yet come
            return self._silence.clock - int(self._grid.series["step"][series])
        return int(self._grid.series["newest"][series])


def _in_order(events: list[Event]) -> list[Event]:
    """By time. A series' time may go back, yet an incident's events keep their order."""
    reached: dict[str, datetime] = {}

    def place(event: Event) -> tuple[datetime, str, str]:
        before = reached.get(event.id, event.time)
        reached[event.id] = time = max(before, event.time)
        return time, event.station, event.kpi

    return sorted(events, key=place)
