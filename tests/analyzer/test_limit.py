import re

import numpy as np
import pytest

from tests.streams import START, STEP, engine_with, feed


@pytest.mark.parametrize("rule", ["value>1000", "value<1000"])
def test_incidents_span_what_a_plain_pattern_finds(rule):
    """From two samples past the limit in a row, to the third in a row within it."""
    values = np.random.default_rng(0).uniform(900, 1100, 600)
    marks = "".join(np.where((values > 1000) == (">" in rule), "x", "o"))
    expected = []
    for run in re.finditer("xx.*?(ooo|$)", marks):
        expected.append(("open", run.start(), run.start() + 1))
        if run[1]:
            expected.append(("close", run.start(), run.end() - 1))

    def slot(time):
        return (time.timestamp() * 1000 - START) / STEP

    events = [e for e in feed(engine_with(limit=rule), values).events if e.kind == "limit"]
    assert len(expected) > 20
    assert [(e.state, slot(e.since), slot(e.time)) for e in events] == expected
