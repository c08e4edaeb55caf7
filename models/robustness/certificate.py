"""How fast a forecast smoothed by additive Gaussian noise can move.

With F the CDF of `predict(x + σε)`, a small δ moves that distribution by a Wasserstein-1 distance
of at most ‖δ‖₂ (1/σ) ∫ φ(Φ⁻¹(F(r))) dr. For any r, Φ⁻¹(F(r)) is (1/σ)-Lipschitz in x, so F(r)
moves by at most φ(Φ⁻¹(F(r))) ‖δ‖₂ / σ, and the distance is the integral of that movement.
"""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np

from gafcast.models.runtime.arrays import Floats

DRAWS = 256  # a window: one bound is then within about 5%, and a mean of several closer


def certificate(
    predict: Callable[[Floats], Floats],
    window: Floats,
    sigma: float,
    draws: int = DRAWS,
    seed: int = 0,
) -> float:
    """A Monte Carlo estimate of the bound, for noise of `sigma` in the window's units."""
    noise = np.random.default_rng(seed).standard_normal((draws, len(window)))
    forecasts = np.sort(predict(window + sigma * noise))
    return float(np.diff(forecasts) @ _densities(draws)) / sigma


@cache
def _densities(draws: int) -> Floats:
    """φ(Φ⁻¹(F)) between each two sorted draws, where the empirical F is constant."""
    normal = NormalDist()
    return np.array([normal.pdf(normal.inv_cdf(rank / draws)) for rank in range(1, draws)])
