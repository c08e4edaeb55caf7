"""From format 1: shift, drift and the diagnosis."""

import numpy as np

from gafcast.analyzer.detect.drift.symptoms import SYMPTOMS
from gafcast.analyzer.detect.lifecycle import INCIDENT, Phase
from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.models.runtime.arrays import Ints, Records


def migrate(saved: SavedState) -> None:
    for field in ("usual_shift", "recent_shift", "shifts"):
        saved.take("diagnosis.series", field)
    for array in ("shifts.series", "drift.series"):
        since, age, calm = (saved.take(array, field) for field in ("since", "age", "calm"))
        saved.put(array, incident=incidents(age, since, np.maximum(age - 1, 0), calm))
    for track in saved.facts["engine"]["fleet"].values():
        for tally in track["tallies"].values():
            tally["sums"] += [0] * SYMPTOMS
        phase = Phase.CLOSED if track["opened"] is None else Phase.OPEN
        track["incident"] = {"since": track.pop("since"), "calm": track.pop("calm")}
        track["incident"]["phase"], track["opened"] = phase.value, track["opened"] or 0


def incidents(is_open: Ints, since: Ints, age: Ints, calm: Ints) -> Records:
    incident = np.zeros(len(age), INCIDENT)
    incident["since"], incident["age"], incident["calm"] = since, age, calm
    incident["phase"] = np.where(is_open, np.where(calm, Phase.RECOVERING, Phase.OPEN), 0)
    return incident
