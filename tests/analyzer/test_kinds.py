import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast import InputError
from gafcast.analyzer.kinds import as_served
from gafcast.daemon.engine.samples import Samples, as_time
from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

DAYS, FAULT = 6, 5 * DAY_STEPS + 100
COUNT = DAYS * DAY_STEPS


def rates(share, attempts=4000, seed=0):
    return np.random.default_rng(seed).binomial(attempts, share, COUNT) / attempts


def load():
    return np.minimum(traffic(COUNT, noise=0.03) / 16, 100)


def kinds_of(values, **options):
    return feed(engine_with(**options), values).forecasts.frame()["kpi_kind"]


def incidents(values, **options):
    """Each traffic incident that begins with the fault, as its kind, worst severity and end."""
    stories = {}
    for event in feed(engine_with(**options), values).events:
        if event.kind in ("outage", "drop", "surge", "limit") and slot_of(event.time) >= FAULT:
            stories.setdefault(event.id, []).append(event)
    return [
        (story[-1].kind, min(event.severity for event in story), story[-1].reason)
        for story in stories.values()
        if slot_of(story[0].since) <= FAULT + 3
    ]


def slot_of(moment):
    return (as_time(moment) - START) // STEP


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (traffic(COUNT), "volume"),
        (traffic(COUNT) / traffic(COUNT).max(), "volume"),
        (traffic(COUNT) / 25, "volume"),
        (traffic(COUNT, noise=0), "volume"),
        (100 + np.random.default_rng(0).normal(size=COUNT), "volume"),
        (traffic(COUNT) - 1000, "volume"),
        (np.zeros(COUNT), "volume"),
        (np.r_[traffic(4 * DAY_STEPS), np.linspace(900, 1500, 2 * DAY_STEPS)], "volume"),
        (traffic(COUNT).cumsum(), "counter"),
        (traffic(COUNT, noise=0).cumsum(), "counter"),
        (traffic(COUNT).cumsum() % 400_000, "counter"),
        (rates(0.996), "success"),
        (100 * rates(0.93), "success"),
        (np.where(np.arange(COUNT) % 90 == 50, 2.0, rates(0.996)), "success"),
        (np.ones(COUNT), "success"),
        (100 * rates(0.004), "failure"),
        (np.random.default_rng(0).poisson(0.8, COUNT), "failure"),
        (load(), "load"),
    ],
)
def test_a_kind_is_recognised_within_two_days_and_then_stays(values, kind):
    assert set(kinds_of(values)[2 * DAY_STEPS :]) == {kind}


def test_later_samples_overturn_a_kind():
    assert kinds_of(np.r_[np.full(100, 99.0), traffic(10)]).gather([99, -1]).to_list() == [
        "success",
        "volume",
    ]
    frame = feed(engine_with(), np.r_[traffic(200).cumsum(), traffic(100)]).forecasts.frame()
    assert frame["kpi_kind"].gather([199, -1]).to_list() == ["counter", "volume"]
    assert frame["forecast"][-1] == pytest.approx(traffic(100)[-1], rel=0.4)


def test_the_option_and_then_the_feed_override_what_is_recognised():
    assert set(kinds_of(traffic(200).cumsum(), kind="VALUE=volume")) == {"volume"}
    engine = engine_with()
    engine.declare_counters(engine.admit([("A", "value")]))
    assert feed(engine, [10, 13, 20]).forecasts.frame()["observed"].to_list() == [3, 7]


def test_a_counter_is_forecast_and_explained_as_its_increases_would_be():
    increases, engine = traffic(1000).round(), engine_with(kind="counter")
    counted = feed(engine, np.r_[5e12, 5e12 + increases.cumsum()]).forecasts.frame()
    plain = feed(engine_with(), increases, np.arange(1, 1001)).forecasts.frame()
    assert counted["observed"].to_list() == increases.tolist()
    assert counted["forecast"][400:].to_numpy() == pytest.approx(plain["forecast"][400:], rel=0.02)
    assert engine.explain(0).window[1:].tolist() == increases[-299:].tolist()
    assert engine.view.samples(np.array([0])).value[1:].tolist() == increases[-299:].tolist()


@pytest.mark.parametrize(
    ("readings", "slots", "increases"),
    [
        ([2**32 - 30, 2**32 - 10, 5, 30], None, [20, 15, 25]),
        ([900, 920, 3, 28], None, [20, 20, 25]),
        ([900, 920, 0, 970, 1000], None, [20, 20, 25, 30]),
        ([900, 920, 1010], [0, 1, 4], [20, 30]),
        ([900, 920, 5000, 5030], [0, 1, 900, 901], [20, 30]),
    ],
    ids=["wrap", "reboot", "one wrong reading", "gap", "gap past the window"],
)
def test_a_counters_increase(readings, slots, increases):
    frame = feed(engine_with(kind="counter"), readings, slots).forecasts.frame()
    assert frame["observed"].to_list() == increases


def test_a_counter_pages_when_it_stops_and_not_when_it_wraps_or_reboots():
    increases = 1000 * traffic(COUNT).round()
    readings = increases.cumsum()
    assert incidents((readings - readings[FAULT] + 2**32) % 2**32) == []
    assert incidents(readings - readings[FAULT] * (np.arange(COUNT) >= FAULT)) == []
    increases[FAULT : FAULT + 120] = 0
    assert incidents(increases.cumsum()) == [("outage", "critical", "recovered")]


@given(st.integers(0, 2**32 - 1))
def test_a_series_that_changes_kind_does_so_whatever_the_batching(seed):
    random = np.random.default_rng(seed)
    values = np.r_[traffic(150, seed).cumsum(), traffic(60, seed), traffic(700, seed).cumsum()]
    slots = np.flatnonzero(random.random(len(values)) < 0.95)
    results = []
    for cuts in ((), np.sort(random.integers(len(slots), size=20))):
        engine = engine_with(window=30)
        outputs = [feed(engine, values[part], part) for part in np.split(slots, cuts)]
        frame = pl.concat(output.forecasts.frame() for output in outputs)
        results.append((frame.rows(), sorted(repr(e) for one in outputs for e in one.events)))
    assert results[0] == results[1]
    assert frame["kpi_kind"].rle().len() == 4


@pytest.mark.parametrize("top", [1, 100])
@pytest.mark.parametrize(
    ("level", "told"), [(0.96, "warning"), (0.7, "critical"), (0.2, "critical")]
)
def test_a_success_rate_that_falls_is_a_drop_that_stays_open_if_it_has_collapsed(top, level, told):
    values = top * np.where(np.arange(COUNT) < FAULT, rates(0.996), rates(level))
    ((kind, severity, reason),) = incidents(values)
    assert (kind, severity) == ("drop", told)
    assert reason is None or told == "warning"


def test_a_share_is_forecast_within_its_range():
    options = {"horizon": 3, "quantiles": "0.01,0.99"}
    frame = feed(engine_with(**options), 100 * rates(0.9998)).forecasts.frame()[30:]
    for column in (frame["upper"], frame["path_upper"].explode(), frame["quantiles"].struct[1]):
        assert column.max() == 100


def test_a_failure_rate_may_read_zero_and_pages_when_it_soars():
    values = 100 * rates(0.004)
    values[FAULT : FAULT + 40] = 0
    assert incidents(values) == []
    assert incidents(values, bad="low") == [("outage", "critical", "recovered")]
    values[FAULT : FAULT + 40] = 20
    assert incidents(values) == [("surge", "critical", "recovered")]


@pytest.mark.parametrize("scale", [1e-6, 1 / 2500, 1 / 25])
def test_a_volume_in_large_units_is_forecast_alike_and_its_outage_pages(scale):
    values = traffic(COUNT)
    values[FAULT : FAULT + 40] = 0
    small, large = (feed(engine_with(), values * k).forecasts.frame() for k in (scale, 1))
    assert small["upper"].to_numpy() == pytest.approx(large["upper"] * scale, rel=1e-3)
    assert incidents(values * scale) == [("outage", "critical", "recovered")]


def test_a_load_pages_when_it_fills_and_not_when_it_falls():
    values = traffic(COUNT, noise=0.03, swing=0.2) / 25
    values[FAULT : FAULT + 40] = 99
    assert incidents(values, kind="load") == [("surge", "critical", "recovered")]
    values[FAULT : FAULT + 40] = 2
    assert incidents(values, kind="load") == []


@pytest.mark.parametrize(
    ("rule", "factor", "severity"),
    [("value>3000", 9, "warning"), ("VALUE < 300:critical", 0.1, "critical")],
)
def test_a_limit_opens_on_the_second_sample_past_it_and_closes_once(rule, factor, severity):
    values = traffic(200)
    values[[50, 100, 101, 102, 104, 105]] *= factor
    events = [e for e in feed(engine_with(limit=rule), values).events if e.kind == "limit"]
    assert [(e.state, e.severity, slot_of(e.since), slot_of(e.time)) for e in events] == [
        ("open", severity, 100, 101),
        ("close", severity, 100, 108),
    ]
    assert events[0].observed == values[101]


def test_an_incident_closes_when_its_limit_is_withdrawn():
    engine, without = engine_with(limit="value>1"), engine_with()
    (opened,) = feed(engine, traffic(5)).events
    without.restore(*engine.dump())
    assert [(e.id, e.state) for e in feed(without, traffic(3), [5, 6, 7]).events] == [
        (opened.id, "close")
    ]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"kind": "x=gauge"}, "--kind"),
        ({"limit": "x=5"}, "KPI>X"),
        ({"limit": "x>=5"}, "KPI>X"),
        ({"limit": "x>nan"}, "KPI>X"),
        ({"limit": ["x>5", "X>6"]}, "two limits"),
        ({"limit": ["x>5", "x<6"]}, "every value"),
        ({"derive": "r=a"}, "KPI=A/B"),
        ({"derive": "r=a/b/c"}, "KPI=A / B"),
        ({"derive": ["r=a/b", "s=r/b"]}, "itself derived"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(option, cause):
    with pytest.raises(InputError, match=cause):
        engine_with(**option)


def derive(good, attempts, cuts=(), burst=1, **options):
    """The forecasts and events of `rate`. Each KPI sends `burst` samples at a time."""
    engine = engine_with(derive="rate=OK/tries", **options)
    numbers = engine.admit([("A", "ok"), ("A", "tries")])
    slots = np.arange(len(good)).reshape(-1, 1, burst).repeat(2, 1).ravel()
    sides = np.tile(np.repeat([0, 1], burst), len(good) // burst)
    values = np.array([good, attempts], float)[sides, slots]
    samples = Samples(numbers[sides], START + slots * STEP + sides * 5000, values)
    outputs = []
    for rows in np.split(np.arange(len(slots)), cuts):
        outputs.append(engine.step(samples.take(rows)))
        before, engine = engine, engine_with(derive="rate=OK/tries", **options)
        engine.restore(*before.dump())
    frame = pl.concat(output.forecasts.frame() for output in outputs)
    return frame, [event for one in outputs for event in one.events if event.kpi == "rate"]


def test_a_derived_kpi_is_the_ratio_and_a_gap_where_there_is_nothing_to_divide_by():
    frame, _ = derive([1, 0, 3, np.nan, 5], [2, 0, 4, 7, 10])
    assert frame.filter(kpi="rate")["observed"].to_list() == [0.5, 0.75, 0.5]


def test_a_ratio_of_counters_is_that_of_their_increases():
    frame, _ = derive([100, 109, 112], [200, 210, 216], kind=["ok=counter", "tries=counter"])
    assert frame.filter(kpi="rate")["observed"].to_list() == [0.9, 0.5]


@given(st.lists(st.integers(0, 200), max_size=6), st.sampled_from([1, 5, 20]))
def test_a_derived_kpi_does_not_depend_on_batches_or_restarts(cuts, burst):
    attempts = traffic(100).round()
    whole, cut = (derive(attempts - 3, attempts, at, burst)[0] for at in ((), sorted(cuts)))
    assert whole.equals(cut)
    assert len(whole.filter(kpi="rate")) == 100


@pytest.mark.parametrize(("good", "attempts", "pages"), [(1, 3, False), (100, 300, True)])
@pytest.mark.parametrize("counts", ["successes", "failures"])
def test_two_failures_in_three_attempts_do_not_page(good, attempts, pages, counts):
    tries = traffic(COUNT).round()
    passed = np.random.default_rng(0).binomial(tries.astype(int), 0.995)
    passed[FAULT : FAULT + 30], tries[FAULT : FAULT + 30] = good, attempts
    _, events = derive(passed if counts == "successes" else tries - passed, tries)
    assert any(event.severity == "critical" for event in events) == pages


def test_a_whole_counter_becomes_its_increases_for_training():
    increases = traffic(300).round()
    readings = increases.cumsum()
    readings[100] = np.nan
    served = as_served(readings, STEP, None)
    assert np.flatnonzero(served != increases).tolist() == [0, 100, 101]
    assert served[101] == increases[100:102].mean()
    assert as_served(readings, STEP, "volume") is readings
    assert as_served(increases, STEP, None) is increases
