import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gafcast.daemon.inputs.formats import REASONS
from tests.collectors import FORMS, Reading, Registry
from tests.daemon.formats.decoding import TIME, as_record, decoder_with
from tests.damaged_messages import damaged

NAMES = st.from_regex(r"[A-Zñ駅][a-z0-9._:/&<'\"-]{0,8}", fullmatch=True)
VALUES = st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)
TIMES = st.integers(10**9, TIME // 1000).map(lambda seconds: seconds * 1000)
READINGS = st.builds(Reading, NAMES, TIMES, st.dictionaries(NAMES, VALUES, min_size=1, max_size=5))


@pytest.fixture(scope="module")
def registry():
    with Registry() as running:
        yield running


@pytest.fixture(scope="module")
def decoder(registry):
    return decoder_with(schema_registry=registry.url)


@settings(max_examples=60)
@given(reading=READINGS)
def test_every_format_gives_back_what_was_written(reading, registry, decoder):
    expected = [(reading.time, (reading.station, k), v) for k, v in sorted(reading.named.items())]
    for form, write in FORMS.items():
        decoded = decoder.decode(list(map(as_record, write(reading, registry))), TIME)
        assert (sorted(row[:3] for row in decoded.rows), decoded.rejects) == (expected, []), form


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_message_gives_sound_samples_or_rejects(form, registry, decoder):
    chance, (message, *_) = (
        random.Random(1),
        FORMS[form](Reading("A", TIME, {"a": 1.5, "b": 2}), registry),
    )
    decoded = decoder.decode([as_record(damaged(message, chance)) for _ in range(400)], TIME)
    assert {reject.reason for reject in decoded.rejects} < set(REASONS)
    assert len(decoded.rejects) > 100
    assert len(decoded.keys) == len(decoded.value) == len(decoded.time)
    assert all(0 < len(name.encode()) <= 1024 for key in decoded.keys for name in key)
    again = decoder.decode([as_record(message) for _, message in decoded.messages()], TIME)
    assert (again.keys, again.rejects) == (decoded.keys, [])
