"""From format 1: the detectors and the diagnosis."""

import numpy as np

from gafcast.analyzer.detect.lifecycle import INCIDENT, Phase
from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.models.runtime.arrays import Ints


def migrate(saved: SavedState) -> None:
    for field in ("usual_shift", "recent_shift", "shifts"):
        saved.take("diagnosis.series", field)
    for array in ("shifts.series", "drift.series"):
        age = saved.take(array, "age")
        _put_incident(saved, array, age, np.maximum(age - 1, 0), saved.take(array, "calm"))
    for track in saved.facts["engine"]["fleet"].values():
        phase = Phase.CLOSED if track["opened"] is None else Phase.OPEN
        track["incident"] = {"since": track.pop("since"), "calm": track.pop("calm")}
        track["incident"]["phase"], track["opened"] = phase.value, track["opened"] or 0

    array = "changes.episodes"
    kind, age = saved.arrays[array]["kind"], saved.take(array, "samples")
    _put_incident(saved, array, kind, age, saved.take(array, "back"))
    saved.rename(array, echo="cooldown", grave="critical_samples")
    saved.rename("changes.zeros", diary="run_history")


def _put_incident(saved: SavedState, array: str, is_open: Ints, age: Ints, calm: Ints) -> None:
    incident = np.zeros(len(age), INCIDENT)
    incident["since"], incident["age"], incident["calm"] = saved.take(array, "since"), age, calm
    incident["phase"] = np.where(is_open, np.where(calm, Phase.RECOVERING, Phase.OPEN), 0)
    saved.put(array, incident=incident)
