import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.analyzer.detect.silence import Silence
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from tests import streams

START = 20_514 * DAY
STEP = 3 * MINUTE
DELIVERY = np.dtype([(name, "i8") for name in ("arrival", "series", "time", "step")])


def sent(series, length=DAY, step=STEP, burst=1, delay=0, clock_error=0, without=(0, 0)):
    """One series' deliveries, `burst` samples at a time, with none in the span `without`."""
    slots = np.arange(length // step)
    slots = slots[(slots * step < without[0]) | (slots * step >= without[1])]
    deliveries = np.zeros(len(slots), DELIVERY)
    deliveries["arrival"] = (slots // burst + 1) * burst * step + delay
    deliveries["series"], deliveries["step"] = series, step
    deliveries["time"] = START + slots * step + clock_error
    return deliveries


def merged(fleet):
    return np.sort(np.concatenate(fleet), order=["arrival", "series", "time"])


def listen(deliveries, silence=None):
    if silence is None:
        silence = Silence()
        silence.grow(deliveries["series"].max() + 1)
    steps = np.zeros(len(silence.deliveries), np.int64)
    steps[deliveries["series"]] = deliveries["step"]
    found = silence.update(deliveries["series"], deliveries["time"], steps)
    return silence, found


def turns(fleet):
    return [(n.series, n.state) for n in listen(merged(fleet))[1]]


@pytest.mark.parametrize("others", [1, 2, 50])
def test_a_series_that_stops_is_silent_within_a_few_steps_until_it_returns(others):
    fleet = [sent(0, without=(5 * HOUR, 8 * HOUR))] + [sent(n + 1) for n in range(others)]
    opened, closed = listen(merged(fleet))[1]
    assert (opened.series, opened.kind, opened.since) == (0, "silent", START + 5 * HOUR)
    assert 3 * STEP <= opened.time - opened.since <= 6 * STEP
    assert (closed.reason, closed.time, closed.since) == (
        "recovered",
        START + 8 * HOUR,
        opened.since,
    )


def test_a_lost_sample_or_two_is_no_silence():
    assert turns([sent(n, without=(n * HOUR, n * HOUR + 2 * STEP)) for n in range(20)]) == []


def test_a_retired_cell_is_reported_once_and_is_later_overdue():
    silence, found = listen(merged([sent(0, 2 * HOUR), sent(1), sent(2)]))
    assert [(n.series, n.state) for n in found] == [(0, "open")]
    assert silence.silent(np.arange(3)).tolist() == [True, False, False]
    assert silence.overdue(21 * HOUR).tolist() == [0]
    assert silence.overdue(23 * HOUR).tolist() == []
    silence.forget(np.array([0]))
    assert silence.overdue(0).tolist() == []


def test_cells_retired_one_by_one_do_not_stop_the_clock():
    fleet = [sent(n, (n + 2) * HOUR) for n in range(10)]
    assert turns(fleet) == [(n, "open") for n in range(9)]


@pytest.mark.parametrize(("stations", "left"), [(3, 1), (10, 1), (100, 49), (100, 10)])
def test_when_most_stop_the_clock_follows_the_rest(stations, left):
    fleet = [sent(n, DAY if n < left else 6 * HOUR) for n in range(stations)]
    silence, found = listen(merged(fleet))
    assert [(n.series, n.state) for n in found] == [(n, "open") for n in range(left, stations)]
    assert all(n.time - n.since == 4 * STEP for n in found)  # as when a few stop
    assert silence.clock >= START + DAY - 6 * STEP
    assert silence.overdue(17 * HOUR).tolist() == list(range(left, stations))
    assert silence.overdue(19 * HOUR).tolist() == []


def test_a_majority_that_returns_with_its_backlog_silences_nobody_else():
    fleet = [sent(n) for n in range(10)]
    for own in fleet[:6]:
        own["arrival"][(own["arrival"] > 5 * HOUR) & (own["arrival"] < 15 * HOUR)] = 15 * HOUR
    found = listen(np.sort(np.concatenate(fleet), order=["arrival", "time", "series"]))[1]
    assert sorted(n.series for n in found) == sorted(2 * list(range(6)))


@pytest.mark.parametrize("error", [-365 * DAY, 365 * DAY])
def test_wrong_clocks_that_go_on_alone_do_not_move_the_clock(error):
    fleet = [sent(n, 6 * HOUR) for n in range(5)] + [sent(n, clock_error=error) for n in (5, 6)]
    silence, found = listen(merged(fleet))
    assert (found, silence.clock) == ([], START + 6 * HOUR - STEP)


def test_a_fast_minority_does_not_silence_daily_series():
    assert turns([sent(n, 6 * DAY, STEP if n < 4 else DAY) for n in range(10)]) == []


def test_forgotten_series_leave_the_clock():
    silence, _ = listen(merged([sent(n, HOUR) for n in range(5)]))
    silence.forget(np.arange(1, 5))
    listen(sent(0, without=(0, HOUR)), silence)
    assert silence.clock == START + DAY - STEP


@pytest.mark.parametrize("stations", [1, 2, 3, 100])
def test_a_whole_feed_that_pauses_and_resumes_raises_nothing(stations):
    assert turns([sent(n, without=(5 * HOUR, 15 * HOUR)) for n in range(stations)]) == []


@pytest.mark.parametrize("stations", [2, 3, 10, 200])
@pytest.mark.parametrize("burst", [5, 20])
@pytest.mark.parametrize("staggered", [False, True])
def test_bursts_raise_nothing_and_do_not_hide_a_silence(stations, burst, staggered):
    delays = np.random.default_rng(0).integers(0, burst * STEP, stations) * staggered
    fleet = [sent(n, burst=burst, delay=delays[n]) for n in range(stations)]
    fleet[1] = sent(1, 12 * HOUR, burst=burst, delay=delays[1])
    assert turns(fleet) == [(1, "open")]


@pytest.mark.parametrize(("fast", "slow"), [(20, 3), (3, 20), (5, 5)])
def test_each_cadence_is_judged_by_its_own_step(fast, slow):
    steps = [STEP] * fast + [HOUR] * slow
    stops = {0: 10 * HOUR, fast: 10 * HOUR}
    fleet = [sent(n, stops.get(n, DAY), step) for n, step in enumerate(steps)]
    assert turns(fleet) == [(0, "open"), (fast, "open")]


@pytest.mark.parametrize("error", [-365 * DAY, -HOUR, HOUR, 365 * DAY])
def test_a_wrong_clock_silences_nobody(error):
    assert turns([sent(0, clock_error=error), *(sent(n) for n in range(1, 5))]) == []


def test_one_sample_from_the_far_future_does_not_stop_a_small_fleets_clock():
    wrong = sent(0)
    wrong["time"][50] += 365 * DAY
    assert turns([wrong, sent(1, 10 * HOUR)]) == [(1, "open")]


def test_a_gap_that_comes_every_night_is_learned_from_two():
    nightly = sent(0, 7 * DAY)
    nightly = nightly[nightly["time"] % DAY < 20 * HOUR]
    assert turns([nightly, sent(1, 7 * DAY), sent(2, 7 * DAY)]) == [(0, "open"), (0, "close")] * 2


@given(st.lists(st.integers(0, 2400), max_size=30))
def test_batches_and_restarts_do_not_change_the_result(cuts):
    deliveries = merged([sent(n, without=(3 * n * HOUR, 4 * n * HOUR)) for n in range(5)])
    silence, found = Silence(), []
    silence.grow(5)
    for batch in np.split(deliveries, sorted(cuts)):
        before, silence = silence, Silence()
        silence.deliveries = before.deliveries
        silence.restore_scalars(json.loads(json.dumps(before.scalars())))
        found += listen(batch, silence)[1]
    assert len(found) >= 6
    assert found == listen(deliveries)[1]


@pytest.mark.parametrize("value", [5.0, 6.0, np.nan])
@pytest.mark.parametrize("slot", [399, 399.2, 390, -(10**6)])
def test_a_redelivered_or_stale_sample_does_not_end_a_silence(slot, value):
    engine = streams.engine_with(step="3m")
    for now in range(500):
        for station in "AB" if now < 400 else "B":
            streams.feed(engine, [5.0], [now], station)
    (silent,) = engine.view.incidents()
    assert streams.feed(engine, [value], [slot], "A").events == []
    assert engine.view.incidents() == [silent]
    assert [event.reason for event in streams.feed(engine, [np.nan], [500], "A").events] == [
        "recovered"
    ]


def test_names_that_are_seen_once_are_no_stations_and_delay_no_silence():
    fleet = [sent(n, 5 * HOUR if n == 0 else DAY) for n in range(50)]
    strays = np.tile(sent(0), 10)
    strays["series"] = 50 + np.arange(len(strays))
    silence, (opened,) = listen(merged([*fleet, strays]))
    assert (opened.series, opened.time - opened.since <= 6 * STEP) == (0, True)
    assert 500 < len(silence.overdue(20 * HOUR)) < 1000  # they are evicted all the same


@pytest.mark.parametrize("stations", [1, 2, 5, 50])
@pytest.mark.parametrize("kpis", [1, 3, 20])
def test_a_new_station_that_sends_its_past_at_once_raises_nothing(stations, kpis):
    new = [sent(stations + n, 2 * DAY) for n in range(kpis)]
    for own in new:
        own["arrival"] = np.maximum(own["arrival"], 23 * HOUR + 1)
    fleet = np.concatenate([*(sent(n, 2 * DAY) for n in range(stations)), *new])
    assert listen(np.sort(fleet, order=["arrival", "time", "series"]))[1] == []


@pytest.mark.parametrize("stations", [5, 20, 200])
@pytest.mark.parametrize("since", [0, 5 * HOUR])
def test_a_backlog_that_is_sent_one_series_after_another_raises_nothing(stations, since):
    fleet = [sent(n) for n in range(stations)]
    for own in fleet:
        own["arrival"][(own["arrival"] > since) & (own["arrival"] < since + 3 * HOUR)] = (
            since + 3 * HOUR
        )
    assert turns(fleet) == []
