"""An affine model's t+1 forecast, served from its weights in a fraction of a microsecond."""

from dataclasses import dataclass

import numpy as np

from gafcast.models.model import EXACT, Attributions
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.compiled import compiled, vectorised
from gafcast.models.trained.architecture import StandardScaling
from gafcast.models.trained.scaling import rescaling


@dataclass(frozen=True, slots=True)
class Affine:
    """`weights @ window + intercept`, in the input's units.

    Only standard scaling has an intercept. It follows a window far outside the trained sizes.
    """

    weights: Floats
    intercept: float = 0.0
    scaling: StandardScaling | None = None

    def predict(self, windows: Floats) -> Floats:
        weighted, intercepts = self.terms(windows)
        return weighted + intercepts

    def shap_values(self, windows: Floats, levels: Floats) -> Attributions:
        values = np.empty_like(windows)
        _weigh(windows, levels, self.weights, values)
        weighted, intercepts = self.terms(windows)
        base_intercepts, output = self.intercepts(np.abs(levels)), weighted + intercepts
        base = levels * self.weights.sum() + base_intercepts
        other: dict[str, Floats] = {}
        if self.scaling:
            other["rescaling"] = intercepts - base_intercepts
        return Attributions(values, base, output, other, EXACT, output)

    def terms(self, windows: Floats) -> tuple[Floats, Floats]:
        """Each window's weighted sum, and its intercept."""
        weighted, sizes = np.empty((2, len(windows)))
        # One type and layout, since each has its own compiled loop and order of summing.
        _sum_rows(np.ascontiguousarray(windows, np.float64), self.weights, weighted, sizes)
        return weighted, self.intercepts(sizes)

    def intercepts(self, sizes: Floats) -> Floats:
        """For windows of these mean sizes."""
        if self.scaling is None:
            return np.zeros(len(sizes))
        return self.intercept * rescaling(self.scaling, sizes, np)


@compiled
def _weigh(windows: Floats, levels: Floats, weights: Floats, values: Floats) -> None:
    for row in range(len(windows)):
        level = levels[row]
        for i in range(len(weights)):
            values[row, i] = weights[i] * (windows[row, i] - level)


@vectorised
def _sum_rows(windows: Floats, weights: Floats, weighted: Floats, sizes: Floats) -> None:
    for row in range(len(windows)):
        total = size = 0.0
        for i in range(len(weights)):
            total += weights[i] * windows[row, i]
            size += abs(windows[row, i])
        weighted[row], sizes[row] = total, size / len(weights)
