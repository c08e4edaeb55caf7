"""What the engine and the Analyzer ask of a trained model."""

from collections.abc import Sequence
from typing import Protocol

from gafcast.models.arrays import Floats


class Model(Protocol):
    """Windows are [rows, window], oldest sample first. Everything is in the input's units.

    A row's result never depends on the other rows, bit for bit.
    """

    @property
    def name(self) -> str:
        """The kind of model, as the forecast record names it."""

    @property
    def digest(self) -> str:
        """A hash of the model file."""

    @property
    def window(self) -> int: ...

    @property
    def step(self) -> int:
        """Milliseconds between the samples that it was trained on."""

    def predict(self, windows: Floats) -> Floats:
        """The t+1 forecasts, [rows]."""

    def path(self, windows: Floats, horizon: int) -> Floats:
        """The forecasts for steps 1 to `horizon`, [rows, horizon]. Step 1 equals `predict`."""

    def quantiles(self, windows: Floats, levels: Sequence[float]) -> Floats | None:
        """t+1 quantiles that never cross, [rows, levels]. None from a point forecaster."""
