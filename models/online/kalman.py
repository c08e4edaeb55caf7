"""The step of Kalman's filter by which every linear model here learns its weights."""

import math

import numpy as np

from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.compiled import vectorised

MOST_GAIN = 100.0  # times that one step may shrink the variance: keeps it positive


@vectorised
def learn(
    weights: Floats,
    covariance: Floats,
    inputs: Floats,
    miss: float,
    noise: float,
    prior_variances: Floats,
    wander: float,
    gain: Floats,
) -> None:
    """`noise` is the variance that the miss would have with the right weights.

    Each weight then regains `wander` of its prior variance. `gain` is scratch.
    """
    # The first two are fields of records, so the compiler unrolls loops of their length. It turns
    # the outer loops, whose length it cannot see, into SIMD.
    size, doubt = len(weights), np.float32(0)
    for b in range(len(gain)):
        total = np.float32(0)
        for a in range(size):
            total += covariance[a, b] * inputs[a]
        gain[b] = total
        doubt += total * inputs[b]
    root = 1 / math.sqrt(abs(doubt) + max(noise, float(doubt) / MOST_GAIN))
    for b in range(len(gain)):
        gain[b] *= root
        weights[b] += gain[b] * (miss * root)
    for b in range(len(gain)):
        column = gain[b]
        for a in range(size):
            covariance[a, b] -= gain[a] * column
    for a in range(size):
        if covariance[a, a] < prior_variances[a]:
            covariance[a, a] += wander * prior_variances[a]
