"""The base of every model that reads nothing but a window. A subclass need only write `path`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gafcast.models.attribution import estimate
from gafcast.models.leads.plan import Leads
from gafcast.models.model import Attributions, Inputs, Model, Prediction, Response, Slopes
from gafcast.models.runtime.arrays import Floats, Ints

NUDGE = 1e-6  # of a window's size: a difference this small is still far above float64's rounding
FARTHEST = 1000  # steps, as `--horizon` allows; a longer duration is left to `online`
OVERSHOOT = 0.5  # of a window's range, past either end: room for a trend, and none for a runaway


def bounded(paths: Floats, windows: Floats) -> Floats:
    """A model that reads its own forecasts can diverge, so later steps stay near the window."""
    low, high, first = windows.min(1, keepdims=True), windows.max(1, keepdims=True), paths[:, :1]
    margin = OVERSHOOT * (high - low)
    finite = np.where(np.isnan(paths), first, paths)
    return np.clip(finite, np.minimum(low - margin, first), np.maximum(high + margin, first))


class WindowModel(Model):
    """Windows are [rows, window], oldest first. Everything is in the input's units."""

    knee: float | None = None  # of a model that reads asinh(x / (knee * the window's mean size))
    coalitions = 16  # gradients in an explanation; more gain little, since most error is bias
    contexts = 4  # coalitions in which the newest two samples are tried in and out; 8 gain little

    def __init__(self) -> None:
        self.digest = self.name

    def path(self, windows: Floats, horizon: int) -> Floats:
        """Steps 1 to `horizon`, [rows, horizon]."""
        raise NotImplementedError

    def predict(self, windows: Floats) -> Floats:
        """The t+1 forecasts, [rows]."""
        return self.path(windows, 1)[:, 0]

    def quantiles(self, windows: Floats, levels: Sequence[float]) -> Floats | None:
        """Of t+1, never crossing, [rows, levels]. None leaves them to the engine."""
        return None

    def gradients(self, windows: Floats) -> Floats:
        """Of each t+1 forecast by its window, [rows, window]."""
        return self._differences(windows, [1])[:, 0]

    def shap_values(self, windows: Floats, levels: Floats) -> Attributions:
        """Of each window's t+1 forecast, against a flat window at its level."""
        return estimate(self, windows, levels)

    def forecast(self, inputs: Inputs, leads: Leads, levels: Sequence[float]) -> Prediction:
        windows, floors = inputs.windows(), inputs.floors()[:, None]
        if leads.width == 1:
            paths = self.predict(windows)[:, None]
        else:
            steps, paths = inputs.rows["step"][inputs.chosen], inputs.online.paths[inputs.chosen]
            for step in np.unique(steps).tolist():
                rows, ahead = np.flatnonzero(steps == step), leads.steps(step)
                near = np.flatnonzero(ahead <= FARTHEST)
                paths[np.ix_(rows, near)] = self._at(windows[rows], ahead[near])
        quantiles = self.quantiles(windows, levels) if levels else None
        return Prediction(
            np.maximum(paths, floors), None if quantiles is None else np.maximum(quantiles, floors)
        )

    def explain(self, inputs: Inputs) -> Attributions:
        found = self.shap_values(inputs.windows(), inputs.typical_levels())
        floored = np.maximum(found.output, inputs.floors())
        clipping = floored - found.output
        other = found.other | {"clipping": clipping} if clipping.any() else found.other
        return replace(found, output=floored, forecast=floored, other=other)

    def response(self, inputs: Inputs) -> Response:
        (window,), (level,) = inputs.windows(), inputs.typical_levels()
        return Response(self.predict, window, np.full_like(window, level))

    def slopes(self, inputs: Inputs, paths: Floats, steps: Sequence[int]) -> Slopes:
        def slopes(windows: Floats, targets: Floats) -> tuple[Floats, Floats]:
            forecasts = self.path(windows, max(steps))[:, np.array(steps) - 1]
            by_sample = self._differences(windows, steps)
            return forecasts, np.einsum("rs,rsw->rw", forecasts - targets, by_sample)

        return slopes

    def _at(self, windows: Floats, steps: Ints) -> Floats:
        return bounded(self.path(windows, int(steps.max())), windows)[:, steps - 1]

    def _differences(self, windows: Floats, steps: Sequence[int]) -> Floats:
        """Gradients by nudging each sample in turn, [rows, steps, window]."""
        rows, length = windows.shape
        found = np.empty((rows, len(steps), length))
        nudged = np.empty((1 + length, length))  # the window itself comes first
        for row, window in enumerate(windows):
            nudge = NUDGE * (np.abs(window).max() or 1.0)
            nudged[:] = window
            np.fill_diagonal(nudged[1:], window + nudge)
            paths = self.path(nudged, max(steps))[:, np.array(steps) - 1]
            found[row] = (paths[1:] - paths[0]).T / nudge
        return found
