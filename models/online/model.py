"""`online` as a `Model`. The engine always runs its learner, so this reads what that has made."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gafcast.models.leads.plan import Leads
from gafcast.models.model import (
    COMPRESSED,
    EXACT,
    Attributions,
    Capabilities,
    Inputs,
    Model,
    Prediction,
    Response,
    Slopes,
)
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.online.learner import NAMED_TERMS, Unattributed, attribute
from gafcast.models.registry import ONLINE
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.windows import Windows


class OnlineModel(Model):
    name = digest = ONLINE
    capabilities = Capabilities(learns=True, linear=True)
    space = COMPRESSED

    def forecast(self, inputs: Inputs, leads: Leads, levels: Sequence[float]) -> Prediction:
        return Prediction(inputs.online.paths.take(inputs.chosen, 0)[:, : leads.width])

    def attribute(self, inputs: Inputs) -> Floats:
        return attribute(inputs.online.terms, inputs.guarded, inputs.chosen, np.float32)

    def attribute_lazily(self, inputs: Inputs) -> Unattributed:
        return Unattributed.of(inputs.online.terms, inputs.guarded)

    def explain(self, inputs: Inputs) -> Attributions:
        values = attribute(inputs.online.terms, inputs.guarded, inputs.chosen)
        terms, base = inputs.online.terms.take(inputs.chosen), inputs.views["typical"]
        other = {name: terms[name] for name in NAMED_TERMS}
        return Attributions(values, base, terms["output"], other, EXACT, terms["forecast"])

    def response(self, inputs: Inputs) -> Response:
        (at,), (view,) = inputs.chosen, inputs.views
        window = inputs.guarded.windows.one(at)
        respond = partial(inputs.online.learner.responses, inputs.rows[at], view)
        return Response(respond, window, np.full_like(window, view["typical"]))

    def slopes(self, inputs: Inputs, paths: Floats, steps: Sequence[int]) -> Slopes:
        """Affine in compressed values. What it would learn from a change is left to the engine."""
        views, clean = inputs.views, inputs.measured.take(inputs.chosen)
        scale = np.where(views["scale"] > 0, views["scale"], 1)[:, None]
        ones = Windows.of(np.repeat(views["typical"][:, None] + 1, clean.shape[1], 1))
        terms = inputs.online.terms[inputs.chosen]
        weights = attribute(terms, GuardedWindows(views, ones), np.arange(len(clean)))
        chosen = [step - 1 for step in steps]
        series, later = inputs.rows["series"][inputs.chosen], inputs.online.direct.window_weights
        by_step = [later(series, step, weights) if step > 1 else weights for step in steps]
        weights = np.stack(by_step, 1)  # [rows, steps, window]
        read, outputs = np.arcsinh(clean / scale), np.arcsinh(paths[:, chosen] / scale)

        def slopes(windows: Floats, targets: Floats) -> tuple[Floats, Floats]:
            moved = outputs + np.einsum("rsw,rw->rs", weights, np.arcsinh(windows / scale) - read)
            forecasts = scale * np.sinh(moved)
            pull = (forecasts - targets) * scale * np.cosh(moved)
            return forecasts, np.einsum("rs,rsw->rw", pull, weights) / np.hypot(windows, scale)

        return slopes
