"""The model in service, with `online` standing in for it while a window warms."""

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np

from gafcast.analyzer.explain.correlation import correlate
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.explain.reference import PERMUTATIONS, reference_attributions
from gafcast.models.leads.plan import Leads
from gafcast.models.model import COMPRESSED, Inputs, Model, Prediction
from gafcast.models.online.learner import Unattributed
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


def attribute(model: Model, inputs: Inputs) -> Floats | Unattributed:
    """The chosen rows' SHAP values, as the correlation reads them."""
    return (model if len(inputs.chosen) else STAND_IN).attribute_lazily(inputs)


def explain(model: Model, inputs: Inputs) -> Explanation:
    """The one chosen row in full."""
    (explanation,) = explain_each(model, inputs).values()
    return explanation


def explain_each(model: Model, inputs: Inputs) -> dict[int, Explanation]:
    """The chosen rows in full, by row. A window that is still warming is cut to its slots."""
    ready = inputs.rows["filled"][inputs.chosen] == inputs.measured.length
    explanations: dict[int, Explanation] = {}
    for in_charge, chosen in ((model, inputs.chosen[ready]), (STAND_IN, inputs.chosen[~ready])):
        # A window model names a term only if some row needs it, so its rows go one by one.
        for rows in [chosen] if in_charge.capabilities.learns and len(chosen) else chosen[:, None]:
            found = _explanations(in_charge, inputs.only(rows))
            explanations.update(zip(rows.tolist(), found, strict=True))
    return explanations


def _explanations(model: Model, inputs: Inputs) -> Iterator[Explanation]:
    """All rows at once cost little more than one."""
    found, length = model.explain(inputs), inputs.measured.length
    windows, read = inputs.measured.take(inputs.chosen), inputs.windows()
    times, steps, filled = (inputs.rows[name][inputs.chosen] for name in ("time", "step", "filled"))
    correlations, full = np.full(windows.shape, np.nan, np.float32), filled == length
    correlations[full] = correlate(windows[full], found.values[full])
    discounted: list[dict[int, float]] = [{} for _ in windows]
    for n, at in np.argwhere(read != windows).tolist():
        if length - at <= filled[n]:
            discounted[n][length - 1 - at] = read.item(n, at)
    baselines, scales = inputs.typical_levels().repeat(length), inputs.views["scale"]
    for n, slots in enumerate(filled.tolist()):
        yield Explanation(
            time=times.item(n) + steps.item(n),
            step=steps.item(n),
            model=model.name,
            method=found.method,
            window=windows[n, -slots:],
            baseline=baselines[n * length : n * length + slots],
            forecast=found.forecast.item(n),
            space=model.space,
            scale=scales.item(n) if model.space == COMPRESSED else None,
            output=found.output.item(n),
            base=found.base.item(n),
            attributions=found.values[n, -slots:],
            other={name: term.item(n) for name, term in found.other.items()},
            correlation=None if isnan(correlations.item(n, 0)) else correlations[n],
            discounted=discounted[n],
        )


def reference(model: Model, inputs: Inputs) -> Floats:
    """The shap library's values for a series' latest forecast, as `explain` would lay them out."""
    filled = inputs.rows[inputs.chosen[0]]["filled"]
    model = model if filled == inputs.measured.length else STAND_IN
    permutations = LARGE_PERMUTATIONS if model.capabilities.large else PERMUTATIONS
    values = reference_attributions(*model.response(inputs), permutations=permutations)
    return values[-filled:]
