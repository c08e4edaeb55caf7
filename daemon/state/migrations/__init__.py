"""Brings a snapshot of any released format up to today's.

An engine restores arrays and their fields by name, so what is only new needs nothing here. What
is renamed, derived or dropped needs a step, and a restore refuses whatever is left over.
"""

from collections.abc import Callable

from msgspec.structs import replace

from gafcast.daemon.state.migrations import changes_1, detect_1, engine_1, models_1
from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.daemon.state.snapshot import FORMAT_VERSION, Snapshot

# By the format that they start from. Each list leads to the next format.
STEPS: dict[int, list[Callable[[SavedState], None]]] = {
    1: [
        models_1.migrate,
        engine_1.migrate,
        detect_1.migrate,
        changes_1.migrate,
    ],
}


def migrated(snapshot: Snapshot) -> Snapshot:
    """It takes over the given one's facts and arrays, so that a large one is not held twice."""
    saved = SavedState(*snapshot)
    for version in range(snapshot.header.version, FORMAT_VERSION):
        for step in STEPS[version]:
            step(saved)
    return Snapshot(replace(saved.header, version=FORMAT_VERSION), saved.facts, saved.arrays)
