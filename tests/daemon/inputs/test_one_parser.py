from zoneinfo import ZoneInfo

import polars as pl
import pytest

from gafcast.daemon.inputs.parse.localize import instants
from gafcast.daemon.inputs.parse.times import parse_times
from gafcast.daemon.inputs.parse.values import UnreadableError, read_time

MADRID = ZoneInfo("Europe/Madrid")
TIME = 1_792_875_600_000  # 2026-10-24 21:00 UTC


@pytest.mark.parametrize(
    "text",
    [
        *("2026-10-24 23:00", "20261024T210000Z", "2026/10/24 23:00 CEST", "24-OCT-26 23:00"),
        *("Sat, 24 Oct 2026 21:00:00 GMT", "24.10.2026 11:00 PM", "1792875600", "1792875600000000"),
    ],
)
def test_a_file_and_a_message_read_a_time_alike(text):
    (in_a_file,), _ = instants(parse_times(pl.Series([text]), "dmy"), MADRID)
    assert in_a_file == read_time(text, MADRID, 0, "dmy") == TIME


def test_a_message_needs_the_order_of_a_date_even_past_the_12th():
    with pytest.raises(UnreadableError) as refused:
        read_time("24/10/2026 23:00", MADRID, 0)
    assert "--date-order" in refused.value.detail
