"""The model in service: `online`, or a trained one with `online` standing in while windows warm."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gafcast.analyzer.explain.attribution import EXACT, attribute
from gafcast.analyzer.explain.correlation import correlate
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.explain.reference import reference_attributions
from gafcast.models.online import model as online
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records
from gafcast.models.runtime.windows import Windows

if TYPE_CHECKING:
    from gafcast.models.trained.model import TrainedModel

ONLINE = "online"
COMPRESSED, INPUT_UNITS = "asinh(x/s)", "input"  # the spaces that attributions come in

_ROUNDING = 1e-9  # a compressed sample that moved by less than this was not discounted


class Prediction(NamedTuple):
    paths: Floats  # [rows, horizon]
    outlooks: Records  # `online`'s, for every row
    ready: Ints  # the rows with a full window, which a trained model takes over
    windows: Windows | None  # what that model read
    quantiles: Floats | None  # its own, [ready rows, levels], if it has any


class Forecaster:
    def __init__(self, model: "TrainedModel | None", horizon: int, levels: Sequence[float]) -> None:
        self.model = model
        self.online = online.Online(horizon)
        self._levels = levels

    @property
    def name(self) -> str:
        return self.model.name if self.model else ONLINE

    def forecast(self, rows: Records, guarded: GuardedWindows, normal: Bools) -> Prediction:
        outlooks, paths = self.online.update(rows, guarded, normal)
        ready = np.flatnonzero(rows["filled"] == guarded.windows.length)
        if self.model is None or len(ready) == 0:
            return Prediction(paths, outlooks, ready, None, None)

        windows = guarded.in_input_units()
        full, horizon = windows.take(ready), paths.shape[1]
        floors = _floors(guarded.views[ready])[:, None]
        path = self.model.path(full, horizon) if horizon > 1 else self.model.predict(full)[:, None]
        paths[ready] = np.maximum(path, floors)
        quantiles = self.model.quantiles(full, self._levels) if self._levels else None
        if quantiles is not None:
            quantiles = np.maximum(quantiles, floors)
        return Prediction(paths, outlooks, ready, windows, quantiles)

    def attribute(self, prediction: Prediction, guarded: GuardedWindows, rows: Ints) -> Floats:
        """SHAP values for some of the ready rows, [rows, window]."""
        if self.model is None or prediction.windows is None:
            return online.attribute(prediction.outlooks, guarded, rows, np.float32)
        levels = _typical_levels(guarded.views[rows])
        return attribute(self.model, prediction.windows.take(rows), levels).values

    def explain(
        self, row: Record, window: Floats, guarded: GuardedWindows, outlooks: Records, at: int
    ) -> Explanation:
        """Row `at` in full. A window that is still warming is cut to the slots that it has."""
        view, outlook, filled = guarded.views[at], outlooks[at], int(row["filled"])
        read, scale = guarded.windows.one(at)[-filled:], float(view["scale"])
        level, ready = _typical_levels(view), filled == len(window)
        window = window[-filled:]
        moved = np.flatnonzero(np.abs(np.arcsinh(window / (scale or 1)) - read) > _ROUNDING)

        model = self.model if ready else None
        if model:
            alone = GuardedWindows(
                guarded.views[at : at + 1], Windows.of(read[None])
            ).in_input_units()
            found = attribute(model, alone.buffer[None], np.array([level]))
            values, base, method = found.values[0], found.base[0], found.method
            output = forecast = max(found.output[0], _floors(view))
            other = {name: term[0] for name, term in found.other.items()}
            if output != found.output[0]:
                other["clipping"] = output - found.output[0]
        else:
            values = online.attribute(outlooks, guarded, np.array([at]))[0, -filled:]
            base, method = view["typical"], EXACT
            output, forecast = outlook["output"], outlook["forecast"]
            other = {name: outlook[name] for name in online.TERMS}

        correlation = correlate(window[None], values[None])[0] if ready else None
        return Explanation(
            time=int(row["time"] + row["step"]),
            step=int(row["step"]),
            model=model.name if model else ONLINE,
            method=method,
            window=window,
            baseline=np.full(filled, level),
            forecast=float(forecast),
            space=INPUT_UNITS if model else COMPRESSED,
            scale=None if model else scale,
            output=float(output),
            base=float(base),
            attributions=values,
            other={name: float(term) for name, term in other.items()},
            correlation=None if correlation is None or np.isnan(correlation[0]) else correlation,
            discounted={int(filled - 1 - i): float(scale * np.sinh(read[i])) for i in moved},
        )

    def reference(self, series: int, guarded: GuardedWindows, explanation: Explanation) -> Floats:
        """The shap library's values for a series' latest forecast, in its explanation's space."""
        view = guarded.views[0]
        if self.model and explanation.space == INPUT_UNITS:
            window = guarded.in_input_units().one(0)
            return reference_attributions(self.model.predict, window, explanation.baseline)
        time, step = explanation.time - explanation.step, explanation.step
        respond, window = (
            partial(self.online.responses, series, view, time, step),
            guarded.windows.one(0),
        )
        values = reference_attributions(respond, window, np.full_like(window, view["typical"]))
        return values[-len(explanation.window) :]


def _typical_levels(views: Records) -> Floats:
    levels: Floats = views["scale"] * np.sinh(views["typical"])
    return levels


def _floors(views: Records) -> Floats:
    """A series that was never negative is not forecast to be."""
    return np.where(views["signed"], -np.inf, 0.0)
