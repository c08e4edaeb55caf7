"""One forecast, explained in full."""

from dataclasses import dataclass

from gafcast.models.runtime.arrays import Floats


@dataclass(frozen=True, slots=True)
class Explanation:
    """`base + sum(attributions) + sum(other.values())` is `output`, all in the units of `space`."""

    time: int  # being forecast, in milliseconds since the epoch
    step: int
    model: str
    method: str
    window: Floats  # oldest first, as measured, with gaps filled
    baseline: Floats  # the flat reference window, in the input's units
    forecast: float
    space: str
    output: float
    base: float
    attributions: Floats
    other: dict[str, float]
    correlation: Floats | None  # None where it is undefined, as for a flat window
    discounted: dict[int, float]  # lag to the value that the model read in place of the sample
    scale: float | None = None  # the `s` of a compressed space
