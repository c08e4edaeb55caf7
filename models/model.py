"""What every model is. Code that uses one asks what it can do, and never which one it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from gafcast.models.leads.direct import DirectForecasts
from gafcast.models.leads.plan import Leads
from gafcast.models.online.guard import GuardedWindows
from gafcast.models.online.learner import OnlineLearner, Unattributed
from gafcast.models.runtime.arrays import Floats, Ints, Records
from gafcast.models.runtime.windows import Windows

if TYPE_CHECKING:
    from gafcast.models.trained.architecture import TrainedRange

COMPRESSED, INPUT_UNITS = "asinh(x/s)", "input"  # the spaces that SHAP values come in
EXACT = "exact"
VERSION_LENGTH = 12  # of a digest's digits: enough to tell a lifetime's files apart

# (windows, targets) -> the forecasts [rows, steps], and the gradient of ½‖forecast - target‖².
Slopes: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, slots=True)
class Capabilities:
    learns: bool = False  # from the stream; otherwise a forecast depends on its window alone
    linear: bool = False  # its SHAP values are exact, and take microseconds
    large: bool = False  # an explanation takes about a second
    smoothable: bool = False  # `smoothed` gives other forecasts
    samples_paths: bool = False  # so noise can be added to what it feeds back


class OnlineForecasts(NamedTuple):
    """What `online`, which is always learning, made of each row, and the stages that made it."""

    terms: Records  # of LINEAR_TERMS, for t+1
    paths: Floats  # [rows, the columns of the leads]
    learner: OnlineLearner
    direct: DirectForecasts


@dataclass(frozen=True, slots=True)
class Inputs:
    """What a model may read of a block of rows. It answers for the `chosen` ones, which rise."""

    rows: Records
    measured: Windows
    guarded: GuardedWindows
    online: OnlineForecasts
    chosen: Ints

    def only(self, chosen: Ints) -> Self:
        return replace(self, chosen=chosen)

    @property
    def views(self) -> Records:
        return self.guarded.views.take(self.chosen)

    def windows(self) -> Floats:
        """In the input's units, with glitches discounted: [chosen, window], oldest first."""
        return self.guarded.in_input_units(self.measured, self.chosen)

    def typical_levels(self) -> Floats:
        """The flat windows that SHAP values are measured from, in the input's units."""
        views = self.views
        levels: Floats = views["scale"] * np.sinh(views["typical"])
        return levels

    def floors(self) -> Floats:
        """A series that was never negative is not forecast to be."""
        return np.where(self.views["signed"], -np.inf, 0.0)


class Prediction(NamedTuple):
    paths: Floats  # [rows, the columns of the leads]
    quantiles: Floats | None = None  # of t+1, [rows, levels], from a model that has its own


@dataclass(frozen=True, slots=True)
class Attributions:
    """`base + values.sum(1) + sum(other.values())` is `output`, all in the model's space."""

    values: Floats  # [rows, window]
    base: Floats  # [rows]: the output for the flat window
    output: Floats
    other: dict[str, Floats]
    method: str
    forecast: Floats  # the output in the input's units


class Response(NamedTuple):
    """One forecast as a plain function of its window, for a second opinion on its SHAP values."""

    function: Callable[[Floats], Floats]  # [rows, window] to [rows], in the model's space
    window: Floats
    baseline: Floats


class Model(Protocol):
    """No row's result may depend on the others. Most models subclass `WindowModel`."""

    name: str
    digest: str  # differs between any two models that forecast differently
    version: str | None = None  # tells two files of one name apart
    capabilities: Capabilities = Capabilities()
    space: str = INPUT_UNITS
    window: int | None = None  # None if any will do
    step: int | None = None  # likewise, in milliseconds
    training_noise: float = 0.0  # σ of the noisy copies that it was trained on
    trained_on: "tuple[TrainedRange, ...]" = ()

    def forecast(self, inputs: Inputs, leads: Leads, levels: Sequence[float]) -> Prediction: ...

    def explain(self, inputs: Inputs) -> Attributions: ...

    def attribute(self, inputs: Inputs) -> Floats:
        """The `values` of `explain` alone, which the engine needs at every step."""
        return self.explain(inputs).values

    def attribute_lazily(self, inputs: Inputs) -> Floats | Unattributed:
        """The same for the correlation, which can work out `online`'s as it reads them."""
        return self.attribute(inputs)

    def response(self, inputs: Inputs) -> Response:
        """Of a series' latest row."""
        ...

    def slopes(self, inputs: Inputs, paths: Floats, steps: Sequence[int]) -> Slopes:
        """How these steps of the `paths` that it forecast respond to changes of the window."""
        ...

    def smoothed(self, noise: float, future_noise: float) -> "Model":
        """Pools its forecasts for noisy copies of the window, if it is `smoothable`."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a model never changes, and may be large

    def check_fits(self, window: int | None = None, step: int | None = None) -> None:
        """Raise `InputError` for a window or step that it cannot serve."""
        return
