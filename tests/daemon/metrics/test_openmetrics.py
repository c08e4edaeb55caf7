from collections import defaultdict

import numpy as np
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from gafcast import InputError
from gafcast.daemon.metrics import openmetrics
from gafcast.daemon.metrics.openmetrics import OpenMetricsFile
from gafcast.daemon.settings.serving import ServingSettings
from tests.daemon.metrics.rig import Rig, Scrape, monitor_with
from tests.streams import START, STEP

FLEET = ["A", 'B "2"\\', "C"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "metrics.om"


def points(path):
    """By time. The parser is strict about the format's order and repeats."""
    found = defaultdict(dict)
    for family in text_string_to_metric_families(path.read_text()):
        for sample in family.samples:
            key = sample.name, *sorted(sample.labels.items())
            found[round(float(sample.timestamp) * 1000)][key] = sample.value
    return found


def test_the_file_holds_what_scrapes_at_the_time_would_have(path, monkeypatch):
    monkeypatch.setattr(openmetrics, "PIECE_ROWS", 100)
    file = OpenMetricsFile(path, ServingSettings(public_url="http://page"))
    monitor = monitor_with()
    monitor.attach_problems([])
    rig, scrapes = Rig(file, monitor), {}
    for steps, dark in ((1, ""), (130, ""), (6, "A"), (20, "")):
        rig.run(FLEET, steps, dark)
        scrapes[START + (rig.slot - 1) * STEP] = Scrape(monitor).samples
    file.close()

    written = points(path)
    names = {key[0] for at in written.values() for key in at}
    assert {"gafcast_event_active", "gafcast_fleet_relative_error", "gafcast_focus"} <= names
    for time, samples in scrapes.items():
        live = {(s.name, *sorted(s.labels.items())): s.value for s in samples if s.name in names}
        assert written[time] == pytest.approx(live)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("minutes", "apart"), [(2, 2), (15, 5), (60, 5), (1440, 1440)])
def test_slow_samples_are_repeated_so_that_prometheus_keeps_showing_them(path, minutes, apart):
    rig = Rig(file := OpenMetricsFile(path, ServingSettings()), step=f"{minutes}m")
    for sample in range(3):
        rig.send({"A": sample}, slot=sample * minutes * 60_000 / STEP)
    file.close()
    times = sorted(points(path))
    assert set(np.diff(times)) == {apart * 60_000}


def test_past_the_cap_a_series_that_ever_had_an_incident_is_written_whole(path):
    file = OpenMetricsFile(path, ServingSettings(metrics_cap=2))
    rig = Rig(file, warnings_per_week=0.01)
    rig.run(FLEET, 130)
    rig.run(FLEET, 6, dark="C")
    file.close()
    first = points(path)[START]
    assert {dict(key[1:])["station"] for key in first if key[0] == "gafcast_observed"} == {"C"}
    assert first["gafcast_series_left_out",] == 2
    assert first["gafcast_fleet_series", ("kpi", "down")] == 3


def test_no_samples_make_an_empty_but_valid_file(path):
    OpenMetricsFile(path, ServingSettings()).close()
    assert path.read_text() == "# EOF\n"


def test_a_path_that_cannot_be_written_is_refused_before_the_replay(path):
    path.touch()
    with pytest.raises(InputError, match="cannot write"):
        OpenMetricsFile(path / "below", ServingSettings())
