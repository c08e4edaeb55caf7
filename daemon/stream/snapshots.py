"""A partition's engine and progress as a snapshot, and back."""

import time
from typing import Any

import msgspec

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state import Header, Snapshot, Source
from gafcast.daemon.state.migrations import migrated
from gafcast.daemon.stream.progress import Progress

# A snapshot may be resumed with other values of these, and the log then says so.
_TUNING = {
    *(EngineSettings.model_fields.keys() - {"window", "step", "model"}),
    *("time_field", "station_field", "value_field", "kpi_field", "timezone", "evict_after"),
}


def tuning_of(settings: StreamSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=_TUNING)


def snapshot_of(
    number: int, engine: Engine, progress: Progress, source: Source, settings: StreamSettings
) -> Snapshot:
    facts, arrays = engine.dump()
    header = Header(
        source=source,
        partition=number,
        offset=progress.offset,
        series=len(engine.view),
        written=time.time(),
        model=engine.view.model.digest,
        settings=tuning_of(settings),
        confirmed=progress.confirmed,
    )
    return Snapshot(header, {"engine": facts, "progress": msgspec.to_builtins(progress)}, arrays)


def restore(engine: Engine, snapshot: Snapshot) -> Progress:
    """Raises ValueError if the state does not fit."""
    snapshot = migrated(snapshot)
    engine.restore(snapshot.facts["engine"], snapshot.arrays)
    return msgspec.convert(snapshot.facts["progress"], Progress, str_keys=True)
