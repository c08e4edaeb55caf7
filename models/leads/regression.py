"""The small linear model of each lead time and limit."""

from gafcast.models.online import kalman
from gafcast.models.runtime.arrays import Floats, Record, fields
from gafcast.models.runtime.compiled import subroutine

INPUTS = 8  # one SIMD register
WANDER = 1e-3  # of its prior variance, regained by each weight a lesson


REGRESSION = fields(weights=("f4", INPUTS), covariance=("f4", (INPUTS, INPUTS)))


@subroutine
def start(model: Record, weights: Floats, variances: Floats) -> None:
    for a in range(INPUTS):
        model.weights[a] = weights[a]
        for b in range(INPUTS):
            model.covariance[a, b] = variances[a] if a == b else 0.0


@subroutine
def weigh(weights: Floats, inputs: Floats) -> float:
    total = 0.0
    for a in range(INPUTS):
        total += weights[a] * inputs[a]
    return total


@subroutine
def learn(
    model: Record, inputs: Floats, miss: float, noise: float, variances: Floats, gain: Floats
) -> None:
    kalman.learn(model.weights, model.covariance, inputs, miss, noise, variances, WANDER, gain)
