import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from tests.analyzer.detector import (
    PER_DAY,
    PER_HOUR,
    START,
    STEP,
    Detector,
    at,
    notices,
    rows_of,
    story,
    traffic,
)


def levels(*each, samples=1000, noise=0.02):
    steps = np.repeat(np.array(each, float), samples)
    return steps + np.random.default_rng(0).normal(0, noise, len(steps))


def asleep(values, days, first=1, last=5):
    for day in days:
        values[at(day, first) : at(day, last)] = 0
    return values


OUTAGE_STORY = [("outage", "open", "critical"), ("outage", "recovered", "critical")]


class TestLevels:
    @pytest.mark.parametrize("noise", [0, 0.02, 0.1])
    def test_a_return_to_the_level_before_a_new_normal_is_a_recovery(self, noise):
        for first, then, kind in ((1, 5, "surge"), (5, 2, "drop")):
            assert story(levels(first, then, first, noise=noise)) == [
                (kind, "open", "warning"),
                (kind, "new_normal", "warning"),
                (kind, "open", "info"),
                (kind, "recovered", "info"),
            ]

    @pytest.mark.parametrize("noise", [0, 0.005, 0.02])
    def test_two_steps_between_quiet_levels_are_two_incidents(self, noise):
        opened = [n for n in notices(levels(0.8, 0.4, 0.6, noise=noise)) if n.state == "open"]
        assert [(n.kind, (n.since - START) // STEP) for n in opened] == [
            ("drop", 1000),
            ("surge", 2000),
        ]
        assert (opened[0].expected, opened[0].observed) == pytest.approx((0.8, 0.4), abs=0.05)

    @pytest.mark.parametrize(
        ("flat", "jump", "kind"),
        [(7, 9, "surge"), (0, 5, "surge"), (100, 95, "drop"), (-90, -110, "drop"), (0, -1, "drop")],
    )
    def test_a_jump_after_flat_hours_is_flagged_and_leaves_no_standing_alarm(
        self, flat, jump, kind
    ):
        opened, closed = notices(np.repeat([flat, jump], [400, 2000]))
        assert (opened.kind, opened.row, opened.since) == (kind, 401, START + 400 * STEP)
        assert (opened.expected, opened.observed) == pytest.approx((flat, jump), rel=1e-3)
        assert closed.reason == "new_normal"

    def test_the_same_shape_at_another_level_is_flagged(self):
        shape = 10 + np.sin(np.arange(600) / 5)
        assert story(np.r_[shape, 3 * shape])[0] == ("surge", "open", "warning")

    @pytest.mark.parametrize("step", [20_000, STEP, 15 * MINUTE, HOUR])
    @pytest.mark.parametrize("noise", [0, 0.04])
    def test_ordinary_mornings_raise_nothing(self, step, noise):
        assert story(traffic(10, noise, step), step=step) == []

    def test_a_steep_morning_after_a_flat_night_raises_nothing_once_seen(self):
        hours = np.arange(8 * PER_DAY) / PER_HOUR % 24
        shape = np.interp(hours, [0, 6, 8, 21, 24], [100, 100, 1000, 1000, 100])
        found = notices(shape * np.random.default_rng(0).lognormal(0, 0.03, len(shape)))
        assert [n for n in found if n.row > PER_DAY] == []

    @pytest.mark.parametrize("hour", [6, 12, 20])
    def test_a_drop_on_the_first_day_closes_as_recovered(self, hour):
        values = traffic(1)
        values[at(0, hour) : at(0, hour + 2.5)] *= 0.3
        assert story(values) == [("drop", "open", "warning"), ("drop", "recovered", "warning")]

    def test_quiet_weekends_raise_nothing_in_daily_samples_once_seen(self):
        values = np.tile([10, 10, 10, 10, 10, 5, 4], 30) * levels(1, samples=210)
        values[177:181] *= 0.3
        found = notices(values, step=DAY)
        assert [(n.kind, n.since) for n in found] == [("drop", START + 177 * DAY)] * 2

    @pytest.mark.parametrize("factor", [0, 0.01, 100, 1e12, -1])
    def test_a_lone_glitch_opens_nothing_and_hides_nothing(self, factor):
        values = traffic(4)
        values[[0, at(1, 9), at(3, 11)]] *= factor
        values[at(3, 12) : at(3, 13)] *= 0.3
        assert story(values) == [("drop", "open", "warning"), ("drop", "recovered", "warning")]

    @pytest.mark.parametrize(("factor", "kind"), [(0.3, "drop"), (3, "surge")])
    def test_the_way_back_closes_the_incident_and_opens_no_other(self, factor, kind):
        values = traffic(5)
        values[at(3, 7) : at(3, 9)] *= factor
        standings, (opened, closed) = Detector().update(rows_of(values))
        assert (opened.kind, opened.row, closed.reason) == (kind, at(3, 7) + 1, "recovered")
        assert closed.row == at(3, 9) + 2
        assert np.flatnonzero(standings["in_incident"]).tolist() == list(
            range(opened.row, closed.row)
        )

    def test_a_drop_that_worsens_stays_one_incident(self):
        values = traffic(4)
        for hour, factor in ((10, 0.4), (11, 0.1), (12, 0)):
            values[at(3, hour) : at(3, 13)] *= factor
        assert story(values) == [
            ("drop", "open", "warning"),
            ("drop", "update", "critical"),
            ("outage", "update", "critical"),
            ("outage", "recovered", "critical"),
        ]
        assert {n.since for n in notices(values)} == {START + at(3, 10) * STEP}

    def test_a_drop_that_deepens_short_of_critical_is_updated_once(self):
        values = traffic(5)
        values[at(3, 10) :] *= 0.5
        values[at(3, 11) :] *= 0.3
        opened, deeper, settled = notices(values)
        assert (deeper.state, deeper.severity, deeper.since) == ("update", "warning", opened.since)
        assert deeper.observed / deeper.expected == pytest.approx(0.15, rel=0.2)
        assert settled.time - deeper.time >= 3 * HOUR

    @pytest.mark.parametrize(("bad", "factor"), [("both", 0.02), ("high", 80)])
    @pytest.mark.parametrize("hours", [6, 12, 24])
    @pytest.mark.parametrize("start", [0, 8, 16])
    def test_a_slide_to_a_grave_level_pages_once(self, bad, factor, hours, start):
        values, first, last = traffic(14, 0.1), at(7, start), at(7, start + hours)
        values[first:last] *= np.geomspace(1, factor, last - first)
        values[last:] *= factor
        pages = [n for n in notices(values, bad=bad) if n.severity == "critical"]
        assert len({n.since for n in pages}) == 1
        assert first < pages[0].row < last + 6 * PER_HOUR
        assert abs(np.log10(pages[0].observed / pages[0].expected)) > 1

    def test_a_weekend_at_the_level_of_the_night_is_no_slide(self):
        values = traffic(10) ** 2
        values[at(5, 4) : at(7, 4)] = values[at(5, 4)] * levels(1, samples=2 * PER_DAY)
        assert "critical" not in {severity for *_, severity in story(values)}

    def test_the_end_of_a_long_surge_does_not_page(self):
        values = traffic(6)
        values[at(4, 12) : at(4, 17)] *= 30
        assert {severity for *_, severity in story(values)} == {"warning"}

    def test_a_rate_that_was_always_zero_pages_each_time_it_jumps(self):
        values = np.zeros(9 * PER_DAY)
        values[at(4, 0) : at(4, 5)] = values[at(7, 9) : at(7, 11)] = 50
        assert story(values, bad="high") == 2 * [
            ("surge", "open", "warning"),
            ("surge", "update", "critical"),
            ("surge", "recovered", "critical"),
        ]

    def test_a_surge_pages_only_where_high_is_the_one_bad_direction(self):
        values = traffic(4)
        values[at(3, 10) : at(3, 11)] *= 30
        assert ("surge", "update", "critical") in story(values, bad="high")
        assert {severity for *_, severity in story(values)} == {"warning"}

    @pytest.mark.parametrize(("bad", "factor"), [("high", 0), ("high", 0.2), ("low", 5)])
    @pytest.mark.parametrize("hours", [2, 5, 60])
    def test_a_harmless_move_and_its_way_back_raise_nothing(self, bad, factor, hours):
        values = traffic(8)
        values[at(3, 10) : at(3, 10 + hours)] *= factor
        standings, found = Detector(bad=bad).update(rows_of(values))
        assert found == []
        assert not standings["in_incident"].any()

    def test_a_way_back_that_goes_too_far_is_judged_from_the_first_level(self):
        values, usual = traffic(6), traffic(6)[at(3, 20)]
        values[at(3, 12) : at(3, 20)] *= 3
        values[at(3, 20) : at(3, 22)] *= 0.3
        opened, closed = notices(values, bad="low")
        assert (opened.kind, closed.reason) == ("drop", "recovered")
        assert opened.expected == pytest.approx(usual, rel=0.15)

    @pytest.mark.parametrize("factor", [0.01, 0.3, 5])
    @pytest.mark.parametrize("hours", [1, 4])
    def test_a_change_that_comes_every_night_warns_on_the_first_only(self, factor, hours):
        values = traffic(12)
        for day in range(12):
            clock_change = day > 6
            values[at(day, 2 + clock_change) : at(day, 2 + clock_change + hours)] *= factor
        values[at(10, 14) : at(10, 15)] *= 0.3
        found = notices(values)
        assert [(n.kind, n.since) for n in found if n.row > PER_DAY] == 2 * [
            ("drop", START + at(10, 14) * STEP)
        ]
        assert "critical" not in {n.severity for n in found}

    def test_a_drop_that_comes_back_the_next_day_warns_again(self):
        values = traffic(7)
        for day in (4, 5):
            values[at(day, 10) : at(day, 11)] *= 0.3
        assert sum(n.state == "open" for n in notices(values)) == 2

    def test_a_gap_across_the_morning_is_no_surge(self):
        values = traffic(5)
        values[at(0, 5) : at(0, 13)] = values[at(3, 4) : at(3, 14)] = np.nan
        assert story(values) == []

    def test_a_series_that_passes_through_zero_has_drops_but_no_outage(self):
        values = np.round(levels(0, -30, noise=2))
        assert story(values) == [("drop", "open", "warning"), ("drop", "new_normal", "warning")]

    @pytest.mark.parametrize("rate", [3, 10, 30])
    def test_a_noisy_series_warns_about_as_often_as_asked(self, rate):
        weeks = 20
        shocks = np.random.default_rng(0).standard_t(4, weeks * 7 * PER_DAY)
        values = traffic(7 * weeks) * np.exp(
            0.15 * np.convolve(shocks, 0.8 ** np.arange(40), "same")
        )
        opened = sum(n.state == "open" for n in notices(values, warnings_per_week=rate))
        assert 0.7 * rate < opened / weeks < 1.3 * rate


class TestZeros:
    def test_an_outage_opens_on_its_second_zero_and_closes_on_recovery(self):
        values, first, end = traffic(6), at(4, 11.5), at(4, 18)
        expected = values[first]
        values[first:end] = 0
        detector = Detector()
        standings, (opened, closed) = detector.update(rows_of(values))
        assert (opened.kind, opened.severity, opened.row) == ("outage", "critical", first + 1)
        assert opened.since == START + first * STEP
        assert opened.expected == pytest.approx(expected, rel=0.15)
        assert (closed.reason, closed.row) == ("recovered", end + 1)
        assert np.flatnonzero(detector.dark).tolist() == list(range(first, end))
        assert standings["usual"][first:end] == pytest.approx(traffic(6, 0)[first:end], rel=0.05)
        assert standings["residual"][first:end].max() < -20

    def test_an_outage_of_days_is_never_normal_and_the_next_is_caught(self):
        values = traffic(12)
        values[at(3, 10) : at(8, 15)] = 0
        values[at(8, 16) : at(8, 17)] *= 0.4
        values[at(9, 10) : at(9, 11)] = 0
        drop = [("drop", "open", "warning"), ("drop", "recovered", "warning")]
        assert story(values) == OUTAGE_STORY + drop + OUTAGE_STORY

    def test_an_outage_that_comes_back_the_next_day_pages_again(self):
        assert story(asleep(traffic(7), [4, 5], 11, 12)) == 2 * OUTAGE_STORY

    def test_an_outage_in_the_first_afternoon_pages(self):
        assert story(asleep(traffic(1), [0], 14, 15)) == OUTAGE_STORY

    def test_weeks_of_zeros_before_service_do_not_hide_a_later_outage(self):
        values = asleep(asleep(traffic(24), [0], 0, 20 * 24), [21], 10, 20)
        started = [("surge", "open", "warning"), ("surge", "new_normal", "warning")]
        assert story(values) == started + OUTAGE_STORY

    @pytest.mark.parametrize(("first", "last"), [(0, 6), (-2, 5), (-3, 1)])
    def test_a_cell_first_seen_asleep_warns_once_at_most(self, first, last):
        values = asleep(asleep(traffic(8, 0.1), range(1, 9), first, last), [0], 0, last)
        assert story(values) in (
            [],
            [("outage", "open", "warning"), ("outage", "recovered", "warning")],
        )

    def test_a_burst_of_errors_that_ends_is_no_outage(self):
        values = np.zeros(4 * PER_DAY)
        values[at(0, 2)] = values[at(2, 0) : at(2, 4)] = 9
        assert "outage" not in {kind for kind, *_ in story(values)}

    def test_zero_is_reported_as_zero_and_nothing_as_negative(self):
        values = asleep(traffic(6), [3], 4, 14)
        values[at(0, 1) : at(0, 2)] *= -1e-6  # which makes zero an ordinary value
        found = [n for n in notices(values) if n.row > PER_DAY]
        assert [n.observed for n in found if n.kind == "drop"] == [0, 0]
        assert min(n.expected for n in found) >= 0

    @pytest.mark.parametrize(("on", "off", "count"), [(1, 1, 1), (5, 1, 1), (3, 3, 2), (10, 10, 2)])
    def test_flapping_is_one_outage_until_the_traffic_is_steady(self, on, off, count):
        values = traffic(9)
        values[at(7, 10) : at(7, 20)] *= np.arange(10 * PER_HOUR) % (on + off) < on
        assert story(values) == count * OUTAGE_STORY
        opened, closed = notices(values)[-2:]
        assert opened.row < at(7, 12) < at(7, 20) < closed.row < at(7, 21.5)
        assert opened.finding.endswith("it keeps coming and going")

    def test_a_whole_day_at_zero_is_an_outage_in_daily_samples(self):
        values = levels(100, samples=60, noise=5)
        values[40] = 0
        assert story(values, step=DAY) == OUTAGE_STORY

    @pytest.mark.parametrize("factor", [0, 0.3])
    def test_maintenance_teaches_no_routine(self, factor):
        values = traffic(9)
        for day in (4, 5, 7):
            values[at(day, 1) : at(day, 3)] *= factor
        rows = rows_of(values)
        muted = (rows["time"] >= START + 4 * DAY) & (rows["time"] < START + 6 * DAY)
        taught, spared = (Detector().update(rows, each).notices for each in (None, muted))
        assert (taught[-1].row // PER_DAY, spared[-1].row // PER_DAY) == (5, 7)

    def test_a_new_sleep_that_is_muted_for_a_week_is_routine_after_it(self):
        rows = rows_of(asleep(traffic(15), range(4, 15)))
        muted = rows["time"] < START + 11 * DAY
        found = Detector().update(rows, muted).notices
        assert {bool(muted[n.row]) for n in found} == {True}

    def test_a_trickle_is_no_recovery(self):
        values = asleep(traffic(4), [3], 10, 11)
        values[at(3, 11) : at(3, 15)] *= 0.01
        assert story(values) == [
            ("outage", "open", "critical"),
            ("drop", "update", "critical"),
            ("drop", "recovered", "critical"),
        ]

    def test_a_cell_that_sleeps_warns_on_its_first_night_only(self):
        standings, found = Detector().update(rows_of(asleep(traffic(20), range(20))))
        assert [(n.state, n.severity) for n in found] == [("open", "warning"), ("close", "warning")]
        assert not standings["in_incident"][PER_DAY:].any()
        assert standings["usual"][at(9, 3)] == 0

    def test_a_cell_that_starts_to_sleep_later_pages_for_two_nights(self):
        assert story(asleep(traffic(12), range(5, 12))) == 2 * OUTAGE_STORY

    @pytest.mark.parametrize(("minutes", "severity"), [(15, "warning"), (60, "critical")])
    def test_traffic_that_runs_out_pages_only_if_it_stays_out(self, minutes, severity):
        values = asleep(traffic(5) ** 4, [4], 4, 4 + minutes / 60)
        found = story(values)
        assert (found[0], found[-1]) == (
            ("outage", "open", "warning"),
            ("outage", "recovered", severity),
        )

    def test_a_first_night_that_does_not_end_pages(self):
        assert story(asleep(traffic(1), [0], 2, 24)) == [
            ("outage", "open", "warning"),
            ("outage", "update", "critical"),
        ]

    @pytest.mark.parametrize("moved", [-1, 1])
    def test_sleep_that_moves_with_a_clock_change_raises_nothing(self, moved):
        values = asleep(traffic(12), range(6))
        asleep(values, [6], 1, 5 + moved)
        asleep(values, range(7, 12), 1 + moved, 5 + moved)
        assert [n for n in notices(values) if n.row > PER_DAY] == []

    def test_a_sleeping_cell_pages_if_it_fails_by_day_or_does_not_wake(self):
        values = asleep(traffic(9), range(9))
        asleep(values, [5], 12, 13)
        asleep(values, [7], 5, 12)
        by_day, late = (n for n in notices(values) if n.state == "open" and n.row > PER_DAY)
        assert (by_day.row, by_day.severity) == (at(5, 12) + 1, "critical")
        assert at(7, 6) < late.row <= at(7, 8)
        assert late.severity == "critical"

    def test_a_cell_that_is_off_at_weekends_is_learned_from_two(self):
        values = asleep(traffic(35), range(5, 35, 7), 0, 48)
        assert [n.row // PER_DAY for n in notices(values) if n.state == "open"] == [5, 12]

    def test_a_count_that_is_often_zero_has_an_outage_only_when_it_stays_there(self):
        values = np.random.default_rng(0).poisson(1.5, 12 * PER_DAY).astype(float)
        asleep(values, [11], 10, 14)
        outages = [n for n in notices(values) if n.kind == "outage" and n.row > PER_DAY]
        assert [n.severity for n in outages] == ["warning", "critical", "critical"]
        assert at(11, 10) < outages[0].row < at(11, 11.5)

    def test_a_drop_rate_that_is_mostly_zero_warns_when_it_stays_up(self):
        random = np.random.default_rng(0)
        values = random.exponential(0.5, 5 * PER_DAY) * (random.random(5 * PER_DAY) < 0.05)
        values[at(4, 10) : at(4, 11)] = 8
        found = notices(values, bad="high")
        assert {n.kind for n in found} == {"surge"}
        assert any(n.state == "open" and 0 <= n.row - at(4, 10) < 6 for n in found)


@st.composite
def eventful(draw):
    values = traffic(draw(st.integers(1, 3)), draw(st.sampled_from([0, 0.05, 0.3])))
    factors = st.sampled_from([0, 0, 1e-30, 0.01, 0.3, 4, 1e30, -1, np.nan])
    changes = st.tuples(st.integers(0, len(values)), st.integers(1, 200), factors)
    for first, length, factor in draw(st.lists(changes, min_size=1, max_size=6)):
        values[first : first + length] *= factor
    return values


def plain(found):
    return [(n.time, n.since, n.kind, n.state, n.severity, n.reason) for n in found]


@given(eventful(), eventful(), st.lists(st.integers(0, 3000), max_size=20))
def test_neither_blocks_nor_other_series_change_the_result(values, others, cuts):
    alone, together = Detector(), Detector(2)
    standings, expected = alone.update(rows_of(values))
    rows = np.concatenate([rows_of(values, series=1), rows_of(others)])
    rows = rows[np.argsort(rows["time"], kind="stable")]
    results = [together.update(block) for block in np.split(rows, sorted(cuts))]
    found = [n for result in results for n in result.notices if n.series == 1]

    assert plain(found) == plain(expected)
    assert [n.expected for n in found] == [n.expected for n in expected]
    joined = np.concatenate([result.standings for result in results])[rows["series"] == 1]
    assert repr(joined.tolist()) == repr(standings.tolist())
    for one, other in zip(alone.stages, together.stages, strict=True):
        assert one.series[:1].tobytes() == other.series[1:].tobytes()


@given(eventful(), st.sampled_from([2.0**-40, 2.0**30]))
def test_units_do_not_matter(values, scale):
    assert plain(notices(values * scale)) == plain(notices(values))


@given(eventful(), st.sampled_from([1000, STEP, HOUR, DAY, 31 * DAY]))
def test_every_incident_opens_once_and_has_finite_figures(values, step):
    since = None
    for notice in notices(values, step):
        assert (notice.state == "open") == (since is None)
        assert since in (None, notice.since)
        assert notice.since <= notice.time
        assert np.isfinite([notice.expected, notice.observed]).all()
        assert (notice.kind, notice.reason) != ("outage", "new_normal")
        since = None if notice.state == "close" else notice.since
