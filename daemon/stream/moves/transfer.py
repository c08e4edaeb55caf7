"""Takes series out of one partition's engine, and puts them into another's."""

import logging
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import SeriesKey, as_time
from gafcast.daemon.state.snapshot import DamagedError, read_snapshot, write_snapshot
from gafcast.daemon.stream.moves.messages import Release
from gafcast.daemon.stream.progress import Progress
from gafcast.daemon.stream.publisher import Publisher
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.snapshots import restore, snapshot_of
from gafcast.models.runtime.arrays import Ints

log = logging.getLogger(__name__)


class Packed(NamedTuple):
    state: bytes
    carried: list[str]
    untold: list[Event]


class Transfer:
    def __init__(self, publisher: Publisher, progress: Progress, services: Services) -> None:
        self._shard, self._engine = publisher.shard, publisher.shard.engine
        self._publisher, self._progress, self._services = publisher, progress, services

    def pack(self, keys: Sequence[SeriesKey], heard_at: int | None) -> Packed:
        """Changes nothing. The receiver first heard them at `heard_at`, or None if long ago.

        A silence that had opened by then is real, and goes with them. Any other is left behind.
        """
        untold = self._publisher.untold(keys)
        false = {
            event.id: (event.station, event.kpi)
            for event in untold
            if (event.kind, event.state) == ("silent", "open")
            and (heard_at is None or heard_at <= as_time(event.time))
        }
        parcel, services = self._services.new_engine(), self._services
        here = [key for key in keys if key in self._engine.view.numbers]
        parcel.max_series = len(here)
        parcel.copy(self._engine, _numbers(self._engine, here), parcel.admit(here))
        parcel.reset_silence(_numbers(parcel, here if heard_at is None else [*false.values()]))

        blank, file = Progress(self._progress.origin, 0, 0, False, 0, None), BytesIO()
        snapshot = snapshot_of(0, parcel, blank, services.store.source, services.settings)
        write_snapshot(file, snapshot)
        carried = [event.id for event in parcel.view.incidents()]
        return Packed(file.getvalue(), carried, [e for e in untold if e.id not in false])

    def release(self, release: Release) -> None:
        series = _numbers(self._engine, release.keys)
        with self._shard.lock:
            closes = self._engine.retire(series, "moved")
        self._publisher.hand_over(release.keys, series, closes, release.carried)

    def adopt(self, release: Release) -> None:
        parcel, engine = self._services.new_engine(), self._engine
        try:
            restore(parcel, read_snapshot(release.state))
        except (InputError, DamagedError, ValueError) as error:
            log.error("Series from partition %d start cold: %s.", release.partition, error)
            return
        keys = [key for key in parcel.view.numbers if self._is_better(parcel, key)]
        self._publisher.retire(_numbers(engine, keys), "moved")
        with self._shard.lock:
            engine.max_series = len(engine.view) + len(keys)  # their memory was freed, or found
            series = engine.admit(keys)
            incidents = engine.copy(parcel, _numbers(parcel, keys), series)

        still_open = {event.id for event in engine.view.incidents()}
        outdated = _numbers(parcel, list(parcel.view.numbers.keys() - set(keys)))
        closes = [e for e in parcel.retire(np.sort(outdated), "moved") if e.id not in still_open]
        self._publisher.take_over(
            series, release.untold + closes, [replace(event, state="update") for event in incidents]
        )

    def _is_better(self, parcel: Engine, key: SeriesKey) -> bool:
        """Whether to prefer it to what has been learned here, if the answer came too late."""
        view = self._engine.view
        if (ours := view.numbers.get(key)) is None:
            return True
        times = view.samples(np.array([ours])).time
        newest = parcel.view.newest[parcel.view.numbers[key]]
        return bool(2 * view.filled[ours] < self._engine.settings.window and (times > newest).all())


def _numbers(engine: Engine, keys: Sequence[SeriesKey]) -> Ints:
    """Of those that it has."""
    numbers = engine.view.numbers
    return np.array([numbers[key] for key in keys if key in numbers], np.int64)
