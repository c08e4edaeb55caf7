"""Slow second opinions: SHAP values by the shap library, and the correlation by pyts and scipy."""

from collections.abc import Callable
from importlib.util import find_spec

import numba
import numpy as np

from gafcast import InputError
from gafcast.models.runtime.arrays import Floats

REFERENCE = "shap.PermutationExplainer"

# Each is walked forwards and backwards, at two forecasts a sample. One is exact for an affine
# model; this many bring a network's values within a few percent.
PERMUTATIONS = 32


def reference_correlation(window: Floats, attributions: Floats) -> Floats:
    """As published: build the whole field, then correlate each of its rows."""
    from scipy.stats import pearsonr

    # Importing pyts would compile all its loops, for 20 s. One field is quick enough in Python.
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, True
    try:
        from pyts.image import GramianAngularField
    finally:
        numba.config.DISABLE_JIT = disabled
    scaled = (window - window.min()) / np.ptp(window) * 2 - 1  # pyts takes a tiny range for none
    (field,) = GramianAngularField(sample_range=None).transform(scaled[None])
    return np.asarray(pearsonr(field, attributions[None], axis=1).statistic)


def reference_attributions(
    predict: Callable[[Floats], Floats],
    window: Floats,
    baseline: Floats,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> Floats:
    """SHAP values [window] of `predict`, which maps windows [rows, window] to outputs [rows]."""
    if find_spec("shap") is None:
        raise InputError(
            "The reference explainer needs shap, which is the extra gafcast[shap]. "
            'In a clone, run: pip install ".[shap]"'
        )
    import shap

    # shap plays the game on 0 and 1, since it takes values within 1e-8 of the baseline as equal.
    def play(present: Floats) -> Floats:
        return predict(np.where(present > 0, window, baseline))

    size = len(window)
    state = np.random.get_state()  # noqa: NPY002 (shap seeds numpy's global generator)
    try:
        explainer = shap.PermutationExplainer(play, np.zeros((1, size)), seed=seed)
        found = explainer(np.ones((1, size)), max_evals=permutations * (2 * size + 1), silent=True)
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return np.asarray(found.values[0], np.float64)
