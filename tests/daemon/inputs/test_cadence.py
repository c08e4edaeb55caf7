"""What the times of a topic's first samples say of its step."""

import pytest

from gafcast.daemon.inputs.cadence import Cadence
from tests.streams import START, STEP


def heard(*series):
    """Each series is the slots of its samples."""
    cadence = Cadence(STEP)
    samples = [(n, START + round(slot * STEP)) for n, slots in enumerate(series) for slot in slots]
    for name, time in samples[::-1] + samples:
        cadence.hear([name], [time])
    return cadence


@pytest.mark.parametrize(
    ("series", "step", "other"),
    [
        pytest.param([[0]] * 9, None, None, id="first samples"),
        pytest.param([[0, 1]] * 5 + [[0]] * 4, 1, None, id="on step"),
        pytest.param([[0, 5]], None, 5, id="one series may have had a gap"),
        pytest.param([[0, 5, 10, 15, 20]], 5, 5, id="one slow series"),
        pytest.param([[0, 5]] * 4 + [[0]] * 90, None, 5, id="a slow fleet's second round begins"),
        pytest.param([[0, 2 / 3]] * 4, None, 2 / 3, id="a fast fleet"),
        pytest.param([[0, 2], [0, 3], [0, 5], [0, 8]], None, None, id="unlike gaps"),
        pytest.param([[0, 5, 6]] * 4, 1, None, id="one gap in all"),
        pytest.param([[0, 5]] * 4 + [[0, 1]] * 4 + [[0]] * 9, None, None, id="a slow half"),
        pytest.param([[0, 5]] * 4 + [[0, 2, 9, 12, 20, 22]], None, None, id="no more to wait for"),
    ],
)
def test_the_step_is_known_suspected_or_neither(series, step, other):
    cadence = heard(*series)
    assert (cadence.step(), cadence.other_step()) == (step and step * STEP, other and other * STEP)
    assert cadence.step([1]) is cadence.other_step([1]) is None
