"""The properties that make a replay equal to the live daemon, and a restart equal to no restart."""

import copy
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast.daemon.engine.samples import Samples
from tests.streams import START, STEP, engine_with, feed, traffic

KEYS = [(station, kpi) for station in "AB" for kpi in ("down", "users")]

seeds = st.integers(0, 2**32 - 1)
options = st.fixed_dictionaries(
    {
        "window": st.sampled_from([8, 30, 300]),
        "horizon": st.sampled_from([1, 3]),
        "ahead": st.sampled_from([(), "9m,2h"]),
        "limit": st.sampled_from([(), ("down>900", "down<5")]),
        "explain_every": st.sampled_from([1, 4]),
        "quantiles": st.sampled_from([(), (0.1, 0.9)]),
    }
)


def rough_stream(seed, steps=900):
    """Several series with glitches, outages, steps, gaps, repeats and late samples."""
    random, parts = np.random.default_rng(seed), []
    for series in range(len(KEYS)):
        values = traffic(steps, random.integers(2**32)) * 10.0 ** random.integers(-6, 9)
        values -= random.choice([0, 0, 1]) * values.mean()
        values[random.integers(steps) :][: random.integers(60)] = 0
        values[random.integers(steps) :] *= random.choice([0.01, 0.3, 3, 100])
        values *= random.choice([1, 10, np.nan], steps, p=[0.97, 0.02, 0.01])
        slots = np.repeat(np.arange(steps), random.choice(3, steps, p=[0.03, 0.95, 0.02]))
        slots = slots[(slots < 500) | (slots > 500 + random.choice([0, 40, 350]))]
        arrivals = slots + (random.random(len(slots)) < 0.02) * random.integers(40, size=len(slots))
        times = START + slots * STEP + random.integers(-9000, 9000, len(slots))
        parts.append((arrivals, np.full(len(slots), series, np.int32), times, values[slots]))
    arrivals, *columns = map(np.concatenate, zip(*parts, strict=True))
    return Samples(*columns).take(np.argsort(arrivals, kind="stable"))


def results(engine, stream, cuts=(), keys=KEYS):
    """Forecasts, events and fates. Silence is the one thing that looks across series."""
    numbers = dict(zip(keys, engine.admit(keys), strict=True))
    stream = stream._replace(series=np.array([numbers[KEYS[s]] for s in stream.series], np.int32))
    outputs = [
        engine.step(stream.take(rows)) for rows in np.split(np.arange(len(stream.time)), cuts)
    ]
    events = [event for output in outputs for event in output.events if event.kind != "silent"]
    return (
        pl.concat([output.forecasts.frame() for output in outputs]),
        sorted(events, key=lambda event: (event.station, event.kpi, event.time, event.id)),
        np.concatenate([output.statuses for output in outputs]).tolist(),
    )


@given(seeds, options)
def test_results_do_not_depend_on_how_the_stream_is_batched(seed, options):
    stream, random = rough_stream(seed), np.random.default_rng(seed)
    one_by_one = random.integers(len(stream.time) - 40) + np.arange(40)
    cuts = np.sort(np.r_[random.integers(len(stream.time), size=25), one_by_one])
    whole, cut = (
        results(engine_with(**options), stream),
        results(engine_with(**options), stream, cuts),
    )
    assert whole[0].equals(cut[0])
    assert whole[1:] == cut[1:]


@given(seeds, options, st.integers(0, len(KEYS) - 1))
def test_results_do_not_depend_on_which_other_series_are_present(seed, options, series):
    stream, (station, kpi) = rough_stream(seed), KEYS[series]
    together = results(engine_with(**options), stream)
    own = stream.take(np.flatnonzero(stream.series == series))
    alone = results(engine_with(**options), own, keys=[KEYS[series]])
    assert together[0].filter(station=station, kpi=kpi).equals(alone[0])
    assert [e for e in together[1] if (e.station, e.kpi) == (station, kpi)] == alone[1]


@given(seeds, st.integers(1, 2000))
def test_no_forecast_depends_on_a_later_sample(seed, cut):
    stream = rough_stream(seed)
    other_future = stream._replace(value=np.r_[stream.value[:cut], -7 * stream.value[cut:]])
    past = results(engine_with(), stream.take(slice(cut)))[0]
    for future in (stream, other_future):
        assert results(engine_with(), future)[0].head(len(past)).equals(past)


@given(seeds, options, st.integers(0, 2000))
def test_a_restored_engine_goes_on_as_the_original_does(seed, options, cut):
    stream, original, restored = rough_stream(seed), engine_with(**options), engine_with(**options)
    results(original, stream.take(slice(cut)))
    facts, arrays = original.dump()
    restored.restore(json.loads(json.dumps(facts)), copy.deepcopy(arrays))
    first, second = (results(e, stream.take(slice(cut, None))) for e in (original, restored))
    assert first[0].equals(second[0])
    assert first[1:] == second[1:]


@given(seeds)
def test_forecasts_and_intervals_do_not_depend_on_how_often_they_are_explained(seed):
    stream = rough_stream(seed)
    always, seldom = (results(engine_with(explain_every=k), stream)[0] for k in (1, 7))
    same = "forecast", "lower", "upper"
    assert always.select(same).equals(seldom.select(same))
    assert seldom["focus"].count() / always["focus"].count() == pytest.approx(1 / 7, abs=0.04)


def test_the_forecast_at_which_an_incident_opens_is_explained_out_of_turn():
    output = feed(engine_with(explain_every=10**6), np.r_[traffic(1500), np.zeros(5)])
    (opened,) = [event for event in output.events if event.kind == "outage"]
    explained = output.forecasts.frame().drop_nulls("focus")["time"].dt.offset_by("-3m")
    assert opened.time in explained.to_list()
    assert len(output.evidence[opened.id].attributions) == 300


extreme = st.floats(-1e30, 1e30) | st.sampled_from([0.0, 1.0, 5e-324, 1e-200, 1e30, -1e30])


@given(st.lists(st.tuples(extreme, st.integers(1, 40)), min_size=1, max_size=30))
def test_any_values_give_finite_ordered_output(runs):
    values = np.repeat(*zip(*runs, strict=True))
    engine = engine_with(window=16, horizon=3)
    frame = feed(engine, values).forecasts.frame()
    for name in ("forecast", "lower", "upper", "strength", "shift", "focus"):
        assert frame[name].is_finite().all()
    for name in ("path", "top_attributions"):
        assert frame[name].explode().is_finite().all()
    assert ((frame["lower"] <= frame["forecast"]) & (frame["forecast"] <= frame["upper"])).all()
    assert frame["lower"].min() >= 0 or values.min() < 0
    assert np.isfinite(engine.explain(0).attributions).all()


def test_a_series_takes_at_most_10_000_bytes():
    engine = engine_with()
    feed(engine, [1])
    assert sum(array.nbytes for array in engine.dump()[1].values()) <= 10_000
