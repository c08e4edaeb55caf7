import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gafcast import InputError
from gafcast.analyzer import correlate
from gafcast.analyzer.explain.correlation import redraw
from gafcast.analyzer.explain.reference import reference_correlation
from tests.streams import engine_with, feed, traffic

SHAPES = {
    "noise": lambda random, n: random.normal(size=n),
    "walk": lambda random, n: random.normal(size=n).cumsum(),
    "one spike": lambda random, n: random.normal(size=n) + 1e5 * (np.arange(n) == 3),
    "two levels": lambda random, n: np.arange(n) % 2.0,
    "large offset": lambda random, n: 1e9 + random.normal(size=n),
    "tiny": lambda random, n: 1e-12 * random.random(n),
}


shapes = st.sampled_from(list(SHAPES))


@given(st.integers(0, 10**6), shapes, shapes, st.sampled_from([8, 31, 300]))
def test_it_matches_pyts_and_scipy(seed, window_shape, attribution_shape, length):
    random = np.random.default_rng(seed)
    window, values = SHAPES[window_shape](random, length), SHAPES[attribution_shape](random, length)
    np.testing.assert_allclose(
        correlate([window], [values])[0], reference_correlation(window, values), atol=1e-4
    )


def test_only_the_flat_rows_have_no_correlation():
    ramp, flat = np.arange(10.0), np.full(10, 0.1)
    found = correlate([flat, ramp, ramp], [ramp, flat, ramp])
    assert np.isnan(found).all(1).tolist() == [True, True, False]
    assert np.isfinite(found[2]).all()


@pytest.mark.parametrize(
    ("windows", "attributions", "cause"),
    [
        ([1, 2, 3], [1, 2, 3], "rows, window"),
        ([[1, 2]], [[1, 2, 3]], "rows, window"),
        ([[1, np.nan]], [[1, 2]], "finite"),
    ],
)
def test_wrong_input_is_named(windows, attributions, cause):
    with pytest.raises(InputError, match=cause):
        correlate(windows, attributions)


@pytest.mark.parametrize("gap", [1, 4])
def test_a_forecasts_figures_match_their_definitions(gap):
    values, engine = traffic(801), engine_with()
    feed(engine, values[:800])
    before = engine.explain(0)
    output = feed(engine, values[800:], [799 + gap])
    now, record = engine.explain(0), output.forecasts.frame().row(0, named=True)
    r, earlier = (
        reference_correlation(found.window, found.attributions) for found in (now, before)
    )
    sizes = np.abs(now.attributions)[::-1]

    assert record["strength"] == pytest.approx(np.abs(r).mean(), abs=1e-5)
    assert record["shift"] == pytest.approx(np.abs(r[:-gap] - earlier[gap:]).mean(), abs=1e-5)
    assert record["focus"] == pytest.approx(sizes.sum() ** 2 / (sizes**2).sum(), rel=1e-5)
    assert record["top_lags"] == np.argsort(-sizes)[:3].tolist()
    assert record["top_attributions"] == pytest.approx(now.attributions[::-1][record["top_lags"]])

    reading = output.forecasts.records["reading"]
    redrawn = redraw(now.window[None], reading["cos_loading"], reading["sin_loading"])
    np.testing.assert_allclose(redrawn[0], r, atol=1e-5)


@pytest.mark.parametrize("every", [1, 3])
def test_the_shift_compares_each_sample_with_itself_at_the_last_explained_step(every):
    engine, values, before = engine_with(window=40, explain_every=every), traffic(100), None
    for slot, value in enumerate(values):
        reading = feed(engine, [value], [slot]).forecasts.records["reading"][0]
        if reading["explained"]:
            now = engine.explain(0).correlation
            if before is not None:
                expected = np.abs(now[:-every] - before[every:]).mean()
                assert reading["shift"] == pytest.approx(expected, abs=1e-5)
            before = now
    assert before is not None
