import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine.incidents import Incidents
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

START = 20_514 * DAY  # 2026-03-02
KEY = ("BCN-1/a", "down")


def notice(hour, state="open", kind="outage", since=None, seen=0.0, expected=100.0, reason=None):
    severity = "critical" if kind == "outage" else "warning"
    reason = reason or ("recovered" if state == "close" else None)
    times = START + hour * HOUR, START + (since or hour) * HOUR
    return Notice(0, 0, kind, state, severity, *times, expected, seen, "saw little", reason)


def window(start, until, station=KEY[0], kpi=None):
    return MaintenanceWindow(station, START + start * HOUR, START + until * HOUR, kpi)


def review(book, hour):
    return book.review(lambda key: START + hour * HOUR)


def play(notices, windows, reviews=range(24), restart=False):
    book, events = Incidents(), []
    book.mute(windows)
    for hour in range(24):
        events += [book.record(n, KEY, None) for n in notices if n.time == START + hour * HOUR]
        if hour in reviews or hour == 23:
            events += review(book, hour)
            if restart:
                dumped, book = json.dumps(book.dump()), Incidents()
                book.mute(windows)
                book.restore(json.loads(dumped))
    return [event for event in events if event]


def story(events):
    return [(event.time.hour, event.kind, event.reason or event.state) for event in events]


def test_an_incident_keeps_its_id_through_changes_and_replays():
    notices = [notice(1, kind="drop"), notice(2, "update", since=1), notice(3, "close", since=1)]
    events = play([*notices, notice(5)], [])
    assert [event.id == events[0].id for event in events] == [True, True, True, False]
    assert re.fullmatch("[0-9a-f]{16}", events[0].id)
    assert play(notices, []) == events[:3]


def test_each_series_and_family_has_an_incident_of_its_own():
    book = Incidents()
    for key in (KEY, ("BCN-1", "a/down")):
        for kind in ("outage", "silent", "shift", "drift"):
            book.record(notice(1, kind=kind), key, None)
    assert len({event.id for event in book.active()}) == 8
    closed = book.close_series(KEY, "evicted", START + 9 * HOUR)
    assert [(event.state, event.reason) for event in closed] == [("close", "evicted")] * 4
    assert {event.station for event in book.active()} == {"BCN-1"}
    assert book.record(notice(10, "close"), KEY, None) is None


def test_the_summary_reads_as_a_ticket():
    attributions = np.array([0, -1, 0, 3, 6.0])
    flat, time = np.ones(5), START + HOUR + 3 * MINUTE
    explanation = Explanation(
        time, 3 * MINUTE, "online", "", flat, flat, 1, "", 1, 1, attributions, {}, None, {}
    )
    drop = notice(1, kind="drop", seen=30)
    drop = replace(drop, remarks=("the data is erratic",), details={"focus": 2.0})
    event = Incidents().record(drop, KEY, explanation)
    assert event.summary == (
        "Drop at BCN-1/a (down) since 2026-03-02 01:00 UTC: saw little. The forecast for 01:03 "
        "rested most on the samples of 01:00 (60%), 00:57 (30%) and 00:51 (10%). "
        "The data is erratic."
    )
    assert (event.direction, event.size, event.details) == ("down", -0.7, {"focus": 2.0})
    assert attributions[-1] == 6


def test_fleet_drift_names_the_fleet_and_is_never_muted():
    book = Incidents()
    book.mute([window(0, 9, "*")])
    event = book.record(notice(1, kind="drift"), ("*", "down"), None)
    assert event.summary.startswith("Correlation drift across the fleet (down) since")


def test_an_outage_within_maintenance_is_never_told():
    assert play([notice(2), notice(5, "close", since=2)], [window(2, 5)]) == []


def test_an_outage_that_outlasts_maintenance_pages_when_it_ends():
    opened, closed = play([notice(3), notice(8, "close", since=3)], [window(2, 4), window(4, 5)])
    assert (opened.state, opened.severity) == ("open", "critical")
    assert (opened.time.hour, opened.since.hour, closed.id) == (5, 3, opened.id)


def test_an_open_incident_closes_as_muted_and_comes_back_under_a_new_id():
    events = play([notice(1)], [window(2, 5)])
    assert story(events) == [(1, "outage", "open"), (2, "outage", "muted"), (5, "outage", "open")]
    assert events[0].id == events[1].id != events[2].id


SETTLES = [notice(3, kind="drop", seen=30), notice(6, "close", "drop", 3, 30, reason="new_normal")]


def test_a_level_that_maintenance_left_lower_is_told():
    assert story(play(SETTLES, [window(2, 9)])) == [(9, "drop", "open"), (9, "drop", "new_normal")]


def test_a_level_that_maintenance_lowered_and_restored_is_not():
    back = [notice(8, kind="surge", seen=95, expected=30), notice(11, "close", "surge", 8)]
    assert story(play([*SETTLES, *back, notice(15)], [window(2, 9)])) == [(15, "outage", "open")]


@pytest.mark.parametrize(
    ("station", "kpi", "muted"),
    [
        ("*", None, True),
        ("bcn-*", None, True),
        ("BCN-1/A", "Down", True),
        ("BCN-1/a", "up", False),
        ("BCN-1", None, False),
        ("BCN-?*", None, False),
        ("[B]CN*", None, False),
    ],
)
def test_windows_match_by_name_or_star(station, kpi, muted):
    assert (play([notice(3)], [window(0, 30, station, kpi)]) == []) == muted


def test_a_reload_mutes_and_unmutes_what_is_open():
    book = Incidents()
    book.record(notice(3), KEY, None)
    book.mute([window(0, 2), window(2, 20)])
    assert story(review(book, 4)) == [(3, "outage", "muted")]
    assert book.active() == []
    book.mute([window(0, 2)])
    assert story(review(book, 6)) == [(6, "outage", "open")]
    assert len(book.active()) == 1
    assert review(book, 7) == []


@given(
    st.lists(st.integers(1, 22), unique=True).map(sorted),
    st.lists(st.tuples(st.integers(0, 22), st.integers(1, 6)), max_size=4),
    st.sets(st.integers(0, 23)),
    st.sampled_from(["recovered", "new_normal"]),
)
def test_neither_batches_nor_restarts_change_the_events(hours, spans, reviews, reason):
    notices = [
        notice(hour, "close", "drop", hours[at - 1], reason=reason)
        if at % 2
        else notice(hour, kind="drop")
        for at, hour in enumerate(hours)
    ]
    windows = [window(start, start + length) for start, length in spans]
    events = play(notices, windows)
    assert play(notices, windows, reviews, restart=True) == events
    assert [event.state for event in events] == (["open", "close"] * 30)[: len(events)]
    assert len({event.id for event in events}) == len(events[::2])
