import numpy as np
import polars as pl

from tests.networks import trained
from tests.streams import DAY_STEPS, START, STEP, engine_with, feed, traffic

AT = 6 * DAY_STEPS


def hunting(count, samples, start=AT):
    """The level stays, and the samples swing about it."""
    values = traffic(count)
    values[start:][:samples] *= np.resize([0.25, 4], len(values[start:][:samples]))
    return values


def shifts(output):
    return [event for event in output.events if event.kind == "shift"]


def slot_of(time):
    return (time.timestamp() * 1000 - START) / STEP


def test_a_sudden_change_of_shape_is_one_incident_that_never_pages():
    opened, closed = shifts(feed(engine_with(), hunting(AT + 300, 20)))
    assert AT <= slot_of(opened.since) <= slot_of(opened.time) < AT + 10
    assert opened.observed > 2 * opened.expected
    assert (closed.id, closed.reason) == (opened.id, "recovered")
    assert opened.severity == closed.severity == "info"


def test_it_opens_where_a_plain_running_mean_passes_its_usual_daily_peak_by_half():
    output = feed(engine_with(), hunting(AT + 300, 20))
    readings = output.forecasts.records["reading"]
    moves = np.abs(np.diff(readings["top_attributions"].sum(1), prepend=np.nan))
    weighted = np.sqrt(readings["shift"] * moves)
    slots = np.flatnonzero(np.isfinite(weighted))
    unrest = pl.Series(np.r_[0, weighted[slots]]).ewm_mean(alpha=0.15, adjust=False).to_numpy()[1:]
    usual_peak = unrest[: 5 * DAY_STEPS].reshape(5, -1).max(1).mean()
    assert slot_of(shifts(output)[0].time) == slots[np.argmax(unrest > 1.5 * usual_peak)]


def test_shifts_are_rare_in_steady_traffic():
    assert len(shifts(feed(engine_with(), traffic(60 * DAY_STEPS)))) <= 2 * 2


def test_a_lasting_change_of_shape_closes_and_is_not_told_again():
    events = shifts(feed(engine_with(), hunting(AT + 8 * DAY_STEPS, None)))
    assert [event.state for event in events] == ["open", "close"]


def test_a_shift_closes_when_the_window_goes_flat():
    values = np.r_[hunting(AT + 10, 10), np.full(400, 1000.0)]
    assert [event.state for event in shifts(feed(engine_with(), values))][-2:] == [
        "open",
        "close",
    ]


def test_another_model_closes_an_open_shift_and_raises_none():
    engine, values = engine_with(), hunting(AT + 400, 20)
    opened = shifts(feed(engine, values[: AT + 15]))[-1]
    engine.use(trained("dlinear", window=300))
    (closed,) = shifts(feed(engine, values[AT + 15 :], np.arange(AT + 15, AT + 400)))
    assert (closed.id, closed.state, slot_of(closed.time)) == (opened.id, "close", AT + 15)


def test_explaining_next_to_nothing_gives_no_shift_and_no_score():
    output = feed(engine_with(explain_every=2**40), hunting(AT + 300, 20))
    assert not shifts(output)
    assert np.isnan(output.forecasts.records["drift"]).all()
