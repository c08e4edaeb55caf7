"""Cuts series into training and validation examples, by time, from their first 80% only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from gafcast import InputError
from gafcast.models.runtime.arrays import Bools, Floats, Ints
from gafcast.models.trained.architecture import StandardScaling, TrainedRange, WindowScaling
from gafcast.models.trained.fingerprint import fingerprint
from gafcast.models.training.recipes import TRAINING_SHARE, Recipe

SAME_SCALE = 1.5  # series whose sizes and deviations are within this ratio share a scaler
RECENT = (1, 2, 4)  # newest samples to centre on: 1 suits a random walk, 4 a noisy series
MAX_CONSULTED = 200  # series, evenly spread; enough to choose among those
MIN_UNIT = 1e-4  # of a series' size; a constant series would otherwise weigh infinitely
MIN_NOISY_UNIT = 0.15  # of the training noise; noise on a steady series would rule the loss


class Series(Protocol):
    """Samples one step apart, NaN in the gaps. Times are milliseconds."""

    @property
    def key(self) -> tuple[str, str]: ...  # station, KPI
    @property
    def start(self) -> int: ...
    @property
    def step(self) -> int: ...
    @property
    def values(self) -> Floats: ...


class Batch(NamedTuple):
    """Float64 tensors in the input's units, with gaps filled."""

    windows: Tensor  # [rows, window]
    targets: Tensor  # [rows, horizon]
    observed: Tensor  # [rows, horizon]: 1 for a target to learn from, 0 for a gap
    units: Tensor  # [rows, 1]: the size of error that counts as 1 in this row's series


class _Part(NamedTuple):
    """One series' share of the buffer. An example is the position of its first target."""

    values: Floats
    observed: Bools
    unit: float
    training: Ints
    validation: Ints
    fitted: Floats  # the samples that scaling may read
    trained: TrainedRange


@dataclass(slots=True)
class Examples:
    """Every series end to end in one buffer, and the positions of the examples on it."""

    window: int
    horizon: int
    buffer: Tensor
    observed: Tensor
    units: Tensor
    training: Tensor
    validation: Tensor
    scaling: StandardScaling | WindowScaling
    trained_on: tuple[TrainedRange, ...]

    @classmethod
    def cut(
        cls, series: Sequence[Series], recipe: Recipe, device: str, share: float = TRAINING_SHARE
    ) -> Self:
        parts = [part for one in series if (part := _cut(one, recipe, share))]
        if not parts:
            longest = max((len(one.values) for one in series), default=0)
            needed = int(np.ceil((recipe.window + 2) / share / (1 - recipe.validation)))
            raise InputError(
                f"Too little data to train with a window of {recipe.window}: a series needs at "
                f"least {needed} samples without long gaps, and the longest spans {longest}. "
                "Give a longer trace or a smaller --window."
            )
        lengths = [len(part.values) for part in parts]
        placed = list(zip(parts, np.cumsum([0, *lengths[:-1]]), strict=True))

        def joined(arrays: Sequence[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays)).to(device)

        return cls(
            recipe.window,
            recipe.horizon,
            buffer=joined([part.values for part in parts]),
            observed=joined([part.observed for part in parts]),
            units=joined([np.repeat([part.unit for part in parts], lengths)]),
            training=joined([part.training + offset for part, offset in placed]),
            validation=joined([part.validation + offset for part, offset in placed]),
            scaling=_scaling([part.fitted for part in parts], recipe),
            trained_on=tuple(part.trained for part in parts),
        )

    def batch(self, positions: Tensor) -> Batch:
        return Batch(
            self.buffer.unfold(0, self.window, 1).index_select(0, positions - self.window),
            self.buffer.unfold(0, self.horizon, 1).index_select(0, positions),
            self.observed.unfold(0, self.horizon, 1).index_select(0, positions).double(),
            self.units[positions, None],
        )


def _cut(series: Series, recipe: Recipe, share: float) -> _Part | None:
    raw = np.asarray(series.values[: int(share * len(series.values))], np.float64)
    seen = np.flatnonzero(np.isfinite(raw))
    if len(seen) < 2:
        return None
    # As in the engine: a forecast follows a real sample, a gap repeats the sample before it, and
    # a gap longer than the window starts the window again.
    restarts = np.diff(seen, prepend=-np.inf) > recipe.window
    began = np.maximum.accumulate(np.where(restarts, seen, 0))
    usable = (seen - began + 1 >= recipe.window)[:-1] & (np.diff(seen) == 1)
    positions = seen[1:][usable]
    split = int(len(raw) * (1 - recipe.validation))
    training, validation = positions[positions < split], positions[positions >= split]
    if not len(training):
        return None
    filled = raw[np.maximum.accumulate(np.where(np.isfinite(raw), np.arange(len(raw)), seen[0]))]
    fitted = raw[seen[seen < split]]
    spread = fitted.std() if recipe.loss == "mse" else _typical_size(np.diff(fitted))
    least = max(MIN_UNIT, MIN_NOISY_UNIT * recipe.noise) * _typical_size(raw[seen])
    # Each stretch is followed by unobserved padding, so that no path runs on into the next.
    stretches = [slice(0, split), slice(split - recipe.window, len(raw))]
    padding = (0, recipe.horizon)
    first, last = (series.start + int(slot) * series.step for slot in seen[[0, -1]])
    return _Part(
        np.concatenate([np.pad(filled[each], padding, "edge") for each in stretches]),
        np.concatenate([np.pad(np.isfinite(raw[each]), padding) for each in stretches]),
        float(max(spread, least)) or 1.0,
        training,
        validation + recipe.horizon + recipe.window,
        fitted,
        TrainedRange(*series.key, first, last, fingerprint(raw[seen[0] : seen[-1] + 1])),
    )


def _typical_size(values: Floats) -> float:
    """The mean absolute value, capped so that a few wrapped counters cannot decide it."""
    sizes = np.abs(values)
    return float(sizes.clip(max=np.quantile(sizes[sizes > 0], 0.99)).mean()) if sizes.any() else 0.0


def _best_recent(fitted: list[Floats]) -> int:
    """How many newest samples' mean forecasts best. A network starts from there and corrects it."""
    totals = np.zeros(len(RECENT))
    for values in fitted[:: len(fitted) // MAX_CONSULTED + 1]:
        if len(values) > max(RECENT):
            spans = sliding_window_view(values, max(RECENT) + 1)
            errors = [_typical_size(spans[:, -1] - spans[:, -1 - n : -1].mean(1)) for n in RECENT]
            totals += np.divide(errors, errors[0] or np.inf)
    return RECENT[totals.argmin()]


def _scaling(fitted: list[Floats], recipe: Recipe) -> StandardScaling | WindowScaling:
    if recipe.scaling == "window":
        return WindowScaling(min(recipe.recent or _best_recent(fitted), recipe.window), recipe.knee)
    measures = np.array([(np.abs(values).mean(), values.std()) for values in fitted])
    if not (measures.max(0) < SAME_SCALE * measures.min(0)).all():
        # A window does not say which series it is from, so there cannot be a scaler for each.
        return WindowScaling(recipe.window)
    pooled = np.concatenate(fitted)
    sums = np.abs(pooled).cumsum()
    span = min(recipe.window, len(pooled) - 1)
    sizes = (sums[span:] - sums[:-span]) / span
    # Room for quieter and busier days than were seen. An outage is no guide to a series' size.
    low, high = max(sizes.min(), sizes.mean() / 10) / 2, max(sizes.max(), sizes.mean()) * 2
    return StandardScaling(float(pooled.mean()), float(pooled.std()), float(low), float(high))
