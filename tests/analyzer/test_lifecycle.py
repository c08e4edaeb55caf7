import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.lifecycle import INCIDENT, Incident, Transition


@given(st.lists(st.booleans(), max_size=30), st.integers(1, 4), st.integers(1, 20), st.booleans())
def test_an_incident_ends_at_its_first_long_calm_or_first_bad_look_when_overdue(
    calms, needed, due, as_record
):
    endings = [
        (at, Transition.RECOVERED if calm else Transition.SETTLED)
        for at, calm in enumerate(calms)
        if (sum(calms[: at + 1][-needed:]) == needed if calm else at >= due)
    ]
    incident = np.zeros(1, INCIDENT).view(np.recarray)[0] if as_record else Incident()
    lifecycle.begin(incident)
    found = []
    for at, calm in enumerate(calms):
        if lifecycle.is_open(incident):
            found.append((at, lifecycle.advance(incident, calm, needed, at >= due)))
    assert [each for each in found if each[1]] == endings[:1]
    assert lifecycle.is_open(incident) == (not endings)
