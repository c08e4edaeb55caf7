import numpy as np
import pytest

from gafcast import InputError
from tests.streams import columns_of, engine_with, traffic


def judged(values, evidence):
    """The interval score and the coverage, once the risk has been learned."""
    lower, upper = columns_of(values, "lower", "upper", error_risk=evidence)
    lower, upper, actual = lower[4000:-1], upper[4000:-1], values[4001:]
    outside = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    return np.mean(upper - lower + 20 * outside), np.mean(outside == 0)


@pytest.mark.parametrize("evidence", ["errors", "correlation"])
def test_errors_that_come_in_bursts_get_a_better_interval_at_the_same_coverage(evidence):
    random = np.random.default_rng(0)
    noise = np.where(random.random(2000) < 0.15, 0.25, 0.03).repeat(6)
    values = traffic(len(noise), noise=0) * random.lognormal(0, noise)
    score, coverage = judged(values, evidence)
    assert score < 0.95 * judged(values, "off")[0]
    assert coverage == pytest.approx(0.9, abs=0.01)


def test_it_costs_next_to_nothing_where_there_is_nothing_to_foresee():
    values = traffic(12_000)
    assert judged(values, "errors")[0] < 1.01 * judged(values, "off")[0]


def test_the_correlation_is_refused_as_evidence_unless_every_step_is_explained():
    with pytest.raises(InputError, match="--explain-every 1"):
        engine_with(error_risk="correlation", explain_every=4)
