"""No single sample, clock or order of delivery costs a series its forecasts, or hides an outage."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus, as_time
from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

YEAR = 365 * DAY_STEPS
PAST = 3 * DAY_STEPS  # slots that a series has had, in order, before each story begins


class Story:
    """One series beside healthy neighbours. Slots count from the end of their common past."""

    def __init__(self, length=300, neighbours=4, seed=0):
        self.engine, self.length = engine_with(step="3m"), length
        self.numbers = self.engine.admit([(str(n), "value") for n in range(1 + neighbours)])
        self._values = np.array([traffic(PAST + length, seed + n) for n in self.numbers])
        slots = np.repeat(np.arange(PAST), len(self.numbers))
        series = np.tile(self.numbers, PAST)
        self.engine.step(Samples(series, START + slots * STEP, self._values[series, slots]))
        self.values = self._values[0, PAST:]

    def deliver(self, slots, dated=None, arrivals=None, stamped=False, cuts=(), delay=0):
        """The series' `slots`, each with the time in `dated`, while the others go on in order."""
        slots, others = np.asarray(slots), self.numbers[1:]
        dated = slots if dated is None else np.asarray(dated)
        arrivals = np.maximum.accumulate(slots) if arrivals is None else np.asarray(arrivals)
        theirs = np.repeat(np.arange(self.length), len(others))
        order = np.argsort(np.r_[arrivals, theirs], kind="stable")
        series = np.r_[np.zeros(len(slots), np.int32), np.tile(others, self.length)][order]
        slots, dated, arrivals = (PAST + np.r_[c, theirs][order] for c in (slots, dated, arrivals))
        samples = Samples(series, START + dated * STEP, self._values[series, slots])
        # Unless they are stamped as they arrive, all were uploaded long after.
        stamps = START + (arrivals + delay if stamped else np.full(len(slots), 9 * YEAR)) * STEP
        early = samples.time > stamps + 2 * STEP
        outputs = [
            self.engine.step(samples.take(rows), arrivals=Arrivals(stamps[rows], early[rows]))
            for rows in np.split(np.arange(len(series)), cuts)
        ]
        self.frame = pl.concat([one.forecasts.frame() for one in outputs]).filter(station="0")
        self.forecast = [(as_time(time) - START) // STEP - PAST - 1 for time in self.frame["time"]]
        statuses = np.concatenate([one.statuses for one in outputs])[series == 0]
        self.statuses = [SampleStatus(status).name for status in statuses]
        events = [event for one in outputs for event in one.events]
        assert not [e for e in events if e.kind == "silent" and e.station != "0"]
        self.events = [event for event in events if event.station == "0"]
        return self

    def of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]

    def told(self, kind):
        return [(e.state, e.severity, slot_of(e.since)) for e in self.of_kind(kind)]


def slot_of(moment):
    return (as_time(moment) - START) // STEP - PAST


def outage_from(slot):
    return [("open", "critical", slot), ("close", "critical", slot)]


def newest_first(count, burst):
    return np.arange(count).reshape(-1, burst)[:, ::-1].ravel()


@pytest.mark.parametrize("error", [3, 120, 400, YEAR, -YEAR, -100])
@pytest.mark.parametrize("wrong", [1, 2, 6])
def test_a_wrongly_dated_sample_costs_only_itself(error, wrong):
    story, slots = Story(), np.arange(160)
    story.values[100:110] = 0
    odd = (slots >= 40) & (slots < 40 + wrong)
    if wrong >= abs(error) or (wrong > 2 and error == -100):
        odd = slots == 40  # those would be a clock, and have tests of their own
    story.deliver(slots, slots + odd * error, slots)
    assert set(slots[~odd]) <= set(story.forecast)
    assert story.told("outage") == outage_from(100)
    assert set(story.frame["status"][-100:]) == {"ready"}
    assert not story.of_kind("clock")


@pytest.mark.parametrize("cuts", [(), range(0, 800, 37)])
@pytest.mark.parametrize(("neighbours", "stamped"), [(4, False), (0, True)])
def test_one_sample_too_many_that_is_dated_ahead_makes_no_backlog(neighbours, stamped, cuts):
    story, slots = Story(160, neighbours), np.r_[0:41, 40:160]
    story.values[100:110] = 0
    story.deliver(slots, slots + 120 * (np.arange(161) == 40), slots, stamped, cuts, delay=130)
    assert story.told("outage") == outage_from(100)


def test_a_sample_with_no_time_in_an_upload_makes_no_backlog():
    engine, now = engine_with(), START + (PAST + 170) * STEP + 12_345
    values, times = traffic(PAST + 160), START + np.arange(PAST + 160) * STEP
    values[-60:-50] = 0
    times, values = np.insert(times, -120, now), np.insert(values, -120, 1000)
    samples = Samples(engine.admit([("A", "value")] * len(times)), times, values)
    events = engine.step(samples, arrivals=Arrivals(np.full(len(times), now), times > now)).events
    assert [event.severity for event in events if event.kind == "outage"] == ["critical"] * 2


@pytest.mark.parametrize("at", [101, 105])
@pytest.mark.parametrize("error", [120, YEAR])
def test_an_outage_is_told_though_one_of_its_own_samples_is_wrongly_dated(at, error):
    story, slots = Story(160), np.arange(160)
    story.values[100:110] = 0
    opened, closed = story.deliver(slots, slots + (slots == at) * error, slots).of_kind("outage")
    assert (opened.severity, closed.reason, slot_of(closed.time)) == ("critical", "recovered", 111)
    assert 100 <= slot_of(closed.since) <= 101


@pytest.mark.parametrize("error", [120, YEAR, -YEAR])
def test_a_first_sample_that_is_wrongly_dated_costs_only_itself(error):
    output = feed(engine_with(), traffic(50), np.r_[error, 1:50])
    assert (output.forecasts.records["time"][1:] == START + np.arange(2, 51) * STEP).all()


def test_a_real_sample_takes_the_slot_that_a_wrongly_dated_one_had_claimed():
    engine = engine_with()
    feed(engine, [1, 2, 99, 4, 5, 6, 7, 8], [0, 1, 6, 3, 4, 5, 6, 7])
    assert engine.explain(0).window.tolist() == [1, 2, 2, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("error", "stamped", "words"),
    [
        (10, True, "30 min fast"),
        (-20, False, "set back by 1 h"),
        (-20, True, "set back by 1 h"),
        (-400, True, "set back by 20 h"),
        (-YEAR, True, "set back by"),
    ],
)
def test_a_clock_that_changes_is_named_and_followed(error, stamped, words):
    story, slots = Story(), np.arange(300)
    story.values[60:70] = 0
    story.deliver(slots, slots + (slots >= 50) * error, slots, stamped)
    assert len(story.forecast) == 298
    assert set(story.frame["status"]) == {"ready"}
    assert story.told("outage") == outage_from(60 + error)
    assert not story.of_kind("silent")
    opened, closed = story.of_kind("clock")
    assert (opened.id, opened.severity) == (closed.id, "info")
    assert words in opened.summary


@pytest.mark.parametrize("burst", [5, 20])
def test_a_clock_that_goes_back_past_the_window_is_followed_in_bursts_too(burst):
    story, slots = Story(neighbours=0), np.arange(300)
    story.values[150:160] = 0
    story.deliver(
        slots, slots - 2 * DAY_STEPS * (slots >= 60), slots // burst * burst + burst, True
    )
    assert len(story.forecast) == 300 - 2 * burst
    assert story.told("outage") == outage_from(150 - 2 * DAY_STEPS)


@pytest.mark.parametrize(("error", "stamped"), [(10, True), (YEAR, True), (120, False)])
def test_a_fast_clock_that_is_put_right_is_followed_back(error, stamped):
    story, slots = Story(), np.arange(300)
    story.values[110:120] = 0
    story.deliver(slots, slots + ((slots >= 50) & (slots < 90)) * error, slots, stamped)
    assert set(range(92, 300)) <= set(story.forecast)
    assert story.told("outage") == outage_from(110)
    assert not story.of_kind("silent")


def test_a_lone_sample_from_the_future_is_rejected():
    slots = np.arange(300)
    story = Story().deliver(slots, slots + (slots == 50) * 10, slots, stamped=True)
    assert [status for status in story.statuses if status != "NEW"] == ["FUTURE"]


def test_history_that_is_sent_again_changes_nothing():
    engine, values = engine_with(), traffic(1000)
    feed(engine, values)
    again = feed(engine, values)
    assert set(again.statuses) == {SampleStatus.TOO_LATE, SampleStatus.DUPLICATE}
    assert (len(again.forecasts), again.events) == (0, [])


def test_a_run_of_corrections_does_not_cost_the_window():
    engine, values = engine_with(), traffic(400)
    feed(engine, values[:399])
    feed(engine, values[200:205] * 1.01, range(200, 205))
    feed(engine, values[399:], [399])
    assert len(set(engine.explain(0).window)) >= 297
    assert engine.view.newest[0] == START + 399 * STEP


@pytest.mark.parametrize("burst", [2, 5, 20])
def test_bursts_that_come_newest_first_get_every_forecast_once_the_habit_is_seen(burst):
    story = Story()
    story.values[100:110] = 0
    story.deliver(newest_first(300, burst))
    assert story.forecast[-270:] == list(range(30, 300))
    assert story.told("outage") == outage_from(100)


def test_a_feed_that_is_in_order_again_is_no_longer_waited_for():
    story = Story().deliver(np.r_[newest_first(50, 5), 50:150, 152:300])
    assert story.statuses[150] == "NEW"


def test_a_sample_after_a_gap_gets_its_forecast_at_once():
    engine = engine_with()
    slots = np.flatnonzero(np.random.default_rng(0).random(400) < 0.7)
    for slot, value in zip(slots, traffic(len(slots)), strict=True):
        assert len(feed(engine, [value], [slot]).forecasts) == 1


STALLS = {
    "the newest sample, then the backlog": np.r_[0:50, 90, 50:90, 91:300],
    "the newest sample, then most of the backlog": np.r_[0:50, 90, 55:90, 91:300],
    "the newest period, then the backlog": np.r_[0:50, 90:95, 50:90, 95:300],
    "the backlog newest first": np.r_[0:50, 90:49:-1, 91:300],
    "the backlog between live samples": np.r_[
        0:50, 90, 91, *(x for n in range(4) for x in (*range(50 + 10 * n, 60 + 10 * n), 92 + n)),
        96:300,
    ],
    "the backlog hours later": np.r_[0:50, 90:200, 50:90, 200:300],
}  # fmt: skip


@pytest.mark.parametrize("slots", STALLS.values(), ids=STALLS)
@pytest.mark.parametrize(
    ("kind", "factor", "stamped"),
    [("outage", 0, False), ("outage", 0, True), ("drop", 0.05, False)],
)
def test_an_incident_in_a_backlog_is_on_record_with_its_true_times_and_does_not_page(
    slots, kind, factor, stamped
):
    story = Story()
    story.values[58:73] *= factor
    events = story.deliver(slots, stamped=stamped).of_kind(kind)
    assert len({event.id for event in events}) == 1
    assert {(e.severity, slot_of(e.since), e.details["late"]) for e in events} == {
        ("warning", 58, 1)
    }
    assert (events[0].state, events[-1].reason) == ("open", "recovered")
    assert 73 <= slot_of(events[-1].time) <= 76


@pytest.mark.parametrize("slots", STALLS.values(), ids=STALLS)
def test_an_outage_in_a_backlog_pages_if_it_is_still_going_on(slots):
    story = Story()
    story.values[60:250] = 0
    events = story.deliver(slots).of_kind("outage")
    assert len({event.id for event in events}) == 1
    paged = next(event for event in events if event.severity == "critical")
    assert slot_of(paged.time) <= 92
    assert slot_of(events[-1].time) == 251


def test_an_incident_that_was_told_on_time_is_not_told_again_for_a_late_sample():
    story = Story()
    story.values[60:70] = 0
    assert story.deliver(np.r_[0:64, 65:80, 64, 80:300]).told("outage") == outage_from(60)


@st.composite
def deliveries(draw):
    """Delayed, reordered within bursts, and with a few wrong or missing times."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    burst, delay = draw(st.sampled_from([1, 2, 3, 5, 10, 20])), draw(st.integers(0, 5000))
    slots = np.arange(300).reshape(-1, burst)
    arrivals = np.repeat(slots[:, -1], burst)
    order = draw(st.sampled_from(["kept", "reversed", "shuffled"]))
    slots = {"kept": slots, "reversed": slots[:, ::-1], "shuffled": random.permuted(slots, axis=1)}
    slots = slots[order].ravel()
    dated, wrong = slots.copy(), random.choice(300, draw(st.integers(0, 4)), replace=False)
    for at in wrong:
        missing = arrivals[at] + delay  # the record's timestamp stands in
        dated[at] = draw(st.sampled_from([missing, slots[at] + YEAR]) | st.integers(-600, 900))
    unseen = 0 if order == "kept" else 2 * burst + 20  # before the habit is known
    return slots, dated, arrivals, len(wrong), unseen


@settings(max_examples=150)
@given(deliveries(), st.integers(60, 260))
def test_whatever_the_delivery_an_outage_is_reported_and_few_forecasts_are_lost(delivery, begins):
    (*columns, wrong, unseen), story = delivery, Story(neighbours=2)
    story.values[begins : begins + 12] = 0
    story.deliver(*columns)
    paged = [event for event in story.of_kind("outage") if event.severity == "critical"]
    assert [event for event in paged if begins <= slot_of(event.since) <= begins + 4]
    assert story.engine.view.incidents() == [] or story.of_kind("outage")[-1].state == "close"
    # The last burst may still be waiting for a sample that was wrongly dated.
    lost = set(range(unseen, 280)) - set(story.forecast)
    assert len(lost) <= 3 * wrong + (4 if unseen else 0)


@given(deliveries() | st.sampled_from([(slots,) for slots in STALLS.values()]), st.data())
def test_whatever_the_delivery_results_do_not_depend_on_batching(delivery, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, 900), max_size=25)))
    whole, cut = Story(neighbours=2), Story(neighbours=2)
    for story, where in ((whole, ()), (cut, cuts)):
        story.values[58:73] = 0
        story.deliver(*delivery[:3], cuts=where)
    assert whole.frame.equals(cut.frame)
    assert whole.statuses == cut.statuses
    assert sorted(map(repr, whole.events)) == sorted(map(repr, cut.events))
