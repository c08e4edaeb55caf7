"""The model in service, with `online` standing in for it while a window warms."""

from collections.abc import Sequence

import numpy as np

from gafcast.analyzer.explain.correlation import correlate
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.explain.reference import PERMUTATIONS, reference_attributions
from gafcast.models.leads.plan import Leads
from gafcast.models.model import COMPRESSED, Inputs, Model, Prediction
from gafcast.models.online.model import OnlineModel
from gafcast.models.runtime.arrays import Floats

STAND_IN = OnlineModel()

LARGE_PERMUTATIONS = 4  # a large model's reference then takes minutes, and is within about 20%


def forecast(model: Model, inputs: Inputs, leads: Leads, levels: Sequence[float]) -> Prediction:
    """A path for every row, and the model's own quantiles for the chosen ones."""
    paths = inputs.online.paths[:, : leads.width].copy()
    if not len(inputs.chosen):
        return Prediction(paths)
    paths[inputs.chosen], quantiles = model.forecast(inputs, leads, levels)
    return Prediction(paths, quantiles)


def attribute(model: Model, inputs: Inputs) -> Floats:
    """SHAP values, [chosen, window]."""
    return model.attribute(inputs) if len(inputs.chosen) else np.empty((0, inputs.measured.length))


def explain(model: Model, inputs: Inputs) -> Explanation:
    """The one chosen row in full. A window that is still warming is cut to the slots it has."""
    (at,), model = inputs.chosen, _in_charge(model, inputs)
    row, scale = inputs.rows[at], float(inputs.guarded.views[at]["scale"])
    filled, found = int(row["filled"]), model.explain(inputs)
    window, read = inputs.measured.one(at)[-filled:], inputs.windows()[0, -filled:]
    values = found.values[0, -filled:]
    moved = np.flatnonzero(read != window)
    ready = filled == inputs.measured.length
    correlation = correlate(window[None], values[None])[0] if ready else None
    return Explanation(
        time=int(row["time"] + row["step"]),
        step=int(row["step"]),
        model=model.name,
        method=found.method,
        window=window,
        baseline=np.full(filled, inputs.typical_levels()[0]),
        forecast=float(found.forecast[0]),
        space=model.space,
        scale=scale if model.space == COMPRESSED else None,
        output=float(found.output[0]),
        base=float(found.base[0]),
        attributions=values,
        other={name: float(term[0]) for name, term in found.other.items()},
        correlation=None if correlation is None or np.isnan(correlation[0]) else correlation,
        discounted={int(filled - 1 - i): float(read[i]) for i in moved},
    )


def reference(model: Model, inputs: Inputs) -> Floats:
    """The shap library's values for a series' latest forecast, as `explain` would lay them out."""
    model = _in_charge(model, inputs)
    permutations = LARGE_PERMUTATIONS if model.capabilities.large else PERMUTATIONS
    values = reference_attributions(*model.response(inputs), permutations=permutations)
    return values[-inputs.rows[inputs.chosen[0]]["filled"] :]


def _in_charge(model: Model, inputs: Inputs) -> Model:
    ready = inputs.rows[inputs.chosen[0]]["filled"] == inputs.measured.length
    return model if ready else STAND_IN
