from threading import Lock

import numpy as np
import pytest

from gafcast import InputError
from gafcast.daemon.engine.shadow import verdict_on
from gafcast.models.registry import open_model
from gafcast.models.window_model import WindowModel
from tests.networks import trained
from tests.streams import engine_with, feed, traffic

VALUES = traffic(700, swing=0.1)


class Scaled(WindowModel):
    """The last value, times a factor."""

    def __init__(self, factor):
        self.name = self.digest = f"times {factor}"
        self.factor = factor

    def path(self, windows, horizon):
        return self.factor * windows[:, -1:].repeat(horizon, 1)


def shadowed(served, shadow):
    engine = engine_with(served, window=16, explain_every=50, shadow=shadow.name)
    engine.use_shadow(shadow)
    return engine


def test_a_shadow_changes_no_forecast_and_no_event():
    values = np.r_[VALUES, np.zeros(20)]
    alone = feed(engine_with(window=16, explain_every=50), values)
    beside = feed(shadowed(None, Scaled(3)), values)
    assert beside.forecasts.frame().equals(alone.forecasts.frame())
    assert beside.events == alone.events != []


def test_a_late_sample_is_judged_without_a_copy_of_the_shadow():
    shadow, slots = Scaled(3), np.r_[0:600, 606, 607, 600:606, 608:620]
    shadow.lock = Lock()  # which cannot be copied
    values = np.where((slots > 600) & (slots < 604), 0, VALUES[slots])
    events = feed(shadowed(None, shadow), values, slots).events
    assert {event.details["late"] for event in events if event.kind == "outage"} == {1}


def test_it_forecasts_and_is_explained_as_it_would_be_in_service():
    engine, online = shadowed(Scaled(1), open_model("online")), engine_with(window=16)
    ours, theirs = feed(engine, VALUES).forecasts.shadowed[:, 0], feed(online, VALUES).forecasts
    assert np.isnan(ours["forecast"][:15]).all()
    np.testing.assert_array_equal(ours["forecast"][15:], theirs.records["forecast"][15:])
    explained = ours["reading"]["explained"]
    assert explained.sum() >= 13
    strengths = (each["reading"]["strength"][explained] for each in (ours, theirs.records))
    np.testing.assert_array_equal(*strengths)
    assert engine.explain(0, engine.view.shadow).forecast == online.explain(0).forecast


@pytest.mark.parametrize(
    ("served", "shadow", "count", "outcome"),
    [
        (1.3, 1, 700, "better"),
        (1, 1.3, 700, "worse"),
        (1, 1.001, 700, "even"),
        (1.04, 0.96, 200, "undecided"),
        (1.3, 1, 100, "undecided"),
    ],
)
def test_the_verdict_needs_a_gap_that_chance_would_not_leave(served, shadow, count, outcome):
    engine = shadowed(Scaled(served), Scaled(shadow))
    feed(engine, VALUES[:count])
    assert verdict_on(engine.view.compared()).outcome == outcome


def test_the_comparison_survives_a_restart_and_starts_anew_for_another_model():
    engine, restored = (shadowed(Scaled(1.3), Scaled(1)) for _ in range(2))
    feed(engine, VALUES)
    errors = [np.abs(factor * VALUES[15:-1] - VALUES[16:]).sum() for factor in (1, 1.3)]
    restored.restore(*engine.dump())
    verdict = verdict_on(restored.view.compared())
    assert verdict.ratio == pytest.approx(errors[0] / errors[1], rel=0.02)
    assert (verdict + verdict).ratio == verdict.ratio
    restored.use(Scaled(1))
    assert verdict_on(restored.view.compared()).series == 0

    without = engine_with(window=16)
    without.restore(*engine.dump())
    assert without.dump()[1]["shadow.series"].nbytes == 0


def test_a_shadow_must_fit_the_window():
    with pytest.raises(InputError, match="window of 32"):
        shadowed(None, trained("dlinear"))
