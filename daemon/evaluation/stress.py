"""Each model's error under perturbed input, with and without each defence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gafcast import InputError
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import HeldOut, filled
from gafcast.daemon.evaluation.what_if import Scenario, WhatIf
from gafcast.daemon.process.terminal import progress
from gafcast.daemon.settings.stress import StressSettings
from gafcast.models.model import Inputs, Model
from gafcast.models.robustness import attack
from gafcast.models.robustness.certificate import certificate
from gafcast.models.runtime.arrays import Floats, Ints

CLEAN_POINTS = 16  # for each perturbed one: a defence's cost is a few percent, and needs more
CERTIFIED = 8  # windows whose certificates are averaged
MOST_VALUES = 2**19  # replayed at once: about 100 MB in the engine
UNDEFENDED = "none"


@dataclass(frozen=True, slots=True)
class Curves:
    """NaN where every true value, or every forecast, is zero."""

    model: str
    defence: str
    guard: bool
    clean: float  # ND, on the larger sample of points
    unperturbed: float  # ND, on the points that are perturbed
    attacked: Floats  # ND, for each η
    noise: Floats  # the same under random changes of that size
    inconsistency: Floats  # for each ρ
    certificate: float | None  # of the model under additive smoothing, where it has one

    @property
    def name(self) -> str:
        return self.model if self.defence == UNDEFENDED else f"{self.model} + {self.defence}"


class Stress:
    def __init__(self, held: Sequence[HeldOut], window: int, settings: StressSettings) -> None:
        """`window` is the longest of the models', so that all get the same points."""
        self.settings = settings
        self.cases = _choose(held, window, settings.attack_step, settings.points * CLEAN_POINTS)
        self.perturbed = _spread(len(self.cases), settings.points)
        self._steps = [step - 1 for step in settings.attack_step]
        self._ahead = max(settings.attack_step)
        self._truth = np.array([case.values(0, self._ahead) for case in self.cases])
        # Series in different units count alike.
        sizes = {case.series.history.key: case.series.history.values for case in self.cases}
        units = {key: np.nanmean(np.abs(values)) or 1.0 for key, values in sizes.items()}
        self._weights = np.array([[1 / units[case.series.history.key]] for case in self.cases])
        self._what_ifs: dict[tuple[int, int], list[WhatIf]] = {}

    def measure(self, candidate: Candidate) -> list[Curves]:
        window, found = candidate.serving.window, []
        horizon = max(self._ahead, self.settings.horizon + 1)
        serving = candidate.serving.model_copy(
            update={"horizon": horizon if candidate.model.capabilities.learns else 1}
        )
        if (key := (window, serving.horizon)) not in self._what_ifs:
            self._what_ifs[key] = [WhatIf(self.cases, serving, on) for on in (False, True)]
        what_ifs = self._what_ifs[key]
        values = np.array([case.values(-window, 0) for case in self.cases])
        variants = list(_defences(candidate.model, self.settings.smoothing))
        with progress("Perturbing", 3 * len(variants)) as advance:
            for defence, model in variants:
                changes, inputs = self._attacks(what_ifs[0], model, values[self.perturbed])
                bound = self._certify(model, inputs) if model is candidate.model else None
                advance(1)
                for what_if in what_ifs:
                    curves = self._judge(what_if, model, values, changes)
                    found.append(Curves(candidate.label, defence, what_if.guarded, *curves, bound))
                    advance(1)
        return found

    def _attacks(self, what_if: WhatIf, model: Model, values: Floats) -> tuple[Floats, Inputs]:
        """Changes to try, [η, kinds, points, window], and what the model read without them."""
        settings, rows = self.settings, np.arange(len(values))
        clean, engine = what_if.run(model, self.perturbed, values, self._ahead)
        windows, inputs = engine.view.windows(rows), engine.view.inputs(rows)
        slopes = model.slopes(inputs, clean, settings.attack_step)
        movable, clean = np.isfinite(values).astype(float), clean[:, self._steps]
        found = [
            attack.descend(slopes, windows, movable, clean, target, settings.eta)
            for target in attack.TARGETS
        ]
        runs = attack.runs(what_if.window, settings.eta).repeat(len(values), 2)
        return np.concatenate([np.stack(found, 1), runs], 1), inputs

    def _judge(
        self, what_if: WhatIf, model: Model, values: Floats, changes: Floats
    ) -> tuple[float, float, Floats, Floats, Floats]:
        everywhere, at = np.arange(len(values)), self.perturbed

        def errors(cases: Ints, windows: Floats) -> Floats:
            forecasts = _forecast(what_if, model, cases, windows, self._ahead)
            misses = np.abs(forecasts - self._truth[cases]) * self._weights[cases]
            total: Floats = misses[..., self._steps].sum(-1)
            return total

        sizes = (np.abs(self._truth) * self._weights)[:, self._steps].sum(1)
        clean = errors(everywhere, values)

        def worst(changes: Floats) -> Floats:
            """Each point's worst change of at most each size. Changing nothing is allowed."""
            found = np.maximum(errors(at, values[at] * (1 + changes)).max(1), clean[at])
            return _share(np.maximum.accumulate(found).sum(1), sizes[at].sum())

        noise = attack.noise(np.isfinite(values[at]), self.settings.eta, self.settings.seed)
        return (
            float(_share(clean.sum(), sizes.sum())),
            float(_share(clean[at].sum(), sizes[at].sum())),
            worst(changes),
            worst(noise),
            self._shift(what_if, model, values[at]),
        )

    def _shift(self, what_if: WhatIf, model: Model, values: Floats) -> Floats:
        at, horizon = self.perturbed, self.settings.horizon
        before = _forecast(what_if, model, at, values, horizon + 1)[:, 1:]
        longer = [np.hstack([values, (1 + rho) * self._truth[at, :1]]) for rho in self.settings.rho]
        after = _forecast(what_if, model, at, np.array(longer), horizon)
        moved = (np.abs(after - before) * self._weights[at]).sum((1, 2))
        return _share(moved, (np.abs(before) * self._weights[at]).sum())

    def _certify(self, model: Model, inputs: Inputs) -> float | None:
        windows = inputs.windows()
        windows = windows[windows.any(1)]
        if model.capabilities.learns or not self.settings.smoothing or not len(windows):
            return None
        predict = model.response(inputs.only(inputs.chosen[:1])).function
        bounds = [
            certificate(predict, window, self.settings.smoothing * np.abs(window).mean(), seed=at)
            for at, window in enumerate(windows[_spread(len(windows), CERTIFIED)])
        ]
        return float(np.mean(bounds))


def _defences(model: Model, smoothing: float) -> Iterator[tuple[str, Model]]:
    """By name: the model as it is, then each smoothing that can change its mean."""
    noise = model.training_noise
    yield f"noise {noise}" if noise else UNDEFENDED, model
    if model.capabilities.smoothable and smoothing:
        trained = f"noise {noise} + " if noise else ""
        if model.capabilities.samples_paths:
            yield f"{trained}future {smoothing}", model.smoothed(0, smoothing)
        yield f"{trained}smoothing {smoothing}", model.smoothed(smoothing, smoothing)


def _choose(
    held: Sequence[HeldOut], window: int, steps: Sequence[int], most: int
) -> list[Scenario]:
    """Evenly spread points with a full window, and a held-out value at every attacked step."""
    fit = []
    for one in held:
        points = one.points[filled(one.history.values, window)[one.points - 1] >= window]
        for step in steps:
            points = points[np.isin(points + step - 1, one.points)]
        fit.append(points)
    owners = np.repeat(np.arange(len(held)), [len(each) for each in fit])
    points = np.concatenate(fit)
    if not len(points):
        raise InputError(
            f"No point in the last 20% has {window} slots before it and a sample at each attacked "
            "step. Give a longer trace or a smaller --window."
        )
    return [Scenario(held[owners[at]], int(points[at])) for at in _spread(len(points), most)]


def _spread(count: int, most: int) -> Ints:
    """At most `most` of the numbers below `count`, evenly apart."""
    taken = min(count, most)
    return (2 * np.arange(taken) + 1) * count // (2 * taken)


def _forecast(what_if: WhatIf, model: Model, cases: Ints, values: Floats, horizon: int) -> Floats:
    """[..., cases, length] to [..., cases, horizon]."""
    flat = values.reshape(-1, values.shape[-1])
    cases, size = np.resize(cases, len(flat)), MOST_VALUES // flat.shape[1]
    paths = [
        what_if.run(model, cases[start : start + size], flat[start : start + size], horizon)[0]
        for start in range(0, len(flat), size)
    ]
    return np.concatenate(paths).reshape(*values.shape[:-1], horizon)


def _share(part: Floats, whole: float) -> Floats:
    return np.asarray(part / (whole or np.nan))
