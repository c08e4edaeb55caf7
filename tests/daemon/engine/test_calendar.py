from datetime import date

import numpy as np
import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon import replay
from tests.analyzer.detector import START
from tests.models.test_seasonality import QUARTER, offices


def warnings(stations, **options):
    """From the third week, by station."""
    frames = (
        pl.DataFrame(
            {"time": START + QUARTER * np.arange(len(values)), "station": name, "value": values}
        )
        for name, values in stations.items()
    )
    events = replay(pl.concat(frames), **options).events
    later = events.filter(
        pl.col("time").dt.date() >= date(2026, 3, 16), pl.col("kind").is_in(["drop", "surge"])
    )
    return set(later["station"])


def test_the_inventory_gives_a_station_its_own_zone(tmp_path):
    zones = {"BCN": "Europe/Madrid", "NYC": "America/New_York", "SEL": "Asia/Seoul"}
    stations = {name: offices(33, zone=zone) for name, zone in zones.items()}
    (inventory := tmp_path / "sites.csv").write_text(
        "station,timezone\nNYC,america/new_york\nSEL,Asia/Seoul\n"
    )
    assert warnings(stations, timezone="Europe/Madrid", inventory=inventory) == set()
    assert warnings(stations, inventory=inventory) == {"BCN"}
    inventory.write_text("station,timezone\nNYC,Eastern\n")
    with pytest.raises(InputError, match=r"line 2: timezone .Eastern."):
        warnings(stations, inventory=inventory)


def test_a_regions_holidays_are_sundays():
    stations = {"VLC": offices(21, closed=[date(2026, 3, 19)])}  # Saint Joseph's Day
    assert warnings(stations, holidays="es-vc") == set()
    assert warnings(stations, holidays="ES") == {"VLC"}


@pytest.mark.parametrize(
    ("code", "words"), [("Spain", "ISO 3166"), ("ES-XX", "regions of ES are .*CT")]
)
def test_unknown_holidays_are_refused_with_what_would_do(code, words):
    with pytest.raises(InputError, match=words):
        warnings({"A": offices(1)}, holidays=code)
